#include "analytics.h"
#include "window.h"

#define MAX_WINDOW_US (UINT64_C(24) * 3600 * NT_S / NT_US)
#define MAX_EMIT_NS (100 * NT_MS)

static struct analytics_conf read_conf(struct nt_run *run)
{
	const char *pattern = nt_run_text(run, "pattern");
	bool listens = nt_run_text(run, "listen");
	uint64_t window_ns = nt_run_number(run, "sliding_window_us", 1000, MAX_WINDOW_US) * NT_US;

	return (struct analytics_conf){
		.pattern = pattern ? pattern : "",
		.counters = (unsigned)nt_run_number(run, "counters", 1, ANALYTICS_MAX_SOURCES),
		.top = (unsigned)nt_run_number(run, "top", 1, ANALYTICS_MAX_TOP),
		.counter_keys = (uint32_t)nt_run_number(run, "counter_keys", 1, ANALYTICS_MAX_KEYS),
		.max_answer_bytes = listens ? NT_MAX_LINE_BYTES : NT_MAX_REQUEST_BYTES,
		.window_ns = window_ns,
		.emit_ns = NT_MIN(window_ns / ANALYTICS_WINDOW_PANES, MAX_EMIT_NS),
		/* The load's words go to the same counters in every run, so that runs compare. */
		.hash_seed = listens ? run->nonce : 0,
	};
}

int analytics_prepare(struct nt_run *run)
{
	struct analytics_conf *conf = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*conf));
	struct nt_actor_def actors[ANALYTICS_FIRST_COUNTER + ANALYTICS_MAX_SOURCES];

	if (!conf)
		return -ENOMEM;
	*conf = read_conf(run);
	actors[ANALYTICS_FILTER] = analytics_filter(conf);
	actors[ANALYTICS_RANKER] = analytics_ranker(conf);
	for (unsigned i = 0; i < conf->counters; i++)
		actors[ANALYTICS_FIRST_COUNTER + i] = analytics_counter(conf);
	return nt_service_prepare(
		run, &(struct nt_service){actors, ANALYTICS_FIRST_COUNTER + conf->counters,
					  .arg = conf, .client = analytics_load});
}

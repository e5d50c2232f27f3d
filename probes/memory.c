/* Memory latency: dependent loads around one random cycle through the working set. */
#include <nictune/rng.h>

#include "probes.h"

#define LINE_BYTES 64
#define LOADS_PER_REQUEST 2048
/* A simulation prices the loads by the working set, and gains nothing from building all of it. */
#define MAX_SIMULATED_BYTES (64 * NT_KIB)

struct line {
	struct line *next;
	uint8_t rest[LINE_BYTES - sizeof(struct line *)];
};

struct chase {
	struct nt_fabric *fabric;
	size_t size;
	const struct line *at;
	size_t cold_lines;
	uint32_t ticket;
	bool finished;
};

/* Each line joins the cycle at a random place, so the walk visits all and defeats prefetching. */
static void link_lines(struct line *lines, size_t count, uint64_t seed)
{
	struct nt_rng rng = {seed};

	lines[0].next = &lines[0];
	for (size_t i = 1; i < count; i++) {
		struct line *before = &lines[nt_rng_below(&rng, i)];

		lines[i].next = before->next;
		before->next = &lines[i];
	}
}

static int issue(void *context, const uint32_t *tickets, unsigned count)
{
	struct chase *chase = context;
	const struct line *at = chase->at;

	/* Another core built the cycle. Reading it in order warms this one's caches quickly. */
	for (size_t i = 0; i < chase->cold_lines; i++)
		(void)*(struct line *const volatile *)&at[i].next;
	for (unsigned i = 0; i < LOADS_PER_REQUEST; i++)
		at = at->next;
	nt_touch(chase->fabric, chase->size, LOADS_PER_REQUEST);
	*chase = (struct chase){chase->fabric, chase->size, at, 0, tickets[0], true};
	return 1;
}

static int reap(void *context, uint32_t *tickets, unsigned max)
{
	struct chase *chase = context;
	int count = chase->finished;

	tickets[0] = chase->ticket;
	chase->finished = false;
	return count;
}

int probe_memory(struct nt_run *run)
{
	size_t size = nt_run_number(run, "size", LINE_BYTES, 4096 * NT_MIB);
	size_t built = nt_is_simulated(run->fabric) ? NT_MIN(size, MAX_SIMULATED_BYTES) : size;
	struct nt_load_conf conf = nt_run_load_conf(run);
	struct chase *chase = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*chase));
	/* Large enough for a huge page, so that the curve shows caches rather than the TLB. */
	struct line *lines = nt_run_alloc(run, NT_MEMORY_PLAIN, NT_ROUND_UP(built, 2 * NT_MIB));

	if (!chase || !lines)
		return -ENOMEM;
	link_lines(lines, built / LINE_BYTES, run->seed);
	*chase = (struct chase){run->fabric, size, lines, .cold_lines = built / LINE_BYTES};
	conf.depth = conf.batch = 1;
	return nt_run_load(run, &conf, &(struct nt_load_target){chase, issue, reap, NULL},
			   (struct nt_load_units){.operations = LOADS_PER_REQUEST});
}

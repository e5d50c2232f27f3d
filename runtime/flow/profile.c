/* What `nictune flow explore` learns from a run: times, lengths, and how evenly keys steer. */
#include <stdio.h>

#include "core.h"

#define CLOCK_READINGS 64
#define MAX_SAMPLE_NS (200 * NT_US) /* on devices; a longer one has lost its CPU meanwhile */
#define KEYS_PER_SAMPLE 4

struct tally {
	uint64_t packets, timed, ns;
};

struct keys {
	uint64_t seen, sampled;
	uint32_t by_instance[NT_MAX_CORES][NT_MAX_CORES]; /* for 1, 2, ... instances */
};

struct profile {
	uint64_t started_ns, clock_cost_ns;
	struct tally sends, *edges;
	uint64_t *lens; /* by edge, and then by field */
	struct keys *keys;
};

static uint64_t clock_cost_ns(const struct nt_fabric *fabric)
{
	uint64_t least_ns = UINT64_MAX;

	for (int attempt = 0; attempt < CLOCK_READINGS; attempt++) {
		uint64_t start_ns = nt_now_ns(fabric);

		for (int reading = 1; reading < CLOCK_READINGS; reading++)
			nt_now_ns(fabric);

		uint64_t each_ns = (nt_now_ns(fabric) - start_ns) / CLOCK_READINGS;

		least_ns = NT_MIN(least_ns, each_ns);
	}
	return least_ns;
}

int nt_flow_profile_open(struct core *core, struct nt_run *run)
{
	const struct nt_flow *flow = core->instance->flow;
	size_t edges = flow->profiled_edges, fields = flow->profiled_fields;
	struct profile *profile = core->profile =
		nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*profile));

	if (!profile)
		return -ENOMEM;
	profile->clock_cost_ns = clock_cost_ns(run->fabric);
	profile->edges = nt_run_alloc(run, NT_MEMORY_PLAIN, edges * sizeof(*profile->edges));
	profile->lens = nt_run_alloc(run, NT_MEMORY_PLAIN, edges * fields * sizeof(*profile->lens));
	profile->keys = nt_run_alloc(run, NT_MEMORY_PLAIN, fields * sizeof(*profile->keys));
	return profile->edges && profile->lens && profile->keys ? 0 : -ENOMEM;
}

void nt_flow_profile_start(struct nt_flow_core *core)
{
	core_of(core)->profile->started_ns = nt_now_ns(core->self->fabric);
}

static void stop(const struct core *core, struct tally *tally)
{
	const struct nt_fabric *fabric = core->public.self->fabric;
	uint64_t ns = nt_now_ns(fabric) - core->profile->started_ns;

	tally->packets++;
	if (ns > MAX_SAMPLE_NS && !nt_is_simulated(fabric) &&
	    tally->timed * MAX_SAMPLE_NS > 4 * tally->ns)
		return;
	tally->timed++;
	tally->ns += ns - NT_MIN(ns, core->profile->clock_cost_ns);
}

void nt_flow_profile_stop(struct nt_flow_core *core, unsigned edge)
{
	stop(core_of(core), &core_of(core)->profile->edges[edge]);
}

void nt_flow_profile_sent(struct core *core)
{
	stop(core, &core->profile->sends);
}

void nt_flow_profile_len(struct nt_flow_core *public, unsigned edge, unsigned field, uint32_t len)
{
	const struct core *core = core_of(public);

	core->profile->lens[edge * core->instance->flow->profiled_fields + field] += len;
}

void nt_flow_profile_key(struct nt_flow_core *core, unsigned field, uint64_t key)
{
	struct keys *keys = &core_of(core)->profile->keys[field];

	if (keys->seen++ % KEYS_PER_SAMPLE)
		return;
	keys->sampled++;
	for (unsigned instances = 1; instances <= NT_MAX_CORES; instances++)
		keys->by_instance[instances - 1][key % instances]++;
}

static void add(struct nt_run *run, const char *kind, unsigned first, unsigned second, double value)
{
	char name[48];

	snprintf(name, sizeof(name), "%s.%u.%u", kind, first, second);
	if (value > 0)
		nt_run_metric(run, name, value);
}

static double whole_ns(const struct tally *tally)
{
	return (double)tally->ns * (double)tally->packets / (double)NT_MAX(tally->timed, 1);
}

static void report_keys(struct nt_run *run, unsigned field, const struct keys *keys)
{
	for (unsigned instances = 1; instances <= NT_MAX_CORES; instances++) {
		uint32_t most = 0;

		for (unsigned instance = 0; instance < instances; instance++)
			most = NT_MAX(most, keys->by_instance[instances - 1][instance]);
		add(run, "busiest", field, instances, most);
	}
}

void nt_flow_profile_report(const struct core *core, struct nt_run *run)
{
	const struct nt_flow *flow = core->instance->flow;
	const struct profile *profile = core->profile;

	nt_run_metric(run, "queueing_ns", whole_ns(&profile->sends));
	for (unsigned edge = 0; edge < flow->profiled_edges; edge++) {
		add(run, "packets", edge, 0, (double)profile->edges[edge].packets);
		add(run, "ns", edge, 0, whole_ns(&profile->edges[edge]));
		for (unsigned field = 0; field < flow->profiled_fields; field++)
			add(run, "bytes", edge, field,
			    (double)profile->lens[edge * flow->profiled_fields + field]);
	}
	for (unsigned field = 0; field < flow->profiled_fields; field++)
		report_keys(run, field, &profile->keys[field]);
}

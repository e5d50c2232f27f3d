/* Runs the measurement loop as a run's worker, and turns its results into metrics. */
#include <stdio.h>
#include <stdlib.h>

#include "run.h"

#define REQUEST_TIMEOUT_S 5
#define MAX_DURATION_US (UINT64_C(24) * 3600 * NT_S / NT_US)

uint64_t nt_run_number_or(struct nt_run *run, const char *name, uint64_t min, uint64_t max,
			  uint64_t fallback)
{
	bool is_given = json_object_get(nt_run_state_of(run)->task, name);

	return is_given ? nt_run_number(run, name, min, max) : fallback;
}

struct nt_load_conf nt_run_load_conf(struct nt_run *run)
{
	return (struct nt_load_conf){
		.depth = (unsigned)nt_run_number(run, "depth", 1, NT_LOAD_MAX_DEPTH),
		.batch = (unsigned)nt_run_number(run, "batch", 1, NT_LOAD_MAX_BATCH),
		.rate_per_s = nt_run_number(run, "rate_per_s", 0, NT_LOAD_MAX_RATE_PER_S),
		.warmup_ns = nt_run_number(run, "warmup_us", 0, MAX_DURATION_US) * NT_US,
		.window_ns = nt_run_number(run, "window_us", 1, MAX_DURATION_US) * NT_US,
		.timeout_ns =
			nt_run_number_or(run, "request_timeout_s", 1, 3600, REQUEST_TIMEOUT_S) *
			NT_S,
		.laps = (unsigned)nt_run_number_or(run, "laps", 0, 1000, 0),
	};
}

static void add(struct nt_run *run, const char *name, double value)
{
	char whole[48];

	snprintf(whole, sizeof(whole), "%s%s", nt_flow_prefix(run->flow), name);
	nt_run_metric(run, whole, value);
}

static void report_sum(struct nt_run *run, const struct nt_load_units *units,
		       const struct nt_load_result *sum, double per_ns)
{
	double operations = (double)NT_MAX(units->operations, 1);
	double ns_per_us = (double)NT_US * operations;

	add(run, "latency_mean_us", nt_hist_mean_ns(&sum->latency) / ns_per_us);
	add(run, "latency_p50_us", nt_hist_quantile_ns(&sum->latency, 0.5) / ns_per_us);
	add(run, "latency_p99_us", nt_hist_quantile_ns(&sum->latency, 0.99) / ns_per_us);
	add(run, "samples", (double)sum->latency.count);
	add(run, "answers", (double)sum->answered);
	add(run, "mops", per_ns * operations * 1e3);
	add(run, "lost", (double)sum->lost);
	if (units->bytes)
		add(run, "gbps", per_ns * (double)units->bytes * 8);
	if (sum->submitted)
		add(run, "submit_mean_us",
		    (double)sum->submit_ns / (double)sum->submitted / (double)NT_US);
}

static int report_flow(struct nt_run *run, void *unused)
{
	const struct nt_run_state *state = nt_run_state_of(run);
	const struct nt_load_units *units = NULL;
	struct nt_load_result *sum = calloc(1, sizeof(*sum));
	double per_ns = 0;

	if (!sum)
		return -ENOMEM;
	for (unsigned i = 0; i < state->load_count; i++) {
		const struct nt_load_result *result = nt_load_result(state->loads[i]);

		if (state->load_flows[i] != run->flow)
			continue;
		units = &state->load_units[i];
		nt_hist_merge(&sum->latency, &result->latency);
		per_ns += (double)result->completed / (double)NT_MAX(result->elapsed_ns, 1);
		sum->lost += result->lost;
		sum->answered += result->answered;
		sum->submitted += result->submitted;
		sum->submit_ns += result->submit_ns;
	}
	if (units)
		report_sum(run, units, sum, per_ns);
	free(sum);
	return 0;
}

static void release_load(void *load)
{
	nt_load_close(load);
}

int nt_run_load(struct nt_run *run, const struct nt_load_conf *conf,
		const struct nt_load_target *target, struct nt_load_units units)
{
	struct nt_run_state *state = nt_run_state_of(run);
	struct nt_load_conf seeded = *conf;
	struct nt_load *load;

	state->load_team.lingers |= json_is_true(json_object_get(state->task, "lingers"));
	seeded.team = &state->load_team;
	seeded.seed = run->seed + state->load_count;

	int err = nt_load_open(run->fabric, &seeded, target, &load);

	if (!err)
		err = nt_run_defer(run, release_load, load);
	if (!err)
		err = nt_run_worker(run, nt_load_step, load, true);
	if (err)
		return err;

	bool is_first = !state->load_count || state->load_flows[state->load_count - 1] != run->flow;

	state->load_units[state->load_count] = units;
	state->load_flows[state->load_count] = run->flow;
	state->loads[state->load_count++] = load;
	return is_first ? nt_run_on_finish(run, report_flow, NULL) : 0;
}

/* Runs the measurement loop as a run's worker, and turns its results into metrics. */
#include <stdio.h>
#include <stdlib.h>

#include "run.h"

#define REQUEST_TIMEOUT_NS (5 * NT_S)
#define MAX_DURATION_US (UINT64_C(24) * 3600 * NT_S / NT_US)

struct nt_load_conf nt_run_load_conf(struct nt_run *run)
{
	return (struct nt_load_conf){
		.depth = (unsigned)nt_run_number(run, "depth", 1, NT_LOAD_MAX_DEPTH),
		.batch = (unsigned)nt_run_number(run, "batch", 1, NT_LOAD_MAX_BATCH),
		.rate_per_s = nt_run_number(run, "rate_per_s", 0, NT_LOAD_MAX_RATE_PER_S),
		.warmup_ns = nt_run_number(run, "warmup_us", 0, MAX_DURATION_US) * NT_US,
		.window_ns = nt_run_number(run, "window_us", 1, MAX_DURATION_US) * NT_US,
		.timeout_ns = REQUEST_TIMEOUT_NS,
	};
}

static void add(struct nt_run *run, const struct nt_load_units *units, const char *name,
		double value)
{
	char whole[48];

	snprintf(whole, sizeof(whole), "%s%s", units->beside ? "beside_" : "", name);
	nt_run_metric(run, whole, value);
}

static void report_sum(struct nt_run *run, const struct nt_load_units *units,
		       const struct nt_load_result *sum, double per_ns)
{
	double operations = (double)NT_MAX(units->operations, 1);
	double ns_per_us = (double)NT_US * operations;

	add(run, units, "latency_mean_us", nt_hist_mean_ns(&sum->latency) / ns_per_us);
	add(run, units, "latency_p50_us", nt_hist_quantile_ns(&sum->latency, 0.5) / ns_per_us);
	add(run, units, "latency_p99_us", nt_hist_quantile_ns(&sum->latency, 0.99) / ns_per_us);
	add(run, units, "samples", (double)sum->latency.count);
	add(run, units, "answers", (double)sum->answered);
	add(run, units, "mops", per_ns * operations * 1e3);
	add(run, units, "lost", (double)sum->lost);
	if (units->bytes)
		add(run, units, "gbps", per_ns * (double)units->bytes * 8);
	if (sum->submitted)
		add(run, units, "submit_mean_us",
		    (double)sum->submit_ns / (double)sum->submitted / (double)NT_US);
}

static int report_flow(struct nt_run *run, bool beside)
{
	const struct nt_run_state *state = nt_run_state_of(run);
	const struct nt_load_units *units = NULL;
	struct nt_load_result *sum = calloc(1, sizeof(*sum));
	double per_ns = 0;

	if (!sum)
		return -ENOMEM;
	for (unsigned i = 0; i < state->load_count; i++) {
		const struct nt_load_result *result = nt_load_result(state->loads[i]);

		if (state->load_units[i].beside != beside)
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

static int report_loads(struct nt_run *run, void *unused)
{
	int err = report_flow(run, false);

	return err ? err : report_flow(run, true);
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

	state->load_team.lingers = json_is_true(json_object_get(state->task, "lingers"));
	seeded.team = &state->load_team;
	seeded.seed = run->seed + state->load_count;

	int err = nt_load_open(run->fabric, &seeded, target, &load);

	if (!err)
		err = nt_run_defer(run, release_load, load);
	if (!err)
		err = nt_run_worker(run, nt_load_step, load, true);
	if (err)
		return err;
	state->load_units[state->load_count] = units;
	state->loads[state->load_count++] = load;
	return state->load_count == 1 ? nt_run_on_finish(run, report_loads, NULL) : 0;
}

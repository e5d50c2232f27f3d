/* A node that serves one task by itself, as a pool's do. A finite one prints its metrics. */
#include <stdio.h>
#include <string.h>

#include "node.h"

#define LOOK_NS (100 * NT_MS)

static int watch(struct nt_run_state *state, const struct nt_job *job)
{
	struct nt_fabric *fabric = state->run.fabric;
	int poller = nt_poller_open(fabric), progress = NT_MIN(poller, NT_IDLE);

	while (progress == NT_IDLE && !*job->caught_signal) {
		nt_poller_wait(fabric, poller, &(uint32_t){0}, 1, LOOK_NS);
		progress = nt_run_poll(state);
	}
	nt_stream_close(fabric, poller);
	return progress;
}

static int print_metrics(struct nt_run_state *state)
{
	int err = nt_run_report(state);

	return err ? err : json_dumpf(state->metrics, stdout, 0) ? -EIO : 0;
}

static int serve(struct nt_run_state *state, struct nt_fabric *fabric, json_t *conf,
		 const struct nt_job *job)
{
	const char *tuning_path = json_string_value(json_object_get(conf, "tuning"));
	uint64_t seed = (uint64_t)json_integer_value(json_object_get(job->job, "seed"));
	struct nt_run run = {fabric, &fabric->error, fabric->role, .seed = seed,
			     .nonce = nt_proof_nonce(job->secret, seed)};
	json_t *task = json_object_get(job->job, "task");

	nt_tuning_defaults(&run.tuning);
	json_object_set_new(task, "secret", json_string(job->secret));

	int err = tuning_path ? nt_tuning_load(&run.tuning, tuning_path, run.error) : 0;

	if (!err)
		err = nt_fabric_start(fabric);
	if (!err)
		err = nt_run_prepare(state, &run, task, job->prepare);
	if (!err)
		err = nt_run_start(state);
	return err ? err : watch(state, job);
}

int nt_run_alone(json_t *conf, const struct nt_job *job, struct nt_error *error)
{
	struct nt_fabric *fabric;
	int err = nt_fabric_open(conf, error, &fabric);

	if (err)
		return err;

	struct nt_run_state *state = nt_memory_alloc(fabric, NT_MEMORY_SPARSE, sizeof(*state));

	err = state ? serve(state, fabric, conf, job) : -ENOMEM;
	if (state)
		nt_run_stop(state);
	if (err == NT_DONE)
		err = fabric->wedged ? 0 : print_metrics(state);
	if (err || fabric->wedged)
		nt_error_set(error, "%s", fabric->error.set ? fabric->error.text : strerror(-err));
	if (state)
		nt_run_release(state);
	if (fabric->wedged)
		return -EDEADLK;
	nt_memory_free(fabric, NT_MEMORY_SPARSE, state, sizeof(*state));
	nt_fabric_close(fabric);
	return err;
}

/* A run's life, as the agent drives it. */
#ifndef NICTUNE_NODE_RUN_H
#define NICTUNE_NODE_RUN_H

#include <nictune/run.h>

#define NT_RUN_MAX_HOOKS 4096
#define NT_RUN_MAX_NEWS 16 /* that are not yet told; any more are dropped */

struct nt_run_hooks {
	struct {
		int (*call)(struct nt_run *run, void *arg);
		void *arg;
		unsigned flow;
	} all[NT_RUN_MAX_HOOKS];
	unsigned count;
};

struct nt_run_state {
	struct nt_run run;
	json_t *task, *notes, *metrics;
	json_t *counted; /* the devices' counters at the start, if the task wants `counters` */
	bool bad_task;

	struct {
		struct nt_worker_conf conf;
		struct nt_worker *worker;
		bool finite;
	} workers[NT_MAX_CORES];
	unsigned worker_count;

	struct {
		void (*release)(void *arg);
		void *arg;
	} releases[NT_RUN_MAX_HOOKS];
	unsigned release_count;

	struct nt_run_hooks connects, reports;

	struct nt_load *loads[NT_MAX_CORES];
	struct nt_load_team load_team;
	struct nt_load_units load_units[NT_MAX_CORES];
	unsigned load_flows[NT_MAX_CORES];
	unsigned load_count;

	struct {
		atomic_bool is_taken, is_written;
		char text[200];
	} news[NT_RUN_MAX_NEWS];
};

static inline struct nt_run_state *nt_run_state_of(const struct nt_run *run)
{
	return (struct nt_run_state *)run;
}

static inline const char *nt_flow_prefix(unsigned flow)
{
	return flow ? "beside_" : "";
}

/* A member of the task as it is, or NULL. */
static inline json_t *nt_run_json(const struct nt_run *run, const char *name)
{
	return json_object_get(nt_run_state_of(run)->task, name);
}

/* Connects it in its turn, for a caller that closes it itself. */
int nt_run_connect_later(struct nt_run *run, struct nt_conn *conn);

/* The task's `settings` override `tuning`. Even after a failure, nt_run_release() must follow. */
int nt_run_prepare(struct nt_run_state *state, const struct nt_run *run, json_t *task,
		   nt_prepare_fn prepare);
int nt_run_connect(struct nt_run_state *state);
int nt_run_start(struct nt_run_state *state);

/* Whether it has workers that will be done by themselves. */
bool nt_run_is_finite(const struct nt_run_state *state);

/* NT_DONE once the finite workers are, a worker's error, or NT_IDLE. */
int nt_run_poll(struct nt_run_state *state);
int nt_run_stop(struct nt_run_state *state);

/* An announcement that is not yet told, as a new reference, or NULL. */
json_t *nt_run_news(struct nt_run_state *state);

/* Fills `metrics`. */
int nt_run_report(struct nt_run_state *state);
void nt_run_release(struct nt_run_state *state);

#endif

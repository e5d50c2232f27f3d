/* One node's part in a job: its agent, and on the first client the coordinator too. */
#ifndef NICTUNE_NODE_NODE_H
#define NICTUNE_NODE_NODE_H

#include <signal.h>

#include "control.h"

/* What is the same for all the nodes of a job. */
struct nt_job {
	json_t *job;
	const char *secret;
	nt_prepare_fn prepare;
	const volatile sig_atomic_t *caught_signal;
};

struct nt_node {
	const struct nt_job *job;
	json_t *conf;
	struct nt_control_conf control; /* the caller sets its `fabric`, between read and open */
	struct nt_tuning tuning;
	struct nt_sweep *sweep;
	struct nt_coordinator *coordinator;
	struct nt_agent *agent;
};

int nt_node_read(struct nt_node *node, json_t *conf, const struct nt_job *job,
		 struct nt_error *error);

/* Even after a failure, nt_node_stop() and nt_node_close() must follow. */
int nt_node_open(struct nt_node *node);

/* NT_DONE after the job, and -EINTR after a signal. */
int nt_node_step(struct nt_node *node);

/* Ends any run, and hangs up. With a failure `err`, gives its words to `error`. */
void nt_node_stop(struct nt_node *node, int err, struct nt_error *error);

/* Closes the fabric too. */
void nt_node_close(struct nt_node *node);

/* Runs the job's `task`, which gets the `secret` too, without a coordinator, until a signal. */
int nt_run_alone(json_t *conf, const struct nt_job *job, struct nt_error *error);

/* Runs all the `nodes` of `conf` on its `card`, with any `faults` in the mesh. */
int nt_simulate(json_t *conf, const struct nt_job *job, struct nt_error *error);

#endif

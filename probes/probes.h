/* Each probe is a prepare function over the measurement loop in nictune/load.h. */
#ifndef NICTUNE_PROBES_H
#define NICTUNE_PROBES_H

#include <nictune/run.h>

int probe_port_echo(struct nt_run *run);
int probe_channel_echo(struct nt_run *run);
int probe_memory(struct nt_run *run);
int probe_dma(struct nt_run *run);
int probe_accel(struct nt_run *run);
int probe_rdma(struct nt_run *run);
int probe_perftest(struct nt_run *run);
int probe_workload(struct nt_run *run);
int probe_scheduler(struct nt_run *run);

/* The task's `requester` times requests, and its `responder` answers them. */
static inline int probe_role(const struct nt_run *run, const char *part)
{
	return nt_role_parse(nt_run_text(run, part));
}

/* The load target of any queue. A probe puts it first in its own state, and fills in `ops`. */
struct queue_target {
	struct nt_run *run;
	struct nt_queue *queue;
	struct nt_op ops[NT_QUEUE_DEPTH]; /* by slot */
	uint32_t tickets[NT_QUEUE_DEPTH];
};

/* Opens the queue on the task's `engine`, `device` or `core`, and notes its driver. */
int queue_target_open(struct queue_target *self, struct nt_run *run, struct nt_queue_conf conf);
int queue_target_issue(void *self, const uint32_t *tickets, unsigned count);
int queue_target_reap(void *self, uint32_t *tickets, unsigned max);

#endif

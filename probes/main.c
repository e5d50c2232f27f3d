#include <string.h>

#include "probes.h"

static const struct {
	const char *kind;
	nt_prepare_fn prepare;
} probes[] = {
	{"port_echo", probe_port_echo}, {"channel_echo", probe_channel_echo},
	{"memory", probe_memory},	{"dma", probe_dma},
	{"accel", probe_accel},		{"rdma", probe_rdma},
	{"perftest", probe_perftest},	{"workload", probe_workload},
};

static int prepare_flow(struct nt_run *run)
{
	const char *kind = nt_run_text(run, "kind");
	int requester = probe_role(run, "requester"), responder = probe_role(run, "responder");

	for (size_t i = 0; kind && requester >= 0 && responder >= 0 && i < NT_COUNT(probes); i++) {
		bool takes_part = (int)run->role == requester || (int)run->role == responder;

		if (strcmp(kind, probes[i].kind) == 0)
			return takes_part ? probes[i].prepare(run) : 0;
	}
	return nt_fail(run->error, -EINVAL, "a probe needs a known kind, requester and responder");
}

static int prepare(struct nt_run *run)
{
	const char *kind = nt_run_text(run, "kind");

	/* It is an app of actors, in which every node has its part. */
	if (kind && strcmp(kind, "scheduler") == 0)
		return probe_scheduler(run);

	int err = prepare_flow(run);

	return err ? err : nt_run_beside(run, prepare_flow);
}

int main(int argc, char **argv)
{
	return nt_node_main(argc, argv, prepare);
}

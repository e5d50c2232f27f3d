#include "rkvs.h"

static int prepare(struct nt_run *run)
{
	struct rkvs_plan *plan = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*plan));
	int err = plan ? rkvs_plan_read(run, plan) : -ENOMEM;

	if (err)
		return err;
	if (run->fabric->shares_memory)
		return nt_fail(run->error, -ENODEV, "rkvs needs RDMA");
	if (run->role == NT_CLIENT)
		return rkvs_client_prepare(run, plan);
	return run->role == NT_HOST || plan->server == NT_SOC ? rkvs_server_prepare(run, plan) : 0;
}

int main(int argc, char **argv)
{
	return nt_node_main(argc, argv, prepare);
}

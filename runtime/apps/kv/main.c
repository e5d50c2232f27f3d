#include "kv.h"

static int prepare(struct nt_run *run)
{
	struct nt_port *idle;

	/* With `listen`, real clients bring the load, but the soc's port still needs its far end.
	 */
	if (run->role == NT_CLIENT)
		return nt_run_text(run, "listen")
			       ? nt_run_port(run, nt_run_front(run), 0, 1, &idle)
			       : kv_client_prepare(run, kv_sample_key_bytes(run), 1);

	struct nt_actor_def *actors = nt_run_alloc(run, NT_MEMORY_PLAIN, 2 * sizeof(*actors));

	if (!actors)
		return -ENOMEM;
	actors[KV_FRONT] = kv_front_actor;
	actors[KV_STORE] = kv_store_actor;
	return nt_actors_prepare(run, actors, 2);
}

int main(int argc, char **argv)
{
	return nt_node_main(argc, argv, prepare);
}

#include "chain/chain.h"
#include "replicate.h"

static int prepare_actors(struct nt_run *run)
{
	struct nt_actor_def *actors =
		nt_run_alloc(run, NT_MEMORY_PLAIN, REPLICATE_ACTORS * sizeof(*actors));

	if (!actors)
		return -ENOMEM;
	actors[SOURCE] = replicate_source;
	actors[RELAY] = replicate_relay;
	actors[SINK] = replicate_sink;
	return nt_actors_prepare(run, actors, REPLICATE_ACTORS);
}

static int prepare(struct nt_run *run)
{
	return nt_run_text(run, "alternative") ? chain_prepare(run) : prepare_actors(run);
}

int main(int argc, char **argv)
{
	return nt_node_main(argc, argv, prepare);
}

/* The simulation as a whole. */
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "sim.h"

/* The main threads look often at first, since a run may last only microseconds. */
#define MIN_ADVANCE_PS (5 * NT_US * PS_PER_NS)
#define MAX_ADVANCE_PS (100 * NT_MS * PS_PER_NS)
#define ADVANCES_PER_DOUBLING 8

/* DPDK pins the thread that starts it, but several simulations may run side by side. */
static int start_dpdk(struct nt_sim *sim, struct nt_error *error)
{
	char run_dir[] = "/tmp/nictune-XXXXXX";
	int cpu = NT_MAX(sched_getcpu(), 0);
	cpu_set_t allowed;

	if (!mkdtemp(run_dir))
		return nt_fail(error, -EIO, "cannot make a folder in /tmp: %m");
	sched_getaffinity(0, sizeof(allowed), &allowed);
	sim->dpdk_conf = json_pack("{s:s, s:s, s:[i], s:i, s:b, s:[sss]}", "role", "soc", "run_dir",
				   run_dir, "cpus", cpu, "engine_cpu", cpu, "shares_memory", false,
				   "eal", "--no-huge", "-m", "384");

	int err = nt_fabric_open(sim->dpdk_conf, error, &sim->dpdk);

	sched_setaffinity(0, sizeof(allowed), &allowed);
	rmdir(run_dir);
	return err;
}

int nt_sim_open(json_t *card, struct nt_error *error, struct nt_sim **out)
{
	struct nt_sim *sim = calloc(1, sizeof(*sim));
	int err = sim ? sim_card_read(card, error, &sim->card)
		      : nt_fail(error, -ENOMEM, "out of memory");

	if (!err)
		err = start_dpdk(sim, error);
	if (err) {
		nt_sim_close(sim);
		return err;
	}
	*out = sim;
	return 0;
}

int nt_sim_advance(struct nt_sim *sim)
{
	uint64_t step_ps = (sim->now_ps - sim->run_start_ps) / ADVANCES_PER_DOUBLING;

	/* The main threads go on talking for as long as they have something to say. */
	if (sim->streamed) {
		sim->streamed = 0;
		return 0;
	}
	if (!sim->running)
		return -EDEADLK;
	sim_run_until(sim, sim->now_ps + NT_MIN(NT_MAX(step_ps, MIN_ADVANCE_PS), MAX_ADVANCE_PS));
	return sim->out_of_memory ? -ENOMEM : 0;
}

uint64_t nt_sim_events(const struct nt_sim *sim)
{
	return sim->happened;
}

void nt_sim_close(struct nt_sim *sim)
{
	if (!sim)
		return;
	/* The last event that refers to something closed frees it. */
	while (sim->heap_count && !sim->running)
		sim_run_until(sim, UINT64_MAX);
	for (unsigned i = 0; i < sim->node_count; i++) {
		sim_cache_clear(sim->nodes[i]);
		free(sim->nodes[i]);
	}
	sim_table_free(&sim->conns);
	sim_table_free(&sim->memories);
	sim_table_free(&sim->handles);
	if (sim->dpdk)
		nt_fabric_close(sim->dpdk);
	json_decref(sim->dpdk_conf);
	free(sim->heap);
	free(sim);
}

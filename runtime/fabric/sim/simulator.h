/*
 * The `sim` back end from outside: a card, its host and its clients, in one thread and in virtual
 * time. Each node is a fabric like any other. docs/simulation.md describes the model.
 */
#ifndef NICTUNE_FABRIC_SIMULATOR_H
#define NICTUNE_FABRIC_SIMULATOR_H

#include <nictune/mesh.h>

struct nt_sim;

/* `card` has every parameter as a plain value, and must outlive it. A process does this once. */
int nt_sim_open(json_t *card, struct nt_error *error, struct nt_sim **out);

/* Reads `role`, `index` and the number of `cpus`. Close the fabric before the simulation. */
int nt_sim_add_node(struct nt_sim *sim, json_t *conf, struct nt_error *error,
		    struct nt_fabric **out);

/*
 * Lets time pass, until a worker ends or the main threads are due to look again. Those take no
 * time themselves. -EDEADLK: no worker runs, so nothing would ever happen.
 */
int nt_sim_advance(struct nt_sim *sim);

/* What befalls the mesh's messages, which a test may change at any time. */
struct nt_sim_faults {
	double loss, repeat, delay; /* chances */
	uint64_t max_delay_ns;
	bool bars_rdma;		      /* connections get no answer, though the mesh works */
	unsigned cut[NT_MAX_SERVERS]; /* by sender, a bit for each server that it cannot reach */
};

struct nt_sim_faults *nt_sim_faults(struct nt_sim *sim);

/* That many calls from now that change the node's disk, one fails, as do all after it. */
void nt_sim_fail_power_after(struct nt_fabric *fabric, unsigned changes);
bool nt_sim_has_lost_power(const struct nt_fabric *fabric);

/* Both need the node's disks closed. The first tears what was not synced, and restores power. */
void nt_sim_crash_disks(struct nt_fabric *fabric);
void nt_sim_erase_disks(struct nt_fabric *fabric);

/* Events so far. */
uint64_t nt_sim_events(const struct nt_sim *sim);
void nt_sim_close(struct nt_sim *sim);

#endif

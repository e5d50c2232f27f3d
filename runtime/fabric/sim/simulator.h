/*
 * The `sim` back end from outside: a card, its host and its clients, in one thread and in virtual
 * time. Each node is a fabric like any other. docs/simulation.md describes the model.
 */
#ifndef NICTUNE_FABRIC_SIMULATOR_H
#define NICTUNE_FABRIC_SIMULATOR_H

#include <nictune/fabric.h>

struct nt_sim;

/* `card` has every parameter as a plain value, and must outlive it. A process does this once. */
int nt_sim_open(json_t *card, struct nt_error *error, struct nt_sim **out);

/* Reads `role`, and `cpus` for their number. Close the fabric before the simulation. */
int nt_sim_add_node(struct nt_sim *sim, json_t *conf, struct nt_error *error,
		    struct nt_fabric **out);

/*
 * Lets time pass, until a worker ends or the main threads are due to look again. Those take no
 * time themselves. -EDEADLK: no worker runs, so nothing would ever happen.
 */
int nt_sim_advance(struct nt_sim *sim);

/* Events so far. */
uint64_t nt_sim_events(const struct nt_sim *sim);
void nt_sim_close(struct nt_sim *sim);

#endif

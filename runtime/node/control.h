/*
 * Every node has an agent, and the first client also has the coordinator, to which all connect.
 *
 *   coordinator                        agent
 *   challenge                     ->
 *                                 <-   hello (name, proof, challenge, facts)
 *   welcome (proof)               ->
 *   prepare (task, seed, offers)  ->   to each member in turn
 *                                 <-   ready (notes, offers, finite, connects) or missing (why)
 *   connect (offers)              ->   if any of them connects
 *                                 <-   connected
 *   start                         ->
 *                                 <-   news (text), at any time
 *                                 <-   finished, from each node with finite workers
 *   stop                          ->
 *                                 <-   stopped (metrics, notes)
 *   release                       ->   only now, since a peer's request to freed memory would fail
 *   prepare again, or bye         ->
 *
 * A node that fails says why on its standard error and hangs up. The others get -ECONNRESET.
 */
#ifndef NICTUNE_NODE_CONTROL_H
#define NICTUNE_NODE_CONTROL_H

#include "link.h"
#include "proof.h"
#include "run.h"
#include "sweep.h"

#define NT_JOIN_TIMEOUT_NS (30 * NT_S)
#define NT_MAX_MEMBERS 30 /* clients, hosts and socs together */

struct nt_control_conf {
	struct nt_fabric *fabric;
	const char *address; /* of the coordinator */
	const char *secret;
	json_t *members;  /* the nodes' names, in the order in which they prepare */
	const char *name; /* this node's: its role, and for a further one also a number from 2 */
	unsigned index;
	int poller;
};

static inline bool nt_control_leads(const struct nt_control_conf *conf)
{
	return conf->fabric->role == NT_CLIENT && conf->index == 0;
}

struct nt_coordinator;

int nt_coordinator_open(const struct nt_control_conf *conf, struct nt_sweep *sweep,
			struct nt_coordinator **out);
int nt_coordinator_step(struct nt_coordinator *coordinator);
void nt_coordinator_close(struct nt_coordinator *coordinator);

struct nt_agent;

int nt_agent_open(const struct nt_control_conf *conf, const struct nt_tuning *tuning,
		  nt_prepare_fn prepare, struct nt_agent **out);
int nt_agent_step(struct nt_agent *agent);

/* Stops and releases any run. */
void nt_agent_close(struct nt_agent *agent);

#endif

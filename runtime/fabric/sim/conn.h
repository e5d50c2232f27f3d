/* A simulated connection. Its requests pass their stages in order, so each stage is one counter. */
#ifndef NICTUNE_FABRIC_SIM_CONN_H
#define NICTUNE_FABRIC_SIM_CONN_H

#include "sim.h"

struct sim_conn {
	struct nt_conn conn;
	struct sim_node *node, *peer_node;
	struct nt_conn_conf conf;
	char name[96];
	uint64_t number, peer_number;
	bool broken, closed, unanswered;
	unsigned events; /* it is freed only when none refers to it */
	unsigned waiter, hint;

	struct nt_op_ring out;
	uint64_t rung, announced;	     /* the NIC has their doorbell, and then the requests */
	uint64_t started;		     /* whole, and of the next `started_bytes` */
	uint64_t arrived;		     /* at the peer, where a send may have to wait */
	uint64_t landed, acknowledged, over; /* the last when both hold */
	uint64_t finished;		     /* as far as a completion tells */
	uint32_t started_bytes;
	bool signalled[NT_QUEUE_DEPTH];

	uint64_t bytes_in_flight;
	unsigned reads_in_flight;
	struct sim_times last; /* keeps the order */
	uint64_t last_announced_ps;

	struct nt_op_ring in;
	uint64_t received;
};

/* The NIC's part: from a doorbell that a core has just rung, up to the completions. */
void sim_conn_ring(struct sim_conn *self, unsigned count);

/* Lands the sends that waited for this connection's receives. */
void sim_conn_receives_posted(struct sim_conn *self);

#endif

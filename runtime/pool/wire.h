/*
 * Parcels between an app's nodes: in order and once, over the mesh, for as long as both live.
 *
 * They go in numbered datagrams, which are kept until they are acknowledged. Each start of a node
 * is a new life, and what was meant for an earlier one is dropped.
 */
#ifndef NICTUNE_POOL_WIRE_H
#define NICTUNE_POOL_WIRE_H

#include "parcel.h"

#define WIRE_VERSION 1 /* of parcels. It is part of the mesh's key, so no other is heard. */
#define WIRE_SPAN 64   /* datagrams that may be unacknowledged */

struct wire_datagram;

struct wire_peer {
	uint64_t life, former_life; /* 0 until it is heard */
	/* Time in which this node listened, so that its own stall makes nobody else silent. */
	uint64_t silent_ns, stuck_ns;

	struct wire_datagram *first, *unsent, *last;
	uint64_t sent, acknowledged;

	struct wire_datagram *held[WIRE_SPAN]; /* early, or waiting for parcels */
	uint64_t received, told;
};

struct wire {
	struct nt_fabric *fabric;
	struct nt_mesh *mesh;
	struct pool_stock stock;
	unsigned self, members;
	uint64_t life, silence_ns, beat_ns;
	uint64_t polled_ns, next_beat_ns;
	struct wire_peer peers[NT_MAX_SERVERS];
	uint32_t with_unsent, with_held; /* a bit for each peer */

	struct wire_datagram *fresh, *end, *free;
	uint64_t resent, dropped;
};

/* `wire` is zeroed. A peer that is not heard for `silence_ns` counts as gone. */
int wire_open(struct wire *wire, struct nt_run *run, const struct nt_mesh_conf *conf,
	      uint64_t silence_ns);

/* Copies the parcel, and returns it to the stock. */
void wire_put(struct wire *wire, unsigned member, struct pool_parcel *parcel);
void wire_flush(struct wire *wire);

/* Adds what has come to `arrivals`, each with a sound label. Call it in every step. */
int wire_poll(struct wire *wire, uint64_t now_ns, struct pool_queue *arrivals);

static inline bool wire_hears(const struct wire *wire, unsigned member)
{
	return wire->peers[member].life && wire->peers[member].silent_ns < wire->silence_ns;
}

#endif

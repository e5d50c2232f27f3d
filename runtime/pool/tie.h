/*
 * A card's RDMA connections to the other cards of its app, for reading their regions.
 *
 * Cards come and go alone, so no coordinator carries these offers. The reader calls over the wire
 * when it first wants a connection, and again after that has broken or the other has restarted.
 */
#ifndef NICTUNE_POOL_TIE_H
#define NICTUNE_POOL_TIE_H

#include <nictune/conn.h>

#include "wire.h"

struct tie {
	struct nt_conn *conn, *served; /* for this card's reads, and for the other's */
	struct nt_region region;       /* the other's */
	uint64_t life, calls, next_call_ns;
	bool is_ready;
	struct nt_error error; /* why the last one failed */
};

struct ties {
	struct wire *wire;
	unsigned app; /* its number */
	struct nt_region region;
	struct tie to[POOL_MAX_CARDS];
};

/* Exports the zeroed `region`, which is only private memory if no other card could read it. */
int ties_open(struct ties *ties, struct nt_run *run, size_t bytes);

/* False until a call has been answered. It calls if that is due. */
bool tie_reach(struct ties *ties, unsigned card, uint64_t now_ns);

/* Of one that is ready: its connection has failed, or leads to a life that is over. */
static inline bool tie_is_lost(const struct ties *ties, unsigned card)
{
	return ties->to[card].error.set || ties->to[card].life != ties->wire->peers[card].life;
}

/* Drops the reads that are in flight. */
void tie_cut(struct ties *ties, unsigned card);

/* Takes a parcel of POOL_OFFER. */
void tie_hear(struct ties *ties, struct pool_parcel *parcel);

#endif

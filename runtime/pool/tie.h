/*
 * A card's RDMA connections to the other cards of its app, for reading their regions.
 *
 * Cards come and go alone, so no coordinator carries these offers. The reader calls over the wire
 * when it first wants a connection, and after a failure ever more rarely. No failure here is one of
 * the run, since fetches go on as questions. Times are the wire's.
 */
#ifndef NICTUNE_POOL_TIE_H
#define NICTUNE_POOL_TIE_H

#include <nictune/conn.h>

#include "wire.h"

struct tie {
	struct nt_conn *conn, *served; /* for this card's reads, and for the other's */
	struct nt_region region;       /* the other's */
	uint64_t life, calls, next_call_ns;
	unsigned failures; /* since a read last succeeded */
	bool is_ready;
	struct nt_error broken, why; /* the connection's own word, and the last failure's */
};

struct ties {
	struct wire *wire;
	unsigned app; /* its number */
	struct nt_region region;
	struct nt_error why_private; /* unless the region is exported */
	struct tie to[POOL_MAX_CARDS];
};

/* Makes the zeroed `region`, and exports it if other cards can read it. */
int ties_open(struct ties *ties, struct nt_run *run, size_t bytes);

/* False until a call has been answered. It calls if that is due. */
bool tie_reach(struct ties *ties, unsigned card);

/* Drops the reads that are in flight. */
void tie_fail(struct ties *ties, unsigned card, const char *why);

/* Why the last try failed, if that was with the card's present life; or NULL. */
static inline const char *tie_trouble(const struct ties *ties, unsigned card)
{
	const struct tie *tie = &ties->to[card];

	return tie->failures && tie->life == ties->wire->peers[card].life ? tie->why.text : NULL;
}

/* Takes a parcel of POOL_OFFER. */
void tie_hear(struct ties *ties, struct pool_parcel *parcel);

#endif

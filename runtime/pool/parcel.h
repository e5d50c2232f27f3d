/*
 * What travels through a pool. docs/pool.md describes the whole.
 *
 * A steering key's hash names one of the lanes, which are the units of order, state and moves. Only
 * an app's entry knows where a lane's replicas are. It writes the route on each parcel, and each
 * comes back to it. So no card holds a plan that could be out of date.
 */
#ifndef NICTUNE_POOL_PARCEL_H
#define NICTUNE_POOL_PARCEL_H

#include <string.h>

#include <nictune/mesh.h>
#include <nictune/pipeline.h>

#define POOL_LANES 1024
#define POOL_MAX_CARDS (NT_MAX_SERVERS - 1) /* the entry follows them in the mesh */
#define POOL_SPARE NT_MAX_CORES		    /* as a core: the replica that keeps backups */
#define POOL_NOWHERE 0xff		    /* as a card */

/* The entry has no more than these under way, so that no ring between replicas is ever full. */
#define POOL_WINDOW 1024
#define POOL_ERRANDS 128
#define POOL_PARCELS 2047

enum pool_kind {
	POOL_DATA,
	POOL_QUESTION, /* to the entry, then to a state's replica, and back to the one that asks */
	POOL_OFFER,    /* from the second hop's card to the first's, for a connection (tie.h) */
	/* The entry's errands, of which a lane has one at a time. */
	POOL_COPY, /* changed states, from the first hop to any second */
	POOL_CLEAR,
	POOL_LIST,
	POOL_FOLD,
	POOL_KINDS
};

/* A label's flags. */
#define POOL_WHOLE                                                                                 \
	1U	       /* a copy's first page: all counts as changed, and the target starts empty  \
			*/
#define POOL_ADOPTS 2U /* the target becomes the owner, and must in turn copy them on */
#define POOL_MORE 4U   /* another page follows */
#define POOL_FULL 8U   /* the target had no room for some of a page */
#define POOL_AGAIN 16U /* a question came after its lane had left, and goes back to the entry */

struct pool_hop {
	uint8_t card, core, stage;
};

struct pool_label {
	/* A replica that has seen a later one of the lane, or a later errand, drops the parcel. A
	 * question has the entry's clock instead. */
	uint64_t epoch;
	uint64_t serial; /* of a packet in its lane, of an errand, or of a replica's question */
	uint32_t ticket; /* the entry's */
	uint32_t cursor, generation; /* where in its table an errand goes on */
	uint16_t lane;
	uint8_t kind, flags, verdict;
	uint8_t hop, hops; /* after the last comes the entry */
	struct pool_hop route[NT_MAX_STAGES];
};

struct pool_parcel {
	struct pool_parcel *next;
	struct pool_label label;
	struct nt_parcel body;
};

/* From the label on, without the data. */
#define POOL_HEAD_BYTES                                                                            \
	(offsetof(struct pool_parcel, body.data) - offsetof(struct pool_parcel, label))

/* For one thread. All zeros is an empty one. */
struct pool_queue {
	struct pool_parcel *first, *last;
};

static inline void pool_queue_add(struct pool_queue *queue, struct pool_parcel *parcel)
{
	parcel->next = NULL;
	*(queue->first ? &queue->last->next : &queue->first) = parcel;
	queue->last = parcel;
}

static inline struct pool_parcel *pool_queue_take(struct pool_queue *queue)
{
	struct pool_parcel *first = queue->first;

	if (first)
		queue->first = first->next;
	return first;
}

/* A node's parcels. The one that came back last goes out next, since it is in the cache. */
struct pool_stock {
	struct pool_parcel *fresh, *free;
	unsigned left;
};

static inline struct pool_parcel *pool_stock_take(struct pool_stock *stock)
{
	struct pool_parcel *parcel = stock->free;

	if (!stock->left)
		return NULL;
	stock->left--;
	if (!parcel)
		return stock->fresh++;
	stock->free = parcel->next;
	return parcel;
}

static inline void pool_stock_return(struct pool_stock *stock, struct pool_parcel *parcel)
{
	parcel->next = stock->free;
	stock->free = parcel;
	stock->left++;
}

/* Leaves the data as it is. */
static inline void pool_parcel_clear(struct pool_parcel *parcel)
{
	memset(&parcel->label, 0, POOL_HEAD_BYTES);
}

#endif

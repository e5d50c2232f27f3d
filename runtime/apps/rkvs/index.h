/*
 * The cluster-chained hash index of DrTM-KV. A bucket is one cache line of four slots, so one READ
 * finds most keys. A full bucket gives its last slot to a link to an overflow bucket.
 */
#ifndef RKVS_INDEX_H
#define RKVS_INDEX_H

#include "plan.h"

#define RKVS_SLOTS 4
#define RKVS_NO_COPY ((UINT32_C(1) << 30) - 1)

/* For nt_work(): hashing a key, and comparing it with a bucket's slots. */
#define RKVS_HASH_INSTRUCTIONS 20
#define RKVS_SEARCH_INSTRUCTIONS 30

enum rkvs_slot_kind {
	RKVS_FREE,
	RKVS_ENTRY,
	RKVS_LINK
};

struct rkvs_slot {
	uint64_t key;
	uint32_t target;    /* an entry's record on the host, or a link's bucket */
	uint32_t kind : 2;  /* enum rkvs_slot_kind */
	uint32_t rank : 30; /* of the soc's copy, or RKVS_NO_COPY */
};

struct rkvs_bucket {
	struct rkvs_slot slots[RKVS_SLOTS];
};

_Static_assert(sizeof(struct rkvs_bucket) == RKVS_LINE_BYTES, "a bucket is one cache line");

/* Each replica of a hot key has an entry of its own, in another chain. Every key has replica 0. */
uint32_t rkvs_home(const struct rkvs_plan *plan, uint64_t key, uint32_t replica);

/*
 * Searches bucket `number`, whose bytes may have come from the wire. Returns RKVS_ENTRY or
 * RKVS_LINK with that slot, -ENOENT at the chain's end, or -EBADMSG for a slot that leads out of
 * the store.
 */
int rkvs_search(const struct rkvs_plan *plan, const uint8_t *bucket, uint32_t number, uint64_t key,
		struct rkvs_slot *found);

/* Follows a chain in the node's own index, and reports the work. Returns as rkvs_search(). */
int rkvs_find(struct nt_fabric *fabric, const struct rkvs_plan *plan, const uint8_t *index,
	      uint64_t key, struct rkvs_slot *found);

struct rkvs_builder {
	const struct rkvs_plan *plan;
	struct rkvs_bucket *buckets; /* zeroed */
	uint32_t overflows;
};

/* -ENOSPC: no overflow bucket is left. */
int rkvs_insert(struct rkvs_builder *builder, struct rkvs_slot entry, uint32_t replica);

#endif

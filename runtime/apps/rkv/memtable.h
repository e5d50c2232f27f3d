/* The memtable actor's state. */
#ifndef NICTUNE_RKV_MEMTABLE_H
#define NICTUNE_RKV_MEMTABLE_H

#include "rkv.h"
#include "skiplist.h"

struct rkv_memtable {
	struct rkv_skiplist active, frozen;
	struct rkv_mark applied, frozen_at;
	uint64_t logged_bytes; /* since the last freeze. The log keeps them until the next. */
	bool is_giving;
	nt_object unpacked, piece; /* the frozen list's next node, and what waits to be given */
	uint64_t hits, misses;
};

/* The key's newest item, or NULL if only the tables can tell. */
const struct rkv_item *rkv_memtable_find(struct nt_actor *self, struct rkv_key key);

#endif

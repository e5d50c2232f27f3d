/* A skip list of items. Each node is a memory object and each link an id, so that it can move. */
#ifndef NICTUNE_RKV_SKIPLIST_H
#define NICTUNE_RKV_SKIPLIST_H

#include <nictune/object.h>
#include <nictune/rng.h>

#include "item.h"

#define RKV_SKIPLIST_LEVELS 12

/* All zeros is an empty one. */
struct rkv_skiplist {
	nt_object heads[RKV_SKIPLIST_LEVELS];
	uint64_t count, bytes; /* that its nodes take of the region */
	struct nt_rng rng;
};

const struct rkv_item *rkv_skiplist_find(struct nt_actor *self, const struct rkv_skiplist *list,
					 struct rkv_key key);

/* Replaces any item of that key. False, and nothing has changed: the region is full. */
bool rkv_skiplist_put(struct nt_actor *self, struct rkv_skiplist *list,
		      const struct rkv_item *item);

/* The item of a node, such as `heads[0]`, which then becomes the next in order, or 0. */
const struct rkv_item *rkv_skiplist_next(struct nt_actor *self, nt_object *node);

/* Frees the first item, which must exist. */
void rkv_skiplist_pop(struct nt_actor *self, struct rkv_skiplist *list);

/* About what such an item adds to `bytes`. */
size_t rkv_skiplist_mean_bytes(const struct rkv_item *item);

#endif

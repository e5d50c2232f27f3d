#include "skiplist.h"

#define HOP_INSTRUCTIONS 30
#define HOP_LOADS 2	/* the region's table, and then the node */
#define HOP_BYTES 128	/* the cache lines of those */
#define OBJECT_BYTES 24 /* that the region adds to each */

/* Its item follows the links. */
struct node {
	uint64_t height;
	nt_object next[];
};

static size_t link_offset(size_t level)
{
	return sizeof(struct node) + level * sizeof(nt_object);
}

static const struct rkv_item *item_of(const struct node *node)
{
	return (const struct rkv_item *)(node->next + node->height);
}

static size_t node_bytes(size_t height, const struct rkv_item *item)
{
	return NT_ROUND_UP(link_offset(height) + rkv_item_bytes(item), 16) + OBJECT_BYTES;
}

size_t rkv_skiplist_mean_bytes(const struct rkv_item *item)
{
	return (12 * node_bytes(1, item) + 3 * node_bytes(2, item) + node_bytes(3, item)) / 16 + 1;
}

/* Where a key belongs: on each level, the node before it (0 is the head) and the one after. */
struct place {
	nt_object before[RKV_SKIPLIST_LEVELS], after[RKV_SKIPLIST_LEVELS];
};

/* Returns the key's node, or NULL. Without a `place`, it stops as soon as it meets that. */
static const struct node *search(struct nt_actor *self, const struct rkv_skiplist *list,
				 struct rkv_key key, struct place *place)
{
	const nt_object *links = list->heads;
	const struct node *found = NULL;
	nt_object before = 0, too_far = 0;

	for (unsigned level = RKV_SKIPLIST_LEVELS; level-- > 0 && (place || !found);) {
		unsigned hops = 0;

		for (; links[level] && links[level] != too_far; hops++) {
			const struct node *node = nt_object_read(self, links[level]);
			int order = rkv_compare(rkv_key_of(item_of(node)), key);

			found = order ? found : node;
			*(order < 0 ? &before : &too_far) = links[level];
			links = order < 0 ? node->next : links;
		}
		if (place) {
			place->before[level] = before;
			place->after[level] = links[level];
		}
		if (hops) {
			nt_work(self->fabric, NT_WORK_INSTRUCTIONS, hops * HOP_INSTRUCTIONS);
			nt_touch(self->fabric, ((list->count >> 2 * level) + 1) * HOP_BYTES,
				 hops * HOP_LOADS);
		}
	}
	return found;
}

const struct rkv_item *rkv_skiplist_find(struct nt_actor *self, const struct rkv_skiplist *list,
					 struct rkv_key key)
{
	const struct node *node = search(self, list, key, NULL);

	return node ? item_of(node) : NULL;
}

/* Each level has a quarter of the nodes of the one below. */
static size_t draw_height(struct rkv_skiplist *list)
{
	uint64_t top = UINT64_C(1) << 2 * (RKV_SKIPLIST_LEVELS - 1);

	return 1 + (size_t)__builtin_ctzll(nt_rng_next(&list->rng) | top) / 2;
}

static void release(struct nt_actor *self, struct rkv_skiplist *list, nt_object id,
		    const struct node *node)
{
	list->count--;
	list->bytes -= node_bytes(node->height, item_of(node));
	nt_object_free(self, id);
}

bool rkv_skiplist_put(struct nt_actor *self, struct rkv_skiplist *list, const struct rkv_item *item)
{
	struct place place;
	const struct node *old = search(self, list, rkv_key_of(item), &place);
	size_t height = old ? old->height : draw_height(list), len = rkv_item_bytes(item);

	nt_work(self->fabric, NT_WORK_COPY, len);
	if (old && rkv_item_bytes(item_of(old)) == len) {
		memcpy(nt_object_write(self, place.after[0], link_offset(height), len), item, len);
		return true;
	}

	nt_object id = nt_object_new(self, link_offset(height) + len);
	struct node *node = nt_object_write(self, id, 0, link_offset(height) + len);

	if (!node)
		return false;
	node->height = height;
	memcpy(mempcpy(node->next, old ? old->next : place.after, height * sizeof(id)), item, len);
	for (size_t level = 0; level < height; level++) {
		nt_object before = place.before[level];
		nt_object *link =
			before ? nt_object_write(self, before, link_offset(level), sizeof(id))
			       : &list->heads[level];

		*link = id;
	}
	list->count++;
	list->bytes += node_bytes(height, item);
	if (old)
		release(self, list, place.after[0], old);
	return true;
}

const struct rkv_item *rkv_skiplist_next(struct nt_actor *self, nt_object *id)
{
	const struct node *node = nt_object_read(self, *id);

	*id = node->next[0];
	return item_of(node);
}

void rkv_skiplist_pop(struct nt_actor *self, struct rkv_skiplist *list)
{
	nt_object id = list->heads[0];
	const struct node *node = nt_object_read(self, id);

	memcpy(list->heads, node->next, node->height * sizeof(id));
	release(self, list, id, node);
}

/*
 * One lane's states at one replica: a hash table that grows, in a memory object.
 *
 * It notes which states have changed since they were last copied, and keeps the keys of removed
 * ones until then. An expired one counts as absent, and goes when the table is next rebuilt.
 */
#ifndef NICTUNE_POOL_TABLE_H
#define NICTUNE_POOL_TABLE_H

#include <string.h>

#include <nictune/object.h>
#include <nictune/pipeline.h>

/* What all tables of a stage have in common. */
struct table_shape {
	uint32_t key_bytes, slot_bytes, seal_bytes;
	uint64_t lifespan_ns, seed;
};

/* The key follows, padded to eight bytes, then the value, and then any seal (seal.h). */
struct table_slot {
	uint32_t hash; /* 0 for an empty one */
	uint32_t is_removed;
	uint64_t used_ns;
};

/* All zeros is an empty one. The owner never moves, so its objects stay where they are. */
struct table {
	uint8_t *slots; /* and after them, a bit for each that has changed */
	nt_object object;
	uint32_t capacity, filled;
	uint32_t generation; /* of the slots' order */
	uint32_t unsealed;   /* the first such slot, from 1 */
	uint64_t showing;    /* 0 unless it is on show */
};

struct table_access {
	struct nt_actor *owner;
	const struct table_shape *shape;
	struct table *table;
	uint64_t now_ns;
};

struct table_shape table_shape_of(size_t key_bytes, size_t value_bytes, bool is_shared,
				  uint64_t lifespan_ns, uint64_t seed);
uint32_t table_hash(const struct table_shape *shape, const void *key);

static inline struct table_slot *table_slot_at(const struct table_access *at, uint32_t index)
{
	return (struct table_slot *)(at->table->slots + (size_t)index * at->shape->slot_bytes);
}

static inline uint64_t *table_seal_of(const struct table_shape *shape,
				      const struct table_slot *slot)
{
	return (uint64_t *)((uint8_t *)slot + shape->slot_bytes - shape->seal_bytes);
}

static inline bool table_holds(const struct table_shape *shape, const struct table_slot *slot,
			       uint32_t hash, const void *key)
{
	return slot->hash == hash && memcmp(slot + 1, key, shape->key_bytes) == 0;
}

/* The second says whether a read must renew its time. */
bool table_is_live(const struct table_shape *shape, const struct table_slot *slot, uint64_t now_ns);
bool table_is_due(const struct table_shape *shape, const struct table_slot *slot, uint64_t now_ns);

/* Gives an empty table its first. False: there is no room. */
bool table_has_slots(const struct table_access *at);

static inline void *table_value(const struct table_shape *shape, const struct table_slot *slot)
{
	return (uint8_t *)(slot + 1) + NT_ROUND_UP(shape->key_bytes, 8);
}

/* Both count as a use, and give NULL for none. The second also counts as a change. */
struct table_slot *table_get(const struct table_access *at, const void *key);
struct table_slot *table_add(const struct table_access *at, const void *key);

/* As table_get() for each key, but gives their values. */
void table_get_burst(const struct table_access *at, const uint8_t *keys, size_t count,
		     const void **values);

bool table_remove(const struct table_access *at, const void *key);
void table_clear(const struct table_access *at);

/* The next state from `*cursor` on, which starts as 0; or NULL. */
struct table_slot *table_next(const struct table_access *at, uint32_t *cursor);

/* Likewise the next slot that has changed, which then no longer counts as such. */
const struct table_slot *table_next_change(const struct table_access *at, uint32_t *cursor);
void table_change_all(const struct table_access *at);

/* Takes over another table's slot. False: there is no room. */
bool table_import(const struct table_access *at, const struct table_slot *slot, bool is_change);

#endif

/*
 * A hash table in a fixed block of memory, for the store and for the front's hot keys.
 *
 * Items are appended to a log. When it is full, a sweep slides live items together. Only when they
 * fill three quarters of it does the sweep evict, sparing items that were read since its last pass.
 */
#ifndef NICTUNE_KV_TABLE_H
#define NICTUNE_KV_TABLE_H

#include <nictune/work.h>

#define KV_REQUEST_INSTRUCTIONS 500

#define KV_FOREVER UINT64_MAX

struct kv_key {
	const char *text;
	uint32_t hash;
	uint8_t len;
};

struct kv_item {
	uint32_t next, hash; /* the table's own, like `live` and `was_read` */
	uint32_t value_len, flags;
	uint64_t cas, expires_ns;
	uint8_t key_len;
	bool live, was_read;
	char data[]; /* the key, then the value */
};

struct kv_table {
	uint32_t *buckets;
	uint32_t bucket_mask;
	uint8_t *log;
	size_t log_bytes;
	/* Items lie in [0, head) and, during a sweep, in [sweep, end). */
	size_t head, sweep, end;
	uint64_t seed, items, live_bytes, evictions;
};

/* `memory` is zeroed, and at most 16 GiB. An unknown `seed` keeps clients from forcing collisions.
 */
void kv_table_init(struct kv_table *table, void *memory, size_t bytes, uint64_t seed);
struct kv_key kv_table_key(const struct kv_table *table, const char *text, uint8_t len);

/* NULL if it is absent or expired. An item stays valid until the next insert. */
struct kv_item *kv_table_find(struct kv_table *table, const struct kv_key *key, uint64_t now_ns);

/* For a simulation: the loads of a bucket and an item. */
static inline void kv_table_touch(const struct kv_table *table, struct nt_fabric *owner)
{
	nt_touch(owner, (table->bucket_mask + 1) * sizeof(*table->buckets), 1);
	nt_touch(owner, table->live_bytes + 1, 1);
}

/* The same, with one request's parsing and answer. */
static inline void kv_table_charge(const struct kv_table *table, struct nt_fabric *owner)
{
	nt_work(owner, NT_WORK_INSTRUCTIONS, KV_REQUEST_INSTRUCTIONS);
	kv_table_touch(table, owner);
}

/* Replaces any item of that key. The caller fills it in. NULL: over half of the table's size. */
struct kv_item *kv_table_insert(struct kv_table *table, const struct kv_key *key,
				uint32_t value_len, uint64_t now_ns);
void kv_table_remove(struct kv_table *table, const struct kv_key *key);
void kv_table_clear(struct kv_table *table);

static inline char *kv_item_value(struct kv_item *item)
{
	return item->data + item->key_len;
}

#endif

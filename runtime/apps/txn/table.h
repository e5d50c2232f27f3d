/*
 * An extensible hash table (Fagin and others, 1979) in memory objects. A directory, indexed by a
 * hash's first bits, leads to buckets. A full bucket splits, for which the directory may double.
 */
#ifndef NICTUNE_TXN_TABLE_H
#define NICTUNE_TXN_TABLE_H

#include <nictune/object.h>

#define TXN_BUCKET_ENTRIES 14
#define TXN_TABLE_END (UINT64_C(1) << 32)

/* An object. The table uses only the hash and the key. */
struct txn_entry {
	uint64_t version; /* 0: the key is missing, and is here for its lock */
	nt_object value;
	nt_object new_value, next_locked; /* while it is locked, like `reserved_bytes` */
	uint32_t hash;
	uint16_t value_len, reserved_bytes;
	bool is_locked;
	uint8_t key_len, key[];
};

struct txn_bucket {
	uint32_t depth, count;
	uint32_t hashes[TXN_BUCKET_ENTRIES];
	nt_object entries[TXN_BUCKET_ENTRIES];
};

struct txn_table {
	nt_object directory;
	uint32_t depth;
	uint64_t seed;
};

int txn_table_init(struct nt_actor *self, struct txn_table *table, uint64_t seed);
uint32_t txn_table_hash(const struct txn_table *table, const uint8_t *key, size_t len);

/* The key's entry, or 0. */
nt_object txn_table_find(struct nt_actor *self, const struct txn_table *table, const uint8_t *key,
			 size_t len);

/* A zeroed entry for a key that has none. 0: the region has no room. */
nt_object txn_table_insert(struct nt_actor *self, struct txn_table *table, const uint8_t *key,
			   size_t len);

/* Frees the entry. */
void txn_table_remove(struct nt_actor *self, struct txn_table *table, nt_object entry);

/*
 * The bucket at a cursor, which it moves on. From 0 until TXN_TABLE_END, that meets each entry once
 * that is there all the while, and no key twice, however the table changes in between.
 */
const struct txn_bucket *txn_table_scan(struct nt_actor *self, const struct txn_table *table,
					uint64_t *cursor);

#endif

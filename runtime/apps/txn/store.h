/*
 * A participant's keys, with their versions and locks. A lock takes all the memory that its write
 * will need, so nothing can fail after a transaction's commit point.
 */
#ifndef NICTUNE_TXN_STORE_H
#define NICTUNE_TXN_STORE_H

#include "table.h"
#include "txn.h"

#define TXN_KEY_OVERHEAD_BYTES 128
#define TXN_STRIPES 64

struct txn_store {
	struct txn_table table;
	uint64_t used_bytes; /* with what locks have reserved */
	/* Room that is freed during a dump is not given out, or the dump might outgrow the store.
	 */
	bool is_dumping;
	uint64_t withheld_bytes;
	/* By hash. They stand in for a missing key's version, to show if it has come and gone. */
	uint32_t deletions[TXN_STRIPES];
};

/* The key as an item without key or value, and its entry, which is NULL if it has none. */
const struct txn_entry *txn_store_look(struct nt_actor *self, const struct txn_store *store,
				       const struct txn_item *asked, struct txn_item *found);

/* Puts the key's entry in front of `chain`. */
enum txn_verdict txn_store_lock(struct nt_actor *self, struct txn_store *store,
				const struct txn_item *asked, nt_object *chain);

/* To a key of that chain. False: it has none such, or no room was asked for that value. */
bool txn_store_write(struct nt_actor *self, struct txn_store *store, nt_object chain,
		     const struct txn_item *write);
void txn_store_unlock(struct nt_actor *self, struct txn_store *store, nt_object chain);

/* For recovery, while nothing is locked. The second may pass the store's size, or be -ENOMEM. */
void txn_store_erase(struct nt_actor *self, struct txn_store *store, const struct txn_item *item);
int txn_store_restore(struct nt_actor *self, struct txn_store *store, const struct txn_item *write);

/* Writes the next items of a scan, TXN_CHUNK_BYTES at most, and returns their length. */
size_t txn_store_dump(struct nt_actor *self, const struct txn_store *store, uint64_t *cursor,
		      uint8_t *out);

#endif

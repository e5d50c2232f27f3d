#include "store.h"

#define LOCK_INSTRUCTIONS 40	/* and as many to write, or to unlock */
#define DUMP_BYTES (8 * NT_KIB) /* after which transactions get their turn */
#define DUMP_BUCKETS 64

_Static_assert(TXN_BUCKET_ENTRIES *(sizeof(struct txn_item) + TXN_MAX_KEY_BYTES +
				    TXN_MAX_VALUE_BYTES) <= TXN_CHUNK_BYTES,
	       "a chunk holds any bucket");

static struct txn_entry *change_entry(struct nt_actor *self, nt_object entry)
{
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, LOCK_INSTRUCTIONS);
	return nt_object_write(self, entry, 0, sizeof(struct txn_entry));
}

static size_t bytes_of(const struct txn_entry *entry)
{
	return entry && entry->version ? TXN_KEY_OVERHEAD_BYTES + entry->key_len + entry->value_len
				       : 0;
}

const struct txn_entry *txn_store_look(struct nt_actor *self, const struct txn_store *store,
				       const struct txn_item *asked, struct txn_item *found)
{
	const struct txn_entry *entry = nt_object_read(
		self, txn_table_find(self, &store->table, asked->key, asked->key_len));

	if (entry && entry->version) {
		*found = (struct txn_item){entry->version, .flags = 0};
		return entry;
	}

	uint32_t hash = txn_table_hash(&store->table, asked->key, asked->key_len);

	*found = (struct txn_item){store->deletions[hash % TXN_STRIPES], .flags = ITEM_ABSENT};
	return entry;
}

static enum txn_verdict lock(struct nt_actor *self, struct txn_store *store,
			     const struct txn_item *asked, uint64_t max_bytes, nt_object *chain)
{
	nt_object id = txn_table_find(self, &store->table, asked->key, asked->key_len);
	const struct txn_entry *old = nt_object_read(self, id);
	bool deletes = asked->flags & ITEM_ABSENT;
	size_t needed = deletes ? 0 : TXN_KEY_OVERHEAD_BYTES + asked->key_len + asked->room;
	size_t growth = needed - NT_MIN(needed, bytes_of(old));

	if (old && old->is_locked)
		return TXN_CONFLICT;
	if (growth && store->used_bytes + store->withheld_bytes + growth > max_bytes)
		return TXN_STORE_FULL;

	bool needs_object = !deletes && !(old && nt_object_len(self, old->value) == asked->room);
	nt_object value = needs_object ? nt_object_new(self, asked->room) : 0;

	if ((needs_object && !value) ||
	    (!id && !(id = txn_table_insert(self, &store->table, asked->key, asked->key_len)))) {
		nt_object_free(self, value);
		return TXN_STORE_FULL;
	}

	struct txn_entry *entry = change_entry(self, id);

	entry->is_locked = true;
	entry->new_value = value;
	entry->reserved_bytes = (uint16_t)growth;
	entry->next_locked = *chain;
	*chain = id;
	store->used_bytes += growth;
	return TXN_AGREED;
}

enum txn_verdict txn_store_lock(struct nt_actor *self, struct txn_store *store,
				const struct txn_item *asked, nt_object *chain)
{
	return lock(self, store, asked, ((const struct txn_conf *)self->arg)->store_bytes, chain);
}

static struct txn_entry *find_locked(struct nt_actor *self, nt_object chain,
				     const struct txn_item *item)
{
	for (const struct txn_entry *entry; (entry = nt_object_read(self, chain));
	     chain = entry->next_locked)
		if (entry->key_len == item->key_len &&
		    memcmp(entry->key, item->key, item->key_len) == 0)
			return change_entry(self, chain);
	return NULL;
}

bool txn_store_write(struct nt_actor *self, struct txn_store *store, nt_object chain,
		     const struct txn_item *write)
{
	struct txn_entry *entry = find_locked(self, chain, write);
	size_t old_bytes = bytes_of(entry);
	bool deletes = write->flags & ITEM_ABSENT;

	if (!entry)
		return false;
	if (deletes || entry->new_value) {
		nt_object_free(self, entry->value);
		entry->value = entry->new_value;
		entry->new_value = 0;
	}
	if (!deletes) {
		void *value = nt_object_write(self, entry->value, 0, write->value_len);

		if (!value)
			return false;
		nt_work(self->fabric, NT_WORK_COPY, write->value_len);
		memcpy(value, txn_item_value(write), write->value_len);
	}
	store->deletions[entry->hash % TXN_STRIPES] += deletes;
	entry->version = deletes ? 0 : write->version;
	entry->value_len = write->value_len;
	store->used_bytes += bytes_of(entry) - old_bytes;
	if (store->is_dumping && bytes_of(entry) < old_bytes)
		store->withheld_bytes += old_bytes - bytes_of(entry);
	return true;
}

void txn_store_unlock(struct nt_actor *self, struct txn_store *store, nt_object chain)
{
	while (chain) {
		nt_object id = chain;
		struct txn_entry *entry = change_entry(self, id);

		chain = entry->next_locked;
		entry->is_locked = false;
		store->used_bytes -= entry->reserved_bytes;
		if (entry->new_value)
			nt_object_free(self, entry->new_value);
		if (!entry->version)
			txn_table_remove(self, &store->table, id);
	}
}

void txn_store_erase(struct nt_actor *self, struct txn_store *store, const struct txn_item *item)
{
	nt_object id = txn_table_find(self, &store->table, item->key, item->key_len);
	const struct txn_entry *entry = nt_object_read(self, id);

	if (!entry)
		return;
	store->used_bytes -= bytes_of(entry);
	nt_object_free(self, entry->value);
	txn_table_remove(self, &store->table, id);
}

int txn_store_restore(struct nt_actor *self, struct txn_store *store, const struct txn_item *write)
{
	uint64_t room[(sizeof(*write) + TXN_MAX_KEY_BYTES) / sizeof(uint64_t)];
	const struct txn_item head = {.room = write->value_len, .key_len = write->key_len};
	nt_object chain = 0;

	if (write->flags & ITEM_ABSENT) {
		txn_store_erase(self, store, write);
		return 0;
	}
	txn_item_put((uint8_t *)room, head, write->key, NULL);
	if (lock(self, store, (const struct txn_item *)room, UINT64_MAX, &chain) != TXN_AGREED)
		return -ENOMEM;
	txn_store_write(self, store, chain, write);
	txn_store_unlock(self, store, chain);
	return 0;
}

/* NULL if it does not fit before `end`. */
static uint8_t *dump_bucket(struct nt_actor *self, const struct txn_bucket *bucket, uint8_t *out,
			    const uint8_t *end)
{
	nt_touch(self->fabric, nt_object_bytes_used(self), 2 + 4 * bucket->count);
	for (unsigned i = 0; i < bucket->count; i++) {
		const struct txn_entry *entry = nt_object_read(self, bucket->entries[i]);
		struct txn_item head = {entry->version, entry->value_len,
					.key_len = entry->key_len};

		if (txn_item_size(&head) > (size_t)(end - out))
			return NULL;
		if (entry->version)
			out = txn_item_put(out, head, entry->key,
					   nt_object_read(self, entry->value));
	}
	return out;
}

size_t txn_store_dump(struct nt_actor *self, const struct txn_store *store, uint64_t *cursor,
		      uint8_t *out)
{
	size_t len = 0;

	for (unsigned i = 0; i < DUMP_BUCKETS && len < DUMP_BYTES && *cursor < TXN_TABLE_END; i++) {
		uint64_t next = *cursor;
		const uint8_t *end = dump_bucket(self, txn_table_scan(self, &store->table, &next),
						 out + len, out + TXN_CHUNK_BYTES);

		if (!end)
			break;
		len = (size_t)(end - out);
		*cursor = next;
	}
	return len;
}

#include "table.h"
#include "txn.h"

#define MAX_DEPTH 26
#define FIND_INSTRUCTIONS 90 /* a short key's hash, and a bucket's comparisons */
#define FIND_LOADS 5 /* the directory's slot, and the id and the bytes of a bucket and an entry */

static size_t slot_of(const struct txn_table *table, uint32_t hash)
{
	return (uint64_t)hash >> (32 - table->depth);
}

static nt_object bucket_of(struct nt_actor *self, const struct txn_table *table, uint32_t hash)
{
	return ((const nt_object *)nt_object_read(self, table->directory))[slot_of(table, hash)];
}

static struct txn_bucket *change_bucket(struct nt_actor *self, nt_object bucket)
{
	return nt_object_write(self, bucket, 0, sizeof(struct txn_bucket));
}

static void point_to(struct nt_actor *self, struct txn_table *table, size_t first, size_t count,
		     nt_object bucket)
{
	nt_object *slots = nt_object_write(self, table->directory, first * sizeof(nt_object),
					   count * sizeof(nt_object));

	for (size_t i = 0; i < count; i++)
		slots[i] = bucket;
}

int txn_table_init(struct nt_actor *self, struct txn_table *table, uint64_t seed)
{
	nt_object bucket = nt_object_new(self, sizeof(struct txn_bucket));

	*table = (struct txn_table){nt_object_new(self, sizeof(nt_object)), 0, seed};
	if (!bucket || !table->directory)
		return -ENOMEM;
	point_to(self, table, 0, 1, bucket);
	return 0;
}

uint32_t txn_table_hash(const struct txn_table *table, const uint8_t *key, size_t len)
{
	return (uint32_t)(txn_hash(key, len, table->seed) >> 32);
}

nt_object txn_table_find(struct nt_actor *self, const struct txn_table *table, const uint8_t *key,
			 size_t len)
{
	uint32_t hash = txn_table_hash(table, key, len);
	const struct txn_bucket *bucket = nt_object_read(self, bucket_of(self, table, hash));

	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, FIND_INSTRUCTIONS);
	nt_touch(self->fabric, nt_object_bytes_used(self), FIND_LOADS);
	for (unsigned i = 0; i < bucket->count; i++) {
		const struct txn_entry *entry =
			bucket->hashes[i] == hash ? nt_object_read(self, bucket->entries[i]) : NULL;

		if (entry && entry->key_len == len && memcmp(entry->key, key, len) == 0)
			return bucket->entries[i];
	}
	return 0;
}

static bool double_directory(struct nt_actor *self, struct txn_table *table)
{
	size_t count = (size_t)2 << table->depth, bytes = count * sizeof(nt_object);
	nt_object directory = table->depth < MAX_DEPTH ? nt_object_new(self, bytes) : 0;

	if (!directory)
		return false;

	const nt_object *old = nt_object_read(self, table->directory);
	nt_object *slots = nt_object_write(self, directory, 0, bytes);

	for (size_t i = 0; i < count; i++)
		slots[i] = old[i / 2];
	nt_work(self->fabric, NT_WORK_COPY, bytes);
	nt_object_free(self, table->directory);
	table->directory = directory;
	table->depth++;
	return true;
}

static void add_to(struct txn_bucket *bucket, uint32_t hash, nt_object entry)
{
	bucket->hashes[bucket->count] = hash;
	bucket->entries[bucket->count++] = entry;
}

static bool split(struct nt_actor *self, struct txn_table *table, uint32_t hash)
{
	struct txn_bucket *low = change_bucket(self, bucket_of(self, table, hash));
	bool has_slots = low->depth < table->depth || double_directory(self, table);
	nt_object sibling = has_slots ? nt_object_new(self, sizeof(*low)) : 0;

	if (!sibling)
		return false;

	struct txn_bucket *high = change_bucket(self, sibling);
	unsigned count = low->count;

	high->depth = ++low->depth;
	low->count = 0;
	for (unsigned i = 0; i < count; i++)
		add_to(low->hashes[i] >> (32 - low->depth) & 1 ? high : low, low->hashes[i],
		       low->entries[i]);

	size_t slots = (size_t)1 << (table->depth - low->depth);

	point_to(self, table, (slot_of(table, hash) & ~(slots - 1)) | slots, slots, sibling);
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, 10 * TXN_BUCKET_ENTRIES);
	return true;
}

nt_object txn_table_insert(struct nt_actor *self, struct txn_table *table, const uint8_t *key,
			   size_t len)
{
	uint32_t hash = txn_table_hash(table, key, len);
	struct txn_bucket *bucket;

	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, FIND_INSTRUCTIONS);
	while ((bucket = change_bucket(self, bucket_of(self, table, hash)))->count ==
	       TXN_BUCKET_ENTRIES)
		if (!split(self, table, hash))
			return 0;

	nt_object id = nt_object_new(self, sizeof(struct txn_entry) + len);
	struct txn_entry *entry = nt_object_write(self, id, 0, sizeof(*entry) + len);

	if (!entry)
		return 0;
	entry->hash = hash;
	entry->key_len = (uint8_t)len;
	memcpy(entry->key, key, len);
	add_to(bucket, hash, id);
	return id;
}

void txn_table_remove(struct nt_actor *self, struct txn_table *table, nt_object entry)
{
	uint32_t hash = ((const struct txn_entry *)nt_object_read(self, entry))->hash;
	struct txn_bucket *bucket = change_bucket(self, bucket_of(self, table, hash));
	unsigned i = 0;

	while (bucket->entries[i] != entry)
		i++;
	bucket->count--;
	bucket->hashes[i] = bucket->hashes[bucket->count];
	bucket->entries[i] = bucket->entries[bucket->count];
	nt_object_free(self, entry);
}

/* Buckets never merge, so a cursor stays at the start of one. */
const struct txn_bucket *txn_table_scan(struct nt_actor *self, const struct txn_table *table,
					uint64_t *cursor)
{
	const struct txn_bucket *bucket =
		nt_object_read(self, bucket_of(self, table, (uint32_t)*cursor));

	*cursor += TXN_TABLE_END >> bucket->depth;
	return bucket;
}

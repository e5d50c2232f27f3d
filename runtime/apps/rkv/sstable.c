/* Reading SSTables. */
#include <stdlib.h>

#include "sstable.h"

#define COMPARE_INSTRUCTIONS 30

void *rkv_buffer_grow(struct rkv_buffer *buffer, size_t len)
{
	if (!buffer->data || buffer->len + len > buffer->room) {
		size_t room = 2 * (buffer->len + len) + 64;
		uint8_t *data = realloc(buffer->data, room);

		if (!data)
			return NULL;
		buffer->data = data;
		buffer->room = room;
	}
	buffer->len += len;
	return buffer->data + buffer->len - len;
}

int rkv_buffer_add(struct rkv_buffer *buffer, const void *data, size_t len)
{
	void *room = rkv_buffer_grow(buffer, len);

	if (room)
		memcpy(room, data, len);
	return room ? 0 : -ENOMEM;
}

void rkv_buffer_free(struct rkv_buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct rkv_buffer){0};
}

int rkv_check_header(struct nt_disk *disk, const char *name, const struct rkv_file_header *header,
		     const char *owner)
{
	if (strncmp(header->owner, owner, sizeof(header->owner)) != 0 || header->unused)
		return nt_fail(&disk->fabric->error, -EPROTO,
			       "%s/%s is damaged, or not a file of %s", disk->path, name, owner);
	if (header->format != RKV_FORMAT)
		return nt_fail(&disk->fabric->error, -EPROTO,
			       "%s/%s has format %u, and this version reads format %u", disk->path,
			       name, header->format, RKV_FORMAT);
	return 0;
}

const struct nt_series rkv_table_files = {.prefix = RKV_TABLE_PREFIX};

static int damaged(struct nt_disk *disk, uint64_t number, uint64_t offset)
{
	char name[NT_DISK_NAME_BYTES];

	nt_series_name(&rkv_table_files, number, name);
	return nt_fail(&disk->fabric->error, -EBADMSG, "%s/%s is damaged at or after byte %llu",
		       disk->path, name, (unsigned long long)offset);
}

size_t rkv_summary_bytes(const struct rkv_table_header *header)
{
	return header->blocks * sizeof(struct rkv_block) + header->key_bytes + header->bloom_bytes;
}

uint64_t rkv_table_checksum(const struct rkv_table *table)
{
	const struct rkv_table_header *header = &table->header;

	return rkv_hash(table->blocks, rkv_summary_bytes(header),
			rkv_hash(&header->summary_offset, sizeof(*header) - sizeof(header->file),
				 table->number));
}

uint64_t rkv_bloom_hash(struct rkv_key key)
{
	return rkv_hash(key.text, key.len, 1);
}

uint64_t rkv_bloom_bit(uint64_t hash, unsigned probe, uint32_t bloom_bytes)
{
	return (uint64_t)(uint32_t)(hash + probe * (hash >> 32)) * bloom_bytes >> 29;
}

static bool is_sound(const struct rkv_table *table)
{
	const struct rkv_table_header *header = &table->header;
	bool is_sound = header->file.checksum == rkv_table_checksum(table) && header->blocks &&
			header->bloom_bytes && header->first_key_len <= header->key_bytes;

	for (const struct rkv_block *block = table->blocks;
	     is_sound && block < table->blocks + header->blocks; block++)
		is_sound = (uint64_t)block->key_offset + block->key_len <= header->key_bytes &&
			   block->len <= header->summary_offset &&
			   block->offset <= header->summary_offset - block->len;
	return is_sound;
}

static int load(struct nt_disk *disk, int file, uint64_t number, const char *name,
		struct rkv_table **out)
{
	struct rkv_table_header header = {0};
	int64_t size = disk->size(disk, file);
	ssize_t count = size < 0 ? size : disk->read(disk, file, 0, &header, sizeof(header));
	int err = count < 0 ? (int)count : rkv_check_header(disk, name, &header.file, "rkv.sst");
	size_t len = rkv_summary_bytes(&header);

	if (err)
		return err;
	if (len > (uint64_t)size || header.summary_offset != (uint64_t)size - len)
		return damaged(disk, number, 0);

	struct rkv_table *table = malloc(sizeof(*table) + len);

	if (!table)
		return -ENOMEM;
	*table = (struct rkv_table){number, file, header};
	count = disk->read(disk, file, header.summary_offset, table->blocks, len);
	if (count != (ssize_t)len || !is_sound(table)) {
		free(table);
		return count < 0 ? (int)count : damaged(disk, number, header.summary_offset);
	}
	*out = table;
	return 0;
}

int rkv_table_open(struct nt_disk *disk, uint64_t number, struct rkv_table **out)
{
	char name[NT_DISK_NAME_BYTES];

	nt_series_name(&rkv_table_files, number, name);

	int file = disk->open_file(disk, name, false);
	int err = file < 0 ? file : load(disk, file, number, name, out);

	if (file == -ENOENT)
		return nt_fail(&disk->fabric->error, -EBADMSG, "%s/%s is missing", disk->path,
			       name);
	if (err && file >= 0)
		disk->close_file(disk, file);
	return err;
}

void rkv_table_close(struct nt_disk *disk, struct rkv_table *table)
{
	disk->close_file(disk, table->file);
	free(table);
}

int rkv_table_remove(struct nt_disk *disk, struct rkv_table *table)
{
	char name[NT_DISK_NAME_BYTES];

	nt_series_name(&rkv_table_files, table->number, name);
	rkv_table_close(disk, table);
	return disk->remove(disk, name);
}

static const char *keys_of(const struct rkv_table *table)
{
	return (const char *)(table->blocks + table->header.blocks);
}

static struct rkv_key last_of(const struct rkv_table *table, uint32_t block)
{
	return (struct rkv_key){keys_of(table) + table->blocks[block].key_offset,
				(uint8_t)table->blocks[block].key_len};
}

struct rkv_key rkv_table_first(const struct rkv_table *table)
{
	return (struct rkv_key){keys_of(table), (uint8_t)table->header.first_key_len};
}

struct rkv_key rkv_table_last(const struct rkv_table *table)
{
	return last_of(table, table->header.blocks - 1);
}

uint32_t rkv_table_seek(const struct rkv_table *table, struct rkv_key key)
{
	uint32_t low = 0, high = table->header.blocks;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (rkv_compare(last_of(table, middle), key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int rkv_table_read(struct nt_disk *disk, const struct rkv_table *table, uint32_t index,
		   struct rkv_buffer *buffer, struct rkv_span *items)
{
	const struct rkv_block *block = &table->blocks[index];

	buffer->len = 0;

	uint8_t *data = rkv_buffer_grow(buffer, block->len);
	ssize_t count =
		data ? disk->read(disk, table->file, block->offset, data, block->len) : -ENOMEM;

	if (count < 0)
		return (int)count;
	nt_work(disk->fabric, NT_WORK_HASH, block->len);
	if (count != block->len || rkv_hash(data, block->len, 0) != block->checksum)
		return damaged(disk, table->number, block->offset);
	*items = (struct rkv_span){data, data + block->len};
	return 0;
}

static bool may_hold(struct nt_fabric *fabric, const struct rkv_table *table, struct rkv_key key)
{
	const uint8_t *bloom = (const uint8_t *)keys_of(table) + table->header.key_bytes;
	uint64_t hash = rkv_bloom_hash(key);

	nt_work(fabric, NT_WORK_INSTRUCTIONS, 4 * COMPARE_INSTRUCTIONS);
	nt_touch(fabric, table->header.bloom_bytes, 2);
	for (unsigned probe = 0; probe < RKV_BLOOM_PROBES; probe++) {
		uint64_t bit = rkv_bloom_bit(hash, probe, table->header.bloom_bytes);

		if (!(bloom[bit / 8] >> bit % 8 & 1))
			return false;
	}
	return true;
}

int rkv_table_get(struct nt_disk *disk, const struct rkv_table *table, struct rkv_key key,
		  struct rkv_buffer *buffer, const struct rkv_item **out)
{
	uint32_t blocks = table->header.blocks;
	uint32_t block = may_hold(disk->fabric, table, key) ? rkv_table_seek(table, key) : blocks;
	unsigned compares = 32 - (unsigned)__builtin_clz(blocks);
	struct rkv_span items = {0};

	*out = NULL;
	if (block == blocks)
		return 0;
	nt_touch(disk->fabric, rkv_summary_bytes(&table->header), 2 * compares);

	int err = rkv_table_read(disk, table, block, buffer, &items);

	while (!err && (*out = rkv_take_item(&items)) && rkv_compare(rkv_key_of(*out), key) != 0)
		compares++;
	nt_work(disk->fabric, NT_WORK_INSTRUCTIONS, compares * COMPARE_INSTRUCTIONS);
	return err;
}

/*
 * An SSTable: a file of items in order, which never changes. After its header come blocks of items,
 * and then a summary: an index of the blocks, their last keys, and a Bloom filter. The summary
 * stays in memory, taken from the heap when the table is opened or written.
 */
#ifndef NICTUNE_RKV_SSTABLE_H
#define NICTUNE_RKV_SSTABLE_H

#include <nictune/series.h>
#include <nictune/work.h>

#include "item.h"

#define RKV_TABLE_PREFIX "table-"

/* What every file of the tables starts with. */
struct rkv_file_header {
	char owner[8];
	uint32_t format, unused;
	uint64_t checksum;
};

struct rkv_table_header {
	struct rkv_file_header file; /* its checksum is of the rest, and of the summary */
	uint64_t summary_offset;
	uint32_t blocks, key_bytes, bloom_bytes,
		first_key_len; /* that key is the first of the keys */
};

struct rkv_block {
	uint64_t offset, checksum;
	uint32_t len, key_offset, key_len, unused;
};

struct rkv_table {
	uint64_t number;
	int file;
	struct rkv_table_header header;
	struct rkv_block blocks[]; /* the summary */
};

/* It grows, and keeps its memory until it is freed. All zeros is an empty one. */
struct rkv_buffer {
	uint8_t *data;
	size_t len, room;
};

/* Makes it that much longer, and returns the new part, or NULL. */
void *rkv_buffer_grow(struct rkv_buffer *buffer, size_t len);
int rkv_buffer_add(struct rkv_buffer *buffer, const void *data, size_t len);
void rkv_buffer_free(struct rkv_buffer *buffer);

/* -EPROTO, with a message, unless it is of that owner and of a format that this version reads. */
int rkv_check_header(struct nt_disk *disk, const char *name, const struct rkv_file_header *header,
		     const char *owner);

extern const struct nt_series rkv_table_files;

size_t rkv_summary_bytes(const struct rkv_table_header *header);
uint64_t rkv_table_checksum(const struct rkv_table *table);

/* The bit that a key's hash has in a filter of that size, for each of the probes. */
#define RKV_BLOOM_PROBES 7
#define RKV_BLOOM_BITS_PER_KEY 10
uint64_t rkv_bloom_hash(struct rkv_key key);
uint64_t rkv_bloom_bit(uint64_t hash, unsigned probe, uint32_t bloom_bytes);

/* Here and below, -EBADMSG names a file that is damaged or missing. */
int rkv_table_open(struct nt_disk *disk, uint64_t number, struct rkv_table **out);
void rkv_table_close(struct nt_disk *disk, struct rkv_table *table);

/* Closes it, also if that fails. */
int rkv_table_remove(struct nt_disk *disk, struct rkv_table *table);

struct rkv_key rkv_table_first(const struct rkv_table *table);
struct rkv_key rkv_table_last(const struct rkv_table *table);

/* The first block whose last key is not before `key`, or the number of blocks. */
uint32_t rkv_table_seek(const struct rkv_table *table, struct rkv_key key);
int rkv_table_read(struct nt_disk *disk, const struct rkv_table *table, uint32_t block,
		   struct rkv_buffer *buffer, struct rkv_span *items);

/* The item, in `buffer`, or NULL. */
int rkv_table_get(struct nt_disk *disk, const struct rkv_table *table, struct rkv_key key,
		  struct rkv_buffer *buffer, const struct rkv_item **out);

/* All zeros is one without a file. */
struct rkv_writer {
	struct nt_disk *disk;
	uint64_t number;
	int file;
	size_t block_bytes;
	uint64_t written_bytes;
	size_t block_start, last_item; /* in `unwritten` */
	uint32_t first_key_len;
	struct rkv_buffer unwritten, blocks, keys, hashes;
};

int rkv_writer_open(struct rkv_writer *writer, struct nt_disk *disk, uint64_t number,
		    size_t block_bytes);

/* Keys must rise. */
int rkv_writer_add(struct rkv_writer *writer, const struct rkv_item *item);

/* It must have an item. The table is open, and not yet synced, and the writer has no file. */
int rkv_writer_finish(struct rkv_writer *writer, struct rkv_table **out);

/* Leaves any unfinished file behind. */
void rkv_writer_close(struct rkv_writer *writer);

#endif

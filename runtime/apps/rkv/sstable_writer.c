/* Writing SSTables. */
#include <stdlib.h>

#include "sstable.h"

#define WRITE_BYTES (256 * NT_KIB)
#define ITEM_INSTRUCTIONS 150 /* with its hash, and its bits of the filter */

int rkv_writer_open(struct rkv_writer *writer, struct nt_disk *disk, uint64_t number,
		    size_t block_bytes)
{
	char name[NT_DISK_NAME_BYTES];

	nt_series_name(&rkv_table_files, number, name);

	int file = disk->open_file(disk, name, true);

	if (file < 0)
		return file;
	*writer = (struct rkv_writer){disk, number, file, block_bytes,
				      .written_bytes = sizeof(struct rkv_table_header)};
	return 0;
}

static int end_block(struct rkv_writer *writer)
{
	const uint8_t *data = writer->unwritten.data;
	struct rkv_key last = rkv_key_of((const struct rkv_item *)(data + writer->last_item));
	uint32_t len = (uint32_t)(writer->unwritten.len - writer->block_start);
	const struct rkv_block block = {writer->written_bytes + writer->block_start,
					rkv_hash(data + writer->block_start, len, 0),
					len,
					(uint32_t)writer->keys.len,
					last.len,
					0};
	int err = rkv_buffer_add(&writer->blocks, &block, sizeof(block));

	nt_work(writer->disk->fabric, NT_WORK_HASH, len);
	writer->block_start = writer->unwritten.len;
	return err ? err : rkv_buffer_add(&writer->keys, last.text, last.len);
}

static int write_out(struct rkv_writer *writer)
{
	int err = writer->disk->write(writer->disk, writer->file, writer->written_bytes,
				      writer->unwritten.data, writer->unwritten.len);

	writer->written_bytes += writer->unwritten.len;
	writer->unwritten.len = writer->block_start = 0;
	return err;
}

int rkv_writer_add(struct rkv_writer *writer, const struct rkv_item *item)
{
	struct rkv_key key = rkv_key_of(item);
	uint64_t hash = rkv_bloom_hash(key);

	if (!writer->hashes.len) {
		writer->first_key_len = key.len;
		if (rkv_buffer_add(&writer->keys, key.text, key.len))
			return -ENOMEM;
	}
	nt_work(writer->disk->fabric, NT_WORK_INSTRUCTIONS, ITEM_INSTRUCTIONS);
	nt_work(writer->disk->fabric, NT_WORK_COPY, rkv_item_bytes(item));
	writer->last_item = writer->unwritten.len;
	if (rkv_buffer_add(&writer->hashes, &hash, sizeof(hash)) ||
	    rkv_buffer_add(&writer->unwritten, item, rkv_item_bytes(item)))
		return -ENOMEM;
	if (writer->unwritten.len - writer->block_start < writer->block_bytes)
		return 0;

	int err = end_block(writer);

	return err || writer->unwritten.len < WRITE_BYTES ? err : write_out(writer);
}

static struct rkv_table *summarize(const struct rkv_writer *writer)
{
	const uint64_t *hashes = (const uint64_t *)writer->hashes.data;
	size_t count = writer->hashes.len / sizeof(*hashes);
	const struct rkv_table_header header = {
		{"rkv.sst", RKV_FORMAT, 0, 0},
		writer->written_bytes,
		(uint32_t)(writer->blocks.len / sizeof(struct rkv_block)),
		(uint32_t)writer->keys.len,
		(uint32_t)(count * RKV_BLOOM_BITS_PER_KEY / 8 + 8),
		writer->first_key_len,
	};
	struct rkv_table *table = calloc(1, sizeof(*table) + rkv_summary_bytes(&header));

	if (!table)
		return NULL;
	*table = (struct rkv_table){writer->number, writer->file, header};

	uint8_t *bloom = mempcpy(mempcpy(table->blocks, writer->blocks.data, writer->blocks.len),
				 writer->keys.data, writer->keys.len);

	for (size_t i = 0; i < count; i++)
		for (unsigned probe = 0; probe < RKV_BLOOM_PROBES; probe++) {
			uint64_t bit = rkv_bloom_bit(hashes[i], probe, header.bloom_bytes);

			bloom[bit / 8] |= 1U << bit % 8;
		}
	table->header.file.checksum = rkv_table_checksum(table);
	return table;
}

int rkv_writer_finish(struct rkv_writer *writer, struct rkv_table **out)
{
	struct nt_disk *disk = writer->disk;
	int err = writer->unwritten.len > writer->block_start ? end_block(writer) : 0;

	if (!err)
		err = write_out(writer);

	struct rkv_table *table = err ? NULL : summarize(writer);

	if (!table)
		return err ? err : -ENOMEM;
	err = disk->write(disk, table->file, writer->written_bytes, table->blocks,
			  rkv_summary_bytes(&table->header));
	if (!err)
		err = disk->write(disk, table->file, 0, &table->header, sizeof(table->header));
	if (err) {
		free(table);
		return err;
	}
	writer->disk = NULL;
	rkv_writer_close(writer);
	*out = table;
	return 0;
}

void rkv_writer_close(struct rkv_writer *writer)
{
	if (writer->disk)
		writer->disk->close_file(writer->disk, writer->file);
	rkv_buffer_free(&writer->unwritten);
	rkv_buffer_free(&writer->blocks);
	rkv_buffer_free(&writer->keys);
	rkv_buffer_free(&writer->hashes);
	*writer = (struct rkv_writer){0};
}

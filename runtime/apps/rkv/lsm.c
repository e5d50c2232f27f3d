/* Finding keys in the levels, and changing their tables. */
#include "lsm.h"

#define GROWTH_BITS 3

unsigned rkv_run_seek(struct rkv_table *const *tables, unsigned count, struct rkv_key key)
{
	unsigned first = 0;

	for (unsigned left = count; left;) {
		bool is_later = rkv_compare(rkv_table_last(tables[first + left / 2]), key) < 0;

		first += is_later ? left / 2 + 1 : 0;
		left = is_later ? (left - 1) / 2 : left / 2;
	}
	return first;
}

int rkv_lsm_get(struct rkv_lsm *lsm, struct rkv_key key, const struct rkv_item **out)
{
	const struct rkv_level *level = lsm->levels;
	int err = 0;

	*out = NULL;
	for (unsigned i = level->count; !err && !*out && i-- > 0;)
		err = rkv_table_get(lsm->conf.disk, level->tables[i], key, &lsm->buffer, out);
	while (!err && !*out && ++level < lsm->levels + RKV_LEVELS) {
		unsigned i = rkv_run_seek(level->tables, level->count, key);

		if (i < level->count)
			err = rkv_table_get(lsm->conf.disk, level->tables[i], key, &lsm->buffer,
					    out);
	}
	return err;
}

uint64_t rkv_level_bytes(const struct rkv_level *level)
{
	uint64_t bytes = 0;

	for (unsigned i = 0; i < level->count; i++)
		bytes += level->tables[i]->header.summary_offset;
	return bytes;
}

uint64_t rkv_level_limit_bytes(const struct rkv_lsm *lsm, unsigned level)
{
	return level == RKV_LEVELS - 1 ? UINT64_MAX
				       : (uint64_t)lsm->conf.memtable_bytes << GROWTH_BITS * level;
}

static int too_many_tables(struct rkv_lsm *lsm)
{
	return nt_fail(&lsm->conf.disk->fabric->error, -ENOSPC,
		       "%s has outgrown %d tables in a level: give the memtable more memory",
		       lsm->conf.disk->path, RKV_LEVEL_TABLES);
}

int rkv_output_finish(struct rkv_lsm *lsm, struct rkv_output *output)
{
	struct nt_disk *disk = lsm->conf.disk;
	struct rkv_level *done = &output->done;

	if (!output->writer.disk)
		return 0;
	if (done->count == RKV_LEVEL_TABLES)
		return too_many_tables(lsm);

	int err = rkv_writer_finish(&output->writer, &done->tables[done->count]);

	if (err)
		return err;
	done->count++;
	return lsm->conf.is_scratch && !lsm->mark.slot
		       ? 0
		       : disk->sync(disk, done->tables[done->count - 1]->file);
}

/* Tables double in size from level to level, which keeps their number down. */
int rkv_output_add(struct rkv_lsm *lsm, struct rkv_output *output, const struct rkv_item *item)
{
	struct rkv_writer *writer = &output->writer;
	int err = writer->disk ? 0
			       : rkv_writer_open(writer, lsm->conf.disk, ++lsm->last_number,
						 lsm->conf.block_bytes);

	if (!err)
		err = rkv_writer_add(writer, item);
	if (err || !output->level ||
	    writer->written_bytes + writer->unwritten.len < lsm->conf.memtable_bytes
								    << (output->level - 1))
		return err;
	return rkv_output_finish(lsm, output);
}

static int remove_tables(struct nt_disk *disk, struct rkv_level *level, int err)
{
	while (level->count)
		if (err)
			rkv_table_close(disk, level->tables[--level->count]);
		else
			err = rkv_table_remove(disk, level->tables[--level->count]);
	return err;
}

int rkv_output_abandon(struct rkv_lsm *lsm, struct rkv_output *output)
{
	struct nt_disk *disk = output->writer.disk;
	char name[NT_DISK_NAME_BYTES];

	nt_series_name(&rkv_table_files, output->writer.number, name);
	rkv_writer_close(&output->writer);
	return remove_tables(lsm->conf.disk, &output->done, disk ? disk->remove(disk, name) : 0);
}

void rkv_output_close(struct rkv_lsm *lsm, struct rkv_output *output)
{
	rkv_writer_close(&output->writer);
	remove_tables(lsm->conf.disk, &output->done, -ECANCELED);
}

int rkv_level_splice(struct rkv_lsm *lsm, struct rkv_level *level, struct rkv_range range,
		     struct rkv_level *fresh, struct rkv_level *spent)
{
	const struct rkv_level before = *level;

	if (before.count - (range.end - range.first) + (fresh ? fresh->count : 0) >
	    RKV_LEVEL_TABLES)
		return too_many_tables(lsm);
	level->count = range.first;
	for (unsigned i = range.first; i < range.end; i++)
		spent->tables[spent->count++] = before.tables[i];
	for (unsigned i = 0; fresh && i < fresh->count; i++)
		level->tables[level->count++] = fresh->tables[i];
	for (unsigned i = range.end; i < before.count; i++)
		level->tables[level->count++] = before.tables[i];
	if (fresh)
		fresh->count = 0;
	return 0;
}

int rkv_lsm_commit(struct rkv_lsm *lsm, struct rkv_level *spent, unsigned count, int err)
{
	if (!err)
		err = rkv_lsm_save(lsm);
	for (unsigned i = 0; i < count; i++)
		err = remove_tables(lsm->conf.disk, &spent[i], err);
	return err;
}

int rkv_lsm_add(struct rkv_lsm *lsm, struct rkv_output *output, const struct rkv_mark *mark)
{
	struct rkv_level *young = lsm->levels;
	int err = 0;

	/* Writes have outrun compaction, and must wait for it. */
	while (err >= 0 && young->count == RKV_MAX_YOUNG_TABLES)
		err = rkv_lsm_compact(lsm);
	if (err < 0)
		return err;
	lsm->mark = *mark;
	err = rkv_output_finish(lsm, output);
	if (!err && output->done.count)
		young->tables[young->count++] = output->done.tables[--output->done.count];
	return err ? err : rkv_lsm_save(lsm);
}

int rkv_lsm_replace(struct rkv_lsm *lsm, struct rkv_output *output, const struct rkv_mark *mark)
{
	struct rkv_level spent[RKV_LEVELS];
	unsigned level = 1;

	rkv_merge_close(&lsm->compaction.merge);
	lsm->compaction.is_running = false;
	lsm->mark = *mark;

	int err = rkv_output_abandon(lsm, &lsm->compaction.output);

	if (!err)
		err = rkv_output_finish(lsm, output);
	if (err)
		return err;
	while (rkv_level_bytes(&output->done) > rkv_level_limit_bytes(lsm, level))
		level++;
	memcpy(spent, lsm->levels, sizeof(spent));
	memset(lsm->levels, 0, sizeof(lsm->levels));
	lsm->levels[level] = output->done;
	output->done.count = 0;
	return rkv_lsm_commit(lsm, spent, RKV_LEVELS, 0);
}

void rkv_lsm_close(struct rkv_lsm *lsm)
{
	rkv_merge_close(&lsm->compaction.merge);
	rkv_output_close(lsm, &lsm->compaction.output);
	rkv_lsm_commit(lsm, lsm->levels, RKV_LEVELS, -ECANCELED);
	rkv_buffer_free(&lsm->buffer);
}

/* Merges all of level 0, or one table of another level, with those below that share its keys. */
#include "lsm.h"

#define YOUNG_TABLES 4 /* in level 0, that are worth merging */
#define BLOCKS_PER_STEP 16

/* The one that is furthest over its limit, or RKV_LEVELS. */
static unsigned fullest_level(const struct rkv_lsm *lsm)
{
	unsigned young = lsm->levels[0].count, fullest = young >= YOUNG_TABLES ? 0 : RKV_LEVELS;
	double most = NT_MAX(1, (double)young / YOUNG_TABLES);

	for (unsigned level = 1; level < RKV_LEVELS; level++) {
		double share = (double)rkv_level_bytes(&lsm->levels[level]) /
			       (double)rkv_level_limit_bytes(lsm, level);

		if (share > most) {
			most = share;
			fullest = level;
		}
	}
	return fullest;
}

static struct rkv_range overlap(const struct rkv_level *upper, struct rkv_range range,
				const struct rkv_level *lower)
{
	struct rkv_range found = {lower->count, 0};

	for (unsigned i = range.first; i < range.end; i++) {
		struct rkv_key last = rkv_table_last(upper->tables[i]);
		unsigned first = rkv_run_seek(lower->tables, lower->count,
					      rkv_table_first(upper->tables[i]));
		unsigned end = first;

		while (end < lower->count &&
		       rkv_compare(rkv_table_first(lower->tables[end]), last) <= 0)
			end++;
		found = (struct rkv_range){NT_MIN(found.first, first), NT_MAX(found.end, end)};
	}
	return found;
}

static int begin(struct rkv_lsm *lsm, unsigned level)
{
	struct rkv_compaction *job = &lsm->compaction;
	const struct rkv_level *upper = &lsm->levels[level], *lower = upper + 1;
	const struct rkv_key start = {"", 0};
	unsigned first = level ? job->turns[level]++ % upper->count : 0;
	int err = 0;

	job->is_running = true;
	job->output.level = level + 1;
	job->upper = (struct rkv_range){first, level ? first + 1 : upper->count};
	job->lower = overlap(upper, job->upper, lower);
	for (unsigned i = job->upper.end; !err && i-- > first;)
		err = rkv_merge_add(lsm->conf.disk, &job->merge, &upper->tables[i], 1, start);
	return err ? err
		   : rkv_merge_add(lsm->conf.disk, &job->merge, lower->tables + job->lower.first,
				   job->lower.end - job->lower.first, start);
}

static int finish(struct rkv_lsm *lsm)
{
	struct rkv_compaction *job = &lsm->compaction;
	struct rkv_level *lower = &lsm->levels[job->output.level], spent[2] = {0};
	int err = rkv_output_finish(lsm, &job->output);

	rkv_merge_close(&job->merge);
	job->is_running = false;
	lsm->compactions++;
	if (!err)
		err = rkv_level_splice(lsm, lower, job->lower, &job->output.done, &spent[0]);
	if (!err)
		err = rkv_level_splice(lsm, lower - 1, job->upper, NULL, &spent[1]);
	return rkv_lsm_commit(lsm, spent, NT_COUNT(spent), err);
}

/* A dead item leaves a marker for as long as an older one may lie below. */
static int keep(struct rkv_lsm *lsm, const struct rkv_item *item)
{
	struct rkv_output *output = &lsm->compaction.output;
	struct rkv_bare_item room;

	if (rkv_is_live(item, &lsm->mark, lsm->mark.now_ns))
		return rkv_output_add(lsm, output, item);
	for (unsigned level = output->level + 1; level < RKV_LEVELS; level++)
		if (lsm->levels[level].count)
			return rkv_output_add(lsm, output,
					      rkv_make_marker(&room, rkv_key_of(item)));
	return 0;
}

int rkv_lsm_compact(struct rkv_lsm *lsm)
{
	struct rkv_compaction *job = &lsm->compaction;
	int err = 0;

	if (!job->is_running) {
		unsigned level = fullest_level(lsm);

		if (level == RKV_LEVELS)
			return NT_IDLE;
		err = begin(lsm, level);
	}
	for (size_t bytes = 0;
	     !err && job->is_running && bytes < BLOCKS_PER_STEP * lsm->conf.block_bytes;) {
		const struct rkv_item *item;

		err = rkv_merge_next(lsm->conf.disk, &job->merge, &item);
		if (!err)
			err = item ? keep(lsm, item) : finish(lsm);
		bytes += item ? rkv_item_bytes(item) : 0;
	}
	return err ? err : NT_BUSY;
}

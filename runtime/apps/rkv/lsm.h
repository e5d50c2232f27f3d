/*
 * The levels of SSTables in one folder. Level 0 has whole memtables, the oldest first. Each further
 * level is one run in order of keys, and may hold eight times as much as the one before.
 *
 * The file `manifest` names the tables, and is replaced in one step. After a failure, only close
 * it.
 */
#ifndef NICTUNE_RKV_LSM_H
#define NICTUNE_RKV_LSM_H

#include "sstable.h"

#define RKV_LEVELS 7
#define RKV_LEVEL_TABLES 512
#define RKV_MAX_YOUNG_TABLES 12 /* in level 0 */

struct rkv_level {
	unsigned count;
	struct rkv_table *tables[RKV_LEVEL_TABLES];
};

/* Tables that are being written for that level. All zeros is an empty one for level 0. */
struct rkv_output {
	unsigned level;
	struct rkv_writer writer;
	struct rkv_level done;
};

struct rkv_cursor {
	struct rkv_table *const *table, *const *end;
	uint32_t block; /* the next to read */
	struct rkv_buffer buffer;
	struct rkv_span rest;
	const struct rkv_item *item; /* NULL at the end */
};

/* The newest item of each key in several runs. All zeros is one without any. */
struct rkv_merge {
	unsigned count;
	const struct rkv_item *shown;
	struct rkv_cursor cursors[RKV_MAX_YOUNG_TABLES + RKV_LEVELS];
};

struct rkv_range {
	unsigned first, end;
};

struct rkv_compaction {
	bool is_running;
	struct rkv_range upper, lower; /* of the level above the output's, and of that */
	struct rkv_merge merge;
	struct rkv_output output;
	unsigned turns[RKV_LEVELS];
};

struct rkv_lsm_conf {
	struct nt_disk *disk;
	uint32_t server, shard, shards; /* a folder that was made for others is refused */
	size_t memtable_bytes, block_bytes;
	bool is_scratch; /* it goes with the run, so an output of slot 0 need not be synced */
};

struct rkv_lsm {
	struct rkv_lsm_conf conf;
	struct rkv_mark mark;
	uint64_t last_number;
	struct rkv_level levels[RKV_LEVELS];
	struct rkv_compaction compaction;
	struct rkv_buffer buffer;
	uint64_t compactions;
};

/* manifest.c: `lsm` is zeroed. Close it also if this fails, which leaves the files as they were. */
int rkv_lsm_open(struct rkv_lsm *lsm, const struct rkv_lsm_conf *conf);
int rkv_lsm_save(struct rkv_lsm *lsm);

/* lsm.c */
void rkv_lsm_close(struct rkv_lsm *lsm);

/* The key's newest item, live or not, which lasts until the next call, or NULL. */
int rkv_lsm_get(struct rkv_lsm *lsm, struct rkv_key key, const struct rkv_item **out);

/* The first table of a run whose last key is not before `key`, or `count`. */
unsigned rkv_run_seek(struct rkv_table *const *tables, unsigned count, struct rkv_key key);
uint64_t rkv_level_bytes(const struct rkv_level *level);
uint64_t rkv_level_limit_bytes(const struct rkv_lsm *lsm, unsigned level);

/* Keys must rise. */
int rkv_output_add(struct rkv_lsm *lsm, struct rkv_output *output, const struct rkv_item *item);
int rkv_output_finish(struct rkv_lsm *lsm, struct rkv_output *output);

/* Both leave it empty. The first also removes its files. */
int rkv_output_abandon(struct rkv_lsm *lsm, struct rkv_output *output);
void rkv_output_close(struct rkv_lsm *lsm, struct rkv_output *output);

/* Moves a range of tables to the end of `spent`, and all of `fresh`, unless NULL, to its place. */
int rkv_level_splice(struct rkv_lsm *lsm, struct rkv_level *level, struct rkv_range range,
		     struct rkv_level *fresh, struct rkv_level *spent);

/* Unless `err`, saves the manifest and then removes those tables. It closes them in any case. */
int rkv_lsm_commit(struct rkv_lsm *lsm, struct rkv_level *spent, unsigned count, int err);

/* Durably makes an output the newest table of level 0, or all that there is. It is empty then. */
int rkv_lsm_add(struct rkv_lsm *lsm, struct rkv_output *output, const struct rkv_mark *mark);
int rkv_lsm_replace(struct rkv_lsm *lsm, struct rkv_output *output, const struct rkv_mark *mark);

/* merge.c: add the newest run first. It starts past `after`, which may be empty. */
int rkv_merge_add(struct nt_disk *disk, struct rkv_merge *merge, struct rkv_table *const *tables,
		  unsigned count, struct rkv_key after);
int rkv_merge_add_all(struct rkv_lsm *lsm, struct rkv_merge *merge, struct rkv_key after);

/* The item lasts until the next call. NULL is the end. */
int rkv_merge_next(struct nt_disk *disk, struct rkv_merge *merge, const struct rkv_item **out);
void rkv_merge_close(struct rkv_merge *merge);

/* compaction.c: a step function, which merges a few blocks. */
int rkv_lsm_compact(struct rkv_lsm *lsm);

#endif

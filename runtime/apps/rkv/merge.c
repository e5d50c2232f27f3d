/* Reads several runs of tables as one. */
#include "lsm.h"

#define CURSOR_INSTRUCTIONS 60 /* two comparisons for each item that comes out */

static int advance(struct nt_disk *disk, struct rkv_cursor *cursor)
{
	int err = 0;

	while (!err && !(cursor->item = rkv_take_item(&cursor->rest)) &&
	       cursor->table < cursor->end) {
		err = rkv_table_read(disk, *cursor->table, cursor->block++, &cursor->buffer,
				     &cursor->rest);
		if (cursor->block == (*cursor->table)->header.blocks) {
			cursor->table++;
			cursor->block = 0;
		}
	}
	return err;
}

static int pass(struct nt_disk *disk, struct rkv_cursor *cursor, struct rkv_key key)
{
	int err = 0;

	while (!err && cursor->item && rkv_compare(rkv_key_of(cursor->item), key) <= 0)
		err = advance(disk, cursor);
	return err;
}

int rkv_merge_add(struct nt_disk *disk, struct rkv_merge *merge, struct rkv_table *const *tables,
		  unsigned count, struct rkv_key after)
{
	unsigned first = rkv_run_seek(tables, count, after);

	if (first == count)
		return 0;

	struct rkv_cursor *cursor = &merge->cursors[merge->count++];

	*cursor = (struct rkv_cursor){tables + first, tables + count,
				      .block = rkv_table_seek(tables[first], after)};

	int err = advance(disk, cursor);

	return err ? err : pass(disk, cursor, after);
}

int rkv_merge_add_all(struct rkv_lsm *lsm, struct rkv_merge *merge, struct rkv_key after)
{
	const struct rkv_level *level = lsm->levels;
	int err = 0;

	for (unsigned i = level->count; !err && i-- > 0;)
		err = rkv_merge_add(lsm->conf.disk, merge, &level->tables[i], 1, after);
	while (!err && ++level < lsm->levels + RKV_LEVELS)
		err = rkv_merge_add(lsm->conf.disk, merge, level->tables, level->count, after);
	return err;
}

int rkv_merge_next(struct nt_disk *disk, struct rkv_merge *merge, const struct rkv_item **out)
{
	char text[UINT8_MAX];
	struct rkv_key last = {text, merge->shown ? merge->shown->key_len : 0};

	if (merge->shown)
		memcpy(text, merge->shown + 1, last.len);
	*out = merge->shown = NULL;
	nt_work(disk->fabric, NT_WORK_INSTRUCTIONS, merge->count * CURSOR_INSTRUCTIONS);
	for (struct rkv_cursor *cursor = merge->cursors; cursor < merge->cursors + merge->count;
	     cursor++) {
		int err = pass(disk, cursor, last);

		if (err)
			return err;
		if (cursor->item && (!merge->shown || rkv_compare(rkv_key_of(cursor->item),
								  rkv_key_of(merge->shown)) < 0))
			merge->shown = cursor->item;
	}
	*out = merge->shown;
	return 0;
}

void rkv_merge_close(struct rkv_merge *merge)
{
	while (merge->count)
		rkv_buffer_free(&merge->cursors[--merge->count].buffer);
	merge->shown = NULL;
}

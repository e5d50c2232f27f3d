/*
 * Applies chosen entries, and answers lookups. A full list is frozen, given to the tables piece by
 * piece, and then freed. A lookup that misses follows the pieces, so it finds them there.
 */
#include "memtable.h"

#define FREES_PER_STEP 256
#define STEP_NS (10 * NT_US)

const struct rkv_item *rkv_memtable_find(struct nt_actor *self, struct rkv_key key)
{
	const struct rkv_memtable *table = self->state;
	const struct rkv_item *item = rkv_skiplist_find(self, &table->active, key);

	return item || !table->is_giving ? item : rkv_skiplist_find(self, &table->frozen, key);
}

static bool pack_piece(struct nt_actor *self, struct rkv_memtable *table)
{
	size_t len = sizeof(struct rkv_piece);
	nt_object end = table->unpacked;
	unsigned count = 0;

	for (nt_object next = end; next; end = next, count++) {
		size_t more = rkv_item_bytes(rkv_skiplist_next(self, &next));

		if (count && len + more > rkv_conf_of(self)->batch_bytes)
			break;
		len += more;
	}
	table->piece = nt_object_new(self, len);

	uint8_t *at = nt_object_write(self, table->piece, 0, len);

	if (!at)
		return false;
	at = mempcpy(at, &(struct rkv_piece){table->frozen_at, !end}, sizeof(struct rkv_piece));
	while (table->unpacked != end) {
		const struct rkv_item *item = rkv_skiplist_next(self, &table->unpacked);

		at = mempcpy(at, item, rkv_item_bytes(item));
	}
	nt_touch(self->fabric, table->frozen.bytes + 1, 2 * count);
	nt_work(self->fabric, NT_WORK_COPY, len);
	return true;
}

static bool has_frozen(const struct rkv_memtable *table)
{
	return table->is_giving || table->frozen.count;
}

static int drain(struct nt_actor *self)
{
	struct rkv_memtable *table = self->state;
	int err = 0;

	if (table->is_giving) {
		if (!table->piece && !pack_piece(self, table))
			return nt_fail(&self->fabric->error, -ENOMEM,
				       "the memtable's region is full");
		err = nt_object_give(self, table->piece, rkv_actor(self, RKV_TABLES), 0);
		table->piece = err ? table->piece : 0;
		table->is_giving = table->piece || table->unpacked;
	}
	for (int i = 0; !table->is_giving && table->frozen.count && i < FREES_PER_STEP; i++)
		rkv_skiplist_pop(self, &table->frozen);
	if (has_frozen(table))
		nt_actor_set_timer(self, STEP_NS);
	return err == -EAGAIN ? 0 : err;
}

/* The last one must be gone. */
static int freeze(struct nt_actor *self, struct rkv_memtable *table)
{
	table->frozen = table->active;
	table->active = (struct rkv_skiplist){.rng = table->active.rng};
	table->frozen_at = table->applied;
	table->unpacked = table->frozen.heads[0];
	table->logged_bytes = 0;
	table->is_giving = true;
	return drain(self);
}

/* The timer ends the wait, so the message may be put off meanwhile. */
static int freeze_if_full(struct nt_actor *self, struct rkv_memtable *table)
{
	/* The tables take only a list whose mark is new, which a preloaded one is not. */
	if (!table->logged_bytes ||
	    NT_MAX(table->active.bytes, table->logged_bytes) < rkv_conf_of(self)->memtable_bytes)
		return 0;
	return has_frozen(table) ? -EAGAIN : freeze(self, table);
}

static int apply(struct nt_actor *self, const struct nt_message *message)
{
	struct rkv_memtable *table = self->state;
	struct rkv_span span = rkv_span_of(message);
	const struct rkv_entry *entry;
	int err = freeze_if_full(self, table);

	while (!err && (entry = rkv_take_entry(&span))) {
		if (entry->mark.slot <= table->applied.slot)
			continue;
		if (entry->item.key_len && !rkv_skiplist_put(self, &table->active, &entry->item))
			return nt_fail(&self->fabric->error, -ENOMEM,
				       "the memtable's region is full");
		table->applied = entry->mark;
		table->logged_bytes += rkv_entry_bytes(entry);
		err = freeze_if_full(self, table);
	}
	return err;
}

/* What it holds would hide the tables' newer items. They ignore a list that is behind them. */
static int skip(struct nt_actor *self, const struct rkv_mark *mark)
{
	struct rkv_memtable *table = self->state;
	int err = table->active.count && !has_frozen(table) ? freeze(self, table) : 0;

	if (err || has_frozen(table))
		return err ? err : -EAGAIN;
	table->applied = *mark;
	table->logged_bytes = 0;
	return 0;
}

static int pass_on(struct nt_actor *self, const struct nt_message *lookup)
{
	struct nt_message *message = nt_message_new(self, rkv_actor(self, RKV_TABLES), lookup->len);

	if (!message)
		return -EAGAIN;
	message->type = lookup->type;
	memcpy(message->data, lookup->data, lookup->len);
	nt_message_send(self, message);
	return 0;
}

static int on_message(struct nt_actor *self, const struct nt_message *message)
{
	struct rkv_memtable *table = self->state;
	const struct rkv_lookup *lookup = rkv_lookup_in(message);

	if (message->type == RKV_APPLY)
		return apply(self, message);
	if (message->type == RKV_SKIP && message->len == sizeof(struct rkv_mark))
		return skip(self, (const struct rkv_mark *)message->data);
	if (!lookup)
		return rkv_malformed(self, message);

	const struct rkv_item *item =
		rkv_memtable_find(self, (struct rkv_key){lookup->key, lookup->header.key_len});
	int err = item ? rkv_lookup_answer(self, lookup, item) : pass_on(self, message);

	*(item ? &table->hits : &table->misses) += !err;
	return err;
}

static int preload(struct nt_actor *self, const struct rkv_item *item)
{
	struct rkv_memtable *table = self->state;

	return rkv_skiplist_put(self, &table->active, item) ? 0 : -ENOMEM;
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	((struct rkv_memtable *)self->state)->active.rng.state = run->nonce + self->id;
	return rkv_preload(self, 0, rkv_conf_of(self)->hot_keys, preload);
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	const struct rkv_memtable *table = self->state;

	nt_run_metric(run, "memtable_hits", (double)table->hits);
	nt_run_metric(run, "memtable_misses", (double)table->misses);
	nt_run_metric(run, "memtable_bytes", (double)(table->active.bytes + table->frozen.bytes));
	return 0;
}

const struct nt_actor_def rkv_memtable_actor = {
	.name = "memtable",
	.side = NT_SOC,
	.state_bytes = sizeof(struct rkv_memtable),
	.object_bytes = 8 * NT_MIB, /* beside the lists: for items and pieces of the largest size */
	.init = init,
	.on_message = on_message,
	.on_timer = drain,
	.report = report,
	.movable = true,
	.vital = true,
};

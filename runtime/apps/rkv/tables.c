/* The host's actor for a shard's SSTables. It compacts in short steps, between its messages. */
#include "tables.h"

#define STEP_NS (10 * NT_US)

static int tell_mark(struct nt_actor *self, struct rkv_tables *tables)
{
	const struct rkv_mark *mark = &tables->lsm.mark;

	if (tables->told_slot == mark->slot)
		return NT_IDLE;

	struct nt_message *message =
		nt_message_new(self, rkv_actor(self, RKV_CONSENSUS), sizeof(*mark));

	if (!message)
		return NT_BUSY;
	message->type = RKV_STORED;
	memcpy(message->data, mark, sizeof(*mark));
	nt_message_send(self, message);
	tables->told_slot = mark->slot;
	return NT_IDLE;
}

static int on_timer(struct nt_actor *self)
{
	struct rkv_tables *tables = self->state;
	bool owes_mark = tell_mark(self, tables);
	uint64_t began_ns = nt_now_ns(self->fabric);
	int progress = rkv_lsm_compact(&tables->lsm);

	/* A timer that is due goes before the messages, so it counts from the step's end. */
	if (progress == NT_BUSY || owes_mark)
		nt_actor_set_timer(self, nt_now_ns(self->fabric) - began_ns + STEP_NS);
	return NT_MIN(progress, 0);
}

static int flush_piece(struct rkv_tables *tables, struct rkv_span span)
{
	const struct rkv_piece *piece = rkv_take(&span, sizeof(*piece));
	int err = 0;

	if (!piece)
		return -EBADMSG;
	/* A copy of another server's tables has overtaken it. */
	if (piece->mark.slot <= tables->lsm.mark.slot)
		return rkv_output_abandon(&tables->lsm, &tables->flush);
	for (const struct rkv_item *item; !err && (item = rkv_take_item(&span));)
		err = rkv_output_add(&tables->lsm, &tables->flush, item);
	if (err || !piece->is_last)
		return err;
	tables->flushes++;
	return rkv_lsm_add(&tables->lsm, &tables->flush, &piece->mark);
}

static int settle(struct nt_actor *self, int err)
{
	struct rkv_tables *tables = self->state;

	if (!err && tables->told_slot != tables->lsm.mark.slot)
		nt_actor_set_timer(self, 0);
	return err;
}

static int on_object(struct nt_actor *self, const struct nt_message *message, nt_object object)
{
	const uint8_t *data = nt_object_read(self, object);
	int err = flush_piece(self->state,
			      (struct rkv_span){data, data + nt_object_len(self, object)});

	nt_object_free(self, object);
	return settle(self, err);
}

/* The memtable may be waiting for this actor, and hold the messages that this one waits for. */
static int look_up(struct nt_actor *self, const struct rkv_lookup *lookup)
{
	struct rkv_tables *tables = self->state;
	const struct rkv_item *item;
	int err = rkv_lsm_get(&tables->lsm, (struct rkv_key){lookup->key, lookup->header.key_len},
			      &item);

	if (!err)
		err = rkv_lookup_answer(self, lookup, item);
	if (err != -EAGAIN)
		tables->stuck_since_ns = 0;
	else if (!tables->stuck_since_ns)
		tables->stuck_since_ns = self->now_ns;
	else if (self->now_ns - tables->stuck_since_ns > rkv_conf_of(self)->deadline_ns / 2)
		return rkv_lookup_refuse(self, lookup);
	return err;
}

static int on_message(struct nt_actor *self, const struct nt_message *message)
{
	const struct rkv_lookup *lookup = rkv_lookup_in(message);

	return lookup ? look_up(self, lookup) : settle(self, rkv_transfer_handle(self, message));
}

static void release(void *arg)
{
	struct rkv_tables *tables = arg;

	rkv_output_close(&tables->lsm, &tables->flush);
	rkv_output_close(&tables->lsm, &tables->transfer.output);
	rkv_lsm_close(&tables->lsm);
	rkv_buffer_free(&tables->piece);
}

static int preload(struct nt_actor *self, const struct rkv_item *item)
{
	struct rkv_tables *tables = self->state;

	return rkv_output_add(&tables->lsm, &tables->transfer.output, item);
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	const struct rkv_conf *conf = rkv_conf_of(self);
	struct rkv_tables *tables = self->state;
	struct rkv_lsm_conf own = {NULL,	 self->server,	       rkv_shard_of(self),
				   conf->shards, conf->memtable_bytes, conf->block_bytes,
				   !conf->serves};
	int err = rkv_open_disk(self, run, "tables", &own.disk);

	if (!err)
		err = nt_run_defer(run, release, tables);
	if (!err)
		err = rkv_lsm_open(&tables->lsm, &own);
	tables->transfer.output.level = RKV_COPY_LEVEL;
	if (!err && conf->hot_keys < conf->keys) {
		err = rkv_preload(self, conf->hot_keys, conf->keys, preload);
		if (!err)
			err = rkv_lsm_replace(&tables->lsm, &tables->transfer.output,
					      &(struct rkv_mark){0});
	}
	conf->opened[own.shard] = tables->lsm.mark;
	tables->told_slot = tables->lsm.mark.slot;
	nt_actor_set_timer(self, STEP_NS);
	return err;
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	const struct rkv_tables *tables = self->state;

	nt_run_metric(run, "flushes", (double)tables->flushes);
	nt_run_metric(run, "compactions", (double)tables->lsm.compactions);
	nt_run_metric(run, "transfers", (double)tables->transfers);
	return 0;
}

const struct nt_actor_def rkv_tables_actor = {
	.name = "tables",
	.side = NT_HOST,
	.state_bytes = sizeof(struct rkv_tables),
	.object_bytes = 2 * NT_MIB,
	.init = init,
	.on_message = on_message,
	.on_object = on_object,
	.on_timer = on_timer,
	.report = report,
	.vital = true,
	.unhurried = true,
};

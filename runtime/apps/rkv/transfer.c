/*
 * State transfer: a replica whose missing entries are gone pulls another's items, in order of keys.
 *
 * The source keeps nothing, and its tables may change meanwhile: every item is as of the first
 * piece's mark or later. Each of the leader's heartbeats brings an RKV_FETCH, so losses need no
 * timer.
 */
#include "tables.h"

static int pull(struct nt_actor *self, struct rkv_transfer *transfer, unsigned source)
{
	struct rkv_key after = rkv_key_of(&transfer->last.item);
	struct nt_message *message = nt_message_new_to(self, source, self->id, after.len);

	transfer->asked_ns = self->now_ns;
	if (!message)
		return 0;
	message->type = RKV_PULL;
	message->tag = transfer->serial;
	memcpy(message->data, after.text, after.len);
	nt_message_send(self, message);
	return 0;
}

static int fetch(struct nt_actor *self, unsigned source, uint64_t needed_slot)
{
	struct rkv_tables *tables = self->state;
	struct rkv_transfer *transfer = &tables->transfer;

	if (transfer->is_running)
		return self->now_ns - transfer->asked_ns < rkv_conf_of(self)->lease_ns / 16
			       ? 0
			       : pull(self, transfer, source);
	if (tables->lsm.mark.slot >= needed_slot)
		return 0;
	transfer->is_running = true;
	transfer->last.item.key_len = 0;

	int err = nt_entropy(self->fabric, &transfer->serial, sizeof(transfer->serial));

	return err ? err : pull(self, transfer, source);
}

/* Dead items go as markers, so that a piece takes bounded work and says where the next begins. */
static int gather(struct rkv_tables *tables, struct rkv_merge *merge, size_t max_bytes)
{
	const struct rkv_mark *mark = &tables->lsm.mark;
	const struct rkv_item *item = NULL;
	struct rkv_bare_item room;
	size_t read_bytes = 0;

	tables->piece.len = 0;

	int err = rkv_buffer_add(&tables->piece, &(struct rkv_piece){*mark, false},
				 sizeof(struct rkv_piece));

	while (!err && !(err = rkv_merge_next(tables->lsm.conf.disk, merge, &item)) && item &&
	       (!read_bytes || read_bytes + rkv_item_bytes(item) <= max_bytes)) {
		read_bytes += rkv_item_bytes(item);
		if (!rkv_is_live(item, mark, mark->now_ns))
			item = rkv_make_marker(&room, rkv_key_of(item));
		err = rkv_buffer_add(&tables->piece, item, rkv_item_bytes(item));
	}
	if (!err)
		((struct rkv_piece *)tables->piece.data)->is_last = !item;
	return err;
}

static int send_piece(struct nt_actor *self, const struct nt_message *request)
{
	struct rkv_tables *tables = self->state;
	struct rkv_merge merge = {0};
	int err = rkv_merge_add_all(
		&tables->lsm, &merge,
		(struct rkv_key){(const char *)request->data, (uint8_t)request->len});

	if (!err)
		err = gather(tables, &merge, rkv_conf_of(self)->batch_bytes);
	rkv_merge_close(&merge);

	struct nt_message *message = err ? NULL
					 : nt_message_new_to(self, request->from_server, self->id,
							     (uint32_t)tables->piece.len);

	if (!message)
		return err;
	message->type = RKV_PIECE;
	message->tag = request->tag;
	memcpy(message->data, tables->piece.data, message->len);
	nt_message_send(self, message);
	return 0;
}

static int take_piece(struct nt_actor *self, const struct nt_message *message)
{
	struct rkv_tables *tables = self->state;
	struct rkv_transfer *transfer = &tables->transfer;
	struct rkv_span span = rkv_span_of(message);
	const struct rkv_piece *piece = rkv_take(&span, sizeof(*piece));
	int err = 0;

	if (!piece || !transfer->is_running || message->tag != transfer->serial)
		return 0;
	if (!transfer->last.item.key_len)
		transfer->mark = piece->mark;
	transfer->is_running = false;
	/* A new source may be behind the first, and this replica may have caught up otherwise. */
	if (piece->mark.slot < transfer->mark.slot || transfer->mark.slot <= tables->lsm.mark.slot)
		return rkv_output_abandon(&tables->lsm, &transfer->output);
	for (const struct rkv_item *item; !err && (item = rkv_take_item(&span));) {
		rkv_make_marker(&transfer->last, rkv_key_of(item));
		err = item->expires_ns ? rkv_output_add(&tables->lsm, &transfer->output, item) : 0;
	}
	if (err)
		return err;
	if (piece->is_last) {
		tables->transfers++;
		return rkv_lsm_replace(&tables->lsm, &transfer->output, &transfer->mark);
	}
	transfer->is_running = true;
	transfer->serial++;
	return pull(self, transfer, message->from_server);
}

int rkv_transfer_handle(struct nt_actor *self, const struct nt_message *message)
{
	if (message->type == RKV_FETCH && message->len == sizeof(uint64_t))
		return fetch(self, (unsigned)message->tag, *(const uint64_t *)message->data);
	if (message->type == RKV_PULL && message->len <= KV_MAX_KEY_BYTES)
		return send_piece(self, message);
	return message->type == RKV_PIECE ? take_piece(self, message)
					  : rkv_malformed(self, message);
}

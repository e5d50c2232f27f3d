/*
 * How a participant follows the log: recovery, and the checkpoints that shorten it.
 *
 * A new session means that its server or the coordinator's has restarted. It drops its locks, and
 * goes twice through the log since its checkpoint. The first pass erases each key named there, and
 * the second writes them in order. One pass would give the same keys, but might hold old values
 * beside those that later took their room.
 */
#include "participant.h"

#define MAX_PULL_WAITS 16 /* in units of `retry_ns` */

static void send_report(struct nt_actor *self)
{
	const struct participant *own = self->state;
	const struct txn_report report = {own->nonce, own->identity, own->saved,
					  own->store.used_bytes};

	txn_send(self, txn_message(self, 0, txn_logger_id(self->arg), TXN_REPORT, &report,
				   sizeof(report), 0));
}

/* A segment may take long to come, and asking too often would only delay it. */
static void pull(struct nt_actor *self, bool is_again)
{
	const struct txn_conf *conf = self->arg;
	struct participant *own = self->state;
	const struct txn_pull pull = {own->session, own->segment};

	own->pull_wait_ns = is_again
				    ? NT_MIN(2 * own->pull_wait_ns, MAX_PULL_WAITS * conf->retry_ns)
				    : conf->retry_ns;
	own->pull_due_ns = self->now_ns + own->pull_wait_ns;
	txn_send(self, txn_message(self, 0, txn_logger_id(conf), TXN_PULL, &pull, sizeof(pull), 0));
}

static bool is_pulling(const struct participant *own)
{
	return own->stage == TXN_ERASING || own->stage == TXN_REPLAYING;
}

void txn_recovery_tick(struct nt_actor *self)
{
	const struct participant *own = self->state;

	if (own->stage != TXN_LOADING)
		send_report(self);
	if (is_pulling(own) && self->now_ns >= own->pull_due_ns)
		pull(self, true);
}

static void end_dump(struct participant *own)
{
	own->dump.number++;
	own->dump.segment = own->dump.cursor = own->dump.awaited_holds = 0;
	own->store.is_dumping = false;
	own->store.withheld_bytes = 0;
}

static bool send_chunk(struct nt_actor *self)
{
	const struct txn_conf *conf = self->arg;
	struct participant *own = self->state;
	struct txn_chunk chunk = {
		{own->identity, own->dump.segment, own->clock, conf->shards, own->part},
		.is_first = !own->store.is_dumping,
	};
	struct nt_message *message = txn_message(self, self->server, txn_checkpointer_id(conf),
						 TXN_DUMP, NULL, sizeof(chunk), TXN_CHUNK_BYTES);

	if (!message)
		return false;
	own->store.is_dumping = true;
	message->len =
		(uint32_t)(sizeof(chunk) + txn_store_dump(self, &own->store, &own->dump.cursor,
							  message->data + sizeof(chunk)));
	message->tag = own->dump.number;
	chunk.is_last = own->dump.cursor == TXN_TABLE_END;
	memcpy(message->data, &chunk, sizeof(chunk));
	return txn_send(self, message);
}

void txn_pursue_checkpoint(struct nt_actor *self)
{
	struct participant *own = self->state;

	if (own->awaits_checkpointer)
		return;
	if (own->stage == TXN_LOADING)
		own->awaits_checkpointer = txn_send(
			self, txn_message(self, self->server, txn_checkpointer_id(self->arg),
					  TXN_LOAD, NULL, 0, 0));
	else if (own->dump.segment && !own->dump.awaited_holds)
		own->awaits_checkpointer = send_chunk(self);
}

static void on_dumped(struct nt_actor *self, uint64_t number)
{
	struct participant *own = self->state;

	own->awaits_checkpointer = false;
	if (number != own->dump.number || own->dump.cursor < TXN_TABLE_END)
		return;
	own->saved = own->dump.segment;
	end_dump(own);
	send_report(self);
}

static int restore(struct nt_actor *self, struct txn_items items)
{
	struct participant *own = self->state;

	for (const struct txn_item *item; (item = txn_items_next(&items));) {
		own->clock = NT_MAX(own->clock, item->version);
		own->loaded_keys += own->stage == TXN_LOADING;
		own->replayed_writes += own->stage == TXN_REPLAYING;
		if (own->stage == TXN_ERASING)
			txn_store_erase(self, &own->store, item);
		else if (txn_store_restore(self, &own->store, item))
			return nt_fail(
				&self->fabric->error, -ENOMEM,
				"the data does not fit the store: give a larger --memory-mib");
	}
	return 0;
}

static int on_loaded(struct nt_actor *self, const struct nt_message *message)
{
	struct participant *own = self->state;
	const struct txn_chunk *chunk = (const struct txn_chunk *)message->data;
	int err = restore(self, txn_items_after(message, sizeof(*chunk)));

	own->awaits_checkpointer = false;
	if (err || !chunk->is_last)
		return err;
	own->identity = chunk->head.identity;
	own->saved = chunk->head.segment;
	own->clock = NT_MAX(own->clock, chunk->head.clock);
	own->stage = TXN_JOINING;
	send_report(self);
	return 0;
}

static int begin_session(struct nt_actor *self, const struct txn_status *status)
{
	struct participant *own = self->state;

	if (own->saved < status->first || own->saved > status->last)
		return nt_fail(
			&self->fabric->error, -EBADMSG,
			"server%u's checkpoint is missing, or from another time than the log "
			"in server1: restore the folders together",
			self->server + 1);
	end_dump(own);
	txn_release_all(self);
	own->identity = status->identity;
	own->session = status->session;
	own->stage = TXN_ERASING;
	own->segment = own->saved;
	own->last_segment = status->last;
	pull(self, false);
	return 0;
}

static int on_status(struct nt_actor *self, const struct txn_status *status)
{
	const struct txn_conf *conf = self->arg;
	struct participant *own = self->state;

	if (status->nonce != own->nonce)
		return 0;
	if (own->identity && status->identity != own->identity)
		return nt_fail(
			&self->fabric->error, -EBADMSG,
			"server%u's data belongs to another log than that in server1: restore "
			"the folders together",
			self->server + 1);
	if (status->session > own->session)
		return begin_session(self, status);
	if (own->stage == TXN_SERVING && status->wanted > own->saved && !own->dump.segment) {
		/* Whatever is in those segments, and not yet in the store, holds locks now. */
		own->dump.segment = status->wanted;
		own->dump.clock = own->clock;
		own->dump.awaited_holds =
			TXN_HAS_BUG(conf, TXN_CHECKPOINTS_TOO_SOON) ? 0 : own->held;
	}
	return 0;
}

static void begin_serving(struct nt_actor *self)
{
	const struct txn_conf *conf = self->arg;
	struct participant *own = self->state;
	const struct txn_call call = {.session = own->session};

	own->stage = TXN_SERVING;
	own->recoveries++;
	for (unsigned shard = 0; shard < conf->shards; shard++)
		txn_send(self, txn_message(self, 0, shard, TXN_READY, &call, sizeof(call), 0));
}

static int on_pulled(struct nt_actor *self, const struct nt_message *message)
{
	struct participant *own = self->state;
	const struct txn_pull *pulled = (const struct txn_pull *)message->data;

	if (!is_pulling(own) || pulled->session != own->session || pulled->segment != own->segment)
		return 0;

	int err = restore(self, txn_items_after(message, sizeof(*pulled)));

	if (err)
		return err;
	if (own->segment < own->last_segment) {
		own->segment++;
	} else if (own->stage == TXN_ERASING) {
		own->stage = TXN_REPLAYING;
		own->segment = own->saved;
	} else {
		begin_serving(self);
		return 0;
	}
	pull(self, false);
	return 0;
}

int txn_recovery_message(struct nt_actor *self, const struct nt_message *message)
{
	if (message->type == TXN_STATUS && message->len == sizeof(struct txn_status))
		return on_status(self, (const struct txn_status *)message->data);
	if (message->type == TXN_PULL && message->len >= sizeof(struct txn_pull))
		return on_pulled(self, message);
	if (message->type == TXN_LOAD && message->len >= sizeof(struct txn_chunk))
		return on_loaded(self, message);
	if (message->type == TXN_DUMP)
		on_dumped(self, message->tag);
	return 0;
}

/* A participant as the coordinators see it. Any call may come again, late or never. */
#include "participant.h"
#include "language.h"

#define CALL_INSTRUCTIONS 60
#define VALUE_LOADS 2 /* its id, and its first bytes */

static unsigned hold_count(const struct nt_actor *self)
{
	return ((const struct txn_conf *)self->arg)->shards * TXN_SLOTS;
}

static struct txn_hold *change_hold(struct nt_actor *self, unsigned index)
{
	const struct participant *own = self->state;

	return nt_object_write(self, own->holds, index * sizeof(struct txn_hold),
			       sizeof(struct txn_hold));
}

static void release(struct nt_actor *self, struct txn_hold *hold)
{
	struct participant *own = self->state;

	if (!hold->chain)
		return;
	txn_store_unlock(self, &own->store, hold->chain);
	hold->chain = 0;
	own->held--;
	if (own->dump.awaited_holds && hold->version <= own->dump.clock)
		own->dump.awaited_holds--;
}

void txn_release_all(struct nt_actor *self)
{
	struct participant *own = self->state;
	size_t bytes = hold_count(self) * sizeof(struct txn_hold);
	struct txn_hold *holds = nt_object_write(self, own->holds, 0, bytes);

	for (unsigned index = 0; own->held && index < hold_count(self); index++)
		release(self, &holds[index]);
	nt_object_set(self, own->holds, 0, 0, bytes);
}

static struct nt_message *new_answer(struct nt_actor *self, const struct nt_message *message,
				     enum txn_verdict verdict, uint64_t version, size_t body_bytes)
{
	struct txn_call call = *(const struct txn_call *)message->data;

	call.verdict = verdict;
	call.version = version;
	return txn_message(self, 0, message->from, message->type, &call, sizeof(call), body_bytes);
}

/* All of them, or none. */
static enum txn_verdict take_locks(struct nt_actor *self, struct txn_items items, uint64_t serial,
				   struct txn_hold *hold)
{
	struct participant *own = self->state;
	enum txn_verdict verdict = TXN_AGREED;
	nt_object chain = 0;

	for (const struct txn_item *item; !verdict && (item = txn_items_next(&items));)
		if (item->flags & ITEM_LOCKS)
			verdict = txn_store_lock(self, &own->store, item, &chain);
	if (verdict) {
		txn_store_unlock(self, &own->store, chain);
	} else if (chain) {
		*hold = (struct txn_hold){serial, ++own->clock, chain};
		own->held++;
	}
	return verdict;
}

struct reads {
	unsigned count;
	size_t bytes;
	struct txn_item heads[TXN_MAX_COMMANDS];
	const void *values[TXN_MAX_COMMANDS];
};

static enum txn_verdict read_keys(struct nt_actor *self, struct txn_items items,
				  struct reads *reads)
{
	const struct participant *own = self->state;
	const struct txn_item *item;

	for (; reads->count < TXN_MAX_COMMANDS && (item = txn_items_next(&items)); reads->count++) {
		struct txn_item *head = &reads->heads[reads->count];
		const struct txn_entry *entry = txn_store_look(self, &own->store, item, head);

		if (entry && entry->is_locked && !(item->flags & ITEM_LOCKS))
			return TXN_CONFLICT;
		reads->values[reads->count] = NULL;
		if (entry && entry->version && item->flags & ITEM_WANTS_VALUE) {
			nt_touch(self->fabric, nt_object_bytes_used(self), VALUE_LOADS);
			reads->values[reads->count] = nt_object_read(self, entry->value);
			head->value_len = entry->value_len;
		}
		reads->bytes += txn_item_size(head);
	}
	return TXN_AGREED;
}

/* Asked again, it keeps its locks whatever it finds: the first answer may have been taken. */
static void read_and_lock(struct nt_actor *self, const struct nt_message *message,
			  struct txn_hold *hold)
{
	const struct txn_call *call = (const struct txn_call *)message->data;
	struct txn_items items = txn_items_after(message, sizeof(*call));
	struct reads reads;

	reads.count = reads.bytes = 0;

	enum txn_verdict verdict = read_keys(self, items, &reads);

	if (!verdict && !hold->chain)
		verdict = take_locks(self, items, call->serial, hold);

	struct nt_message *answer =
		new_answer(self, message, verdict, hold->version, verdict ? 0 : reads.bytes);
	uint8_t *out = answer && !verdict ? answer->data + sizeof(*call) : NULL;

	for (unsigned i = 0; out && i < reads.count; i++)
		out = txn_item_put(out, reads.heads[i], NULL, reads.values[i]);
	txn_send(self, answer);
}

static enum txn_verdict validate(struct nt_actor *self, struct txn_items items)
{
	const struct participant *own = self->state;

	for (const struct txn_item *item; (item = txn_items_next(&items));) {
		struct txn_item now;
		const struct txn_entry *entry = txn_store_look(self, &own->store, item, &now);

		if ((entry && entry->is_locked) || now.version != item->version ||
		    now.flags != item->flags)
			return TXN_CONFLICT;
	}
	return TXN_AGREED;
}

static int commit(struct nt_actor *self, const struct nt_message *message, struct txn_hold *hold)
{
	struct participant *own = self->state;
	struct txn_items items = txn_items_after(message, sizeof(struct txn_call));

	for (const struct txn_item *item; hold->chain && (item = txn_items_next(&items));)
		if (!txn_store_write(self, &own->store, hold->chain, item))
			return nt_fail(&self->fabric->error, -EPROTO,
				       "a commit writes what it has not locked");
	release(self, hold);
	txn_send(self, new_answer(self, message, TXN_AGREED, 0, 0));
	return 0;
}

static int on_call(struct nt_actor *self, const struct nt_message *message)
{
	const struct participant *own = self->state;
	const struct txn_call *call = (const struct txn_call *)message->data;

	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, CALL_INSTRUCTIONS);
	if (message->len < sizeof(*call) || own->stage != TXN_SERVING ||
	    call->session != own->session || call->slot >= TXN_SLOTS)
		return 0;

	struct txn_hold *hold = change_hold(self, message->from * TXN_SLOTS + call->slot);

	if (!hold || call->serial < hold->serial)
		return 0;
	/* A slot is not used again until its commit is confirmed, so the last one was aborted. */
	if (call->serial > hold->serial)
		release(self, hold);
	if (message->type == TXN_COMMIT)
		return commit(self, message, hold);
	if (message->type == TXN_RELEASE) {
		release(self, hold);
		hold->serial = call->serial;
	} else if (message->type == TXN_VALIDATE) {
		enum txn_verdict verdict = validate(self, txn_items_after(message, sizeof(*call)));

		txn_send(self, new_answer(self, message, verdict, 0, 0));
	} else if (hold->chain || call->serial > hold->serial) {
		read_and_lock(self, message, hold);
	}
	return 0;
}

static int on_message(struct nt_actor *self, const struct nt_message *message)
{
	bool is_call = message->type >= TXN_LOCK && message->type <= TXN_RELEASE;

	if (!self->server)
		return 0;

	int err = is_call ? on_call(self, message) : txn_recovery_message(self, message);

	if (!err)
		txn_pursue_checkpoint(self);
	return err;
}

/* An abort is sent only once, so it is for the holder of an old lock to ask. */
static void ask_about_old_locks(struct nt_actor *self)
{
	struct participant *own = self->state;
	const struct txn_hold *holds = nt_object_read(self, own->holds);
	unsigned index = 0;

	for (unsigned left = own->held; left; index++) {
		const struct txn_call call = {own->session, holds[index].serial,
					      .slot = index % TXN_SLOTS};

		left -= holds[index].chain != 0;
		if (holds[index].chain && holds[index].version <= own->clock_at_tick)
			txn_send(self, txn_message(self, 0, index / TXN_SLOTS, TXN_QUERY, &call,
						   sizeof(call), 0));
	}
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, 6 * index);
	own->clock_at_tick = own->clock;
}

static int on_timer(struct nt_actor *self)
{
	ask_about_old_locks(self);
	txn_recovery_tick(self);
	txn_pursue_checkpoint(self);
	nt_actor_set_timer(self, ((const struct txn_conf *)self->arg)->retry_ns);
	return 0;
}

static int preload(struct nt_actor *self)
{
	const struct txn_conf *conf = self->arg;
	struct participant *own = self->state;
	uint64_t room[(sizeof(struct txn_item) + NT_MAX_REQUEST_BYTES) / sizeof(uint64_t)];
	struct txn_item *item = (struct txn_item *)room;

	*item = (struct txn_item){++own->clock, (uint16_t)conf->value_bytes,
				  .key_len = (uint8_t)conf->key_digits};
	for (uint32_t number = 0; number < conf->keys; number++) {
		txn_load_key(conf, number, item->key);
		if (txn_part_of(conf, item->key, item->key_len) != own->part)
			continue;
		txn_load_value(conf, number, 0, item->key + item->key_len);
		if (txn_store_restore(self, &own->store, item) ||
		    own->store.used_bytes > conf->store_bytes)
			return nt_fail(&self->fabric->error, -ENOMEM,
				       "the load's %u keys do not fit the store", conf->keys);
	}
	return 0;
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	const struct txn_conf *conf = self->arg;
	struct participant *own = self->state;

	if (!self->server)
		return 0;
	own->part = txn_part_at(conf, self->server, self->id);
	own->holds = nt_object_new(self, hold_count(self) * sizeof(struct txn_hold));
	nt_actor_set_timer(self, 0);

	int err = own->holds ? nt_entropy(self->fabric, &own->nonce, sizeof(own->nonce)) : -ENOMEM;

	/* The seed is secret, so that no client can choose keys that share a bucket. */
	if (!err)
		err = txn_table_init(self, &own->store.table, own->nonce);
	return err || !conf->keys ? err : preload(self);
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	const struct participant *own = self->state;

	if (!self->server)
		return 0;
	nt_run_metric(run, "store_bytes", (double)own->store.used_bytes);
	nt_run_metric(run, "lock_holders", own->held);
	nt_run_metric(run, "recoveries", (double)own->recoveries);
	nt_run_metric(run, "loaded_keys", (double)own->loaded_keys);
	nt_run_metric(run, "replayed_writes", (double)own->replayed_writes);
	return 0;
}

const struct nt_actor_def txn_participant = {
	.name = "participant",
	.side = NT_SOC,
	.state_bytes = sizeof(struct participant),
	.init = init,
	.on_message = on_message,
	.on_timer = on_timer,
	.report = report,
	.movable = true,
	.vital = true,
};

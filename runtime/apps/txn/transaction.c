/* One transaction's way through the four phases: read and lock, validate, log, commit. */
#include "coordinator.h"

#define MAX_RESEND_WAITS 8  /* in units of `retry_ns` */
#define KEY_INSTRUCTIONS 30 /* to put a key into a message, or take it out */
#define PLACE_INSTRUCTIONS 50
#define COMMAND_INSTRUCTIONS 60
#define ANSWER_BYTE_INSTRUCTIONS 1 /* to look for what needs quotes, some bytes at a time */

const char *txn_failure_text(enum txn_failure failure)
{
	static const char *const texts[] = {
		[TXN_FAILS_CONFLICT] = "ABORTED conflict: try again",
		[TXN_FAILS_STORE_FULL] = "ABORTED full: a participant's store has no room",
		[TXN_FAILS_LOG_FULL] = "ABORTED unavailable: the log waits for a checkpoint",
		[TXN_FAILS_BUSY] = "ABORTED busy: try again",
		[TXN_FAILS_RESTART] = "ABORTED unavailable: a participant has restarted",
		[TXN_FAILS_SERVER_2] = "ABORTED unavailable: server 2 does not answer",
		[TXN_FAILS_SERVER_3] = "ABORTED unavailable: server 3 does not answer",
		[TXN_FAILS_SLOW_LOG] = "UNKNOWN the log's disk has not confirmed it yet",
	};

	return texts[failure];
}

struct transaction *txn_at(struct nt_actor *self, unsigned slot)
{
	const struct coordinator *own = self->state;

	return slot < TXN_SLOTS
		       ? nt_object_write(self, own->slots[slot], 0, sizeof(struct transaction))
		       : NULL;
}

static void drop(struct nt_actor *self, nt_object *object)
{
	if (*object)
		nt_object_free(self, *object);
	*object = 0;
}

static nt_object keep(struct nt_actor *self, const void *data, size_t len)
{
	nt_object object = nt_object_new(self, len);

	nt_work(self->fabric, NT_WORK_COPY, len);
	if (object)
		memcpy(nt_object_write(self, object, 0, len), data, len);
	return object;
}

static void answer(struct nt_actor *self, struct transaction *txn, bool fails)
{
	const struct nt_message request = {.from = txn->gate, .tag = txn->tag};
	const char *text =
		fails ? txn_failure_text(txn->failure) : nt_object_read(self, txn->answer);
	size_t len = fails ? strlen(text) : (size_t)nt_object_len(self, txn->answer);

	if (!txn->is_answered)
		txn->is_answered = nt_reply(self, &request, text, (uint32_t)len) == 0;
}

static void finish(struct nt_actor *self, struct transaction *txn)
{
	struct coordinator *own = self->state;

	txn->phase = TXN_OVER;
	txn->awaited = 0;
	answer(self, txn, !txn->answer);
	if (!txn->is_answered)
		return;
	for (unsigned key = 0; key < txn->program.key_count; key++)
		drop(self, &txn->reads[key].value);
	drop(self, &txn->answer);
	drop(self, &txn->writes);
	own->used_slots[txn->slot / 64] &= ~(UINT64_C(1) << txn->slot % 64);
	drop(self, &own->slots[txn->slot]);
}

static struct nt_message *new_call(struct nt_actor *self, const struct transaction *txn,
				   unsigned part, enum txn_message_type type, size_t body_bytes)
{
	const struct coordinator *own = self->state;
	const struct txn_call call = {own->notice.sessions[part], txn->serial, .slot = txn->slot};

	return call.session ? txn_message_to_part(self, part, type, &call, sizeof(call), body_bytes)
			    : NULL;
}

static void finish_unwritten(struct nt_actor *self, struct transaction *txn)
{
	for (uint32_t parts = txn->writers; parts; parts &= parts - 1)
		txn_send(self, new_call(self, txn, __builtin_ctz(parts), TXN_RELEASE, 0));
	finish(self, txn);
}

static void fail(struct nt_actor *self, struct transaction *txn, enum txn_failure failure)
{
	txn->failure = failure;
	drop(self, &txn->answer);
	finish_unwritten(self, txn);
}

/* What this phase tells that part, and its length. Without `out`, only the length. */
static size_t list_items(struct nt_actor *self, const struct transaction *txn, unsigned part,
			 uint8_t *out)
{
	struct txn_items writes = {0};
	size_t len = 0;

	if (txn->phase == TXN_COMMITTING)
		writes = (struct txn_items){nt_object_read(self, txn->writes),
					    (size_t)nt_object_len(self, txn->writes)};
	for (unsigned i = 0; i < txn->program.key_count; i++) {
		const struct txn_key *key = &txn->program.keys[i];
		const struct txn_read *read = &txn->reads[i];
		bool locks = key->flags & ITEM_LOCKS;
		const struct txn_item *write = locks ? txn_items_next(&writes) : NULL;
		struct txn_item head = {
			.room = key->room, .key_len = (uint8_t)key->name.len, .flags = key->flags};

		if (read->part != part ||
		    (locks ? txn->phase == TXN_VALIDATING : txn->phase == TXN_COMMITTING))
			continue;
		if (txn->phase == TXN_VALIDATING) {
			head.version = read->version;
			head.flags = read->flags;
		}
		head = write ? *write : head;
		if (out)
			txn_item_put(out + len, head, txn->bytes + key->name.at,
				     write ? txn_item_value(write) : NULL);
		len += txn_item_size(&head);
		nt_work(self->fabric, NT_WORK_INSTRUCTIONS, KEY_INSTRUCTIONS);
	}
	return len;
}

static enum txn_message_type call_type(const struct transaction *txn)
{
	return txn->phase == TXN_READING      ? TXN_LOCK
	       : txn->phase == TXN_VALIDATING ? TXN_VALIDATE
					      : TXN_COMMIT;
}

void txn_call_part(struct nt_actor *self, const struct transaction *txn, unsigned part)
{
	struct nt_message *message =
		new_call(self, txn, part, call_type(txn), list_items(self, txn, part, NULL));

	if (message)
		list_items(self, txn, part, message->data + sizeof(struct txn_call));
	txn_send(self, message);
}

static void call_awaited(struct nt_actor *self, struct transaction *txn, uint64_t wait_ns)
{
	txn->resend_wait_ns = wait_ns;
	txn->resend_ns = self->now_ns + wait_ns;
	for (uint32_t parts = txn->awaited; parts; parts &= parts - 1)
		txn_call_part(self, txn, __builtin_ctz(parts));
}

static void enter(struct nt_actor *self, struct transaction *txn, enum txn_phase phase,
		  uint32_t parts)
{
	txn->phase = phase;
	txn->awaited = parts;
	call_awaited(self, txn, ((const struct txn_conf *)self->arg)->retry_ns);
}

void txn_begin(struct nt_actor *self, struct transaction *txn)
{
	for (unsigned i = 0; i < txn->program.key_count; i++) {
		const struct txn_key *key = &txn->program.keys[i];
		unsigned part = txn_part_of(self->arg, txn->bytes + key->name.at, key->name.len);

		txn->reads[i].part = (uint8_t)part;
		*(key->flags & ITEM_LOCKS ? &txn->writers : &txn->readers) |= 1U << part;
	}
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, PLACE_INSTRUCTIONS * txn->program.key_count);
	enter(self, txn, TXN_READING, txn->readers | txn->writers);
}

void txn_commit(struct nt_actor *self, struct transaction *txn)
{
	if (txn->writers)
		enter(self, txn, TXN_COMMITTING, txn->writers);
	else
		finish(self, txn);
}

static nt_object keep_writes(struct nt_actor *self, const struct transaction *txn,
			     const struct txn_cell *cells)
{
	const struct txn_program *program = &txn->program;
	size_t len = 0;

	for (unsigned i = 0; i < program->key_count; i++)
		if (program->keys[i].flags & ITEM_LOCKS)
			len += txn_item_bytes(program->keys[i].name.len, cells[i].len);

	nt_object writes = nt_object_new(self, len);
	uint8_t *out = nt_object_write(self, writes, 0, len);

	for (unsigned i = 0; out && i < program->key_count; i++) {
		const struct txn_key *key = &program->keys[i];
		const struct txn_item head = {cells[i].new_version, cells[i].len,
					      .key_len = (uint8_t)key->name.len,
					      .flags = key->flags & ITEM_ABSENT};

		if (key->flags & ITEM_LOCKS)
			out = txn_item_put(out, head, txn->bytes + key->name.at, cells[i].value);
	}
	nt_work(self->fabric, NT_WORK_COPY, len);
	return writes;
}

static bool evaluate(struct nt_actor *self, struct transaction *txn, struct txn_cell *cells)
{
	char text[NT_MAX_LINE_BYTES];
	struct txn_answer said = {text, 0, ((const struct txn_conf *)self->arg)->max_answer_bytes};

	for (unsigned i = 0; i < txn->program.key_count; i++) {
		const struct txn_read *read = &txn->reads[i];

		cells[i] = (struct txn_cell){
			nt_object_read(self, read->value),
			read->flags & ITEM_ABSENT ? 0 : read->version, read->new_version,
			.len = read->value ? (uint16_t)nt_object_len(self, read->value) : 0};
	}

	bool commits = txn_evaluate(&txn->program, txn->bytes, cells, &said);

	nt_work(self->fabric, NT_WORK_INSTRUCTIONS,
		COMMAND_INSTRUCTIONS * txn->program.command_count +
			ANSWER_BYTE_INSTRUCTIONS * said.len);
	nt_work(self->fabric, NT_WORK_COPY, said.len);
	txn->answer = keep(self, text, said.len);
	return commits;
}

/* Only now, so that a false condition too is an answer from one moment. */
static void decide(struct nt_actor *self, struct transaction *txn)
{
	const struct coordinator *own = self->state;
	struct txn_cell cells[TXN_MAX_COMMANDS];
	bool writes = evaluate(self, txn, cells) && txn->writers;

	if (txn->answer && !writes)
		finish_unwritten(self, txn);
	else if (own->notice.is_full)
		fail(self, txn, TXN_FAILS_LOG_FULL);
	else if (!txn->answer || !(txn->writes = keep_writes(self, txn, cells)) ||
		 !txn_log_append(self, txn))
		fail(self, txn, TXN_FAILS_BUSY);
	else if (((const struct txn_conf *)self->arg)->awaits_logger)
		txn->phase = TXN_LOGGING;
	else
		txn_commit(self, txn);
}

static void advance(struct nt_actor *self, struct transaction *txn)
{
	const struct txn_conf *conf = self->arg;
	/* A lone participant has read and locked in one step. */
	bool validates = txn->readers && __builtin_popcount(txn->readers | txn->writers) > 1 &&
			 !TXN_HAS_BUG(conf, TXN_SKIPS_VALIDATION);

	if (txn->awaited)
		return;
	if (txn->phase == TXN_COMMITTING)
		finish(self, txn);
	else if (txn->phase == TXN_READING && validates)
		enter(self, txn, TXN_VALIDATING, txn->readers);
	else
		decide(self, txn);
}

static bool take_reads(struct nt_actor *self, struct transaction *txn, unsigned part,
		       const struct nt_message *message)
{
	struct txn_items items = txn_items_after(message, sizeof(struct txn_call));

	for (unsigned i = 0; i < txn->program.key_count; i++) {
		struct txn_read *read = &txn->reads[i];

		if (read->part != part)
			continue;

		const struct txn_item *item = txn_items_next(&items);

		if (!item)
			return false;
		nt_work(self->fabric, NT_WORK_INSTRUCTIONS, KEY_INSTRUCTIONS);
		read->version = item->version;
		read->new_version = ((const struct txn_call *)message->data)->version;
		read->flags = item->flags;
		if (txn->program.keys[i].flags & ITEM_WANTS_VALUE &&
		    !(read->value = keep(self, txn_item_value(item), item->value_len)))
			return false;
	}
	return true;
}

void txn_take_answer(struct nt_actor *self, struct transaction *txn, unsigned part,
		     const struct nt_message *message)
{
	uint32_t verdict = ((const struct txn_call *)message->data)->verdict;

	if (!(txn->awaited >> part & 1) || message->type != call_type(txn))
		return;
	txn->awaited &= ~(1U << part);
	if (verdict)
		fail(self, txn,
		     verdict == TXN_CONFLICT ? TXN_FAILS_CONFLICT : TXN_FAILS_STORE_FULL);
	else if (txn->phase == TXN_READING && !take_reads(self, txn, part, message))
		fail(self, txn, TXN_FAILS_BUSY);
	else
		advance(self, txn);
}

/* That part has lost its locks. If the transaction is in the log, it will find it there. */
void txn_lose_session(struct nt_actor *self, struct transaction *txn, unsigned part)
{
	const struct txn_conf *conf = self->arg;
	uint32_t bit = 1U << part;
	uint32_t heard =
		(txn->readers | txn->writers) & ~(txn->phase == TXN_READING ? txn->awaited : 0);

	if (txn->phase >= TXN_LOGGING) {
		txn->writers &= ~bit;
		txn->awaited &= ~bit;
		if (txn->phase == TXN_COMMITTING)
			advance(self, txn);
	} else if (heard & bit && !TXN_HAS_BUG(conf, TXN_IGNORES_LOST_LOCKS)) {
		fail(self, txn, TXN_FAILS_RESTART);
	}
}

void txn_tick(struct nt_actor *self, struct transaction *txn)
{
	const struct txn_conf *conf = self->arg;
	bool is_late = self->now_ns >= txn->deadline_ns;

	if (txn->phase == TXN_OVER) {
		finish(self, txn);
	} else if (txn->phase == TXN_LOGGING) {
		txn->failure = TXN_FAILS_SLOW_LOG;
		if (is_late)
			answer(self, txn, true);
	} else if (txn->phase < TXN_LOGGING && is_late) {
		fail(self, txn,
		     txn_server_of(__builtin_ctz(txn->awaited)) == 1 ? TXN_FAILS_SERVER_2
								     : TXN_FAILS_SERVER_3);
	} else if (self->now_ns >= txn->resend_ns) {
		/* Its locks keep everyone from the old values, so the client need not wait. */
		if (txn->phase == TXN_COMMITTING)
			answer(self, txn, false);
		call_awaited(self, txn,
			     NT_MIN(2 * txn->resend_wait_ns, MAX_RESEND_WAITS * conf->retry_ns));
	}
}

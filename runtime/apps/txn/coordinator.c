/* A coordinator as an actor: it gives each request a slot, and each message to its transaction. */
#include "coordinator.h"

#define REGION_BYTES (64 * NT_MIB) /* enough for the largest transaction in every slot */
#define CALL_INSTRUCTIONS 60
#define PARSE_COMMAND_INSTRUCTIONS 150
#define PARSE_BYTE_INSTRUCTIONS 6

static int refuse(struct nt_actor *self, const struct nt_message *request, const char *text)
{
	return nt_reply(self, request, text, (uint32_t)strlen(text));
}

static unsigned free_slot(const struct coordinator *own)
{
	for (unsigned word = 0; word < NT_COUNT(own->used_slots); word++)
		if (~own->used_slots[word])
			return 64 * word + (unsigned)__builtin_ctzll(~own->used_slots[word]);
	return TXN_SLOTS;
}

/* It cannot wait for a slot, since the answers that would free one are behind it. */
static int on_request(struct nt_actor *self, const struct nt_message *request)
{
	struct coordinator *own = self->state;
	unsigned slot = free_slot(own);
	size_t bytes = sizeof(struct transaction) + request->len;
	nt_object object = slot < TXN_SLOTS ? nt_object_new(self, bytes) : 0;
	struct transaction *txn = nt_object_write(self, object, 0, bytes);
	char error[TXN_ERROR_BYTES];

	if (!txn)
		return refuse(self, request, txn_failure_text(TXN_FAILS_BUSY));
	if (!txn_parse(request->data, request->len, &txn->program, txn->bytes, error)) {
		nt_object_free(self, object);
		return refuse(self, request, error);
	}
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS,
		PARSE_COMMAND_INSTRUCTIONS * txn->program.command_count +
			PARSE_BYTE_INSTRUCTIONS * request->len);
	own->slots[slot] = object;
	own->used_slots[slot / 64] |= UINT64_C(1) << slot % 64;
	txn->serial = ++own->serial;
	txn->slot = (uint16_t)slot;
	txn->gate = request->from;
	txn->tag = request->tag;
	txn->deadline_ns = self->now_ns + ((const struct txn_conf *)self->arg)->timeout_ns;
	txn_begin(self, txn);
	return 0;
}

static void on_ready(struct nt_actor *self, unsigned part)
{
	const struct coordinator *own = self->state;

	for (unsigned slot = 0; slot < TXN_SLOTS; slot++) {
		const struct transaction *txn = own->slots[slot] ? txn_at(self, slot) : NULL;

		if (txn && txn->awaited >> part & 1)
			txn_call_part(self, txn, part);
	}
}

static void on_call(struct nt_actor *self, const struct nt_message *message)
{
	const struct txn_conf *conf = self->arg;
	const struct coordinator *own = self->state;
	const struct txn_call *call = (const struct txn_call *)message->data;
	unsigned part = txn_part_at(conf, message->from_server, message->from);

	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, CALL_INSTRUCTIONS);
	if (part >= conf->parts || message->len < sizeof(*call) ||
	    call->session != own->notice.sessions[part])
		return;

	struct transaction *txn = txn_at(self, call->slot);
	bool is_under_way = txn && txn->serial == call->serial && txn->phase != TXN_OVER;

	if (message->type == TXN_READY)
		on_ready(self, part);
	else if (is_under_way)
		txn_take_answer(self, txn, part, message);
	else if (message->type == TXN_QUERY) /* a commit would have waited for this part */
		txn_send(self,
			 txn_message_to_part(self, part, TXN_RELEASE, call, sizeof(*call), 0));
}

static int on_message(struct nt_actor *self, const struct nt_message *message)
{
	if (self->server)
		return refuse(self, message,
			      "ERROR this server is a participant: send transactions to the first, "
			      "at the address of --listen");
	if (!message->from_server)
		return message->type == TXN_NOTICE ? txn_on_notice(self, message)
						   : on_request(self, message);
	on_call(self, message);
	return 0;
}

static int on_timer(struct nt_actor *self)
{
	const struct coordinator *own = self->state;

	txn_log_give(self);
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, 3 * TXN_SLOTS);
	for (unsigned slot = 0; slot < TXN_SLOTS; slot++)
		if (own->slots[slot])
			txn_tick(self, txn_at(self, slot));
	nt_actor_set_timer(self, ((const struct txn_conf *)self->arg)->retry_ns);
	return 0;
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	struct coordinator *own = self->state;

	if (self->server)
		return 0;
	nt_actor_set_timer(self, ((const struct txn_conf *)self->arg)->retry_ns);
	own->log = nt_object_new(self, TXN_BATCH_BYTES);
	return own->log ? 0 : -ENOMEM;
}

const struct nt_actor_def txn_coordinator = {
	.name = "coordinator",
	.side = NT_SOC,
	.state_bytes = sizeof(struct coordinator),
	.object_bytes = REGION_BYTES,
	.init = init,
	.on_message = on_message,
	.on_timer = on_timer,
	.movable = true,
	.vital = true,
};

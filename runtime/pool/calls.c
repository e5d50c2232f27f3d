/* Calls to an engine, and fetches of another lane's states. Packets leave as they came. */
#include <string.h>

#include "peek.h"
#include "replica.h"

#define OUTPUT_BYTES NT_ROUND_UP(NT_ACCEL_ROOM(NT_PARCEL_BYTES), 64)

int calls_open(struct pool_replica *replica, struct nt_run *run, const struct nt_queue_conf *conf)
{
	size_t stride = OUTPUT_BYTES + NT_ROUND_UP(replica->stage->scratch_bytes, 64);
	uint8_t *memory = nt_run_alloc(run, NT_MEMORY_DEVICE, REPLICA_CALLS * stride);

	for (unsigned i = 0; memory && i < REPLICA_CALLS; i++) {
		replica->calls[i].output = memory + i * stride;
		replica->calls[i].scratch = memory + i * stride + OUTPUT_BYTES;
	}
	if (!memory || !conf->code)
		return memory ? 0 : -ENOMEM;
	return nt_actor_accel(replica->actor, run, conf, &replica->accel);
}

static struct call *newest(struct pool_replica *replica)
{
	return &replica->calls[replica->called % REPLICA_CALLS];
}

void calls_begin(struct pool_replica *replica)
{
	struct call *call = newest(replica);

	call->parcel = replica->parcel;
	call->op = NULL;
	call->is_fetch = false;
	call->deadline_ns = 0;
	replica->self.scratch = call->scratch;
}

void calls_end(struct pool_replica *replica)
{
	replica->self.scratch = NULL;
	replica->called++;
}

/* NULL, which fails the run, unless the handler may make that call now. */
static struct call *free_call(struct nt_replica *self, enum nt_opcode code)
{
	struct pool_replica *replica = (struct pool_replica *)self;
	struct call *call = newest(replica);

	if (self->scratch == call->scratch && call->scratch && call->parcel == replica->parcel &&
	    !call->op && !call->is_fetch && (!code || code == replica->stage->engine))
		return call;
	replica->err = nt_fail(&self->fabric->error, -EINVAL,
			       "the stage %s may make one call for a packet, of its `engine` and "
			       "before its `on_result`",
			       replica->stage->name);
	return NULL;
}

void nt_call(struct nt_replica *self, struct nt_op *op)
{
	struct pool_replica *replica = (struct pool_replica *)self;
	struct call *call = free_call(self, op->code ? op->code : NT_OPCODES);
	int err = call && op->len ? nt_accel_start(replica->accel, op) : 0;

	if (call)
		call->op = op;
	if (err)
		op->status = err;
}

static void call_engine(struct nt_replica *self, struct nt_op op)
{
	struct call *call = free_call(self, op.code);

	if (!call)
		return;
	op.dst = call->output;
	op.room = OUTPUT_BYTES;
	call->own = op;
	nt_call(self, &call->own);
}

void nt_regex(struct nt_replica *self, const uint8_t *data, uint32_t len)
{
	call_engine(self, (struct nt_op){NT_OP_REGEX, len, .src = data});
}

void nt_compress(struct nt_replica *self, const uint8_t *data, uint32_t len)
{
	call_engine(self, (struct nt_op){NT_OP_DEFLATE, len, .src = data});
}

void nt_aes(struct nt_replica *self, const uint8_t *data, uint32_t len,
	    const uint8_t iv[NT_AES_IV_BYTES])
{
	struct nt_op op = {NT_OP_AES_GCM, len, .src = data};

	memcpy(op.iv, iv, sizeof(op.iv));
	call_engine(self, op);
}

void nt_state_fetch(struct nt_replica *self, unsigned stage, const struct nt_key *steering,
		    const void *key)
{
	struct pool_replica *replica = (struct pool_replica *)self;
	const struct pool_app *app = replica->app;
	struct call *call = free_call(self, NT_OP_NULL);

	if (!call)
		return;
	call->is_fetch = true;
	call->result = (struct nt_result){.status = -ENOENT};
	if (stage >= app->stage_count || !pool_has_states(&app->pipeline.stages[stage]))
		return;

	struct question question = {replica->called,
				    call->parcel->body.time_ns,
				    pool_lane_of(app, steering),
				    replica->place,
				    (uint8_t)stage,
				    {{0}}};
	struct nt_message *message =
		nt_message_new(replica->actor, app->orchestrator_id, sizeof(question));

	call->result.status = -ETIMEDOUT;
	if (!message)
		return;
	memcpy(question.key.bytes, key, app->shapes[stage].key_bytes);
	memcpy(message->data, &question, sizeof(question));
	nt_message_send(replica->actor, message);
	call->deadline_ns = replica->actor->now_ns + app->wire.silence_ns;
	nt_wake_at(self->fabric, call->deadline_ns);
}

void calls_answer(struct pool_replica *replica, const struct pool_parcel *answer)
{
	uint64_t serial = answer->label.serial;
	struct call *call = &replica->calls[serial % REPLICA_CALLS];

	if (serial < replica->finished || serial >= replica->called || !call->deadline_ns)
		return;
	call->result = (struct nt_result){.status = -ENOENT};
	if (answer->label.flags & POOL_MORE && answer->body.len >= sizeof(struct pool_answer)) {
		call->result = (struct nt_result){
			0, call->output, answer->body.len - (uint32_t)sizeof(struct pool_answer)};
		memcpy(call->output, ((const struct pool_answer *)answer->body.data)->value,
		       call->result.len);
	}
	call->deadline_ns = 0;
}

static void finish(struct pool_replica *replica, struct call *call)
{
	struct pool_parcel *parcel = replica->parcel = call->parcel;
	const struct nt_op *op = call->op;

	if (op)
		call->result = (struct nt_result){op->status, op->dst, op->produced};
	call->parcel = NULL;
	replica->self.scratch = call->scratch;
	if ((op || call->is_fetch) && !parcel->label.verdict && replica_admits(replica, parcel))
		parcel->label.verdict = as_verdict(
			replica->stage->on_result(&replica->self, &parcel->body, &call->result));
	replica_seal(replica, parcel);
	replica->self.scratch = NULL;
	pool_queue_add(&replica->done, parcel);
}

unsigned calls_finish(struct pool_replica *replica)
{
	unsigned count = 0;

	for (; replica->finished < replica->called; replica->finished++, count++) {
		struct call *call = &replica->calls[replica->finished % REPLICA_CALLS];

		if ((call->op && call->op->busy) || call->deadline_ns > replica->actor->now_ns)
			break;
		finish(replica, call);
	}
	return count;
}

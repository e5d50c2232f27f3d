/* The tenants' calls to the accelerators. */
#include "dispatcher.h"

#define MAX_IN_FLIGHT (NT_QUEUE_DEPTH / 2)
#define LOOKS_PER_PERIOD 64 /* for tokens, in a simulation */
#define OP_BYTES (NT_ACCEL_MAX_BYTES + CALL_ROOM_BYTES)

static double price_ns(const struct engine *engine, uint32_t len)
{
	return engine->request_ns + len * engine->ns_per_byte;
}

static void close_queues(void *arg)
{
	struct dispatcher *self = arg;

	for (struct engine *engine = self->engines; engine < self->engines + NT_OPCODES; engine++)
		if (engine->queue)
			engine->queue->close(engine->queue);
}

static int open_engine(struct dispatcher *self, enum nt_opcode code)
{
	struct engine *engine = &self->engines[code];
	const struct nt_queue_conf conf = {code, .site = NT_ON_DEVICE};
	struct nt_queue *queue;
	int err = nt_queue_open(self->fabric, &conf, &queue);

	if (err == -ENODEV)
		nt_error_clear(&self->fabric->error);
	if (err)
		return err == -ENODEV ? 0 : err;
	engine->queue = queue;
	engine->request_ns = self->run->tuning.request_us[code] * NT_US;
	engine->ns_per_byte = self->run->tuning.kib_us[code] * NT_US / NT_KIB;
	nt_tokens_init(&engine->tokens, &self->tenancy, price_ns(engine, NT_ACCEL_MAX_BYTES));
	self->devices |= 1U << code;
	return 0;
}

/* A lane's buffers are its own, so a device's output never follows another tenant's. */
static int give_buffers(struct dispatcher *self, struct occupant *one)
{
	unsigned count = one->tenant->cores * NT_TENANT_CALLS;
	uint8_t *memory = nt_run_alloc(self->run, NT_MEMORY_DEVICE, count * OP_BYTES);

	for (unsigned i = 0; memory && i < count; i++)
		one->lanes[i / NT_TENANT_CALLS].ops[i % NT_TENANT_CALLS] = (struct nt_op){
			.room = CALL_ROOM_BYTES,
			.src = memory + i * OP_BYTES,
			.dst = memory + i * OP_BYTES + NT_ACCEL_MAX_BYTES,
		};
	return memory ? 0 : -ENOMEM;
}

int nt_engines_open(struct dispatcher *self)
{
	unsigned wanted = 0;
	int err = 0;

	for (unsigned i = 0; !err && i < self->tenancy.count; i++) {
		wanted |= self->tenancy.tenants[i].engines;
		if (self->tenancy.tenants[i].engines)
			err = give_buffers(self, &self->occupants[i]);
	}
	if (!err)
		err = nt_run_defer(self->run, close_queues, self);
	for (int code = 0; !err && code < NT_OPCODES; code++)
		if (wanted >> code & 1)
			err = open_engine(self, code);
	return err;
}

static bool may_start(struct dispatcher *self, struct lane *lane, struct engine *engine,
		      uint32_t len, uint64_t now_ns)
{
	struct tokens *tokens = &engine->tokens;
	enum purse *purse = &lane->purses[lane->started % NT_TENANT_CALLS];

	if (engine->in_flight == MAX_IN_FLIGHT)
		return false;
	if (!self->tenancy.isolates.accelerators)
		return true;
	if (tokens->refilled_ns != now_ns)
		nt_tokens_refill(tokens, now_ns);
	if (engine->last_caller != lane->owner)
		engine->shared_until_ns = now_ns + tokens->period_ns;
	engine->last_caller = lane->owner;
	*purse = nt_tokens_take(tokens, lane->owner->tenant->index, lane->core,
				price_ns(engine, len));
	/* Prices are cautious, which need not keep an engine idle that nobody else wants. */
	if (*purse || (!engine->in_flight && now_ns >= engine->shared_until_ns))
		return true;
	nt_wake_at(self->fabric, now_ns + tokens->period_ns / LOOKS_PER_PERIOD);
	return false;
}

/* False: it must wait. */
static bool start_job(struct dispatcher *self, struct lane *lane, uint64_t now_ns)
{
	struct job *job = &lane->ends.arena->jobs[lane->started % NT_TENANT_CALLS];
	struct nt_op *op = &lane->ops[lane->started % NT_TENANT_CALLS];
	uint32_t code = job->code, len = job->len;
	bool is_valid = code < NT_OPCODES &&
			(self->devices & lane->owner->tenant->engines) >> code & 1 && len &&
			len <= NT_ACCEL_MAX_BYTES;

	if (is_valid && !may_start(self, lane, &self->engines[code], len, now_ns))
		return false;
	lane->started++;
	op->code = code == NT_OP_NULL ? NT_OP_NULL : NT_OP_DEFLATE;
	op->status = -EINVAL;
	if (!is_valid)
		return true;
	op->code = code;
	op->len = len;
	memcpy((uint8_t *)op->src, job->input, len);
	nt_work(self->fabric, NT_WORK_COPY, len);

	int err = nt_queue_enqueue(self->engines[code].queue, op);

	op->busy = !err;
	op->status = err ? err : op->status;
	self->engines[code].in_flight += !err;
	lane->owner->calls += !err;
	return true;
}

static void finish_job(struct dispatcher *self, struct lane *lane)
{
	struct job *job = &lane->ends.arena->jobs[lane->finished % NT_TENANT_CALLS];
	enum purse purse = lane->purses[lane->finished % NT_TENANT_CALLS];
	const struct nt_op *op = &lane->ops[lane->finished++ % NT_TENANT_CALLS];
	uint32_t produced = op->status ? 0 : NT_MIN(op->produced, CALL_ROOM_BYTES);

	lane->has_news = true;
	if (op->code == NT_OP_NULL)
		return;
	job->status = op->status;
	job->produced = produced;
	memcpy(job->output, op->dst, produced);
	nt_work(self->fabric, NT_WORK_COPY, produced);

	/* Inflating costs by its output, of which one that failed may have made the most. */
	struct engine *engine = &self->engines[op->code];
	uint32_t plain_bytes = op->status ? CALL_ROOM_BYTES : produced;

	if (op->code == NT_OP_INFLATE && plain_bytes > op->len)
		nt_tokens_charge(&engine->tokens, lane->owner->tenant->index, purse,
				 (plain_bytes - op->len) * engine->ns_per_byte);
}

static bool has_job(const struct lane *lane)
{
	return lane->owner->tenant->engines && lane->started - lane->finished < NT_TENANT_CALLS &&
	       lane->started !=
		       atomic_load_explicit(&lane->ends.arena->submitted, memory_order_acquire);
}

static void step_engine(struct engine *engine)
{
	struct nt_op *done[MAX_IN_FLIGHT];

	engine->queue->submit(engine->queue);

	unsigned count = engine->queue->poll(engine->queue, done, MAX_IN_FLIGHT);

	engine->in_flight -= count;
	for (unsigned i = 0; i < count; i++)
		done[i]->busy = false;
}

/* One job starts in a step, since a software device does its work at once, on this core. */
int nt_engines_step(struct dispatcher *self)
{
	uint64_t now_ns = 0;
	int progress = NT_IDLE;

	for (unsigned tried = 0; tried < self->lane_count && !progress; tried++) {
		unsigned number = (self->next_caller + tried) % self->lane_count;

		if (!has_job(&self->lanes[number]))
			continue;
		now_ns = now_ns ? now_ns : nt_now_ns(self->fabric);
		if ((progress = start_job(self, &self->lanes[number], now_ns)))
			self->next_caller = number + 1;
	}
	for (unsigned bits = self->devices; bits; bits &= bits - 1)
		if (self->engines[__builtin_ctz(bits)].in_flight)
			step_engine(&self->engines[__builtin_ctz(bits)]);
	for (struct lane *lane = self->lanes; lane < self->lanes + self->lane_count; lane++)
		for (; lane->finished != lane->started &&
		       !lane->ops[lane->finished % NT_TENANT_CALLS].busy;
		     progress = NT_BUSY)
			finish_job(self, lane);
	return progress;
}

/* A cell's actors: the one that calls a tenant's handlers, or those that carry its messages. */
#include "half.h"

#define CALL_INSTRUCTIONS 60

typedef int (*packet_fn)(struct nt_actor *self, const struct nt_packet *packet);

bool nt_tenant_to_wire(struct nt_actor *self, unsigned class, const void *frame, uint32_t len)
{
	return nt_cell_to_wire(cell_of(self->fabric), class, frame, len);
}

bool nt_tenant_to_peer(struct nt_actor *self, const void *data, uint32_t len)
{
	struct cell *cell = cell_of(self->fabric);

	if (!cell->half->brief.tenant.has_host || len > NT_TENANT_PACKET_BYTES ||
	    !ring_put(&cell->ends.to_peer, data, len))
		return false;
	nt_work(self->fabric, NT_WORK_COPY, len);
	cell->has_news = true;
	return true;
}

static void run_in_software(struct nt_queue *queue, struct job *job)
{
	struct nt_op op = {job->code, job->len, CALL_ROOM_BYTES, job->input, .dst = job->output};
	struct nt_op *done;
	int err = nt_queue_enqueue(queue, &op);

	queue->submit(queue);
	queue->poll(queue, &done, 1);
	job->status = err ? err : op.status;
	job->produced = op.produced;
	job->code = NT_OP_NULL;
}

int nt_tenant_call(struct nt_actor *self, const struct nt_call *call)
{
	struct cell *cell = cell_of(self->fabric);
	struct job *job = &cell->ends.arena->jobs[cell->submitted % NT_TENANT_CALLS];

	if ((unsigned)call->code >= NT_OPCODES || self->fabric->role != NT_SOC ||
	    cell->half->app->actors || !(cell->half->brief.tenant.engines >> call->code & 1) ||
	    !call->len || call->len > NT_ACCEL_MAX_BYTES)
		return -EINVAL;
	if (cell->submitted - cell->delivered == NT_TENANT_CALLS)
		return -EAGAIN;
	job->code = call->code;
	job->len = call->len;
	memcpy(job->input, call->data, call->len);
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, CALL_INSTRUCTIONS);
	nt_work(self->fabric, NT_WORK_COPY, call->len);
	if (cell->software[call->code])
		run_in_software(cell->software[call->code], job);
	cell->calls[cell->submitted++ % NT_TENANT_CALLS] = *call;
	cell->blocking += call->blocks;
	cell->has_news = true;
	return 0;
}

static int deliver_result(struct nt_actor *self, struct cell *cell)
{
	const struct arena *arena = cell->ends.arena;

	if (cell->delivered == atomic_load_explicit(&arena->finished, memory_order_acquire))
		return NT_IDLE;

	const struct job *job = &arena->jobs[cell->delivered % NT_TENANT_CALLS];
	struct nt_call call = cell->calls[cell->delivered++ % NT_TENANT_CALLS];

	call.data = job->output;
	call.status = job->status;
	call.len = call.status ? 0 : job->produced;
	cell->blocking -= call.blocks;

	int err = cell->half->app->on_done ? cell->half->app->on_done(self, &call) : 0;

	return err < 0 ? err : NT_BUSY;
}

static int deliver_packets(struct nt_actor *self, struct ring_end *from, packet_fn handler)
{
	struct cell *cell = cell_of(self->fabric);
	struct nt_packet packet;
	uint64_t count = 0;

	for (; count < self->tuning->port_burst && !cell->blocking &&
	       cell->submitted - cell->delivered < NT_TENANT_CALLS && ring_peek(from, &packet);
	     count++) {
		nt_cell_consume(cell, from, packet.len);

		int err = handler ? handler(self, &packet) : 0;

		if (err < 0)
			return err;
	}
	return count ? NT_BUSY : NT_IDLE;
}

static int serve_card(struct nt_actor *self)
{
	struct cell *cell = cell_of(self->fabric);
	const struct nt_tenant_app *app = cell->half->app;
	int done = deliver_result(self, cell);
	int host = done < 0 ? done : deliver_packets(self, &cell->ends.from_peer, app->from_host);
	int wire = host < 0 ? host : deliver_packets(self, &cell->ends.from_wire, app->from_wire);
	int own = wire < 0 ? wire : app->poll && !cell->blocking ? app->poll(self) : NT_IDLE;

	return own < 0 ? own : done || host || wire || own ? NT_BUSY : NT_IDLE;
}

static int serve_host(struct nt_actor *self)
{
	struct cell *cell = cell_of(self->fabric);

	return deliver_packets(self, &cell->ends.from_peer, cell->half->app->from_card);
}

/* It stands in for an actor of the other half. */
static int pass_on(struct nt_actor *self, const struct nt_message *message)
{
	uint32_t len = (uint32_t)sizeof(*message) + message->len;

	if (len > NT_TENANT_PACKET_BYTES)
		return nt_fail(&self->fabric->error, -EMSGSIZE,
			       "a message of %u bytes is too long to cross", message->len);
	return nt_tenant_to_peer(self, message, len) ? 0 : -EAGAIN;
}

/* The messages come from the same tenant's pass_on(), and the runtime checks where they go. */
static int take_in(struct nt_actor *self)
{
	struct cell *cell = cell_of(self->fabric);
	struct nt_packet packet;
	uint64_t count = 0;

	for (; count < self->tuning->port_burst && ring_peek(&cell->ends.from_peer, &packet);
	     count++) {
		const struct nt_message *came = (const struct nt_message *)packet.data;
		struct nt_message *message = nt_message_new(self, came->to, came->len);

		if (!message)
			break;
		memcpy(message, came, sizeof(*came) + came->len);
		nt_message_send(self, message);
		nt_cell_consume(cell, &cell->ends.from_peer, packet.len);
	}
	return count ? NT_BUSY : NT_IDLE;
}

static int open_software(struct nt_run *run)
{
	struct cell *cell = cell_of(run->fabric);
	const struct brief *brief = &cell->half->brief;
	unsigned lacking = run->role == NT_SOC ? brief->tenant.engines & ~brief->devices : 0;
	int err = 0;

	for (int code = 0; !err && code < NT_OPCODES; code++) {
		const struct nt_queue_conf conf = {code, .site = NT_ON_CORE};

		if (lacking >> code & 1)
			err = nt_run_queue(run, &conf, &cell->software[code]);
	}
	return err;
}

int nt_gate_prepare(struct nt_run *run)
{
	const struct half *half = cell_of(run->fabric)->half;
	const struct nt_tenant_app *app = half->app;
	struct nt_actor_def *defs =
		nt_run_alloc(run, NT_MEMORY_PLAIN, (app->actor_count + 1) * sizeof(*defs));
	int err = defs ? open_software(run) : -ENOMEM;

	if (err)
		return err;
	for (unsigned id = 0; id < app->actor_count; id++) {
		defs[id] = app->actors[id];
		defs[id].movable = false;
		if (defs[id].side != run->role)
			defs[id] = (struct nt_actor_def){defs[id].name, run->role,
							 .on_message = pass_on};
		defs[id].vital = true;
	}
	defs[app->actor_count] = (struct nt_actor_def){
		half->brief.tenant.name,
		run->role,
		app->state_bytes,
		.init = app->init,
		.report = app->report,
		.poll = app->actors	      ? take_in
			: run->role == NT_SOC ? serve_card
					      : serve_host,
		.vital = true,
	};
	return nt_actors_prepare(run, defs, app->actor_count + 1);
}

/* Sends that the responder's cores send back. Each starts with its ticket. */
#include <string.h>

#include <nictune/rng.h>

#include "rdma.h"

#define DATAGRAM_TIMEOUT_NS (500 * NT_MS)
#define MAX_CONNS 512 /* of one of the responder's threads */

/* An echo may overtake its request's completion, so each end has twice the depth in buffers. */
struct end {
	struct nt_conn *conn;
	struct nt_op *receives, *sends;
	uint64_t sent, completed;
};

struct worker {
	struct nt_run *run;
	const struct rdma_shape *shape;
	unsigned end_count, first_polled, held_count;
	struct end ends[MAX_CONNS];
	struct nt_op *held[NT_LOAD_MAX_BATCH]; /* echoes between `reap` and `check` */
	uint8_t *pattern;
};

static int post(struct nt_queue *queue, struct nt_op *op, enum nt_opcode code)
{
	op->code = code;
	return op->status ? op->status : nt_queue_enqueue(queue, op);
}

/* With `pattern` they are sends, and otherwise receives. `user` is their end. */
static struct nt_op *make_ops(struct nt_run *run, const struct rdma_shape *shape, struct end *end,
			      uint8_t *data, const uint8_t *pattern)
{
	struct nt_op *ops = nt_run_alloc(run, NT_MEMORY_PLAIN, 2 * sizeof(*ops) * shape->depth);

	for (size_t i = 0; ops && i < 2 * (size_t)shape->depth; i++) {
		ops[i] = (struct nt_op){.len = shape->size, .hollow = shape->hollow, .user = end};
		ops[i].src = ops[i].dst =
			data + i * (shape->hollow ? NT_HOLLOW_BYTES : shape->stride);
		if (pattern && !shape->hollow)
			memcpy(ops[i].dst, pattern, shape->size);
		if (!pattern && post(&end->conn->receives, &ops[i], NT_OP_RECEIVE))
			return NULL;
	}
	end->conn->receives.submit(&end->conn->receives);
	return ops;
}

static int add_ends(struct worker *self, unsigned client, unsigned thread)
{
	const struct rdma_shape *shape = self->shape;
	size_t set_bytes = 2 * shape->stride * shape->depth, sets = self->pattern ? 2 : 1;
	uint8_t *data = nt_run_alloc(self->run, NT_MEMORY_NETWORK, shape->qps * sets * set_bytes);
	struct nt_conn *conns[RDMA_MAX_QPS];
	int err = data ? rdma_connect(self->run, shape, client, thread, 2 * shape->depth,
				      2 * shape->depth, conns)
		       : -ENOMEM;

	if (!err && self->end_count + shape->qps > MAX_CONNS)
		return nt_fail(self->run->error, -EINVAL,
			       "a thread echoes on at most %d connections", MAX_CONNS);
	for (size_t qp = 0; !err && qp < shape->qps; qp++, data += sets * set_bytes) {
		struct end *end = &self->ends[self->end_count++];

		end->conn = conns[qp];
		end->receives = make_ops(self->run, shape, end, data, NULL);
		if (self->pattern)
			end->sends =
				make_ops(self->run, shape, end, data + set_bytes, self->pattern);
		err = end->receives && (end->sends || !self->pattern) ? 0 : -ENOMEM;
	}
	return err;
}

static int reclaim(struct end *end)
{
	struct nt_op *done[NT_QUEUE_DEPTH];
	unsigned count = end->conn->requests.poll(&end->conn->requests, done, NT_QUEUE_DEPTH);

	end->completed += count;
	return count ? done[count - 1]->status : 0;
}

static int issue(void *context, const uint32_t *tickets, unsigned count)
{
	struct worker *self = context;
	unsigned taken = 0, ring = 2 * self->shape->depth;
	int err = 0;

	for (; !err && taken < count; taken++) {
		struct end *end = &self->ends[nt_ticket_slot(tickets[taken]) % self->end_count];
		struct nt_op *op = &end->sends[end->sent % ring];

		if (end->sent - end->completed == ring)
			break;
		memcpy(op->dst, &tickets[taken], sizeof(*tickets));
		err = post(&end->conn->requests, op, NT_OP_SEND);
		end->sent++;
	}
	for (struct end *end = self->ends; end < self->ends + self->end_count; end++)
		end->conn->requests.submit(&end->conn->requests);
	return err ? err : (int)taken;
}

static int reap(void *context, uint32_t *tickets, unsigned max)
{
	struct worker *self = context;
	unsigned count = 0;

	for (unsigned i = 0; i < self->end_count && count < max; i++) {
		struct end *end = &self->ends[self->first_polled];
		int err = reclaim(end);

		if (err)
			return err;
		count += end->conn->receives.poll(&end->conn->receives, self->held + count,
						  max - count);
		if (++self->first_polled == self->end_count)
			self->first_polled = 0;
	}
	for (unsigned i = 0; i < count; i++) {
		if (self->held[i]->status)
			return self->held[i]->status;
		memcpy(&tickets[i], self->held[i]->dst, sizeof(*tickets));
	}
	return (int)count;
}

static int check(void *context, const uint32_t *tickets, unsigned count, bool thorough)
{
	struct worker *self = context;
	size_t at = sizeof(*tickets),
	       len = thorough && !self->shape->hollow ? self->shape->size - at : 0;
	int err = 0;

	for (unsigned i = 0; !err && i < count; i++) {
		struct nt_op *op = self->held[i];

		if (op->produced != self->shape->size ||
		    memcmp(op->dst + at, self->pattern + at, len) != 0)
			return nt_fail(self->run->error, -EBADMSG, "an echo came back altered");
		err = post(&((struct end *)op->user)->conn->receives, op, NT_OP_RECEIVE);
	}
	for (struct end *end = self->ends; end < self->ends + self->end_count; end++)
		end->conn->receives.submit(&end->conn->receives);
	return err;
}

/* A buffer goes round: it is received into, sent from, and then a receive again. */
static int pass_on(struct nt_queue *from, struct nt_queue *to, enum nt_opcode code)
{
	struct nt_op *done[NT_QUEUE_DEPTH];
	unsigned count = from->poll(from, done, NT_QUEUE_DEPTH);
	int err = 0;

	for (unsigned i = 0; !err && i < count; i++)
		err = post(to, done[i], code);
	to->submit(to);
	return err ? err : count > 0;
}

static int respond(void *context)
{
	struct worker *self = context;
	int progress = NT_IDLE;

	for (struct end *end = self->ends; end < self->ends + self->end_count; end++) {
		int echoed = pass_on(&end->conn->receives, &end->conn->requests, NT_OP_SEND);
		int freed = pass_on(&end->conn->requests, &end->conn->receives, NT_OP_RECEIVE);

		if (echoed < 0 || freed < 0)
			return NT_MIN(echoed, freed);
		progress |= echoed | freed;
	}
	return progress;
}

static struct worker *new_worker(struct nt_run *run, const struct rdma_shape *shape)
{
	struct worker *self = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*self));

	if (self) {
		self->run = run;
		self->shape = shape;
	}
	return self;
}

static int add_requester(struct nt_run *run, const struct rdma_shape *shape, unsigned thread)
{
	struct nt_load_conf conf = rdma_load_conf(run, shape);
	struct worker *self = new_worker(run, shape);

	if (!self || !(self->pattern = nt_run_alloc(run, NT_MEMORY_PLAIN, shape->size)))
		return -ENOMEM;
	nt_fill_pattern(self->pattern, shape->size, run->seed);
	conf.lossy = conf.in_order = shape->transport == NT_DATAGRAM;
	conf.timeout_ns = conf.lossy ? DATAGRAM_TIMEOUT_NS : conf.timeout_ns;

	int err = add_ends(self, run->index, thread);

	return err ? err
		   : nt_run_load(run, &conf, &(struct nt_load_target){self, issue, reap, check},
				 (struct nt_load_units){.bytes = shape->size});
}

/* The requesters' threads are dealt out to as many of the responder's cores as there are. */
static int add_responder(struct nt_run *run, const struct rdma_shape *shape, unsigned index,
			 unsigned count)
{
	struct worker *self = new_worker(run, shape);
	int err = self ? 0 : -ENOMEM;

	for (unsigned n = shape->first_client * shape->threads + index;
	     !err && n < shape->clients * shape->threads; n += count)
		err = add_ends(self, n / shape->threads, n % shape->threads);
	return err ? err : nt_run_worker(run, respond, self, false);
}

int rdma_echo(struct nt_run *run, const struct rdma_shape *shape)
{
	bool requests = run->role == shape->requester;
	unsigned count = requests ? shape->threads
				  : NT_MIN(shape->clients * shape->threads, run->fabric->cores);
	int err = 0;

	for (unsigned i = 0; !err && i < count; i++)
		err = requests ? add_requester(run, shape, i) : add_responder(run, shape, i, count);
	return err;
}

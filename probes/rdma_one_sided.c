/*
 * Reads, writes and atomics at random places within `range` bytes of the responder's memory.
 *
 * The source holds the same bytes at every place, and the destination starts as zeros. So what was
 * moved can be verified after the run, and nothing is compared while requests are timed.
 */
#include <string.h>

#include <nictune/rng.h>

#include "rdma.h"

#define MAX_RANGE_BYTES (UINT64_C(1) << 36)
#define LOCAL_BYTES NT_MIB /* of a thread: larger requests share their buffers */
#define VERIFIED_BYTES NT_MIB
#define PATTERN_BYTES 4093 /* a prime, so that no misplaced packet or page matches */

/* Places for one request each, `stride` apart. */
struct places {
	const struct rdma_shape *shape;
	uint8_t *base;
	size_t count;
	uint8_t pattern[PATTERN_BYTES];
};

struct requester {
	struct nt_run *run;
	const struct rdma_shape *shape;
	struct nt_conn *conns[RDMA_MAX_QPS];
	struct nt_rng rng;
	size_t remote_places;
	unsigned first_polled;
	struct places local;
	struct nt_op ops[NT_LOAD_MAX_DEPTH]; /* by slot, whose connection is slot % qps */
	uint32_t tickets[NT_LOAD_MAX_DEPTH];
};

static void fill(const struct places *places)
{
	for (size_t place = 0; place < places->count; place++)
		for (size_t at = 0; at < places->shape->size; at += PATTERN_BYTES)
			memcpy(places->base + place * places->shape->stride + at, places->pattern,
			       NT_MIN(PATTERN_BYTES, places->shape->size - at));
}

/* A request may never have chosen a place, or be under way there. But the first chose place 0. */
static bool is_sound(const uint8_t *data, const uint8_t *pattern, size_t len, bool must_be_whole)
{
	unsigned wrong = 0;

	if (memcmp(data, pattern, len) == 0)
		return true;
	for (size_t i = 0; i < len; i++)
		wrong |= data[i] && data[i] != pattern[i];
	return !wrong && !must_be_whole;
}

static int verify(struct nt_run *run, void *arg)
{
	const struct places *places = arg;
	const struct rdma_shape *shape = places->shape;
	size_t count = NT_MIN(places->count, 1 + VERIFIED_BYTES / shape->stride);

	for (size_t place = 0; place < count; place++)
		for (size_t at = 0; at < shape->size; at += PATTERN_BYTES)
			if (!is_sound(places->base + place * shape->stride + at, places->pattern,
				      NT_MIN(PATTERN_BYTES, shape->size - at), place == 0))
				return nt_fail(run->error, -EBADMSG,
					       "a %s of %u B moved the wrong bytes",
					       nt_opcode_name(shape->code), shape->size);
	return 0;
}

static int verify_atomics(struct nt_run *run, void *arg)
{
	const struct places *places = arg;
	uint64_t sum = 0;

	for (size_t place = 0; place < places->count; place++)
		sum += *(const uint64_t *)(places->base + place * places->shape->stride);
	nt_run_metric(run, "atomic_sum", (double)sum);
	return sum ? 0 : nt_fail(run->error, -EBADMSG, "the atomics added nothing");
}

static int prepare_places(struct nt_run *run, struct places *places, bool is_source)
{
	if (places->shape->hollow)
		return 0;
	nt_fill_pattern(places->pattern, PATTERN_BYTES, run->seed);
	if (!is_source)
		return nt_run_on_finish(run, verify, places);
	fill(places);
	return 0;
}

static int issue(void *context, const uint32_t *tickets, unsigned count)
{
	struct requester *self = context;
	unsigned qps = self->shape->qps;

	for (unsigned i = 0; i < count; i++) {
		unsigned slot = nt_ticket_slot(tickets[i]);
		struct nt_queue *queue = &self->conns[slot % qps]->requests;

		self->tickets[slot] = tickets[i];
		if (nt_queue_enqueue(queue, &self->ops[slot]))
			return nt_fail(self->run->error, -EINVAL, "%s refused a %s", queue->driver,
				       nt_opcode_name(self->shape->code));
	}
	for (unsigned qp = 0; qp < qps; qp++)
		self->conns[qp]->requests.submit(&self->conns[qp]->requests);
	return (int)count;
}

static int reap(void *context, uint32_t *tickets, unsigned max)
{
	struct requester *self = context;
	struct nt_op *done[NT_LOAD_MAX_BATCH];
	unsigned count = 0;

	for (unsigned i = 0; i < self->shape->qps && count < max; i++) {
		struct nt_queue *queue = &self->conns[self->first_polled]->requests;

		count += queue->poll(queue, done + count, max - count);
		if (++self->first_polled == self->shape->qps)
			self->first_polled = 0;
	}
	for (unsigned i = 0; i < count; i++) {
		if (done[i]->status)
			return done[i]->status;
		tickets[i] = self->tickets[done[i] - self->ops];
		done[i]->offset =
			nt_rng_below(&self->rng, self->remote_places) * self->shape->stride;
	}
	return (int)count;
}

static void describe_ops(struct requester *self, const struct nt_region *region, size_t slots)
{
	const struct rdma_shape *shape = self->shape;

	for (size_t slot = 0; slot < slots; slot++) {
		uint8_t *buffer = self->local.base + slot % self->local.count * shape->stride;
		/* In order, the threads' first requests would all fall on one bank of memory. */
		size_t place = slot ? nt_rng_below(&self->rng, self->remote_places) : 0;

		self->ops[slot] = (struct nt_op){.code = shape->code,
						 .len = shape->size,
						 .src = buffer,
						 .dst = buffer,
						 .region = region,
						 .offset = place * shape->stride,
						 .operand = 1,
						 .hollow = shape->hollow};
	}
}

static int add_requester(struct nt_run *run, const struct rdma_shape *shape,
			 const struct nt_region *region, unsigned thread)
{
	struct nt_load_conf conf = rdma_load_conf(run, shape);
	struct requester *self = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*self));

	if (!self)
		return -ENOMEM;
	self->run = run;
	self->local.shape = self->shape = shape;
	self->rng.state = run->seed ^ (uint64_t)(run->index * NT_MAX_CORES + thread) << 32;
	self->remote_places = region->len / shape->stride;
	self->local.count = NT_MIN(conf.depth, NT_MAX(1, LOCAL_BYTES / shape->stride));
	self->local.base = nt_run_alloc(run, NT_MEMORY_NETWORK, self->local.count * shape->stride);
	if (!self->local.base)
		return -ENOMEM;
	describe_ops(self, region, conf.depth);

	int err = rdma_connect(run, shape, run->index, thread, shape->depth, 0, self->conns);

	if (!err && shape->code != NT_OP_ATOMIC)
		err = prepare_places(run, &self->local, shape->code == NT_OP_WRITE);
	return err ? err
		   : nt_run_load(run, &conf, &(struct nt_load_target){self, issue, reap, NULL},
				 (struct nt_load_units){.bytes = shape->size});
}

/* Its card does all the work, so it has no worker. */
static int prepare_responder(struct nt_run *run, const struct rdma_shape *shape,
			     const struct nt_region *region)
{
	struct places *places = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*places));
	struct nt_conn *conns[RDMA_MAX_QPS];
	int err = places ? 0 : -ENOMEM;

	for (unsigned n = shape->first_client * shape->threads;
	     !err && n < shape->clients * shape->threads; n++)
		err = rdma_connect(run, shape, n / shape->threads, n % shape->threads, 1, 0, conns);
	if (err)
		return err;
	*places = (struct places){shape, region->base, .count = region->len / shape->stride};
	return shape->code == NT_OP_ATOMIC ? nt_run_on_finish(run, verify_atomics, places)
					   : prepare_places(run, places, shape->code == NT_OP_READ);
}

int rdma_one_sided(struct nt_run *run, const struct rdma_shape *shape)
{
	size_t range_bytes = nt_run_number(run, "range", 1, MAX_RANGE_BYTES);
	size_t len = NT_MAX(1, range_bytes / shape->stride) * shape->stride;
	const struct nt_region *region;
	bool responds = run->role == shape->responder;
	int err = (responds ? nt_run_export : nt_run_import)(run, "rdma", len, &region);

	if (err || responds)
		return err ? err : prepare_responder(run, shape, region);
	for (unsigned thread = 0; !err && thread < shape->threads; thread++)
		err = add_requester(run, shape, region, thread);
	return err;
}

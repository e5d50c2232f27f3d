/* Queues to the DMA engine and the accelerators, and the price of the same work on a core. */
#include <stdlib.h>

#include "../core/core.h"
#include "sim.h"

#define CALL_INSTRUCTIONS 100

/* The software kernels do the work itself, through `inner`. */
struct sim_queue {
	struct nt_queue queue;
	struct sim_node *node;
	struct nt_queue *inner;
	struct nt_op_ring ring;
	uint64_t started, finished, last_ps;
	unsigned events, waiter;
	bool closed;
};

static int enqueue(struct nt_queue *queue, struct nt_op *op)
{
	int index = nt_op_ring_push(&((struct sim_queue *)queue)->ring, op);

	return NT_MIN(index, 0);
}

static void run_kernel(struct sim_queue *self, struct nt_op *op)
{
	const struct nt_region *region = op->region;
	struct nt_region mapped;

	if (nt_opcode_is_dma(op->code)) {
		mapped = (struct nt_region){sim_region_base(region), .len = region->len};
		op->region = &mapped;
	}
	self->inner->enqueue(self->inner, op);
	self->inner->submit(self->inner);
	self->inner->poll(self->inner, &op, 1);
	op->region = region;
}

static void finish_dma(struct sim_queue *self, struct nt_op *op)
{
	struct sim_node *owner = sim_owner_of(self->node->sim, op->region);

	op->status = owner ? 0 : -EIO;
	op->produced = op->len;
	if (!owner || op->hollow)
		return;
	run_kernel(self, op);
	if (op->code == NT_OP_DMA_WRITE)
		sim_wake_workers(&owner->fabric);
}

/* False if the queue is no more. */
static bool arrive(struct sim_queue *self)
{
	bool closed = self->closed;

	if (--self->events == 0 && closed)
		free(self);
	return !closed;
}

static void on_finished(void *object, uint64_t unused)
{
	struct sim_queue *self = object;

	if (!arrive(self))
		return;

	struct nt_op *op = self->ring.ops[self->finished++ % NT_QUEUE_DEPTH];

	if (nt_opcode_is_dma(op->code))
		finish_dma(self, op);
	sim_wake(self->node, self->waiter);
}

/* Inflating is priced by its output, so an accelerator's result is computed first. */
static uint32_t plain_bytes(const struct nt_op *op)
{
	return op->code == NT_OP_INFLATE && !op->status ? op->produced : op->len;
}

static uint64_t start(struct sim_queue *self, struct nt_op *op, bool is_first)
{
	if (!nt_opcode_is_dma(op->code)) {
		run_kernel(self, op);
		return sim_accelerate(self->node, op->code, plain_bytes(op), is_first);
	}

	struct sim_node *owner = sim_owner_of(self->node->sim, op->region);

	return sim_dma(&(struct sim_transfer){self->node, owner ? owner : self->node, op->code,
					      op->len, op->len, .offset = op->offset});
}

static void on_doorbell(void *object, uint64_t count)
{
	struct sim_queue *self = object;

	if (!arrive(self))
		return;
	for (uint64_t i = 0; i < count; i++) {
		uint64_t done_ps =
			start(self, self->ring.ops[self->started++ % NT_QUEUE_DEPTH], !i);

		self->last_ps = NT_MAX(self->last_ps, done_ps);
		self->events++;
		sim_schedule(self->node->sim, self->last_ps, on_finished, self, 0);
	}
}

static void submit_to_device(struct nt_queue *queue)
{
	struct sim_queue *self = (struct sim_queue *)queue;
	const struct sim_side *side = self->node->side;
	uint64_t count = self->ring.enqueued - self->ring.submitted;

	if (!count)
		return;
	self->ring.submitted += count;
	sim_spend(self->node, ps_of_ns((double)count * side->post_ns + side->mmio_ns));
	self->node->sim->active = true;
	self->events++;
	sim_schedule(self->node->sim, sim_clock_ps(self->node->sim), on_doorbell, self, count);
}

static void submit_to_core(struct nt_queue *queue)
{
	struct sim_queue *self = (struct sim_queue *)queue;
	const struct sim_side *side = self->node->side;

	for (; self->ring.submitted < self->ring.enqueued; self->finished++) {
		struct nt_op *op = self->ring.ops[self->ring.submitted++ % NT_QUEUE_DEPTH];

		run_kernel(self, op);
		if (op->code != NT_OP_NULL)
			sim_spend(self->node,
				  ps_of_ns(CALL_INSTRUCTIONS * side->instruction_ns) +
					  plain_bytes(op) *
						  ps_per_byte(side->engine_gbps[op->code]));
	}
}

static unsigned poll_queue(struct nt_queue *queue, struct nt_op **done, unsigned max)
{
	struct sim_queue *self = (struct sim_queue *)queue;
	unsigned count = (unsigned)NT_MIN(self->finished - self->ring.polled, max);

	self->waiter = sim_current_core(self->node->sim);
	self->node->sim->active |= count > 0;
	return nt_op_ring_pop(&self->ring, done, count);
}

/* What is in flight never happens, which leaves its buffers alone just as well. */
static void close_queue(struct nt_queue *queue)
{
	struct sim_queue *self = (struct sim_queue *)queue;

	self->inner->close(self->inner);
	self->closed = true;
	if (!self->events)
		free(self);
}

static int open_queue(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
		      void (*submit)(struct nt_queue *queue), struct nt_queue **out)
{
	struct sim_queue *self = calloc(1, sizeof(*self));
	int err = self ? nt_core_queue_open(fabric, conf, &self->inner) : -ENOMEM;

	if (err) {
		free(self);
		return err;
	}
	self->queue = (struct nt_queue){enqueue,     submit,	      poll_queue,
					close_queue, .driver = "sim", .max_pieces = 1};
	self->node = sim_node_of(fabric);
	self->waiter = SIM_NOBODY;
	*out = &self->queue;
	return 0;
}

int sim_device_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
		    struct nt_queue **out)
{
	const struct sim_card *card = &sim_node_of(fabric)->sim->card;
	bool is_dma = nt_opcode_is_dma(conf->code);

	if (fabric->role != NT_SOC ||
	    (is_dma ? card->dma.gbps : card->accelerators[conf->code].gbps) == 0)
		return -ENODEV;

	int err = open_queue(fabric, conf, submit_to_device, out);

	if (!err && is_dma) {
		(*out)->providers = 1U << NT_SIM;
		(*out)->max_bytes = (uint32_t)card->dma.max_bytes;
		(*out)->max_pieces = (unsigned)NT_MIN(card->dma.max_pieces, NT_MAX_GATHER);
	}
	return err;
}

/* No node shares memory, so a core's DMA queue reaches no region. */
int sim_core_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf, struct nt_queue **out)
{
	int err = open_queue(fabric, conf, submit_to_core, out);

	if (!err)
		(*out)->driver = "sim_core";
	return err;
}

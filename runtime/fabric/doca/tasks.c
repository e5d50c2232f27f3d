/*
 * The data path: operations become tasks, and come back in order however the tasks end.
 *
 * A failed task may stop its context, which then fails all the others. The first failure is its
 * operation's. The operations behind the rest wait, and run again once the context has restarted.
 * So every restart ends at least one operation, and bad input harms no other.
 */
#include "queue.h"

static struct nt_doca_slot *slot_at(struct nt_doca_queue *self, uint64_t position)
{
	return &self->slots[position % NT_QUEUE_DEPTH];
}

static struct nt_doca_span local_span(const struct nt_doca_queue *self, const uint8_t *data,
				      uint32_t len, const struct nt_op *op, unsigned *hint)
{
	uint32_t pieces = nt_opcode_is_dma(op->code) ? NT_MAX(op->pieces, 1) : 1;
	size_t extent = (size_t)(pieces - 1) * op->stride + len / pieces;

	return (struct nt_doca_span){
		.memory = nt_provider_handle(self->doca->fabric, NT_DOCA, data, extent, hint),
		.address = (uintptr_t)data,
		.piece_bytes = len / pieces,
		.pieces = pieces,
		.stride = op->stride,
	};
}

static struct nt_doca_span remote_span(const struct nt_op *op)
{
	return (struct nt_doca_span){.memory = op->region->handles[NT_DOCA],
				     .address = op->region->address + op->offset,
				     .piece_bytes = op->len,
				     .pieces = 1};
}

/* The size limit holds for a destination too, however little of it is filled. */
static uint32_t output_bytes(const struct nt_queue *queue, const struct nt_op *op)
{
	switch (op->code) {
	case NT_OP_AES_GCM:
		return op->len + NT_AES_TAG_BYTES;
	case NT_OP_SHA256:
		return NT_SHA256_BYTES;
	case NT_OP_DMA_READ:
		return op->len;
	default:
		return NT_MIN(op->room, queue->max_bytes);
	}
}

static int enqueue(struct nt_queue *queue, struct nt_op *op)
{
	struct nt_doca_queue *self = (struct nt_doca_queue *)queue;
	struct nt_doca_slot *slot = slot_at(self, self->ring.enqueued);

	if (nt_op_ring_full(&self->ring))
		return -EAGAIN;
	*slot = (struct nt_doca_slot){self, op, .stage = NT_DOCA_WAITING};
	slot->src = op->code == NT_OP_DMA_READ
			    ? remote_span(op)
			    : local_span(self, op->src, op->len, op, &self->src_hint);
	slot->dst = op->code == NT_OP_DMA_WRITE ? remote_span(op)
						: local_span(self, op->dst, output_bytes(queue, op),
							     op, &self->dst_hint);
	if (!slot->src.memory || !slot->dst.memory)
		return nt_fail(&self->doca->fabric->error, -EINVAL, "%s cannot reach a buffer: %s",
			       queue->driver,
			       self->doca->refusal[0] ? self->doca->refusal
						      : "it is not device memory");
	nt_op_ring_push(&self->ring, op);
	return 0;
}

/* A context cannot stop while it has a task out, nor an mmap go while it has a buffer out. */
static void release(struct nt_doca_slot *slot)
{
	if (slot->task) {
		doca_task_free(slot->task);
		slot->queue->task_count--;
	}
	slot->task = NULL;
	slot->stage = NT_DOCA_WAITING;
	nt_doca_span_release(&slot->src);
	nt_doca_span_release(&slot->dst);
}

static void conclude(struct nt_doca_slot *slot, int status, size_t produced)
{
	release(slot);
	slot->op->status = status;
	slot->op->produced = (uint32_t)produced;
	slot->stage = NT_DOCA_OVER;
}

static void blame(struct nt_doca_slot *slot, int status)
{
	conclude(slot, status, 0);
	slot->queue->troubled = true;
	slot->queue->recovery_deadline_ns =
		nt_now_ns(slot->queue->doca->fabric) + NT_DOCA_TIMEOUT_NS;
}

/* DOCA documents no status for a full destination. Deflate has no bad input, so there it shows. */
static int likely_cause(const struct nt_doca_slot *slot)
{
	const struct nt_op *op = slot->op;

	return op->code == NT_OP_DEFLATE && slot->dst.piece_bytes < NT_ACCEL_ROOM(op->len) ? -ENOSPC
											   : -EIO;
}

void nt_doca_task_ended(union doca_data data)
{
	struct nt_doca_slot *slot = data.ptr;
	struct nt_doca_queue *self = slot->queue;
	size_t produced = slot->op->len;

	if (doca_task_get_status(slot->task) == DOCA_SUCCESS) {
		if (!nt_opcode_is_dma(slot->op->code))
			doca_buf_get_data_len(slot->dst.list, &produced);
		conclude(slot, 0, produced);
	} else if (self->troubled && nt_doca_context_state(self) != DOCA_CTX_STATE_RUNNING) {
		release(slot);
	} else {
		blame(slot, likely_cause(slot));
	}
}

static bool make_task(struct nt_doca_queue *self, struct nt_doca_slot *slot)
{
	if (nt_doca_span_describe(&slot->src, self->inventory, true) ||
	    nt_doca_span_describe(&slot->dst, self->inventory, false) ||
	    self->engine->make_task(slot)) {
		blame(slot, -EIO);
		return false;
	}
	slot->stage = NT_DOCA_STARTED;
	self->task_count++;
	return true;
}

/* Only the last task rings the doorbell. If one is refused, stopping gets the earlier ones back. */
static void submit_batch(struct nt_doca_queue *self, struct nt_doca_slot **batch, unsigned count)
{
	unsigned taken = 0;

	while (taken < count &&
	       !doca_task_submit_ex(batch[taken]->task, taken + 1 < count
								? DOCA_TASK_SUBMIT_FLAG_NONE
								: DOCA_TASK_SUBMIT_FLAG_FLUSH))
		taken++;
	if (taken == count)
		return;
	blame(batch[taken], -EIO);
	while (++taken < count)
		release(batch[taken]);
	if (nt_doca_context_state(self) == DOCA_CTX_STATE_RUNNING)
		doca_ctx_stop(self->ctx);
}

static void start_waiting(struct nt_doca_queue *self)
{
	struct nt_doca_slot *batch[NT_QUEUE_DEPTH];
	unsigned count = 0;

	while (self->next < self->ring.submitted && self->task_count < self->max_tasks &&
	       !self->troubled) {
		struct nt_doca_slot *slot = slot_at(self, self->next++);

		if (slot->stage != NT_DOCA_WAITING)
			continue;
		if (self->broken)
			conclude(slot, -EIO, 0);
		else if (make_task(self, slot))
			batch[count++] = slot;
	}
	submit_batch(self, batch, count);
}

static void submit(struct nt_queue *queue)
{
	struct nt_doca_queue *self = (struct nt_doca_queue *)queue;

	self->ring.submitted = self->ring.enqueued;
	start_waiting(self);
}

/* While the device has a task, it may yet touch the buffers, so there is no giving up on those. */
static void recover(struct nt_doca_queue *self)
{
	enum doca_ctx_states state = nt_doca_context_state(self);

	if (state == DOCA_CTX_STATE_IDLE) {
		self->broken = nt_doca_context_start(self) != DOCA_SUCCESS;
	} else if (state != DOCA_CTX_STATE_RUNNING) {
		if (self->task_count || nt_now_ns(self->doca->fabric) < self->recovery_deadline_ns)
			return;
		self->broken = true;
	}
	self->troubled = false;
	self->next = self->ring.polled;
}

static unsigned poll_queue(struct nt_queue *queue, struct nt_op **done, unsigned max)
{
	struct nt_doca_queue *self = (struct nt_doca_queue *)queue;
	struct nt_op_ring *ring = &self->ring;
	unsigned count = 0;

	for (unsigned i = 0; i < NT_QUEUE_DEPTH && (self->task_count || self->troubled); i++)
		if (!doca_pe_progress(self->pe))
			break;
	if (self->troubled)
		recover(self);
	start_waiting(self);
	while (count < max && ring->polled + count < ring->submitted &&
	       slot_at(self, ring->polled + count)->stage == NT_DOCA_OVER)
		count++;
	nt_op_ring_pop(ring, done, count);
	self->next = NT_MAX(self->next, ring->polled);
	return count;
}

void nt_doca_tasks_init(struct nt_doca_queue *self)
{
	self->queue.enqueue = enqueue;
	self->queue.submit = submit;
	self->queue.poll = poll_queue;
}

#include <rte_malloc.h>

#include "lookaside.h"

#define SLOTS_AHEAD 4
#define REQUEST_LINES 2

/* The mbuf only describes the caller's buffer. It belongs to no pool, and nothing frees it. */
static void point_at(struct rte_mbuf *mbuf, const uint8_t *data, uint32_t len)
{
	mbuf->buf_addr = (void *)data;
	rte_mbuf_iova_set(mbuf, (uintptr_t)data);
	mbuf->buf_len = mbuf->data_len = (uint16_t)len;
	mbuf->pkt_len = len;
	mbuf->nb_segs = 1;
}

static int lookaside_enqueue(struct nt_queue *queue, struct nt_op *op)
{
	struct nt_lookaside *self = (struct nt_lookaside *)queue;
	int slot = nt_op_ring_push(&self->ring, op);

	if (slot < 0)
		return slot;

	/* A lap of the slots is more than the first cache holds. */
	unsigned later = (slot + SLOTS_AHEAD) % NT_QUEUE_DEPTH;

	for (size_t line = 0; line < REQUEST_LINES; line++)
		rte_prefetch0((uint8_t *)self->requests[later] + line * RTE_CACHE_LINE_MIN_SIZE);
	rte_prefetch0(&self->dst[later]);
	if (!nt_tag_bytes(op->code) || op->src != op->dst)
		point_at(&self->src[slot], op->src, op->len);
	point_at(&self->dst[slot], op->dst, op->room);
	self->describe(self, (unsigned)slot, op);
	return 0;
}

static void lookaside_submit(struct nt_queue *queue)
{
	struct nt_lookaside *self = (struct nt_lookaside *)queue;
	struct nt_op_ring *ring = &self->ring;

	while (ring->submitted < ring->enqueued) {
		unsigned first = ring->submitted % NT_QUEUE_DEPTH;
		uint64_t count = NT_MIN(ring->enqueued - ring->submitted, NT_QUEUE_DEPTH - first);
		uint16_t accepted = self->push(self->id, &self->requests[first], (uint16_t)count);

		ring->submitted += accepted;
		self->push_again = accepted < count;
		if (self->push_again)
			break;
	}
}

static unsigned lookaside_poll(struct nt_queue *queue, struct nt_op **done, unsigned max)
{
	struct nt_lookaside *self = (struct nt_lookaside *)queue;
	void *requests[NT_QUEUE_DEPTH];
	unsigned count = self->pull(self->id, requests, (uint16_t)NT_MIN(max, NT_QUEUE_DEPTH));

	nt_op_ring_pop(&self->ring, done, count);
	for (unsigned i = 0; i < count; i++)
		self->conclude(requests[i], done[i]);
	if (self->push_again)
		lookaside_submit(queue);
	return count;
}

void nt_lookaside_init(struct nt_lookaside *self, const char *driver, uint8_t id, bool *taken)
{
	self->queue.enqueue = lookaside_enqueue;
	self->queue.submit = lookaside_submit;
	self->queue.poll = lookaside_poll;
	self->queue.driver = driver;
	self->queue.max_pieces = 1;
	self->id = id;
	self->taken = taken;
	*taken = true;
}

void nt_lookaside_free(struct nt_lookaside *self)
{
	*self->taken = false;
	rte_mempool_free(self->request_pool);
	rte_free(self);
}

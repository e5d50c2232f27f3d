/* The data path: work requests out, completions in. */
#include <stddef.h>
#include <string.h>

#include "verbs.h"

#define POLL_BURST 32

static const enum ibv_wr_opcode opcodes[NT_OPCODES] = {
	[NT_OP_READ] = IBV_WR_RDMA_READ,
	[NT_OP_DMA_READ] = IBV_WR_RDMA_READ,
	[NT_OP_WRITE] = IBV_WR_RDMA_WRITE,
	[NT_OP_DMA_WRITE] = IBV_WR_RDMA_WRITE,
	[NT_OP_ATOMIC] = IBV_WR_ATOMIC_FETCH_AND_ADD,
	[NT_OP_SWAP] = IBV_WR_ATOMIC_CMP_AND_SWP,
	[NT_OP_SEND] = IBV_WR_SEND,
};

static struct nt_verbs_conn *of_requests(struct nt_queue *queue)
{
	return (struct nt_verbs_conn *)queue;
}

static struct nt_verbs_conn *of_receives(struct nt_queue *queue)
{
	return (struct nt_verbs_conn *)((char *)queue - offsetof(struct nt_conn, receives));
}

static bool is_full(const struct nt_verbs_lane *lane)
{
	return lane->ring.enqueued - lane->ring.polled >= lane->depth;
}

static bool describe_buffer(const struct nt_verbs_conn *self, struct nt_verbs_lane *lane,
			    const void *data, uint32_t len, struct ibv_sge *piece)
{
	const struct nt_verbs_memory *memory =
		nt_provider_handle(self->verbs->fabric, NT_VERBS, data, len, &lane->hint);

	*piece = (struct ibv_sge){(uintptr_t)data, len, memory ? memory->key : 0};
	return memory;
}

static void aim(const struct nt_verbs_conn *self, const struct nt_op *op, struct ibv_send_wr *wr)
{
	if (op->code == NT_OP_SEND) {
		wr->wr.ud.ah = self->ah;
		wr->wr.ud.remote_qpn = self->peer_qpn;
		wr->wr.ud.remote_qkey = self->peer_qkey;
		return;
	}

	uint64_t address = op->region->address + op->offset;
	uint32_t key = ((const struct nt_verbs_memory *)op->region->handles[NT_VERBS])->key;

	if (op->code == NT_OP_ATOMIC || op->code == NT_OP_SWAP) {
		wr->wr.atomic.remote_addr = address;
		wr->wr.atomic.rkey = key;
		wr->wr.atomic.compare_add = op->code == NT_OP_SWAP ? op->expected : op->operand;
		wr->wr.atomic.swap = op->operand;
	} else {
		wr->wr.rdma.remote_addr = address;
		wr->wr.rdma.rkey = key;
	}
}

static int enqueue_request(struct nt_queue *queue, struct nt_op *op)
{
	struct nt_verbs_conn *self = of_requests(queue);
	size_t index = self->out.ring.enqueued % NT_QUEUE_DEPTH;
	struct ibv_send_wr *wr = &self->sends[index];
	bool sends_data = nt_opcode_sends_data(op->code);
	bool inlined = sends_data && op->len <= self->inline_bytes;

	if (is_full(&self->out))
		return -EAGAIN;
	if (!self->connected || !describe_buffer(self, &self->out, sends_data ? op->src : op->dst,
						 op->len, self->out.pieces[index]))
		return -EINVAL;
	wr->wr_id = self->out.ring.enqueued;
	wr->opcode = opcodes[op->code];
	wr->num_sge = op->len > 0; /* a piece of length 0 means 2 GiB to some devices */
	wr->send_flags = inlined ? IBV_SEND_INLINE : 0;
	aim(self, op, wr);
	op->status = 0;
	op->produced = op->len;
	self->conn.stats.inlined += inlined;
	nt_op_ring_push(&self->out.ring, op);
	return 0;
}

/* Stops the queue pair, so that it touches no buffer any more. */
static void break_conn(struct nt_verbs_conn *self, int code)
{
	self->broken = true;
	ibv_modify_qp(self->qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
	if (!self->conf.error)
		atomic_store(&self->verbs->fabric->fault, code);
}

static void refuse_post(struct nt_verbs_conn *self, int code)
{
	nt_error_set(nt_conn_error(self->verbs->fabric, &self->conf),
		     "%s refused work for the %s: %s", self->verbs->name,
		     nt_role_name(self->conf.peer), strerror(code));
	break_conn(self, -EIO);
}

static void choose_signal(struct nt_verbs_conn *self, struct ibv_send_wr *wr, bool is_last)
{
	if (!nt_should_signal(&self->signalling, wr->sg_list->length, is_last))
		return;
	wr->send_flags |= IBV_SEND_SIGNALED;
	self->conn.stats.signalled++;
}

static void submit_requests(struct nt_queue *queue)
{
	struct nt_verbs_conn *self = of_requests(queue);
	struct nt_op_ring *ring = &self->out.ring;

	while (ring->submitted < ring->enqueued && !self->broken) {
		uint64_t end = NT_MIN(ring->enqueued, ring->submitted + self->conf.doorbell_batch);
		struct ibv_send_wr *first = &self->sends[ring->submitted % NT_QUEUE_DEPTH], *bad;

		for (uint64_t n = ring->submitted; n < end; n++) {
			struct ibv_send_wr *wr = &self->sends[n % NT_QUEUE_DEPTH];

			wr->next = n + 1 < end ? &self->sends[(n + 1) % NT_QUEUE_DEPTH] : NULL;
			choose_signal(self, wr, n + 1 == ring->enqueued);
		}

		int code = ibv_post_send(self->qp, first, &bad);

		self->conn.stats.doorbells++;
		self->conn.stats.requests += end - ring->submitted;
		ring->submitted = end;
		if (code)
			refuse_post(self, code);
	}
}

static int enqueue_receive(struct nt_queue *queue, struct nt_op *op)
{
	struct nt_verbs_conn *self = of_receives(queue);
	size_t index = self->in.ring.enqueued % NT_QUEUE_DEPTH;
	struct ibv_recv_wr *wr = &self->receives[index];

	if (is_full(&self->in))
		return -EAGAIN;
	if (!describe_buffer(self, &self->in, op->dst, op->len, &wr->sg_list[wr->num_sge - 1]))
		return -EINVAL;
	wr->wr_id = self->in.ring.enqueued;
	op->status = 0;
	nt_op_ring_push(&self->in.ring, op);
	return 0;
}

static void submit_receives(struct nt_queue *queue)
{
	struct nt_verbs_conn *self = of_receives(queue);
	struct nt_op_ring *ring = &self->in.ring;
	struct ibv_recv_wr *first = &self->receives[ring->submitted % NT_QUEUE_DEPTH], *bad;

	if (ring->submitted == ring->enqueued || self->broken)
		return;
	for (uint64_t n = ring->submitted; n < ring->enqueued; n++)
		self->receives[n % NT_QUEUE_DEPTH].next =
			n + 1 < ring->enqueued ? &self->receives[(n + 1) % NT_QUEUE_DEPTH] : NULL;
	ring->submitted = ring->enqueued;

	int code = ibv_post_recv(self->qp, first, &bad);

	if (code)
		refuse_post(self, code);
}

static void explain(struct nt_verbs_conn *self, struct nt_op *op, const struct ibv_wc *wc)
{
	struct nt_verbs_cause cause = nt_verbs_decode(wc->status);

	op->status = cause.code;
	nt_error_set(nt_conn_error(self->verbs->fabric, &self->conf),
		     "%s of %u B with the %s at %s failed on %s (%s, vendor code %#x): %s",
		     nt_opcode_name(op->code), op->len, nt_role_name(self->conf.peer),
		     self->peer_address, self->verbs->name, ibv_wc_status_str(wc->status),
		     wc->vendor_err, cause.words);
	break_conn(self, cause.code);
}

/* A failed request makes a completion even if it was not signalled. */
static int read_completions(struct nt_verbs_conn *self, struct nt_verbs_lane *lane)
{
	struct ibv_wc wcs[POLL_BURST];
	uint32_t header_bytes = self->conf.transport == NT_DATAGRAM ? NT_VERBS_GRH_BYTES : 0;
	int count = ibv_poll_cq(lane->cq, POLL_BURST, wcs);

	if (count < 0)
		refuse_post(self, EIO);
	for (int i = 0; i < count; i++) {
		struct nt_op *op = lane->ring.ops[wcs[i].wr_id % NT_QUEUE_DEPTH];

		if (wcs[i].status != IBV_WC_SUCCESS && self->broken)
			return 0;
		if (wcs[i].status != IBV_WC_SUCCESS)
			explain(self, op, &wcs[i]);
		else if (lane == &self->in)
			op->produced = wcs[i].byte_len - header_bytes;
		lane->finished = wcs[i].wr_id + 1;
	}
	return count;
}

/* A failed request flushes the receives, and it is the one that has the cause. */
static void blame_requests_first(struct nt_verbs_conn *self)
{
	while (self->out.finished < self->out.ring.submitted && !self->broken &&
	       read_completions(self, &self->out) > 0)
		continue;
}

static unsigned poll_lane(struct nt_verbs_conn *self, struct nt_verbs_lane *lane,
			  struct nt_op **done, unsigned max)
{
	struct nt_op_ring *ring = &lane->ring;

	if (lane->finished < ring->submitted && lane->finished - ring->polled < max &&
	    !self->broken)
		read_completions(self, lane);
	for (; self->broken && lane->finished < ring->enqueued; lane->finished++)
		ring->ops[lane->finished % NT_QUEUE_DEPTH]->status = -ECANCELED;
	return nt_op_ring_pop(ring, done, (unsigned)NT_MIN(lane->finished - ring->polled, max));
}

static unsigned poll_requests(struct nt_queue *queue, struct nt_op **done, unsigned max)
{
	return poll_lane(of_requests(queue), &of_requests(queue)->out, done, max);
}

static unsigned poll_receives(struct nt_queue *queue, struct nt_op **done, unsigned max)
{
	struct nt_verbs_conn *self = of_receives(queue);

	blame_requests_first(self);
	return poll_lane(self, &self->in, done, max);
}

void nt_verbs_queues_init(struct nt_verbs_conn *self)
{
	const struct nt_verbs *verbs = self->verbs;
	bool reliable = self->conf.transport == NT_RELIABLE;

	self->conn.requests = (struct nt_queue){
		enqueue_request,
		submit_requests,
		poll_requests,
		.driver = verbs->driver,
		.code = reliable ? NT_OP_READ : NT_OP_SEND,
		.max_pieces = 1,
		.max_bytes = reliable ? verbs->port.max_msg_sz : self->conn.mtu_bytes,
		.providers = 1U << NT_VERBS,
	};
	self->conn.receives = (struct nt_queue){enqueue_receive, submit_receives, poll_receives,
						.driver = verbs->driver, .code = NT_OP_RECEIVE};
	for (size_t i = 0; i < NT_QUEUE_DEPTH; i++) {
		self->sends[i] = (struct ibv_send_wr){.sg_list = self->out.pieces[i], .num_sge = 1};
		self->receives[i] = (struct ibv_recv_wr){.sg_list = self->in.pieces[i],
							 .num_sge = reliable ? 1 : 2};
		if (!reliable)
			describe_buffer(self, &self->in,
					self->headers + i * NT_VERBS_HEADERS_BYTES / NT_QUEUE_DEPTH,
					NT_VERBS_GRH_BYTES, self->in.pieces[i]);
	}
}

/* A simulated connection, as the cores see it. */
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#include "conn.h"

static struct sim_conn *of_receives(struct nt_queue *queue)
{
	return (struct sim_conn *)((char *)queue - offsetof(struct nt_conn, receives));
}

static bool is_registered(struct sim_conn *self, const void *data, uint32_t len)
{
	return nt_provider_handle(&self->node->fabric, NT_SIM, data, len, &self->hint);
}

static int enqueue_request(struct nt_queue *queue, struct nt_op *op)
{
	struct sim_conn *self = (struct sim_conn *)queue;
	bool sends_data = nt_opcode_sends_data(op->code);

	if (self->out.enqueued - self->out.polled >= self->conf.depth)
		return -EAGAIN;
	if (!self->peer_node || !is_registered(self, sends_data ? op->src : op->dst, op->len))
		return -EINVAL;
	op->status = 0;
	op->produced = op->len;
	self->conn.stats.inlined += sends_data && op->len <= self->node->sim->card.nic.inline_bytes;
	nt_op_ring_push(&self->out, op);
	return 0;
}

static void submit_requests(struct nt_queue *queue)
{
	struct sim_conn *self = (struct sim_conn *)queue;
	const struct sim_side *side = self->node->side;
	struct nt_op_ring *ring = &self->out;
	struct nt_signalling signalling = {0};

	while (ring->submitted < ring->enqueued && !self->broken) {
		unsigned count = (unsigned)NT_MIN(ring->enqueued - ring->submitted,
						  self->conf.doorbell_batch);

		for (unsigned i = 0; i < count; i++) {
			size_t index = ring->submitted++ % NT_QUEUE_DEPTH;

			self->signalled[index] =
				nt_should_signal(&signalling, ring->ops[index]->len,
						 ring->submitted == ring->enqueued);
			self->conn.stats.signalled += self->signalled[index];
		}
		sim_spend(self->node, ps_of_ns(count * side->post_ns + side->mmio_ns));
		sim_conn_ring(self, count);
		self->node->sim->active = true;
		self->conn.stats.doorbells++;
		self->conn.stats.requests += count;
	}
}

static int enqueue_receive(struct nt_queue *queue, struct nt_op *op)
{
	struct sim_conn *self = of_receives(queue);

	if (self->in.enqueued - self->in.polled >= self->conf.receives)
		return -EAGAIN;
	if (!is_registered(self, op->dst, op->len))
		return -EINVAL;
	op->status = 0;
	nt_op_ring_push(&self->in, op);
	return 0;
}

static void submit_receives(struct nt_queue *queue)
{
	struct sim_conn *self = of_receives(queue);

	if (self->in.submitted == self->in.enqueued)
		return;
	self->in.submitted = self->in.enqueued;
	sim_conn_receives_posted(self);
}

static unsigned collect(struct sim_conn *self, struct nt_op_ring *ring, uint64_t *finished,
			struct nt_op **done, unsigned max)
{
	for (; self->broken && *finished < ring->enqueued; ++*finished)
		ring->ops[*finished % NT_QUEUE_DEPTH]->status = -ECANCELED;

	unsigned count = (unsigned)NT_MIN(*finished - ring->polled, max);

	self->waiter = sim_current_core(self->node->sim);
	self->node->sim->active |= count > 0;
	return nt_op_ring_pop(ring, done, count);
}

static unsigned poll_requests(struct nt_queue *queue, struct nt_op **done, unsigned max)
{
	struct sim_conn *self = (struct sim_conn *)queue;

	return collect(self, &self->out, &self->finished, done, max);
}

/* A message's cost includes posting its receive again. */
static unsigned poll_receives(struct nt_queue *queue, struct nt_op **done, unsigned max)
{
	struct sim_conn *self = of_receives(queue);
	unsigned count = collect(self, &self->in, &self->received, done, max);
	const struct sim_side *side = self->node->side;

	sim_spend(self->node, count * ps_of_ns(side->receive_ns));
	for (unsigned i = 0; side->receive_gbps > 0 && i < count; i++)
		sim_spend(self->node, done[i]->produced * ps_per_byte(side->receive_gbps));
	return count;
}

static int conn_connect(struct nt_conn *conn)
{
	struct sim_conn *self = (struct sim_conn *)conn;
	char name[NT_OFFER_NAME_BYTES];
	json_t *offer = nt_offered(&self->node->fabric,
				   nt_conn_offer_name(name, self->name, !self->conf.accepts));
	const struct sim_conn *peer =
		sim_table_get(&self->node->sim->conns, (uint64_t)json_integer_value(offer));

	if (!peer)
		return nt_fail(&self->node->fabric.error, -EPROTO, "the %s offers no connection %s",
			       nt_role_name(self->conf.peer), self->name);
	self->peer_number = peer->number;
	self->peer_node = peer->node;
	return 0;
}

static void conn_close(struct nt_conn *conn)
{
	struct sim_conn *self = (struct sim_conn *)conn;

	sim_table_remove(&self->node->sim->conns, self->number);
	self->closed = true;
	if (!self->events)
		free(self);
}

static struct nt_conn describe(const struct sim_card *card, bool reliable)
{
	return (struct nt_conn){
		.requests = {enqueue_request, submit_requests, poll_requests, .driver = "sim",
			     .code = reliable ? NT_OP_READ : NT_OP_SEND, .max_pieces = 1,
			     .max_bytes = (uint32_t)(reliable ? card->nic.max_message_bytes
							      : card->network.mtu_bytes),
			     .providers = 1U << NT_SIM},
		.receives = {enqueue_receive, submit_receives, poll_receives, .driver = "sim",
			     .code = NT_OP_RECEIVE},
		.connect = conn_connect,
		.close = conn_close,
		.mtu_bytes = (uint32_t)card->network.mtu_bytes,
		.outstanding_reads = (unsigned)card->nic.outstanding_reads,
		.link = "ethernet",
		.has_atomics = true,
	};
}

int sim_conn_open(struct nt_fabric *fabric, const struct nt_conn_conf *conf, struct nt_conn **out)
{
	struct sim_node *node = sim_node_of(fabric);
	struct sim_conn *self = calloc(1, sizeof(*self));
	char name[NT_OFFER_NAME_BYTES];

	if (!self || !(self->number = sim_table_add(&node->sim->conns, self))) {
		free(self);
		return -ENOMEM;
	}
	self->conn = describe(&node->sim->card, conf->transport == NT_RELIABLE);
	self->node = node;
	self->conf = *conf;
	self->waiter = SIM_NOBODY;
	snprintf(self->name, sizeof(self->name), "%s", conf->name);
	nt_offer(fabric, nt_conn_offer_name(name, self->name, conf->accepts),
		 json_integer((json_int_t)self->number));
	*out = &self->conn;
	return 0;
}

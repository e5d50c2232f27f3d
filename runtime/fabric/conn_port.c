/* A packet port over a connection, for nodes between which DPDK has none. */
#include "backend.h"

/* Enough for full queues both ways, and for what an actor holds back. */
#define BUFFERS (4 * NT_QUEUE_DEPTH)
#define BUFFER_BYTES NT_ROUND_UP(NT_MAX_FRAME_BYTES, 128)

/* A packet's handle is the operation that carries its buffer. */
struct conn_port {
	struct nt_port port;
	struct nt_fabric *fabric;
	struct nt_conn *conn;
	uint8_t *data;
	unsigned free_count, sending;
	struct nt_op *free[BUFFERS];
	struct nt_op ops[BUFFERS];
};

static void reclaim_sent(struct conn_port *self)
{
	struct nt_queue *requests = &self->conn->requests;
	unsigned count = self->sending ? requests->poll(requests, self->free + self->free_count,
							self->sending)
				       : 0;

	self->sending -= count;
	self->free_count += count;
}

static void post_receives(struct conn_port *self)
{
	struct nt_queue *receives = &self->conn->receives;

	for (; self->free_count; self->free_count--) {
		struct nt_op *op = self->free[self->free_count - 1];

		op->code = NT_OP_RECEIVE;
		op->len = NT_MAX_FRAME_BYTES;
		if (nt_queue_enqueue(receives, op))
			break;
	}
	receives->submit(receives);
}

static int port_alloc(struct nt_port *port, struct nt_packet *packets, unsigned count, uint32_t len)
{
	struct conn_port *self = (struct conn_port *)port;

	if (len > NT_MAX_FRAME_BYTES)
		return -EMSGSIZE;
	if (self->free_count < count)
		reclaim_sent(self);
	if (self->free_count < count)
		return -ENOBUFS;
	for (unsigned i = 0; i < count; i++) {
		struct nt_op *op = self->free[--self->free_count];

		packets[i] = (struct nt_packet){op->dst, len, op};
	}
	return 0;
}

static void port_free(struct nt_port *port, const struct nt_packet *packets, unsigned count)
{
	struct conn_port *self = (struct conn_port *)port;

	for (unsigned i = 0; i < count; i++)
		self->free[self->free_count++] = packets[i].handle;
}

static unsigned port_receive(struct nt_port *port, struct nt_packet *packets, unsigned max)
{
	struct conn_port *self = (struct conn_port *)port;
	struct nt_op *done[NT_MAX_BURST];
	unsigned count = self->conn->receives.poll(&self->conn->receives, done, max), good = 0;

	for (unsigned i = 0; i < count; i++) {
		if (done[i]->status)
			self->free[self->free_count++] = done[i];
		else
			packets[good++] =
				(struct nt_packet){done[i]->dst, done[i]->produced, done[i]};
	}
	reclaim_sent(self);
	post_receives(self);
	return good;
}

static unsigned port_send(struct nt_port *port, const struct nt_packet *packets, unsigned count)
{
	struct conn_port *self = (struct conn_port *)port;
	struct nt_queue *requests = &self->conn->requests;
	unsigned taken = 0;

	for (; taken < count; taken++) {
		struct nt_op *op = packets[taken].handle;

		op->code = NT_OP_SEND;
		op->len = packets[taken].len;
		if (nt_queue_enqueue(requests, op))
			break;
	}
	requests->submit(requests);
	self->sending += taken;
	if (taken < count)
		reclaim_sent(self);
	return taken;
}

int nt_conn_port_open(struct nt_fabric *fabric, struct nt_conn *conn, struct nt_port **out)
{
	struct conn_port *self = nt_memory_alloc(fabric, NT_MEMORY_PLAIN, sizeof(*self));

	if (!self)
		return -ENOMEM;
	self->port = (struct nt_port){port_alloc, port_free, port_receive, port_send,
				      .driver = conn->requests.driver};
	self->fabric = fabric;
	self->conn = conn;
	self->data = nt_memory_alloc(fabric, NT_MEMORY_NETWORK, BUFFERS * BUFFER_BYTES);
	if (!self->data) {
		nt_conn_port_close(&self->port);
		return -ENOMEM;
	}
	for (size_t i = 0; i < BUFFERS; i++) {
		self->ops[i].src = self->ops[i].dst = self->data + i * BUFFER_BYTES;
		self->free[self->free_count++] = &self->ops[i];
	}
	post_receives(self);
	*out = &self->port;
	return 0;
}

void nt_conn_port_close(struct nt_port *port)
{
	struct conn_port *self = (struct conn_port *)port;

	nt_memory_free(self->fabric, NT_MEMORY_NETWORK, self->data, BUFFERS * BUFFER_BYTES);
	nt_memory_free(self->fabric, NT_MEMORY_PLAIN, self, sizeof(*self));
}

/* A simulated connection, as the NICs serve it. Bytes really move, when they would arrive. */
#include <stdlib.h>
#include <string.h>

#include "conn.h"

/* Long requests go in pieces, a few at a time, so that other connections get their turns. */
#define MIN_PIECE_BYTES (64 * NT_KIB)
#define MAX_PIECES 64
#define PIECES_IN_FLIGHT 4
#define NO_ANSWER_PS (2 * NT_S * PS_PER_NS)

/* An event's argument for a piece that is over: its length, and these. */
#define IS_LAST (UINT64_C(1) << 32)
#define IS_READ (UINT64_C(1) << 33)

static void expect(struct sim_conn *self, uint64_t time_ps, sim_event_fn happen, uint64_t arg)
{
	self->events++;
	sim_schedule(self->node->sim, time_ps, happen, self, arg);
}

/* False if the connection is of no more use. */
static bool arrive(struct sim_conn *self)
{
	bool works = !self->closed && !self->broken;

	if (--self->events == 0 && self->closed)
		free(self);
	return works;
}

static void fail(struct sim_conn *self, int code, const char *why)
{
	struct nt_op *op = self->out.ops[self->landed % NT_QUEUE_DEPTH];

	nt_error_set(nt_conn_error(&self->node->fabric, &self->conf),
		     "%s of %u B with the %s failed: %s", nt_opcode_name(op->code), op->len,
		     nt_role_name(self->conf.peer), why);
	op->status = code;
	self->finished = self->landed + 1;
	self->broken = true;
	if (!self->conf.error)
		self->node->fabric.fault = code;
	sim_wake(self->node, self->waiter);
}

static void time_out(void *object, uint64_t unused)
{
	if (arrive(object))
		fail(object, -ETIMEDOUT, "the peer acknowledged nothing: it is gone");
}

/* False: it must wait for a receive, or has failed. */
static bool deliver(struct sim_conn *self, struct sim_conn *peer, const struct nt_op *op)
{
	if (peer->received == peer->in.submitted)
		return self->conf.transport == NT_DATAGRAM;

	struct nt_op *receive = peer->in.ops[peer->received % NT_QUEUE_DEPTH];

	if (op->len > receive->len) {
		fail(self, -EINVAL, "the peer's buffer is too short");
		return false;
	}
	memcpy(receive->dst, op->src, op->hollow ? NT_MIN(op->len, NT_HOLLOW_BYTES) : op->len);
	receive->produced = op->len;
	peer->received++;
	sim_wake(peer->node, peer->waiter);
	return true;
}

static bool access_region(struct sim_conn *self, const struct nt_op *op)
{
	struct sim_node *owner = sim_owner_of(self->node->sim, op->region);
	uint8_t *remote = sim_region_base(op->region) + op->offset;
	uint64_t word;

	if (owner != self->peer_node) {
		fail(self, -EACCES, "the peer does not know the memory key");
		return false;
	}
	if (op->hollow)
		return true;
	if (nt_opcode_sends_data(op->code)) {
		memcpy(remote, op->src, op->len);
		sim_wake_workers(&owner->fabric);
		return true;
	}
	memcpy(op->dst, remote, op->len);
	if (op->code == NT_OP_ATOMIC || op->code == NT_OP_SWAP) {
		memcpy(&word, remote, sizeof(word));
		word = op->code == NT_OP_ATOMIC ? word + op->operand
		       : word == op->expected	? op->operand
						: word;
		memcpy(remote, &word, sizeof(word));
	}
	return true;
}

static bool land_one(struct sim_conn *self, const struct nt_op *op)
{
	struct sim_conn *peer = sim_table_get(&self->node->sim->conns, self->peer_number);

	if (peer && !peer->broken && !self->node->sim->faults.bars_rdma)
		return op->code == NT_OP_SEND ? deliver(self, peer, op) : access_region(self, op);
	if (self->conf.transport == NT_RELIABLE && !self->unanswered)
		expect(self, self->node->sim->now_ps + NO_ANSWER_PS, time_out, 0);
	self->unanswered = true;
	return self->conf.transport == NT_DATAGRAM;
}

static void land(struct sim_conn *self)
{
	while (self->landed < self->arrived && !self->broken &&
	       land_one(self, self->out.ops[self->landed % NT_QUEUE_DEPTH]))
		self->landed++;
	for (; self->over < NT_MIN(self->landed, self->acknowledged) && !self->broken; self->over++)
		if (self->signalled[self->over % NT_QUEUE_DEPTH]) {
			self->finished = self->over + 1;
			sim_wake(self->node, self->waiter);
		}
}

void sim_conn_receives_posted(struct sim_conn *self)
{
	struct sim_conn *peer = sim_table_get(&self->node->sim->conns, self->peer_number);

	if (peer && peer->landed < peer->arrived)
		land(peer);
}

static void on_arrival(void *object, uint64_t end)
{
	struct sim_conn *self = object;

	if (!arrive(self))
		return;
	self->arrived = NT_MAX(self->arrived, end);
	land(self);
}

static void start_pieces(struct sim_conn *self);

static void on_piece_over(void *object, uint64_t piece)
{
	struct sim_conn *self = object;

	if (!arrive(self))
		return;
	self->bytes_in_flight -= (uint32_t)piece;
	self->reads_in_flight -= (piece & IS_READ) != 0;
	if (piece & IS_LAST) {
		self->acknowledged++;
		self->arrived = NT_MAX(self->arrived, self->acknowledged);
		land(self);
	}
	start_pieces(self);
}

static void start_piece(struct sim_conn *self, const struct nt_op *op, uint32_t bytes, bool reads)
{
	size_t index = self->started % NT_QUEUE_DEPTH;
	bool is_last = self->started_bytes + bytes == op->len;
	struct sim_times times = sim_rdma(&(struct sim_transfer){
		self->node, self->peer_node, op->code, bytes, op->len,
		op->offset + self->started_bytes, .is_first = !self->started_bytes,
		.inlined = !reads && op->len <= self->node->sim->card.nic.inline_bytes,
		.signalled = is_last && self->signalled[index],
		.is_datagram = self->conf.transport == NT_DATAGRAM});

	self->last.lands_ps = NT_MAX(self->last.lands_ps, times.lands_ps);
	self->last.done_ps = NT_MAX(NT_MAX(self->last.done_ps, times.done_ps), self->last.lands_ps);
	self->bytes_in_flight += bytes;
	self->reads_in_flight += reads;
	self->started_bytes = is_last ? 0 : self->started_bytes + bytes;
	self->started += is_last;
	/* Where nothing lands, the end is event enough. */
	if (is_last && (!op->hollow || op->code == NT_OP_SEND))
		expect(self, self->last.lands_ps, on_arrival, self->started);
	expect(self, self->last.done_ps, on_piece_over,
	       bytes | (is_last ? IS_LAST : 0) | (reads ? IS_READ : 0));
}

static void start_pieces(struct sim_conn *self)
{
	while (self->started < self->announced && !self->broken) {
		const struct nt_op *op = self->out.ops[self->started % NT_QUEUE_DEPTH];
		uint32_t piece_bytes = (uint32_t)NT_MAX(
			MIN_PIECE_BYTES, NT_ROUND_UP(op->len / MAX_PIECES, MIN_PIECE_BYTES));
		bool reads = !nt_opcode_sends_data(op->code);

		if (self->bytes_in_flight >= (uint64_t)PIECES_IN_FLIGHT * piece_bytes ||
		    (reads && self->reads_in_flight == self->conn.outstanding_reads))
			return;
		start_piece(self, op, NT_MIN(piece_bytes, op->len - self->started_bytes), reads);
	}
}

static void on_announced(void *object, uint64_t end)
{
	struct sim_conn *self = object;

	if (!arrive(self))
		return;
	self->announced = end;
	start_pieces(self);
}

static void on_doorbell(void *object, uint64_t count)
{
	struct sim_conn *self = object;

	if (!arrive(self))
		return;
	self->rung += count;

	uint64_t announced_ps = sim_ring_doorbell(self->node, (unsigned)count);

	self->last_announced_ps = NT_MAX(self->last_announced_ps, announced_ps);
	expect(self, self->last_announced_ps, on_announced, self->rung);
}

void sim_conn_ring(struct sim_conn *self, unsigned count)
{
	struct nt_sim *sim = self->node->sim;

	expect(self, sim_clock_ps(sim) + (uint64_t)(self->node->one_way_ps * sim->latency_pace),
	       on_doorbell, count);
	/* The request is on its way meanwhile, so this costs rate and no latency. */
	if (self->node->fabric.role == NT_SOC && sim->card.soc.doorbell_waits != 0)
		sim_spend(self->node, 2 * self->node->one_way_ps);
}

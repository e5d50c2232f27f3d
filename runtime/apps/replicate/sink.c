/* The client's actor. Without an `output` file, it only verifies. */
#include <nictune/udp.h>

#include "replica.h"
#include "replicate.h"

#define SILENCE_NS (30 * NT_S)

enum stage {
	AWAIT_HEADER,
	AWAIT_DATA,
	AWAIT_INFLATE,
	VERIFIED
};

struct sink {
	struct replica replica;
	struct nt_accel *inflate;
	uint8_t *stored, *plain;
	enum stage stage;
	struct block_header header;
	struct nt_op op;
	uint64_t started_ns, heard_ns, ended_ns;
	struct wire_receiver wire;
};

static int keep(struct sink *sink, const uint8_t *data)
{
	/* Into the wire's buffer, and out of it. */
	nt_work(sink->replica.fabric, NT_WORK_COPY, 2 * (uint64_t)sink->header.stored_len);
	nt_work(sink->replica.fabric, NT_WORK_HASH, sink->header.plain_len);
	sink->stage = AWAIT_HEADER;
	return replica_append(&sink->replica, data, sink->header.plain_len);
}

static int verify(struct sink *sink)
{
	int err = replica_commit(&sink->replica, sink->stored, sink->header.stored_len);

	if (!err)
		sink->stage = VERIFIED;
	return err;
}

static int take_data(struct sink *sink)
{
	const struct block_header *header = &sink->header;

	if (header->plain_len > BLOCK_BYTES || header->stored_len > BLOCK_BYTES ||
	    !header->stored_len)
		return replica_damaged(&sink->replica, "a block has an impossible length");
	if (!wire_read(&sink->wire, sink->stored, header->stored_len))
		return -EAGAIN;
	if (header->plain_len == 0)
		return verify(sink);
	if (header->stored_len == header->plain_len)
		return keep(sink, sink->stored);
	sink->op = (struct nt_op){.code = NT_OP_INFLATE,
				  .src = sink->stored,
				  .len = header->stored_len,
				  .dst = sink->plain,
				  .room = BLOCK_BYTES};
	sink->stage = AWAIT_INFLATE;
	return nt_accel_start(sink->inflate, &sink->op) ? -EIO : 0;
}

/* One stage of one block. -EAGAIN: it must wait. */
static int take(struct sink *sink)
{
	if (sink->stage == AWAIT_DATA)
		return take_data(sink);
	if (sink->stage == AWAIT_HEADER) {
		if (!wire_read(&sink->wire, &sink->header, sizeof(sink->header)))
			return -EAGAIN;
		sink->stage = AWAIT_DATA;
		return 0;
	}
	if (sink->stage == VERIFIED || sink->op.busy)
		return -EAGAIN;
	if (sink->op.status || sink->op.produced != sink->header.plain_len)
		return replica_damaged(&sink->replica, "a block does not inflate");
	return keep(sink, sink->plain);
}

static void acknowledge(struct nt_actor *self, struct sink *sink)
{
	const struct nt_port *port = nt_actor_port(self);
	uint8_t *frame = nt_actor_frame(self, NT_UDP_HEADER_BYTES + WIRE_ACKNOWLEDGEMENT_BYTES);

	if (frame)
		wire_acknowledge(&sink->wire, nt_udp_build(frame, &port->local, &port->peer,
							   WIRE_ACKNOWLEDGEMENT_BYTES));
}

static int advance(struct nt_actor *self)
{
	struct sink *sink = self->state;
	int stages = 0, err;

	if (!sink->started_ns)
		sink->started_ns = sink->heard_ns = self->now_ns;
	while (!(err = take(sink)))
		stages++;
	if (err != -EAGAIN)
		return err;
	if (sink->wire.owes_acknowledgement)
		acknowledge(self, sink);
	if (sink->stage == VERIFIED) {
		sink->ended_ns = nt_now_ns(self->fabric);
		return NT_DONE;
	}
	if (stages)
		sink->heard_ns = self->now_ns;
	if (self->now_ns - sink->heard_ns > SILENCE_NS)
		return nt_fail(&self->fabric->error, -ETIMEDOUT, "no block arrived for %d s",
			       (int)(SILENCE_NS / NT_S));
	return stages > 0;
}

static int on_data(struct nt_actor *self, const struct nt_packet *packet)
{
	struct nt_datagram datagram;

	if (parse_from_peer(self, packet, &datagram))
		wire_on_data(&((struct sink *)self->state)->wire, datagram.payload, datagram.len);
	return 0;
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	struct sink *sink = self->state;

	sink->stored = nt_run_alloc(run, NT_MEMORY_DEVICE, BLOCK_BYTES);
	sink->plain = nt_run_alloc(run, NT_MEMORY_DEVICE, BLOCK_BYTES);
	if (!sink->stored || !sink->plain)
		return -ENOMEM;

	int err = replica_open(&sink->replica, run, nt_run_text(run, "output"));

	return err ? err
		   : nt_actor_accel(self, run, &(struct nt_queue_conf){.code = NT_OP_INFLATE},
				    &sink->inflate);
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	const struct sink *sink = self->state;

	nt_run_metric(run, "bytes", (double)sink->replica.bytes);
	nt_run_metric(run, "gbps",
		      8.0 * (double)sink->replica.bytes /
			      (double)(sink->ended_ns - sink->started_ns));
	return 0;
}

const struct nt_actor_def replicate_sink = {
	.name = "sink",
	.side = NT_CLIENT,
	.state_bytes = sizeof(struct sink),
	.init = init,
	.on_packet = on_data,
	.poll = advance,
	.report = report,
	.peer = NT_SOC,
	.ends_run = true,
	.vital = true,
	.unhurried = true,
};

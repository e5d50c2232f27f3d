/* The soc's actor: fetches chunks, deflates them and sends them on. */
#include <string.h>

#include <nictune/udp.h>

#include "replicate.h"

struct block {
	struct nt_op op; /* `src` and `len` describe the block even when it is not deflated */
	bool ends_chunk;
};

/* Chunks and blocks pass their stages in order, so each stage is one counter. */
struct relay {
	struct slots slots;
	struct nt_accel *dma, *deflate;
	uint8_t *chunk_data, *block_data;

	struct nt_op chunks[MAX_SLOTS];
	uint64_t announced, fetched, cut, forwarded;
	uint32_t cut_bytes; /* of the chunk being cut */

	struct block blocks[MAX_BLOCKS];
	uint64_t blocks_made, blocks_written;

	XXH128_canonical_t digest;
	bool digest_known, digest_written;
	struct wire_sender wire;
};

static int on_announcement(struct nt_actor *self, const struct nt_message *message)
{
	struct relay *relay = self->state;
	const struct announcement *announcement = (const struct announcement *)message->data;
	size_t slot = relay->announced % relay->slots.count;

	if (message->len != sizeof(*announcement) || announcement->len > relay->slots.bytes)
		return nt_fail(&self->fabric->error, -EBADMSG, "the relay got a malformed message");
	if (announcement->len == 0) {
		relay->digest = announcement->digest;
		relay->digest_known = true;
		return 0;
	}
	if (relay->announced - relay->forwarded == relay->slots.count)
		return -EAGAIN;
	relay->chunks[slot] = (struct nt_op){.code = NT_OP_DMA_READ,
					     .len = announcement->len,
					     .dst = relay->chunk_data + slot * relay->slots.bytes,
					     .region = relay->slots.region,
					     .offset = slot * relay->slots.bytes};

	int err = nt_accel_start(relay->dma, &relay->chunks[slot]);

	relay->announced += !err;
	return err;
}

static int free_fetched_slots(struct nt_actor *self, struct relay *relay)
{
	for (; relay->fetched < relay->announced; relay->fetched++) {
		const struct nt_op *op = &relay->chunks[relay->fetched % relay->slots.count];
		struct nt_message *message = op->busy ? NULL : nt_message_new(self, SOURCE, 0);

		if (!message)
			break;
		if (op->status)
			return nt_fail(&self->fabric->error, op->status, "a chunk's DMA failed");
		nt_message_send(self, message);
	}
	return 0;
}

static void cut_blocks(struct relay *relay)
{
	while (relay->cut < relay->fetched &&
	       relay->blocks_made - relay->blocks_written < MAX_BLOCKS) {
		const struct nt_op *chunk = &relay->chunks[relay->cut % relay->slots.count];
		size_t index = relay->blocks_made % MAX_BLOCKS;
		struct block *block = &relay->blocks[index];

		block->op = block_op(chunk->dst, chunk->len, relay->cut_bytes,
				     relay->block_data + index * BLOCK_ROOM_BYTES);
		if (relay->deflate && nt_accel_start(relay->deflate, &block->op))
			break;
		relay->blocks_made++;
		relay->cut_bytes += block->op.len;
		block->ends_chunk = relay->cut_bytes == chunk->len;
		if (block->ends_chunk) {
			relay->cut++;
			relay->cut_bytes = 0;
		}
	}
}

static bool write_record(struct relay *relay, struct block_header header, const void *data)
{
	if (wire_room(&relay->wire) < sizeof(header) + header.stored_len)
		return false;
	wire_write(&relay->wire, &header, sizeof(header));
	wire_write(&relay->wire, data, header.stored_len);
	return true;
}

static int write_blocks(struct nt_actor *self, struct relay *relay)
{
	for (; relay->blocks_written < relay->blocks_made; relay->blocks_written++) {
		const struct block *block = &relay->blocks[relay->blocks_written % MAX_BLOCKS];
		struct block_header header;
		const uint8_t *data;

		if (block->op.busy)
			return 0;

		int err = block_result(&self->fabric->error, &block->op, &header, &data);

		if (err || !write_record(relay, header, data))
			return err;
		relay->forwarded += block->ends_chunk;
	}
	if (relay->digest_known && !relay->digest_written && relay->forwarded == relay->announced)
		relay->digest_written = write_record(
			relay, (struct block_header){0, sizeof(relay->digest)}, &relay->digest);
	return 0;
}

static void send_frames(struct nt_actor *self, struct relay *relay)
{
	const struct nt_port *port = nt_actor_port(self);
	size_t max_bytes = self->tuning->frame_bytes - NT_UDP_HEADER_BYTES;

	for (size_t len; (len = wire_next_len(&relay->wire, max_bytes));) {
		uint8_t *frame = nt_actor_frame(self, (uint32_t)(NT_UDP_HEADER_BYTES + len));

		if (!frame)
			break;
		/* Into the wire's buffer, and out of it. */
		nt_work(self->fabric, NT_WORK_COPY, 2 * len);
		wire_fill(&relay->wire,
			  nt_udp_build(frame, &port->local, &port->peer, (uint32_t)len), len);
	}
}

static uint64_t progress_of(const struct relay *relay)
{
	return relay->fetched + relay->blocks_made + relay->blocks_written + relay->wire.sent;
}

static int advance(struct nt_actor *self)
{
	struct relay *relay = self->state;
	uint64_t before = progress_of(relay);
	int err = free_fetched_slots(self, relay);

	cut_blocks(relay);
	if (!err)
		err = write_blocks(self, relay);
	/* With the digest on its way, the sink's own deadline rules: its disk may keep it silent.
	 */
	if (!err && wire_check_timeout(&relay->wire, self->now_ns) && !relay->digest_written)
		err = nt_fail(&self->fabric->error, -ETIMEDOUT, "the client acknowledges nothing");
	send_frames(self, relay);
	return err ? err : progress_of(relay) != before;
}

static int on_acknowledgement(struct nt_actor *self, const struct nt_packet *packet)
{
	struct nt_datagram datagram;

	if (parse_from_peer(self, packet, &datagram))
		wire_on_acknowledgement(&((struct relay *)self->state)->wire, datagram.payload,
					datagram.len);
	return 0;
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	struct relay *relay = self->state;
	int err = slots_open(run, &relay->slots);

	if (err)
		return err;
	relay->chunk_data = nt_run_alloc(run, NT_MEMORY_DEVICE, relay->slots.region->len);
	relay->block_data = nt_run_alloc(run, NT_MEMORY_DEVICE, MAX_BLOCKS * BLOCK_ROOM_BYTES);
	if (!relay->chunk_data || !relay->block_data)
		return -ENOMEM;
	err = nt_actor_accel(self, run, &(struct nt_queue_conf){.code = NT_OP_DMA_READ},
			     &relay->dma);
	if (!err && nt_run_number(run, "compress", 0, 1))
		err = nt_actor_accel(self, run, &(struct nt_queue_conf){.code = NT_OP_DEFLATE},
				     &relay->deflate);
	return err;
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	const struct relay *relay = self->state;

	nt_run_metric(run, "wire_bytes", (double)relay->wire.written);
	nt_run_metric(run, "retransmissions", (double)relay->wire.total_retries);
	return 0;
}

const struct nt_actor_def replicate_relay = {
	.name = "relay",
	.side = NT_SOC,
	.state_bytes = sizeof(struct relay),
	.init = init,
	.on_message = on_announcement,
	.on_packet = on_acknowledgement,
	.poll = advance,
	.report = report,
	.peer = NT_CLIENT,
	.vital = true,
};

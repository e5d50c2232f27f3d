/*
 * A channel's layout in host memory: two rings, each followed by its reader's head.
 *
 * A position counts the bytes ever written to a ring. A frame never wraps: one that starts near the
 * end runs on into slack of a quarter ring, the most that a frame may take.
 *
 * The reader publishes its head only after half a ring. A writer that has no room for a frame has
 * more than three quarters outstanding, so that update is sure to come. It has a place of its own
 * rather than a message in the other ring, which might be full too.
 */
#ifndef NICTUNE_CHANNEL_RING_H
#define NICTUNE_CHANNEL_RING_H

#include <nictune/channel.h>
#include <nictune/work.h>

#define FRAME_ALIGN_BYTES 64
#define RECORD_ALIGN_BYTES 8
#define HEAD_SLOT_BYTES 128
#define MAX_WRITES 256
#define FRAME_INSTRUCTIONS 80 /* at each end, as for a record */
#define RECORD_INSTRUCTIONS 40

struct frame {
	uint32_t checksum; /* CRC-32C over the length, sequence number and body */
	uint32_t body_bytes;
	uint64_t sequence; /* the nonce plus the frame's position */
	uint8_t body[];	   /* records */
};

struct record {
	uint32_t len, total;
	uint8_t data[];
};

/* `check` gives away a head that was read half old and half new. */
struct head {
	uint64_t position, check;
};

/* The soc builds frames and heads in copies of its own, which DMA carries over. */
struct direction {
	uint64_t ring_offset, head_offset; /* in the region */
	uint8_t *ring;
	struct head *head;
	struct nt_op head_op;
};

struct writer {
	struct direction at;
	uint32_t max_frame_bytes;
	uint64_t tail, peer_head;
	struct frame *frame; /* open, or NULL */
	uint32_t body_bytes, frame_messages;
	uint32_t message_offset;

	struct nt_op writes[MAX_WRITES];
	uint64_t write_positions[MAX_WRITES];
	uint64_t writes_made, writes_started, writes_retired;
};

/* What a reader has consumed: of its frame's body, and of a message of `total` bytes. */
struct progress {
	uint32_t cursor, offset, total;
};

struct reader {
	struct direction at;
	uint64_t position, published;
	const struct frame *frame; /* verified, or NULL */
	uint32_t body_bytes;
	struct progress done;
	uint32_t shown_len, shown_total; /* of the last fragment */
	uint64_t suspect_since_ns;

	struct nt_op fetch;
	uint32_t fetched_bytes; /* from `position` on */
	uint32_t ahead_bytes;
	bool is_past_first; /* of the frames that the last fetch brought */
	uint64_t refusals;  /* the DMA queue's, at the last fetch */
};

struct nt_channel {
	struct nt_fabric *fabric;
	struct nt_channel_conf conf;
	uint8_t *copy; /* of the region, on the soc */
	struct writer writer;
	struct reader reader;
	struct nt_channel_stats stats;
};

uint32_t nt_frame_checksum(const uint8_t *body, uint32_t body_bytes, uint64_t sequence);

static inline uint32_t nt_record_bytes(uint32_t len)
{
	return (uint32_t)sizeof(struct record) + NT_ROUND_UP(len, RECORD_ALIGN_BYTES);
}

static inline uint32_t nt_frame_bytes(uint32_t body_bytes)
{
	return NT_ROUND_UP((uint32_t)sizeof(struct frame) + body_bytes, FRAME_ALIGN_BYTES);
}

static inline uint64_t nt_ring_index(const struct nt_channel *channel, uint64_t position)
{
	return position & (channel->conf.ring_bytes - 1);
}

static inline uint64_t nt_head_check(const struct nt_channel *channel, uint64_t position)
{
	return ~(position + channel->conf.nonce);
}

/* Describes a DMA between the soc's copy and the same place in the region. */
static inline void nt_channel_aim(const struct nt_channel *channel, struct nt_op *op,
				  enum nt_opcode code, uint64_t offset, uint32_t len)
{
	op->code = code;
	op->len = len;
	op->src = op->dst = channel->copy + offset;
	op->region = channel->conf.region;
	op->offset = offset;
}

int nt_writer_step(struct nt_channel *channel);
int nt_reader_step(struct nt_channel *channel);

#endif

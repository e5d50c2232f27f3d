/* How a file is cut: into chunks, which wait in slots, and those into blocks, to be deflated. */
#ifndef NICTUNE_REPLICATE_PIECES_H
#define NICTUNE_REPLICATE_PIECES_H

#include <nictune/tuning.h>

#define MAX_SLOTS 128
#define BYTES_IN_FLIGHT (2 * NT_MIB)
#define MAX_BLOCKS 64
#define BLOCK_BYTES NT_ACCEL_MAX_BYTES
#define BLOCK_ROOM_BYTES NT_ACCEL_ROOM(BLOCK_BYTES)

struct slots {
	uint32_t count, bytes;
	const struct nt_region *region;
};

/* Without a region. Every node works out the same from the tuning. */
static inline struct slots slots_of(const struct nt_tuning *tuning)
{
	uint64_t span_bytes = NT_MAX(BYTES_IN_FLIGHT, nt_min_range_bytes(tuning));
	uint32_t bytes = (uint32_t)tuning->chunk_bytes[NT_OP_DMA_READ];

	return (struct slots){.count = (uint32_t)NT_MAX(2, NT_MIN(MAX_SLOTS, span_bytes / bytes)),
			      .bytes = bytes};
}

/* On the wire. Equal lengths mean that it is not deflated. */
struct block_header {
	uint32_t plain_len, stored_len;
};

/* Deflates the block that starts `at` bytes into a fetched chunk, to BLOCK_ROOM_BYTES at `room`. */
static inline struct nt_op block_op(const uint8_t *chunk, uint32_t chunk_len, uint32_t at,
				    uint8_t *room)
{
	return (struct nt_op){.code = NT_OP_DEFLATE,
			      .src = chunk + at,
			      .len = NT_MIN(chunk_len - at, BLOCK_BYTES),
			      .dst = room,
			      .room = BLOCK_ROOM_BYTES};
}

/* What to send for a finished or never started block_op(): its output only if that is shorter. */
static inline int block_result(struct nt_error *error, const struct nt_op *op,
			       struct block_header *header, const uint8_t **data)
{
	bool shrank = !op->status && op->produced && op->produced < op->len;

	*header = (struct block_header){op->len, shrank ? op->produced : op->len};
	*data = shrank ? op->dst : op->src;
	return op->status && op->status != -ENOSPC
		       ? nt_fail(error, op->status, "deflating a block failed")
		       : 0;
}

#endif

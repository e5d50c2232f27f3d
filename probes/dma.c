/*
 * The soc reads or writes host memory, by DMA or with its own core. A `depth` equal to `batch` is
 * blocking, a larger one non-blocking, and `pieces` above one is gathered.
 */
#include <string.h>

#include <nictune/rng.h>

#include "probes.h"

#define MAX_TRANSFER_BYTES (16 * NT_MIB)

/* Each slot has `size` bytes of its own on both sides. */
struct dma {
	struct queue_target target;
	enum nt_opcode code;
	size_t size, slots, pieces;
	bool hollow; /* a simulation times the bytes without moving them */
	const struct nt_region *region;
	uint8_t *pattern; /* what the region holds, or should come to */
};

static bool holds_pattern(const struct dma *dma, const struct nt_op *op)
{
	size_t piece_bytes = dma->size / dma->pieces;

	for (size_t i = 0; i < dma->pieces; i++) {
		uint8_t *piece = op->dst + i * op->stride;

		if (memcmp(piece, dma->pattern + op->offset + i * piece_bytes, piece_bytes) != 0)
			return false;
		memset(piece, 0, piece_bytes);
	}
	return true;
}

/* Comparing every byte would halve the rate, so the window checks that each read began anew. */
static int check_reads(void *context, const uint32_t *tickets, unsigned count, bool thorough)
{
	struct dma *dma = context;

	for (unsigned i = 0; i < count; i++) {
		const struct nt_op *op = &dma->target.ops[nt_ticket_slot(tickets[i])];

		if (thorough ? !holds_pattern(dma, op) : op->dst[0] != dma->pattern[op->offset])
			return nt_fail(dma->target.run->error, -EBADMSG, "%s read the wrong bytes",
				       dma->target.queue->driver);
		op->dst[0] = 0;
	}
	return 0;
}

/* The loop always uses slot 0, but a short run may not reach the last ones. */
static int check_writes(struct nt_run *run, void *context)
{
	const struct dma *dma = context;

	for (size_t at = 0; at < dma->region->len; at += dma->size) {
		const uint8_t *slot = dma->region->base + at;
		bool untouched = at && !slot[0] && memcmp(slot, slot + 1, dma->size - 1) == 0;

		if (!untouched && memcmp(slot, dma->pattern + at, dma->size) != 0)
			return nt_fail(run->error, -EBADMSG, "DMA wrote the wrong bytes");
	}
	return 0;
}

/* Gathered pieces lie a piece's length apart, so that they are really separate. */
static int describe_ops(struct nt_run *run, struct dma *dma)
{
	size_t piece_bytes = dma->size / dma->pieces;
	size_t slot_bytes = dma->pieces > 1 ? 2 * dma->size : dma->size;
	uint8_t *local = nt_run_alloc(run, NT_MEMORY_DEVICE, dma->slots * slot_bytes);

	for (size_t slot = 0; local && slot < dma->slots; slot++) {
		struct nt_op *op = &dma->target.ops[slot];

		*op = (struct nt_op){.code = dma->code,
				     .len = (uint32_t)dma->size,
				     .region = dma->region,
				     .offset = slot * dma->size,
				     .pieces = (uint32_t)dma->pieces,
				     .stride = (uint32_t)(2 * piece_bytes),
				     .hollow = dma->hollow};
		op->src = op->dst = local + slot * slot_bytes;
		for (size_t i = 0; dma->code == NT_OP_DMA_WRITE && !dma->hollow && i < dma->pieces;
		     i++)
			memcpy(op->dst + i * op->stride,
			       dma->pattern + op->offset + i * piece_bytes, piece_bytes);
	}
	return local ? 0 : -ENOMEM;
}

static int prepare_soc(struct nt_run *run, struct dma *dma)
{
	const struct nt_load_target target = {
		dma, queue_target_issue, queue_target_reap,
		dma->code == NT_OP_DMA_READ && !dma->hollow ? check_reads : NULL};
	struct nt_load_conf conf = nt_run_load_conf(run);
	int err = describe_ops(run, dma);

	if (!err)
		err = queue_target_open(&dma->target, run,
					(struct nt_queue_conf){.code = dma->code});
	if (err)
		return err;
	if (dma->pieces > dma->target.queue->max_pieces)
		return nt_fail(run->error, -ENODEV, "%s cannot gather", dma->target.queue->driver);
	if (!nt_queue_reaches(dma->target.queue, dma->region))
		return nt_fail(run->error, -ENODEV, "%s cannot reach the host's memory",
			       dma->target.queue->driver);
	if (!nt_queue_takes(dma->target.queue, dma->size))
		return nt_fail(run->error, -ENODEV, "%s takes at most %u B in one transfer",
			       dma->target.queue->driver, dma->target.queue->max_bytes);
	conf.times_submit = conf.depth > conf.batch;
	return nt_run_load(run, &conf, &target, (struct nt_load_units){.bytes = dma->size});
}

int probe_dma(struct nt_run *run)
{
	int code = nt_opcode_parse(nt_run_text(run, "op"));
	struct dma *dma = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*dma));

	if (!dma)
		return -ENOMEM;
	dma->code = code;
	dma->size = nt_run_number(run, "size", 1, MAX_TRANSFER_BYTES);
	dma->slots = nt_run_number(run, "depth", 1, NT_QUEUE_DEPTH);
	dma->pieces = nt_run_number(run, "pieces", 1, NT_MAX_GATHER);
	if (code < 0 || !nt_opcode_is_dma(code) || dma->size % dma->pieces)
		return nt_fail(run->error, -EINVAL,
			       "DMA needs dma_read or dma_write, in equal pieces");

	size_t len = dma->slots * dma->size;
	int err = nt_run_region(run, "dma", len, &dma->region);

	dma->hollow = nt_is_simulated(run->fabric);
	if (err || dma->hollow)
		return err || run->role == NT_HOST ? err : prepare_soc(run, dma);
	if (run->role == NT_HOST && code == NT_OP_DMA_READ) {
		nt_fill_pattern(dma->region->base, len, run->seed);
		return 0;
	}
	dma->pattern = nt_run_alloc(run, NT_MEMORY_PLAIN, len);
	if (!dma->pattern)
		return -ENOMEM;
	nt_fill_pattern(dma->pattern, len, run->seed);
	return run->role == NT_HOST ? nt_run_on_finish(run, check_writes, dma)
				    : prepare_soc(run, dma);
}

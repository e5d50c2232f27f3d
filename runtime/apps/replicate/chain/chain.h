/*
 * Chain replication by RDMA (off-path paper, 5.1). The backups are the clients, in order.
 *
 * Each writer on the host has a file, whose chunks it numbers and puts into its slots. A chunk
 * reaches the first backup by one of three alternatives:
 *   A1  the writer's forwarder on the soc reads it by RDMA, may deflate it, and writes it on;
 *   A2  the same, but it reads by DMA;
 *   A3  the writer writes it there itself, and never deflates.
 * A note follows each. A backup takes the chunks in order, and writes each on to the next. The last
 * acknowledges to the writer, and only that frees a chunk's slot, on every node at once. So no hop
 * needs flow control of its own, and only the writer needs a deadline.
 *
 * The task has `alternative` (a1, a2, a3, a2+a3, or mix for the tuning's shares), `clients`,
 * `writers`, `compress` and `busy_percent`, and `input` or `window_us`. With `output`, the backups
 * keep their replicas under that name plus .1, .2 and so on.
 */
#ifndef NICTUNE_REPLICATE_CHAIN_H
#define NICTUNE_REPLICATE_CHAIN_H

#include "../pieces.h"
#include "mix.h"

#define MAX_WRITERS 32
#define MAX_BACKUPS 16
#define CHAIN_BYTES_PER_STEP (64 * NT_KIB)

/* What every node works out from the task. */
struct chain {
	unsigned writers, backups;
	struct slots slots;	    /* of one writer. The region is the host's, for all of them. */
	uint32_t backup_slot_bytes; /* with room for the blocks' headers */
	struct mix_conf mix;
	bool compresses;
	bool has_file;
};

static inline bool chain_uses_soc(const struct chain *chain)
{
	return chain->mix.shares[A1] > 0 || chain->mix.shares[A2] > 0;
}

/* Where a writer's chunk lies in a region whose slots have `slot_bytes`. */
static inline uint64_t chain_offset(const struct chain *chain, unsigned writer, uint64_t number,
				    uint32_t slot_bytes)
{
	return ((uint64_t)writer * chain->slots.count + number % chain->slots.count) * slot_bytes;
}

/* The slots of a backup, from 0: exported there, and imported anywhere else. */
int chain_backup_region(struct nt_run *run, const struct chain *chain, unsigned backup,
			const struct nt_region **out);

int chain_prepare(struct nt_run *run);

/* Each node's part of chain_prepare(). */
int writers_prepare(struct nt_run *run, const struct chain *chain);
int forwarders_prepare(struct nt_run *run, const struct chain *chain);
int backups_prepare(struct nt_run *run, const struct chain *chain);

#endif

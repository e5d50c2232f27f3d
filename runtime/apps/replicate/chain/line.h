/* Transfers in line for a queue, which may be shallower, and take only shorter ones. */
#ifndef NICTUNE_REPLICATE_LINE_H
#define NICTUNE_REPLICATE_LINE_H

#include <nictune/queue.h>

#define LINE_DEPTH 256

/* All zeros but for `fabric` and `queue` is an empty line. */
struct line {
	struct nt_fabric *fabric;
	struct nt_queue *queue;
	uint64_t pushed, started, finished;
	uint32_t started_bytes; /* of the next transfer */
	struct nt_op transfers[LINE_DEPTH];
	uint64_t enqueued, polled;
	struct nt_op pieces[NT_QUEUE_DEPTH];
};

static inline unsigned line_room(const struct line *line)
{
	return LINE_DEPTH - (unsigned)(line->pushed - line->finished);
}

/* Needs room. The transfer is over once `finished` reaches the ticket that this returns. */
static inline uint64_t line_push(struct line *line, const struct nt_op *transfer)
{
	line->transfers[line->pushed % LINE_DEPTH] = *transfer;
	return ++line->pushed;
}

/* Starts what the queue takes, and collects what is over. Returns how much of either it did. */
int line_step(struct line *line);

#endif

/* The client's end of one queue, and its two users. */
#ifndef NICTUNE_CAPTURE_LINE_H
#define NICTUNE_CAPTURE_LINE_H

#include "capture.h"

#define LINE_BACKLOG 256 /* pieces: more than the longest frame has */

struct line {
	const struct capture_app *app;
	struct nt_port *port;
	struct nt_packet unsent[LINE_BACKLOG];
	unsigned unsent_count;

	struct piece_order order;
	struct nt_packet received[NT_MAX_BURST];
	struct piece pieces[NT_MAX_BURST]; /* of the answers among those */
	unsigned received_count, piece_count, next_piece;
	uint64_t counts[CAPTURE_MAX_VERDICTS];
	uint8_t assembled[CARRIER_MAX_FRAME_BYTES];
};

/* `line` is zeroed. Its counts become metrics. */
int line_open(struct line *line, struct nt_run *run, const struct capture_app *app, unsigned queue,
	      unsigned queues);

/* Queues a whole frame. False: the port is behind, and nothing of it was queued. */
bool line_put(struct line *line, uint32_t ticket, const uint8_t *frame, uint32_t len,
	      uint32_t wire_bytes);

/* Returns whether it sent any. */
bool line_flush(struct line *line);

/* Replaces `pieces` with up to `max` new ones. Take all of the earlier answers first. */
void line_receive(struct line *line, unsigned max);

/* The next answer that those complete. It is valid until the next call of either. */
bool line_take(struct line *line, struct capture_answer *out);

int load_prepare(struct nt_run *run, const struct capture_app *app, unsigned queues);
int replay_prepare(struct nt_run *run, const struct capture_app *app);

#endif

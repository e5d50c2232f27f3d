#include <string.h>

#include <nictune/work.h>

#include "line.h"

#define POLL_BURST 64
#define PIECE_INSTRUCTIONS 60 /* two copies of an operation, and the counters */

static struct nt_op next_piece(struct line *line)
{
	struct nt_op piece = line->transfers[line->started % LINE_DEPTH];
	uint32_t left_bytes = piece.len - line->started_bytes;

	piece.len = nt_queue_takes(line->queue, left_bytes) ? left_bytes : line->queue->max_bytes;
	piece.user = piece.len == left_bytes ? line : NULL; /* marks a transfer's last */
	piece.offset += line->started_bytes;
	if (nt_opcode_sends_data(piece.code))
		piece.src += line->started_bytes;
	else
		piece.dst += line->started_bytes;
	return piece;
}

static int start(struct line *line)
{
	int count = 0;

	while (line->started < line->pushed && line->enqueued - line->polled < NT_QUEUE_DEPTH) {
		struct nt_op *piece = &line->pieces[line->enqueued % NT_QUEUE_DEPTH];

		*piece = next_piece(line);

		int err = nt_queue_enqueue(line->queue, piece);

		if (err == -EAGAIN)
			break;
		if (err)
			return nt_fail(&line->fabric->error, err, "%s refused a %s of %u B",
				       line->queue->driver, nt_opcode_name(piece->code),
				       piece->len);
		nt_work(line->fabric, NT_WORK_INSTRUCTIONS, PIECE_INSTRUCTIONS);
		line->started += piece->user != NULL;
		line->started_bytes = piece->user ? 0 : line->started_bytes + piece->len;
		line->enqueued++;
		count++;
	}
	if (count)
		line->queue->submit(line->queue);
	return count;
}

int line_step(struct line *line)
{
	struct nt_op *done[POLL_BURST];
	int started = start(line);

	if (started < 0 || line->polled == line->enqueued)
		return started;

	unsigned count = line->queue->poll(line->queue, done, POLL_BURST);

	for (unsigned i = 0; i < count; i++) {
		if (done[i]->status)
			return nt_fail(&line->fabric->error, done[i]->status, "a %s failed: %s",
				       nt_opcode_name(done[i]->code), strerror(-done[i]->status));
		line->finished += done[i]->user != NULL;
	}
	line->polled += count;
	return started + (int)count;
}

#include "line.h"

static void release(void *arg)
{
	struct line *line = arg;

	line->port->free(line->port, line->unsent, line->unsent_count);
	line->port->free(line->port, line->received, line->received_count);
}

static int report(struct nt_run *run, void *arg)
{
	const struct line *line = arg;

	for (unsigned i = 0; i < CAPTURE_MAX_VERDICTS && line->app->verdicts[i]; i++) {
		nt_run_metric(run, "frames", (double)line->counts[i]);
		nt_run_metric(run, line->app->verdicts[i], (double)line->counts[i]);
	}
	return 0;
}

int line_open(struct line *line, struct nt_run *run, const struct capture_app *app, unsigned queue,
	      unsigned queues)
{
	int err = nt_run_port(run, nt_run_front(run), queue, queues, &line->port);

	line->app = app;
	if (!err)
		err = nt_run_defer(run, release, line);
	return err ? err : nt_run_on_finish(run, report, line);
}

bool line_put(struct line *line, uint32_t ticket, const uint8_t *frame, uint32_t len,
	      uint32_t wire_bytes)
{
	struct nt_packet *packets = line->unsent + line->unsent_count;
	struct piece piece = {.ticket = ticket, .wire_bytes = wire_bytes};
	unsigned count = carrier_pieces(len);

	if (line->unsent_count + count > LINE_BACKLOG)
		return false;
	for (unsigned i = 0; i < count; i++) {
		piece_cut(&piece, frame, len, i);
		if (line->port->alloc(line->port, &packets[i], 1, piece_packet_bytes(&piece))) {
			line->port->free(line->port, packets, i);
			return false;
		}
		piece_write(&piece, line->port, packets[i].data);
	}
	line->unsent_count += count;
	return true;
}

bool line_flush(struct line *line)
{
	unsigned count = NT_MIN(line->unsent_count, NT_MAX_BURST);
	unsigned sent = count ? line->port->send(line->port, line->unsent, count) : 0;

	line->unsent_count -= sent;
	memmove(line->unsent, line->unsent + sent, line->unsent_count * sizeof(*line->unsent));
	return sent;
}

void line_receive(struct line *line, unsigned max)
{
	line->port->free(line->port, line->received, line->received_count);
	line->received_count = line->port->receive(line->port, line->received, max);
	line->piece_count = line->next_piece = 0;
	for (unsigned i = 0; i < line->received_count; i++) {
		struct piece *piece = &line->pieces[line->piece_count];

		line->piece_count += piece_read(&line->received[i], line->port, piece) &&
				     piece->verdict < CAPTURE_MAX_VERDICTS &&
				     line->app->verdicts[piece->verdict] &&
				     piece_follow(&line->order, piece);
	}
}

bool line_take(struct line *line, struct capture_answer *out)
{
	while (line->next_piece < line->piece_count) {
		const struct piece *piece = &line->pieces[line->next_piece++];
		bool is_whole = piece->is_last && !piece->index;

		if (!is_whole)
			memcpy(line->assembled + piece_offset(piece), piece->data, piece->len);
		if (!piece->is_last)
			continue;
		line->counts[piece->verdict]++;
		*out = (struct capture_answer){piece->ticket, piece->verdict,
					       is_whole ? piece->data : line->assembled,
					       piece_offset(piece) + piece->len};
		return true;
	}
	return false;
}

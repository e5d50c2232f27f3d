/* The gate for TCP: a line is a request, and a connection has one under way at a time. */
#include <string.h>

#include <nictune/stream.h>

#include "parts.h"

#define CONNECTIONS 256
#define LISTENER_TAG UINT32_MAX
#define ANSWER_TIMEOUT_NS (5 * NT_S)
#define LINE_ROOM (NT_MAX_LINE_BYTES + 2)

struct connection {
	int stream;
	bool is_open, is_readable, has_ended;
	bool skips;	      /* the rest of a line that was too long */
	uint32_t serial;      /* of the request whose answer it may take */
	uint64_t deadline_ns; /* of that, or 0 */
	size_t in_len, out_start, out_end;
};

struct line_gate {
	struct nt_fabric *fabric;
	int listener, poller;
	unsigned used; /* none past these has ever been open */
	struct connection connections[CONNECTIONS];
	struct {
		uint8_t in[LINE_ROOM], out[LINE_ROOM];
	} buffers[CONNECTIONS];
};

static void answer(struct line_gate *gate, unsigned index, const void *text, size_t len)
{
	struct connection *connection = &gate->connections[index];

	*(uint8_t *)mempcpy(gate->buffers[index].out, text, len) = '\n';
	connection->out_start = connection->deadline_ns = 0;
	connection->out_end = len + 1;
	connection->serial++;
}

static void refuse(struct line_gate *gate, unsigned index, const char *why)
{
	answer(gate, index, why, strlen(why));
}

void nt_line_gate_answer(struct nt_actor *self, uint64_t tag, const void *data, uint32_t len)
{
	struct line_gate *gate = self->state;
	unsigned index = tag % CONNECTIONS;

	if (!gate->connections[index].deadline_ns ||
	    gate->connections[index].serial != tag / CONNECTIONS)
		return;
	if (len > NT_MAX_LINE_BYTES)
		refuse(gate, index, "ERROR the answer is longer than 16384 bytes");
	else
		answer(gate, index, len ? data : "", len);
}

static void hang_up(struct line_gate *gate, struct connection *connection)
{
	nt_stream_close(gate->fabric, connection->stream);
	*connection = (struct connection){.serial = connection->serial + 1};
}

static bool write_answer(struct line_gate *gate, unsigned index)
{
	struct connection *connection = &gate->connections[index];
	ssize_t count = nt_stream_write(gate->fabric, connection->stream,
					gate->buffers[index].out + connection->out_start,
					connection->out_end - connection->out_start);

	if (count >= 0)
		connection->out_start += (size_t)count;
	else if (count != -EAGAIN)
		hang_up(gate, connection);
	return count != -EAGAIN;
}

static bool read_more(struct line_gate *gate, unsigned index)
{
	struct connection *connection = &gate->connections[index];
	ssize_t count = nt_stream_read(gate->fabric, connection->stream,
				       gate->buffers[index].in + connection->in_len,
				       LINE_ROOM - connection->in_len);

	connection->in_len += count > 0 ? (size_t)count : 0;
	connection->is_readable = count > 0;
	connection->has_ended = count == 0;
	/* The start of a line that broke off may mean something else than the whole. */
	if (count < 0 && count != -EAGAIN)
		hang_up(gate, connection);
	return count != -EAGAIN;
}

/* `len` is without the newline, which the last line may lack. */
static int take_line(struct nt_actor *self, unsigned index, size_t len)
{
	struct line_gate *gate = self->state;
	struct connection *connection = &gate->connections[index];
	uint8_t *line = gate->buffers[index].in;
	size_t text_len = len - (len && line[len - 1] == '\r');
	size_t used = NT_MIN(len + 1, connection->in_len);

	if (!connection->skips && text_len > NT_MAX_LINE_BYTES) {
		refuse(gate, index, "ERROR the line is longer than 16384 bytes");
	} else if (!connection->skips) {
		/* First, since a front may answer at once. */
		connection->deadline_ns = self->now_ns + ANSWER_TIMEOUT_NS;

		int err = nt_gate_pass(self, (uint64_t)connection->serial * CONNECTIONS + index,
				       line, (uint32_t)text_len);

		if (err) {
			connection->deadline_ns = 0;
			return err == -EAGAIN ? NT_IDLE : err;
		}
	}
	connection->skips = len == LINE_ROOM;
	connection->in_len -= used;
	memmove(line, line + used, connection->in_len);
	return NT_BUSY;
}

static int advance(struct nt_actor *self, unsigned index)
{
	struct line_gate *gate = self->state;
	struct connection *connection = &gate->connections[index];

	if (connection->deadline_ns && self->now_ns > connection->deadline_ns)
		refuse(gate, index, "ERROR no answer came within 5 s");
	if (connection->deadline_ns)
		return NT_IDLE;
	if (connection->out_start < connection->out_end)
		return write_answer(gate, index);

	const uint8_t *in = gate->buffers[index].in,
		      *newline = memchr(in, '\n', connection->in_len);

	if (newline)
		return take_line(self, index, (size_t)(newline - in));
	if (connection->in_len == LINE_ROOM || (connection->has_ended && connection->in_len))
		return take_line(self, index, connection->in_len);
	if (connection->has_ended)
		hang_up(gate, connection);
	return connection->is_readable && read_more(gate, index);
}

static void admit(struct line_gate *gate, int stream)
{
	static const char refusal[] = "ERROR too many connections\n";
	unsigned index = 0;

	while (index < CONNECTIONS && gate->connections[index].is_open)
		index++;
	if (index == CONNECTIONS || nt_poller_watch(gate->fabric, gate->poller, stream, index)) {
		nt_stream_write(gate->fabric, stream, refusal, sizeof(refusal) - 1);
		nt_stream_close(gate->fabric, stream);
		return;
	}
	gate->connections[index].stream = stream;
	gate->connections[index].is_open = gate->connections[index].is_readable = true;
	gate->used = NT_MAX(gate->used, index + 1);
}

static int serve(struct nt_actor *self)
{
	struct line_gate *gate = self->state;
	uint32_t tags[64];
	int count = nt_poller_wait(gate->fabric, gate->poller, tags, NT_COUNT(tags), 0);
	int progress = count > 0, stream;

	for (int i = 0; i < count; i++) {
		if (tags[i] != LISTENER_TAG)
			gate->connections[tags[i]].is_readable = gate->connections[tags[i]].is_open;
		while (tags[i] == LISTENER_TAG &&
		       (stream = nt_stream_accept(gate->fabric, gate->listener)) >= 0)
			admit(gate, stream);
	}
	for (unsigned index = 0; progress >= 0 && index < gate->used; index++) {
		int own = gate->connections[index].is_open ? advance(self, index) : NT_IDLE;

		progress = own ? own : progress;
	}
	return progress;
}

static void close_streams(void *arg)
{
	struct line_gate *gate = arg;

	for (unsigned index = 0; index < gate->used; index++)
		if (gate->connections[index].is_open)
			hang_up(gate, &gate->connections[index]);
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	struct line_gate *gate = self->state;
	int err = nt_run_listen(run, nt_run_text(run, "listen"), LISTENER_TAG, &gate->listener,
				&gate->poller);

	gate->fabric = run->fabric;
	if (!err)
		err = nt_run_defer(run, close_streams, gate);
	return err ? err : nt_front_init(self, run);
}

const struct nt_actor_def nt_line_gate_actor = {
	.name = "gate",
	.side = NT_SOC,
	.state_bytes = sizeof(struct line_gate),
	.init = init,
	.on_message = nt_gate_receive,
	.poll = serve,
	.report = nt_front_report,
	.vital = true,
};

/* Sessions over TCP. */
#include <string.h>

#include <nictune/stream.h>

#include "front.h"

#define LISTENER_TAG UINT32_MAX
#define EVENTS_PER_STEP 64
#define ACCEPTS_PER_STEP 16
#define MAX_HOLDS 8

static void close_streams(void *arg)
{
	struct kv_front *front = arg;
	struct nt_fabric *fabric = front->actor->fabric;

	for (size_t i = 0; i < KV_MAX_CONNECTIONS; i++)
		if (front->sessions[i].open)
			nt_stream_close(fabric, front->sessions[i].stream);
}

int kv_tcp_open(struct kv_front *front, struct nt_run *run, const char *address)
{
	int err = nt_run_listen(run, address, LISTENER_TAG, &front->listener, &front->poller);

	return err ? err : nt_run_defer(run, close_streams, front);
}

static void hang_up(struct kv_front *front, struct kv_session *session)
{
	nt_stream_close(front->actor->fabric, session->stream);
	kv_session_close(front, session);
	front->connections--;
}

static void admit(struct kv_front *front, int stream)
{
	static const char refusal[] = "ERROR Too many open connections\r\n";
	struct nt_fabric *fabric = front->actor->fabric;
	struct kv_session *session = kv_session_open(front, false);

	if (!session) {
		nt_stream_write(fabric, stream, refusal, sizeof(refusal) - 1);
		nt_stream_close(fabric, stream);
		front->refused_connections++;
		return;
	}
	session->stream = stream;
	front->connections++;
	if (nt_poller_watch(fabric, front->poller, stream, (uint32_t)(session - front->sessions)))
		hang_up(front, session);
}

int kv_tcp_poll(struct kv_front *front)
{
	struct nt_fabric *fabric = front->actor->fabric;
	uint32_t tags[EVENTS_PER_STEP];
	int count = nt_poller_wait(fabric, front->poller, tags, EVENTS_PER_STEP, 0);

	for (int i = 0; i < count; i++) {
		if (tags[i] == LISTENER_TAG) {
			front->listener_ready = true;
			continue;
		}
		front->sessions[tags[i]].readable = true;
		kv_session_wake(front, &front->sessions[tags[i]]);
	}
	for (int i = 0; front->listener_ready && i < ACCEPTS_PER_STEP; i++) {
		int stream = nt_stream_accept(fabric, front->listener);

		if (stream >= 0)
			admit(front, stream);
		front->listener_ready = stream != -EAGAIN;
	}
	return count > 0;
}

static void read_input(struct kv_front *front, struct kv_session *session)
{
	session->input_end -= session->input_start;
	memmove(session->input, session->input + session->input_start, session->input_end);
	session->input_start = 0;

	ssize_t count = nt_stream_read(front->actor->fabric, session->stream,
				       session->input + session->input_end,
				       session->input_room - session->input_end);

	if (count > 0)
		session->input_end += (uint32_t)count;
	session->readable = count > 0;
	session->at_end = count <= 0 && count != -EAGAIN;
}

static void write_output(struct kv_front *front, struct kv_session *session)
{
	while (session->output.len) {
		const struct kv_block *block = session->output.first;
		ssize_t count =
			nt_stream_write(front->actor->fabric, session->stream,
					block->data + block->start, block->end - block->start);

		if (count == -EAGAIN)
			return;
		/* What a departed client already sent still counts: it may be writes with noreply.
		 */
		session->muted = count < 0;
		kv_chain_take(&session->output, &front->blocks, NULL,
			      count < 0 ? session->output.len : (size_t)count);
	}
}

/* A write costs more than a few waits for kv's own store, whose answer will wake the session. */
static bool holds_output(const struct kv_front *front, struct kv_session *session)
{
	bool holds = session->forwarded && !front->backend &&
		     session->output.len < KV_BLOCK_BYTES && session->holds < MAX_HOLDS;

	session->holds = holds && session->output.len ? session->holds + 1 : 0;
	return holds;
}

void kv_tcp_serve(struct kv_front *front, struct kv_session *session)
{
	enum kv_pause pause = session->doomed ? KV_FINISHED : kv_session_advance(front, session);

	if (pause == KV_NEEDS_INPUT && session->readable && !session->at_end) {
		read_input(front, session);
		pause = kv_session_advance(front, session);
	}
	if (!holds_output(front, session))
		write_output(front, session);

	bool said_all = pause == KV_FINISHED || (pause == KV_NEEDS_INPUT && session->at_end);
	bool owed_nothing = session->doomed || (!session->forwarded && !session->output.len);

	/* One that was woken meanwhile is on the ready list, and may close only when its turn
	 * comes. */
	if (said_all && owed_nothing && !session->ready)
		hang_up(front, session);
	else if (pause == KV_NEEDS_MESSAGE ||
		 (pause == KV_NEEDS_INPUT && session->readable && !session->at_end) ||
		 (pause == KV_NEEDS_READER && session->output.len <= KV_OUTPUT_LIMIT_BYTES))
		kv_session_wake(front, session);
}

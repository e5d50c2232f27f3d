/* The front's sessions, and its handlers. */
#include <arpa/inet.h>

#include <nictune/udp.h>

#include "front.h"

#define TCP_INPUT_BYTES (16 * NT_KIB)
#define UDP_INPUT_BYTES NT_ROUND_UP(NT_UDP_MAX_PAYLOAD_BYTES, 64)
#define BLOCKS 4096

/* Requests that a session may have with the store at once, while its answers are small. */
#define MAX_FORWARDED 32

struct kv_session *kv_session_open(struct kv_front *front, bool is_udp)
{
	struct kv_session *session = front->free_sessions[is_udp];

	if (!session)
		return NULL;
	front->free_sessions[is_udp] = session->next;
	*session = (struct kv_session){
		.generation = session->generation + 1,
		.open = true,
		.is_udp = is_udp,
		.input = session->input,
		.input_room = session->input_room,
		.key = session->input + session->input_room,
		.forward_limit = 1,
		.stream = -1,
	};
	return session;
}

void kv_session_close(struct kv_front *front, struct kv_session *session)
{
	kv_chain_take(&session->upload, &front->blocks, NULL, session->upload.len);
	kv_chain_take(&session->output, &front->blocks, NULL, session->output.len);
	session->open = false;
	session->next = front->free_sessions[session->is_udp];
	front->free_sessions[session->is_udp] = session;
}

void kv_session_wake(struct kv_front *front, struct kv_session *session)
{
	if (session->ready || !session->open)
		return;
	session->ready = true;
	session->next = NULL;
	*(front->first_ready ? &front->last_ready->next : &front->first_ready) = session;
	front->last_ready = session;
}

static int on_answer(struct nt_actor *self, const struct nt_message *message)
{
	struct kv_front *front = self->state;
	struct kv_header answer;
	const char *key = kv_unpack(message, &answer);

	if (!key || (uint32_t)message->tag >= KV_SESSIONS)
		return nt_fail(&self->fabric->error, -EBADMSG, "the front got a malformed answer");
	if (!front->backend && answer.verb == KV_GET && answer.status == KV_HIT)
		kv_hot_offer(&front->hot, &answer, key, self->now_ns);

	struct kv_session *session = &front->sessions[(uint32_t)message->tag];

	if (!session->open || session->generation != message->tag >> 32)
		return 0;
	session->forwarded--;
	/* After a large value the next comes alone, so that little piles up for a slow reader. */
	session->forward_limit = front->backend || answer.value_len > KV_BLOCK_BYTES
					 ? 1
					 : NT_MIN(2 * session->forward_limit, MAX_FORWARDED);
	if (answer.status >= KV_TIMED_OUT && session->expecting == KV_EXPECT_KEY)
		session->expecting = KV_EXPECT_LINE_END;
	kv_reply(front, session, &answer, key);
	kv_session_wake(front, session);
	return 0;
}

/* Serves those that are ready now. One that wakes itself waits for the next step. */
static int serve_sessions(struct nt_actor *self)
{
	struct kv_front *front = self->state;
	int progress = front->poller >= 0 ? kv_tcp_poll(front) : NT_IDLE;
	struct kv_session *session = front->first_ready;

	front->first_ready = NULL;
	while (session) {
		struct kv_session *next = session->next;

		session->ready = false;
		(session->is_udp ? kv_udp_serve : kv_tcp_serve)(front, session);
		if (progress == NT_IDLE && !session->ready)
			progress = NT_BUSY;
		session = next;
	}
	return progress;
}

/* A backend may have a front on every core, and most of their buffers stay unused. */
static enum nt_memory_kind memory_kind(const struct kv_front *front)
{
	return front->backend ? NT_MEMORY_SPARSE : NT_MEMORY_PLAIN;
}

static int make_hot_keys(struct kv_front *front, struct nt_run *run)
{
	size_t bytes = nt_run_number(run, "hot_kib", 16, 16 * NT_MIB) * NT_KIB;
	void *memory = nt_run_alloc(run, NT_MEMORY_PLAIN, bytes);

	if (memory)
		kv_table_init(&front->hot.table, memory, bytes, run->nonce);
	return memory ? 0 : -ENOMEM;
}

static int make_sessions(struct kv_front *front, struct nt_run *run, bool is_udp, size_t count)
{
	size_t room = is_udp ? UDP_INPUT_BYTES : TCP_INPUT_BYTES;
	struct kv_session *sessions = front->sessions + (is_udp ? KV_MAX_CONNECTIONS : 0);
	size_t stride = NT_ROUND_UP(room + KV_MAX_KEY_BYTES, 64);
	char *inputs = count ? nt_run_alloc(run, memory_kind(front), count * stride) : NULL;

	for (size_t i = count; inputs && i-- > 0;) {
		sessions[i] = (struct kv_session){.is_udp = is_udp,
						  .input = inputs + i * stride,
						  .input_room = (uint32_t)room};
		kv_session_close(front, &sessions[i]);
	}
	return inputs || !count ? 0 : -ENOMEM;
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	struct kv_front *front = self->state;
	const char *address = nt_run_text(run, "listen");
	const struct kv_backend *backend = front->backend = self->arg;

	front->blocks.fresh =
		nt_run_alloc(run, memory_kind(front), BLOCKS * sizeof(struct kv_block));
	if (!front->blocks.fresh || (!backend && make_hot_keys(front, run)) ||
	    make_sessions(front, run, false, backend ? backend->connections : KV_MAX_CONNECTIONS) ||
	    make_sessions(front, run, true, backend ? backend->udp_requests : KV_MAX_UDP_REQUESTS))
		return -ENOMEM;
	front->blocks.available = front->block_count = BLOCKS;
	front->actor = self;
	front->udp_port = htons(KV_UDP_PORT);
	front->started_ns = self->now_ns;
	front->listener = front->poller = -1;
	return address ? kv_tcp_open(front, run, address) : 0;
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	const struct kv_front *front = self->state;

	if (!front->backend)
		nt_run_metric(run, "hits", (double)front->hits);
	nt_run_metric(run, "dropped", (double)front->dropped_datagrams);
	return 0;
}

const struct nt_actor_def kv_front_actor = {
	.name = "front",
	.side = NT_SOC,
	.state_bytes = sizeof(struct kv_front),
	.init = init,
	.on_message = on_answer,
	.on_packet = kv_udp_receive,
	.poll = serve_sessions,
	.report = report,
	.peer = NT_CLIENT,
	.vital = true,
};

/* Sessions over UDP on the packet port: one datagram in, and as many out as the answer needs. */
#include <arpa/inet.h>
#include <string.h>

#include <nictune/udp.h>

#include "front.h"

#define DATAGRAM_TEXT_BYTES (1400 - sizeof(struct kv_udp_header))

static bool is_request(const struct nt_actor *actor, const struct nt_datagram *datagram,
		       struct kv_udp_header *header)
{
	if (datagram->to.udp_port != ((const struct kv_front *)actor->state)->udp_port ||
	    datagram->to.ipv4 != nt_actor_port(actor)->local.ipv4 ||
	    datagram->len < sizeof(*header) || datagram->len > NT_UDP_MAX_PAYLOAD_BYTES)
		return false;
	memcpy(header, datagram->payload, sizeof(*header));
	return header->index == 0 && header->count == htons(1);
}

int kv_udp_receive(struct nt_actor *actor, const struct nt_packet *packet)
{
	struct kv_front *front = actor->state;
	struct kv_session *session = NULL;
	struct kv_udp_header header;
	struct nt_datagram datagram;

	if (nt_udp_parse(packet, &datagram) == 0 && is_request(actor, &datagram, &header))
		session = kv_session_open(front, true);
	if (!session) {
		front->dropped_datagrams++;
		return 0;
	}
	session->peer = datagram.from;
	session->request_id = header.request_id;
	session->input_end = datagram.len - (uint32_t)sizeof(header);
	memcpy(session->input, datagram.payload + sizeof(header), session->input_end);
	kv_session_wake(front, session);
	return 0;
}

/* Every datagram states their number, so the answer must be whole before the first can leave. */
static bool finish_answer(struct kv_front *front, struct kv_session *session)
{
	enum kv_pause pause = kv_session_advance(front, session);
	bool cut_short =
		session->input_start < session->input_end || session->expecting != KV_EXPECT_LINE;

	if (pause == KV_NEEDS_MESSAGE)
		kv_session_wake(front, session);
	if (pause == KV_NEEDS_MESSAGE || session->forwarded)
		return false;
	if (pause == KV_NEEDS_READER) {
		kv_chain_take(&session->output, &front->blocks, NULL, session->output.len);
		kv_reply_text(front, session, "SERVER_ERROR answer too large for UDP\r\n");
	} else if (pause == KV_NEEDS_INPUT && cut_short) {
		kv_reply_text(front, session, kv_status_line(KV_BAD_LINE));
	}
	session->expecting = KV_EXPECT_NOTHING;
	session->datagram_count = (uint16_t)(NT_ROUND_UP(session->output.len, DATAGRAM_TEXT_BYTES) /
					     DATAGRAM_TEXT_BYTES);
	return true;
}

static bool send_datagram(struct kv_front *front, struct kv_session *session)
{
	const struct kv_udp_header header = {session->request_id, htons(session->datagrams_sent),
					     htons(session->datagram_count), 0};
	size_t text_len = NT_MIN(session->output.len, DATAGRAM_TEXT_BYTES);
	uint32_t len = (uint32_t)(sizeof(header) + text_len);
	struct nt_endpoint local = nt_actor_port(front->actor)->local;
	uint8_t *frame = nt_actor_frame(front->actor, NT_UDP_HEADER_BYTES + len);

	if (!frame)
		return false;
	local.udp_port = front->udp_port;

	uint8_t *payload = nt_udp_build(frame, &local, &session->peer, len);

	memcpy(payload, &header, sizeof(header));
	kv_chain_take(&session->output, &front->blocks, payload + sizeof(header), text_len);
	session->datagrams_sent++;
	return true;
}

void kv_udp_serve(struct kv_front *front, struct kv_session *session)
{
	if (!session->datagram_count && !finish_answer(front, session))
		return;
	while (session->output.len && send_datagram(front, session))
		continue;
	if (session->output.len)
		kv_session_wake(front, session);
	else if (!session->ready)
		kv_session_close(front, session);
}

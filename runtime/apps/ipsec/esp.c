#include <rte_errno.h>

#include "esp.h"

#define TRAILER_BYTES 2 /* the padding's length, and the next header */
#define ALIGNMENT_BYTES 4
#define BEGIN_INSTRUCTIONS 300 /* parsing, the library's step and the operation */
#define FINISH_INSTRUCTIONS 150

static enum esp_verdict verdict_of(enum frame_flaw flaw)
{
	static const enum esp_verdict verdicts[] = {
		[FRAME_SOUND] = ESP_PASSED,
		[FRAME_NOT_IP] = ESP_NOT_IP,
		[FRAME_MALFORMED] = ESP_MALFORMED,
		[FRAME_CUT] = ESP_CUT,
	};

	return verdicts[flaw];
}

uint32_t esp_outer_bytes(const struct association *self, uint32_t inner_bytes)
{
	return self->outer_bytes + ESP_HEADER_BYTES +
	       NT_ROUND_UP(inner_bytes + TRAILER_BYTES, ALIGNMENT_BYTES) + self->tag_bytes;
}

/* The mbuf only describes the IP packet in the buffer, and belongs to no pool. */
static void wrap(struct esp_packet *packet, const struct frame *frame)
{
	struct rte_mbuf *mbuf = &packet->mbuf;

	packet->link_bytes = frame->ip_offset;
	memcpy(packet->link, frame->data, frame->ip_offset);
	memset(mbuf, 0, sizeof(*mbuf));
	mbuf->buf_addr = packet->buffer;
	mbuf->buf_len = sizeof(packet->buffer);
	mbuf->nb_segs = 1;
	mbuf->data_off = (uint16_t)(ESP_HEADROOM_BYTES + frame->ip_offset);
	mbuf->pkt_len = mbuf->data_len = (uint16_t)(frame->ip_end - frame->ip_offset);
}

/* The library's request for a cryptodev is dropped: describe() says the same to any accelerator. */
static bool prepare(struct association *self, struct esp_packet *packet)
{
	alignas(16) uint8_t request[ESP_REQUEST_IV_OFFSET + 16] = {0};
	struct rte_crypto_op *requests[] = {(struct rte_crypto_op *)request};
	struct rte_mbuf *mbufs[] = {&packet->mbuf};

	return rte_ipsec_pkt_crypto_prepare(&self->session, mbufs, requests, 1);
}

static bool process(struct association *self, struct esp_packet *packet)
{
	struct rte_mbuf *mbufs[] = {&packet->mbuf};

	return rte_ipsec_pkt_process(&self->session, mbufs, 1);
}

/* Both ciphers start from the salt and then the packet's IV (RFC 4106 and RFC 3686). */
static void describe(const struct association *self, struct esp_packet *packet, uint32_t ip_bytes)
{
	uint8_t *esp = rte_pktmbuf_mtod_offset(&packet->mbuf, uint8_t *, ip_bytes);
	uint32_t room = packet->mbuf.pkt_len - ip_bytes;
	const uint32_t *salt = &self->tunnel->file.salt;

	packet->op =
		(struct nt_op){self->tunnel->cipher, room - self->tag_bytes, room, esp, .dst = esp};
	memcpy(mempcpy(packet->op.iv, salt, sizeof(*salt)), esp + ESP_AAD_BYTES, ESP_IV_BYTES);
}

/* The library has one inner protocol for an association, and a tunnel carries both. */
static uint8_t *next_header(struct esp_packet *packet)
{
	return packet->op.dst + packet->op.len - 1;
}

static enum esp_verdict begin_outbound(struct association *self, struct esp_packet *packet,
				       const struct frame *frame)
{
	if (esp_outer_bytes(self, frame->ip_end - frame->ip_offset) >
	    ntohs(self->tunnel->file.mtu_bytes))
		return ESP_TOO_LONG;
	if (frame->ip_end > frame->len)
		return ESP_CUT;
	wrap(packet, frame);
	if (!prepare(self, packet))
		return rte_errno == EOVERFLOW ? ESP_EXHAUSTED : ESP_TOO_LONG;

	uint8_t *ip = rte_pktmbuf_mtod(&packet->mbuf, uint8_t *), *esp = ip + self->outer_bytes;
	/* The library's IV is the sequence number, which another run with this key would repeat. */
	rte_be64_t iv = rte_cpu_to_be_64(self->first_iv + load_be32(esp + 4));

	memcpy(esp + ESP_AAD_BYTES, &iv, sizeof(iv));
	if (self->outer.version == 4)
		frame_set_ipv4_checksum(ip);
	describe(self, packet, self->outer_bytes);
	*next_header(packet) = frame->flow.version == 4 ? IPPROTO_IPIP : IPPROTO_IPV6;
	return ESP_PASSED;
}

/* Whether it is a whole ESP packet of this tunnel. */
static enum esp_verdict screen(const struct association *self, struct frame *frame)
{
	const struct flow *flow = &frame->flow;

	if (flow->version != self->outer.version ||
	    memcmp(flow->addresses, self->outer.addresses, sizeof(flow->addresses)) != 0)
		return ESP_FOREIGN;

	enum frame_flaw flaw = frame_read_protocol(frame);

	if (flaw || flow->protocol != IPPROTO_ESP)
		return flaw ? verdict_of(flaw) : ESP_FOREIGN;
	if (frame->is_fragment)
		return ESP_FRAGMENT;
	if (frame->ip_end - frame->ip_offset > TUNNEL_MAX_MTU_BYTES)
		return ESP_TOO_LONG;
	if (frame->ip_end > frame->len)
		return ESP_CUT;

	uint32_t esp_bytes = frame->ip_end - frame->payload_offset;

	if (esp_bytes < ESP_HEADER_BYTES + ALIGNMENT_BYTES + self->tag_bytes)
		return ESP_MALFORMED;
	if (load_be32(frame->data + frame->payload_offset) != self->spi)
		return ESP_FOREIGN;
	/* The last is the most that an mbuf can note of IP headers. */
	return esp_bytes % ALIGNMENT_BYTES || frame->payload_offset - frame->ip_offset >=
						      1U << RTE_MBUF_L3_LEN_BITS
		       ? ESP_MALFORMED
		       : ESP_PASSED;
}

static enum esp_verdict check_sequence(const struct replay_window *window, uint32_t sequence)
{
	if (sequence > window->highest)
		return ESP_PASSED;

	uint32_t age = window->highest - sequence;

	if (!sequence || age >= ESP_REPLAY_WINDOW)
		return ESP_TOO_OLD;
	return window->seen >> age & 1 ? ESP_REPLAYED : ESP_PASSED;
}

static void accept_sequence(struct replay_window *window, uint32_t sequence)
{
	if (sequence > window->highest) {
		uint32_t step = sequence - window->highest;

		window->seen = step < ESP_REPLAY_WINDOW ? window->seen << step : 0;
		window->highest = sequence;
	}
	window->seen |= UINT64_C(1) << (window->highest - sequence);
}

static enum esp_verdict begin_inbound(struct association *self, struct esp_packet *packet,
				      struct frame *frame)
{
	enum esp_verdict verdict = screen(self, frame);
	uint32_t ip_bytes = frame->payload_offset - frame->ip_offset;

	if (verdict)
		return verdict;
	packet->sequence = load_be32(frame->data + frame->payload_offset + 4);
	verdict = check_sequence(&self->window, packet->sequence);
	if (verdict)
		return verdict;
	wrap(packet, frame);
	packet->mbuf.l3_len = ip_bytes;
	if (!prepare(self, packet))
		return ESP_MALFORMED;
	describe(self, packet, ip_bytes);
	return ESP_PASSED;
}

enum esp_verdict esp_begin(struct association *self, struct esp_packet *packet, uint32_t len,
			   uint32_t wire_bytes)
{
	struct frame frame = {esp_input(packet), len, .wire_bytes = wire_bytes};
	enum frame_flaw flaw = frame_read_ip(&frame);

	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, BEGIN_INSTRUCTIONS);
	if (flaw)
		return self->is_inbound && flaw == FRAME_NOT_IP ? ESP_FOREIGN : verdict_of(flaw);
	return self->is_inbound ? begin_inbound(self, packet, &frame)
				: begin_outbound(self, packet, &frame);
}

static void restore_link(struct esp_packet *packet, uint8_t version)
{
	packet->frame = rte_pktmbuf_mtod(&packet->mbuf, uint8_t *) - packet->link_bytes;
	packet->len = packet->link_bytes + packet->mbuf.pkt_len;
	memcpy(packet->frame, packet->link, packet->link_bytes);
	frame_set_type(packet->frame, packet->link_bytes, version);
}

static enum esp_verdict finish_inbound(struct association *self, struct esp_packet *packet)
{
	/* Again, since packets that were in flight beside it have moved the window. */
	enum esp_verdict verdict = check_sequence(&self->window, packet->sequence);

	if (verdict || packet->op.status)
		return verdict ? verdict : ESP_ALTERED;
	accept_sequence(&self->window, packet->sequence);

	uint8_t protocol = *next_header(packet);

	*next_header(packet) = IPPROTO_IPIP;
	if (!process(self, packet))
		return ESP_MALFORMED;
	if (protocol != IPPROTO_IPIP && protocol != IPPROTO_IPV6)
		return ESP_NOT_IP;
	restore_link(packet, protocol == IPPROTO_IPIP ? 4 : 6);

	struct frame inner = {packet->frame, packet->len, .wire_bytes = packet->len};

	if (frame_read_ip(&inner))
		return ESP_MALFORMED;
	packet->len = inner.ip_end; /* a sender may add padding to hide the length */
	return ESP_PASSED;
}

enum esp_verdict esp_finish(struct association *self, struct esp_packet *packet)
{
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, FINISH_INSTRUCTIONS);
	if (self->is_inbound)
		return finish_inbound(self, packet);
	if (packet->op.status || !process(self, packet))
		return ESP_MALFORMED;
	restore_link(packet, self->outer.version);
	return ESP_PASSED;
}

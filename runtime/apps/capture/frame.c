#include <rte_ether.h>
#include <rte_ip.h>

#include "frame.h"

#define TTL 64
#define EXTENSION_UNIT_BYTES 8

/* Whether the bytes before `end` can be read, in something that lasts until `limit`. */
static enum frame_flaw reach(const struct frame *frame, uint32_t end, uint32_t limit)
{
	return end > limit ? FRAME_MALFORMED : end > frame->len ? FRAME_CUT : FRAME_SOUND;
}

static bool is_tag(uint16_t type)
{
	return type == RTE_ETHER_TYPE_VLAN || type == RTE_ETHER_TYPE_QINQ ||
	       type == RTE_ETHER_TYPE_QINQ1;
}

static enum frame_flaw read_link(struct frame *frame)
{
	for (uint32_t end = FRAME_ETHER_BYTES; end <= FRAME_MAX_LINK_BYTES; end += 4) {
		enum frame_flaw flaw = reach(frame, end, frame->wire_bytes);

		if (flaw)
			return flaw;

		uint16_t type = load_be16(frame->data + end - 2);

		if (is_tag(type))
			continue;
		frame->ip_offset = end;
		frame->flow = (struct flow){.version = type == RTE_ETHER_TYPE_IPV4 ? 4 : 6};
		return type == RTE_ETHER_TYPE_IPV4 || type == RTE_ETHER_TYPE_IPV6 ? FRAME_SOUND
										  : FRAME_NOT_IP;
	}
	return FRAME_MALFORMED;
}

static void read_ipv4(struct frame *frame, const uint8_t *ip)
{
	uint16_t fragment = load_be16(ip + 6);

	frame->payload_offset = frame->ip_offset + 4 * (ip[0] & 0xfU);
	frame->ip_end = frame->ip_offset + load_be16(ip + 2);
	frame->is_later_fragment = fragment & RTE_IPV4_HDR_OFFSET_MASK;
	frame->is_fragment = frame->is_later_fragment || fragment & RTE_IPV4_HDR_MF_FLAG;
	frame->flow.protocol = ip[9];
	memcpy(frame->flow.addresses[0], ip + 12, 4);
	memcpy(frame->flow.addresses[1], ip + 16, 4);
}

static void read_ipv6(struct frame *frame, const uint8_t *ip)
{
	frame->payload_offset = frame->ip_offset + FRAME_IPV6_BYTES;
	frame->ip_end = frame->payload_offset + load_be16(ip + 4);
	frame->is_fragment = frame->is_later_fragment = false;
	frame->flow.protocol = ip[6];
	memcpy(frame->flow.addresses, ip + 8, sizeof(frame->flow.addresses));
}

enum frame_flaw frame_read_ip(struct frame *frame)
{
	enum frame_flaw flaw = read_link(frame);

	if (flaw)
		return flaw;

	bool is_ipv4 = frame->flow.version == 4;
	const uint8_t *ip = frame->data + frame->ip_offset;
	uint32_t fixed_end = frame->ip_offset + (is_ipv4 ? FRAME_IPV4_BYTES : FRAME_IPV6_BYTES);

	flaw = reach(frame, fixed_end, frame->wire_bytes);
	if (flaw)
		return flaw;
	(is_ipv4 ? read_ipv4 : read_ipv6)(frame, ip);
	return ip[0] >> 4 == frame->flow.version && fixed_end <= frame->payload_offset &&
			       frame->payload_offset <= frame->ip_end &&
			       frame->ip_end <= frame->wire_bytes
		       ? FRAME_SOUND
		       : FRAME_MALFORMED;
}

static bool has_extension(const struct frame *frame)
{
	uint8_t next = frame->flow.protocol;

	return frame->flow.version == 6 && !frame->is_later_fragment &&
	       (next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING || next == IPPROTO_FRAGMENT ||
		next == IPPROTO_DSTOPTS);
}

enum frame_flaw frame_read_protocol(struct frame *frame)
{
	for (unsigned skipped = 0; has_extension(frame); skipped++) {
		enum frame_flaw flaw =
			reach(frame, frame->payload_offset + EXTENSION_UNIT_BYTES, frame->ip_end);

		if (flaw || skipped == FRAME_MAX_EXTENSIONS)
			return flaw ? flaw : FRAME_MALFORMED;

		const uint8_t *header = frame->data + frame->payload_offset;

		frame->payload_offset += EXTENSION_UNIT_BYTES;
		if (frame->flow.protocol == IPPROTO_FRAGMENT) {
			frame->is_later_fragment = load_be16(header + 2) >> 3;
			frame->is_fragment |= frame->is_later_fragment || header[3] & 1;
		} else {
			frame->payload_offset += EXTENSION_UNIT_BYTES * header[1];
		}
		frame->flow.protocol = header[0];
	}
	return frame->payload_offset <= frame->ip_end ? FRAME_SOUND : FRAME_MALFORMED;
}

/* The shortest header of a protocol with ports, or 0. */
static uint32_t transport_bytes(uint8_t protocol)
{
	return protocol == IPPROTO_TCP	  ? 20
	       : protocol == IPPROTO_UDP  ? 8
	       : protocol == IPPROTO_SCTP ? 12
					  : 0;
}

bool frame_protocol_has_ports(uint8_t protocol)
{
	return transport_bytes(protocol);
}

enum frame_flaw frame_read_ports(struct frame *frame)
{
	struct flow *flow = &frame->flow;

	if (frame->is_later_fragment || !frame_protocol_has_ports(flow->protocol))
		return FRAME_SOUND;
	if (frame->payload_offset + transport_bytes(flow->protocol) > frame->ip_end)
		return FRAME_MALFORMED;
	if (frame->payload_offset + sizeof(flow->ports) > frame->len)
		return FRAME_CUT;
	memcpy(flow->ports, frame->data + frame->payload_offset, sizeof(flow->ports));
	flow->has_ports = true;
	return FRAME_SOUND;
}

__attribute__((flatten)) enum frame_flaw frame_read_flow(struct frame *frame)
{
	enum frame_flaw flaw = frame_read_ip(frame);

	if (!flaw)
		flaw = frame_read_protocol(frame);
	return flaw ? flaw : frame_read_ports(frame);
}

void frame_set_ipv4_checksum(uint8_t *ip)
{
	uint32_t sum = 0;

	store_be16(ip + 10, 0);
	for (unsigned at = 0; at < FRAME_IPV4_BYTES; at += 2)
		sum += load_be16(ip + at);
	sum = (sum & UINT16_MAX) + (sum >> 16);
	store_be16(ip + 10, ~(sum + (sum >> 16)));
}

uint32_t frame_build_ip(uint8_t *ip, const struct flow *flow, uint32_t ip_bytes)
{
	if (flow->version == 6) {
		memcpy(ip, (uint8_t[]){0x60, 0, 0, 0, 0, 0, flow->protocol, TTL}, 8);
		store_be16(ip + 4, ip_bytes - FRAME_IPV6_BYTES);
		memcpy(ip + 8, flow->addresses, sizeof(flow->addresses));
		return FRAME_IPV6_BYTES;
	}
	memcpy(ip, (uint8_t[]){RTE_IPV4_VHL_DEF, 0, 0, 0, 0, 0, 0, 0, TTL, flow->protocol}, 10);
	store_be16(ip + 2, ip_bytes);
	memcpy(ip + 12, flow->addresses[0], 4);
	memcpy(ip + 16, flow->addresses[1], 4);
	frame_set_ipv4_checksum(ip);
	return FRAME_IPV4_BYTES;
}

void frame_set_type(uint8_t *data, uint32_t link_bytes, uint8_t version)
{
	store_be16(data + link_bytes - 2, version == 4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6);
}

void frame_build(uint8_t *data, const struct flow *flow, uint32_t len)
{
	uint8_t *payload = data + FRAME_ETHER_BYTES;

	memcpy(data, (uint8_t[]){2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1}, 2 * RTE_ETHER_ADDR_LEN);
	frame_set_type(data, FRAME_ETHER_BYTES, flow->version);
	payload += frame_build_ip(payload, flow, len - FRAME_ETHER_BYTES);
	if (!flow->has_ports)
		return;
	memset(payload, 0, transport_bytes(flow->protocol));
	memcpy(payload, flow->ports, sizeof(flow->ports));
	if (flow->protocol == IPPROTO_UDP)
		store_be16(payload + 4, (uint32_t)(data + len - payload));
	if (flow->protocol == IPPROTO_TCP)
		payload[12] = 5 << 4; /* its length in words */
}

#include <string.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include <nictune/udp.h>

#define TTL 64

struct headers {
	struct {
		uint8_t dst_addr[RTE_ETHER_ADDR_LEN], src_addr[RTE_ETHER_ADDR_LEN];
		uint16_t ether_type;
	} __attribute__((packed)) ether;
	struct rte_ipv4_hdr ip;
	struct rte_udp_hdr udp;
} __attribute__((packed, may_alias));

_Static_assert(sizeof(struct headers) == NT_UDP_HEADER_BYTES, "headers have no padding");

static uint32_t fold(uint64_t sum)
{
	sum = (sum >> 32) + (uint32_t)sum;
	sum = (sum >> 16) + (uint16_t)sum;
	sum = (sum >> 16) + (uint16_t)sum;
	return (uint32_t)(sum >> 16) + (uint16_t)sum;
}

/*
 * Both functions work on the frame itself, field by field. A wide load of a copy that was just
 * written in parts would wait for those stores, which costs more than all the rest.
 */
uint8_t *nt_udp_build(uint8_t *frame, const struct nt_endpoint *from, const struct nt_endpoint *to,
		      uint32_t payload_bytes)
{
	struct headers *out = (struct headers *)frame;
	uint16_t udp_bytes = (uint16_t)(sizeof(out->udp) + payload_bytes);
	uint16_t ip_bytes = rte_cpu_to_be_16((uint16_t)(sizeof(out->ip) + udp_bytes));
	uint64_t fixed = RTE_BE16(RTE_IPV4_VHL_DEF << 8) + RTE_BE16(RTE_IPV4_HDR_DF_FLAG) +
			 RTE_BE16(TTL << 8 | IPPROTO_UDP);
	uint16_t checksum = (uint16_t)~fold(fixed + ip_bytes + from->ipv4 + to->ipv4);

	memcpy(&out->ether.dst_addr, to->mac, sizeof(to->mac));
	memcpy(&out->ether.src_addr, from->mac, sizeof(from->mac));
	out->ether.ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4);
	out->ip = (struct rte_ipv4_hdr){
		.version_ihl = RTE_IPV4_VHL_DEF,
		.total_length = ip_bytes,
		.fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG),
		.time_to_live = TTL,
		.next_proto_id = IPPROTO_UDP,
		.hdr_checksum = checksum,
		.src_addr = from->ipv4,
		.dst_addr = to->ipv4,
	};
	out->udp =
		(struct rte_udp_hdr){from->udp_port, to->udp_port, rte_cpu_to_be_16(udp_bytes), 0};
	return frame + sizeof(*out);
}

static bool is_whole_udp(const struct headers *in, uint32_t available_bytes)
{
	uint16_t fragment_bits = RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK);
	uint64_t sum = 0;

	for (size_t at = 0; at < sizeof(in->ip); at += sizeof(uint32_t)) {
		uint32_t word;

		memcpy(&word, (const uint8_t *)&in->ip + at, sizeof(word));
		sum += word;
	}
	return in->ip.version_ihl == RTE_IPV4_VHL_DEF && in->ip.next_proto_id == IPPROTO_UDP &&
	       !(in->ip.fragment_offset & fragment_bits) &&
	       rte_be_to_cpu_16(in->ip.total_length) <= available_bytes && fold(sum) == UINT16_MAX;
}

static __attribute__((noinline)) bool has_good_udp_checksum(const struct headers *in)
{
	struct rte_ipv4_hdr ip = in->ip;

	return !rte_ipv4_udptcp_cksum_verify(&ip,
					     (const uint8_t *)in + offsetof(struct headers, udp));
}

int nt_udp_parse(const struct nt_packet *packet, struct nt_datagram *out)
{
	const struct headers *in = (const struct headers *)packet->data;

	if (packet->len < sizeof(*in))
		return -EPROTO;

	uint32_t udp_bytes = rte_be_to_cpu_16(in->udp.dgram_len);

	if (in->ether.ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4) ||
	    !is_whole_udp(in, packet->len - (uint32_t)sizeof(in->ether)) ||
	    udp_bytes < sizeof(in->udp) ||
	    udp_bytes + sizeof(in->ip) != rte_be_to_cpu_16(in->ip.total_length) ||
	    (in->udp.dgram_cksum && !has_good_udp_checksum(in)))
		return -EPROTO;
	memcpy(out->from.mac, &in->ether.src_addr, sizeof(out->from.mac));
	memcpy(out->to.mac, &in->ether.dst_addr, sizeof(out->to.mac));
	out->from.udp_port = in->udp.src_port;
	out->to.udp_port = in->udp.dst_port;
	out->from.ipv4 = in->ip.src_addr;
	out->to.ipv4 = in->ip.dst_addr;
	out->payload = packet->data + sizeof(*in);
	out->len = udp_bytes - (uint32_t)sizeof(in->udp);
	return 0;
}

static inline void swap_adjacent(uint8_t *first, size_t len)
{
	uint8_t saved[RTE_ETHER_ADDR_LEN];

	memcpy(saved, first, len);
	memcpy(first, first + len, len);
	memcpy(first + len, saved, len);
}

/* Checksums are sums, so swapping their terms keeps them right. */
void nt_udp_reverse(uint8_t *frame)
{
	swap_adjacent(frame, RTE_ETHER_ADDR_LEN);
	swap_adjacent(frame + offsetof(struct headers, ip.src_addr), sizeof(uint32_t));
	swap_adjacent(frame + offsetof(struct headers, udp.src_port), sizeof(uint16_t));
}

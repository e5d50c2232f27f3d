#include <netinet/in.h>
#include <string.h>

#include "ipv4.h"

#define IPCOMP_HEADER_BYTES 4
#define CPI_DEFLATE 2

bool ipv4_find(const struct nt_packet *frame, struct ipv4 *out)
{
	const struct rte_ether_hdr *ether = (const struct rte_ether_hdr *)frame->data;
	struct rte_ipv4_hdr *header = (struct rte_ipv4_hdr *)(frame->data + sizeof(*ether));

	if (frame->len < sizeof(*ether) + sizeof(*header) ||
	    ether->ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4) || header->version_ihl >> 4 != 4)
		return false;

	uint32_t header_bytes = rte_ipv4_hdr_len(header), total_bytes = ntohs(header->total_length);

	*out = (struct ipv4){header, (uint8_t *)header + header_bytes, total_bytes - header_bytes,
			     header->fragment_offset &
				     RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK)};
	return header_bytes >= sizeof(*header) && header_bytes <= total_bytes &&
	       sizeof(*ether) + total_bytes <= frame->len;
}

void ipv4_seal(struct rte_ipv4_hdr *header)
{
	header->hdr_checksum = 0;
	header->hdr_checksum = rte_ipv4_cksum(header);
}

uint8_t *ipv4_ports(const struct ipv4 *ip)
{
	uint8_t protocol = ip->header->next_proto_id;
	bool has_ports = (protocol == IPPROTO_UDP || protocol == IPPROTO_TCP) &&
			 !(ip->header->fragment_offset & RTE_BE16(RTE_IPV4_HDR_OFFSET_MASK));

	return has_ports && ip->payload_bytes >= 2 * sizeof(uint16_t) ? ip->payload : NULL;
}

const uint8_t *ipcomp_plain(const struct ipv4 *ip, uint32_t *len)
{
	*len = ip->payload_bytes;
	return ip->is_fragment || ip->header->next_proto_id == IPPROTO_COMP ||
			       *len <= IPCOMP_HEADER_BYTES
		       ? NULL
		       : ip->payload;
}

const uint8_t *ipcomp_deflated(const struct ipv4 *ip, uint32_t *len)
{
	if (ip->is_fragment || ip->header->next_proto_id != IPPROTO_COMP ||
	    ip->payload_bytes <= IPCOMP_HEADER_BYTES || ip->payload[2] ||
	    ip->payload[3] != CPI_DEFLATE)
		return NULL;
	*len = ip->payload_bytes - IPCOMP_HEADER_BYTES;
	return ip->payload + IPCOMP_HEADER_BYTES;
}

static void resize(struct nt_packet *frame, const struct ipv4 *ip, uint8_t protocol, uint32_t len)
{
	frame->len = (uint32_t)(ip->payload - frame->data) + len;
	ip->header->next_proto_id = protocol;
	ip->header->total_length = htons((uint16_t)(frame->len - RTE_ETHER_HDR_LEN));
	ipv4_seal(ip->header);
}

void ipcomp_wrap(struct nt_packet *frame, const uint8_t *deflated, uint32_t len)
{
	struct ipv4 ip;

	if (!ipv4_find(frame, &ip) || IPCOMP_HEADER_BYTES + len >= ip.payload_bytes)
		return;

	const uint8_t header[IPCOMP_HEADER_BYTES] = {ip.header->next_proto_id, 0, 0, CPI_DEFLATE};

	memcpy(ip.payload, header, sizeof(header));
	memcpy(ip.payload + sizeof(header), deflated, len);
	resize(frame, &ip, IPPROTO_COMP, IPCOMP_HEADER_BYTES + len);
}

bool ipcomp_unwrap(struct nt_packet *frame, const uint8_t *plain, uint32_t len)
{
	struct ipv4 ip;

	if (!ipv4_find(frame, &ip) || ip.payload - frame->data + len > NT_MAX_FRAME_BYTES)
		return false;

	uint8_t protocol = ip.payload[0];

	memcpy(ip.payload, plain, len);
	resize(frame, &ip, protocol, len);
	return true;
}

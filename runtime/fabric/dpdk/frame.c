#include <string.h>

#include <rte_arp.h>
#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include <nictune/udp.h>

#include "frame.h"

#define ETHER_BYTES ((uint32_t)sizeof(struct rte_ether_hdr))

static bool is_own(const struct nt_endpoint *local, const struct rte_ether_addr *mac)
{
	return memcmp(mac, local->mac, sizeof(local->mac)) == 0;
}

static enum nt_verdict judge_ipv4(const struct nt_endpoint *local, struct nt_packet *packet)
{
	struct rte_ipv4_hdr ip;

	memcpy(&ip, packet->data + ETHER_BYTES, sizeof(ip));

	uint32_t len = ETHER_BYTES + rte_be_to_cpu_16(ip.total_length);

	if (ip.dst_addr != local->ipv4 || ip.version_ihl != RTE_IPV4_VHL_DEF ||
	    ip.next_proto_id != IPPROTO_UDP ||
	    ip.fragment_offset & RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK) ||
	    len < NT_UDP_HEADER_BYTES || len > NT_MIN(packet->len, NT_MAX_FRAME_BYTES))
		return NT_FRAME_DROP;
	packet->len = len;
	return NT_FRAME_DELIVER;
}

static bool asks_for(const struct nt_endpoint *local, const struct rte_arp_hdr *arp)
{
	return arp->arp_hardware == RTE_BE16(RTE_ARP_HRD_ETHER) &&
	       arp->arp_protocol == RTE_BE16(RTE_ETHER_TYPE_IPV4) &&
	       arp->arp_hlen == RTE_ETHER_ADDR_LEN && arp->arp_plen == sizeof(local->ipv4) &&
	       arp->arp_opcode == RTE_BE16(RTE_ARP_OP_REQUEST) &&
	       arp->arp_data.arp_tip == local->ipv4 &&
	       rte_is_valid_assigned_ether_addr(&arp->arp_data.arp_sha);
}

static enum nt_verdict answer_arp(const struct nt_endpoint *local, struct nt_packet *packet)
{
	struct rte_ether_hdr ether = {.ether_type = RTE_BE16(RTE_ETHER_TYPE_ARP)};
	struct rte_arp_hdr arp;

	memcpy(&arp, packet->data + ETHER_BYTES, sizeof(arp));
	if (!asks_for(local, &arp))
		return NT_FRAME_DROP;
	memcpy(&ether.src_addr, local->mac, sizeof(local->mac));
	ether.dst_addr = arp.arp_data.arp_sha;
	arp.arp_opcode = RTE_BE16(RTE_ARP_OP_REPLY);
	arp.arp_data = (struct rte_arp_ipv4){ether.src_addr, local->ipv4, ether.dst_addr,
					     arp.arp_data.arp_sip};
	memcpy(packet->data, &ether, sizeof(ether));
	memcpy(packet->data + ETHER_BYTES, &arp, sizeof(arp));
	packet->len = ETHER_BYTES + sizeof(arp);
	return NT_FRAME_ANSWER;
}

_Static_assert(ETHER_BYTES + sizeof(struct rte_arp_hdr) == NT_UDP_HEADER_BYTES,
	       "one check of the length serves both");

enum nt_verdict nt_frame_judge(const struct nt_endpoint *local, struct nt_packet *packet)
{
	struct rte_ether_hdr ether;

	if (packet->len < NT_UDP_HEADER_BYTES)
		return NT_FRAME_DROP;
	memcpy(&ether, packet->data, sizeof(ether));
	if (ether.ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4) && is_own(local, &ether.dst_addr))
		return judge_ipv4(local, packet);
	if (ether.ether_type == RTE_BE16(RTE_ETHER_TYPE_ARP) &&
	    (rte_is_broadcast_ether_addr(&ether.dst_addr) || is_own(local, &ether.dst_addr)))
		return answer_arp(local, packet);
	return NT_FRAME_DROP;
}

void nt_frame_waive_offloaded_checksum(const struct nt_packet *packet)
{
	uint8_t *field = packet->data + NT_UDP_HEADER_BYTES - sizeof(uint16_t);
	struct rte_ipv4_hdr ip;

	memcpy(&ip, packet->data + ETHER_BYTES, sizeof(ip));

	uint16_t half_done = rte_ipv4_phdr_cksum(&ip, 0);

	if (memcmp(field, &half_done, sizeof(half_done)) == 0)
		memset(field, 0, sizeof(half_done));
}

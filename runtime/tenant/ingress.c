/* From the wire into the pool of the tenant with that MAC address (FairNIC 4.2.1). */
#include <netinet/in.h>

#include <rte_ether.h>
#include <rte_ip.h>

#include "dispatcher.h"

#define STEERING_INSTRUCTIONS 60

/* Without isolation. One core's ring can hold it all, as one tenant can hold all of a card's. */
#define SHARED_POOL_PACKETS RING_SLOTS

/* A flow stays on one core, and so in order. All that is not IPv4 goes to the first. */
static unsigned core_for(const struct tenant *tenant, const struct nt_packet *packet)
{
	struct rte_ether_hdr ether;
	struct rte_ipv4_hdr ip;
	uint16_t ports[2] = {0};

	if (tenant->cores == 1 || packet->len < sizeof(ether) + sizeof(ip))
		return 0;
	memcpy(&ether, packet->data, sizeof(ether));
	memcpy(&ip, packet->data + sizeof(ether), sizeof(ip));
	if (ether.ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4))
		return 0;

	size_t ports_at = sizeof(ether) + rte_ipv4_hdr_len(&ip);

	if ((ip.next_proto_id == IPPROTO_UDP || ip.next_proto_id == IPPROTO_TCP) &&
	    !(ip.fragment_offset & RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK)) &&
	    ports_at + sizeof(ports) <= packet->len)
		memcpy(ports, packet->data + ports_at, sizeof(ports));
	if (tenant->first_port)
		return (ntohs(ports[1]) - tenant->first_port) % tenant->cores;

	/* Fibonacci hashing, which spreads consecutive ports and addresses evenly. */
	uint32_t flow = ntohl(ip.src_addr) + 31 * ntohl(ip.dst_addr) + ntohs(ports[0]) +
			65537U * ntohs(ports[1]);

	return (unsigned)((uint64_t)(flow * 2654435761U) * tenant->cores >> 32);
}

static unsigned shared_room(struct dispatcher *self)
{
	unsigned used = 0;

	for (unsigned i = 0; i < self->lane_count; i++)
		used += RING_SLOTS - ring_room(&self->lanes[i].ends.from_wire);
	return SHARED_POOL_PACKETS - NT_MIN(used, SHARED_POOL_PACKETS);
}

int nt_ingress_step(struct dispatcher *self)
{
	struct nt_packet packets[NT_MAX_BURST];
	unsigned count = self->port->receive(self->port, packets, self->burst);

	if (!count)
		return NT_IDLE;

	unsigned room = self->tenancy.isolates.pools ? count : shared_room(self);

	for (const struct nt_packet *packet = packets; packet < packets + count; packet++) {
		int index = packet->len >= RTE_ETHER_HDR_LEN && packet->len <= NT_MAX_FRAME_BYTES
				    ? nt_tenancy_find(&self->tenancy, packet->data)
				    : -EINVAL;

		nt_work(self->fabric, NT_WORK_INSTRUCTIONS, STEERING_INSTRUCTIONS);
		self->strays += index < 0;
		if (index < 0)
			continue;

		struct occupant *owner = &self->occupants[index];
		struct lane *lane = &owner->lanes[core_for(owner->tenant, packet)];

		if (room && ring_put(&lane->ends.from_wire, packet->data, packet->len)) {
			nt_work(self->fabric, NT_WORK_COPY, packet->len);
			lane->has_news = true;
			owner->received++;
			room--;
		} else {
			owner->dropped++;
		}
	}
	self->port->free(self->port, packets, count);
	return NT_BUSY;
}

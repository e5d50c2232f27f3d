/* A real port's data path. */
#include <string.h>

#include <rte_ethdev.h>

#include "frame.h"
#include "nic.h"

/* Vector drivers round a burst down to a multiple of 4 (mlx5) or 8, so a smaller one gets nothing.
 */
#define BURST_MULTIPLE 8

/* Not every device pads, and the padding must not be an earlier frame's bytes. */
static unsigned nic_send(struct nt_port *port, const struct nt_packet *packets, unsigned count)
{
	const struct nt_dpdk_port *self = (struct nt_dpdk_port *)port;
	struct rte_mbuf *mbufs[NT_MAX_BURST];

	for (unsigned i = 0; i < count; i++) {
		uint32_t len = packets[i].len;

		if (len < NT_MIN_FRAME_BYTES)
			memset(packets[i].data + len, 0, NT_MIN_FRAME_BYTES - len);
		mbufs[i] = packets[i].handle;
		mbufs[i]->pkt_len = mbufs[i]->data_len = (uint16_t)NT_MAX(len, NT_MIN_FRAME_BYTES);
	}
	return rte_eth_tx_burst(self->id, self->queue, mbufs, (uint16_t)count);
}

/* From the next of its queues that has any, so that a busy one cannot starve the others. */
static void refill(struct nt_nic_port *self, unsigned wanted)
{
	uint16_t first = self->next_queue;

	self->stash_from = 0;
	do {
		self->stash_end = rte_eth_rx_burst(self->base.id, self->next_queue, self->stash,
						   (uint16_t)NT_ROUND_UP(wanted, BURST_MULTIPLE));
		self->next_queue += self->stride;
		if (self->next_queue >= self->nic->queues)
			self->next_queue = self->base.queue;
	} while (!self->stash_end && self->next_queue != first);
}

static int nic_accept(struct nt_port *port, const struct nt_endpoint *endpoint)
{
	return nt_nic_add_guest(((struct nt_nic_port *)port)->nic, endpoint);
}

static bool is_for_guest(const struct nt_nic *nic, const struct nt_packet *packet)
{
	for (unsigned i = 0; i < nic->guest_count && packet->len >= RTE_ETHER_HDR_LEN; i++)
		if (memcmp(packet->data, nic->guests[i].endpoint.mac, RTE_ETHER_ADDR_LEN) == 0)
			return true;
	return false;
}

/* An ARP reply that finds the queue full is dropped, and its question will come again. */
static bool admit(struct nt_nic_port *self, struct rte_mbuf *mbuf, struct nt_packet *packet)
{
	struct nt_port *port = &self->base.port;

	*packet = (struct nt_packet){rte_pktmbuf_mtod(mbuf, uint8_t *), mbuf->data_len, mbuf};

	enum nt_verdict verdict = nt_frame_judge(&port->local, packet);

	if (verdict == NT_FRAME_DELIVER && self->nic->conf.kind == NT_NIC_INTERFACE)
		nt_frame_waive_offloaded_checksum(packet);
	if (verdict == NT_FRAME_DROP && is_for_guest(self->nic, packet))
		return true;
	if (verdict == NT_FRAME_DROP || (verdict == NT_FRAME_ANSWER && !nic_send(port, packet, 1)))
		rte_pktmbuf_free(mbuf);
	return verdict == NT_FRAME_DELIVER;
}

static unsigned nic_receive(struct nt_port *port, struct nt_packet *packets, unsigned max)
{
	struct nt_nic_port *self = (struct nt_nic_port *)port;
	unsigned count = 0;

	if (self->stash_from == self->stash_end)
		refill(self, max);
	while (count < max && self->stash_from < self->stash_end)
		count += admit(self, self->stash[self->stash_from++], &packets[count]);
	return count;
}

/* Bounded, since outsiders may keep sending. */
static void discard_waiting(struct nt_nic_port *self)
{
	unsigned most = NT_NIC_RX_DESCRIPTORS * self->nic->queues;

	for (unsigned discarded = 0; discarded <= most; discarded += self->stash_end) {
		refill(self, NT_MAX_BURST);
		if (!self->stash_end)
			break;
		rte_pktmbuf_free_bulk(self->stash, self->stash_end);
	}
	self->stash_end = 0;
}

void nt_nic_port_reset(struct nt_nic *nic, unsigned queue, unsigned queues)
{
	struct nt_nic_port *self = &nic->ports[queue];

	nt_nic_remove_guests(nic);
	rte_pktmbuf_free_bulk(self->stash + self->stash_from, self->stash_end - self->stash_from);
	*self = (struct nt_nic_port){
		.base = {{nt_dpdk_port_alloc, nt_dpdk_port_free, nic_receive, nic_send,
			  .local = nic->conf.local, .driver = nic->driver, .lossy = true,
			  .accept = nic_accept},
			 nic->pool,
			 nic->id,
			 (uint16_t)queue},
		.nic = nic,
		.stride = (uint16_t)queues,
		.next_queue = (uint16_t)queue,
	};
	discard_waiting(self);
}

/* What virtual links and real ports share: a pair of ethdev queues, and packets in mbufs. */
#ifndef NICTUNE_FABRIC_DPDK_PORT_H
#define NICTUNE_FABRIC_DPDK_PORT_H

#include <nictune/port.h>

struct nt_dpdk_port {
	struct nt_port port;
	struct rte_mempool *pool;
	uint16_t id, queue;
};

int nt_dpdk_port_alloc(struct nt_port *port, struct nt_packet *packets, unsigned count,
		       uint32_t len);
void nt_dpdk_port_free(struct nt_port *port, const struct nt_packet *packets, unsigned count);

#endif

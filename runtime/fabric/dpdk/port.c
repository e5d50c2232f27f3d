/* Packet ports on ethdev: virtual links such as memif, and the way to the real ones of nic.h. */
#include <string.h>

#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include "dpdk.h"

#define RING_DESCRIPTORS 1024
#define POOL_CACHE 256
#define PACKETS_PER_CORE 4096
#define LINK_TIMEOUT_MS 5000
#define LINK_TRAINING_NS (15 * NT_S) /* for all real ports, which train side by side */

int nt_dpdk_port_alloc(struct nt_port *port, struct nt_packet *packets, unsigned count,
		       uint32_t len)
{
	struct rte_mbuf *mbufs[NT_MAX_BURST];

	if (len > NT_MAX_FRAME_BYTES)
		return -EMSGSIZE;
	if (rte_pktmbuf_alloc_bulk(((struct nt_dpdk_port *)port)->pool, mbufs, count))
		return -ENOBUFS;
	for (unsigned i = 0; i < count; i++)
		packets[i] =
			(struct nt_packet){rte_pktmbuf_mtod(mbufs[i], uint8_t *), len, mbufs[i]};
	return 0;
}

void nt_dpdk_port_free(struct nt_port *port, const struct nt_packet *packets, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		rte_pktmbuf_free(packets[i].handle);
}

static unsigned port_receive(struct nt_port *port, struct nt_packet *packets, unsigned max)
{
	struct nt_dpdk_port *self = (struct nt_dpdk_port *)port;
	struct rte_mbuf *mbufs[NT_MAX_BURST];
	unsigned count = rte_eth_rx_burst(self->id, self->queue, mbufs, (uint16_t)max);

	for (unsigned i = 0; i < count; i++)
		packets[i] = (struct nt_packet){rte_pktmbuf_mtod(mbufs[i], uint8_t *),
						mbufs[i]->data_len, mbufs[i]};
	return count;
}

static unsigned port_send(struct nt_port *port, const struct nt_packet *packets, unsigned count)
{
	struct nt_dpdk_port *self = (struct nt_dpdk_port *)port;
	struct rte_mbuf *mbufs[NT_MAX_BURST];

	for (unsigned i = 0; i < count; i++) {
		mbufs[i] = packets[i].handle;
		mbufs[i]->pkt_len = mbufs[i]->data_len = (uint16_t)packets[i].len;
	}
	return rte_eth_tx_burst(self->id, self->queue, mbufs, (uint16_t)count);
}

static const char *driver_of(uint16_t id)
{
	struct rte_eth_dev_info info;

	return rte_eth_dev_info_get(id, &info) ? "ethdev" : info.driver_name;
}

static int configure(struct nt_dpdk *dpdk, enum nt_role peer, uint16_t id)
{
	const struct nt_fabric *fabric = &dpdk->posix.fabric;
	uint16_t queues = (uint16_t)fabric->cores;
	unsigned node = (unsigned)SOCKET_ID_ANY;
	int err = rte_eth_dev_configure(id, queues, queues, &(struct rte_eth_conf){0});

	for (uint16_t queue = 0; !err && queue < queues; queue++) {
		dpdk->ports[peer][queue] = (struct nt_dpdk_port){
			{nt_dpdk_port_alloc, nt_dpdk_port_free, port_receive, port_send,
			 nt_link_endpoint(fabric->role, queue), nt_link_endpoint(peer, queue),
			 driver_of(id), false, NULL},
			dpdk->packet_pool,
			id,
			queue,
		};
		err = rte_eth_rx_queue_setup(id, queue, RING_DESCRIPTORS, node, NULL,
					     dpdk->packet_pool);
		if (!err)
			err = rte_eth_tx_queue_setup(id, queue, RING_DESCRIPTORS, node, NULL);
	}
	return err ? err : rte_eth_dev_start(id);
}

int nt_dpdk_nics_open(struct nt_dpdk *dpdk)
{
	for (unsigned i = 0; i < dpdk->nic_count; i++) {
		int err = nt_nic_open(&dpdk->nics[i], &dpdk->posix.fabric.error);

		if (err)
			return err;
		nt_nic_find_counters(&dpdk->nics[i], dpdk->posix.counters);
	}
	/* For its speed. A link that stays down fails only the runs that need it. */
	for (unsigned i = 0; i < dpdk->nic_count; i++)
		nt_nic_await_link(&dpdk->nics[i], LINK_TRAINING_NS / dpdk->nic_count);
	return 0;
}

int nt_dpdk_ports_start(struct nt_fabric *fabric)
{
	struct nt_dpdk *dpdk = nt_dpdk_of(fabric);
	const char *peer_name;
	json_t *device;

	if (!json_object_size(json_object_get(dpdk->conf, "ports")))
		return 0;
	dpdk->packet_pool =
		rte_pktmbuf_pool_create("packets", PACKETS_PER_CORE * fabric->cores - 1, POOL_CACHE,
					0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	if (!dpdk->packet_pool)
		return nt_fail(&fabric->error, -ENOMEM, "DPDK has too little memory for packets");
	json_object_foreach (json_object_get(dpdk->conf, "ports"), peer_name, device) {
		int peer = nt_role_parse(peer_name);
		uint16_t id;

		if (peer < 0 || !json_is_string(device) ||
		    rte_eth_dev_get_port_by_name(json_string_value(device), &id) ||
		    configure(dpdk, peer, id))
			return nt_fail(&fabric->error, -EIO, "cannot start the port to %s",
				       peer_name);
		dpdk->has_port[peer] = true;
	}
	return 0;
}

static bool await_link(uint16_t id)
{
	for (int waited_ms = 0; waited_ms < LINK_TIMEOUT_MS; waited_ms++) {
		struct rte_eth_link link;

		if (rte_eth_link_get_nowait(id, &link) == 0 && link.link_status == RTE_ETH_LINK_UP)
			return true;
		rte_delay_us_sleep(1000);
	}
	return false;
}

/* Its index, or -ENODEV. */
static int nic_to(const struct nt_dpdk *dpdk, enum nt_role peer)
{
	for (unsigned i = 0; i < dpdk->nic_count; i++)
		if (dpdk->nics[i].conf.leads_to[peer])
			return (int)i;
	return -ENODEV;
}

bool nt_dpdk_port_exists(const struct nt_fabric *fabric, enum nt_role peer)
{
	const struct nt_dpdk *dpdk = (const struct nt_dpdk *)fabric;

	return dpdk->has_port[peer] || nic_to(dpdk, peer) >= 0;
}

int nt_dpdk_port_open(struct nt_fabric *fabric, enum nt_role peer, unsigned queue, unsigned queues,
		      struct nt_port **out)
{
	struct nt_dpdk *dpdk = nt_dpdk_of(fabric);
	struct nt_dpdk_port *self = &dpdk->ports[peer][queue];
	int nic = nic_to(dpdk, peer);

	if (nic >= 0)
		return nt_nic_port_open(fabric, &dpdk->nics[nic], peer, queue, queues, out);
	if (!await_link(self->id))
		return nt_fail(&fabric->error, -ENETDOWN, "the link to the %s is down",
			       nt_role_name(peer));
	/* A memif client also hands its peer receive buffers only when it polls. */
	for (unsigned i = 0; i <= RING_DESCRIPTORS / NT_MAX_BURST; i++) {
		struct nt_packet stale[NT_MAX_BURST];

		nt_dpdk_port_free(&self->port, stale,
				  port_receive(&self->port, stale, NT_MAX_BURST));
	}
	*out = &self->port;
	return 0;
}

int nt_dpdk_port_connect(struct nt_fabric *fabric, struct nt_port *port)
{
	return port->receive == port_receive ? 0 : nt_nic_port_connect(fabric, port);
}

bool nt_dpdk_ports_close(struct nt_dpdk *dpdk)
{
	bool all_closed = true;

	for (unsigned i = 0; i < dpdk->nic_count; i++)
		nt_nic_close(&dpdk->nics[i]);
	for (int peer = 0; peer < NT_ROLES; peer++) {
		uint16_t id = dpdk->ports[peer][0].id;

		if (dpdk->has_port[peer] && strcmp(driver_of(id), "net_memif") == 0) {
			all_closed = false;
		} else if (dpdk->has_port[peer]) {
			rte_eth_dev_stop(id);
			rte_eth_dev_close(id);
		}
	}
	return all_closed;
}

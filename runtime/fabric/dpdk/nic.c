/* A real port's device, from finding it to closing it. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rte_dev.h>
#include <rte_ethdev.h>

#include "../posix/posix.h"
#include "netdev.h"
#include "nic.h"
#include "steer.h"

#define TX_DESCRIPTORS 1024
#define PACKETS_PER_QUEUE 4096 /* both rings, a core's cache and a burst or two */
#define SPARE_PACKETS 2047     /* for what an app holds */
#define POOL_CACHE 256
#define LINK_RETRY_US 10000

/* The default ring of 512 frames is less than a load has in flight. Later arguments win. */
static int create_af_packet(const struct nt_nic_conf *conf, struct nt_error *error)
{
	char spec[512];
	uint16_t id;

	if (!if_nametoindex(conf->device))
		return nt_fail(error, -ENXIO, "there is no interface %s", conf->device);

	int len = snprintf(spec, sizeof(spec), "net_af_packet_%s,iface=%s,framecnt=%d%s%s",
			   conf->device, conf->device, NT_NIC_RX_DESCRIPTORS,
			   conf->args[0] ? "," : "", conf->args);
	bool created = len < (int)sizeof(spec) && rte_dev_probe(spec) == 0;

	if (!created && nt_netdev_fanout_is_taken(conf->device))
		return nt_fail(error, -EAGAIN,
			       "another program has af_packet's fanout group for %s", conf->device);
	spec[strcspn(spec, ",")] = '\0';
	if (!created || rte_eth_dev_get_port_by_name(spec, &id))
		return nt_fail(
			error, -EIO,
			"DPDK cannot open the interface %s: af_packet needs root, and `args` "
			"that it knows",
			conf->device);
	return id;
}

/* A port's own name may have a suffix, and its representors share its device. */
static int find_probed(const struct nt_nic_conf *conf, struct nt_error *error)
{
	struct rte_eth_dev_info info;
	uint16_t id;

	RTE_ETH_FOREACH_DEV (id)
		if (rte_eth_dev_info_get(id, &info) == 0 &&
		    !(*info.dev_flags & RTE_ETH_DEV_REPRESENTOR) &&
		    strcmp(rte_dev_name(info.device), conf->device) == 0)
			return id;
	return nt_fail(error, -ENXIO,
		       "DPDK found no port at %s: it needs its DPDK driver, root, and the kernel's "
		       "mlx5_core or else vfio-pci with an IOMMU",
		       conf->device);
}

int nt_nic_open(struct nt_nic *nic, struct nt_error *error)
{
	int id = (nic->conf.kind == NT_NIC_INTERFACE ? create_af_packet : find_probed)(&nic->conf,
										       error);

	return id < 0 ? id : nt_nic_start(nic, (uint16_t)id, error);
}

static void plan_queues(struct nt_nic *nic, const struct rte_eth_dev_info *info,
			struct rte_eth_conf *conf)
{
	unsigned most = NT_MIN(info->max_rx_queues, info->max_tx_queues);

	if (nic->conf.kind == NT_NIC_INTERFACE)
		nic->why_one_queue = "af_packet cannot steer flows";
	else if (!nic->conf.rss)
		nic->why_one_queue = "its `rss` is off";
	else if (nic->conf.queues > 1 && most > 1)
		nic->why_one_queue = nt_steer_configure(info, conf);
	nic->queues = nic->why_one_queue ? 1 : (uint16_t)NT_MIN(nic->conf.queues, most);
}

/* Beside the device, if there is memory there. */
static int make_pool(struct nt_nic *nic)
{
	const int sockets[] = {rte_eth_dev_socket_id(nic->id), SOCKET_ID_ANY};
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "nic%u", nic->id);
	for (size_t i = 0; !nic->pool && i < NT_COUNT(sockets); i++)
		nic->pool = rte_pktmbuf_pool_create(
			name, PACKETS_PER_QUEUE * nic->queues + SPARE_PACKETS, POOL_CACHE, 0,
			RTE_MBUF_DEFAULT_BUF_SIZE, sockets[i]);
	return nic->pool ? 0 : -ENOMEM;
}

static int make_queues(struct nt_nic *nic)
{
	uint16_t rx_descriptors = NT_NIC_RX_DESCRIPTORS, tx_descriptors = TX_DESCRIPTORS;
	unsigned socket = (unsigned)nic->pool->socket_id;
	int err = rte_eth_dev_adjust_nb_rx_tx_desc(nic->id, &rx_descriptors, &tx_descriptors);

	for (uint16_t queue = 0; !err && queue < nic->queues; queue++) {
		err = rte_eth_rx_queue_setup(nic->id, queue, rx_descriptors, socket, NULL,
					     nic->pool);
		if (!err)
			err = rte_eth_tx_queue_setup(nic->id, queue, tx_descriptors, socket, NULL);
	}
	return err;
}

/* af_packet would change the interface's own MAC, under the kernel's feet. */
static int set_mac(struct nt_nic *nic)
{
	struct rte_ether_addr mac;
	int err = rte_eth_macaddr_get(nic->id, &mac);

	if (err)
		return err;
	memcpy(nic->original_mac, &mac, sizeof(mac));
	if (!nic->conf.sets_mac)
		memcpy(nic->conf.local.mac, &mac, sizeof(mac));
	if (memcmp(nic->conf.local.mac, &mac, sizeof(mac)) == 0)
		return 0;
	if (nic->conf.kind != NT_NIC_INTERFACE) {
		memcpy(&mac, nic->conf.local.mac, sizeof(mac));
		err = rte_eth_dev_default_mac_addr_set(nic->id, &mac);
		nic->restores_mac = !err;
	}
	if (err || !nic->netdev[0])
		return err;
	nic->mac_filter = nt_netdev_accept_mac(nic->netdev, &nic->conf.local);
	return NT_MIN(nic->mac_filter, 0);
}

/*
 * mlx5 rebuilds its flows if the table changes after the start, so it is set before. Other drivers
 * refuse that, or forget it as they start.
 */
static int start_steered(struct nt_nic *nic)
{
	nt_steer_set_table(nic->id, nic->queues);

	int err = rte_eth_dev_start(nic->id);

	if (!err && !nt_steer_table_is_set(nic->id, nic->queues) &&
	    nt_steer_set_table(nic->id, nic->queues))
		nic->why_one_queue = "its driver cannot set the RSS table";
	return err;
}

static int start_device(struct nt_nic *nic)
{
	/* Starting gives the interface DPDK's idea of this flag. */
	if (nic->conf.kind == NT_NIC_INTERFACE && nt_netdev_flags(nic->netdev) & IFF_PROMISC)
		rte_eth_promiscuous_enable(nic->id);
	return nic->queues > 1 ? start_steered(nic) : rte_eth_dev_start(nic->id);
}

static int refused(const struct nt_nic *nic, int err, const char *what, struct nt_error *error)
{
	return nt_fail(error, -EIO, "the port %s cannot %s: %s", nic->conf.device, what,
		       rte_strerror(-err));
}

int nt_nic_start(struct nt_nic *nic, uint16_t id, struct nt_error *error)
{
	struct rte_eth_conf conf = {0};
	struct rte_eth_dev_info info;
	int err = rte_eth_dev_info_get(id, &info);

	if (err)
		return refused(nic, err, "describe itself", error);
	nic->id = id;
	nic->found = true;
	nic->mac_filter = -1;
	nic->driver = info.driver_name;
	if (info.if_index)
		if_indextoname(info.if_index, nic->netdev);
	/* A started mlx5 port takes the frames for its MAC, and all broadcasts, from the kernel. */
	if (nic->conf.kind != NT_NIC_INTERFACE && nic->netdev[0] &&
	    nt_netdev_is_in_use(nic->netdev))
		return nt_fail(error, -EBUSY,
			       "DPDK on %s would cut off %s, which has an address or is part of a "
			       "VLAN, bond or bridge; name a spare function, or `interface: %s`",
			       nic->conf.device, nic->netdev, nic->netdev);
	plan_queues(nic, &info, &conf);
	if ((err = rte_eth_dev_configure(id, nic->queues, nic->queues, &conf)))
		return refused(nic, err, "be configured", error);
	if ((err = make_pool(nic)) || (err = make_queues(nic)))
		return refused(nic, err, "have its queues", error);
	if ((err = set_mac(nic)))
		return refused(nic, err, "take its MAC", error);
	err = start_device(nic);
	return err ? refused(nic, err, "start", error) : 0;
}

int nt_nic_add_guest(struct nt_nic *nic, const struct nt_endpoint *endpoint)
{
	struct nt_nic_guest *guest = &nic->guests[nic->guest_count];
	struct rte_ether_addr mac;
	int err = 0;

	if (nic->guest_count == NT_NIC_MAX_GUESTS)
		return -ENOSPC;
	*guest = (struct nt_nic_guest){*endpoint, false, -1};
	nic->guest_count++;
	memcpy(&mac, endpoint->mac, sizeof(mac));
	if (memcmp(nic->conf.local.mac, &mac, sizeof(mac)) == 0)
		return 0;
	if (nic->conf.kind != NT_NIC_INTERFACE)
		guest->is_in_device = !(err = rte_eth_dev_mac_addr_add(nic->id, &mac, 0));
	if (err || !nic->netdev[0])
		return err;
	guest->mac_filter = nt_netdev_accept_mac(nic->netdev, endpoint);
	return NT_MIN(guest->mac_filter, 0);
}

void nt_nic_remove_guests(struct nt_nic *nic)
{
	for (; nic->guest_count; nic->guest_count--) {
		const struct nt_nic_guest *guest = &nic->guests[nic->guest_count - 1];
		struct rte_ether_addr mac;

		memcpy(&mac, guest->endpoint.mac, sizeof(mac));
		if (guest->is_in_device)
			rte_eth_dev_mac_addr_remove(nic->id, &mac);
		if (guest->mac_filter >= 0)
			close(guest->mac_filter);
	}
}

void nt_nic_close(struct nt_nic *nic)
{
	struct rte_ether_addr mac;

	if (!nic->found)
		return;
	nt_nic_remove_guests(nic);
	if (nic->mac_filter >= 0)
		close(nic->mac_filter);
	memcpy(&mac, nic->original_mac, sizeof(mac));
	if (nic->restores_mac)
		rte_eth_dev_default_mac_addr_set(nic->id, &mac);
	rte_eth_dev_stop(nic->id);
	rte_eth_dev_close(nic->id);
	rte_mempool_free(nic->pool);
}

/* af_packet's own link is always up. */
static bool link_is_up(const struct nt_nic *nic)
{
	struct rte_eth_link link;

	if (nic->conf.kind == NT_NIC_INTERFACE)
		return nt_netdev_flags(nic->netdev) & IFF_RUNNING;
	return rte_eth_link_get_nowait(nic->id, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
}

bool nt_nic_await_link(const struct nt_nic *nic, uint64_t timeout_ns)
{
	uint64_t deadline_ns = nt_posix_now_ns(NULL) + timeout_ns;

	while (!link_is_up(nic)) {
		if (nt_posix_now_ns(NULL) > deadline_ns)
			return false;
		usleep(LINK_RETRY_US);
	}
	return true;
}

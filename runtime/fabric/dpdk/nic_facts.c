/* What a real port reports: its description and its counters. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include <rte_ethdev.h>
#include <rte_version.h>

#include "../posix/pause.h"
#include "nic.h"

/* Earlier ones always say that af_packet missed nothing. */
#define AF_PACKET_COUNTS_DROPS (RTE_VERSION >= RTE_VERSION_NUM(25, 11, 0, 0))

/* af_packet makes its speed up. */
static json_t *speed_gbps(const struct nt_nic *nic)
{
	struct rte_eth_link link;

	if (nic->conf.kind == NT_NIC_INTERFACE || rte_eth_link_get_nowait(nic->id, &link) ||
	    !link.link_speed || link.link_speed == RTE_ETH_SPEED_NUM_UNKNOWN)
		return json_null();
	return json_real(link.link_speed / 1e3);
}

json_t *nt_nic_describe(const struct nt_nic *nic)
{
	char mac_text[RTE_ETHER_ADDR_FMT_SIZE], address[INET_ADDRSTRLEN];
	int numa_node = nic->conf.kind == NT_NIC_INTERFACE ? -1 : rte_eth_dev_socket_id(nic->id);
	struct rte_ether_addr mac;

	memcpy(&mac, nic->conf.local.mac, sizeof(mac));
	rte_ether_format_addr(mac_text, sizeof(mac_text), &mac);
	inet_ntop(AF_INET, &nic->conf.local.ipv4, address, sizeof(address));
	return json_pack("{s:s, s:s, s:s, s:s, s:i, s:b, s:o, s:o}", "device", nic->conf.device,
			 "driver", nic->driver, "mac", mac_text, "address", address, "queues",
			 nic->queues, "steers", nic->queues > 1 && !nic->why_one_queue,
			 "speed_gbps", speed_gbps(nic), "numa_node",
			 numa_node < 0 ? json_null() : json_integer(numa_node));
}

static void find_pause_ids(struct nt_nic *nic)
{
	int count = rte_eth_xstats_get_names(nic->id, NULL, 0);
	struct rte_eth_xstat_name *names = count > 0 ? calloc((size_t)count, sizeof(*names)) : NULL;

	if (names && rte_eth_xstats_get_names(nic->id, names, (unsigned)count) == count)
		for (int i = 0; i < count && nic->pause_id_count < NT_NIC_MAX_PAUSE_IDS; i++)
			if (nt_pause_is_counted_by(names[i].name))
				nic->pause_ids[nic->pause_id_count++] = (uint64_t)i;
	free(names);
}

/* mlx5's xstats have no pause frames, and a device that is bound to vfio has no interface. */
void nt_nic_find_counters(struct nt_nic *nic, struct nt_counters *counters)
{
	if (nic->netdev[0])
		nt_counters_add_netdev(counters, nic->netdev);
	else
		find_pause_ids(nic);
}

void nt_nic_count(const struct nt_nic *nic, json_t *totals)
{
	uint64_t pauses[NT_NIC_MAX_PAUSE_IDS];
	unsigned count = nic->pause_id_count;
	struct rte_eth_stats stats;

	if ((nic->conf.kind != NT_NIC_INTERFACE || AF_PACKET_COUNTS_DROPS) &&
	    rte_eth_stats_get(nic->id, &stats) == 0)
		nt_count_add(totals, "port_drops", stats.imissed);
	if (count && rte_eth_xstats_get_by_id(nic->id, nic->pause_ids, pauses, count) == (int)count)
		for (unsigned i = 0; i < count; i++)
			nt_count_add(totals, "pause_frames", pauses[i]);
}

/* The kernel's interface behind a port, which af_packet and mlx5 both have. */
#ifndef NICTUNE_FABRIC_DPDK_NETDEV_H
#define NICTUNE_FABRIC_DPDK_NETDEV_H

#include <nictune/port.h>

/* Its IFF_ flags, or 0. */
unsigned nt_netdev_flags(const char *netdev);

/* Whether it has an IPv4 address, or carries a VLAN, a bond or a bridge. */
bool nt_netdev_is_in_use(const char *netdev);

/*
 * Has it accept a further MAC for as long as the returned descriptor is open, so that not even a
 * crash leaves a change behind.
 */
int nt_netdev_accept_mac(const char *netdev, const struct nt_endpoint *endpoint);

/*
 * DPDK's af_packet joins the fanout group whose number is the process id XOR the interface's index.
 * Whether another interface has that group, which then only another process id gets around.
 */
bool nt_netdev_fanout_is_taken(const char *netdev);

#endif

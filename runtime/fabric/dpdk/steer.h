/*
 * Steering by RSS: queue n of one port talks to queue n of another.
 *
 * Both hash with one symmetric key, and entry n of both tables is queue n. A flow's UDP port is
 * chosen so that the low bits of its hash are n, which selects that entry in a table of any size.
 */
#ifndef NICTUNE_FABRIC_DPDK_STEER_H
#define NICTUNE_FABRIC_DPDK_STEER_H

#include <nictune/port.h>

#define NT_STEER_MAX_ENTRIES 2048
#define NT_STEER_MAX_QUEUES 16 /* the smallest table that a device is taken to have */

/* Their header takes a second to parse, and most of the back end needs nothing from it. */
struct rte_eth_conf;
struct rte_eth_dev_info;

/* Turns RSS on in `conf`. Returns NULL, or why this device cannot steer. */
const char *nt_steer_configure(const struct rte_eth_dev_info *info, struct rte_eth_conf *conf);

/* Deals the table out to `queues`, and checks that it stayed so. */
int nt_steer_set_table(uint16_t id, unsigned queues);
bool nt_steer_table_is_set(uint16_t id, unsigned queues);

/* Sets `chooser->udp_port`, so that its flow with `other` reaches `queue` at both ends. */
int nt_steer_choose_port(struct nt_endpoint *chooser, const struct nt_endpoint *other,
			 unsigned queue);

#endif

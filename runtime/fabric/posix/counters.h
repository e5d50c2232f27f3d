/*
 * The running counts that Linux keeps for a node's devices, under the names of nt_fabric_count().
 * A node has one set, so a device that both verbs and a packet port use is counted once. Sources
 * are found when they are added and stay open. Nothing is ever written to them.
 */
#ifndef NICTUNE_FABRIC_COUNTERS_H
#define NICTUNE_FABRIC_COUNTERS_H

#include <jansson.h>

#include <nictune/base.h>

struct nt_counters;

/* Starts with a BlueField's PCIe blocks, if any. `sysfs` must outlive it. NULL: out of memory. */
struct nt_counters *nt_counters_open(const char *sysfs);
void nt_counters_close(struct nt_counters *counters);

/*
 * `retransmits` counts the times that this port went back to send again, not the packets that
 * followed. `ecn_marks` counts marked packets that arrived. Linux caches both for about 10 ms, so
 * two readings that are closer than that show no difference.
 */
void nt_counters_add_rdma(struct nt_counters *counters, const char *device, unsigned port);

/* `pause_frames`, sent and received. A VLAN or a bond stands for the interfaces below it. */
void nt_counters_add_netdev(struct nt_counters *counters, const char *netdev);

/* Adds to `totals`. A name of which any part cannot be read is removed from it. */
void nt_counters_read(struct nt_counters *counters, json_t *totals);

void nt_count_add(json_t *totals, const char *name, uint64_t count);

#endif

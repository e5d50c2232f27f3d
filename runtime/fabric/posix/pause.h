/* An interface's pause frames, from the statistics that `ethtool -S` shows. Needs no privilege. */
#ifndef NICTUNE_FABRIC_PAUSE_H
#define NICTUNE_FABRIC_PAUSE_H

#include <net/if.h>

#include <nictune/base.h>

#define NT_PAUSE_MAX_STATISTICS 32

struct nt_pause {
	char netdev[IF_NAMESIZE];
	int socket;
	uint32_t listed; /* of all kinds */
	struct ethtool_stats *values;
	unsigned chosen_count;
	uint32_t chosen[NT_PAUSE_MAX_STATISTICS];
};

/* Whether a statistic of Linux or DPDK counts pause frames that no other such statistic does. */
bool nt_pause_is_counted_by(const char *statistic);

/* -ENOENT: the interface does not count them. After a failure there is nothing to close. */
int nt_pause_open(struct nt_pause *pause, const char *netdev);
int nt_pause_read(struct nt_pause *pause, uint64_t *frames);
void nt_pause_close(struct nt_pause *pause);

#endif

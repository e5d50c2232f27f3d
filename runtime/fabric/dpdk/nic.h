/* Real ports: devices on a network that they may share with others, and that may drop frames. */
#ifndef NICTUNE_FABRIC_DPDK_NIC_H
#define NICTUNE_FABRIC_DPDK_NIC_H

#include <net/if.h>

#include "../posix/counters.h"
#include "nic_conf.h"
#include "port.h"
#include "steer.h"

#define NT_NIC_RX_DESCRIPTORS 2048 /* more than a load has in flight */
#define NT_NIC_MAX_PAUSE_IDS 32
#define NT_NIC_MAX_GUESTS 16

/* One of a run's queues. It polls every `stride`-th queue of the device, from its own. */
struct nt_nic_port {
	struct nt_dpdk_port base;
	struct nt_nic *nic;
	enum nt_role peer;
	uint16_t stride, next_queue;
	/* Received from the device, and not yet looked at. */
	uint16_t stash_from, stash_end;
	struct rte_mbuf *stash[NT_MAX_BURST];
};

struct nt_nic {
	struct nt_nic_conf conf; /* `local` has the MAC in use once it has started */
	uint16_t id, queues;
	const char *driver;
	const char *why_one_queue; /* if it has fewer than were asked for, or cannot steer */
	char netdev[IF_NAMESIZE];  /* or empty */
	struct rte_mempool *pool;
	bool found, restores_mac;
	uint8_t original_mac[6];
	int mac_filter;
	/* Further addresses, whose frames are delivered as they are. */
	struct nt_nic_guest {
		struct nt_endpoint endpoint;
		bool is_in_device;
		int mac_filter;
	} guests[NT_NIC_MAX_GUESTS];
	unsigned guest_count;
	unsigned pause_id_count;
	uint64_t pause_ids[NT_NIC_MAX_PAUSE_IDS];
	struct nt_nic_port ports[NT_STEER_MAX_QUEUES];
};

/* Finds or creates the device of a zeroed nic's `conf`, and starts it. Close it even on failure. */
int nt_nic_open(struct nt_nic *nic, struct nt_error *error);

/* The second half of nt_nic_open(), on the ethdev `id`. */
int nt_nic_start(struct nt_nic *nic, uint16_t id, struct nt_error *error);
void nt_nic_close(struct nt_nic *nic);

/* As a port's `accept`, and until the second. */
int nt_nic_add_guest(struct nt_nic *nic, const struct nt_endpoint *endpoint);
void nt_nic_remove_guests(struct nt_nic *nic);

/* False if it is still down. */
bool nt_nic_await_link(const struct nt_nic *nic, uint64_t timeout_ns);

/* As a new reference. */
json_t *nt_nic_describe(const struct nt_nic *nic);

/* Once it has started. Then nt_nic_count() adds what `counters` cannot see. */
void nt_nic_find_counters(struct nt_nic *nic, struct nt_counters *counters);
void nt_nic_count(const struct nt_nic *nic, json_t *totals);

/* As nt_port_open() and nt_port_connect(). In one run, a nic serves one of its peers. */
int nt_nic_port_open(struct nt_fabric *fabric, struct nt_nic *nic, enum nt_role peer,
		     unsigned queue, unsigned queues, struct nt_port **out);
int nt_nic_port_connect(struct nt_fabric *fabric, struct nt_port *port);

/* Fills in the port's calls, and discards all that waits in its queues. */
void nt_nic_port_reset(struct nt_nic *nic, unsigned queue, unsigned queues);

#endif

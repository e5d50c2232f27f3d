/* The `dpdk` back end: ethdev ports, dmadev, cryptodev and compressdev. */
#ifndef NICTUNE_FABRIC_DPDK_H
#define NICTUNE_FABRIC_DPDK_H

#include "../posix/posix.h"
#include "eal_args.h"
#include "nic.h"

#define NT_DPDK_MAX_DEVICES 64

struct nt_dpdk {
	struct nt_posix posix;
	json_t *conf;
	struct nt_eal_args eal_args; /* DPDK may keep pointers into them */
	uint64_t cycles_at_start, ns_per_cycle_q32;
	struct rte_mempool *packet_pool;
	bool has_port[NT_ROLES]; /* a virtual link */
	struct nt_dpdk_port ports[NT_ROLES][NT_MAX_CORES];
	unsigned nic_count;
	struct nt_nic nics[NT_MAX_NICS];
	/* A device serves one queue at a time. */
	bool dma_taken[NT_DPDK_MAX_DEVICES];
	bool crypto_taken[NT_DPDK_MAX_DEVICES];
	bool compress_taken[NT_DPDK_MAX_DEVICES];
};

static inline struct nt_dpdk *nt_dpdk_of(struct nt_fabric *fabric)
{
	return (struct nt_dpdk *)fabric;
}

int nt_dpdk_open(json_t *conf, struct nt_error *error, struct nt_fabric **out);

/* Real ports start with the fabric, so that its description has them. Virtual links start later. */
int nt_dpdk_nics_open(struct nt_dpdk *dpdk);
int nt_dpdk_ports_start(struct nt_fabric *fabric);
bool nt_dpdk_port_exists(const struct nt_fabric *fabric, enum nt_role peer);
int nt_dpdk_port_open(struct nt_fabric *fabric, enum nt_role peer, unsigned queue, unsigned queues,
		      struct nt_port **out);
int nt_dpdk_port_connect(struct nt_fabric *fabric, struct nt_port *port);

/*
 * False if it left memif ports for the process's exit to close. Closing one while its peer closes
 * too makes two of DPDK's threads free the same memory.
 */
bool nt_dpdk_ports_close(struct nt_dpdk *dpdk);

/* Waits for all that a queue's ring holds. False: the device has stalled, and wedged the fabric. */
bool nt_dpdk_drain(struct nt_fabric *fabric, struct nt_queue *queue, const struct nt_op_ring *ring);

int nt_dmadev_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
		   struct nt_queue **out);
int nt_cryptodev_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
		      struct nt_queue **out);
int nt_compressdev_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
			struct nt_queue **out);

#endif

/*
 * RDMA requests on a path. Each of a requester's `threads` has `qps` connections to the responder,
 * with `depth` requests in flight on each. With several `clients`, each is such a requester,
 * from the index `first_client` on.
 */
#ifndef NICTUNE_PROBES_RDMA_H
#define NICTUNE_PROBES_RDMA_H

#include "probes.h"

#define RDMA_MAX_QPS 16
#define RDMA_LINE_BYTES 64

struct rdma_shape {
	enum nt_opcode code;
	enum nt_transport transport;
	enum nt_role requester, responder;
	uint32_t size;
	size_t stride; /* the size in whole cache lines, so that every request is aligned */
	unsigned depth, doorbell, qps, threads, first_client, clients;
	bool hollow; /* a simulation times the bytes without moving them */
	char silence[200];
};

/*
 * This node's ends of the `qps` connections of one requester's thread. -ENODEV: the device cannot
 * do what the shape asks.
 */
int rdma_connect(struct nt_run *run, const struct rdma_shape *shape, unsigned client,
		 unsigned thread, unsigned depth, unsigned receives, struct nt_conn **conns);

/* The task's load over all of a thread's connections. */
struct nt_load_conf rdma_load_conf(struct nt_run *run, const struct rdma_shape *shape);

/* Both sides of reads, writes and atomics, and of sends that are echoed. */
int rdma_one_sided(struct nt_run *run, const struct rdma_shape *shape);
int rdma_echo(struct nt_run *run, const struct rdma_shape *shape);

#endif

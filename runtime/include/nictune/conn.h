/* Connections: one-sided and two-sided transfers to one peer, as RDMA has them. */
#ifndef NICTUNE_CONN_H
#define NICTUNE_CONN_H

#include <nictune/port.h>
#include <nictune/queue.h>

#define NT_ATOMIC_BYTES 8

enum nt_transport {
	NT_RELIABLE, /* in order and without loss; a send waits until the peer has a receive */
	NT_DATAGRAM  /* sends only, of one packet each, which may be lost */
};

struct nt_conn_conf {
	const char *name; /* the same at both ends, and new in this run */
	bool accepts;	  /* true at one end, and false at the other */
	enum nt_role peer;
	enum nt_transport transport;
	unsigned depth;		 /* most requests in flight, up to NT_QUEUE_DEPTH */
	unsigned receives;	 /* most receives posted, likewise; may be 0 */
	unsigned doorbell_batch; /* most requests that one doorbell announces */
	/* Optional, where the peer may fail alone: a break is told here, and is no `fault`. */
	struct nt_error *error;
};

struct nt_conn_stats {
	uint64_t requests, doorbells, inlined, signalled;
};

/*
 * Buffers are of NT_MEMORY_DEVICE or NT_MEMORY_NETWORK. One failed operation breaks the connection:
 * it has the cause as its status, all after it have -ECANCELED, and the fabric has a `fault`.
 */
struct nt_conn {
	/* Reads, writes, atomics and sends. A DMA's opcode counts as a read's or a write's. */
	struct nt_queue requests;
	/* Each takes one send of up to `len` bytes to `dst`, and sets `produced`. */
	struct nt_queue receives;
	/* Once the other end's offer is known. Receives may be posted before, requests only after.
	 */
	int (*connect)(struct nt_conn *conn);
	/* Drops what is in flight. The queues have no `close` of their own. */
	void (*close)(struct nt_conn *conn);
	struct nt_conn_stats stats;
	uint32_t mtu_bytes;	    /* of this end, and after `connect` of the path */
	unsigned outstanding_reads; /* likewise: the device holds back any more */
	const char *link;	    /* ethernet or ib */
	bool has_atomics;
};

/* Whether the node has an RDMA device. */
bool nt_has_conns(const struct nt_fabric *fabric);

/* Makes this end's offer. -ENODEV: the node has no RDMA device, or that has no more queue pairs. */
int nt_conn_open(struct nt_fabric *fabric, const struct nt_conn_conf *conf, struct nt_conn **out);

/*
 * A packet port whose frames travel as the sends of a reliable connection, which must have
 * receives, and be closed before the port is. The caller fills in the endpoints.
 */
int nt_conn_port_open(struct nt_fabric *fabric, struct nt_conn *conn, struct nt_port **out);
void nt_conn_port_close(struct nt_port *port);

#endif

/* Packet ports: bursts of Ethernet frames to and from one peer. */
#ifndef NICTUNE_PORT_H
#define NICTUNE_PORT_H

#include <nictune/fabric.h>

#define NT_MAX_BURST 128
#define NT_MAX_FRAME_BYTES 1514

/* Whoever holds a packet must send it or free it. */
struct nt_packet {
	uint8_t *data;
	uint32_t len;
	void *handle;
};

/* All in network byte order. */
struct nt_endpoint {
	uint8_t mac[6];
	uint16_t udp_port;
	uint32_t ipv4;
};

/* One receive queue and one transmit queue. All but `free` take at most NT_MAX_BURST packets. */
struct nt_port {
	/* Takes `count` buffers of `len` bytes, or none with -ENOBUFS. */
	int (*alloc)(struct nt_port *port, struct nt_packet *packets, unsigned count, uint32_t len);
	void (*free)(struct nt_port *port, const struct nt_packet *packets, unsigned count);
	unsigned (*receive)(struct nt_port *port, struct nt_packet *packets, unsigned max);
	/* Returns how many it took from the front. The rest stay the caller's. */
	unsigned (*send)(struct nt_port *port, const struct nt_packet *packets, unsigned count);
	struct nt_endpoint local, peer;
	const char *driver;
	bool lossy; /* it may drop frames, as a network does, instead of holding the sender back */
	/* NULL where all frames arrive. Has it also deliver all those for that MAC, in this run. */
	int (*accept)(struct nt_port *port, const struct nt_endpoint *endpoint);
};

/* The addresses on a point-to-point link, which needs no real ones. */
struct nt_endpoint nt_link_endpoint(enum nt_role role, unsigned queue);

/* Whether one of the node's packet ports leads to that peer. */
bool nt_port_exists(const struct nt_fabric *fabric, enum nt_role peer);

/*
 * Opens number `queue` of the `queues` that this run uses, at most the fabric's `cores`. Between
 * them they get all that arrives, and each gets what the peer's queue of the same number sends.
 * Waits for the link and discards what an earlier run left queued. The port lives as long as the
 * fabric. -ENODEV: no port leads to that peer, or it cannot keep that many queues apart.
 */
int nt_port_open(struct nt_fabric *fabric, enum nt_role peer, unsigned queue, unsigned queues,
		 struct nt_port **out);

/* Completes `port->peer` from the peer's offer, if there is one yet. Call it again when there is.
 */
int nt_port_connect(struct nt_fabric *fabric, struct nt_port *port);

#endif

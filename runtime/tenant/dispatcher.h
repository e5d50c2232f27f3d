/*
 * The dispatcher: the first core of the soc and of the host, and the only one with their devices.
 * It does what a FairNIC card's packet engines do, between those devices and the tenants' arenas.
 */
#ifndef NICTUNE_TENANT_DISPATCHER_H
#define NICTUNE_TENANT_DISPATCHER_H

#include "arena.h"
#include "dwrr.h"
#include "tokens.h"

#define MAX_LANES (MAX_TENANTS * MAX_TENANT_CORES)

/* The way to one cell. */
struct lane {
	struct arena_ends ends;
	struct occupant *owner;
	unsigned core;	 /* among its tenant's */
	unsigned worker; /* of this node, that runs it */
	bool has_news;	 /* for the cell */

	unsigned credits;  /* packets that its partner has room for */
	unsigned credited; /* of the packets from the partner, those whose room that knows of */

	unsigned started, finished;
	struct nt_op ops[NT_TENANT_CALLS];
	enum purse purses[NT_TENANT_CALLS]; /* that paid for them */
};

struct occupant {
	const struct tenant *tenant;
	struct lane *lanes; /* NULL if it has no half here */

	struct dwrr classes;
	unsigned waiting[NT_TENANT_CLASSES], backlogged; /* packets, and a bit for each class */
	unsigned next_lane[NT_TENANT_CLASSES];

	uint64_t received, dropped, sent, class_bytes[NT_TENANT_CLASSES], calls;
};

struct egress {
	struct dwrr tenants;
	unsigned backlogged;
	unsigned next_ring; /* without isolation */
	double ns_per_byte, free_ns;
	struct nt_packet packets[NT_MAX_BURST]; /* that the port has not yet taken */
	unsigned count;
};

struct engine {
	struct nt_queue *queue;
	double request_ns, ns_per_byte;
	unsigned in_flight;
	const struct occupant *last_caller;
	uint64_t shared_until_ns; /* a while after another has called */
	struct tokens tokens;
};

/* What crosses the channel: a cell's packet, or room for that many more. */
struct parcel {
	uint16_t lane, credits;
	uint8_t data[NT_TENANT_PACKET_BYTES];
};

struct link {
	struct nt_channel *channel;
	struct nt_accel *dma;
	struct parcel out, in;
	uint32_t out_bytes; /* not 0 while the channel is too full for it */
	unsigned next_lane;
};

struct dispatcher {
	struct nt_run *run;
	struct nt_fabric *fabric;
	struct tenancy tenancy;
	struct occupant occupants[MAX_TENANTS];
	/* Of all tenants in order, so that host and soc number them alike. */
	struct lane lanes[MAX_LANES];
	unsigned lane_count;

	struct nt_port *port; /* NULL on the host */
	unsigned burst;
	uint64_t strays;
	struct egress egress;
	struct engine engines[NT_OPCODES];
	unsigned devices, next_caller; /* a bit for each engine, and a lane */
	struct link link;
};

/* Each opens, or steps as a step function does. The lanes need no arenas until the first step. */
int nt_ingress_step(struct dispatcher *dispatcher);
int nt_egress_open(struct dispatcher *dispatcher);
int nt_egress_step(struct dispatcher *dispatcher);
int nt_engines_open(struct dispatcher *dispatcher);
int nt_engines_step(struct dispatcher *dispatcher);
int nt_partners_step(struct dispatcher *dispatcher);

/* placement.c: starts this node's halves, and gives the lanes their arenas. */
int nt_halves_start(struct dispatcher *dispatcher, nt_catalog_fn catalog);

#endif

/*
 * A tenant's program. docs/tenants.md has an example.
 *
 * Each of a tenant's cores runs one actor with these handlers and a state of its own, and so does
 * that core's partner on the host. A negative errno from a handler, a crash or an endless loop ends
 * the tenant, and no other.
 */
#ifndef NICTUNE_TENANT_H
#define NICTUNE_TENANT_H

#include <nictune/actor.h>

#define NT_TENANT_CLASSES 4	    /* of egress */
#define NT_TENANT_CALLS 4	    /* to accelerators, under way on one core */
#define NT_TENANT_PACKET_BYTES 2104 /* between card and host */

/* A request to an accelerator, and then its result. */
struct nt_call {
	enum nt_opcode code; /* NT_OP_DEFLATE, NT_OP_INFLATE or NT_OP_SHA256 */
	const uint8_t *data;
	uint32_t len; /* of a request, at most NT_ACCEL_MAX_BYTES */
	bool blocks;  /* the core takes no packet until it is done */
	uint64_t tag;
	int status;
};

/* All is optional. A packet is the handler's to change, and is gone when that returns. */
struct nt_tenant_app {
	size_t state_bytes;
	/* On the card and on the host. The task has the tenant's `options`, its `core` and `cores`.
	 */
	int (*init)(struct nt_actor *self, struct nt_run *run);
	int (*report)(struct nt_actor *self, struct nt_run *run);

	/* On the card. Each of the first three may make one call, which then cannot be refused. */
	int (*from_wire)(struct nt_actor *self, const struct nt_packet *packet);
	int (*from_host)(struct nt_actor *self, const struct nt_packet *packet);
	/* In the order of the calls. The output lasts until the handler returns or makes a call. */
	int (*on_done)(struct nt_actor *self, const struct nt_call *call);
	int (*poll)(struct nt_actor *self); /* NT_BUSY or NT_IDLE */

	/* On the host. */
	int (*from_card)(struct nt_actor *self, const struct nt_packet *packet);

	/*
	 * In place of all that: actors, which each core runs together with its partner. They stay
	 * where they start, and a message between the two, with its header, must fit a packet. They
	 * make no calls.
	 */
	const struct nt_actor_def *actors;
	unsigned actor_count;
};

/* What a user's C file defines. */
extern const struct nt_tenant_app nt_tenant;

/*
 * Both copy the bytes. False: they were dropped, since the queue is full, or they are too long, or
 * there is no such class. On the wire, the source address is always the tenant's.
 */
bool nt_tenant_to_wire(struct nt_actor *self, unsigned class, const void *frame, uint32_t len);
/* From the card to the host, or back. What this takes arrives, and in order. */
bool nt_tenant_to_peer(struct nt_actor *self, const void *data, uint32_t len);

/*
 * Copies the input. The call starts when the tenant has tokens for it. -EAGAIN: NT_TENANT_CALLS are
 * under way. -EINVAL: a wrong length, or not an accelerator that the tenant may use here.
 */
int nt_tenant_call(struct nt_actor *self, const struct nt_call *call);

/* From `init`: zeroed memory in the tenant's own cache sets, or NULL with a message. */
void *nt_tenant_alloc(struct nt_actor *self, size_t len);

/* What is left of this core's equal part of the tenant's `memory`. */
size_t nt_tenant_room(const struct nt_actor *self);

/* For a simulation: the core goes through these bytes of that memory. */
void nt_tenant_touch(struct nt_actor *self, const void *data, size_t len);

#endif

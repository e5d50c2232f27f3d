/*
 * What `nictune flow` compiles onto (docs/flows.md). Only the first part is for an element's body.
 *
 * Each core of a segment is an actor, and those of the segment with `from_net` are a service's
 * gates. A packet is at most one message at a time, and the actor that lets it in hears of its end.
 * That actor admits only so many that no mailbox or pool fills up. So a send never fails, elements
 * need no retry, and segments that send to each other cannot deadlock.
 */
#ifndef NICTUNE_FLOW_H
#define NICTUNE_FLOW_H

#include <string.h>

#include <nictune/service.h>

/* A field of variable length. What it points to must stay as it is until the packet has left. */
struct nt_bytes {
	const uint8_t *data;
	uint32_t len;
};

static inline struct nt_bytes nt_bytes(const void *data, size_t len)
{
	return (struct nt_bytes){data, (uint32_t)NT_MIN(len, UINT32_MAX)};
}

/* A packet that is steered by these bytes goes to instance `hash % instances`. */
uint64_t nt_flow_hash(struct nt_bytes key);

/* The rest is for generated code. */

#define NT_FLOW_MAX_SEGMENTS 16
#define NT_FLOW_MAX_STATES 32

/* Where a packet came from, and so where its answer goes. */
struct nt_flow_route {
	uint64_t tag;
	uint8_t gate;	  /* from 1; 0 if no client waits for it */
	uint8_t lane;	  /* from 1, if a program has fed it */
	bool is_eviction; /* it is the cache's own, and no actor has admitted it */
};

struct nt_flow_core {
	struct nt_actor *self;
	void *states[NT_FLOW_MAX_STATES];
	uint8_t *scratch;
	struct nt_flow_route route; /* of the packet in hand */
	uintptr_t stack_top;	    /* above all generated code's variables */
};

/* Whether a field points into an element's variables, in a way that the compiler did not see. */
static inline bool nt_flow_dangles(const struct nt_flow_core *core, struct nt_bytes field,
				   struct nt_bytes packet)
{
	return core->stack_top - (uintptr_t)field.data < NT_MIB &&
	       (uintptr_t)field.data - (uintptr_t)packet.data >= packet.len && field.len;
}

/* Once it `is_short`, what it gives must not be used. */
struct nt_flow_reader {
	const uint8_t *at, *end;
	bool is_short;
};

static inline uint8_t *nt_flow_put(uint8_t *at, const void *data, size_t len)
{
	return len ? (uint8_t *)memcpy(at, data, len) + len : at;
}

static inline uint8_t *nt_flow_put_len(uint8_t *at, struct nt_bytes bytes)
{
	return nt_flow_put(at, &(uint16_t){(uint16_t)bytes.len}, sizeof(uint16_t));
}

static inline const uint8_t *nt_flow_skip(struct nt_flow_reader *reader, size_t len)
{
	const uint8_t *at = reader->at;

	reader->is_short |= len > (size_t)(reader->end - at);
	reader->at = reader->is_short ? reader->end : at + len;
	return at;
}

static inline void nt_flow_get(struct nt_flow_reader *reader, void *data, size_t len)
{
	const uint8_t *at = nt_flow_skip(reader, len);

	if (!reader->is_short)
		memcpy(data, at, len);
}

static inline uint32_t nt_flow_get_len(struct nt_flow_reader *reader, uint32_t most)
{
	uint16_t len = 0;

	nt_flow_get(reader, &len, sizeof(len));
	reader->is_short |= len > most;
	return len;
}

enum nt_flow_sharing {
	NT_FLOW_PRIVATE, /* a copy for each core */
	NT_FLOW_PARTED,	 /* likewise, each for the keys that are steered there */
	NT_FLOW_LOCKED,	 /* one copy, under its segments' lock */
};

struct nt_flow_state {
	const char *name;
	size_t bytes, object_bytes;
	int (*init)(struct nt_actor *self, struct nt_run *run, void *state, unsigned part,
		    unsigned parts);
	int (*report)(struct nt_actor *self, struct nt_run *run, void *state);
	enum nt_flow_sharing sharing;
	uint32_t segments; /* that use it, as bits */
};

struct nt_flow_segment {
	const char *name;
	enum nt_role side;
	unsigned cores; /* the task's `queues` replaces that of the gates */
	unsigned lock;	/* segments that share a state name the same one, below NT_FLOW_MAX_SEGMENTS
			 */
};

enum nt_flow_steering {
	NT_FLOW_IN_TURN,
	NT_FLOW_BY_KEY,
	NT_FLOW_TO_GATE
};

/* A logical channel. Its physical instances are the mailboxes of its segment's first cores. */
struct nt_flow_channel {
	unsigned segment, instances;
	enum nt_flow_steering steering;
	void (*receive)(struct nt_flow_core *core, struct nt_flow_reader *fields);
};

typedef void (*nt_flow_source)(struct nt_flow_core *core, struct nt_bytes request);

struct nt_flow {
	const struct nt_flow_segment *segments;
	const struct nt_flow_channel *channels;
	const struct nt_flow_state *states;
	unsigned segment_count, channel_count, state_count;
	int net_segment, app_segment; /* or -1 */
	nt_flow_source from_net, from_app;
	size_t scratch_bytes;
	uint32_t max_fields_bytes; /* on any channel */
	uint16_t udp_port;
	struct nt_client_def client;
	int (*prepare_load)(struct nt_run *run, unsigned queues); /* in place of `client` */
	unsigned profiled_edges, profiled_fields;		  /* 0 unless it is profiled */
};

/* For a `prepare` function, on every node. */
int nt_flow_prepare(struct nt_run *run, const struct nt_flow *flow);

/* Returns where `len` bytes of fields go, or NULL once the run has failed. */
uint8_t *nt_flow_begin_send(struct nt_flow_core *core, unsigned channel, uint64_t key,
			    uint32_t len);
void nt_flow_send(struct nt_flow_core *core);

/* A packet's other ends. */
void nt_flow_to_net(struct nt_flow_core *core, struct nt_bytes answer);
void nt_flow_to_app(struct nt_flow_core *core, struct nt_bytes answer);
void nt_flow_drop(struct nt_flow_core *core);

/* Drops it because of a field that is too long, and tells the user `why` once. */
void nt_flow_refuse(struct nt_flow_core *core, const char *why);

/* Fails the run. */
void nt_flow_fail(struct nt_flow_core *core, const char *why);

/* The segment's lock. Either may be repeated, and it is released when the packet leaves. */
void nt_flow_lock(struct nt_flow_core *core);
void nt_flow_unlock(struct nt_flow_core *core);

/* Profiling: an element's time goes to the edge by which the packet leaves it. */
void nt_flow_profile_start(struct nt_flow_core *core);
void nt_flow_profile_stop(struct nt_flow_core *core, unsigned edge);
void nt_flow_profile_len(struct nt_flow_core *core, unsigned edge, unsigned field, uint32_t len);
void nt_flow_profile_key(struct nt_flow_core *core, unsigned field, uint64_t key);

#endif

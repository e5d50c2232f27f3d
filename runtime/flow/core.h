/* A flow on one node, and the actor that is one core of a segment. */
#ifndef NICTUNE_FLOW_CORE_H
#define NICTUNE_FLOW_CORE_H

#include <nictune/flow.h>

#define MAX_CHANNELS 250

/* A message's `type` is its channel, or else says how a packet has ended in another actor. */
enum {
	PACKET_SENT = MAX_CHANNELS,
	PACKET_DROPPED
};

/* Starts a message's data. The route's tag is the message's. */
struct wire_route {
	uint8_t gate, lane, is_eviction;
};

struct lock {
	atomic_bool is_held;
	uint64_t booked_until_ns; /* in a simulation */
} __attribute__((aligned(128)));

struct instance {
	const struct nt_flow *flow;
	struct nt_run *run;
	unsigned first_actors[NT_FLOW_MAX_SEGMENTS], cores[NT_FLOW_MAX_SEGMENTS];
	unsigned gates;
	unsigned window;	/* packets that a gate, or the feed, may have under way */
	unsigned max_evictions; /* likewise, for all of the cache */
	void *locked_states[NT_FLOW_MAX_STATES];
	atomic_bool has_refused;
	struct nt_front front;
	struct lock locks[NT_FLOW_MAX_SEGMENTS];
};

struct core {
	struct nt_flow_core public;
	struct instance *instance;
	unsigned segment, index;
	uint32_t owned_states; /* that it has set up, and reports, as bits */
	unsigned under_way;
	struct nt_message *sending;
	int err; /* from a call that cannot return it */
	bool holds_lock;
	uint64_t locked_ns;
	uint64_t dropped, refused, sent, sent_bytes;
	struct feed *feed;
	struct profile *profile;
	uint8_t turns[MAX_CHANNELS];
};

static inline struct core *core_of(struct nt_flow_core *public)
{
	return (struct core *)public;
}

/* packet.c. The first returns -EAGAIN while its window is full. */
int nt_flow_admit(struct core *core, nt_flow_source source, struct nt_flow_route route,
		  struct nt_bytes request);
int nt_flow_receive(struct nt_actor *self, const struct nt_message *message);

/* feed.c */
int nt_flow_feed_open(struct core *core, struct nt_run *run);
int nt_flow_feed_poll(struct nt_actor *self);
/* For the packet in hand. False: it is a client's, and no thread has room for it. */
bool nt_flow_feed_deliver(struct core *core, struct nt_bytes answer);
/* The packet in hand, which a thread had fed, is over. */
void nt_flow_feed_finish(struct core *core, bool is_dropped);

/* profile.c */
int nt_flow_profile_open(struct core *core, struct nt_run *run);
void nt_flow_profile_sent(struct core *core);
void nt_flow_profile_report(const struct core *core, struct nt_run *run);

#endif

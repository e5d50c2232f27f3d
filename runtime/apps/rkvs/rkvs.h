/* The disaggregated key-value store of the off-path paper's 5.2. docs/rkvs.md describes it. */
#ifndef RKVS_H
#define RKVS_H

#include "plan.h"

enum rkvs_verb {
	/* Requests. A get's verb is its way: RKVS_A2, RKVS_A3 or RKVS_A5. */
	RKVS_UPDATE = RKVS_WAYS, /* a record follows, whose seal the server fills in */
	/* Answers. */
	RKVS_VALUE,   /* the record follows */
	RKVS_ADDRESS, /* the soc has no copy, so READ the record from the host */
	RKVS_UPDATED, /* the new seal follows */
	RKVS_ABSENT
};

/* Starts every SEND. The answer repeats `key` and `slot`. */
struct rkvs_header {
	uint64_t key;
	uint32_t record; /* in an answer: where the host has it */
	uint16_t slot, verb;
};

/* What must follow a header with that verb. */
static inline uint32_t rkvs_body_bytes(const struct rkvs_plan *plan, unsigned verb)
{
	if (verb == RKVS_UPDATE || verb == RKVS_VALUE)
		return plan->record_bytes;
	return verb == RKVS_UPDATED ? plan->seal_bytes : 0;
}

/* Of a buffer for any message, or for a header and a bucket. */
static inline size_t rkvs_buffer_bytes(const struct rkvs_plan *plan)
{
	return (size_t)plan->stride_bytes + RKVS_LINE_BYTES;
}

/* One connection of a client thread. */
struct rkvs_lane {
	unsigned client, thread, number;
	enum nt_role peer; /* the client's */
};

/* The most requests that a client has in flight on it. */
unsigned rkvs_lane_depth(const struct rkvs_plan *plan, const struct rkvs_lane *lane);

/* Opens this node's end, with room for `depth` requests, and as many receives if it has SENDs. */
int rkvs_lane_open(struct nt_run *run, const struct rkvs_plan *plan, const struct rkvs_lane *lane,
		   unsigned depth, struct nt_conn **out);

/* On the host or the soc: exports its region, and fills it with the benchmark's records. */
int rkvs_store_open(struct nt_run *run, const struct rkvs_plan *plan, const struct nt_region **out);

int rkvs_server_prepare(struct nt_run *run, const struct rkvs_plan *plan);
int rkvs_client_prepare(struct nt_run *run, const struct rkvs_plan *plan);

#endif

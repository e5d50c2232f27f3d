/* One client thread's access to the store: gets in every way, and updates. */
#ifndef RKVS_CLIENT_H
#define RKVS_CLIENT_H

#include "rkvs.h"

/* The caller sets the first three fields, and for an update the value in `record`. */
struct rkvs_request {
	uint64_t key;
	unsigned verb;	  /* a way, or RKVS_UPDATE */
	uint32_t replica; /* the one to READ on the soc */
	uint8_t *record;  /* at the end: what a get found, or an update with its new seal */

	struct nt_op op;
	struct rkvs_header answer;
	uint32_t host_record;
	unsigned awaited; /* completions: a READ's, or a SEND's and its answer's */
	bool reads_bucket, awaits_answer;
};

struct rkvs_counts {
	uint64_t host_reads, soc_reads, sends;
	uint64_t hits, misses; /* of A5, in the soc's copies */
	uint64_t retries;      /* records that were read during an update */
};

struct rkvs_client {
	struct nt_fabric *fabric;
	const struct rkvs_plan *plan;
	const struct nt_region *regions[NT_ROLES];
	struct nt_conn *conns[NT_MAX_CORES + 1];
	unsigned conn_count, first_conn[NT_ROLES], lanes[NT_ROLES];
	bool sends;
	struct rkvs_counts counts;
	struct rkvs_request requests[RKVS_MAX_DEPTH]; /* by slot, below the plan's depth */
};

/* `client` is zeroed, but for its `plan` and `regions`. */
int rkvs_client_open(struct nt_run *run, struct rkvs_client *client, unsigned thread);

/* Enqueues the slot's request. It goes out with the next submit or poll. */
int rkvs_client_start(struct rkvs_client *client, unsigned slot);
void rkvs_client_submit(struct rkvs_client *client);

/*
 * Takes each request a step further, and returns how many finished. `slots` has room for the plan's
 * depth. -ENOENT: the store lacks a key. -EBADMSG: an answer or a bucket is malformed.
 */
int rkvs_client_poll(struct rkvs_client *client, uint32_t *slots);

#endif

/* What every node derives from the task: the store's layout, and who asks whom in which way. */
#ifndef RKVS_PLAN_H
#define RKVS_PLAN_H

#include <nictune/run.h>

#define RKVS_MAX_DEPTH (NT_QUEUE_DEPTH / 2)
#define RKVS_LINE_BYTES 64
#define RKVS_PPM 1000000

/* The ways to get a value (off-path paper, 5.2). The first five are those of the tuning's mix. */
enum rkvs_way {
	RKVS_A1,      /* READ the host's index, and READ the host's record */
	RKVS_A2,      /* SEND to the soc, which fetches both by DMA */
	RKVS_A3,      /* SEND to the soc, which has the index and fetches the record */
	RKVS_A4,      /* READ the soc's index, and READ the host's record */
	RKVS_A5,      /* SEND to the soc, which answers with its copy, or else with the address */
	RKVS_A5_READ, /* READ the soc's index, and READ its copy, or else the host's record */
	RKVS_WAYS
};

/* The host's region is an index and then the records. The soc's is an index and then the copies. */
struct rkvs_plan {
	uint32_t records, value_bytes;
	uint32_t seal_bytes; /* before each value: 0 in a store that takes no updates */
	uint32_t record_bytes, stride_bytes;
	/* By rank: the soc has copies of the `cached` hottest, and `replicas` of the `replicated`.
	 */
	uint32_t cached, replicated, replicas, copies;
	uint32_t home_buckets, buckets;
	uint32_t update_ppm;

	double shares[RKVS_WAYS]; /* of the gets of a client that is not one of the `a5_clients` */
	unsigned clients, a5_clients, threads, depth;
	enum nt_role server; /* whose cores take the SENDs: the soc, unless it has no part */
	unsigned server_threads;
	unsigned lanes; /* connections to the server of each client thread that SENDs */
	bool datagrams; /* on those that READ nothing, as in the paper; a lost one ends the run */
};

/* -EINVAL, with a message, for a task or mix that makes no sense. */
int rkvs_plan_read(struct nt_run *run, struct rkvs_plan *plan);

const char *rkvs_way_name(enum rkvs_way way);
double rkvs_share(const struct rkvs_plan *plan, unsigned client, enum rkvs_way way);
bool rkvs_uses(const struct rkvs_plan *plan, enum rkvs_way way);

/* Whether that client's connections to `peer` carry SENDs, and how many each of its threads has. */
bool rkvs_sends_to(const struct rkvs_plan *plan, unsigned client, enum nt_role peer);
unsigned rkvs_lanes(const struct rkvs_plan *plan, unsigned client, enum nt_role peer);

/* Whether the soc's cores reach into the host's memory. */
bool rkvs_needs_dma(const struct rkvs_plan *plan);

/* Exports the region on its owner, and imports it elsewhere. */
int rkvs_region(struct nt_run *run, const struct rkvs_plan *plan, enum nt_role owner,
		const struct nt_region **out);
uint64_t rkvs_record_offset(const struct rkvs_plan *plan, uint32_t record);
uint64_t rkvs_copy_offset(const struct rkvs_plan *plan, uint32_t rank, uint32_t replica);

static inline uint32_t rkvs_replicas_of(const struct rkvs_plan *plan, uint32_t rank)
{
	return rank < plan->replicated ? plan->replicas : 1;
}

/* A permutation of the numbers below `count` that parts neighbours. */
static inline uint32_t rkvs_scatter(uint32_t number, uint32_t count)
{
	const uint64_t prime = 2654435761; /* above every count */

	return (uint32_t)(number * prime % count);
}

#endif

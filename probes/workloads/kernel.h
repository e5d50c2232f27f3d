/* The kinds of work in iPipe's Table 3, each as a small kernel with a plain model that checks it.
 */
#ifndef NICTUNE_PROBES_KERNEL_H
#define NICTUNE_PROBES_KERNEL_H

#include <rte_byteorder.h>
#include <rte_hash_crc.h>

#include <nictune/rng.h>
#include <nictune/run.h>

#define REQUEST_BYTES 1024
#define PAYLOAD_BYTES (REQUEST_BYTES - sizeof(struct tuple))
#define PAYLOAD_WORDS (PAYLOAD_BYTES / sizeof(uint32_t))

/* Assumed: a core has this many loads in progress where none needs another's result. */
#define OVERLAPPING_LOADS 4

/* In network order, and laid out as DPDK's ACL library wants it. */
struct tuple {
	_Alignas(uint64_t) uint8_t protocol; /* it is hashed in words */
	uint8_t padding[3];
	uint32_t source, destination;
	uint16_t source_port, destination_port;
};

struct request {
	uint64_t number; /* from 0 */
	uint64_t random; /* new for each request */
	uint32_t flow;	 /* the tuple's number, which only a model may use */
	struct tuple tuple;
	const uint32_t *payload;
};

/* For a simulation, estimated from the kernel's own code. */
struct cost {
	uint64_t instructions, copied_bytes, hashed_bytes;
	unsigned loads; /* that each wait for the last, within the kernel's `span_bytes` */
};

struct kernel {
	const char *name;
	size_t state_bytes, span_bytes;
	uint32_t flows;	  /* a power of two */
	unsigned fillers; /* requests that bring it to its steady state */
	/* Optional. The state starts zeroed. */
	int (*prepare)(void *state, struct nt_run *run);
	uint64_t (*serve)(void *state, const struct request *request, struct cost *cost);
	/*
	 * After the run, the model sees every request again, in order. Only the last few have their
	 * `answer`, and for the others it must be quick. False: the answer is wrong.
	 */
	bool (*agrees)(void *state, const struct request *request, const uint64_t *answer);
};

extern const struct kernel sketch_kernel, cache_kernel, ranker_kernel, rate_limiter_kernel,
	firewall_kernel, router_kernel, load_balancer_kernel, packet_scheduler_kernel,
	classifier_kernel, replication_kernel;

static inline uint64_t scramble(uint64_t value)
{
	return nt_rng_next(&(struct nt_rng){value});
}

/* From 10.0.0.0/8 to anywhere, by TCP or UDP. */
static inline struct tuple tuple_of(uint32_t flow)
{
	uint64_t bits = scramble(flow);

	return (struct tuple){.protocol = flow & 1 ? 6 : 17,
			      .source = rte_cpu_to_be_32(10U << 24 | (uint32_t)(bits >> 40)),
			      .destination = rte_cpu_to_be_32((uint32_t)bits),
			      .source_port = rte_cpu_to_be_16((uint16_t)flow),
			      .destination_port = rte_cpu_to_be_16((uint16_t)(bits >> 32 & 0xff))};
}

static inline uint32_t tuple_hash(const struct tuple *tuple)
{
	return rte_hash_crc(tuple, sizeof(*tuple), 0);
}

/* The payloads are few, and a branch predictor would learn them. */
static inline uint32_t fresh_word(const struct request *request, size_t index)
{
	return request->payload[index] * ((uint32_t)request->random | 1);
}

static inline bool has_prefix(uint32_t address, uint32_t prefix, unsigned bits)
{
	return (uint64_t)(address ^ prefix) >> (32 - bits) == 0;
}

#endif

/*
 * Real-time analytics (iPipe 4): a filter, counters that share the keys, and a ranker.
 *
 * A request travels as one message: from the filter through the counters that it has tuples for, in
 * their order, and the last one answers. So each handler sends one message, which it reserves
 * before it changes anything, and a retry counts nothing twice. No message goes back to an earlier
 * actor, so full mailboxes cannot wait for each other.
 */
#ifndef NICTUNE_ANALYTICS_H
#define NICTUNE_ANALYTICS_H

#include <nictune/service.h>

#include "ranking.h"

enum analytics_actor {
	ANALYTICS_FILTER,
	ANALYTICS_RANKER,
	ANALYTICS_FIRST_COUNTER
};

/* Every actor's `arg`, and the load's. */
struct analytics_conf {
	const char *pattern;
	unsigned counters, top;
	uint32_t counter_keys, max_answer_bytes;
	uint64_t window_ns, emit_ns, hash_seed;
};

enum analytics_message {
	ANALYTICS_TUPLES,   /* a struct analytics_batch */
	ANALYTICS_EMISSION, /* a struct analytics_digest, with one summary */
	ANALYTICS_QUESTION, /* likewise, with a summary from each counter that it has passed */
};

/* A word, and how often the request has it. Its bytes follow, and then the next tuple. */
struct analytics_tuple {
	uint16_t count;
	uint8_t counter, len;
} __attribute__((packed));

struct analytics_batch {
	uint16_t gate;
	uint16_t counted, dropped; /* so far */
	uint8_t tuples[];	   /* in the order of their counters */
};

/* A counter's first keys. Questions and emissions may overtake each other, hence the serial. */
struct analytics_summary {
	uint64_t serial;
	uint32_t counter, len;
	struct analytics_tally tallies[];
};

struct analytics_digest {
	uint64_t gate; /* of a question */
	uint8_t summaries[];
};

static inline uint32_t analytics_summary_bytes(unsigned len)
{
	return sizeof(struct analytics_summary) + len * sizeof(struct analytics_tally);
}

/* text.c. Each writes at `to`, without a final zero, and returns the length. */
#define ANALYTICS_MAX_RECEIPT_BYTES sizeof("OK 65535 DROPPED 65535")
#define ANALYTICS_MAX_TALLY_BYTES (ANALYTICS_MAX_KEY_BYTES + sizeof(" 18446744073709551615"))
#define ANALYTICS_MAX_RANKING_BYTES (sizeof("TOP") + ANALYTICS_MAX_TOP * ANALYTICS_MAX_TALLY_BYTES)
uint32_t analytics_write_receipt(struct nt_fabric *fabric, uint8_t *to, uint16_t counted,
				 uint16_t dropped);
uint32_t analytics_write_ranking(struct nt_fabric *fabric, uint8_t *to,
				 const struct analytics_tally *tallies, unsigned len);

struct nt_actor_def analytics_filter(const struct analytics_conf *conf);
struct nt_actor_def analytics_counter(const struct analytics_conf *conf);
struct nt_actor_def analytics_ranker(const struct analytics_conf *conf);
extern const struct nt_client_def analytics_load;

/* The task's keys are in docs/analytics.md. */
int analytics_prepare(struct nt_run *run);

#endif

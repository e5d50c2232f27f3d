/* Chooses each chunk's alternative. */
#ifndef NICTUNE_REPLICATE_MIX_H
#define NICTUNE_REPLICATE_MIX_H

#include <nictune/run.h>

enum alternative {
	A1,
	A2,
	A3,
	ALTERNATIVES
};

struct mix_conf {
	double shares[ALTERNATIVES]; /* of the bytes; 0 for one that is never used */
	bool is_greedy;		     /* the paper's A2 + A3: the soc gets what it can take */
	double budget_gbps;	     /* for A1; negative for none, as when that is alone */
};

/* One writer's. */
struct mix {
	struct mix_conf conf;
	uint64_t bytes[ALTERNATIVES];
	unsigned at_soc, max_at_soc; /* chunks; a greedy mix's owner counts off those that left */
	double credit_bytes, max_credit_bytes;
	uint64_t credited_ns;
};

/* From the task's `alternative` and the tuning. */
int mix_read(struct nt_run *run, struct mix_conf *conf);

/* For one of `writers` that split the budget, and have `slots` chunks in flight each. */
struct mix mix_new(const struct mix_conf *conf, unsigned writers, unsigned slots,
		   uint32_t chunk_bytes);

/* Chooses, and counts the chunk. What the budget denies A1 goes to the others. */
enum alternative mix_choose(struct mix *mix, uint64_t now_ns, uint32_t len);

#endif

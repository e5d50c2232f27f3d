/*
 * The measurement loop, which is also the load generator: warm up, time a window, drain.
 *
 * A closed loop keeps `depth` requests in flight and times each from its submit. An open loop
 * draws Poisson arrivals and times each request from when it was due, so a stalled server is
 * charged for the requests that it kept waiting.
 */
#ifndef NICTUNE_LOAD_H
#define NICTUNE_LOAD_H

#include <nictune/fabric.h>
#include <nictune/hist.h>

#define NT_LOAD_MAX_DEPTH 1024
#define NT_LOAD_MAX_BATCH 128
#define NT_LOAD_MAX_RATE_PER_S 30000000 /* one core can just draw that many arrivals */

/* A ticket names a request. Its slot, below `depth`, is the request's own while it is in flight. */
static inline unsigned nt_ticket_slot(uint32_t ticket)
{
	return ticket % NT_LOAD_MAX_DEPTH;
}

/* What is measured. `issue` and `reap` return a count or a negative errno. */
struct nt_load_target {
	void *context;
	/* Submits requests from the front of `tickets`. */
	int (*issue)(void *context, const uint32_t *tickets, unsigned count);
	/* Collects finished requests. Unknown and repeated tickets are ignored. */
	int (*reap)(void *context, uint32_t *tickets, unsigned max);
	/*
	 * Optional. Verifies what `reap` just returned, after the clock was read. Outside the
	 * window it is `thorough`: it may then take as long as it likes.
	 */
	int (*check)(void *context, const uint32_t *tickets, unsigned count, bool thorough);
};

/* Loads whose rates are added up. Each keeps working for as long as any is being timed. */
struct nt_load_team {
	unsigned size;
	bool lingers; /* they never finish, but are `settled` once their results are whole */
	atomic_uint answered, closed, settled;
};

struct nt_load_conf {
	unsigned depth;	     /* most requests in flight */
	unsigned batch;	     /* requests a submit; an open loop submits fewer when fewer are due */
	uint64_t rate_per_s; /* 0 for a closed loop */
	uint64_t warmup_ns, window_ns;
	uint64_t timeout_ns; /* for one request */
	bool lossy;	     /* a timeout is counted, and timed at its age, instead of failing */
	/* A lossy target whose answers keep their order: one that is overtaken is lost at once. */
	bool in_order;
	/* The window lasts at least this many times `depth` answers, and the warm-up half that. */
	unsigned laps;
	bool times_submit;   /* also time `issue`, for one more clock reading a batch */
	const char *silence; /* what a timeout says of its cause, or NULL */
	uint64_t seed;
	struct nt_load_team *team; /* zeroed before its first member opens, or NULL */
	/* Not 0: after a closed loop's warm-up, arrivals come evenly at this share of its rate. */
	unsigned peak_percent;
};

struct nt_load_result {
	struct nt_hist latency; /* of every request that was due in the window */
	uint64_t completed, elapsed_ns;
	uint64_t lost; /* in the window; for a closed loop, whose depth a loss narrows, also before
			*/
	uint64_t answered; /* in all, with the warm-up and the drain */
	uint64_t submitted, submit_ns;
};

struct nt_load;

int nt_load_open(struct nt_fabric *fabric, const struct nt_load_conf *conf,
		 const struct nt_load_target *target, struct nt_load **out);

/* A step function over a struct nt_load. The warm-up starts at the first answer. */
int nt_load_step(void *load);
const struct nt_load_result *nt_load_result(const struct nt_load *load);
void nt_load_close(struct nt_load *load);

#endif

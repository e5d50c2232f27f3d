/* The runtime's actor that keeps the timers and the averages, and acts on those (iPipe 3.2). */
#ifndef NICTUNE_ACTORS_MANAGER_H
#define NICTUNE_ACTORS_MANAGER_H

#include <nictune/rng.h>

#include "side.h"

/* Fewer requests say too little about an actor. */
#define MIN_SERVED 16

struct placement {
	bool is_dynamic;
	bool is_moving, has_pulled; /* since the last push */
	uint64_t moved_ns, pushed_ns, pull_backoff_ns;

	/* Moves that the task forces. */
	uint64_t force_every_ns, forced_left;
	struct actor *forced; /* NULL for any */
	struct nt_rng rng;
};

struct latency_sums {
	double requests, ns, ns2;
};

struct manager {
	struct side *side;
	uint64_t started_ns, ticked_ns;
	/* The workers' sums at the last tick. */
	double busy_ns[GROUPS];
	struct latency_sums latency;

	/* The task's load is timed in this window. The others are as of its first and last tick. */
	uint64_t warmup_ns, window_ns;
	struct {
		uint64_t time_ns;
		double busy_ns;
	} first, last;

	struct latency_sums remembered;
	struct moments fcfs;	      /* the latency of that group's requests */
	_Atomic double cores[GROUPS]; /* how many each group's work keeps busy */
	unsigned slow_ticks;	      /* in a row, with a mean over its threshold */
	uint64_t regroup_after_ns, downgraded_ns;
	atomic_ulong downgrades, upgrades, core_moves;
	struct placement placement;
};

/* An app's actor on this side, which the scheduler is free to put in either group. */
static inline bool is_schedulable(const struct actor *actor)
{
	return GLANCE(actor->place) == HERE && !actor->drives && !GLANCE(actor->is_removed);
}

static inline double rate_per_ns(const struct actor *actor)
{
	return GLANCE(actor->stats.rate_per_ns);
}

/* In cores. */
static inline double load_of(const struct actor *actor)
{
	return rate_per_ns(actor) * GLANCE(actor->stats.cost.mean_ns);
}

/* The level below which a threshold's effect is undone. */
static inline double relaxed(const struct side *side, double threshold)
{
	return (1 - side->tuning->hysteresis) * threshold;
}

/* groups.c: moves actors and cores between FCFS and DRR. */
void nt_groups_adjust(struct manager *manager);

/* placement.c: on the soc, moves actors to the host and back. */
int nt_placement_open(struct manager *manager, struct nt_run *run);
void nt_placement_adjust(struct manager *manager);

#endif

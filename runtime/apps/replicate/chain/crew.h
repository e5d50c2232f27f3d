/* Spreads a node's members, one for each writer, over its cores. */
#ifndef NICTUNE_REPLICATE_CREW_H
#define NICTUNE_REPLICATE_CREW_H

#include "chain.h"

struct crew_conf {
	nt_step_fn step; /* of one member */
	void *members;
	size_t member_bytes;
	unsigned count; /* up to MAX_WRITERS */
	bool finite;
	unsigned busy_percent; /* of each core, that a stand-in for other programs takes */
};

/* The metric `cpu_us` is the time of the steps that found work, so it leaves out idle polling. */
int crew_start(struct nt_run *run, const struct crew_conf *conf);

/* Adds up what a member's stages return: a count of things done, or the first error. */
static inline int add_progress(int so_far, int more)
{
	return so_far < 0 ? so_far : more < 0 ? more : so_far + more;
}

#endif

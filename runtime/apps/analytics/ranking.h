/*
 * The top n keys of several sources, in one memory object of any actor (iPipe 4).
 *
 * No two sources have the same key, so the first n of all are among the first n of each.
 */
#ifndef NICTUNE_ANALYTICS_RANKING_H
#define NICTUNE_ANALYTICS_RANKING_H

#include <nictune/object.h>

#include "tally.h"

#define ANALYTICS_MAX_SOURCES 16

/* For an actor's state: it holds no pointer. */
struct analytics_ranking {
	nt_object tallies; /* `top` for the result, and as many for each source */
	uint32_t sources, top, len;
	uint32_t source_lens[ANALYTICS_MAX_SOURCES];
};

/* What it needs of its actor's `object_bytes`. */
size_t analytics_ranking_bytes(unsigned sources, unsigned top);

/* 0, -EINVAL or -ENOMEM. */
int analytics_ranking_open(struct nt_actor *self, struct analytics_ranking *ranking,
			   unsigned sources, unsigned top);

/* Replaces all that the source said before by at most `top` tallies, in any order. 0 or -EINVAL. */
int analytics_ranking_replace(struct nt_actor *self, struct analytics_ranking *ranking,
			      unsigned source, const struct analytics_tally *tallies, unsigned len);

/* Brings the result up to date, by quicksort. */
void analytics_ranking_sort(struct nt_actor *self, struct analytics_ranking *ranking);

/* The result: `len` tallies, from the first rank on. */
static inline const struct analytics_tally *
analytics_ranking_read(const struct nt_actor *self, const struct analytics_ranking *ranking)
{
	return nt_object_read(self, ranking->tallies);
}

#endif

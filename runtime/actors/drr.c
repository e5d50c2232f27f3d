/*
 * Deficit round robin (iPipe, Algorithm 2). A quantum may be a hundredth of a request, so nobody
 * walks through the rounds. An actor's deficit is its quantum times the rounds since it was last
 * zero, and the count of rounds jumps to the first in which one has enough.
 */
#include <math.h>

#include "side.h"

#define VISIT_INSTRUCTIONS 15

/* The headroom at its mean request's size, between the sizes at which that was measured. */
static double quantum_ns(const struct actor *actor)
{
	static const double sizes[] = {64, 256, 1024, 1500};
	const double *quanta_us = actor->side->tuning->drr_quantum_us;
	double bytes = fmin(fmax(GLANCE(actor->stats.request_bytes), sizes[0]), sizes[3]);
	unsigned i = bytes <= sizes[1] ? 0 : bytes <= sizes[2] ? 1 : 2;
	double share = (bytes - sizes[i]) / (sizes[i + 1] - sizes[i]);

	return (quanta_us[i] + share * (quanta_us[i + 1] - quanta_us[i])) * (double)NT_US;
}

static bool is_backlogged(const struct actor *actor)
{
	return mailbox_len(&actor->mailbox) || atomic_load(&actor->timer_ns) == TIMER_DUE;
}

/* It keeps its deficit while a request of its own runs, and loses it once it has nothing to do. */
static bool is_ready(struct actor *actor, double round)
{
	bool is_held = atomic_load(actor->claim) || atomic_load(&actor->is_wanted);

	if (is_backlogged(actor))
		return !is_held;
	if (!is_held && GLANCE(actor->drr_round) < round)
		POST(actor->drr_round, round);
	return false;
}

static struct actor *choose(struct side *side, const bool *tried, double *enough_round)
{
	double round = GLANCE(side->drr_round);
	struct actor *chosen = NULL;

	for (struct actor *actor = side->actors; actor < side->actors + side->app_actor_count;
	     actor++) {
		if (!GLANCE(actor->in_drr) || GLANCE(actor->place) != HERE || tried[actor->id])
			continue;
		nt_work(side->fabric, OWN_INSTRUCTIONS, VISIT_INSTRUCTIONS);
		if (!is_ready(actor, round))
			continue;

		/* One whose cost is not yet known still needs a round. */
		double enough = GLANCE(actor->drr_round) +
				fmax(GLANCE(actor->stats.cost.mean_ns), 1) / quantum_ns(actor);

		if (!chosen || enough < *enough_round) {
			chosen = actor;
			*enough_round = enough;
		}
	}
	return chosen;
}

int nt_drr_serve(struct worker *worker)
{
	struct side *side = worker->side;
	bool tried[NT_MAX_ACTORS] = {0};
	double enough_round = 0;

	for (struct actor *actor; (actor = choose(side, tried, &enough_round));) {
		double before = GLANCE(actor->drr_round);

		/* Paid beforehand, since other cores may start its next request meanwhile. */
		POST(actor->drr_round, enough_round);

		int progress = nt_turn_drr(worker, actor);

		if (progress != NT_IDLE) {
			POST(side->drr_round, fmax(GLANCE(side->drr_round), ceil(enough_round)));
			return progress;
		}
		POST(actor->drr_round, fmax(before, GLANCE(side->drr_round)));
		tried[actor->id] = true;
	}
	return NT_IDLE;
}

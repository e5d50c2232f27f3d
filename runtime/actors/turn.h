/* What a single turn (turn.c) and a streak of them (streak.c) have in common. */
#ifndef NICTUNE_ACTORS_TURN_H
#define NICTUNE_ACTORS_TURN_H

#include "side.h"

static inline void set_clock(struct context *context, uint64_t now_ns)
{
	struct actor *actor = context->actor;

	actor->clock_ns = NT_MAX(actor->clock_ns, now_ns);
	context->self.now_ns = actor->clock_ns + actor->clock_offset_ns;
}

/* Returns the time since the worker last looked. */
static inline uint64_t charge(struct worker *worker, enum group group)
{
	uint64_t before_ns = worker->now_ns;

	worker->now_ns = nt_now_ns(worker->side->fabric);
	RAISE(worker->stats.busy_ns[group], worker->now_ns - before_ns);
	return worker->now_ns - before_ns;
}

/* Frames leave when no message is left that could add to their burst. */
static inline void transmit_if_idle(struct actor *actor)
{
	if (actor->port && !mailbox_peek(&actor->mailbox) && !GLANCE(actor->is_removed))
		nt_actor_port_transmit(actor);
}

/* Ends the service of a message, whose handler has returned `err`. Returns as a step function does.
 */
int nt_turn_finish(struct context *context, struct envelope *envelope, enum group group, int err);

#endif

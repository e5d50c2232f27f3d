/*
 * Streaks: a lone worker's short turns, in the order of their tickets and with few looks at the
 * clock.
 *
 * A reading of the clock and a turn's atomic steps cost several times what such a handler does.
 * Without another worker, none needs a claim. The timed turn between two streaks is the scheduler's
 * sample, and any that is long stops all streaks for a while, so that it sees each request again.
 */
#include <rte_ring.h>

#include "turn.h"

#define STREAK_BRIEFS 10 /* the most of its time */
#define TURNS_PER_LOOK 16

/* Only a migration keeps a claim between turns, and then it wants the actor. */
static bool is_plain(const struct actor *actor)
{
	return actor->is_brief && GLANCE(actor->place) == HERE && !GLANCE(actor->in_drr) &&
	       !GLANCE(actor->is_wanted) && !GLANCE(actor->owed) && !GLANCE(actor->is_put_off) &&
	       !GLANCE(actor->is_removed) && GLANCE(actor->timer_ns) != TIMER_DUE;
}

/* NULL ends the streak. A ticket that needs a whole turn is then the next to get one. */
static struct envelope *next_message(struct worker *worker, struct actor **out)
{
	struct side *side = worker->side;
	struct rte_ring *ring = rte_ring_empty(side->urgent) ? worker->tickets : side->urgent;
	uint32_t ticket;

	if (rte_ring_sc_dequeue_elem(ring, &ticket, sizeof(ticket)))
		return NULL;

	struct actor *actor = *out = &side->actors[ticket & ~IS_REMINDER];
	struct envelope *envelope =
		!(ticket & IS_REMINDER) && is_plain(actor) ? mailbox_peek(&actor->mailbox) : NULL;

	if (envelope && message_in(envelope)->kind != OBJECT)
		return envelope;
	RAISE(actor->owed, !(ticket & IS_REMINDER));
	worker->again = actor;
	return NULL;
}

static void deliver(struct worker *worker)
{
	struct side *side = worker->side;

	for (struct envelope *envelope; (envelope = worker->sent.first);) {
		struct actor *receiver = nt_message_route(side, message_in(envelope));

		if (!receiver || GLANCE(receiver->place) != HERE || GLANCE(receiver->in_drr) ||
		    rte_ring_sp_enqueue_elem(receiver->drives ? side->urgent : worker->tickets,
					     &receiver->id, sizeof(uint32_t))) {
			nt_deliver(worker, &worker->sent);
			return;
		}
		worker->sent.first = envelope->next;
		envelope->arrived_ns = worker->now_ns;
		mailbox_put_alone(&receiver->mailbox, envelope);
	}
}

/* Returns the handler's error. The worker then still holds the actor, as after any turn. */
static int serve(struct worker *worker, struct actor *actor, struct envelope *envelope)
{
	struct context *context = actor->contexts;

	worker->held = actor;
	context->worker = worker;
	set_clock(context, worker->now_ns);
	nt_handler_begins(actor);

	int err = actor->def->on_message(&context->self, message_in(envelope));

	nt_handler_ends();
	if (err < 0)
		return err;
	mailbox_take(&actor->mailbox);
	transmit_if_idle(actor);
	RAISE(actor->stats.served, 1);
	discard_alone(envelope);
	deliver(worker);
	worker->held = NULL;
	return 0;
}

/* Returns whether the streak may go on. */
static bool look_at_clock(struct worker *worker, uint64_t end_ns)
{
	if (charge(worker, FCFS) > LONG_TURN_BRIEFS * worker->side->brief_ns)
		worker->timed_turns = TIMED_TURNS;
	return worker->now_ns < end_ns;
}

/* The requests count as the last sample did, or longer ones would weigh too much in the averages.
 */
static void account(struct worker *worker, unsigned turns, unsigned requests)
{
	struct worker_stats *stats = &worker->stats;

	worker->queue_turns += turns;
	stats->messages += turns;
	stats->in_streaks += turns;
	RAISE(stats->requests, requests);
	RAISE(stats->latency_ns, requests * worker->sampled_ns);
	RAISE(stats->latency_ns2, requests * worker->sampled_ns * worker->sampled_ns);
}

int nt_streak(struct worker *worker, unsigned room)
{
	const struct side *side = worker->side;
	uint64_t end_ns = worker->now_ns + STREAK_BRIEFS * side->brief_ns;
	/* It starts anywhere, or the samples might always fall on the same actor. */
	unsigned unseen = worker->now_ns % TURNS_PER_LOOK, turns = 0, requests = 0;
	struct envelope *envelope = NULL;
	struct actor *actor = NULL;
	int err = 0;

	nt_turn_end(worker);
	if (worker->again || !rte_ring_empty(side->reminders))
		return NT_IDLE;
	worker->holds_claim = true;
	while (turns < room && (envelope = next_message(worker, &actor)) &&
	       !(err = serve(worker, actor, envelope))) {
		bool may_have_waited = actor->def->unhurried;

		turns++;
		requests += !may_have_waited && !actor->drives;
		if (++unseen < TURNS_PER_LOOK && !may_have_waited)
			continue;
		unseen = 0;
		if (!look_at_clock(worker, end_ns))
			break;
	}
	if (turns && unseen)
		look_at_clock(worker, end_ns);
	account(worker, turns, requests);
	return err ? nt_turn_finish(actor->contexts, envelope, FCFS, err) : turns > 0;
}

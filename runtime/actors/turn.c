/*
 * A turn: one message, timer or poll of one actor.
 *
 * The worker keeps the actor, and what the handler sent, until it begins its next turn or step. In
 * a simulation only that later step happens at the time when the handler really ends.
 */
#include <math.h>
#include <string.h>

#include "turn.h"

#define AVERAGED_REQUESTS 64

void nt_moments_fold(struct moments *moments, double mean_ns, double square_ns2, double weight)
{
	RAISE(moments->mean_ns, weight * (mean_ns - GLANCE(moments->mean_ns)));
	RAISE(moments->square_ns2, weight * (square_ns2 - GLANCE(moments->square_ns2)));
}

double nt_moments_tail_ns(const struct moments *moments)
{
	double mean_ns = GLANCE(moments->mean_ns);

	return mean_ns + 3 * sqrt(fmax(0, GLANCE(moments->square_ns2) - mean_ns * mean_ns));
}

static bool is_in(struct actor *actor, enum group group)
{
	return atomic_load(&actor->place) == HERE && atomic_load(&actor->in_drr) == (group == DRR);
}

/* Whether it needs a turn at once. A worker that found it held has counted that, and gone on. */
static bool is_owed_a_turn(struct actor *actor)
{
	if (!atomic_load(&actor->owed) || !is_in(actor, FCFS))
		return false;
	if (!atomic_load(&actor->is_put_off))
		return true;
	actor_set_add(&actor->side->put_off, actor->id);
	return false;
}

void nt_release(struct actor *actor)
{
	drop_claim(actor);
	if (is_owed_a_turn(actor))
		nt_ticket_remind(actor);
	else if (is_in(actor, DRR) && mailbox_len(&actor->mailbox))
		nt_wake_pool(actor->side->fabric, POOL_DRR);
}

void nt_turn_end(struct worker *worker)
{
	struct actor *actor = worker->held;

	if (!actor)
		return;
	worker->held = NULL;
	nt_deliver(worker, &worker->sent);
	if (worker->holds_claim)
		drop_claim(actor);
	else
		atomic_fetch_sub(&actor->running, 1);
	if (!is_owed_a_turn(actor))
		return;
	if (worker->again && worker->again != actor)
		nt_ticket_remind(worker->again);
	worker->again = actor;
}

static struct context *begin(struct worker *worker, struct actor *actor)
{
	nt_turn_end(worker);
	if (atomic_load(&actor->is_wanted) || !try_claim(actor))
		return NULL;

	struct context *context = &actor->contexts[actor->def->concurrent ? worker->index : 0];

	/* Any turn may use its devices, and a simulated one wakes the worker that last did. */
	if (actor->drives && GLANCE(actor->poller) != worker->index)
		POST(actor->poller, worker->index);
	worker->held = actor;
	worker->holds_claim = true;
	context->worker = worker;
	/* A ticket may outlive a move. A migration sets the clock of one that comes, unclaimed. */
	if (atomic_load(&actor->place) != HERE)
		return NULL;
	set_clock(context, worker->now_ns);
	return context;
}

static void judge_brevity(struct worker *worker, struct actor *actor, double cost_ns)
{
	double brief_ns = (double)worker->side->brief_ns;

	if (!worker->side->brief_ns)
		return;
	actor->is_brief = GLANCE(actor->stats.cost.mean_ns) < brief_ns && !actor->def->concurrent &&
			  actor->def->on_message &&
			  GLANCE(actor->stats.served) >= AVERAGED_REQUESTS;
	worker->timed_turns -= worker->timed_turns > 0;
	if (cost_ns > LONG_TURN_BRIEFS * brief_ns)
		worker->timed_turns = TIMED_TURNS;
}

/* Workers of a concurrent actor may overwrite each other's averages, which only skips a sample. */
static void record(struct worker *worker, struct envelope *envelope, enum group group)
{
	struct actor *actor = worker->held;
	struct actor_stats *stats = &actor->stats;
	double cost_ns = (double)charge(worker, group);
	double latency_ns =
		NT_MAX(cost_ns, (double)(int64_t)(worker->now_ns - envelope->arrived_ns));
	uint64_t served = 1 + atomic_fetch_add_explicit(&stats->served, 1, memory_order_relaxed);
	double weight = served < AVERAGED_REQUESTS ? 1 / (double)served : 1.0 / AVERAGED_REQUESTS;

	nt_moments_fold(&stats->cost, cost_ns, cost_ns * cost_ns, weight);
	nt_moments_fold(&stats->latency, latency_ns, latency_ns * latency_ns, weight);
	RAISE(stats->request_bytes,
	      weight * (message_in(envelope)->len - GLANCE(stats->request_bytes)));
	if (actor->def->object_bytes)
		POST(stats->object_bytes, nt_heap_used_bytes(&actor->heap));
	/* An answer on its way out is no request, and would make even work look dispersed. */
	if (group == FCFS && !actor->def->unhurried && !actor->drives) {
		RAISE(worker->stats.requests, 1);
		RAISE(worker->stats.latency_ns, latency_ns);
		RAISE(worker->stats.latency_ns2, latency_ns * latency_ns);
		worker->sampled_ns = actor->is_brief ? latency_ns : worker->sampled_ns;
	}
	worker->stats.messages++;
	judge_brevity(worker, actor, cost_ns);
}

static int blame(const struct actor *actor, int err)
{
	return nt_fail(actor->side->run->error, err, "a handler of %s failed: %s", actor->def->name,
		       strerrordesc_np(-err) ? strerrordesc_np(-err) : "unknown error");
}

static int handle(struct context *context, const struct nt_message *message)
{
	const struct actor *actor = context->actor;
	int err = 0;

	if (GLANCE(actor->is_removed))
		return 0;
	nt_handler_begins(actor);
	if (!message)
		err = actor->def->on_timer ? actor->def->on_timer(&context->self) : 0;
	else if (message->kind == OBJECT)
		err = nt_object_receive(&context->self, message);
	else if (actor->def->on_message)
		err = actor->def->on_message(&context->self, message);
	nt_handler_ends();
	return NT_MIN(err, 0);
}

/* Others may take the next message as soon as this one is out of the mailbox. */
static void share(struct worker *worker, struct actor *actor)
{
	worker->in_hand = mailbox_take(&actor->mailbox);
	worker->holds_claim = false;
	atomic_fetch_add(&actor->running, 1);
	nt_release(actor);
}

static int put_off(struct context *context, struct envelope *envelope, enum group group)
{
	struct actor *actor = context->actor;
	bool has_reply = !actor->def->concurrent && nt_mailbox_prefer_reply(&actor->mailbox);

	if (actor->def->concurrent)
		nt_mailbox_put(&actor->mailbox, envelope);
	if (GLANCE(actor->is_put_off) == has_reply)
		atomic_store(&actor->is_put_off, !has_reply);
	/* An upgrade meanwhile has not counted a message that was out of the mailbox. */
	atomic_fetch_add(&actor->owed, group == FCFS || actor->def->concurrent);
	return has_reply || context->worker->sent.first ? NT_BUSY : NT_IDLE;
}

int nt_turn_finish(struct context *context, struct envelope *envelope, enum group group, int err)
{
	struct actor *actor = context->actor;

	context->worker->in_hand = NULL;
	if (err == -EAGAIN)
		return put_off(context, envelope, group);
	if (GLANCE(actor->is_put_off))
		atomic_store(&actor->is_put_off, false);
	if (!actor->def->concurrent)
		mailbox_take(&actor->mailbox);
	transmit_if_idle(actor);
	record(context->worker, envelope, group);
	nt_message_discard(message_in(envelope));
	return err ? blame(actor, err) : NT_BUSY;
}

static int serve_message(struct context *context, struct envelope *envelope, enum group group)
{
	if (context->actor->def->concurrent)
		share(context->worker, context->actor);
	return nt_turn_finish(context, envelope, group, handle(context, message_in(envelope)));
}

static int serve(struct context *context, enum group group)
{
	struct actor *actor = context->actor;

	/* A timer that is always due takes turns with the messages. */
	actor->ran_timer = atomic_load(&actor->timer_ns) == TIMER_DUE &&
			   !(actor->ran_timer && actor->mailbox.oldest.first);
	if (!actor->ran_timer)
		return serve_message(context, actor->mailbox.oldest.first, group);
	atomic_store(&actor->timer_ns, NT_NEVER);
	set_clock(context, actor->due_ns);

	int err = handle(context, NULL);

	charge(context->worker, group);
	return err ? blame(actor, err) : NT_BUSY;
}

static bool has_work(struct actor *actor)
{
	return mailbox_peek(&actor->mailbox) || atomic_load(&actor->timer_ns) == TIMER_DUE;
}

int nt_turn_owed(struct worker *worker, struct actor *actor)
{
	struct context *context = begin(worker, actor);

	if (!context || !is_in(actor, FCFS))
		return NT_IDLE;

	/* Read first: a turn that is counted later may be for a message that is put later. */
	unsigned owed = atomic_load(&actor->owed);
	bool serves = owed && has_work(actor);

	atomic_fetch_sub(&actor->owed, serves ? 1 : owed);
	return serves ? serve(context, FCFS) : NT_IDLE;
}

int nt_turn_drr(struct worker *worker, struct actor *actor)
{
	struct context *context = begin(worker, actor);

	return context && is_in(actor, DRR) && has_work(actor) ? serve(context, DRR) : NT_IDLE;
}

/* An actor that is done is polled no more, but still gets its messages and packets. */
static int call_poll(struct context *context)
{
	struct actor *actor = context->actor;

	if (!actor->def->poll || actor->is_done)
		return NT_IDLE;
	nt_handler_begins(actor);

	int progress = actor->def->poll(&context->self);

	nt_handler_ends();
	if (progress != NT_DONE)
		return progress;
	actor->is_done = true;
	if (actor->def->ends_run && atomic_fetch_sub(&actor->side->run_enders, 1) == 1)
		nt_wake_workers(actor->side->fabric);
	return NT_BUSY;
}

int nt_turn_poll(struct worker *worker, struct actor *actor)
{
	struct context *context = begin(worker, actor);

	if (!context)
		return NT_IDLE;
	if (GLANCE(actor->is_removed))
		return NT_IDLE;

	int progress = actor->port ? nt_actor_port_receive(context) : NT_IDLE;

	if (progress >= 0)
		progress = merge(progress, call_poll(context));
	if (actor->port)
		progress = merge(progress, nt_actor_port_transmit(actor));
	for (unsigned i = 0; i < actor->accel_count; i++)
		progress = merge(progress, nt_accel_step(actor->accels[i]));
	progress = merge(progress, worker->sent.first ? NT_BUSY : NT_IDLE);
	if (progress == NT_BUSY)
		charge(worker, FCFS);
	else if (nt_is_simulated(worker->side->fabric))
		worker->now_ns = nt_now_ns(worker->side->fabric);
	return progress;
}

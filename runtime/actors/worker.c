/* A worker's round: the run queues for a while, and then a poll of each of its drivers. */
#include "side.h"

/* A step ends with the turn that passes this, so that other cores soon see what it did. */
#define SHARED_STEP_NS NT_US
#define LONE_STEP_NS (20 * NT_US)

/* The queues get this much between polls, or a flood of packets would leave them no time. */
#define QUEUE_TURNS 256
#define QUEUE_NS (20 * NT_US)

static bool is_fcfs(const struct worker *worker)
{
	return worker->index < fcfs_cores(worker->side);
}

/* Without a group of their own, the actors in DRR take turns with the FCFS queue. */
static bool serves_drr(const struct worker *worker)
{
	const struct side *side = worker->side;

	return GLANCE(side->drr_actors) && (!GLANCE(side->drr_cores) || !is_fcfs(worker));
}

static struct actor *next_ordinary(struct worker *worker)
{
	struct side *side = worker->side;
	struct actor *actor = worker->again;

	worker->again = NULL;
	worker->has_served_any |= !actor || !actor->drives;
	if (actor || (is_fcfs(worker) && (actor = nt_ticket_take(side, side->reminders))))
		return actor;
	return is_fcfs(worker) || !side->fabric->has_shared_queue
		       ? nt_ticket_take(side, worker->tickets)
		       : NULL;
}

/*
 * Drivers come first, also when the time is up: their messages are answers that wait to leave. But
 * each round has a turn for another actor.
 */
static struct actor *next_in_line(struct worker *worker)
{
	bool is_late = worker->now_ns >= worker->queue_end_ns;
	bool is_overdue =
		!worker->has_served_any && (is_late || worker->queue_turns > QUEUE_TURNS / 2);

	nt_turn_end(worker);
	if (is_overdue && worker->again && worker->again->drives) {
		nt_ticket_remind(worker->again);
		worker->again = NULL;
	}

	struct actor *actor = is_overdue ? next_ordinary(worker) : NULL;

	if (!actor)
		actor = nt_ticket_take(worker->side, worker->side->urgent);
	return actor || is_late ? actor : next_ordinary(worker);
}

static void note(struct worker *worker, int progress)
{
	worker->has_found_work |= progress == NT_BUSY;
	worker->err = progress < 0 && !worker->err ? progress : worker->err;
}

static bool must_pause(const struct worker *worker)
{
	return worker->err || worker->now_ns >= worker->step_end_ns;
}

/* Each part of a round returns whether it got to its end in this step. */
static bool serve_queues(struct worker *worker)
{
	struct actor *actor;

	if (!worker->queue_turns)
		worker->queue_end_ns = worker->now_ns + QUEUE_NS;
	while (worker->queue_turns++ < QUEUE_TURNS && (actor = next_in_line(worker))) {
		note(worker, merge(NT_BUSY, nt_turn_owed(worker, actor)));
		/* The round's last turn is left for an actor that drivers have kept waiting. */
		if (actor->is_brief && !worker->timed_turns && !must_pause(worker) &&
		    worker->queue_turns < QUEUE_TURNS)
			note(worker, nt_streak(worker, QUEUE_TURNS - 1 - worker->queue_turns));
		if (must_pause(worker))
			return false;
	}
	return true;
}

static bool is_neglected(const struct worker *worker, const struct actor *driver)
{
	const struct worker *poller = &worker->side->workers[GLANCE(driver->poller)];

	return poller == worker || GLANCE(poller->is_busy) || !is_fcfs(poller);
}

/* An idle worker also polls for those that are busy. */
static bool polls(const struct worker *worker, const struct actor *driver, unsigned place)
{
	if (driver->def->worker)
		return driver->def->worker == worker->index + 1;
	return is_fcfs(worker) && (place % fcfs_cores(worker->side) == worker->index ||
				   (!worker->has_found_work && is_neglected(worker, driver)));
}

static bool poll_drivers(struct worker *worker)
{
	const struct side *side = worker->side;

	while (worker->next_poll < side->driver_count) {
		struct actor *driver = side->drivers[worker->next_poll];

		if (!polls(worker, driver, worker->next_poll++))
			continue;
		note(worker, nt_turn_poll(worker, driver));
		if (must_pause(worker))
			return false;
	}
	return true;
}

/* Each gets one try in a round. */
static bool retry_put_off(struct worker *worker)
{
	struct side *side = worker->side;
	unsigned id;

	while ((id = nt_actor_set_take(&side->put_off, worker->next_retry)) < ALL_ACTORS) {
		worker->next_retry = id + 1;
		note(worker, nt_turn_owed(worker, &side->actors[id]));
		if (must_pause(worker))
			return false;
	}
	return true;
}

/* A long turn may follow, which nothing should wait for that another worker could do. */
static bool serve_drr(struct worker *worker)
{
	nt_turn_end(worker);
	if (worker->again && worker->side->worker_count > 1) {
		nt_ticket_remind(worker->again);
		worker->again = NULL;
	}
	if (serves_drr(worker))
		note(worker, nt_drr_serve(worker));
	return true;
}

static bool steal(struct worker *worker)
{
	bool may = !worker->has_found_work && worker->side->worker_count > 1;
	struct actor *actor = may ? nt_ticket_steal(worker) : NULL;

	if (actor)
		note(worker, merge(NT_BUSY, nt_turn_owed(worker, actor)));
	return true;
}

static bool (*const round_parts[])(struct worker *worker) = {
	retry_put_off, serve_queues, serve_drr, steal, poll_drivers,
};

static int end_round(struct worker *worker)
{
	const struct side *side = worker->side;

	nt_turn_end(worker);

	bool was_busy = worker->has_found_work || worker->again;

	worker->part = worker->next_retry = worker->queue_turns = worker->next_poll = 0;
	worker->has_found_work = worker->has_served_any = false;
	if (side->is_finite && worker->index == 0 && !atomic_load(&side->run_enders))
		return NT_DONE;
	if (!was_busy)
		nt_stand_by(side->fabric, POOL_FCFS | (is_fcfs(worker) ? NT_POOL_DEVICES : 0) |
						  (serves_drr(worker) ? POOL_DRR : 0));
	return was_busy;
}

int nt_actor_worker_step(void *arg)
{
	struct worker *worker = arg;
	struct side *side = worker->side;

	worker->now_ns = nt_now_ns(side->fabric);
	worker->step_end_ns =
		worker->now_ns + (side->worker_count > 1 ? SHARED_STEP_NS : LONE_STEP_NS);
	nt_turn_end(worker);
	while (worker->part < NT_COUNT(round_parts) && !must_pause(worker) &&
	       round_parts[worker->part](worker))
		worker->part++;

	/* Work may come meanwhile for a part that is over, so another round must follow. */
	worker->has_found_work |= must_pause(worker);

	int progress = must_pause(worker) ? NT_BUSY : end_round(worker);

	if (GLANCE(worker->is_busy) != (progress == NT_BUSY))
		POST(worker->is_busy, progress == NT_BUSY);
	return merge(progress, worker->err);
}

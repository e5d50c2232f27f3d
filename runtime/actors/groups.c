/* Which actors and cores are in the DRR group (iPipe 3.2.2 and 3.2.4). */
#include <math.h>

#include "manager.h"

/* After a change, the averages get this long to show its effect. */
#define SETTLE_NS NT_MS

/* With this many, a long tail is not for want of cores. */
#define AMPLE_IDLE_CORES 2

/* An actor whose long requests are rare looks harmless between them. */
#define MIN_STAY_NS (20 * NT_MS)

/*
 * DRR protects short requests from long ones. So an actor belongs there only while this share of
 * the requests is for actors with a dispersion under its own by that factor.
 */
static const struct contrast {
	double share, factor;
} to_enter = {0.25, 2}, to_stay = {0.1, 1.5};

/* Of its execution time: with the queueing, its victims would look as dispersed as it does. */
static double dispersion_ns(const struct actor *actor)
{
	return nt_moments_tail_ns(&actor->stats.cost);
}

static bool is_known(const struct actor *actor)
{
	return is_schedulable(actor) && GLANCE(actor->stats.served) >= MIN_SERVED;
}

static bool stands_out(const struct side *side, const struct actor *suspect,
		       const struct contrast *contrast)
{
	double limit_ns = dispersion_ns(suspect) / contrast->factor, below = 0, all = 0;

	for (const struct actor *actor = side->actors; actor < side->actors + side->app_actor_count;
	     actor++) {
		if (!is_known(actor) || (GLANCE(actor->in_drr) && actor != suspect))
			continue;
		all += rate_per_ns(actor);
		below += dispersion_ns(actor) < limit_ns ? rate_per_ns(actor) : 0;
	}
	return below > contrast->share * all;
}

/* The most dispersed of the FCFS group, or the least of the DRR group. It may not be known yet. */
static struct actor *nearest_to_other(struct side *side, enum group group)
{
	struct actor *found = NULL;

	for (struct actor *actor = side->actors; actor < side->actors + side->app_actor_count;
	     actor++)
		if (is_schedulable(actor) && GLANCE(actor->in_drr) == (group == DRR) &&
		    (!found || (dispersion_ns(actor) < dispersion_ns(found)) == (group == DRR)))
			found = actor;
	return found;
}

/* The actor takes its load along, and so its share of the cores. */
static void regroup(struct manager *manager, struct actor *actor, enum group group)
{
	struct side *side = actor->side;
	enum group former = group == DRR ? FCFS : DRR;
	unsigned members = GLANCE(side->drr_actors) + (group == DRR ? 1 : -1U);
	double load = fmin(load_of(actor), GLANCE(manager->cores[former]));

	RAISE(manager->cores[former], -load);
	RAISE(manager->cores[group], load);

	double all = fmax(GLANCE(manager->cores[FCFS]) + GLANCE(manager->cores[DRR]), 1e-9);
	double fair = side->worker_count * GLANCE(manager->cores[DRR]) / all;
	double cores = fmin(fmax(round(fair), 1), side->worker_count - 1);

	POST(actor->drr_round, GLANCE(side->drr_round));
	atomic_store(&side->drr_actors, members);
	atomic_store(&side->drr_cores, members ? (unsigned)cores : 0);
	atomic_store(&actor->in_drr, group == DRR);
	nt_tickets_renew(actor);
}

static bool downgrade(struct manager *manager, double tail_ns)
{
	struct side *side = manager->side;
	struct actor *actor = tail_ns > side->tuning->tail_thresh_us * NT_US
				      ? nearest_to_other(side, FCFS)
				      : NULL;

	if (!actor || !is_known(actor) || !stands_out(side, actor, &to_enter))
		return false;
	regroup(manager, actor, DRR);
	/* Or its share of the tail would count against the next actor. */
	manager->remembered = (struct latency_sums){0};
	manager->downgraded_ns = manager->ticked_ns;
	RAISE(manager->downgrades, 1);
	return true;
}

/* The tail is low because that actor is away, so its own must be low too, or it would swing. */
static bool upgrade(struct manager *manager, double tail_ns)
{
	struct side *side = manager->side;
	double low_ns = relaxed(side, side->tuning->tail_thresh_us * NT_US);
	struct actor *actor = nearest_to_other(side, DRR);

	if (!actor || manager->ticked_ns < manager->downgraded_ns + MIN_STAY_NS ||
	    (NT_MAX(tail_ns, dispersion_ns(actor)) >= low_ns && stands_out(side, actor, &to_stay)))
		return false;
	regroup(manager, actor, FCFS);
	RAISE(manager->upgrades, 1);
	return true;
}

static bool move_core(struct manager *manager, double tail_ns)
{
	struct side *side = manager->side;
	const double share = side->tuning->busy_share;
	const double tail_thresh_ns = side->tuning->tail_thresh_us * NT_US;
	const unsigned cores[GROUPS] = {fcfs_cores(side), GLANCE(side->drr_cores)};
	const double loads[GROUPS] = {GLANCE(manager->cores[FCFS]), GLANCE(manager->cores[DRR])};
	const double idle_cores = cores[FCFS] - loads[FCFS];
	bool is_full[GROUPS], can_spare[GROUPS];

	for (int group = 0; group < GROUPS; group++) {
		is_full[group] = loads[group] >= share * cores[group];
		can_spare[group] = cores[group] > 1 && loads[group] < share * (cores[group] - 1);
	}
	is_full[FCFS] |= tail_ns > tail_thresh_ns && idle_cores < AMPLE_IDLE_CORES;
	/* Cores that FCFS does not need must not idle beside a queue of long requests. */
	is_full[DRR] |=
		(tail_ns < relaxed(side, tail_thresh_ns) || idle_cores > AMPLE_IDLE_CORES + 1) &&
		loads[FCFS] * cores[DRR] < loads[DRR] * (cores[FCFS] - 1);
	if (cores[DRR] && is_full[DRR] && can_spare[FCFS])
		atomic_store(&side->drr_cores, cores[DRR] + 1);
	else if (is_full[FCFS] && can_spare[DRR])
		atomic_store(&side->drr_cores, cores[DRR] - 1);
	else
		return false;
	RAISE(manager->core_moves, 1);
	return true;
}

void nt_groups_adjust(struct manager *manager)
{
	struct side *side = manager->side;
	double tail_ns = nt_moments_tail_ns(&manager->fcfs);

	/* One that has left the side, or is no more, must not keep cores. */
	for (struct actor *actor = side->actors; actor < side->actors + side->app_actor_count;
	     actor++)
		if (GLANCE(actor->in_drr) && !is_schedulable(actor))
			regroup(manager, actor, FCFS);
	if (manager->ticked_ns < manager->regroup_after_ns)
		return;

	bool changed = downgrade(manager, tail_ns) || upgrade(manager, tail_ns);

	if (move_core(manager, tail_ns) || changed) {
		manager->regroup_after_ns = manager->ticked_ns + SETTLE_NS;
		nt_wake_workers(side->fabric);
	}
}

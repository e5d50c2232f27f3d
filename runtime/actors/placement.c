/* When the soc pushes an actor to the host, and when it asks for one back (iPipe 3.2.5). */
#include <string.h>

#include "bridge.h"
#include "manager.h"

/* A mean that is high for fewer ticks is a hiccup, and no queue. */
#define SLOW_TICKS 5
#define SETTLE_NS (5 * NT_MS)

/* Each push that soon follows another doubles the wait before a pull, so that nothing swings. */
#define MIN_BACKOFF_NS (10 * NT_MS)
#define MAX_BACKOFF_NS (10 * NT_S)
#define SOON_BACKOFFS 8

static struct migration *migration_of(const struct side *side)
{
	return &((struct bridge *)state_of(side->bridge))->migration;
}

static int find_forced(struct manager *manager, struct nt_run *run)
{
	struct side *side = manager->side;
	const char *name = nt_run_text(run, "move");

	for (unsigned id = 0; name && id < side->app_actor_count; id++)
		if (side->actors[id].def->movable &&
		    strcmp(side->actors[id].def->name, name) == 0) {
			manager->placement.forced = &side->actors[id];
			return 0;
		}
	return name ? nt_fail(run->error, -EINVAL, "no movable actor is called %s", name) : 0;
}

int nt_placement_open(struct manager *manager, struct nt_run *run)
{
	int choice = nt_run_choice(run, "placement", (const char *[]){"dynamic", "static", NULL});

	if (choice < 0 || run->role != NT_SOC || !manager->side->moves_actors)
		return NT_MIN(choice, 0);
	manager->placement = (struct placement){
		.is_dynamic = choice == 0,
		.pull_backoff_ns = MIN_BACKOFF_NS,
		.force_every_ns = nt_run_number_or(run, "move_every_us", 1, UINT32_MAX, 0) * NT_US,
		.forced_left = nt_run_number_or(run, "moves", 0, UINT32_MAX, UINT64_MAX),
		.rng = {run->seed + manager->side->server},
	};
	return find_forced(manager, run);
}

static void ask(struct manager *manager, struct wish wish)
{
	manager->placement.is_moving = true;
	nt_migration_ask(migration_of(manager->side), wish);
}

static bool force(struct manager *manager)
{
	struct placement *placement = &manager->placement;
	struct side *side = manager->side;
	struct actor *actor = placement->forced;

	if (!placement->force_every_ns || !placement->forced_left ||
	    manager->ticked_ns <
		    NT_MAX(placement->moved_ns, manager->started_ns) + placement->force_every_ns)
		return false;
	while (!actor || !actor->def->movable)
		actor = &side->actors[nt_rng_below(&placement->rng, side->app_actor_count)];
	placement->forced_left--;
	ask(manager, (struct wish){.actor = actor->id});
	return true;
}

/* One of the DRR group whose mailbox is too long, or else the heaviest of an FCFS that lags. */
static struct actor *burden(struct manager *manager)
{
	struct side *side = manager->side;
	bool lags = manager->slow_ticks >= SLOW_TICKS &&
		    GLANCE(manager->fcfs.mean_ns) > side->tuning->mean_thresh_us * NT_US;
	struct actor *heaviest = NULL;

	for (struct actor *actor = side->actors; actor < side->actors + side->app_actor_count;
	     actor++) {
		if (!actor->def->movable || !is_schedulable(actor))
			continue;
		if (GLANCE(actor->in_drr) &&
		    mailbox_len(&actor->mailbox) > side->tuning->mailbox_thresh)
			return actor;
		if (lags && load_of(actor) > (heaviest ? load_of(heaviest) : 0))
			heaviest = actor;
	}
	return heaviest;
}

static void push(struct manager *manager, const struct actor *actor)
{
	struct placement *placement = &manager->placement;
	bool is_soon = placement->has_pulled && manager->ticked_ns - placement->pushed_ns <
							SOON_BACKOFFS * placement->pull_backoff_ns;

	if (placement->has_pulled)
		placement->pull_backoff_ns =
			is_soon ? NT_MIN(2 * placement->pull_backoff_ns, MAX_BACKOFF_NS)
				: MIN_BACKOFF_NS;
	placement->has_pulled = false;
	placement->pushed_ns = manager->ticked_ns;
	ask(manager, (struct wish){.actor = actor->id});
}

static bool has_any_away(const struct side *side)
{
	for (unsigned id = 0; id < side->app_actor_count; id++)
		if (side->actors[id].def->movable && GLANCE(side->actors[id].place) == AWAY)
			return true;
	return false;
}

/* Only the host knows the rates of its actors, so it is told what the soc has room for. */
static void pull(struct manager *manager)
{
	const struct side *side = manager->side;
	double low_ns = relaxed(side, side->tuning->mean_thresh_us * NT_US);
	double spare_cores = relaxed(side, side->tuning->busy_share * side->worker_count) -
			     GLANCE(manager->cores[FCFS]) - GLANCE(manager->cores[DRR]);

	if (GLANCE(manager->fcfs.mean_ns) >= low_ns || spare_cores <= 0 || !has_any_away(side))
		return;
	manager->placement.has_pulled = true;
	ask(manager, (struct wish){ANY_ACTOR, spare_cores});
}

struct actor *nt_placement_offer(struct side *side, double spare_cores)
{
	struct actor *lightest = NULL;
	double least_cores = spare_cores;

	for (struct actor *actor = side->actors; actor < side->actors + side->app_actor_count;
	     actor++) {
		double on_soc_ns = GLANCE(actor->stats.soc_cost_ns);
		double cores = rate_per_ns(actor) *
			       (on_soc_ns > 0 ? on_soc_ns : GLANCE(actor->stats.cost.mean_ns));
		bool fits_a_core = actor->def->concurrent || cores < relaxed(side, 1);

		if (actor->def->movable && is_schedulable(actor) && fits_a_core &&
		    cores < least_cores) {
			lightest = actor;
			least_cores = cores;
		}
	}
	return lightest;
}

void nt_placement_adjust(struct manager *manager)
{
	struct placement *placement = &manager->placement;
	uint64_t now_ns = manager->ticked_ns;

	if (placement->is_moving) {
		if (nt_migration_is_asked(migration_of(manager->side)))
			return;
		placement->is_moving = false;
		placement->moved_ns = now_ns;
		manager->slow_ticks = 0;
	}
	if (force(manager) || !placement->is_dynamic || now_ns < placement->moved_ns + SETTLE_NS)
		return;

	const struct actor *actor = burden(manager);

	if (actor)
		push(manager, actor);
	else if (now_ns >= placement->moved_ns + placement->pull_backoff_ns)
		pull(manager);
}

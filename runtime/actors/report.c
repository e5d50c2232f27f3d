/* A side's figures after the run. */
#include "bridge.h"

/* Between its last note and the answer, neither side knows for sure that it has the actor. */
static bool is_resident(const struct actor *actor)
{
	const struct side *side = actor->side;
	const struct bridge *bridge = side->bridge ? state_of(side->bridge) : NULL;

	if (actor->place == HELD)
		return bridge && bridge->migration.holds_actor &&
		       bridge->migration.stage != COMMITTED;
	return actor->place == HERE && !actor->is_removed;
}

int nt_side_report(struct nt_run *run, void *arg)
{
	struct side *side = arg;
	int err = 0;

	for (const struct worker *worker = side->workers;
	     worker < side->workers + side->worker_count; worker++) {
		nt_run_metric(run, "messages", (double)worker->stats.messages);
		if (side->brief_ns)
			nt_run_metric(run, "messages_in_streaks", (double)worker->stats.in_streaks);
		nt_run_metric(run, "steals", (double)worker->stats.steals);
		nt_run_metric(run, "busy_us",
			      (double)(worker->stats.busy_ns[FCFS] + worker->stats.busy_ns[DRR]) /
				      NT_US);
	}
	for (struct actor *actor = side->actors; !err && actor < side->actors + side->actor_count;
	     actor++) {
		if (actor->id < side->app_actor_count) {
			nt_run_metric(run, "actors", is_resident(actor));
			nt_run_metric(run, "actors_removed", actor->is_removed);
		}
		if (is_resident(actor) && actor->def->report)
			err = actor->def->report(&actor->contexts->self, run);
	}
	return err;
}

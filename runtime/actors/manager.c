#include <math.h>

#include "manager.h"

#define TICK_NS (200 * NT_US)

/* An average forgets in this time, and one of latencies also within this many requests. */
#define MEMORY_NS (2 * NT_MS)
#define MEMORY_REQUESTS 256
#define ACTOR_INSTRUCTIONS 20

static double rise(double *kept, double now)
{
	double before = *kept;

	*kept = now;
	return now - before;
}

/* A tick weighs as much as its requests, and with none left in memory the averages fade. */
static void average_latency(struct manager *manager, double weight)
{
	const struct side *side = manager->side;
	struct latency_sums all = {0}, *kept = &manager->remembered;

	for (unsigned i = 0; i < side->worker_count; i++) {
		all.requests += (double)GLANCE(side->workers[i].stats.requests);
		all.ns += GLANCE(side->workers[i].stats.latency_ns);
		all.ns2 += GLANCE(side->workers[i].stats.latency_ns2);
	}

	double requests = rise(&manager->latency.requests, all.requests);
	double ns = rise(&manager->latency.ns, all.ns), ns2 = rise(&manager->latency.ns2, all.ns2);
	double share = 1 - fmax(weight, requests / (requests + MEMORY_REQUESTS));

	*kept = (struct latency_sums){share * kept->requests + requests, share * kept->ns + ns,
				      share * kept->ns2 + ns2};
	POST(manager->fcfs.mean_ns, kept->ns / fmax(kept->requests, 1));
	POST(manager->fcfs.square_ns2, kept->ns2 / fmax(kept->requests, 1));
	if (requests > 0)
		manager->slow_ticks = ns / requests > side->tuning->mean_thresh_us * NT_US
					      ? manager->slow_ticks + 1
					      : 0;
}

/* It is in no handler, so the watchdog cannot see it. */
static void note_if_stuck(const struct manager *manager, struct actor *actor, double served)
{
	const struct side *side = manager->side;
	uint64_t *since_ns = &actor->stats.stuck_since_ns, limit_ms = side->tuning->watchdog_ms;

	if (served > 0 || !GLANCE(actor->is_put_off)) {
		*since_ns = 0;
	} else if (!*since_ns) {
		*since_ns = manager->ticked_ns;
	} else if (*since_ns != NT_NEVER && manager->ticked_ns - *since_ns > limit_ms * NT_MS) {
		nt_run_announce(side->run,
				"the actor %s has put off one message for %llu ms; do actors wait "
				"for each other?",
				actor->def->name, (unsigned long long)limit_ms);
		*since_ns = NT_NEVER;
	}
}

static void average_loads(struct manager *manager, double elapsed_ns, double weight)
{
	struct side *side = manager->side;

	for (int group = 0; group < GROUPS; group++) {
		double busy_ns = 0;

		for (unsigned i = 0; i < side->worker_count; i++)
			busy_ns += (double)GLANCE(side->workers[i].stats.busy_ns[group]);
		busy_ns = rise(&manager->busy_ns[group], busy_ns);
		RAISE(manager->cores[group],
		      weight * (busy_ns / elapsed_ns - GLANCE(manager->cores[group])));
	}
	for (unsigned id = 0; id < side->app_actor_count; id++) {
		struct actor_stats *stats = &side->actors[id].stats;
		double served = rise(&stats->served_at_tick, (double)GLANCE(stats->served));

		note_if_stuck(manager, &side->actors[id], served);
		RAISE(stats->rate_per_ns,
		      weight * (served / elapsed_ns - GLANCE(stats->rate_per_ns)));
	}
	nt_work(side->fabric, OWN_INSTRUCTIONS, ACTOR_INSTRUCTIONS * side->app_actor_count);
}

static void note_window(struct manager *manager)
{
	uint64_t age_ns = manager->ticked_ns - manager->started_ns;

	if (age_ns < manager->warmup_ns || (age_ns > manager->warmup_ns + manager->window_ns &&
					    manager->last.time_ns > manager->first.time_ns))
		return;
	manager->last.time_ns = manager->ticked_ns;
	manager->last.busy_ns = manager->busy_ns[FCFS] + manager->busy_ns[DRR];
	if (!manager->first.time_ns)
		manager->first = manager->last;
}

static void tick(struct manager *manager, uint64_t now_ns)
{
	double elapsed_ns = (double)(now_ns - manager->ticked_ns);
	double weight = elapsed_ns / (elapsed_ns + MEMORY_NS);

	manager->ticked_ns = now_ns;
	average_latency(manager, weight);
	average_loads(manager, elapsed_ns, weight);
	note_window(manager);
	if (manager->side->policy == HYBRID)
		nt_groups_adjust(manager);
	nt_placement_adjust(manager);
}

static int manage(struct nt_actor *self)
{
	struct manager *manager = self->state;
	struct side *side = manager->side;
	int progress = nt_timers_expire(context_of(self)->worker);
	uint64_t wake_ns = atomic_load(&side->next_timer_ns);

	if (!manager->started_ns)
		manager->started_ns = manager->ticked_ns = self->now_ns;
	if (self->now_ns >= manager->ticked_ns + TICK_NS)
		tick(manager, self->now_ns);
	nt_wake_at(side->fabric, NT_MIN(wake_ns, manager->ticked_ns + TICK_NS));
	return progress;
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	struct manager *manager = self->state;

	manager->side = context_of(self)->actor->side;
	manager->warmup_ns = nt_run_number_or(run, "warmup_us", 0, INT64_MAX / NT_US, 0) * NT_US;
	manager->window_ns = nt_run_number_or(run, "window_us", 0, INT64_MAX / NT_US, 0) * NT_US;
	return nt_placement_open(manager, run);
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	const struct manager *manager = self->state;

	if (manager->last.time_ns > manager->first.time_ns)
		nt_run_metric(run, "busy_cores",
			      (manager->last.busy_ns - manager->first.busy_ns) /
				      (double)(manager->last.time_ns - manager->first.time_ns));
	nt_run_metric(run, "downgrades", (double)manager->downgrades);
	nt_run_metric(run, "upgrades", (double)manager->upgrades);
	nt_run_metric(run, "core_moves", (double)manager->core_moves);
	nt_run_metric(run, "drr_cores", manager->side->drr_cores);
	return 0;
}

const struct nt_actor_def nt_manager_actor = {
	.name = "manager",
	.state_bytes = sizeof(struct manager),
	.init = init,
	.poll = manage,
	.report = report,
	.vital = true,
	.unhurried = true,
};

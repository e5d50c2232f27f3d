/* Builds a node's side of an app. */
#include <string.h>

#include <nictune/object.h>

#include "../fabric/posix/watch.h"
#include "bridge.h"

int nt_run_choice(struct nt_run *run, const char *name, const char *const *choices)
{
	const char *text = nt_run_text(run, name);

	for (int i = 0; choices[i]; i++)
		if (!text || strcmp(text, choices[i]) == 0)
			return i;
	return nt_fail(run->error, -EINVAL, "there is no %s %s", name, text);
}

#define BRIEF_NS 500

static bool drives(const struct nt_actor_def *def)
{
	return def->on_packet || def->on_burst || def->poll;
}

static const char *flaw_of(const struct nt_actor_def *def)
{
	if (!def->name || !def->name[0])
		return "has no name";
	if ((unsigned)def->side >= NT_ROLES)
		return "has no valid side";
	if (def->object_bytes > NT_MAX_REGION_BYTES || def->state_bytes > NT_MAX_REGION_BYTES)
		return "asks for more than 4 GiB";
	if (def->movable && (drives(def) || def->side == NT_CLIENT))
		return "is movable, so it must start on NT_SOC or NT_HOST, and have no `poll` or "
		       "port";
	if (def->concurrent && (drives(def) || def->object_bytes || def->on_timer))
		return "is concurrent, so it can have no objects, timer, `poll` or port";
	return def->ends_run && !def->poll ? "ends the run, which needs `poll`" : NULL;
}

static int check_table(struct nt_run *run, const struct nt_actor_def *defs, unsigned count)
{
	if (count > NT_MAX_ACTORS)
		return nt_fail(run->error, -EINVAL, "an app has at most %d actors", NT_MAX_ACTORS);
	for (unsigned id = 0; id < count; id++)
		if (flaw_of(&defs[id]))
			return nt_fail(run->error, -EINVAL, "actor %u, %s, %s", id,
				       defs[id].name ? defs[id].name : "unnamed",
				       flaw_of(&defs[id]));
	return 0;
}

static struct actor *add_actor(struct side *side, const struct nt_actor_def *def, enum nt_role home)
{
	struct actor *actor = &side->actors[side->actor_count];
	enum nt_role role = side->run->role;

	home = home == NT_SOC ? nt_run_front(side->run) : home;
	actor->def = def;
	actor->side = side;
	actor->id = side->actor_count++;
	actor->drives = drives(def);
	actor->claim = &actor->own_claim;
	actor->timer_ns = NT_NEVER;
	actor->place = home == role ? HERE : home == NT_CLIENT || role == NT_CLIENT ? ABSENT : AWAY;
	nt_heap_size(&actor->heap, def->state_bytes, def->object_bytes);
	return actor;
}

static bool has_any(const struct side *side, enum place place)
{
	for (unsigned id = 0; id < side->actor_count; id++)
		if (side->actors[id].place == place)
			return true;
	return false;
}

/* Returns false if this node has nothing to do. */
static bool list_actors(struct side *side, const struct nt_actor_def *defs, unsigned count)
{
	struct nt_run *run = side->run;
	bool has_both = run->role != NT_CLIENT && nt_run_front(run) == NT_SOC;

	for (unsigned id = 0; id < count; id++) {
		add_actor(side, &defs[id], defs[id].side);
		side->moves_actors |= has_both && defs[id].movable;
	}
	side->app_actor_count = count;
	for (unsigned lane = 0; side->servers > 1 && lane < side->lanes; lane++)
		add_actor(side, &nt_courier_actor, NT_SOC);
	if (!has_any(side, HERE) && !side->moves_actors)
		return false;

	bool is_bridged = has_any(side, AWAY) || side->moves_actors;

	side->manager = add_actor(side, &nt_manager_actor, run->role);
	side->bridge = is_bridged ? add_actor(side, &nt_bridge_actor, run->role) : NULL;
	return true;
}

static int open_context(struct nt_run *run, struct actor *actor, struct context *context)
{
	const struct side *side = actor->side;

	context->actor = actor;
	context->pool.is_alone = has_lone_worker(side);
	context->self = (struct nt_actor){
		actor->heap.memory,	NULL,	   actor->def->arg, run->fabric,   &run->tuning,
		nt_now_ns(run->fabric), actor->id, side->server,    side->servers,
	};

	int err = actor == side->manager ? 0 : nt_pool_open(run, &context->pool, actor->id);

	return err || !actor->def->attach ? err : actor->def->attach(&context->self, run);
}

static int open_actor(struct nt_run *run, struct actor *actor)
{
	const struct nt_actor_def *def = actor->def;
	struct heap *heap = &actor->heap;
	unsigned contexts = def->concurrent ? actor->side->worker_count : 1;

	heap->memory = def->memory ? def->memory : nt_run_alloc(run, NT_MEMORY_SPARSE, heap->bytes);
	actor->contexts = nt_alloc_staggered(run, NT_MEMORY_PLAIN,
					     contexts * sizeof(struct context), actor->id);
	if (def->movable)
		heap->changed = nt_run_alloc(run, NT_MEMORY_PLAIN,
					     heap_changed_words(heap) * sizeof(uint64_t));
	if (!heap->memory || !actor->contexts || (def->movable && !heap->changed))
		return -ENOMEM;

	/* The clients' ports lead to the first server. */
	int err = (def->on_packet || def->on_burst) && !run->index ? nt_actor_port_open(run, actor)
								   : 0;

	for (unsigned i = 0; !err && i < contexts; i++)
		err = open_context(run, actor, &actor->contexts[i]);
	if (!err && def->init && actor->place == HERE)
		err = def->init(&actor->contexts->self, run);
	return err;
}

int nt_actor_accel(struct nt_actor *self, struct nt_run *run, const struct nt_queue_conf *conf,
		   struct nt_accel **out)
{
	struct actor *actor = context_of(self)->actor, *bridge = actor->side->bridge;

	if (actor->def->movable || actor->def->concurrent || actor->accel_count == MAX_ACCELS)
		return nt_fail(run->error, -EINVAL,
			       "%s is movable or concurrent, or has %d accelerators already",
			       actor->def->name, MAX_ACCELS);
	actor->drives = true;
	/* The channel holds the DMA device, so the actor shares its queue, and takes turns with it.
	 */
	if (nt_opcode_is_dma(conf->code) && bridge && run->role == NT_SOC) {
		actor->claim = bridge->claim;
		*out = ((struct bridge *)state_of(bridge))->dma;
		return 0;
	}

	int err = nt_run_accel(run, conf, out);

	if (!err)
		actor->accels[actor->accel_count++] = *out;
	return err;
}

/* The shared DMA queue is older than the buffers that it uses, and must stop before they go. */
static void halt_shared_dma(void *arg)
{
	const struct bridge *bridge = arg;

	if (bridge->dma)
		nt_accel_halt(bridge->dma);
}

static int open_actors(struct side *side)
{
	struct nt_run *run = side->run;
	int err = side->bridge ? open_actor(run, side->bridge) : 0;

	for (struct actor *actor = side->actors; !err && actor < side->actors + side->actor_count;
	     actor++) {
		bool may_come = actor->def->movable && side->moves_actors;

		if (actor != side->bridge && (actor->place == HERE || may_come))
			err = open_actor(run, actor);
		if (!err && actor->place == HERE && actor->def->worker > side->worker_count)
			err = nt_fail(run->error, -EINVAL, "%s needs worker %u, and there are %u",
				      actor->def->name, actor->def->worker, side->worker_count);
		if (actor->place == HERE && actor->drives)
			side->drivers[side->driver_count++] = actor;
		side->run_enders += actor->place == HERE && actor->def->ends_run;
		actor->in_drr = side->policy == ONLY_DRR && !actor->drives;
		side->drr_actors += actor->in_drr;
	}
	side->is_finite = side->run_enders > 0;
	return err || !side->bridge ? err
				    : nt_run_defer(run, halt_shared_dma, state_of(side->bridge));
}

static int add_workers(struct side *side)
{
	int err = nt_tickets_open(side);

	for (unsigned i = 0; !err && i < side->worker_count; i++) {
		side->workers[i].side = side;
		side->workers[i].index = i;
		err = nt_run_worker(side->run, nt_watched_step, &side->workers[i],
				    side->is_finite && i == 0);
	}
	return err;
}

int nt_actors_prepare(struct nt_run *run, const struct nt_actor_def *defs, unsigned count)
{
	int policy =
		nt_run_choice(run, "scheduler", (const char *[]){"hybrid", "fcfs", "drr", NULL});
	int err = policy < 0 ? policy : check_table(run, defs, count);
	struct side *side = err ? NULL : nt_run_alloc(run, NT_MEMORY_SPARSE, sizeof(*side));

	if (!side)
		return err ? err : -ENOMEM;
	side->run = run;
	side->fabric = run->fabric;
	side->tuning = &run->tuning;
	side->policy = policy;
	/* Without a lane, its actors know of no other server. */
	side->lanes = (unsigned)nt_run_number_or(run, "lanes", 0, MAX_LANES, 1);
	side->server = side->lanes ? nt_run_server(run) : 0;
	side->servers = side->lanes ? nt_run_servers(run) : 1;
	side->next_timer_ns = NT_NEVER;
	if (!list_actors(side, defs, count))
		return 0;
	side->worker_count = nt_run_threads(run);
	/* A simulation's clock costs nothing to read. */
	if (has_lone_worker(side))
		side->brief_ns = nt_run_number_or(run, "brief_ns", 0, NT_S,
						  nt_is_simulated(run->fabric) ? 0 : BRIEF_NS);
	nt_watch_catch_signals();
	err = open_actors(side);
	if (!err)
		err = add_workers(side);
	if (!err)
		err = nt_telemetry_offer(side);
	return err ? err : nt_run_on_finish(run, nt_side_report, side);
}

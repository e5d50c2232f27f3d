/*
 * Makes a node's actors from its task. A pool's process has one app, a `door` for the controller,
 * and every replica that its card could run. A job has the replicas of its `plans`, and may have
 * several `apps`, each of which the client with that number feeds.
 */
#include <stdio.h>
#include <string.h>

#include "../node/run.h"
#include "door.h"
#include "entry.h"
#include "peek.h"
#include "replica.h"

#define DEFAULT_STATE_MIB 256
#define SPARE_SHARES 4 /* of a replica's memory, for the backups of a stage */
#define MAX_APPS 16

struct cast {
	struct nt_actor_def defs[NT_MAX_ACTORS];
	unsigned count;
};

static int add_actor(struct nt_run *run, struct cast *cast, struct nt_actor_def def, void *arg)
{
	if (cast->count == NT_MAX_ACTORS)
		return nt_fail(run->error, -ENOSPC, "a card has at most %d replicas",
			       NT_MAX_ACTORS - 1);
	def.arg = arg;
	cast->defs[cast->count++] = def;
	return 0;
}

static int add_replica(struct nt_run *run, struct cast *cast, struct pool_app *app, unsigned core,
		       unsigned stage)
{
	struct pool_replica *replica = nt_run_alloc(run, NT_MEMORY_SPARSE, sizeof(*replica));
	uint64_t mib = nt_run_number_or(run, "state_mib", 1, 4096, DEFAULT_STATE_MIB);
	struct nt_actor_def def = pool_replica_actor;

	if (!replica)
		return -ENOMEM;
	replica->app = app;
	replica->stage = &app->pipeline.stages[stage];
	replica->place = (struct pool_hop){(uint8_t)app->wire.self, (uint8_t)core, (uint8_t)stage};
	replica->self =
		(struct nt_replica){NULL, app->pipeline.arg, run->fabric,
				    app->is_lone ? 0 : app->wire.self * NT_MAX_CORES + core, NULL};
	def.name = replica->stage->name;
	def.worker = replica_worker(replica) + 1;
	if (pool_has_states(replica->stage))
		def.object_bytes = NT_MIN(mib * NT_MIB * (core == POOL_SPARE ? SPARE_SHARES : 1),
					  NT_MAX_REGION_BYTES);

	int err = add_actor(run, cast, def, replica);

	if (!err)
		app->replicas[core][stage] = app->listed[app->replica_count++] = replica;
	return err;
}

static bool is_planned(const struct pool_app *app, unsigned core, unsigned stage)
{
	json_t *plan, *place;
	size_t i, k;

	json_array_foreach (app->plans, i, plan)
		json_array_foreach (json_array_get(json_object_get(plan, "stages"), stage), k,
				    place)
			if (json_integer_value(json_array_get(place, 0)) == app->wire.self &&
			    json_integer_value(json_array_get(place, 1)) == core)
				return true;
	return false;
}

static bool has_engine(struct nt_run *run, enum nt_opcode code)
{
	json_t *name;
	size_t i;

	json_array_foreach (nt_run_json(run, "engines"), i, name)
		if (nt_opcode_parse(json_string_value(name)) == (int)code)
			return true;
	return !code;
}

static bool is_needed(struct nt_run *run, const struct pool_app *app, unsigned core, unsigned index)
{
	const struct nt_stage *stage = &app->pipeline.stages[index];

	if (core == POOL_SPARE)
		return app->cards > 1 && pool_has_states(stage);
	if (!app->door)
		return is_planned(app, core, index);
	return core > 0 && core < nt_run_threads(run) && has_engine(run, stage->engine);
}

static int prepare_card(struct nt_run *run, struct cast *cast, struct pool_app *app)
{
	json_t *cut = json_array_get(nt_run_json(run, "cuts_us"), app->wire.self);

	app->cut_ns = (uint64_t)json_integer_value(json_array_get(cut, 0)) * NT_US;
	app->heal_ns = (uint64_t)json_integer_value(json_array_get(cut, 1)) * NT_US;
	app->orchestrator_id = cast->count;

	int err = add_actor(run, cast, pool_orchestrator_actor, app);

	for (unsigned core = 0; core <= POOL_SPARE; core++)
		for (unsigned stage = 0; !err && stage < app->stage_count; stage++)
			if (is_needed(run, app, core, stage))
				err = add_replica(run, cast, app, core, stage);
	return err ? err
		   : peeks_open(app, run, &cast->defs[app->orchestrator_id + 1],
				app->replica_count);
}

static int prepare_entry(struct nt_run *run, struct cast *cast, struct pool_app *app,
			 pool_traffic_fn open_traffic)
{
	struct pool_entry *entry = app->entry = nt_run_alloc(run, NT_MEMORY_SPARSE, sizeof(*entry));
	int err = entry ? nt_run_defer(run, survey_close, &entry->survey) : -ENOMEM;

	if (err)
		return err;
	entry->app = app;
	/* Cards may still remember an earlier entry's epochs. */
	entry->clock = nt_run_number_or(run, "term", 0, 1 << 23, 0) << 40;
	entry->depth = (uint32_t)nt_run_number_or(run, "depth", 1, POOL_WINDOW, POOL_WINDOW);
	entry->backup_ns = nt_run_number_or(run, "backup_us", 1, 60000000, 100000) * NT_US;
	for (uint32_t i = 0; i < POOL_WINDOW; i++)
		entry->tickets[i].next_free = i + 1;
	err = open_traffic(run, &app->pipeline, &app->traffic);
	if (!err && !app->door)
		err = script_open(app, run);
	return err ? err : add_actor(run, cast, pool_entry_actor, app);
}

static void name_offer(char name[32], unsigned number, unsigned member)
{
	snprintf(name, 32, "pool%u.%u", number, member);
}

static int meet_others(struct nt_run *run, void *arg)
{
	const struct pool_app *app = arg;
	char name[32];
	int err = 0;

	for (unsigned member = 0; !err && member <= app->cards; member++) {
		name_offer(name, app->number, member);

		const char *address = json_string_value(nt_offered(run->fabric, name));

		if (!address)
			err = nt_fail(run->error, -EINVAL, "the job lacks a card or a client");
		else if (member != app->wire.self)
			err = app->wire.mesh->introduce(app->wire.mesh, member, address);
	}
	return err;
}

static int join(struct nt_run *run, struct pool_app *app)
{
	unsigned self = run->role == NT_CLIENT ? app->cards : nt_run_server(run);
	char any_port[NT_ADDRESS_BYTES], name[32];

	snprintf(any_port, sizeof(any_port), "%s:0", run->fabric->address);

	int err = wire_open(&app->wire, run,
			    &(struct nt_mesh_conf){self, app->cards + 1, app->number, any_port,
						   run->nonce + WIRE_VERSION},
			    nt_run_number_or(run, "silence_us", 8, 600000000, 10000000) * NT_US);

	if (err || nt_run_json(run, "door"))
		return err ? err
			   : pool_door_open(run, (int)nt_run_number(run, "door", 0, 1023),
					    &app->door);
	name_offer(name, app->number, self);
	nt_offer(run->fabric, name, json_string(app->wire.mesh->address));
	return nt_run_on_connect(run, meet_others, app);
}

static void release_json(void *json)
{
	json_decref(json);
}

/* Without any: a replica of each stage on the first card, and the task's rate. */
static int find_plans(struct nt_run *run, struct pool_app *app)
{
	if ((app->plans = nt_run_json(run, "plans")))
		return 0;

	uint64_t cores = nt_run_number_or(run, "threads", 1, NT_MAX_CORES, 1);
	double bits =
		8 * (double)nt_run_number_or(run, "size", 1, NT_PARCEL_BYTES, POOL_LOAD_BYTES);
	json_t *stages = json_array();

	app->is_lone = !nt_run_json(run, "door");
	for (unsigned stage = 0; stage < app->stage_count; stage++)
		json_array_append_new(stages, json_pack("[[ii]]", 0, (int)((stage + 1) % cores)));
	app->plans = json_pack("[{s:f, s:o}]", "gbps",
			       bits * json_number_value(nt_run_json(run, "rate_per_s")) / 1e9,
			       "stages", stages);
	return nt_run_defer(run, release_json, app->plans);
}

static int prepare_app(struct nt_run *run, struct cast *cast, unsigned number,
		       nt_pipeline_fn define, pool_traffic_fn open_traffic)
{
	struct pool_app *app = nt_run_alloc(run, NT_MEMORY_SPARSE, sizeof(*app));

	if (!app)
		return -ENOMEM;
	app->number = number;
	app->cards = (unsigned)nt_run_number_or(run, "servers", 1, POOL_MAX_CARDS, 1);

	int err = pool_define(app, run, define);

	if (!err)
		err = find_plans(run, app);
	if (!err)
		err = join(run, app);
	if (err || run->role != NT_CLIENT)
		return err ? err : prepare_card(run, cast, app);
	return prepare_entry(run, cast, app, open_traffic);
}

/* An app's own values are in the task only while it is being defined. */
int pool_prepare(struct nt_run *run, nt_pipeline_fn define, pool_traffic_fn open_traffic)
{
	struct nt_run_state *state = nt_run_state_of(run);
	json_t *whole = state->task, *apps = nt_run_json(run, "apps");
	size_t count = apps ? NT_MIN(json_array_size(apps), MAX_APPS) : 1;

	if (run->role != NT_CLIENT && run->role != nt_run_front(run))
		return 0;

	struct cast *cast = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*cast));
	int err = cast ? 0 : -ENOMEM;

	for (unsigned number = 0; !err && number < count; number++) {
		if (run->role == NT_CLIENT && number != run->index)
			continue;
		state->task = json_copy(whole);
		json_object_update(state->task, json_array_get(apps, number));
		err = nt_run_defer(run, release_json, state->task);
		if (!err)
			err = prepare_app(run, cast, number, define, open_traffic);
		state->task = whole;
	}
	return err ? err : nt_actors_prepare(run, cast->defs, cast->count);
}

/* The controller's orders to an app's process. docs/architecture.md lists them. */
#include <string.h>

#include "../node/link.h"
#include "door.h"
#include "entry.h"
#include "peek.h"
#include "replica.h"

static json_t *describe_meter(const struct pool_meter *meter)
{
	return json_pack("{s:I, s:I, s:f}", "packets", (json_int_t)meter->parcels, "busy_ns",
			 (json_int_t)meter->busy_ns, "typical_ns", (double)meter->typical_ns);
}

static json_t *describe_replicas(const struct pool_app *app)
{
	json_t *all = json_array();

	for (unsigned i = 0; i < app->replica_count; i++) {
		const struct pool_replica *replica = app->listed[i];

		if (replica->meter.parcels)
			json_array_append_new(all, json_pack("{s:i, s:i, s:o}", "stage",
							     replica->place.stage, "core",
							     replica->place.core, "meter",
							     describe_meter(&replica->meter)));
	}
	return all;
}

static json_t *describe_fetches(const struct pool_app *app)
{
	return json_pack("{s:I, s:I, s:I}", "direct", (json_int_t)app->fetches.direct, "one_sided",
			 (json_int_t)app->fetches.one_sided, "asked",
			 (json_int_t)app->fetches.asked);
}

/* By card: why its connection has failed, or null. */
static json_t *describe_ties(const struct pool_app *app)
{
	json_t *all = json_array();

	for (unsigned card = 0; app->peeks && card < app->cards; card++) {
		json_t *why = json_string(tie_trouble(&app->peeks->ties, card));

		json_array_append_new(all, why ? why : json_null());
	}
	return all;
}

static json_t *describe_entry(const struct pool_entry *entry)
{
	const struct pool_traffic *traffic = entry->app->traffic;

	return json_pack("{s:I, s:I, s:I, s:o, s:b, s:s?}", "time_ns", (json_int_t)entry->now_ns,
			 "plan", (json_int_t)entry->plan.number, "down",
			 (json_int_t)entry->plan.down, "counts", entry_describe(entry), "is_over",
			 traffic->is_over, "flaw", traffic->flaw);
}

static json_t *tell_status(struct pool_app *app, json_t *order)
{
	const struct wire *wire = &app->wire;
	json_t *heard = json_array();

	for (unsigned member = 0; member < wire->members; member++) {
		uint64_t life = member == wire->self	   ? wire->life
				: wire_hears(wire, member) ? wire->peers[member].life
							   : 0;

		json_array_append_new(heard, json_integer((json_int_t)life));
	}
	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o?}", "heard", heard, "fetches",
			 describe_fetches(app), "ties", describe_ties(app), "meter",
			 describe_meter(&app->meter), "replicas", describe_replicas(app), "entry",
			 app->entry ? describe_entry(app->entry) : NULL);
}

static json_t *introduce(struct pool_app *app, json_t *order)
{
	json_t *stages = json_array();

	for (const struct nt_stage *stage = app->pipeline.stages;
	     stage < app->pipeline.stages + app->stage_count; stage++)
		json_array_append_new(
			stages, json_pack("{s:s, s:s?}", "name", stage->name, "engine",
					  stage->engine ? nt_opcode_name(stage->engine) : NULL));
	return json_pack("{s:s, s:o, s:s?}", "mesh", app->wire.mesh->address, "stages", stages,
			 "listening", app->traffic ? app->traffic->address : NULL);
}

static json_t *refusal(const char *why)
{
	return json_pack("{s:s}", "error", why);
}

static json_t *meet_peers(struct pool_app *app, json_t *order)
{
	struct nt_mesh *mesh = app->wire.mesh;
	json_t *address;
	size_t member;

	json_array_foreach (json_object_get(order, "addresses"), member, address)
		if (member < app->wire.members && member != app->wire.self &&
		    json_is_string(address) &&
		    mesh->introduce(mesh, (unsigned)member, json_string_value(address)))
			return refusal("an address is not valid");
	return json_object();
}

static json_t *follow(struct pool_app *app, json_t *order)
{
	return entry_follow(app->entry, order) ? refusal("the plan does not suit the app")
					       : json_object();
}

static json_t *begin_survey(struct pool_app *app, json_t *order)
{
	survey_begin(app->entry, json_is_true(json_object_get(order, "lists")));
	app->asked_ns = app->entry->now_ns;
	return json_object();
}

static json_t *tell_survey(struct pool_app *app, json_t *order)
{
	struct survey *survey = &app->entry->survey;
	json_t *page = survey->page;

	survey->page = NULL;
	app->asked_ns = app->entry->now_ns;
	if (!survey->is_spoiled)
		return json_pack("{s:o?, s:O?}", "states", page, "totals",
				 survey->is_running ? NULL : survey->totals);
	json_decref(page);
	return refusal("a card failed while its states were read");
}

static const struct {
	const char *type;
	json_t *(*obey)(struct pool_app *app, json_t *order);
	bool is_for_entry;
} orders[] = {
	{"hello", introduce, false}, {"status", tell_status, false}, {"peers", meet_peers, false},
	{"plan", follow, true},	     {"survey", begin_survey, true}, {"page", tell_survey, true},
};

/* A list holds one lane's packets back, so one that nobody fetches must end. */
static void end_deserted_survey(struct pool_app *app, uint64_t now_ns)
{
	if (app->entry && app->entry->survey.page && now_ns - app->asked_ns > NT_S)
		app->entry->survey.is_spoiled = true;
}

int pool_steward_step(struct pool_app *app, uint64_t now_ns)
{
	json_t *order = pool_door_order(app->door, now_ns), *answer = NULL;

	end_deserted_survey(app, now_ns);
	if (!order)
		return NT_IDLE;
	for (size_t i = 0; i < NT_COUNT(orders); i++)
		if (strcmp(orders[i].type, nt_link_text(order, "type")) == 0 &&
		    (app->entry || !orders[i].is_for_entry))
			answer = orders[i].obey(app, order);
	pool_door_answer(app->door, answer ? answer : refusal("there is no such order"));
	json_decref(order);
	/* Questions come all the time, and would keep an idle app from napping. */
	return NT_IDLE;
}

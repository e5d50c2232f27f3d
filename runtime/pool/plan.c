/* Follows a plan: which lanes each replica serves. */
#include <string.h>

#include "entry.h"

/* Between these, the pacing's times and counts fit their integers. */
#define MIN_GBPS 1e-9
#define MAX_GBPS 1e6

static bool read_place(const struct pool_app *app, json_t *given, struct place *out)
{
	int card, core;

	if (json_unpack(given, "[ii!]", &card, &core) || card < 0 || card >= (int)app->cards ||
	    core < 0 || core >= NT_MAX_CORES)
		return false;
	*out = (struct place){(uint8_t)card, (uint8_t)core};
	return true;
}

static bool read_plan(const struct pool_app *app, json_t *given, struct plan *out)
{
	json_t *stages = json_object_get(given, "stages"), *places, *one;
	size_t stage, index;

	out->number = (uint64_t)json_integer_value(json_object_get(given, "number"));
	out->gbps = json_number_value(json_object_get(given, "gbps"));
	out->down = (uint32_t)json_integer_value(json_object_get(given, "down"));
	if (out->gbps != 0 && (out->gbps < MIN_GBPS || out->gbps > MAX_GBPS))
		return false;
	if (!out->number || json_array_size(stages) != app->stage_count)
		return false;
	json_array_foreach (stages, stage, places) {
		if (json_array_size(places) > POOL_MAX_REPLICAS)
			return false;
		out->stages[stage].count = (unsigned)json_array_size(places);
		json_array_foreach (places, index, one)
			if (!read_place(app, one, &out->stages[stage].places[index]))
				return false;
	}
	return true;
}

/* Its number among the stage's replicas that are up, or -1. */
static int find_replica(const struct pool_entry *entry, unsigned stage, struct place place)
{
	for (unsigned i = 0; is_up(entry, place.card) && i < entry->plan.stages[stage].count; i++)
		if (is_same_place(entry->plan.stages[stage].places[i], place))
			return (int)i;
	return -1;
}

/* The replica with the least load, or one on the lane's last card with nearly as little. */
static void choose(struct pool_entry *entry, struct lane *lane, unsigned stage)
{
	const struct place *places = entry->plan.stages[stage].places;
	unsigned near = stage ? lane->posts[stage - 1].wanted.card : POOL_NOWHERE;
	uint64_t least = UINT64_MAX, *chosen = NULL;

	lane->posts[stage].wanted = NO_PLACE;
	for (unsigned i = 0; i < entry->plan.stages[stage].count; i++) {
		uint64_t load =
			2 * entry->loads[stage][i] + (places[i].card == near ? 0 : lane->weight);

		if (is_up(entry, places[i].card) && load < least) {
			least = load;
			chosen = &entry->loads[stage][i];
			lane->posts[stage].wanted = places[i];
		}
	}
	if (chosen)
		*chosen += lane->weight;
	attend(entry, lane);
}

void entry_assign(struct pool_entry *entry, struct lane *lane)
{
	lane->is_used = true;
	lane->epoch = ++entry->clock;
	lane->weight = NT_MAX(entry->mean_weight, 1);
	for (unsigned stage = 0; stage < entry->app->stage_count; stage++) {
		lane->posts[stage] =
			(struct post){NO_PLACE, NO_PLACE, NO_PLACE, .backup = POOL_NOWHERE};
		choose(entry, lane, stage);
	}
}

/* Sums the loads anew. With a `most`, a lane that takes its replica past that is left without one.
 */
static void keep_lanes(struct pool_entry *entry, unsigned stage, uint64_t most)
{
	memset(entry->loads[stage], 0, sizeof(entry->loads[stage]));
	for (struct lane *lane = entry->lanes; lane < entry->lanes + POOL_LANES; lane++) {
		int i = lane->is_used ? find_replica(entry, stage, lane->posts[stage].wanted) : -1;

		if (i >= 0 && (!most || entry->loads[stage][i] + lane->weight / 2 < most))
			entry->loads[stage][i] += lane->weight;
		else if (most)
			lane->posts[stage].wanted = NO_PLACE;
	}
}

static uint64_t fair_load(const struct pool_entry *entry, unsigned stage)
{
	uint64_t weight = 0, replicas = 0;

	for (unsigned i = 0; i < entry->plan.stages[stage].count; i++)
		replicas += is_up(entry, entry->plan.stages[stage].places[i].card);
	for (const struct lane *lane = entry->lanes; lane < entry->lanes + POOL_LANES; lane++)
		weight += lane->weight;
	return NT_MAX(weight / NT_MAX(replicas, 1), 1);
}

void entry_balance(struct pool_entry *entry, unsigned changed_stages)
{
	for (unsigned stage = 0; stage < entry->app->stage_count; stage++) {
		keep_lanes(entry, stage,
			   changed_stages >> stage & 1 ? fair_load(entry, stage) : UINT64_MAX);
		for (struct lane *lane = entry->lanes; lane < entry->lanes + POOL_LANES; lane++)
			if (lane->is_used && lane->posts[stage].wanted.card == POOL_NOWHERE)
				choose(entry, lane, stage);
	}
}

/* A lane weighs as much as its recent packets. */
void entry_weigh(struct pool_entry *entry)
{
	uint64_t sum = 0, used = 0;

	for (struct lane *lane = entry->lanes; lane < entry->lanes + POOL_LANES; lane++) {
		if (lane->is_used)
			lane->weight = lane->weight / 2 + lane->packets + 1;
		lane->packets = 0;
		sum += lane->weight;
		used += lane->is_used;
	}
	entry->mean_weight = (uint32_t)(sum / NT_MAX(used, 1));
	for (unsigned stage = 0; stage < entry->app->stage_count; stage++)
		keep_lanes(entry, stage, 0);
}

int entry_follow(struct pool_entry *entry, json_t *given)
{
	struct plan plan = {0};
	unsigned changed_stages = 0;

	if (!read_plan(entry->app, given, &plan))
		return -EINVAL;
	for (unsigned stage = 0; stage < entry->app->stage_count; stage++)
		if (plan.down != entry->plan.down ||
		    memcmp(&plan.stages[stage], &entry->plan.stages[stage], sizeof(*plan.stages)) !=
			    0)
			changed_stages |= 1U << stage;
	entry_lose_cards(entry, plan.down & ~entry->plan.down);
	if (plan.gbps != entry->plan.gbps)
		entry->paced_ns = 0;
	entry->plan = plan;
	entry_balance(entry, changed_stages);
	for (struct lane *lane = entry->lanes; lane < entry->lanes + POOL_LANES; lane++)
		if (lane->is_used)
			attend(entry, lane);
	return 0;
}

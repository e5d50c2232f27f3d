/* Traverses or computes over the states of all cards. Each lane counts once, wherever it moves. */
#include <string.h>

#include "entry.h"

static const struct nt_stage *stage_of(const struct pool_entry *entry)
{
	return &entry->app->pipeline.stages[entry->survey.stage];
}

void survey_close(void *arg)
{
	struct survey *survey = arg;

	json_decref(survey->page);
	json_decref(survey->totals);
	memset(survey, 0, sizeof(*survey));
}

void survey_begin(struct pool_entry *entry, bool lists)
{
	struct survey *survey = &entry->survey;

	if (survey->is_running) {
		struct lane *lane = &entry->lanes[survey->lane % POOL_LANES];

		if (lane->purpose == SURVEYS)
			entry_cancel_errand(entry, lane);
		attend(entry, lane);
	}
	survey_close(survey);
	survey->is_running = true;
	survey->lists = lists;
	survey->totals = json_object();
}

bool survey_wants(const struct pool_entry *entry, const struct lane *lane)
{
	return entry->survey.is_running && entry->survey.is_asking &&
	       lane == &entry->lanes[entry->survey.lane];
}

static void end_stage(struct pool_entry *entry)
{
	struct survey *survey = &entry->survey;
	const struct nt_stage *stage = stage_of(entry);

	if (!survey->lists && stage->computation.fold)
		json_object_set_new(survey->totals, stage->name,
				    stage->computation.describe(survey->sum));
	memset(survey->sum, 0, sizeof(survey->sum));
	survey->lane = 0;
	survey->is_running = ++survey->stage < entry->app->stage_count;
}

void survey_step(struct pool_entry *entry)
{
	struct survey *survey = &entry->survey;

	while (survey->is_running && !survey->is_asking) {
		const struct nt_stage *stage = stage_of(entry);
		bool has_part =
			survey->lists ? stage->describe != NULL : stage->computation.fold != NULL;

		if (!has_part || survey->lane == POOL_LANES)
			end_stage(entry);
		else if (entry->lanes[survey->lane].is_used)
			survey->is_asking = true;
		else
			survey->lane++;
	}
	if (!survey->is_running)
		return;

	const struct lane *lane = &entry->lanes[survey->lane];

	/* Its states may be out of reach for good. */
	survey->is_spoiled |= lane->posts[survey->stage].wanted.card == POOL_NOWHERE;
	survey->is_running = !survey->is_spoiled;
	if (survey->is_spoiled ||
	    (!lane->purpose && !survey->page && !(survey->lists && lane->under_way)))
		attend(entry, lane);
}

void survey_fill(const struct pool_entry *entry, struct pool_parcel *parcel)
{
	const struct survey *survey = &entry->survey;

	parcel->label.cursor = survey->cursor;
	parcel->label.generation = survey->generation;
	parcel->body.len = survey->lists ? 0 : (uint32_t)stage_of(entry)->computation.bytes;
	memcpy(parcel->body.data, survey->sum, parcel->body.len);
}

static json_t *describe_page(const struct pool_entry *entry, const struct nt_parcel *page)
{
	unsigned stage = entry->survey.stage;
	uint32_t slot_bytes = entry->app->shapes[stage].slot_bytes;
	json_t *states = json_array();

	for (uint32_t offset = 0; offset + slot_bytes <= page->len; offset += slot_bytes) {
		struct nt_state state = pool_state_in(
			entry->app, stage, (const struct table_slot *)(page->data + offset));

		json_array_append_new(states, stage_of(entry)->describe(&state));
	}
	return states;
}

void survey_hear(struct pool_entry *entry, const struct pool_parcel *parcel)
{
	struct survey *survey = &entry->survey;
	bool has_more = parcel->label.flags & POOL_MORE;

	if (!survey->is_running)
		return;
	if (!survey->lists)
		memcpy(survey->sum, parcel->body.data, stage_of(entry)->computation.bytes);
	else if (parcel->body.len)
		survey->page = describe_page(entry, &parcel->body);
	survey->cursor = has_more ? parcel->label.cursor : 0;
	survey->generation = parcel->label.generation;
	survey->is_asking = has_more;
	survey->lane += !has_more;
}

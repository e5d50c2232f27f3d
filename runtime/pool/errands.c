/* What a replica does with its states on the entry's behalf. */
#include <string.h>

#include "peek.h"
#include "replica.h"

#define SLOT_INSTRUCTIONS 20

/* Fills the parcel with changes, or with all states. POOL_MORE says that it may not hold all. */
static void fill(const struct table_access *at, struct pool_parcel *parcel)
{
	struct pool_label *label = &parcel->label;
	struct nt_parcel *page = &parcel->body;
	uint32_t slot_bytes = at->shape->slot_bytes;

	if (label->generation != at->table->generation)
		label->cursor = 0;
	label->generation = at->table->generation;
	label->flags |= POOL_MORE;
	for (page->len = 0; page->len + slot_bytes <= NT_PARCEL_BYTES; page->len += slot_bytes) {
		const struct table_slot *slot = label->kind == POOL_COPY
							? table_next_change(at, &label->cursor)
							: table_next(at, &label->cursor);

		if (!slot) {
			label->flags &= (uint8_t)~POOL_MORE;
			break;
		}
		memcpy(page->data + page->len, slot, slot_bytes);
	}
	nt_work(at->owner->fabric, NT_WORK_COPY, page->len);
}

static void copy_out(const struct table_access *at, struct pool_parcel *parcel)
{
	if (parcel->label.flags & POOL_WHOLE)
		table_change_all(at);
	/* Without a backup, the changes are only forgotten. */
	do
		fill(at, parcel);
	while (parcel->label.hops == 1 && parcel->label.flags & POOL_MORE);
	if (parcel->label.hops == 1)
		parcel->body.len = 0;
}

static void copy_in(const struct table_access *at, struct pool_parcel *parcel)
{
	uint32_t slot_bytes = at->shape->slot_bytes;

	if (parcel->label.flags & POOL_WHOLE)
		table_clear(at);
	for (uint32_t offset = 0; offset + slot_bytes <= parcel->body.len; offset += slot_bytes)
		if (!table_import(at, (const struct table_slot *)(parcel->body.data + offset),
				  parcel->label.flags & POOL_ADOPTS))
			parcel->label.flags |= POOL_FULL;
	parcel->body.len = 0;
}

static void fold(struct pool_replica *replica, const struct table_access *at, void *sum)
{
	const struct table_slot *slot;

	for (uint32_t cursor = 0; (slot = table_next(at, &cursor));) {
		struct nt_state state = pool_state_in(replica->app, replica->place.stage, slot);

		replica->stage->computation.fold(sum, &state);
		nt_work(at->owner->fabric, NT_WORK_INSTRUCTIONS, SLOT_INSTRUCTIONS);
	}
}

void pool_answer(const struct pool_app *app, struct pool_parcel *parcel,
		 const struct table_slot *slot, struct table_view view)
{
	struct pool_answer *answer = (struct pool_answer *)parcel->body.data;
	unsigned stage = parcel->label.route[0].stage;
	size_t len = slot ? app->pipeline.stages[stage].value_bytes : 0;

	if (slot)
		memmove(answer->value, pool_state_in(app, stage, slot).value, len);
	answer->view = view;
	parcel->label.flags = slot ? POOL_MORE : 0;
	parcel->body.len = (uint32_t)(sizeof(*answer) + len);
}

/* Errands overtake questions, so the lane may have left since the entry sent this one here. */
static void answer(struct pool_replica *replica, const struct table_access *at,
		   struct pool_parcel *parcel)
{
	const struct pool_app *app = replica->app;
	struct table_view view = {0};

	if (parcel->label.epoch < replica->shelves[parcel->label.lane].moved_serial) {
		parcel->label.flags = POOL_AGAIN;
		return;
	}
	/* No two replicas share memory, so a showing is new if it is for this life and replica. */
	if (replica->stage->is_shared && replica->place.core != POOL_SPARE)
		view = table_show(at, app->peeks->ties.region.base,
				  app->wire.life + ++replica->showings);
	pool_answer(app, parcel, table_get(at, parcel->body.data), view);
}

static void obey(struct pool_replica *replica, const struct table_access *at,
		 struct pool_parcel *parcel)
{
	const struct pool_label *label = &parcel->label;

	if (label->kind == POOL_CLEAR || (label->kind == POOL_COPY && label->flags & POOL_ADOPTS)) {
		replica->shelves[label->lane].moved_serial = label->serial;
		table_hide(at);
	}
	if (label->kind == POOL_COPY)
		(label->hop == 0 ? copy_out : copy_in)(at, parcel);
	else if (label->kind == POOL_CLEAR)
		table_clear(at);
	else if (label->kind == POOL_LIST)
		fill(at, parcel);
	else if (replica->stage->computation.fold)
		fold(replica, at, parcel->body.data);
}

void replica_run_errand(struct pool_replica *replica, struct pool_parcel *parcel)
{
	struct table_access at = replica_table(replica, parcel);
	const struct pool_label *label = &parcel->label;
	bool is_last = label->hop + 1 == label->hops;

	if (label->kind == POOL_QUESTION && is_last)
		calls_answer(replica, parcel);
	else if (!pool_has_states(replica->stage))
		parcel->body.len = 0;
	else if (label->kind == POOL_QUESTION)
		answer(replica, &at, parcel);
	else if (replica_admits(replica, parcel))
		obey(replica, &at, parcel);
}

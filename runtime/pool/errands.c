/* What a replica does with its states on the entry's behalf. */
#include <string.h>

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

/* The parcel has the key, and gets the value. POOL_MORE says that there is one. */
static void answer(struct pool_replica *replica, const struct table_access *at,
		   struct pool_parcel *parcel)
{
	const struct table_slot *slot = table_get(at, parcel->body.data);

	parcel->label.flags = slot ? POOL_MORE : 0;
	parcel->body.len = slot ? (uint32_t)replica->stage->value_bytes : 0;
	if (slot)
		memcpy(parcel->body.data,
		       pool_state_in(replica->app, replica->place.stage, slot).value,
		       parcel->body.len);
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
	else if (!replica_admits(replica, parcel))
		return;
	else if (label->kind == POOL_COPY && label->hop == 0)
		copy_out(&at, parcel);
	else if (label->kind == POOL_COPY)
		copy_in(&at, parcel);
	else if (label->kind == POOL_CLEAR)
		table_clear(&at);
	else if (label->kind == POOL_LIST)
		fill(&at, parcel);
	else if (replica->stage->computation.fold)
		fold(replica, &at, parcel->body.data);
}

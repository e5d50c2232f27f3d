#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "seal.h"

/* Without it, a seal's place links the slots that are changing, by their indexes from 1. */
#define SEALED (UINT64_C(1) << 63)
#define SLOTS_AT_ONCE 8
#define SEAL_INSTRUCTIONS 40

static uint64_t checksum(const struct table_shape *shape, const struct table_slot *slot,
			 uint64_t showing, uint64_t index)
{
	return XXH3_64bits_withSeed(slot, shape->slot_bytes - shape->seal_bytes,
				    showing ^ index << 32) |
	       SEALED;
}

static void seal(const struct table_access *at, uint32_t index)
{
	struct table_slot *slot = table_slot_at(at, index);

	*table_seal_of(at->shape, slot) = checksum(at->shape, slot, at->table->showing, index);
	nt_work(at->owner->fabric, NT_WORK_INSTRUCTIONS,
		SEAL_INSTRUCTIONS + at->shape->slot_bytes / 2);
}

struct table_view table_show(const struct table_access *at, const uint8_t *region, uint64_t showing)
{
	struct table *table = at->table;

	if (!table_has_slots(at))
		return (struct table_view){0};
	if (!table->showing) {
		table->showing = showing;
		for (uint32_t index = 0; index < table->capacity; index++)
			seal(at, index);
	}
	return (struct table_view){table->showing, (uint64_t)(table->slots - region),
				   table->capacity};
}

void table_hide(const struct table_access *at)
{
	for (uint32_t index = 0; at->table->showing && index < at->table->capacity; index++)
		*table_seal_of(at->shape, table_slot_at(at, index)) = 0;
	at->table->showing = at->table->unsealed = 0;
}

void table_unseal(const struct table_access *at, uint32_t index)
{
	uint64_t *own = table_seal_of(at->shape, table_slot_at(at, index));

	if (*own & SEALED) {
		*own = at->table->unsealed;
		at->table->unsealed = index + 1;
	}
}

void table_seal(const struct table_access *at)
{
	while (at->table->unsealed) {
		uint32_t index = at->table->unsealed - 1;

		at->table->unsealed = (uint32_t)*table_seal_of(at->shape, table_slot_at(at, index));
		seal(at, index);
	}
}

bool search_is_sound(const struct search *search, size_t region_bytes)
{
	const struct table_view *view = &search->view;

	return view->capacity && view->offset <= region_bytes &&
	       view->capacity <= (region_bytes - view->offset) / search->shape->slot_bytes;
}

static uint64_t next_index(const struct search *search)
{
	return (search->hash + search->passed) & (search->view.capacity - 1);
}

struct search_window search_next(const struct search *search)
{
	uint32_t slot_bytes = search->shape->slot_bytes;
	uint64_t index = next_index(search);
	uint64_t slots = NT_MIN(NT_MIN(SLOTS_AT_ONCE, SEARCH_BYTES / slot_bytes),
				search->view.capacity - index);

	return (struct search_window){search->view.offset + index * slot_bytes,
				      (uint32_t)slots * slot_bytes};
}

enum search_end search_look(struct search *search, const uint8_t *copy,
			    const struct table_slot **found)
{
	const struct table_shape *shape = search->shape;

	for (const uint8_t *end = copy + search_next(search).len; copy < end;
	     copy += shape->slot_bytes, search->passed++) {
		const struct table_slot *slot = *found = (const struct table_slot *)copy;

		if (*table_seal_of(shape, slot) !=
		    checksum(shape, slot, search->view.showing, next_index(search)))
			return SEARCH_UNSURE;
		if (slot->hash && !table_holds(shape, slot, search->hash, &search->key))
			continue;
		if (!table_is_live(shape, slot, search->now_ns))
			return SEARCH_ABSENT;
		return table_is_due(shape, slot, search->now_ns) ? SEARCH_UNSURE : SEARCH_FOUND;
	}
	return search->passed < search->view.capacity ? SEARCH_GOES_ON : SEARCH_UNSURE;
}

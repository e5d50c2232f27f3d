#include <string.h>

#include <nictune/rng.h>

#include "index.h"

uint32_t rkvs_home(const struct rkvs_plan *plan, uint64_t key, uint32_t replica)
{
	return (uint32_t)nt_rng_below(&(struct nt_rng){key + replica}, plan->home_buckets);
}

/* Links lead only forward, so every chain ends. */
static bool is_sound(const struct rkvs_plan *plan, const struct rkvs_slot *slot, uint32_t number)
{
	if (slot->kind == RKVS_LINK)
		return slot->target > number && slot->target < plan->buckets;
	return slot->target < plan->records &&
	       (slot->rank == RKVS_NO_COPY || slot->rank < plan->cached);
}

int rkvs_search(const struct rkvs_plan *plan, const uint8_t *bucket, uint32_t number, uint64_t key,
		struct rkvs_slot *found)
{
	for (size_t i = 0; i < RKVS_SLOTS; i++) {
		memcpy(found, bucket + i * sizeof(*found), sizeof(*found));
		if (found->kind == RKVS_LINK || (found->kind == RKVS_ENTRY && found->key == key))
			return is_sound(plan, found, number) ? (int)found->kind : -EBADMSG;
	}
	return -ENOENT;
}

int rkvs_find(struct nt_fabric *fabric, const struct rkvs_plan *plan, const uint8_t *index,
	      uint64_t key, struct rkvs_slot *found)
{
	int kind = RKVS_LINK;

	nt_work(fabric, NT_WORK_INSTRUCTIONS, RKVS_HASH_INSTRUCTIONS);
	for (uint32_t number = rkvs_home(plan, key, 0); kind == RKVS_LINK; number = found->target) {
		nt_touch(fabric, (size_t)plan->buckets * RKVS_LINE_BYTES, 1);
		nt_work(fabric, NT_WORK_INSTRUCTIONS, RKVS_SEARCH_INSTRUCTIONS);
		kind = rkvs_search(plan, index + (size_t)number * RKVS_LINE_BYTES, number, key,
				   found);
	}
	return kind;
}

int rkvs_insert(struct rkvs_builder *builder, struct rkvs_slot entry, uint32_t replica)
{
	struct rkvs_slot *slots =
		builder->buckets[rkvs_home(builder->plan, entry.key, replica)].slots;

	while (slots[RKVS_SLOTS - 1].kind == RKVS_LINK)
		slots = builder->buckets[slots[RKVS_SLOTS - 1].target].slots;
	for (size_t i = 0; i < RKVS_SLOTS; i++) {
		if (slots[i].kind == RKVS_FREE) {
			slots[i] = entry;
			return 0;
		}
	}

	uint32_t overflow = builder->plan->home_buckets + builder->overflows;

	if (overflow == builder->plan->buckets)
		return -ENOSPC;
	builder->overflows++;
	builder->buckets[overflow] = (struct rkvs_bucket){{slots[RKVS_SLOTS - 1], entry}};
	slots[RKVS_SLOTS - 1] = (struct rkvs_slot){.target = overflow, .kind = RKVS_LINK};
	return 0;
}

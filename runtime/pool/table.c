#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "seal.h"

#define MIN_CAPACITY 4
#define FIND_INSTRUCTIONS 60
#define READS_AT_ONCE 16
#define LINES_AHEAD 3
#define LINE_BYTES 64
/* A read renews a state's time only so often, or each would have to be copied to the backup. */
#define RENEWALS_PER_LIFESPAN 16

struct table_shape table_shape_of(size_t key_bytes, size_t value_bytes, bool is_shared,
				  uint64_t lifespan_ns, uint64_t seed)
{
	uint32_t seal_bytes = is_shared ? sizeof(uint64_t) : 0;
	size_t bytes = sizeof(struct table_slot) + NT_ROUND_UP(key_bytes, 8) +
		       NT_ROUND_UP(value_bytes, 8) + seal_bytes;

	return (struct table_shape){(uint32_t)key_bytes, (uint32_t)bytes, seal_bytes, lifespan_ns,
				    seed};
}

static uint64_t *changes_of(const struct table_access *at)
{
	return (uint64_t *)table_slot_at(at, at->table->capacity);
}

static bool has_changed(const struct table_access *at, uint32_t index)
{
	return changes_of(at)[index / 64] >> index % 64 & 1;
}

static struct table_slot *change(const struct table_access *at, uint32_t index)
{
	changes_of(at)[index / 64] |= UINT64_C(1) << index % 64;
	if (at->table->showing)
		table_unseal(at, index);
	return table_slot_at(at, index);
}

/* A capture's times may go back. */
static uint64_t age_ns(const struct table_slot *slot, uint64_t now_ns)
{
	return now_ns - NT_MIN(now_ns, slot->used_ns);
}

bool table_is_live(const struct table_shape *shape, const struct table_slot *slot, uint64_t now_ns)
{
	return slot->hash && !slot->is_removed &&
	       (!shape->lifespan_ns || age_ns(slot, now_ns) <= shape->lifespan_ns);
}

bool table_is_due(const struct table_shape *shape, const struct table_slot *slot, uint64_t now_ns)
{
	return shape->lifespan_ns &&
	       age_ns(slot, now_ns) > shape->lifespan_ns / RENEWALS_PER_LIFESPAN;
}

static bool is_live(const struct table_access *at, const struct table_slot *slot)
{
	return table_is_live(at->shape, slot, at->now_ns);
}

uint32_t table_hash(const struct table_shape *shape, const void *key)
{
	return (uint32_t)XXH3_64bits_withSeed(key, shape->key_bytes, shape->seed) | 1U << 31;
}

static uint32_t hash_of(const struct table_access *at, const void *key)
{
	nt_work(at->owner->fabric, NT_WORK_INSTRUCTIONS, FIND_INSTRUCTIONS);
	if (nt_is_simulated(at->owner->fabric))
		nt_touch(at->owner->fabric, nt_object_bytes_used(at->owner) + 1, 1);

	uint32_t hash = table_hash(at->shape, key);

	/* Most searches end in the first few lines, whose misses then overlap. */
	for (unsigned line = 0; at->table->capacity && line < LINES_AHEAD; line++)
		__builtin_prefetch((uint8_t *)table_slot_at(at, hash & (at->table->capacity - 1)) +
				   (size_t)line * LINE_BYTES);
	return hash;
}

/* The key's slot, or the empty one where it would go. The table must have slots. */
static uint32_t probe(const struct table_access *at, const void *key, uint32_t hash)
{
	uint32_t mask = at->table->capacity - 1, index = hash & mask;

	for (const struct table_slot *slot; (slot = table_slot_at(at, index))->hash;
	     index = (index + 1) & mask)
		if (table_holds(at->shape, slot, hash, key))
			break;
	return index;
}

static bool is_kept(const struct table_access *at, uint32_t index)
{
	const struct table_slot *slot = table_slot_at(at, index);

	return is_live(at, slot) || (slot->is_removed && has_changed(at, index));
}

/* At most three eighths full afterwards, so that it may shrink too. */
static bool rebuild(const struct table_access *at)
{
	struct table next = {.capacity = MIN_CAPACITY, .generation = at->table->generation + 1};
	const struct table_access to = {at->owner, at->shape, &next, at->now_ns};

	for (uint32_t index = 0; index < at->table->capacity; index++)
		next.filled += is_kept(at, index);
	while (8 * (size_t)next.filled > 3 * (size_t)next.capacity)
		next.capacity *= 2;

	size_t bytes = (size_t)next.capacity * at->shape->slot_bytes +
		       NT_ROUND_UP((size_t)next.capacity, 64) / 8;

	next.object = nt_object_new(at->owner, bytes);
	if (!(next.slots = nt_object_write(at->owner, next.object, 0, bytes)))
		return false;
	table_hide(at);
	for (uint32_t index = 0; index < at->table->capacity; index++) {
		const struct table_slot *slot = table_slot_at(at, index);

		if (is_kept(at, index))
			memcpy((has_changed(at, index) ? change : table_slot_at)(
				       &to, probe(&to, slot + 1, slot->hash)),
			       slot, at->shape->slot_bytes);
	}
	nt_work(at->owner->fabric, NT_WORK_COPY, bytes);
	table_clear(at);
	*at->table = next;
	return true;
}

bool table_has_slots(const struct table_access *at)
{
	return at->table->capacity || rebuild(at);
}

/* The key's slot, which may be new. False: there is no room. */
static bool claim(const struct table_access *at, const void *key, uint32_t *index)
{
	struct table *table = at->table;
	uint32_t hash = hash_of(at, key);

	if (table->capacity && table_slot_at(at, *index = probe(at, key, hash))->hash)
		return true;
	if (4 * ((size_t)table->filled + 1) > 3 * (size_t)table->capacity && !rebuild(at))
		return false;

	struct table_slot *slot = table_slot_at(at, *index = probe(at, key, hash));

	*slot = (struct table_slot){hash, .is_removed = true};
	memcpy(slot + 1, key, at->shape->key_bytes);
	table->filled++;
	return true;
}

/* The table must have slots. */
static struct table_slot *use(const struct table_access *at, const void *key, uint32_t hash)
{
	uint32_t index = probe(at, key, hash);
	struct table_slot *slot = table_slot_at(at, index);

	if (!is_live(at, slot))
		return NULL;
	if (table_is_due(at->shape, slot, at->now_ns))
		change(at, index)->used_ns = at->now_ns;
	return slot;
}

struct table_slot *table_get(const struct table_access *at, const void *key)
{
	return at->table->capacity ? use(at, key, hash_of(at, key)) : NULL;
}

void table_get_burst(const struct table_access *at, const uint8_t *keys, size_t count,
		     const void **values)
{
	size_t key_bytes = at->shape->key_bytes;
	uint32_t hashes[READS_AT_ONCE] = {0};

	memset(values, 0, count * sizeof(*values));
	for (size_t ahead = 0; at->table->capacity && ahead < count + READS_AT_ONCE; ahead++) {
		uint32_t *hash = &hashes[ahead % READS_AT_ONCE];
		size_t due = ahead - READS_AT_ONCE;
		const struct table_slot *slot;

		if (ahead >= READS_AT_ONCE && (slot = use(at, keys + due * key_bytes, *hash)))
			values[due] = table_value(at->shape, slot);
		if (ahead < count)
			*hash = hash_of(at, keys + ahead * key_bytes);
	}
}

struct table_slot *table_add(const struct table_access *at, const void *key)
{
	uint32_t index;

	if (!claim(at, key, &index))
		return NULL;

	struct table_slot *slot = change(at, index);
	uint8_t *value = table_value(at->shape, slot);

	if (!is_live(at, slot))
		memset(value, 0, (size_t)((uint8_t *)table_seal_of(at->shape, slot) - value));
	slot->is_removed = false;
	slot->used_ns = NT_MAX(slot->used_ns, at->now_ns);
	return slot;
}

bool table_remove(const struct table_access *at, const void *key)
{
	if (!at->table->capacity)
		return false;

	uint32_t index = probe(at, key, hash_of(at, key));

	if (!is_live(at, table_slot_at(at, index)))
		return false;
	change(at, index)->is_removed = true;
	return true;
}

void table_clear(const struct table_access *at)
{
	table_hide(at);
	if (at->table->object)
		nt_object_free(at->owner, at->table->object);
	*at->table = (struct table){.generation = at->table->generation + 1};
}

struct table_slot *table_next(const struct table_access *at, uint32_t *cursor)
{
	while (*cursor < at->table->capacity)
		if (is_live(at, table_slot_at(at, (*cursor)++)))
			return table_slot_at(at, *cursor - 1);
	return NULL;
}

const struct table_slot *table_next_change(const struct table_access *at, uint32_t *cursor)
{
	while (*cursor < at->table->capacity) {
		uint64_t *word = &changes_of(at)[*cursor / 64], later = *word >> *cursor % 64;

		if (!later) {
			*cursor = NT_ROUND_UP(*cursor + 1, 64);
			continue;
		}
		*cursor += (uint32_t)__builtin_ctzll(later);
		*word &= ~(UINT64_C(1) << *cursor % 64);
		return table_slot_at(at, (*cursor)++);
	}
	return NULL;
}

void table_change_all(const struct table_access *at)
{
	for (uint32_t cursor = 0; table_next(at, &cursor);)
		change(at, cursor - 1);
}

bool table_import(const struct table_access *at, const struct table_slot *slot, bool is_change)
{
	uint32_t index;

	table_hide(at);
	if (!claim(at, slot + 1, &index))
		return false;

	struct table_slot *own = (is_change ? change : table_slot_at)(at, index);
	uint32_t hash = own->hash;

	memcpy(own, slot, at->shape->slot_bytes - at->shape->seal_bytes);
	own->hash = hash;
	return true;
}

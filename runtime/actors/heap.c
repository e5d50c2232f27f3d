/*
 * Blocks grow from the region's start, and the table of objects from its end. A free block merges
 * with its neighbours, and waits in the list of its size, of which each power of two has four.
 */
#include <string.h>

#include "heap.h"

#define UNIT_BYTES 16
#define MIN_UNITS 2 /* a block's header, and room for its links */
#define LISTS 128
#define INDEX_BITS 27 /* enough for the largest region, full of the smallest objects */
#define GENERATION_MASK ((1U << (HEAP_HANDLE_BITS - INDEX_BITS)) - 1)
#define FREE UINT32_MAX

/* All zeros is an empty heap. Places are in units, from 1 for the first block. */
struct root {
	uint32_t top_units, last_units; /* of all blocks, and of the last */
	uint32_t entries, free_entry;	/* an index, from 1 */
	uint64_t used_units;
	uint64_t filled[LISTS / 64];
	uint32_t lists[LISTS];
} __attribute__((aligned(UNIT_BYTES)));

struct block {
	uint32_t units, previous_units;
	uint32_t len, unused;	 /* its object's, or FREE */
	uint32_t next, previous; /* in its list, or else the object's first bytes */
};

struct entry {
	uint32_t place;	     /* or the next free entry */
	uint32_t generation; /* odd while it is in use */
};

void nt_heap_size(struct heap *heap, size_t state_bytes, size_t object_bytes)
{
	heap->state_bytes = NT_ROUND_UP(NT_MAX(state_bytes, 1), HEAP_PAGE_BYTES);
	heap->bytes = heap->state_bytes +
		      NT_ROUND_UP(sizeof(struct root) + object_bytes, HEAP_PAGE_BYTES);
}

void nt_heap_note_change(struct heap *heap, const void *data, size_t len)
{
	size_t offset = (size_t)((const uint8_t *)data - heap->memory);

	if (!heap->tracks || !len)
		return;
	for (size_t page = offset / HEAP_PAGE_BYTES; page <= (offset + len - 1) / HEAP_PAGE_BYTES;
	     page++)
		heap->changed[page / 64] |= UINT64_C(1) << page % 64;
}

static struct root *root_of(const struct heap *heap)
{
	return (struct root *)(heap->memory + heap->state_bytes);
}

static struct block *block_at(const struct heap *heap, uint32_t place)
{
	return (struct block *)((uint8_t *)(root_of(heap) + 1) + (size_t)(place - 1) * UNIT_BYTES);
}

static struct entry *entry_at(const struct heap *heap, uint32_t index)
{
	return (struct entry *)(heap->memory + heap->bytes) - index;
}

static struct block *change_block(struct heap *heap, uint32_t place)
{
	nt_heap_note_change(heap, block_at(heap, place), sizeof(struct block));
	return block_at(heap, place);
}

static struct entry *change_entry(struct heap *heap, uint32_t index)
{
	nt_heap_note_change(heap, entry_at(heap, index), sizeof(struct entry));
	return entry_at(heap, index);
}

static size_t region_bytes(const struct heap *heap)
{
	return heap->bytes - heap->state_bytes - sizeof(struct root);
}

static size_t gap_bytes(const struct heap *heap)
{
	const struct root *root = root_of(heap);

	return region_bytes(heap) - (size_t)root->top_units * UNIT_BYTES -
	       root->entries * sizeof(struct entry);
}

static unsigned list_for(uint32_t units)
{
	unsigned power = 31 - (unsigned)__builtin_clz(units | 4);

	return 4 * (power - 2) + (units >> (power - 2));
}

static void enlist(struct heap *heap, uint32_t place)
{
	struct root *root = root_of(heap);
	struct block *block = change_block(heap, place);
	unsigned list = list_for(block->units);

	block->len = FREE;
	block->previous = 0;
	block->next = root->lists[list];
	if (block->next)
		change_block(heap, block->next)->previous = place;
	root->lists[list] = place;
	root->filled[list / 64] |= UINT64_C(1) << list % 64;
}

static void delist(struct heap *heap, uint32_t place)
{
	struct root *root = root_of(heap);
	const struct block *block = block_at(heap, place);
	unsigned list = list_for(block->units);

	if (block->next)
		change_block(heap, block->next)->previous = block->previous;
	if (block->previous)
		change_block(heap, block->previous)->next = block->next;
	else if (!(root->lists[list] = block->next))
		root->filled[list / 64] &= ~(UINT64_C(1) << list % 64);
}

static void resize(struct heap *heap, uint32_t place, uint32_t units)
{
	change_block(heap, place)->units = units;
	if (place + units > root_of(heap)->top_units)
		root_of(heap)->last_units = units;
	else
		change_block(heap, place + units)->previous_units = units;
}

/* A block from the first list of which every one is large enough, or 0. */
static uint32_t find_ample(const struct root *root, uint32_t units)
{
	unsigned list = list_for(units - 1) + 1;

	for (unsigned word = list / 64; word < NT_COUNT(root->filled); word++) {
		uint64_t bits = root->filled[word] &
				(word == list / 64 ? ~UINT64_C(0) << list % 64 : ~UINT64_C(0));

		if (bits)
			return root->lists[64 * word + (unsigned)__builtin_ctzll(bits)];
	}
	return 0;
}

static uint32_t find_fitting(const struct heap *heap, uint32_t units)
{
	uint32_t place = root_of(heap)->lists[list_for(units)];

	while (place && block_at(heap, place)->units < units)
		place = block_at(heap, place)->next;
	return place;
}

static uint32_t take_block(struct heap *heap, uint32_t units, size_t kept_bytes)
{
	struct root *root = root_of(heap);
	uint32_t place = find_ample(root, units);

	if (!place && gap_bytes(heap) >= (size_t)units * UNIT_BYTES + kept_bytes) {
		place = root->top_units + 1;
		change_block(heap, place)->previous_units = root->last_units;
		root->top_units += units;
		resize(heap, place, units);
		return place;
	}
	if (!place && !(place = find_fitting(heap, units)))
		return 0;
	delist(heap, place);

	uint32_t spare = block_at(heap, place)->units - units;

	if (spare >= MIN_UNITS) {
		resize(heap, place, units);
		resize(heap, place + units, spare);
		enlist(heap, place + units);
	}
	return place;
}

static size_t units_for(size_t len)
{
	return NT_MAX(MIN_UNITS, 1 + NT_ROUND_UP(len, UNIT_BYTES) / UNIT_BYTES);
}

bool nt_heap_could_hold(const struct heap *heap, size_t len)
{
	return len < FREE &&
	       units_for(len) * UNIT_BYTES + sizeof(struct entry) <= region_bytes(heap);
}

uint64_t nt_heap_alloc(struct heap *heap, size_t len)
{
	struct root *root = root_of(heap);
	size_t entry_bytes = root->free_entry ? 0 : sizeof(struct entry);
	uint32_t place = nt_heap_could_hold(heap, len) && gap_bytes(heap) >= entry_bytes
				 ? take_block(heap, (uint32_t)units_for(len), entry_bytes)
				 : 0;

	if (!place)
		return 0;

	uint32_t index = root->free_entry ? root->free_entry : ++root->entries;
	struct entry *entry = change_entry(heap, index);
	struct block *block = change_block(heap, place);

	if (root->free_entry)
		root->free_entry = entry->place;
	*entry = (struct entry){place, entry_bytes ? 1 : (entry->generation + 1) & GENERATION_MASK};
	block->len = (uint32_t)len;
	root->used_units += block->units;
	nt_heap_note_change(heap, (uint8_t *)block + UNIT_BYTES, len);
	memset((uint8_t *)block + UNIT_BYTES, 0, len);
	return (uint64_t)entry->generation << INDEX_BITS | index;
}

static uint32_t index_of(uint64_t handle)
{
	return handle & ((1U << INDEX_BITS) - 1);
}

uint8_t *nt_heap_find(const struct heap *heap, uint64_t handle, size_t *len)
{
	uint32_t index = index_of(handle);

	if (index - 1 >= root_of(heap)->entries || !(handle >> INDEX_BITS & 1) ||
	    entry_at(heap, index)->generation != handle >> INDEX_BITS)
		return NULL;

	struct block *block = block_at(heap, entry_at(heap, index)->place);

	*len = block->len;
	return (uint8_t *)block + UNIT_BYTES;
}

static void release_block(struct heap *heap, uint32_t place)
{
	struct root *root = root_of(heap);
	uint32_t units = block_at(heap, place)->units;
	uint32_t before = place - block_at(heap, place)->previous_units;

	root->used_units -= units;
	if (place + units <= root->top_units && block_at(heap, place + units)->len == FREE) {
		delist(heap, place + units);
		units += block_at(heap, place + units)->units;
	}
	if (before != place && block_at(heap, before)->len == FREE) {
		delist(heap, before);
		units += place - before;
		place = before;
	}
	if (place + units > root->top_units) {
		root->top_units = place - 1;
		root->last_units = block_at(heap, place)->previous_units;
	} else {
		resize(heap, place, units);
		enlist(heap, place);
	}
}

void nt_heap_free(struct heap *heap, uint64_t handle)
{
	struct root *root = root_of(heap);
	struct entry *entry = change_entry(heap, index_of(handle));

	release_block(heap, entry->place);
	*entry = (struct entry){root->free_entry, (entry->generation + 1) & GENERATION_MASK};
	root->free_entry = index_of(handle);
}

size_t nt_heap_used_bytes(const struct heap *heap)
{
	return root_of(heap)->used_units * UNIT_BYTES +
	       root_of(heap)->entries * sizeof(struct entry);
}

void nt_heap_track(struct heap *heap)
{
	const struct root *root = root_of(heap);

	memset(heap->changed, 0, heap_changed_words(heap) * sizeof(uint64_t));
	heap->tracks = true;
	nt_heap_note_change(heap, root + 1, (size_t)root->top_units * UNIT_BYTES);
	nt_heap_note_change(heap, entry_at(heap, root->entries),
			    root->entries * sizeof(struct entry));
}

void nt_heap_note_state(struct heap *heap)
{
	nt_heap_note_change(heap, heap->memory, heap->state_bytes + sizeof(struct root));
}

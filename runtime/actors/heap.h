/*
 * An actor's memory: its state, and then the region of its objects. The region holds its own
 * allocator and table, with offsets for pointers, so a copy of the bytes is a working heap.
 */
#ifndef NICTUNE_ACTORS_HEAP_H
#define NICTUNE_ACTORS_HEAP_H

#include <nictune/base.h>

/* Changes are tracked in pages this small, since an insertion changes a few words in many places.
 */
#define HEAP_PAGE_BYTES 256

struct heap {
	uint8_t *memory;
	size_t bytes, state_bytes; /* in whole pages */
	uint64_t *changed;	   /* a bit for each page, or NULL if it never moves */
	bool tracks;
};

/* Sets the sizes, for which the caller then finds zeroed memory. */
void nt_heap_size(struct heap *heap, size_t state_bytes, size_t object_bytes);

static inline size_t heap_changed_words(const struct heap *heap)
{
	return NT_ROUND_UP(heap->bytes / HEAP_PAGE_BYTES, 64) / 64;
}

/* A handle has this many bits, and is never 0. */
#define HEAP_HANDLE_BITS 54

uint64_t nt_heap_alloc(struct heap *heap, size_t len);

/* NULL for a handle that is not, or no longer, of an object. */
uint8_t *nt_heap_find(const struct heap *heap, uint64_t handle, size_t *len);

/* The handle must be one that is found. */
void nt_heap_free(struct heap *heap, uint64_t handle);
size_t nt_heap_used_bytes(const struct heap *heap);

/* Whether an empty region would have room for that. */
bool nt_heap_could_hold(const struct heap *heap, size_t len);

void nt_heap_note_change(struct heap *heap, const void *data, size_t len);

/* Starts tracking, with all that is in use as changed. */
void nt_heap_track(struct heap *heap);

/* The state changes unseen, as does the allocator's own. This marks both. */
void nt_heap_note_state(struct heap *heap);

#endif

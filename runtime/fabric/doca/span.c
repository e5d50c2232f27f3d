/* Describes an operation's bytes to DOCA, as lists of buffers from a queue's inventory. */
#include <doca_buf_inventory.h>

#include "doca.h"

static void lock(struct nt_doca_memory *memory)
{
	if (memory->needs_lock)
		pthread_mutex_lock(&memory->lock);
}

static void unlock(struct nt_doca_memory *memory)
{
	if (memory->needs_lock)
		pthread_mutex_unlock(&memory->lock);
}

static doca_error_t append(struct nt_doca_span *span, struct doca_buf *piece)
{
	if (!span->list) {
		span->list = piece;
		return DOCA_SUCCESS;
	}

	doca_error_t result = doca_buf_chain_list(span->list, piece);

	if (result)
		doca_buf_dec_refcount(piece, NULL);
	return result;
}

/* DOCA copies a source's data, and appends to a destination's. */
doca_error_t nt_doca_span_describe(struct nt_doca_span *span, struct doca_buf_inventory *inventory,
				   bool is_source)
{
	struct doca_mmap *mmap = span->memory->mmap;
	doca_error_t result = DOCA_SUCCESS;
	size_t len = span->piece_bytes;

	lock(span->memory);
	for (size_t i = 0; !result && i < span->pieces; i++) {
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): it may be another computer's. */
		void *start = (void *)(span->address + i * span->stride);
		struct doca_buf *piece;

		if (is_source)
			result = doca_buf_inventory_buf_get_by_data(inventory, mmap, start, len,
								    &piece);
		else
			result = doca_buf_inventory_buf_get_by_addr(inventory, mmap, start, len,
								    &piece);
		if (!result)
			result = append(span, piece);
	}
	unlock(span->memory);
	return result;
}

/* A list's head takes the rest with it. */
void nt_doca_span_release(struct nt_doca_span *span)
{
	if (!span->list)
		return;
	lock(span->memory);
	doca_buf_dec_refcount(span->list, NULL);
	unlock(span->memory);
	span->list = NULL;
}

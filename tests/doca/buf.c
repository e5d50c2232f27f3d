/* Buffers and their inventories. */
#include <sched.h>
#include <stdlib.h>

#include "objects.h"

struct doca_buf_inventory {
	bool started;
	size_t taken_count;
	struct doca_buf *free_list;
	struct doca_buf bufs[];
};

doca_error_t doca_buf_inventory_create(size_t count, struct doca_buf_inventory **out)
{
	struct doca_buf_inventory *self =
		double_alloc(sizeof(*self) + count * sizeof(struct doca_buf));

	for (size_t i = 0; i < count; i++) {
		self->bufs[i].next = self->free_list;
		self->free_list = &self->bufs[i];
	}
	*out = self;
	return DOCA_SUCCESS;
}

doca_error_t doca_buf_inventory_start(struct doca_buf_inventory *inventory)
{
	inventory->started = true;
	return DOCA_SUCCESS;
}

doca_error_t doca_buf_inventory_destroy(struct doca_buf_inventory *inventory)
{
	REQUIRE(!inventory->taken_count, "an inventory must outlive its buffers");
	free(inventory);
	return DOCA_SUCCESS;
}

/* The yield lets a thread that would race here do so, even on one CPU. */
static doca_error_t count_buffer(struct doca_mmap *mmap, int change)
{
	if (!mmap->thread_safe) {
		bool alone = mmap->entered++ == 0;

		sched_yield();
		mmap->entered--;
		REQUIRE(alone, "threads share only a thread-safe mmap");
	}
	mmap->buf_count += change;
	return DOCA_SUCCESS;
}

doca_error_t doca_buf_inventory_buf_get_by_addr(struct doca_buf_inventory *inventory,
						struct doca_mmap *mmap, void *data, size_t len,
						struct doca_buf **out)
{
	uint64_t offset = (uintptr_t)data - mmap->range.address;
	struct doca_buf *buf = inventory->free_list;

	REQUIRE(inventory->started && mmap->started, "a buffer needs a started inventory and mmap");
	REQUIRE(offset <= mmap->range.len && len <= mmap->range.len - offset,
		"a buffer lies inside its mmap");
	if (!buf)
		return DOCA_ERROR_NO_MEMORY;
	if (count_buffer(mmap, 1))
		return DOCA_ERROR_NOT_PERMITTED;
	inventory->free_list = buf->next;
	inventory->taken_count++;
	*buf = (struct doca_buf){inventory, mmap, .address = (uintptr_t)data, .len = len};
	*out = buf;
	return DOCA_SUCCESS;
}

doca_error_t doca_buf_inventory_buf_get_by_data(struct doca_buf_inventory *inventory,
						struct doca_mmap *mmap, void *data, size_t len,
						struct doca_buf **out)
{
	doca_error_t result = doca_buf_inventory_buf_get_by_addr(inventory, mmap, data, len, out);

	if (!result)
		(*out)->data_len = len;
	return result;
}

static doca_error_t check_owned(const struct doca_buf *buf)
{
	REQUIRE(buf->mmap, "a released buffer is not the caller's");
	REQUIRE(!buf->submitted_count, "a submitted task's buffers are DOCA's");
	REQUIRE(!buf->chained, "a list is handled by its head");
	return DOCA_SUCCESS;
}

doca_error_t doca_buf_chain_list(struct doca_buf *head, struct doca_buf *tail)
{
	if (check_owned(head) || check_owned(tail))
		return DOCA_ERROR_NOT_PERMITTED;
	if (double_fails(__func__))
		return DOCA_ERROR_DRIVER;
	while (head->next)
		head = head->next;
	head->next = tail;
	tail->chained = true;
	return DOCA_SUCCESS;
}

doca_error_t doca_buf_get_data_len(const struct doca_buf *buf, size_t *len)
{
	*len = buf->data_len;
	return check_owned(buf);
}

doca_error_t doca_buf_dec_refcount(struct doca_buf *buf, uint16_t *before)
{
	if (check_owned(buf))
		return DOCA_ERROR_NOT_PERMITTED;
	if (before)
		*before = 1;
	for (struct doca_buf *next; buf; buf = next) {
		struct doca_buf_inventory *inventory = buf->inventory;

		if (count_buffer(buf->mmap, -1))
			buf->mmap->buf_count--;
		next = buf->next;
		*buf = (struct doca_buf){.next = inventory->free_list};
		inventory->free_list = buf;
		inventory->taken_count--;
	}
	return DOCA_SUCCESS;
}

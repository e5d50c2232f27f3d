/* The DMA engine. */
#include <doca_dma.h>

#include "queue.h"

/* Every DMA has a peer's region on one side, so an engine that can import none is of no use. */
static doca_error_t query(const struct doca_devinfo *device, struct nt_doca_limits *limits)
{
	uint8_t imports = 0;

	if (doca_dma_cap_task_memcpy_is_supported(device) ||
	    doca_mmap_cap_is_create_from_export_pci_supported(device, &imports) || !imports)
		return DOCA_ERROR_NOT_SUPPORTED;
	if (doca_dma_cap_task_memcpy_get_max_buf_list_len(device, &limits->max_pieces))
		limits->max_pieces = 1;
	return doca_dma_cap_task_memcpy_get_max_buf_size(device, &limits->max_bytes);
}

static void ended(struct doca_dma_task_memcpy *task, union doca_data slot, union doca_data unused)
{
	nt_doca_task_ended(slot);
}

static doca_error_t create(struct nt_doca_queue *self)
{
	struct doca_dma *dma;
	uint32_t max_tasks;
	doca_error_t result = doca_dma_create(self->doca->dev, &dma);

	if (result)
		return result;
	self->object = dma;
	self->ctx = doca_dma_as_ctx(dma);
	result = doca_dma_cap_get_max_num_tasks(dma, &max_tasks);
	if (result)
		return result;
	self->max_tasks = NT_MIN(self->max_tasks, max_tasks);
	return doca_dma_task_memcpy_set_conf(dma, ended, ended, self->max_tasks);
}

static doca_error_t make_task(struct nt_doca_slot *slot)
{
	struct doca_dma_task_memcpy *task;
	doca_error_t result =
		doca_dma_task_memcpy_alloc_init(slot->queue->object, slot->src.list, slot->dst.list,
						(union doca_data){.ptr = slot}, &task);

	if (!result)
		slot->task = doca_dma_task_memcpy_as_task(task);
	return result;
}

static void destroy(struct nt_doca_queue *self)
{
	doca_dma_destroy(self->object);
}

const struct nt_doca_engine nt_doca_dma = {
	.driver = NT_DOCA_DRIVER("dma"),
	.query = query,
	.create = create,
	.make_task = make_task,
	.destroy = destroy,
};

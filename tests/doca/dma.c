/* The DMA library. Its tasks have the code of a read, whichever way they copy. */
#include <doca_dma.h>

#include "objects.h"

doca_error_t doca_dma_create(struct doca_dev *dev, struct doca_dma **out)
{
	*out = (struct doca_dma *)double_ctx_create(dev);
	return DOCA_SUCCESS;
}

struct doca_ctx *doca_dma_as_ctx(struct doca_dma *object)
{
	return (struct doca_ctx *)object;
}

doca_error_t doca_dma_cap_get_max_num_tasks(struct doca_dma *object, uint32_t *count)
{
	*count = doca_double.max_tasks;
	return DOCA_SUCCESS;
}

doca_error_t doca_dma_destroy(struct doca_dma *object)
{
	return double_ctx_destroy(doca_dma_as_ctx(object));
}

doca_error_t doca_dma_cap_task_memcpy_is_supported(const struct doca_devinfo *device)
{
	return double_supports(device, NT_OP_DMA_READ);
}

doca_error_t doca_dma_cap_task_memcpy_get_max_buf_size(const struct doca_devinfo *device,
						       uint64_t *bytes)
{
	*bytes = doca_double.max_bytes;
	return double_supports(device, NT_OP_DMA_READ);
}

doca_error_t doca_dma_cap_task_memcpy_get_max_buf_list_len(const struct doca_devinfo *device,
							   uint32_t *count)
{
	*count = device->card->dma_pieces;
	return double_supports(device, NT_OP_DMA_READ);
}

static void call_memcpy(double_callback callback, struct doca_task *task)
{
	((doca_dma_task_memcpy_completion_cb_t)callback)((struct doca_dma_task_memcpy *)task,
							 task->user, (union doca_data){0});
}

doca_error_t doca_dma_task_memcpy_set_conf(struct doca_dma *object,
					   doca_dma_task_memcpy_completion_cb_t on_success,
					   doca_dma_task_memcpy_completion_cb_t on_error,
					   uint32_t count)
{
	const struct double_pool pool = {NT_OP_DMA_READ, count, call_memcpy,
					 (double_callback)on_success, (double_callback)on_error};

	return double_ctx_configure(doca_dma_as_ctx(object), &pool);
}

doca_error_t doca_dma_task_memcpy_alloc_init(struct doca_dma *object, const struct doca_buf *src,
					     struct doca_buf *dst, union doca_data user,
					     struct doca_dma_task_memcpy **out)
{
	struct doca_task wanted = {.src = (struct doca_buf *)src, .dst = dst, .user = user};
	struct doca_task *task = NULL;
	doca_error_t result =
		double_task_alloc(doca_dma_as_ctx(object), NT_OP_DMA_READ, &wanted, &task);

	*out = (struct doca_dma_task_memcpy *)task;
	return result;
}

struct doca_task *doca_dma_task_memcpy_as_task(struct doca_dma_task_memcpy *task)
{
	return (struct doca_task *)task;
}

/* The compression engine. Both directions take raw deflate, and a card may have only one. */
#include <doca_compress.h>

#include "queue.h"

static doca_error_t create(struct nt_doca_queue *self)
{
	struct doca_compress *compress;
	uint32_t max_tasks;
	doca_error_t result = doca_compress_create(self->doca->dev, &compress);

	if (result)
		return result;
	self->object = compress;
	self->ctx = doca_compress_as_ctx(compress);
	result = doca_compress_cap_get_max_num_tasks(compress, &max_tasks);
	if (!result)
		self->max_tasks = NT_MIN(self->max_tasks, max_tasks);
	return result;
}

static void destroy(struct nt_doca_queue *self)
{
	doca_compress_destroy(self->object);
}

static doca_error_t query_deflate(const struct doca_devinfo *device, struct nt_doca_limits *limits)
{
	if (doca_compress_cap_task_compress_deflate_is_supported(device))
		return DOCA_ERROR_NOT_SUPPORTED;
	return doca_compress_cap_task_compress_deflate_get_max_buf_size(device, &limits->max_bytes);
}

static void deflated(struct doca_compress_task_compress_deflate *task, union doca_data slot,
		     union doca_data unused)
{
	nt_doca_task_ended(slot);
}

static doca_error_t create_deflate(struct nt_doca_queue *self)
{
	doca_error_t result = create(self);

	if (result)
		return result;
	return doca_compress_task_compress_deflate_set_conf(self->object, deflated, deflated,
							    self->max_tasks);
}

static doca_error_t make_deflate_task(struct nt_doca_slot *slot)
{
	struct doca_compress_task_compress_deflate *task;
	doca_error_t result = doca_compress_task_compress_deflate_alloc_init(
		slot->queue->object, slot->src.list, slot->dst.list, (union doca_data){.ptr = slot},
		&task);

	if (!result)
		slot->task = doca_compress_task_compress_deflate_as_task(task);
	return result;
}

const struct nt_doca_engine nt_doca_deflate = {
	.driver = NT_DOCA_DRIVER("compress"),
	.query = query_deflate,
	.create = create_deflate,
	.make_task = make_deflate_task,
	.destroy = destroy,
};

static doca_error_t query_inflate(const struct doca_devinfo *device, struct nt_doca_limits *limits)
{
	if (doca_compress_cap_task_decompress_deflate_is_supported(device))
		return DOCA_ERROR_NOT_SUPPORTED;
	return doca_compress_cap_task_decompress_deflate_get_max_buf_size(device,
									  &limits->max_bytes);
}

static void inflated(struct doca_compress_task_decompress_deflate *task, union doca_data slot,
		     union doca_data unused)
{
	nt_doca_task_ended(slot);
}

static doca_error_t create_inflate(struct nt_doca_queue *self)
{
	doca_error_t result = create(self);

	if (result)
		return result;
	return doca_compress_task_decompress_deflate_set_conf(self->object, inflated, inflated,
							      self->max_tasks);
}

static doca_error_t make_inflate_task(struct nt_doca_slot *slot)
{
	struct doca_compress_task_decompress_deflate *task;
	doca_error_t result = doca_compress_task_decompress_deflate_alloc_init(
		slot->queue->object, slot->src.list, slot->dst.list, (union doca_data){.ptr = slot},
		&task);

	if (!result)
		slot->task = doca_compress_task_decompress_deflate_as_task(task);
	return result;
}

const struct nt_doca_engine nt_doca_inflate = {
	.driver = NT_DOCA_DRIVER("compress"),
	.query = query_inflate,
	.create = create_inflate,
	.make_task = make_inflate_task,
	.destroy = destroy,
};

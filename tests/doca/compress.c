/* The compression library. */
#include <doca_compress.h>

#include "objects.h"

doca_error_t doca_compress_create(struct doca_dev *dev, struct doca_compress **out)
{
	*out = (struct doca_compress *)double_ctx_create(dev);
	return DOCA_SUCCESS;
}

struct doca_ctx *doca_compress_as_ctx(struct doca_compress *object)
{
	return (struct doca_ctx *)object;
}

doca_error_t doca_compress_cap_get_max_num_tasks(struct doca_compress *object, uint32_t *count)
{
	*count = doca_double.max_tasks;
	return DOCA_SUCCESS;
}

doca_error_t doca_compress_destroy(struct doca_compress *object)
{
	return double_ctx_destroy(doca_compress_as_ctx(object));
}

doca_error_t doca_compress_cap_task_compress_deflate_is_supported(const struct doca_devinfo *device)
{
	return double_supports(device, NT_OP_DEFLATE);
}

doca_error_t
doca_compress_cap_task_compress_deflate_get_max_buf_size(const struct doca_devinfo *device,
							 uint64_t *bytes)
{
	*bytes = doca_double.max_bytes;
	return double_supports(device, NT_OP_DEFLATE);
}

static void call_compress_deflate(double_callback callback, struct doca_task *task)
{
	((doca_compress_task_compress_deflate_completion_cb_t)callback)(
		(struct doca_compress_task_compress_deflate *)task, task->user,
		(union doca_data){0});
}

doca_error_t doca_compress_task_compress_deflate_set_conf(
	struct doca_compress *object,
	doca_compress_task_compress_deflate_completion_cb_t on_success,
	doca_compress_task_compress_deflate_completion_cb_t on_error, uint32_t count)
{
	const struct double_pool pool = {NT_OP_DEFLATE, count, call_compress_deflate,
					 (double_callback)on_success, (double_callback)on_error};

	return double_ctx_configure(doca_compress_as_ctx(object), &pool);
}

doca_error_t doca_compress_task_compress_deflate_alloc_init(
	struct doca_compress *object, const struct doca_buf *src, struct doca_buf *dst,
	union doca_data user, struct doca_compress_task_compress_deflate **out)
{
	struct doca_task wanted = {.src = (struct doca_buf *)src, .dst = dst, .user = user};
	struct doca_task *task = NULL;
	doca_error_t result =
		double_task_alloc(doca_compress_as_ctx(object), NT_OP_DEFLATE, &wanted, &task);

	*out = (struct doca_compress_task_compress_deflate *)task;
	return result;
}

struct doca_task *
doca_compress_task_compress_deflate_as_task(struct doca_compress_task_compress_deflate *task)
{
	return (struct doca_task *)task;
}

doca_error_t
doca_compress_cap_task_decompress_deflate_is_supported(const struct doca_devinfo *device)
{
	return double_supports(device, NT_OP_INFLATE);
}

doca_error_t
doca_compress_cap_task_decompress_deflate_get_max_buf_size(const struct doca_devinfo *device,
							   uint64_t *bytes)
{
	*bytes = doca_double.max_bytes;
	return double_supports(device, NT_OP_INFLATE);
}

static void call_decompress_deflate(double_callback callback, struct doca_task *task)
{
	((doca_compress_task_decompress_deflate_completion_cb_t)callback)(
		(struct doca_compress_task_decompress_deflate *)task, task->user,
		(union doca_data){0});
}

doca_error_t doca_compress_task_decompress_deflate_set_conf(
	struct doca_compress *object,
	doca_compress_task_decompress_deflate_completion_cb_t on_success,
	doca_compress_task_decompress_deflate_completion_cb_t on_error, uint32_t count)
{
	const struct double_pool pool = {NT_OP_INFLATE, count, call_decompress_deflate,
					 (double_callback)on_success, (double_callback)on_error};

	return double_ctx_configure(doca_compress_as_ctx(object), &pool);
}

doca_error_t doca_compress_task_decompress_deflate_alloc_init(
	struct doca_compress *object, const struct doca_buf *src, struct doca_buf *dst,
	union doca_data user, struct doca_compress_task_decompress_deflate **out)
{
	struct doca_task wanted = {.src = (struct doca_buf *)src, .dst = dst, .user = user};
	struct doca_task *task = NULL;
	doca_error_t result =
		double_task_alloc(doca_compress_as_ctx(object), NT_OP_INFLATE, &wanted, &task);

	*out = (struct doca_compress_task_decompress_deflate *)task;
	return result;
}

struct doca_task *
doca_compress_task_decompress_deflate_as_task(struct doca_compress_task_decompress_deflate *task)
{
	return (struct doca_task *)task;
}

/* The SHA library. */
#include <doca_sha.h>

#include "objects.h"

doca_error_t doca_sha_create(struct doca_dev *dev, struct doca_sha **out)
{
	*out = (struct doca_sha *)double_ctx_create(dev);
	return DOCA_SUCCESS;
}

struct doca_ctx *doca_sha_as_ctx(struct doca_sha *object)
{
	return (struct doca_ctx *)object;
}

doca_error_t doca_sha_destroy(struct doca_sha *object)
{
	return double_ctx_destroy(doca_sha_as_ctx(object));
}

doca_error_t doca_sha_cap_task_hash_get_supported(const struct doca_devinfo *device,
						  enum doca_sha_algorithm algorithm)
{
	return double_supports(device, NT_OP_SHA256);
}

doca_error_t doca_sha_cap_get_max_src_buf_size(const struct doca_devinfo *device, uint64_t *bytes)
{
	*bytes = doca_double.max_bytes;
	return double_supports(device, NT_OP_SHA256);
}

doca_error_t doca_sha_cap_get_min_dst_buf_size(const struct doca_devinfo *device,
					       enum doca_sha_algorithm algorithm, uint32_t *bytes)
{
	*bytes = NT_SHA256_BYTES;
	return double_supports(device, NT_OP_SHA256);
}

static void call_hash(double_callback callback, struct doca_task *task)
{
	((doca_sha_task_hash_completion_cb_t)callback)((struct doca_sha_task_hash *)task,
						       task->user, (union doca_data){0});
}

doca_error_t doca_sha_task_hash_set_conf(struct doca_sha *object,
					 doca_sha_task_hash_completion_cb_t on_success,
					 doca_sha_task_hash_completion_cb_t on_error,
					 uint8_t count_log2)
{
	const struct double_pool pool = {NT_OP_SHA256, count_log2 < 32 ? 1U << count_log2 : 0,
					 call_hash, (double_callback)on_success,
					 (double_callback)on_error};

	return double_ctx_configure(doca_sha_as_ctx(object), &pool);
}

doca_error_t doca_sha_task_hash_alloc_init(struct doca_sha *object,
					   enum doca_sha_algorithm algorithm,
					   const struct doca_buf *src, struct doca_buf *dst,
					   union doca_data user, struct doca_sha_task_hash **out)
{
	struct doca_task wanted = {.src = (struct doca_buf *)src, .dst = dst, .user = user};
	struct doca_task *task = NULL;
	doca_error_t result =
		double_task_alloc(doca_sha_as_ctx(object), NT_OP_SHA256, &wanted, &task);

	*out = (struct doca_sha_task_hash *)task;
	return result;
}

struct doca_task *doca_sha_task_hash_as_task(struct doca_sha_task_hash *task)
{
	return (struct doca_task *)task;
}

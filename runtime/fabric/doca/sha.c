/* The SHA engine. */
#include <doca_sha.h>

#include "queue.h"

static doca_error_t query(const struct doca_devinfo *device, struct nt_doca_limits *limits)
{
	uint32_t min_room;

	if (doca_sha_cap_task_hash_get_supported(device, DOCA_SHA_ALGORITHM_SHA256) ||
	    doca_sha_cap_get_min_dst_buf_size(device, DOCA_SHA_ALGORITHM_SHA256, &min_room) ||
	    min_room > NT_SHA256_BYTES)
		return DOCA_ERROR_NOT_SUPPORTED;
	return doca_sha_cap_get_max_src_buf_size(device, &limits->max_bytes);
}

static void ended(struct doca_sha_task_hash *task, union doca_data slot, union doca_data unused)
{
	nt_doca_task_ended(slot);
}

/*
 * This library alone takes its pool's size as a logarithm. The call for its limit is not known to
 * be in DOCA 2.9, so the pool shrinks until it is accepted.
 */
static doca_error_t create(struct nt_doca_queue *self)
{
	struct doca_sha *sha;
	doca_error_t result = doca_sha_create(self->doca->dev, &sha);

	if (result)
		return result;
	self->object = sha;
	self->ctx = doca_sha_as_ctx(sha);
	for (;; self->max_tasks /= 2) {
		result = doca_sha_task_hash_set_conf(sha, ended, ended,
						     (uint8_t)__builtin_ctz(self->max_tasks));
		if (!result || self->max_tasks == 1)
			return result;
	}
}

static doca_error_t make_task(struct nt_doca_slot *slot)
{
	struct doca_sha_task_hash *task;
	doca_error_t result = doca_sha_task_hash_alloc_init(
		slot->queue->object, DOCA_SHA_ALGORITHM_SHA256, slot->src.list, slot->dst.list,
		(union doca_data){.ptr = slot}, &task);

	if (!result)
		slot->task = doca_sha_task_hash_as_task(task);
	return result;
}

static void destroy(struct nt_doca_queue *self)
{
	doca_sha_destroy(self->object);
}

const struct nt_doca_engine nt_doca_sha256 = {
	.driver = NT_DOCA_DRIVER("sha"),
	.query = query,
	.create = create,
	.make_task = make_task,
	.destroy = destroy,
};

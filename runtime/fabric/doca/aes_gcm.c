/* The AES-GCM engine. With no additional data, its output is the ciphertext and then the tag. */
#include <doca_aes_gcm.h>

#include "queue.h"

static doca_error_t query(const struct doca_devinfo *device, struct nt_doca_limits *limits)
{
	uint64_t buffer_bytes;

	if (doca_aes_gcm_cap_task_encrypt_is_supported(device) ||
	    doca_aes_gcm_cap_task_encrypt_is_key_type_supported(device, DOCA_AES_GCM_KEY_128) ||
	    doca_aes_gcm_cap_task_encrypt_is_tag_128_supported(device) ||
	    doca_aes_gcm_cap_task_encrypt_get_max_buf_size(device, &buffer_bytes) ||
	    buffer_bytes < NT_AES_TAG_BYTES)
		return DOCA_ERROR_NOT_SUPPORTED;
	limits->max_bytes = buffer_bytes - NT_AES_TAG_BYTES;
	return DOCA_SUCCESS;
}

static void ended(struct doca_aes_gcm_task_encrypt *task, union doca_data slot,
		  union doca_data unused)
{
	nt_doca_task_ended(slot);
}

static doca_error_t create(struct nt_doca_queue *self)
{
	struct doca_aes_gcm *aes;
	uint32_t max_tasks;
	doca_error_t result = doca_aes_gcm_create(self->doca->dev, &aes);

	if (result)
		return result;
	self->object = aes;
	self->ctx = doca_aes_gcm_as_ctx(aes);
	result = doca_aes_gcm_cap_get_max_num_tasks(aes, &max_tasks);
	if (result)
		return result;
	self->max_tasks = NT_MIN(self->max_tasks, max_tasks);
	return doca_aes_gcm_task_encrypt_set_conf(aes, ended, ended, self->max_tasks);
}

static void drop_key(struct nt_doca_queue *self)
{
	if (self->key)
		doca_aes_gcm_key_destroy(self->key);
	self->key = NULL;
}

/* Nothing promises that a key outlives a stop of its context. */
static doca_error_t load_key(struct nt_doca_queue *self)
{
	struct doca_aes_gcm_key *key;

	drop_key(self);

	doca_error_t result =
		doca_aes_gcm_key_create(self->object, self->raw_key, DOCA_AES_GCM_KEY_128, &key);

	if (!result)
		self->key = key;
	return result;
}

static doca_error_t make_task(struct nt_doca_slot *slot)
{
	struct doca_aes_gcm_task_encrypt *task;
	doca_error_t result = doca_aes_gcm_task_encrypt_alloc_init(
		slot->queue->object, slot->src.list, slot->dst.list, slot->queue->key, slot->op->iv,
		NT_AES_IV_BYTES, NT_AES_TAG_BYTES, 0, (union doca_data){.ptr = slot}, &task);

	if (!result)
		slot->task = doca_aes_gcm_task_encrypt_as_task(task);
	return result;
}

static void destroy(struct nt_doca_queue *self)
{
	drop_key(self);
	doca_aes_gcm_destroy(self->object);
}

const struct nt_doca_engine nt_doca_aes_gcm = {
	.driver = NT_DOCA_DRIVER("aes_gcm"),
	.query = query,
	.create = create,
	.prepare = load_key,
	.make_task = make_task,
	.destroy = destroy,
};

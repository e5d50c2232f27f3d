/* The AES-GCM library. */
#include <stdlib.h>
#include <string.h>

#include <doca_aes_gcm.h>

#include "objects.h"

doca_error_t doca_aes_gcm_create(struct doca_dev *dev, struct doca_aes_gcm **out)
{
	*out = (struct doca_aes_gcm *)double_ctx_create(dev);
	return DOCA_SUCCESS;
}

struct doca_ctx *doca_aes_gcm_as_ctx(struct doca_aes_gcm *object)
{
	return (struct doca_ctx *)object;
}

doca_error_t doca_aes_gcm_cap_get_max_num_tasks(struct doca_aes_gcm *object, uint32_t *count)
{
	*count = doca_double.max_tasks;
	return DOCA_SUCCESS;
}

doca_error_t doca_aes_gcm_destroy(struct doca_aes_gcm *object)
{
	return double_ctx_destroy(doca_aes_gcm_as_ctx(object));
}

doca_error_t doca_aes_gcm_cap_task_encrypt_is_supported(const struct doca_devinfo *device)
{
	return double_supports(device, NT_OP_AES_GCM);
}

doca_error_t doca_aes_gcm_cap_task_encrypt_get_max_buf_size(const struct doca_devinfo *device,
							    uint64_t *bytes)
{
	*bytes = doca_double.max_bytes;
	return double_supports(device, NT_OP_AES_GCM);
}

doca_error_t doca_aes_gcm_cap_task_encrypt_is_key_type_supported(const struct doca_devinfo *device,
								 enum doca_aes_gcm_key_type type)
{
	return double_supports(device, NT_OP_AES_GCM);
}

doca_error_t doca_aes_gcm_cap_task_encrypt_is_tag_128_supported(const struct doca_devinfo *device)
{
	return double_supports(device, NT_OP_AES_GCM);
}

doca_error_t doca_aes_gcm_key_create(struct doca_aes_gcm *object, const void *raw,
				     enum doca_aes_gcm_key_type type, struct doca_aes_gcm_key **out)
{
	struct doca_ctx *ctx = doca_aes_gcm_as_ctx(object);
	struct nt_queue_conf conf = {.code = NT_OP_AES_GCM};
	struct nt_error error = {0};
	void *cipher;

	REQUIRE(ctx->state == DOCA_CTX_STATE_RUNNING, "a key needs a running context");
	memcpy(conf.key, raw, NT_AES_KEY_BYTES);
	if (double_fails(__func__) || nt_kernel_aes_gcm.open(&conf, &error, &cipher))
		return DOCA_ERROR_DRIVER;
	*out = double_alloc(sizeof(**out));
	**out = (struct doca_aes_gcm_key){ctx, ctx->start_count, cipher};
	ctx->key_count++;
	return DOCA_SUCCESS;
}

doca_error_t doca_aes_gcm_key_destroy(struct doca_aes_gcm_key *key)
{
	REQUIRE(!key->ctx->submitted_count, "a key must outlive its tasks");
	key->ctx->key_count--;
	nt_kernel_aes_gcm.close(key->cipher);
	free(key);
	return DOCA_SUCCESS;
}

static void call_encrypt(double_callback callback, struct doca_task *task)
{
	((doca_aes_gcm_task_encrypt_completion_cb_t)callback)(
		(struct doca_aes_gcm_task_encrypt *)task, task->user, (union doca_data){0});
}

doca_error_t doca_aes_gcm_task_encrypt_set_conf(
	struct doca_aes_gcm *object, doca_aes_gcm_task_encrypt_completion_cb_t on_success,
	doca_aes_gcm_task_encrypt_completion_cb_t on_error, uint32_t count)
{
	const struct double_pool pool = {NT_OP_AES_GCM, count, call_encrypt,
					 (double_callback)on_success, (double_callback)on_error};

	return double_ctx_configure(doca_aes_gcm_as_ctx(object), &pool);
}

doca_error_t doca_aes_gcm_task_encrypt_alloc_init(struct doca_aes_gcm *object,
						  const struct doca_buf *src, struct doca_buf *dst,
						  struct doca_aes_gcm_key *key, const uint8_t *iv,
						  uint32_t iv_bytes, uint32_t tag_bytes,
						  uint32_t aad_bytes, union doca_data user,
						  struct doca_aes_gcm_task_encrypt **out)
{
	struct doca_task wanted = {
		.src = (struct doca_buf *)src, .dst = dst, .user = user, .key = key, .iv = iv};
	struct doca_task *task = NULL;

	REQUIRE(iv_bytes == NT_AES_IV_BYTES && tag_bytes == NT_AES_TAG_BYTES && !aad_bytes,
		"the double has one length each for IV, tag and additional data");
	REQUIRE(key->start_count == key->ctx->start_count, "a key may not outlive a restart");

	doca_error_t result =
		double_task_alloc(doca_aes_gcm_as_ctx(object), NT_OP_AES_GCM, &wanted, &task);

	*out = (struct doca_aes_gcm_task_encrypt *)task;
	return result;
}

struct doca_task *doca_aes_gcm_task_encrypt_as_task(struct doca_aes_gcm_task_encrypt *task)
{
	return (struct doca_task *)task;
}

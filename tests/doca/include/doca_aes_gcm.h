/* The test double's doca_aes_gcm.h: only what the provider calls. */
#ifndef NICTUNE_DOUBLE_AES_GCM_H
#define NICTUNE_DOUBLE_AES_GCM_H

#include <doca_buf.h>
#include <doca_pe.h>

struct doca_aes_gcm;

doca_error_t doca_aes_gcm_create(struct doca_dev *, struct doca_aes_gcm **);
struct doca_ctx *doca_aes_gcm_as_ctx(struct doca_aes_gcm *);
doca_error_t doca_aes_gcm_cap_get_max_num_tasks(struct doca_aes_gcm *, uint32_t *);
doca_error_t doca_aes_gcm_destroy(struct doca_aes_gcm *);

struct doca_aes_gcm_key;

enum doca_aes_gcm_key_type {
	DOCA_AES_GCM_KEY_128
};

doca_error_t doca_aes_gcm_key_create(struct doca_aes_gcm *, const void *,
				     enum doca_aes_gcm_key_type, struct doca_aes_gcm_key **);
doca_error_t doca_aes_gcm_key_destroy(struct doca_aes_gcm_key *);

struct doca_aes_gcm_task_encrypt;
typedef void (*doca_aes_gcm_task_encrypt_completion_cb_t)(struct doca_aes_gcm_task_encrypt *,
							  union doca_data, union doca_data);

doca_error_t doca_aes_gcm_cap_task_encrypt_is_supported(const struct doca_devinfo *);
doca_error_t doca_aes_gcm_cap_task_encrypt_get_max_buf_size(const struct doca_devinfo *,
							    uint64_t *);
doca_error_t doca_aes_gcm_cap_task_encrypt_is_key_type_supported(const struct doca_devinfo *,
								 enum doca_aes_gcm_key_type);
doca_error_t doca_aes_gcm_cap_task_encrypt_is_tag_128_supported(const struct doca_devinfo *);
doca_error_t doca_aes_gcm_task_encrypt_set_conf(struct doca_aes_gcm *,
						doca_aes_gcm_task_encrypt_completion_cb_t,
						doca_aes_gcm_task_encrypt_completion_cb_t,
						uint32_t);
doca_error_t doca_aes_gcm_task_encrypt_alloc_init(struct doca_aes_gcm *, const struct doca_buf *,
						  struct doca_buf *, struct doca_aes_gcm_key *,
						  const uint8_t *, uint32_t, uint32_t, uint32_t,
						  union doca_data,
						  struct doca_aes_gcm_task_encrypt **);
struct doca_task *doca_aes_gcm_task_encrypt_as_task(struct doca_aes_gcm_task_encrypt *);

#endif

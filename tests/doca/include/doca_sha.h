/* The test double's doca_sha.h: only what the provider calls. */
#ifndef NICTUNE_DOUBLE_SHA_H
#define NICTUNE_DOUBLE_SHA_H

#include <doca_buf.h>
#include <doca_pe.h>

struct doca_sha;

doca_error_t doca_sha_create(struct doca_dev *, struct doca_sha **);
struct doca_ctx *doca_sha_as_ctx(struct doca_sha *);
doca_error_t doca_sha_destroy(struct doca_sha *);

enum doca_sha_algorithm {
	DOCA_SHA_ALGORITHM_SHA256
};

struct doca_sha_task_hash;
typedef void (*doca_sha_task_hash_completion_cb_t)(struct doca_sha_task_hash *, union doca_data,
						   union doca_data);

doca_error_t doca_sha_cap_task_hash_get_supported(const struct doca_devinfo *,
						  enum doca_sha_algorithm);
doca_error_t doca_sha_cap_get_max_src_buf_size(const struct doca_devinfo *, uint64_t *);
doca_error_t doca_sha_cap_get_min_dst_buf_size(const struct doca_devinfo *, enum doca_sha_algorithm,
					       uint32_t *);
doca_error_t doca_sha_task_hash_set_conf(struct doca_sha *, doca_sha_task_hash_completion_cb_t,
					 doca_sha_task_hash_completion_cb_t, uint8_t);
doca_error_t doca_sha_task_hash_alloc_init(struct doca_sha *, enum doca_sha_algorithm,
					   const struct doca_buf *, struct doca_buf *,
					   union doca_data, struct doca_sha_task_hash **);
struct doca_task *doca_sha_task_hash_as_task(struct doca_sha_task_hash *);

#endif

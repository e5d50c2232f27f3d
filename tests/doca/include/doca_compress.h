/* The test double's doca_compress.h: only what the provider calls. */
#ifndef NICTUNE_DOUBLE_COMPRESS_H
#define NICTUNE_DOUBLE_COMPRESS_H

#include <doca_buf.h>
#include <doca_pe.h>

struct doca_compress;

doca_error_t doca_compress_create(struct doca_dev *, struct doca_compress **);
struct doca_ctx *doca_compress_as_ctx(struct doca_compress *);
doca_error_t doca_compress_cap_get_max_num_tasks(struct doca_compress *, uint32_t *);
doca_error_t doca_compress_destroy(struct doca_compress *);

struct doca_compress_task_compress_deflate;
typedef void (*doca_compress_task_compress_deflate_completion_cb_t)(
	struct doca_compress_task_compress_deflate *, union doca_data, union doca_data);

doca_error_t doca_compress_cap_task_compress_deflate_is_supported(const struct doca_devinfo *);
doca_error_t doca_compress_cap_task_compress_deflate_get_max_buf_size(const struct doca_devinfo *,
								      uint64_t *);
doca_error_t doca_compress_task_compress_deflate_set_conf(
	struct doca_compress *, doca_compress_task_compress_deflate_completion_cb_t,
	doca_compress_task_compress_deflate_completion_cb_t, uint32_t);
doca_error_t
doca_compress_task_compress_deflate_alloc_init(struct doca_compress *, const struct doca_buf *,
					       struct doca_buf *, union doca_data,
					       struct doca_compress_task_compress_deflate **);
struct doca_task *
doca_compress_task_compress_deflate_as_task(struct doca_compress_task_compress_deflate *);

struct doca_compress_task_decompress_deflate;
typedef void (*doca_compress_task_decompress_deflate_completion_cb_t)(
	struct doca_compress_task_decompress_deflate *, union doca_data, union doca_data);

doca_error_t doca_compress_cap_task_decompress_deflate_is_supported(const struct doca_devinfo *);
doca_error_t doca_compress_cap_task_decompress_deflate_get_max_buf_size(const struct doca_devinfo *,
									uint64_t *);
doca_error_t doca_compress_task_decompress_deflate_set_conf(
	struct doca_compress *, doca_compress_task_decompress_deflate_completion_cb_t,
	doca_compress_task_decompress_deflate_completion_cb_t, uint32_t);
doca_error_t
doca_compress_task_decompress_deflate_alloc_init(struct doca_compress *, const struct doca_buf *,
						 struct doca_buf *, union doca_data,
						 struct doca_compress_task_decompress_deflate **);
struct doca_task *
doca_compress_task_decompress_deflate_as_task(struct doca_compress_task_decompress_deflate *);

#endif

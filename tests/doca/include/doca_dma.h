/* The test double's doca_dma.h: only what the provider calls. */
#ifndef NICTUNE_DOUBLE_DMA_H
#define NICTUNE_DOUBLE_DMA_H

#include <doca_buf.h>
#include <doca_pe.h>

struct doca_dma;

doca_error_t doca_dma_create(struct doca_dev *, struct doca_dma **);
struct doca_ctx *doca_dma_as_ctx(struct doca_dma *);
doca_error_t doca_dma_cap_get_max_num_tasks(struct doca_dma *, uint32_t *);
doca_error_t doca_dma_destroy(struct doca_dma *);

struct doca_dma_task_memcpy;
typedef void (*doca_dma_task_memcpy_completion_cb_t)(struct doca_dma_task_memcpy *, union doca_data,
						     union doca_data);

doca_error_t doca_dma_cap_task_memcpy_is_supported(const struct doca_devinfo *);
doca_error_t doca_dma_cap_task_memcpy_get_max_buf_size(const struct doca_devinfo *, uint64_t *);
doca_error_t doca_dma_cap_task_memcpy_get_max_buf_list_len(const struct doca_devinfo *, uint32_t *);
doca_error_t doca_dma_task_memcpy_set_conf(struct doca_dma *, doca_dma_task_memcpy_completion_cb_t,
					   doca_dma_task_memcpy_completion_cb_t, uint32_t);
doca_error_t doca_dma_task_memcpy_alloc_init(struct doca_dma *, const struct doca_buf *,
					     struct doca_buf *, union doca_data,
					     struct doca_dma_task_memcpy **);
struct doca_task *doca_dma_task_memcpy_as_task(struct doca_dma_task_memcpy *);

#endif

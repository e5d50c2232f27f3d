/* The test double's doca_buf_inventory.h: only what the provider calls. */
#ifndef NICTUNE_DOUBLE_BUF_INVENTORY_H
#define NICTUNE_DOUBLE_BUF_INVENTORY_H

#include <doca_buf.h>
#include <doca_mmap.h>

struct doca_buf_inventory;

doca_error_t doca_buf_inventory_create(size_t, struct doca_buf_inventory **);
doca_error_t doca_buf_inventory_start(struct doca_buf_inventory *);
doca_error_t doca_buf_inventory_buf_get_by_addr(struct doca_buf_inventory *, struct doca_mmap *,
						void *, size_t, struct doca_buf **);
doca_error_t doca_buf_inventory_buf_get_by_data(struct doca_buf_inventory *, struct doca_mmap *,
						void *, size_t, struct doca_buf **);
doca_error_t doca_buf_inventory_destroy(struct doca_buf_inventory *);

#endif

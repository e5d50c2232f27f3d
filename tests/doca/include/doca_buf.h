/* The test double's doca_buf.h: only what the provider calls. */
#ifndef NICTUNE_DOUBLE_BUF_H
#define NICTUNE_DOUBLE_BUF_H

#include <doca_error.h>
#include <doca_types.h>

struct doca_buf;

doca_error_t doca_buf_chain_list(struct doca_buf *, struct doca_buf *);
doca_error_t doca_buf_get_data_len(const struct doca_buf *, size_t *);
doca_error_t doca_buf_dec_refcount(struct doca_buf *, uint16_t *);

#endif

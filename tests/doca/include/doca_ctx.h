/* The test double's doca_ctx.h: only what the provider calls. */
#ifndef NICTUNE_DOUBLE_CTX_H
#define NICTUNE_DOUBLE_CTX_H

#include <doca_dev.h>

struct doca_ctx;

enum doca_ctx_states {
	DOCA_CTX_STATE_IDLE,
	DOCA_CTX_STATE_STARTING,
	DOCA_CTX_STATE_RUNNING,
	DOCA_CTX_STATE_STOPPING
};

doca_error_t doca_ctx_start(struct doca_ctx *);
doca_error_t doca_ctx_get_state(const struct doca_ctx *, enum doca_ctx_states *);
doca_error_t doca_ctx_stop(struct doca_ctx *);

#endif

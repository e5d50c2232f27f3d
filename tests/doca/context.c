/* Contexts, their states, and the progress engine that moves them on. */
#include <stdlib.h>

#include "objects.h"

struct doca_ctx *double_ctx_create(struct doca_dev *dev)
{
	struct doca_ctx *ctx = double_alloc(sizeof(*ctx));

	ctx->dev = dev;
	dev->user_count++;
	return ctx;
}

doca_error_t double_ctx_configure(struct doca_ctx *ctx, const struct double_pool *pool)
{
	const struct nt_kernel *kernel = double_kernel(pool->code);

	REQUIRE(ctx->state == DOCA_CTX_STATE_IDLE, "a context is configured while idle");
	REQUIRE(!ctx->tasks, "the double's contexts have one pool");
	REQUIRE(!double_supports(&ctx->dev->info, pool->code), "the device must have the engine");
	if (!pool->size || pool->size > doca_double.max_tasks)
		return DOCA_ERROR_INVALID_VALUE;
	if (kernel && kernel->open && kernel->open(NULL, NULL, &ctx->kernel_state))
		return DOCA_ERROR_NO_MEMORY;
	ctx->pool = *pool;
	ctx->tasks = double_alloc(pool->size * sizeof(struct doca_task));
	ctx->submitted = double_alloc(pool->size * sizeof(struct doca_task *));
	return DOCA_SUCCESS;
}

doca_error_t double_ctx_destroy(struct doca_ctx *ctx)
{
	REQUIRE(ctx->state == DOCA_CTX_STATE_IDLE, "a context is destroyed while idle");
	REQUIRE(!ctx->key_count, "a context must outlive its keys");
	if (ctx->kernel_state)
		double_kernel(ctx->pool.code)->close(ctx->kernel_state);
	if (ctx->pe)
		ctx->pe->ctx = NULL;
	ctx->dev->user_count--;
	free(ctx->tasks);
	free(ctx->submitted);
	free(ctx);
	return DOCA_SUCCESS;
}

doca_error_t doca_ctx_start(struct doca_ctx *ctx)
{
	REQUIRE(ctx->state == DOCA_CTX_STATE_IDLE, "a context starts from idle");
	REQUIRE(ctx->pe && ctx->tasks, "a context needs a progress engine and a pool to start");
	if (double_fails(__func__))
		return DOCA_ERROR_DRIVER;
	ctx->start_count++;
	ctx->state = doca_double.starts_slowly ? DOCA_CTX_STATE_STARTING : DOCA_CTX_STATE_RUNNING;
	return doca_double.starts_slowly ? DOCA_ERROR_IN_PROGRESS : DOCA_SUCCESS;
}

doca_error_t doca_ctx_get_state(const struct doca_ctx *ctx, enum doca_ctx_states *state)
{
	*state = ctx->state;
	return DOCA_SUCCESS;
}

doca_error_t doca_ctx_stop(struct doca_ctx *ctx)
{
	REQUIRE(ctx->state != DOCA_CTX_STATE_IDLE, "an idle context cannot stop");
	ctx->state = ctx->allocated_count ? DOCA_CTX_STATE_STOPPING : DOCA_CTX_STATE_IDLE;
	return ctx->allocated_count ? DOCA_ERROR_IN_PROGRESS : DOCA_SUCCESS;
}

doca_error_t doca_pe_create(struct doca_pe **out)
{
	if (double_fails(__func__))
		return DOCA_ERROR_DRIVER;
	*out = double_alloc(sizeof(**out));
	(*out)->rng = (struct nt_rng){1};
	return DOCA_SUCCESS;
}

doca_error_t doca_pe_connect_ctx(struct doca_pe *pe, struct doca_ctx *ctx)
{
	REQUIRE(!ctx->pe, "a context is connected once");
	REQUIRE(!pe->ctx, "the double's progress engines have one context");
	pe->ctx = ctx;
	ctx->pe = pe;
	return DOCA_SUCCESS;
}

doca_error_t doca_pe_destroy(struct doca_pe *pe)
{
	REQUIRE(!pe->ctx, "a progress engine must outlive its context");
	free(pe);
	return DOCA_SUCCESS;
}

static bool advance(struct doca_ctx *ctx)
{
	if (ctx->state == DOCA_CTX_STATE_STARTING)
		ctx->state = DOCA_CTX_STATE_RUNNING;
	else if (ctx->state == DOCA_CTX_STATE_STOPPING && !ctx->allocated_count)
		ctx->state = DOCA_CTX_STATE_IDLE;
	else
		return double_end_task(ctx);
	return true;
}

/* Now and then it finds nothing, as when the device is still at work. */
uint8_t doca_pe_progress(struct doca_pe *pe)
{
	if (pe->in_progress) {
		double_violate("a callback may not call doca_pe_progress()");
		return 0;
	}
	if (!pe->ctx || doca_double.stalls || nt_rng_below(&pe->rng, 8) == 0)
		return 0;
	pe->in_progress = true;

	bool progressed = advance(pe->ctx);

	pe->in_progress = false;
	return progressed;
}

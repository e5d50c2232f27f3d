/* A task's way from its pool to the device and back. */
#include <string.h>

#include "objects.h"

/* A task overtakes at most this many. */
#define REORDER_WINDOW 16

doca_error_t double_task_alloc(struct doca_ctx *ctx, enum nt_opcode code,
			       const struct doca_task *wanted, struct doca_task **out)
{
	REQUIRE(ctx->state == DOCA_CTX_STATE_RUNNING, "tasks are allocated while running");
	REQUIRE(ctx->pool.code == code, "a task needs a pool of its kind");
	for (struct doca_task *task = ctx->tasks; task < ctx->tasks + ctx->pool.size; task++)
		if (task->owner == DOUBLE_POOL) {
			*task = *wanted;
			task->ctx = ctx;
			task->owner = DOUBLE_USER;
			ctx->allocated_count++;
			*out = task;
			return DOCA_SUCCESS;
		}
	return DOCA_ERROR_NO_MEMORY;
}

static doca_error_t check_owned(const struct doca_task *task)
{
	REQUIRE(task->owner != DOUBLE_DEVICE, "a submitted task is DOCA's");
	REQUIRE(task->owner != DOUBLE_POOL, "a freed task is not the caller's");
	return DOCA_SUCCESS;
}

doca_error_t doca_task_get_status(const struct doca_task *task)
{
	return check_owned(task) ? DOCA_ERROR_NOT_PERMITTED : task->status;
}

void doca_task_free(struct doca_task *task)
{
	if (check_owned(task))
		return;
	task->owner = DOUBLE_POOL;
	task->ctx->allocated_count--;
}

static bool is_writable(const struct doca_mmap *mmap)
{
	return mmap->range.access & (mmap->imported ? DOCA_ACCESS_FLAG_PCI_READ_WRITE
						    : DOCA_ACCESS_FLAG_LOCAL_READ_WRITE);
}

static doca_error_t check_list(const struct doca_ctx *ctx, const struct doca_buf *buf,
			       bool is_source)
{
	bool is_dma = ctx->pool.code == NT_OP_DMA_READ;
	uint32_t max_pieces = is_dma ? ctx->dev->info.card->dma_pieces : 1;

	for (uint32_t pieces = 1; buf; buf = buf->next, pieces++) {
		REQUIRE(buf->mmap, "a released buffer is not the caller's");
		REQUIRE(pieces <= max_pieces, "a list is no longer than the device's limit");
		REQUIRE(buf->mmap->dev == ctx->dev, "a buffer's mmap has the context's device");
		REQUIRE(is_dma || !buf->mmap->imported, "the double's accelerators take no import");
		REQUIRE(!is_source || buf->data_len, "a source needs a data length");
		REQUIRE(is_source || is_writable(buf->mmap), "a destination must be writable");
	}
	return DOCA_SUCCESS;
}

static void count_submitted(struct doca_task *task, int change)
{
	task->src->submitted_count += change;
	task->dst->submitted_count += change;
	task->ctx->submitted_count += change;
}

/* As in DOCA, a task that is too long or has too little room is accepted, and fails later. */
doca_error_t doca_task_submit_ex(struct doca_task *task, uint32_t flags)
{
	struct doca_ctx *ctx = task->ctx;

	if (check_owned(task) || check_list(ctx, task->src, true) ||
	    check_list(ctx, task->dst, false))
		return DOCA_ERROR_NOT_PERMITTED;
	REQUIRE(ctx->state == DOCA_CTX_STATE_RUNNING, "tasks are submitted while running");
	if (double_fails(__func__))
		return DOCA_ERROR_DRIVER;
	task->owner = DOUBLE_DEVICE;
	ctx->submitted[ctx->submitted_count] = task;
	count_submitted(task, 1);
	if (flags & DOCA_TASK_SUBMIT_FLAG_FLUSH) {
		ctx->flushed_count = ctx->submitted_count;
		doca_double.doorbells++;
	}
	return DOCA_SUCCESS;
}

static struct doca_task *take_any_flushed(struct doca_ctx *ctx)
{
	size_t index = nt_rng_below(&ctx->pe->rng, NT_MIN(ctx->flushed_count, REORDER_WINDOW));
	struct doca_task *task = ctx->submitted[index];

	doca_double.overtakes += index > 0;
	ctx->flushed_count--;
	count_submitted(task, -1);
	memmove(&ctx->submitted[index], &ctx->submitted[index + 1],
		(ctx->submitted_count - index) * sizeof(struct doca_task *));
	task->owner = DOUBLE_USER;
	return task;
}

/* A task that a stop flushes has the same status as the one that caused the stop. */
bool double_end_task(struct doca_ctx *ctx)
{
	bool stopping = ctx->state == DOCA_CTX_STATE_STOPPING;

	if (stopping)
		ctx->flushed_count = ctx->submitted_count;
	if (!ctx->flushed_count)
		return false;

	struct doca_task *task = take_any_flushed(ctx);
	bool failed =
		stopping || ++doca_double.tasks_run == doca_double.fail_task || !double_run(task);

	if (failed && !doca_double.survives_failures)
		ctx->state = DOCA_CTX_STATE_STOPPING;
	task->status = failed ? DOCA_ERROR_IO_FAILED : DOCA_SUCCESS;
	ctx->pool.call(failed ? ctx->pool.on_error : ctx->pool.on_success, task);
	return true;
}

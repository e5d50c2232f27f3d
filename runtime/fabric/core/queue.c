/* Queues over software kernels. */
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../posix/posix.h"
#include "core.h"

static const struct nt_kernel *const kernels[NT_OPCODES] = {
	[NT_OP_NULL] = &nt_kernel_null,	      [NT_OP_DMA_READ] = &nt_kernel_copy,
	[NT_OP_DMA_WRITE] = &nt_kernel_copy,  [NT_OP_AES_GCM] = &nt_kernel_aes_gcm,
	[NT_OP_SHA256] = &nt_kernel_sha256,   [NT_OP_DEFLATE] = &nt_kernel_deflate,
	[NT_OP_INFLATE] = &nt_kernel_inflate, [NT_OP_AES_CTR_SHA1] = &nt_kernel_aes_ctr_sha1,
#ifdef NT_HAS_VECTORSCAN
	[NT_OP_REGEX] = &nt_kernel_regex,
#endif
};

struct soft_queue {
	struct nt_queue queue;
	struct nt_fabric *fabric;
	const struct nt_kernel *kernel;
	void *state;
	struct nt_worker *thread;
	char driver[32];
	struct nt_op_ring ring;
	/* Each has one writer, whose release pairs with the other thread's acquire. */
	alignas(128) _Atomic uint64_t handed_over;
	alignas(128) _Atomic uint64_t finished;
};

static int soft_enqueue(struct nt_queue *queue, struct nt_op *op)
{
	int index = nt_op_ring_push(&((struct soft_queue *)queue)->ring, op);

	return NT_MIN(index, 0);
}

static int run_handed_over(void *arg)
{
	struct soft_queue *soft = arg;
	uint64_t end = atomic_load_explicit(&soft->handed_over, memory_order_acquire);
	uint64_t first = atomic_load_explicit(&soft->finished, memory_order_relaxed);

	for (uint64_t next = first; next < end; next++) {
		struct nt_op *op = soft->ring.ops[next % NT_QUEUE_DEPTH];

		op->status = soft->kernel->run(soft->state, op);
		atomic_store_explicit(&soft->finished, next + 1, memory_order_release);
	}
	return first < end ? NT_BUSY : NT_IDLE;
}

static void soft_submit(struct nt_queue *queue)
{
	struct soft_queue *soft = (struct soft_queue *)queue;

	atomic_store_explicit(&soft->handed_over, soft->ring.enqueued, memory_order_release);
	if (!soft->thread)
		run_handed_over(soft);
}

static unsigned soft_poll(struct nt_queue *queue, struct nt_op **done, unsigned max)
{
	struct soft_queue *soft = (struct soft_queue *)queue;
	uint64_t ready =
		atomic_load_explicit(&soft->finished, memory_order_acquire) - soft->ring.polled;

	return nt_op_ring_pop(&soft->ring, done, (unsigned)NT_MIN(ready, max));
}

static void soft_close(struct nt_queue *queue)
{
	struct soft_queue *soft = (struct soft_queue *)queue;

	if (soft->thread && nt_worker_stop(soft->fabric, soft->thread) == -EDEADLK)
		return;
	if (soft->state)
		soft->kernel->close(soft->state);
	nt_memory_free(soft->fabric, NT_MEMORY_PLAIN, soft, sizeof(*soft));
}

int nt_core_queue_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
		       struct nt_queue **out)
{
	const struct nt_kernel *kernel = kernels[conf->code];

	if (!kernel)
		return nt_fail(&fabric->error, -ENODEV, "the build did not find Vectorscan");

	struct soft_queue *soft = nt_memory_alloc(fabric, NT_MEMORY_PLAIN, sizeof(*soft));

	if (!soft)
		return -ENOMEM;
	soft->queue = (struct nt_queue){soft_enqueue,
					soft_submit,
					soft_poll,
					soft_close,
					.driver = kernel->library,
					.max_pieces = NT_MAX_GATHER};
	soft->fabric = fabric;
	soft->kernel = kernel;

	int err = kernel->open ? kernel->open(conf, &fabric->error, &soft->state) : 0;

	if (err)
		soft_close(&soft->queue);
	else
		*out = &soft->queue;
	return err;
}

int nt_thread_queue_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
			 struct nt_queue **out)
{
	struct nt_posix *posix = nt_posix_of(fabric);
	int err = nt_core_queue_open(fabric, conf, out);

	if (err)
		return err;

	struct soft_queue *soft = (struct soft_queue *)*out;
	const struct nt_worker_conf thread = {.yields = true, .step = run_handed_over, .arg = soft};

	snprintf(soft->driver, sizeof(soft->driver), "%s_thread", soft->kernel->library);
	soft->queue.driver = soft->driver;
	err = nt_posix_thread_start(posix, posix->engine_cpu, &thread, &soft->thread);
	if (err)
		soft_close(&soft->queue);
	return err;
}

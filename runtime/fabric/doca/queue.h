/* A queue on one of DOCA's engines, and what each engine's library has to do for it. */
#ifndef NICTUNE_FABRIC_DOCA_QUEUE_H
#define NICTUNE_FABRIC_DOCA_QUEUE_H

#include "doca.h"

/* For a context to start, to stop, or to finish its work at close. */
#define NT_DOCA_TIMEOUT_NS (5 * NT_S)

enum nt_doca_stage {
	NT_DOCA_WAITING,
	NT_DOCA_STARTED,
	NT_DOCA_OVER
};

/* An operation in the ring. It holds a task and buffers only while it is started. */
struct nt_doca_slot {
	struct nt_doca_queue *queue;
	struct nt_op *op;
	enum nt_doca_stage stage;
	struct nt_doca_span src, dst;
	struct doca_task *task;
};

/* It shares nothing with other queues but memory, so each may have a thread of its own. */
struct nt_doca_queue {
	struct nt_queue queue;
	struct nt_doca *doca;
	const struct nt_doca_engine *engine;
	struct doca_pe *pe;
	struct doca_buf_inventory *inventory;
	struct doca_ctx *ctx;
	void *object, *key; /* the engine's own */
	uint8_t raw_key[NT_AES_KEY_BYTES];
	uint32_t max_tasks, task_count;
	unsigned src_hint, dst_hint;

	bool troubled; /* a task failed, and the context has not been seen running since */
	bool broken;   /* it would not start again, so every operation fails */
	uint64_t recovery_deadline_ns;

	struct nt_op_ring ring;
	uint64_t next; /* no operation before this one is waiting */
	struct nt_doca_slot slots[NT_QUEUE_DEPTH];
};

struct nt_doca_engine {
	const char *driver;
	/* Fails where the device lacks the engine. `max_pieces` starts at 1. */
	doca_error_t (*query)(const struct doca_devinfo *device, struct nt_doca_limits *limits);
	/* Sets `object` and `ctx`, and a pool of `max_tasks`, which it may lower. */
	doca_error_t (*create)(struct nt_doca_queue *self);
	/* Optional: after each start of the context. */
	doca_error_t (*prepare)(struct nt_doca_queue *self);
	/* Sets the slot's task, over its two lists and with the slot as its user data. */
	doca_error_t (*make_task)(struct nt_doca_slot *slot);
	/* Once the context is idle, if `object` is set. */
	void (*destroy)(struct nt_doca_queue *self);
};

extern const struct nt_doca_engine nt_doca_dma, nt_doca_aes_gcm, nt_doca_sha256, nt_doca_deflate,
	nt_doca_inflate;

/* NULL where DOCA has no such engine, or the build did not find its library. */
const struct nt_doca_engine *nt_doca_engine_for(enum nt_opcode code);

int nt_doca_queue_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
		       struct nt_queue **out);

/* Fills in `enqueue`, `submit` and `poll`. */
void nt_doca_tasks_init(struct nt_doca_queue *self);

/* What every engine's callback does, for success and for failure, with the task's user data. */
void nt_doca_task_ended(union doca_data slot);

enum doca_ctx_states nt_doca_context_state(const struct nt_doca_queue *self);

/* These two may block until the timeout. Stopping needs all tasks freed, and tells if it did. */
doca_error_t nt_doca_context_start(struct nt_doca_queue *self);
bool nt_doca_context_stop(struct nt_doca_queue *self);

#endif

/* Opens and closes queues. */
#include <stdlib.h>
#include <string.h>

#include <doca_buf_inventory.h>

#include "queue.h"

static const struct nt_doca_engine *const engines[NT_OPCODES] = {
	[NT_OP_DMA_READ] = &nt_doca_dma,    [NT_OP_DMA_WRITE] = &nt_doca_dma,
#ifdef NT_HAS_DOCA_AES_GCM
	[NT_OP_AES_GCM] = &nt_doca_aes_gcm,
#endif
#ifdef NT_HAS_DOCA_SHA
	[NT_OP_SHA256] = &nt_doca_sha256,
#endif
#ifdef NT_HAS_DOCA_COMPRESS
	[NT_OP_DEFLATE] = &nt_doca_deflate, [NT_OP_INFLATE] = &nt_doca_inflate,
#endif
};

const struct nt_doca_engine *nt_doca_engine_for(enum nt_opcode code)
{
	return engines[code];
}

static bool drain(struct nt_doca_queue *self)
{
	const struct nt_fabric *fabric = self->doca->fabric;
	uint64_t deadline_ns = nt_now_ns(fabric) + NT_DOCA_TIMEOUT_NS;
	struct nt_op *done[NT_QUEUE_DEPTH];

	while (self->ring.polled < self->ring.enqueued) {
		self->queue.submit(&self->queue);
		if (self->queue.poll(&self->queue, done, NT_QUEUE_DEPTH))
			deadline_ns = nt_now_ns(fabric) + NT_DOCA_TIMEOUT_NS;
		else if (nt_now_ns(fabric) > deadline_ns)
			return false;
	}
	return true;
}

static void queue_close(struct nt_queue *queue)
{
	struct nt_doca_queue *self = (struct nt_doca_queue *)queue;
	struct nt_fabric *fabric = self->doca->fabric;

	if (self->ctx && !(drain(self) && nt_doca_context_stop(self))) {
		nt_error_set(&fabric->error, "the device %s has stalled", queue->driver);
		fabric->wedged = true;
		return;
	}
	if (self->object)
		self->engine->destroy(self);
	if (self->pe)
		doca_pe_destroy(self->pe);
	if (self->inventory)
		doca_buf_inventory_destroy(self->inventory);
	explicit_bzero(self->raw_key, sizeof(self->raw_key));
	free(self);
}

/* A task has one buffer on one side, and up to `max_pieces` on the other. */
static doca_error_t set_up(struct nt_doca_queue *self)
{
	doca_error_t result = self->engine->create(self);
	size_t buffers = (size_t)self->max_tasks * (self->queue.max_pieces + 1);

	if (!result)
		result = doca_buf_inventory_create(buffers, &self->inventory);
	if (!result)
		result = doca_buf_inventory_start(self->inventory);
	if (!result)
		result = doca_pe_create(&self->pe);
	if (!result)
		result = doca_pe_connect_ctx(self->pe, self->ctx);
	return result ? result : nt_doca_context_start(self);
}

int nt_doca_queue_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
		       struct nt_queue **out)
{
	struct nt_doca *doca = nt_provider_state(fabric, NT_DOCA);
	const struct nt_doca_limits *limits = &doca->limits[conf->code];

	/* Of the AES-GCM engine, only plain encryption with a short key is driven. */
	if (!limits->max_bytes || conf->cipher.header_bytes || conf->cipher.decrypts ||
	    nt_key_bytes(&conf->cipher) != NT_AES_KEY_BYTES)
		return -ENODEV;

	struct nt_doca_queue *self = calloc(1, sizeof(*self));

	if (!self)
		return -ENOMEM;
	self->doca = doca;
	self->engine = engines[conf->code];
	self->max_tasks = NT_QUEUE_DEPTH;
	memcpy(self->raw_key, conf->key, sizeof(self->raw_key));
	self->queue = (struct nt_queue){
		.close = queue_close,
		.driver = self->engine->driver,
		.max_pieces = NT_MIN(NT_MAX(limits->max_pieces, 1), NT_MAX_GATHER),
		.max_bytes = (uint32_t)NT_MIN(limits->max_bytes, UINT32_MAX),
		.providers = 1U << NT_DOCA,
	};
	nt_doca_tasks_init(self);

	doca_error_t result = set_up(self);

	if (!result) {
		*out = &self->queue;
		return 0;
	}
	nt_error_set(&fabric->error, "%s cannot start on %s: %s", self->queue.driver, doca->pci,
		     doca_error_get_descr(result));
	queue_close(&self->queue);
	return -EIO;
}

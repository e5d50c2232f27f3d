/* Starts and stops a queue's context. */
#include "queue.h"

enum doca_ctx_states nt_doca_context_state(const struct nt_doca_queue *self)
{
	enum doca_ctx_states state = DOCA_CTX_STATE_IDLE;

	doca_ctx_get_state(self->ctx, &state);
	return state;
}

static bool await_state(struct nt_doca_queue *self, enum doca_ctx_states wanted)
{
	const struct nt_fabric *fabric = self->doca->fabric;
	uint64_t deadline_ns = nt_now_ns(fabric) + NT_DOCA_TIMEOUT_NS;

	while (nt_doca_context_state(self) != wanted) {
		if (nt_now_ns(fabric) > deadline_ns)
			return false;
		doca_pe_progress(self->pe);
	}
	return true;
}

doca_error_t nt_doca_context_start(struct nt_doca_queue *self)
{
	doca_error_t result = doca_ctx_start(self->ctx);

	if (result == DOCA_ERROR_IN_PROGRESS)
		result = await_state(self, DOCA_CTX_STATE_RUNNING) ? DOCA_SUCCESS
								   : DOCA_ERROR_TIME_OUT;
	return result || !self->engine->prepare ? result : self->engine->prepare(self);
}

bool nt_doca_context_stop(struct nt_doca_queue *self)
{
	enum doca_ctx_states state = nt_doca_context_state(self);

	if (state == DOCA_CTX_STATE_STARTING || state == DOCA_CTX_STATE_RUNNING)
		doca_ctx_stop(self->ctx);
	return await_state(self, DOCA_CTX_STATE_IDLE);
}

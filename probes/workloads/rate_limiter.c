/*
 * A leaky bucket: packets wait in DPDK's ring, and leave at a fixed rate. They arrive a tenth
 * faster than that, so some are dropped. Time is that of the arrivals, not the core's.
 */
#include <string.h>

#include <rte_ring.h>

#include "kernel.h"

#define SLOTS 1024
#define CAPACITY (SLOTS - 1)
#define DEPARTURE_TICKS 140 /* arrivals are 0 to 255 apart */
#define INSTRUCTIONS 45
#define DEPARTURE_INSTRUCTIONS 35

struct limiter {
	struct rte_ring *queue;
	uint64_t ticks, admitted;
	uint32_t packets[SLOTS][PAYLOAD_WORDS];
	struct {
		uint64_t ticks, admitted, departed;
		uint32_t first_words[SLOTS];
	} model;
};

/* Answers with the first words of the packets that left, and in its last bit, with a drop. */
static uint64_t serve(void *state, const struct request *request, struct cost *cost)
{
	struct limiter *self = state;
	uint64_t departed = 0;
	void *packet;

	self->ticks += (uint8_t)request->random;
	for (; self->ticks >= DEPARTURE_TICKS; self->ticks -= DEPARTURE_TICKS) {
		if (rte_ring_sc_dequeue(self->queue, &packet) == 0)
			departed += *(const uint32_t *)packet;
		cost->instructions += DEPARTURE_INSTRUCTIONS;
		cost->loads++;
	}
	cost->instructions += INSTRUCTIONS;
	packet = self->packets[self->admitted % SLOTS];
	if (rte_ring_sp_enqueue(self->queue, packet))
		return 2 * departed + 1;
	memcpy(packet, request->payload, PAYLOAD_BYTES);
	cost->copied_bytes += PAYLOAD_BYTES;
	self->admitted++;
	return 2 * departed;
}

static bool agrees(void *state, const struct request *request, const uint64_t *answer)
{
	__auto_type model = &((struct limiter *)state)->model;
	uint64_t before = model->ticks / DEPARTURE_TICKS, departed = 0;

	model->ticks += (uint8_t)request->random;

	uint64_t end =
		NT_MIN(model->admitted, model->departed + model->ticks / DEPARTURE_TICKS - before);

	while (model->departed < end)
		departed += model->first_words[model->departed++ % SLOTS];

	bool is_dropped = model->admitted - model->departed == CAPACITY;

	if (!is_dropped)
		model->first_words[model->admitted++ % SLOTS] = request->payload[0];
	return !answer || *answer == 2 * departed + is_dropped;
}

static int prepare(void *state, struct nt_run *run)
{
	struct limiter *self = state;

	self->queue = nt_run_alloc(run, NT_MEMORY_PLAIN, (size_t)rte_ring_get_memsize(SLOTS));
	return self->queue ? rte_ring_init(self->queue, "workload", SLOTS,
					   RING_F_SP_ENQ | RING_F_SC_DEQ)
			   : -ENOMEM;
}

const struct kernel rate_limiter_kernel = {
	.name = "rate_limiter",
	.state_bytes = sizeof(struct limiter),
	.span_bytes = SLOTS * PAYLOAD_BYTES,
	.flows = 1,
	.fillers = 12 * SLOTS,
	.prepare = prepare,
	.serve = serve,
	.agrees = agrees,
};

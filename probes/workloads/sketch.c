/* A flow monitor: a count-min sketch, which answers with the flow's packets so far. */
#include <nictune/sketch.h>

#include "kernel.h"

#define FLOWS 65536

/* Other flows add one row's mean to a counter. Never do they add this many times that to all. */
#define MAX_ERROR 16

struct sketch {
	struct nt_sketch counters;
	uint32_t exact[FLOWS];
};

static uint64_t serve(void *state, const struct request *request, struct cost *cost)
{
	struct sketch *self = state;

	cost->instructions += NT_SKETCH_INSTRUCTIONS;
	cost->loads += NT_SKETCH_ROWS / OVERLAPPING_LOADS;
	return nt_sketch_count(&self->counters, scramble(tuple_hash(&request->tuple)));
}

static bool agrees(void *state, const struct request *request, const uint64_t *answer)
{
	uint64_t exact = ++((struct sketch *)state)->exact[request->flow];

	return !answer || (*answer >= exact &&
			   *answer <= exact + MAX_ERROR * (1 + request->number / NT_SKETCH_WIDTH));
}

const struct kernel sketch_kernel = {
	.name = "sketch",
	.state_bytes = sizeof(struct sketch),
	.span_bytes = sizeof(struct nt_sketch),
	.flows = FLOWS,
	.serve = serve,
	.agrees = agrees,
};

/* A flow monitor: a count-min sketch, which answers with the flow's packets so far. */
#include "kernel.h"

#define FLOWS 65536
#define ROWS 4
#define WIDTH 65536
#define INSTRUCTIONS (25 + 8 * ROWS)

/* Other flows add one row's mean to a counter. Never do they add this many times that to all. */
#define MAX_ERROR 16

struct sketch {
	uint32_t counters[ROWS][WIDTH];
	uint32_t exact[FLOWS];
};

static uint64_t serve(void *state, const struct request *request, struct cost *cost)
{
	struct sketch *self = state;
	uint64_t places = scramble(tuple_hash(&request->tuple));
	uint32_t least = UINT32_MAX;

	for (int row = 0; row < ROWS; row++, places /= WIDTH) {
		uint32_t count = ++self->counters[row][places % WIDTH];

		least = NT_MIN(least, count);
	}
	cost->instructions += INSTRUCTIONS;
	cost->loads += ROWS / OVERLAPPING_LOADS;
	return least;
}

static bool agrees(void *state, const struct request *request, const uint64_t *answer)
{
	uint64_t exact = ++((struct sketch *)state)->exact[request->flow];

	return !answer ||
	       (*answer >= exact && *answer <= exact + MAX_ERROR * (1 + request->number / WIDTH));
}

const struct kernel sketch_kernel = {
	.name = "sketch",
	.state_bytes = sizeof(struct sketch),
	.span_bytes = sizeof(uint32_t[ROWS][WIDTH]),
	.flows = FLOWS,
	.serve = serve,
	.agrees = agrees,
};

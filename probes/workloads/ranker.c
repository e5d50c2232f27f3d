/* A top ranker: quicksorts the request's 252 counts, and answers with a digest of the top ten. */
#include "kernel.h"

#define TOP 10
#define WORD_INSTRUCTIONS 4
#define STEP_INSTRUCTIONS 9 /* for each count of a partition */
#define PARTITION_INSTRUCTIONS 25

struct range {
	unsigned first, end;
};

struct ranker {
	uint32_t counts[PAYLOAD_WORDS];
	struct range unsorted[PAYLOAD_WORDS];
};

/* Puts the last count in its place, after all that are larger, and returns that place. */
static unsigned partition(uint32_t *counts, struct range range)
{
	uint32_t pivot = counts[range.end - 1];
	unsigned place = range.first;

	for (unsigned i = range.first; i < range.end - 1; i++) {
		uint32_t count = counts[i];

		counts[i] = counts[place];
		counts[place] = count;
		place += count > pivot;
	}
	counts[range.end - 1] = counts[place];
	counts[place] = pivot;
	return place;
}

static void sort(struct ranker *self, struct cost *cost)
{
	unsigned waiting = 0;

	self->unsorted[waiting++] = (struct range){0, PAYLOAD_WORDS};
	while (waiting) {
		struct range range = self->unsorted[--waiting];
		unsigned place = partition(self->counts, range);

		if (place - range.first > 1)
			self->unsorted[waiting++] = (struct range){range.first, place};
		if (range.end - place > 2)
			self->unsorted[waiting++] = (struct range){place + 1, range.end};
		cost->instructions +=
			PARTITION_INSTRUCTIONS + STEP_INSTRUCTIONS * (range.end - range.first);
	}
}

static uint64_t digest(const uint32_t *top)
{
	uint64_t sum = 0;

	for (int rank = 0; rank < TOP; rank++)
		sum = 31 * sum + top[rank];
	return sum;
}

static uint64_t serve(void *state, const struct request *request, struct cost *cost)
{
	struct ranker *self = state;

	for (size_t i = 0; i < PAYLOAD_WORDS; i++)
		self->counts[i] = fresh_word(request, i);
	cost->instructions += WORD_INSTRUCTIONS * (PAYLOAD_WORDS + TOP);
	sort(self, cost);
	return digest(self->counts);
}

static bool agrees(void *state, const struct request *request, const uint64_t *answer)
{
	uint32_t top[TOP] = {0};

	for (size_t i = 0; answer && i < PAYLOAD_WORDS; i++) {
		uint32_t count = fresh_word(request, i);

		for (int rank = 0; rank < TOP; rank++) {
			uint32_t lesser = NT_MIN(count, top[rank]);

			top[rank] = NT_MAX(count, top[rank]);
			count = lesser;
		}
	}
	return !answer || *answer == digest(top);
}

const struct kernel ranker_kernel = {
	.name = "ranker",
	.state_bytes = sizeof(struct ranker),
	.span_bytes = sizeof(struct ranker),
	.flows = 1,
	.serve = serve,
	.agrees = agrees,
};

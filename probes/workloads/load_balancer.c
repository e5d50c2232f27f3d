/* A Maglev load balancer. It answers with the flow's back end, from 1. */
#include "kernel.h"

#define FLOWS 65536
#define BACK_ENDS 64
#define PLACES 16381 /* a prime, so that every step visits all */
#define INSTRUCTIONS 25

struct balancer {
	uint16_t table[PLACES];
	uint16_t model[PLACES];
	bool has_model;
};

static uint32_t first_choice(unsigned back_end)
{
	return (uint32_t)(scramble(back_end) % PLACES);
}

static uint32_t step_of(unsigned back_end)
{
	return 1 + (uint32_t)(scramble(BACK_ENDS + back_end) % (PLACES - 1));
}

/* The back ends take turns, and each takes the free place that it likes best. */
static int prepare(void *state, struct nt_run *run)
{
	struct balancer *self = state;
	uint32_t next[BACK_ENDS];

	for (unsigned back_end = 0; back_end < BACK_ENDS; back_end++)
		next[back_end] = first_choice(back_end);
	for (unsigned turn = 0; turn < PLACES; turn++) {
		uint32_t *place = &next[turn % BACK_ENDS], step = step_of(turn % BACK_ENDS);

		while (self->table[*place])
			*place = (*place + step) % PLACES;
		self->table[*place] = 1 + turn % BACK_ENDS;
	}
	return 0;
}

static uint64_t serve(void *state, const struct request *request, struct cost *cost)
{
	cost->instructions += INSTRUCTIONS;
	cost->loads++;
	return ((const struct balancer *)state)->table[tuple_hash(&request->tuple) % PLACES];
}

/* By the definition of a back end's nth choice. */
static void fill_model(struct balancer *self)
{
	uint64_t tried[BACK_ENDS] = {0};

	for (unsigned filled = 0; filled < PLACES;) {
		unsigned own = filled % BACK_ENDS;
		uint64_t place = (first_choice(own) + tried[own]++ * step_of(own)) % PLACES;

		if (!self->model[place]) {
			self->model[place] = (uint16_t)(1 + own);
			filled++;
		}
	}
	self->has_model = true;
}

static bool agrees(void *state, const struct request *request, const uint64_t *answer)
{
	struct balancer *self = state;

	if (!self->has_model)
		fill_model(self);
	return !answer || *answer == self->model[tuple_hash(&request->tuple) % PLACES];
}

const struct kernel load_balancer_kernel = {
	.name = "load_balancer",
	.state_bytes = sizeof(struct balancer),
	.span_bytes = sizeof(uint16_t[PLACES]),
	.flows = FLOWS,
	.prepare = prepare,
	.serve = serve,
	.agrees = agrees,
};

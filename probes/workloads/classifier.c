/*
 * A Naive Bayes classifier of 252 features. It answers with the likeliest class and its surprise,
 * which is a negative logarithm in fixed point. The likelihoods are random: no cost depends on
 * them.
 */
#include "kernel.h"

#define FEATURES PAYLOAD_WORDS
#define VALUES 256
#define CLASSES 8
#define FEATURE_INSTRUCTIONS 14 /* with the classes in vectors */
#define CLASS_INSTRUCTIONS 6

struct classifier {
	uint16_t priors[CLASSES], surprises[FEATURES][VALUES][CLASSES];
};

static unsigned value_of(const struct request *request, size_t feature)
{
	return fresh_word(request, feature) >> 24;
}

static uint64_t serve(void *state, const struct request *request, struct cost *cost)
{
	const struct classifier *self = state;
	uint32_t sums[CLASSES] = {0};
	uint64_t best = UINT64_MAX;

	for (size_t feature = 0; feature < FEATURES; feature++) {
		const uint16_t *surprises = self->surprises[feature][value_of(request, feature)];

		for (unsigned kind = 0; kind < CLASSES; kind++)
			sums[kind] += surprises[kind];
	}
	for (unsigned kind = 0; kind < CLASSES; kind++)
		best = NT_MIN(best, (uint64_t)(self->priors[kind] + sums[kind]) * CLASSES + kind);
	cost->instructions +=
		FEATURES * FEATURE_INSTRUCTIONS + (size_t)CLASSES * CLASS_INSTRUCTIONS;
	cost->loads += FEATURES / OVERLAPPING_LOADS;
	return best;
}

static bool agrees(void *state, const struct request *request, const uint64_t *answer)
{
	const struct classifier *self = state;

	for (unsigned kind = 0; answer && kind < CLASSES; kind++) {
		uint64_t surprise = self->priors[kind];

		for (size_t feature = 0; feature < FEATURES; feature++)
			surprise += self->surprises[feature][value_of(request, feature)][kind];
		if (kind == *answer % CLASSES ? surprise != *answer / CLASSES
					      : surprise < *answer / CLASSES)
			return false;
	}
	return true;
}

static int prepare(void *state, struct nt_run *run)
{
	nt_fill_pattern(state, sizeof(struct classifier), run->seed);
	return 0;
}

const struct kernel classifier_kernel = {
	.name = "classifier",
	.state_bytes = sizeof(struct classifier),
	.span_bytes = sizeof(struct classifier),
	.flows = 1,
	.prepare = prepare,
	.serve = serve,
	.agrees = agrees,
};

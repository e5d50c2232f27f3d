/*
 * A packet scheduler after pFabric: a search tree orders packets by what their flows have left to
 * send. One round's packets leave, least first, while the next round's arrive.
 */
#include <stdlib.h>

#include "kernel.h"

#define ROUND 1024
#define INSTRUCTIONS 30
#define STEP_INSTRUCTIONS 6

struct packet {
	struct packet *children[2];
	uint32_t left_bytes;
};

struct scheduler {
	struct packet *roots[2], packets[2][ROUND];
	uint32_t arrived[2][ROUND]; /* the model's */
	uint64_t sorted_round;
};

static uint32_t left_bytes_of(const struct request *request)
{
	return (uint32_t)request->random;
}

/* Answers with what the flow of the packet that leaves has left. */
static uint64_t serve(void *state, const struct request *request, struct cost *cost)
{
	struct scheduler *self = state;
	unsigned filling = request->number / ROUND % 2, steps = 0;
	struct packet *packet = &self->packets[filling][request->number % ROUND], **link;

	*packet = (struct packet){.left_bytes = left_bytes_of(request)};
	for (link = &self->roots[filling]; *link; steps++)
		link = &(*link)->children[packet->left_bytes >= (*link)->left_bytes];
	*link = packet;
	for (link = &self->roots[!filling]; *link && (*link)->children[0]; steps++)
		link = &(*link)->children[0];
	cost->instructions += INSTRUCTIONS + STEP_INSTRUCTIONS * steps;
	cost->loads += steps;
	packet = *link;
	if (!packet)
		return 0;
	*link = packet->children[1];
	return packet->left_bytes;
}

static int compare(const void *a, const void *b)
{
	uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;

	return (first > second) - (first < second);
}

static bool agrees(void *state, const struct request *request, const uint64_t *answer)
{
	struct scheduler *self = state;
	uint64_t round = request->number / ROUND;
	uint32_t *leaving = self->arrived[(round + 1) % 2];

	self->arrived[round % 2][request->number % ROUND] = left_bytes_of(request);
	if (answer && self->sorted_round != round) {
		qsort(leaving, ROUND, sizeof(*leaving), compare);
		self->sorted_round = round;
	}
	return !answer || *answer == leaving[request->number % ROUND];
}

const struct kernel packet_scheduler_kernel = {
	.name = "packet_scheduler",
	.state_bytes = sizeof(struct scheduler),
	.span_bytes = sizeof(struct packet[2][ROUND]),
	.flows = 1,
	.fillers = ROUND + ROUND / 3, /* where a tree has its mean depth */
	.serve = serve,
	.agrees = agrees,
};

/*
 * A link of a replication chain. It keeps each update, with a checksum, in a list until the tail
 * acknowledges it, which the tail does a window later.
 */
#include <string.h>
#include <sys/queue.h>

#include "kernel.h"

#define WINDOW 256
#define INSTRUCTIONS 40

struct update {
	STAILQ_ENTRY(update) link;
	uint32_t sequence, checksum;
	_Alignas(uint64_t) uint32_t payload[PAYLOAD_WORDS];
};

struct replica {
	STAILQ_HEAD(, update) pending;
	struct update updates[WINDOW];
	const uint32_t *sent[WINDOW]; /* the model's */
};

static uint32_t checksum_of(const uint32_t *payload)
{
	return rte_hash_crc(payload, PAYLOAD_BYTES, 0);
}

/* Answers with the sequence and checksum of the update that is acknowledged. */
static uint64_t serve(void *state, const struct request *request, struct cost *cost)
{
	struct replica *self = state;
	struct update *update = STAILQ_FIRST(&self->pending);
	uint64_t acknowledged = (uint64_t)update->sequence << 32 | update->checksum;

	STAILQ_REMOVE_HEAD(&self->pending, link);
	memcpy(update->payload, request->payload, PAYLOAD_BYTES);
	update->sequence = (uint32_t)request->number;
	update->checksum = checksum_of(update->payload);
	STAILQ_INSERT_TAIL(&self->pending, update, link);
	cost->instructions += INSTRUCTIONS;
	cost->copied_bytes += PAYLOAD_BYTES;
	cost->hashed_bytes += PAYLOAD_BYTES;
	cost->loads++;
	return acknowledged;
}

static bool agrees(void *state, const struct request *request, const uint64_t *answer)
{
	const uint32_t **sent = &((struct replica *)state)->sent[request->number % WINDOW];
	const uint32_t *earlier = *sent;

	*sent = request->payload;
	return !answer ||
	       *answer == (earlier ? (request->number - WINDOW) << 32 | checksum_of(earlier) : 0);
}

static int prepare(void *state, struct nt_run *run)
{
	struct replica *self = state;

	STAILQ_INIT(&self->pending);
	for (unsigned i = 0; i < WINDOW; i++)
		STAILQ_INSERT_TAIL(&self->pending, &self->updates[i], link);
	return 0;
}

const struct kernel replication_kernel = {
	.name = "replication",
	.state_bytes = sizeof(struct replica),
	.span_bytes = sizeof(struct update[WINDOW]),
	.flows = 1,
	.fillers = WINDOW,
	.prepare = prepare,
	.serve = serve,
	.agrees = agrees,
};

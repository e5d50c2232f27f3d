/* A key-value cache on DPDK's hash table: 75 % reads, 20 % writes and 5 % deletions. */
#include <string.h>

#include <rte_hash.h>

#include "kernel.h"

#define KEYS 2048
#define ENTRIES (2 * KEYS)
#define INSTRUCTIONS 110
#define LOADS 3 /* the bucket, the key and the value's first line */

enum action {
	GET,
	PUT,
	DELETE
};

struct cache {
	struct rte_hash *table;
	uint32_t reply[PAYLOAD_WORDS], values[ENTRIES][PAYLOAD_WORDS];
	const uint32_t *written[KEYS]; /* the model's */
};

static enum action action_of(const struct request *request)
{
	unsigned twentieth = (uint16_t)request->random % 20;

	return request->number < 2 * KEYS || twentieth < 4 ? PUT : twentieth == 4 ? DELETE : GET;
}

static uint64_t ends_of(const uint32_t *value)
{
	return (uint64_t)value[0] << 32 | value[PAYLOAD_WORDS - 1];
}

/* A read answers with its value's ends, and the others with whether they had effect. */
static uint64_t serve(void *state, const struct request *request, struct cost *cost)
{
	struct cache *self = state;
	enum action action = action_of(request);

	cost->instructions += INSTRUCTIONS;
	cost->loads += LOADS;
	if (action == DELETE)
		return rte_hash_del_key(self->table, &request->tuple) >= 0;

	int place = action == PUT ? rte_hash_add_key(self->table, &request->tuple)
				  : rte_hash_lookup(self->table, &request->tuple);

	if (place < 0)
		return 0;
	cost->copied_bytes += PAYLOAD_BYTES;
	if (action == GET)
		return ends_of(memcpy(self->reply, self->values[place], PAYLOAD_BYTES));
	memcpy(self->values[place], request->payload, PAYLOAD_BYTES);
	return 1;
}

static bool agrees(void *state, const struct request *request, const uint64_t *answer)
{
	const uint32_t **value = &((struct cache *)state)->written[request->flow];
	enum action action = action_of(request);
	uint64_t expected = action == GET && *value ? ends_of(*value) : action == PUT || *value;

	if (action != GET)
		*value = action == PUT ? request->payload : NULL;
	return !answer || *answer == expected;
}

static void release(void *table)
{
	rte_hash_free(table);
}

static int prepare(void *state, struct nt_run *run)
{
	struct cache *self = state;

	self->table = rte_hash_create(&(struct rte_hash_parameters){.name = "workload",
								    .entries = ENTRIES,
								    .key_len = sizeof(struct tuple),
								    .hash_func = rte_hash_crc,
								    .socket_id = SOCKET_ID_ANY});
	return self->table ? nt_run_defer(run, release, self->table)
			   : nt_fail(run->error, -ENODEV, "DPDK has no room for a hash table");
}

const struct kernel cache_kernel = {
	.name = "cache",
	.state_bytes = sizeof(struct cache),
	.span_bytes = KEYS * PAYLOAD_BYTES,
	.flows = KEYS,
	.fillers = 2 * KEYS,
	.prepare = prepare,
	.serve = serve,
	.agrees = agrees,
};

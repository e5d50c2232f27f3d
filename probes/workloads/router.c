/* A router on DPDK's longest-prefix table. It answers with the route's number from 1, or 0. */
#include <rte_lpm.h>

#include "kernel.h"

#define FLOWS 4096
#define ROUTES 3072 /* so a quarter of the flows have none of their own */
#define INSTRUCTIONS 15
#define LINE_BYTES 64

struct router {
	struct rte_lpm *table;
	struct {
		uint32_t prefix;
		uint8_t bits;
	} routes[ROUTES];
};

static uint64_t serve(void *state, const struct request *request, struct cost *cost)
{
	const struct router *self = state;
	uint32_t hop;

	cost->instructions += INSTRUCTIONS;
	cost->loads++;
	return rte_lpm_lookup(self->table, rte_be_to_cpu_32(request->tuple.destination), &hop)
		       ? 0
		       : hop;
}

/* Of two routes for one prefix, the later holds. */
static bool agrees(void *state, const struct request *request, const uint64_t *answer)
{
	const struct router *self = state;
	uint32_t address = rte_be_to_cpu_32(request->tuple.destination);
	unsigned hop = 0, longest = 0;

	for (unsigned i = 0; answer && i < ROUTES; i++)
		if (self->routes[i].bits >= longest &&
		    has_prefix(address, self->routes[i].prefix, self->routes[i].bits)) {
			longest = self->routes[i].bits;
			hop = i + 1;
		}
	return !answer || *answer == hop;
}

static void release(void *table)
{
	rte_lpm_free(table);
}

static int prepare(void *state, struct nt_run *run)
{
	static const uint8_t lengths[] = {24, 24, 24, 24, 24, 24, 24, 23,
					  22, 22, 21, 20, 19, 16, 14, 28};
	const struct rte_lpm_config conf = {ROUTES, .number_tbl8s = ROUTES / NT_COUNT(lengths)};
	struct router *self = state;

	self->table = rte_lpm_create("workload", SOCKET_ID_ANY, &conf);
	if (!self->table)
		return nt_fail(run->error, -ENODEV, "DPDK has no room for a routing table");

	int err = nt_run_defer(run, release, self->table);

	for (unsigned i = 0; !err && i < ROUTES; i++) {
		self->routes[i].prefix = rte_be_to_cpu_32(tuple_of(i).destination);
		self->routes[i].bits = lengths[i % NT_COUNT(lengths)];
		err = rte_lpm_add(self->table, self->routes[i].prefix, self->routes[i].bits, i + 1);
	}
	return err;
}

const struct kernel router_kernel = {
	.name = "router",
	.state_bytes = sizeof(struct router),
	.span_bytes = (size_t)FLOWS * LINE_BYTES,
	.flows = FLOWS,
	.prepare = prepare,
	.serve = serve,
	.agrees = agrees,
};

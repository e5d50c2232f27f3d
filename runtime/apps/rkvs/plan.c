#include <string.h>

#include "plan.h"
#include "record.h"

#define MAX_RECORDS 100000000
#define MAX_CLIENTS 16
#define MAX_REPLICATED 4096
#define MAX_REPLICAS 64

static const char *const way_names[RKVS_WAYS] = {"a1", "a2", "a3", "a4", "a5", "a5_read"};

const char *rkvs_way_name(enum rkvs_way way)
{
	return way_names[way];
}

double rkvs_share(const struct rkvs_plan *plan, unsigned client, enum rkvs_way way)
{
	return client < plan->a5_clients ? way == RKVS_A5 : plan->shares[way];
}

/* The first client and the last stand for both kinds. */
bool rkvs_uses(const struct rkvs_plan *plan, enum rkvs_way way)
{
	return rkvs_share(plan, 0, way) > 0 || rkvs_share(plan, plan->clients - 1, way) > 0;
}

bool rkvs_sends_to(const struct rkvs_plan *plan, unsigned client, enum nt_role peer)
{
	return peer == plan->server &&
	       (plan->update_ppm || rkvs_share(plan, client, RKVS_A2) > 0 ||
		rkvs_share(plan, client, RKVS_A3) > 0 || rkvs_share(plan, client, RKVS_A5) > 0);
}

unsigned rkvs_lanes(const struct rkvs_plan *plan, unsigned client, enum nt_role peer)
{
	if (rkvs_sends_to(plan, client, peer))
		return plan->lanes;
	return peer == NT_HOST || plan->server == NT_SOC;
}

bool rkvs_needs_dma(const struct rkvs_plan *plan)
{
	return plan->server == NT_SOC &&
	       (plan->update_ppm || rkvs_uses(plan, RKVS_A2) || rkvs_uses(plan, RKVS_A3));
}

uint64_t rkvs_record_offset(const struct rkvs_plan *plan, uint32_t record)
{
	return (uint64_t)plan->buckets * RKVS_LINE_BYTES + (uint64_t)record * plan->stride_bytes;
}

/* In order of rank, the hottest copies would all lie in one bank of the soc's memory. */
uint64_t rkvs_copy_offset(const struct rkvs_plan *plan, uint32_t rank, uint32_t replica)
{
	uint32_t copy = replica ? plan->cached + (replica - 1) * plan->replicated + rank : rank;

	return rkvs_record_offset(plan, rkvs_scatter(copy, plan->copies));
}

int rkvs_region(struct nt_run *run, const struct rkvs_plan *plan, enum nt_role owner,
		const struct nt_region **out)
{
	size_t len = rkvs_record_offset(plan, owner == NT_HOST ? plan->records : plan->copies);

	return (run->role == owner ? nt_run_export : nt_run_import)(run, nt_role_name(owner), len,
								    out);
}

static int follow_mix(struct nt_run *run, struct rkvs_plan *plan)
{
	double sum = 0;

	for (size_t way = 0; way < NT_COUNT(run->tuning.rkvs_mix); way++)
		sum += run->tuning.rkvs_mix[way];
	if (sum <= 0)
		return nt_fail(run->error, -EINVAL, "mix.rkvs.a1 to mix.rkvs.a5 are all 0");
	for (size_t way = 0; way < NT_COUNT(run->tuning.rkvs_mix); way++)
		plan->shares[way] = run->tuning.rkvs_mix[way] / sum;
	return 0;
}

static int read_shares(struct nt_run *run, struct rkvs_plan *plan)
{
	const char *name = nt_run_text(run, "alternative");

	if (!name || strcmp(name, "mix") == 0)
		return follow_mix(run, plan);
	if (strcmp(name, "a4+a5") == 0) {
		plan->a5_clients = (unsigned)nt_run_number(run, "a5_clients", 0, plan->clients);
		name = way_names[RKVS_A4];
	}
	for (int way = 0; way < RKVS_WAYS; way++) {
		if (strcmp(name, way_names[way]) == 0) {
			plan->shares[way] = 1;
			return 0;
		}
	}
	return nt_fail(run->error, -EINVAL, "rkvs has no alternative %s", name);
}

/* A client thread gets several connections where fewer would leave server threads idle. */
static void choose_server(struct nt_run *run, struct rkvs_plan *plan)
{
	unsigned senders = 0;

	plan->server = NT_HOST;
	for (int way = RKVS_A2; way < RKVS_WAYS; way++)
		if (rkvs_uses(plan, way))
			plan->server = NT_SOC;
	for (unsigned client = 0; client < plan->clients; client++)
		senders += plan->threads * rkvs_sends_to(plan, client, plan->server);
	if (!senders)
		return;
	plan->server_threads = (unsigned)nt_run_number(run, "server_threads", 1, NT_MAX_CORES);
	plan->lanes = NT_MIN((plan->server_threads + senders - 1) / senders, plan->depth);
	plan->server_threads = NT_MIN(plan->server_threads, senders * plan->lanes);
}

/* With two entries for each home bucket, one in nineteen overflows. There is room for one in 8. */
static void lay_out(struct nt_run *run, struct rkvs_plan *plan)
{
	plan->records = (uint32_t)nt_run_number(run, "records", 1, MAX_RECORDS);
	plan->value_bytes = (uint32_t)nt_run_number(run, "value_bytes", RKVS_MIN_VALUE_BYTES,
						    RKVS_MAX_VALUE_BYTES);
	plan->seal_bytes = plan->update_ppm ? sizeof(struct rkvs_seal) : 0;
	plan->record_bytes = plan->seal_bytes + plan->value_bytes;
	plan->stride_bytes = NT_ROUND_UP(plan->record_bytes, RKVS_LINE_BYTES);
	plan->replicated = (uint32_t)nt_run_number(run, "replicated", 0,
						   NT_MIN(plan->records, MAX_REPLICATED));
	plan->replicas = (uint32_t)nt_run_number(run, "replicas", 1, MAX_REPLICAS);

	uint32_t extra = plan->replicated * (plan->replicas - 1);

	if (rkvs_uses(plan, RKVS_A5) || rkvs_uses(plan, RKVS_A5_READ)) {
		plan->cached =
			(uint32_t)nt_run_number(run, "cached", plan->replicated, plan->records);
		plan->copies = plan->cached + extra;
	}
	plan->home_buckets = (plan->records + extra + 1) / 2;
	plan->buckets = plan->home_buckets + plan->home_buckets / 8 + 32;
}

int rkvs_plan_read(struct nt_run *run, struct rkvs_plan *plan)
{
	*plan = (struct rkvs_plan){
		.clients = (unsigned)nt_run_number(run, "clients", 1, MAX_CLIENTS),
		.threads = (unsigned)nt_run_number(run, "threads", 1, NT_MAX_CORES),
		.depth = (unsigned)nt_run_number(run, "depth", 1, RKVS_MAX_DEPTH),
		.update_ppm = (uint32_t)nt_run_number(run, "update_ppm", 0, RKVS_PPM),
		.datagrams = nt_run_number_or(run, "datagrams", 0, 1, 0),
	};

	int err = read_shares(run, plan);

	if (err)
		return err;
	choose_server(run, plan);
	lay_out(run, plan);
	return 0;
}

/*
 * The benchmark: draws requests for the load generator, and checks every byte of every answer. No
 * request may see an older version than one that its thread had seen when it began.
 */
#include <stdio.h>

#include "client.h"
#include "keys.h"
#include "record.h"

/* For nt_work(). Beside its key, a request draws its kind, way and replica. */
#define DRAW_INSTRUCTIONS 70
#define LOOP_INSTRUCTIONS 80 /* the load generator's slot, and its histogram */
#define CHECK_INSTRUCTIONS 20

_Static_assert(RKVS_MAX_DEPTH <= NT_LOAD_MAX_BATCH, "one reap takes all that can be in flight");

struct sighting {
	uint64_t version, stamp;
};

struct bench {
	struct rkvs_client client;
	struct rkvs_keys keys;
	struct nt_rng rng;
	double shares[RKVS_WAYS];
	struct sighting *newest; /* by rank; NULL without updates */
	struct {
		uint32_t ticket, rank;
		struct sighting known;
	} slots[RKVS_MAX_DEPTH];
	uint64_t finished[RKVS_UPDATE + 1];
};

static unsigned draw_verb(struct bench *self)
{
	unsigned way = 0;

	if (nt_rng_below(&self->rng, RKVS_PPM) < self->client.plan->update_ppm)
		return RKVS_UPDATE;

	double left = nt_rng_unit(&self->rng);

	/* Whatever rounding leaves goes to the last way that has a share. */
	for (unsigned next = 0; left > 0 && next < RKVS_WAYS; next++) {
		if (self->shares[next] > 0)
			way = next;
		left -= self->shares[next];
	}
	return way;
}

static int start(struct bench *self, uint32_t ticket)
{
	const struct rkvs_plan *plan = self->client.plan;
	struct nt_fabric *fabric = self->client.fabric;
	unsigned slot = nt_ticket_slot(ticket);
	struct rkvs_request *request = &self->client.requests[slot];
	uint32_t rank = rkvs_keys_draw(fabric, &self->keys, &self->rng);

	nt_work(fabric, NT_WORK_INSTRUCTIONS, DRAW_INSTRUCTIONS + LOOP_INSTRUCTIONS);
	self->slots[slot].ticket = ticket;
	self->slots[slot].rank = rank;
	if (self->newest) {
		nt_touch(fabric, plan->records * sizeof(*self->newest), 1);
		self->slots[slot].known = self->newest[rank];
	}
	request->key = rkvs_sample_key(rank);
	request->verb = draw_verb(self);
	request->replica = (uint32_t)nt_rng_below(&self->rng, rkvs_replicas_of(plan, rank));
	if (request->verb == RKVS_UPDATE) {
		nt_work(fabric, NT_WORK_COPY, plan->value_bytes);
		rkvs_sample_value(request->record + plan->seal_bytes, plan->value_bytes,
				  request->key, nt_rng_next(&self->rng) | 1);
	}
	return rkvs_client_start(&self->client, slot);
}

static int issue(void *context, const uint32_t *tickets, unsigned count)
{
	struct bench *self = context;
	int err = 0;

	for (unsigned i = 0; !err && i < count; i++)
		err = start(self, tickets[i]);
	rkvs_client_submit(&self->client);
	return err ? err : (int)count;
}

static int reap(void *context, uint32_t *tickets, unsigned max)
{
	struct bench *self = context;
	int count = rkvs_client_poll(&self->client, tickets);

	for (int i = 0; i < count; i++)
		tickets[i] = self->slots[tickets[i]].ticket;
	return count;
}

/* Returns what is wrong with the slot's answer, or NULL. */
static const char *find_fault(struct bench *self, unsigned slot)
{
	const struct rkvs_plan *plan = self->client.plan;
	const struct rkvs_request *request = &self->client.requests[slot];
	const uint8_t *value = request->record + plan->seal_bytes;
	const struct sighting known = self->slots[slot].known;
	const struct sighting seen = {self->newest ? rkvs_version(request->record) : 0,
				      rkvs_stamp(value)};

	if (seen.version < known.version + (request->verb == RKVS_UPDATE))
		return "a stale version";
	if (!rkvs_is_sample(value, plan->value_bytes, request->key,
			    seen.version == known.version ? known.stamp : seen.stamp))
		return "a wrong value";
	if (self->newest && seen.version > self->newest[self->slots[slot].rank].version)
		self->newest[self->slots[slot].rank] = seen;
	return NULL;
}

static int check(void *context, const uint32_t *tickets, unsigned count, bool thorough)
{
	struct bench *self = context;
	struct nt_fabric *fabric = self->client.fabric;

	nt_work(fabric, NT_WORK_INSTRUCTIONS, count * CHECK_INSTRUCTIONS);
	nt_work(fabric, NT_WORK_HASH, count * self->client.plan->value_bytes);
	for (unsigned i = 0; i < count; i++) {
		unsigned slot = nt_ticket_slot(tickets[i]), verb = self->client.requests[slot].verb;
		const char *fault = find_fault(self, slot);

		if (fault)
			return nt_fail(&fabric->error, -EBADMSG,
				       "%s gave %s for the key of rank %u",
				       verb == RKVS_UPDATE ? "an update" : rkvs_way_name(verb),
				       fault, self->slots[slot].rank);
		self->finished[verb]++;
	}
	return 0;
}

static int report(struct nt_run *run, void *arg)
{
	const struct bench *self = arg;
	const struct rkvs_counts *counts = &self->client.counts;
	char name[24];

	for (int way = 0; way < RKVS_WAYS; way++) {
		snprintf(name, sizeof(name), "gets_%s", rkvs_way_name(way));
		if (self->shares[way] > 0)
			nt_run_metric(run, name, (double)self->finished[way]);
	}
	nt_run_metric(run, "updates", (double)self->finished[RKVS_UPDATE]);
	nt_run_metric(run, "host_reads", (double)counts->host_reads);
	nt_run_metric(run, "soc_reads", (double)counts->soc_reads);
	nt_run_metric(run, "sends", (double)counts->sends);
	nt_run_metric(run, "hits", (double)counts->hits);
	nt_run_metric(run, "misses", (double)counts->misses);
	nt_run_metric(run, "retries", (double)counts->retries);
	return 0;
}

static int add_thread(struct nt_run *run, const struct bench *common, unsigned thread)
{
	const struct rkvs_plan *plan = common->client.plan;
	struct bench *self = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*self));
	struct nt_load_conf conf = nt_run_load_conf(run);

	if (!self)
		return -ENOMEM;
	*self = *common;
	self->rng.state =
		nt_rng_next(&(struct nt_rng){run->seed + run->index * NT_MAX_CORES + thread});
	if (plan->update_ppm) {
		self->newest =
			nt_run_alloc(run, NT_MEMORY_PLAIN, plan->records * sizeof(*self->newest));
		if (!self->newest)
			return -ENOMEM;
	}

	int err = rkvs_client_open(run, &self->client, thread);

	if (!err)
		err = nt_run_load(run, &conf, &(struct nt_load_target){self, issue, reap, check},
				  (struct nt_load_units){.bytes = plan->value_bytes});
	return err ? err : nt_run_on_finish(run, report, self);
}

int rkvs_client_prepare(struct nt_run *run, const struct rkvs_plan *plan)
{
	struct bench common = {.client.plan = plan};
	int err = rkvs_keys_read(run, plan->records, &common.keys);

	for (int way = 0; way < RKVS_WAYS; way++)
		common.shares[way] = rkvs_share(plan, run->index, way);
	for (enum nt_role owner = NT_HOST; !err && owner <= plan->server; owner++)
		err = rkvs_region(run, plan, owner, &common.client.regions[owner]);
	for (unsigned thread = 0; !err && thread < plan->threads; thread++)
		err = add_thread(run, &common, thread);
	return err;
}

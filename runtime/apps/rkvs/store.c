/* Loads the benchmark's records into the host's region, and their index and copies into the soc's.
 */
#include "index.h"
#include "record.h"
#include "rkvs.h"

static void write_record(const struct rkvs_plan *plan, uint8_t *record, uint64_t key)
{
	rkvs_sample_value(record + plan->seal_bytes, plan->value_bytes, key, 0);
	if (plan->seal_bytes)
		rkvs_seal(record, plan->record_bytes, key, 0);
}

static int add_to_host(struct rkvs_builder *builder, uint8_t *base, uint32_t record, uint32_t rank)
{
	const struct rkvs_slot entry = {rkvs_sample_key(rank), record, RKVS_ENTRY, RKVS_NO_COPY};

	write_record(builder->plan, base + rkvs_record_offset(builder->plan, record), entry.key);
	return rkvs_insert(builder, entry, 0);
}

static int add_to_soc(struct rkvs_builder *builder, uint8_t *base, uint32_t record, uint32_t rank)
{
	const struct rkvs_plan *plan = builder->plan;
	const struct rkvs_slot entry = {rkvs_sample_key(rank), record, RKVS_ENTRY,
					rank < plan->cached ? rank : RKVS_NO_COPY};
	int err = 0;

	for (uint32_t replica = 0; !err && replica < rkvs_replicas_of(plan, rank); replica++) {
		if (rank < plan->cached)
			write_record(plan, base + rkvs_copy_offset(plan, rank, replica), entry.key);
		err = rkvs_insert(builder, entry, replica);
	}
	return err;
}

/* Keys are added in a scattered order, or the hot ones would never be in an overflow bucket. */
int rkvs_store_open(struct nt_run *run, const struct rkvs_plan *plan, const struct nt_region **out)
{
	int err = rkvs_region(run, plan, run->role, out);

	if (err)
		return err;

	uint8_t *base = (*out)->base;
	struct rkvs_builder builder = {plan, (struct rkvs_bucket *)base, 0};

	for (uint32_t record = 0; !err && record < plan->records; record++)
		err = (run->role == NT_HOST ? add_to_host : add_to_soc)(
			&builder, base, record, rkvs_scatter(record + 1, plan->records));
	return err ? nt_fail(run->error, err, "the index has no overflow bucket left") : 0;
}

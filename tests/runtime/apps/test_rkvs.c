/* What a healthy run of rkvs never meets: long chains, damage, and malformed requests. */
#include "../support.h"

#include "apps/rkvs/record.h"
#include "apps/rkvs/serve.h"

#define BUCKETS 4
#define ENTRIES (3 * BUCKETS + 1) /* all but the last bucket give a slot to a link */
#define VALUE_BYTES 21

static const struct rkvs_plan plan = {
	.records = ENTRIES + 1,
	.record_bytes = VALUE_BYTES,
	.home_buckets = 1,
	.buckets = BUCKETS,
	.shares[RKVS_A5] = 1,
	.clients = 1,
};

static struct rkvs_slot entry_of(uint32_t record)
{
	return (struct rkvs_slot){rkvs_sample_key(record), record, RKVS_ENTRY, RKVS_NO_COPY};
}

static struct rkvs_builder fill(struct rkvs_bucket *buckets)
{
	struct rkvs_builder builder = {&plan, buckets, 0};

	memset(buckets, 0, BUCKETS * sizeof(*buckets));
	for (uint32_t record = 0; record < ENTRIES; record++)
		assert_int_equal(rkvs_insert(&builder, entry_of(record), 0), 0);
	return builder;
}

static int find(const struct rkvs_bucket *buckets, uint32_t record, struct rkvs_slot *found)
{
	return rkvs_find(fabric, &plan, (const uint8_t *)buckets, rkvs_sample_key(record), found);
}

static void a_full_chain_keeps_every_key(void **state)
{
	struct rkvs_bucket buckets[BUCKETS];
	struct rkvs_builder builder = fill(buckets);
	struct rkvs_slot found;

	assert_int_equal(rkvs_insert(&builder, entry_of(ENTRIES), 0), -ENOSPC);
	for (uint32_t record = 0; record < ENTRIES; record++) {
		assert_int_equal(find(buckets, record, &found), RKVS_ENTRY);
		assert_int_equal(found.target, record);
	}
	assert_int_equal(find(buckets, ENTRIES, &found), -ENOENT);
}

static void a_damaged_bucket_leads_nowhere(void **state)
{
	const uint64_t key = rkvs_sample_key(ENTRIES);
	const struct rkvs_slot damaged[] = {
		{0, 1, RKVS_LINK, 0}, /* to its own bucket */
		{0, BUCKETS, RKVS_LINK, 0},
		{key, plan.records, RKVS_ENTRY, RKVS_NO_COPY},
		{key, 0, RKVS_ENTRY, plan.cached},
	};
	struct rkvs_bucket buckets[BUCKETS];
	struct rkvs_slot found;

	for (size_t i = 0; i < NT_COUNT(damaged); i++) {
		fill(buckets);
		buckets[1].slots[RKVS_SLOTS - 1] = damaged[i];
		assert_int_equal(find(buckets, ENTRIES, &found), -EBADMSG);
	}
}

static void any_changed_byte_is_noticed(void **state)
{
	uint8_t record[sizeof(struct rkvs_seal) + VALUE_BYTES];
	uint8_t *value = record + sizeof(struct rkvs_seal);

	rkvs_sample_value(value, VALUE_BYTES, 7, 9);
	rkvs_seal(record, sizeof(record), 7, 3);
	for (uint8_t *at = record; at < record + sizeof(record); at++) {
		*at ^= 1;
		assert_false(rkvs_is_sealed(record, sizeof(record), 7));
		assert_int_equal(rkvs_is_sample(value, VALUE_BYTES, 7, 9), at < value);
		*at ^= 1;
	}
	assert_true(rkvs_is_sealed(record, sizeof(record), 7));
	assert_false(rkvs_is_sealed(record, sizeof(record), 8));
	assert_false(rkvs_is_sample(value, VALUE_BYTES, 8, 9));
}

/* Returns the answer's verb, or the error. */
static int ask(uint32_t record, uint16_t verb, uint32_t len)
{
	struct rkvs_bucket buckets[BUCKETS];
	const struct nt_region own = {(uint8_t *)buckets, .len = sizeof(buckets)};
	struct rkvs_header header = {rkvs_sample_key(record), .verb = verb};
	struct rkvs_call call = {.message.produced = len, .buffer = (uint8_t *)&header};

	fill(buckets);

	int err = rkvs_call_begin(&(struct rkvs_service){fabric, &plan, .own = &own}, &call);

	return err < 0 ? err : header.verb;
}

static void the_server_answers_only_whole_requests_that_it_serves(void **state)
{
	const uint32_t len = sizeof(struct rkvs_header);

	assert_int_equal(ask(5, RKVS_A5, len), RKVS_ADDRESS);
	assert_int_equal(ask(ENTRIES, RKVS_A5, len), RKVS_ABSENT);
	assert_int_equal(ask(5, RKVS_A5, len - 1), -EBADMSG);
	assert_int_equal(ask(5, RKVS_A5, len + 1), -EBADMSG);
	assert_int_equal(ask(5, RKVS_A3, len), -EBADMSG);
	assert_int_equal(ask(5, RKVS_UPDATE, len + VALUE_BYTES), -EBADMSG);
	assert_int_equal(ask(5, UINT16_MAX, len), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_full_chain_keeps_every_key),
		TEST(a_damaged_bucket_leads_nowhere),
		TEST(any_changed_byte_is_noticed),
		TEST(the_server_answers_only_whole_requests_that_it_serves),
	};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

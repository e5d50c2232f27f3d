/* The cache construct's table, in front of a model store behind two queues that lag at random. */
#include <nictune/flow_cache.h>

#include "support.h"

#define KEYS 40
#define STEPS 20000
#define ENTRY_BYTES 12
#define MAX_EVICTING 3

enum verb {
	GET,
	SET,
	EVICT
};

struct query {
	enum verb verb;
	uint8_t key;
	uint32_t stamp;
	uint64_t value, expected;
};

static struct nt_cache cache;
static uint64_t store[KEYS], latest[KEYS];
static struct query queries[2 * STEPS];
static unsigned sent, served, answered;

static int prepare(struct nt_run *run)
{
	return nt_cache_open(&cache, run, 2 * NT_CACHE_WAYS, ENTRY_BYTES, MAX_EVICTING);
}

/* Every seventh is too long for an entry. */
static uint32_t len_of(uint64_t value)
{
	return value % 7 == 6 ? ENTRY_BYTES : sizeof(value);
}

static uint64_t read_value(struct nt_flow_reader reader)
{
	uint64_t value = 0;

	nt_flow_get(&reader, &value, sizeof(value));
	assert_true(!reader.is_short && reader.at == reader.end);
	return value;
}

static bool keep(uint8_t *place, uint64_t value)
{
	struct nt_flow_reader old;
	struct nt_bytes key;

	if (place)
		memcpy(place, &value, sizeof(value));
	if (nt_cache_take_evicted(&cache, &key, &old))
		queries[sent++] = (struct query){EVICT, key.data[0], .value = read_value(old)};
	assert_in_range(cache.evicting, 0, MAX_EVICTING);
	return place;
}

static void request(uint8_t key, uint64_t value, bool writes_back)
{
	struct query query = {value ? SET : GET, key, .value = value, .expected = latest[key]};
	struct nt_flow_reader found;

	if (!value && nt_cache_get(&cache, nt_bytes(&key, 1), &found, &query.stamp)) {
		assert_int_equal(read_value(found), latest[key]);
		return;
	}
	latest[key] = value ? value : latest[key];
	if (!value ||
	    !keep(nt_cache_put(&cache, nt_bytes(&key, 1), len_of(value), writes_back), value) ||
	    !writes_back)
		queries[sent++] = query;
}

static void serve(struct query *query)
{
	if (query->verb == GET)
		assert_int_equal(query->value = store[query->key], query->expected);
	store[query->key] = query->value;
}

static void answer(const struct query *query)
{
	if (query->verb == EVICT)
		nt_cache_end_eviction(&cache);
	if (query->verb == GET)
		keep(nt_cache_fill(&cache, nt_bytes(&query->key, 1), len_of(query->value),
				   query->stamp),
		     query->value);
}

static void every_get_sees_the_last_set(void **state)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		struct nt_run_state *side = prepare_side(NT_SOC, "{}", prepare);
		struct nt_rng rng = {seed};

		sent = served = answered = 0;
		memset(store, 0, sizeof(store));
		memset(latest, 0, sizeof(latest));
		for (uint64_t step = 1; step <= STEPS; step++) {
			uint64_t dice = nt_rng_below(&rng, 10);

			if (dice < 4)
				request((uint8_t)nt_rng_below(&rng, KEYS), dice ? 0 : step,
					seed % 2);
			else if (dice < 7 && served < sent)
				serve(&queries[served++]);
			else if (answered < served)
				answer(&queries[answered++]);
		}
		assert_in_range(cache.hits, cache.misses / 4, 2 * cache.misses);
		assert_int_equal(cache.evictions > 100, seed % 2);
		release_side(side);
	}
}

static void a_hot_key_outlasts_a_scan(void **state)
{
	struct nt_run_state *side = prepare_side(NT_SOC, "{}", prepare);
	struct nt_flow_reader value;
	uint32_t stamp;

	for (uint32_t cold = 1; cold <= 1000; cold++) {
		const uint32_t keys[] = {0, cold};

		for (size_t i = 0; i < NT_COUNT(keys); i++)
			if (!nt_cache_get(&cache, nt_bytes(&keys[i], sizeof(cold)), &value, &stamp))
				assert_non_null(nt_cache_fill(
					&cache, nt_bytes(&keys[i], sizeof(cold)), 0, stamp));
	}
	assert_int_equal(cache.hits, 999);
	release_side(side);
}

int main(void)
{
	const struct CMUnitTest tests[] = {TEST(every_get_sees_the_last_set),
					   TEST(a_hot_key_outlasts_a_scan)};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

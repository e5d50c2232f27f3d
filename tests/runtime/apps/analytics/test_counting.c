/* The window and the ranking against plain models, on objects that notice an undeclared change. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <nictune/rng.h>

#include "apps/analytics/ranking.h"
#include "apps/analytics/window.h"

#include <cmocka.h>

#define SEEDS 150
#define STEPS 300
#define KEYS 40
#define ALL_TALLIES (ANALYTICS_MAX_SOURCES * ANALYTICS_MAX_TOP)

static struct {
	struct {
		uint8_t *data, *copy, *is_declared; /* the copy is what a live move would have */
		size_t len;
	} all[3];
	unsigned count;
} objects;

static struct nt_fabric fabric;

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
nt_object __wrap_nt_object_new(struct nt_actor *self, size_t len)
{
	objects.all[objects.count].data = calloc(1, len);
	objects.all[objects.count].copy = calloc(1, len);
	objects.all[objects.count].is_declared = calloc(1, len);
	objects.all[objects.count].len = len;
	return ++objects.count;
}

const void *__wrap_nt_object_read(const struct nt_actor *self, nt_object object)
{
	return objects.all[object - 1].data;
}

void *__wrap_nt_object_write(struct nt_actor *self, nt_object object, size_t offset, size_t len)
{
	assert_true(offset + len <= objects.all[object - 1].len);
	memset(objects.all[object - 1].is_declared + offset, 1, len);
	return objects.all[object - 1].data + offset;
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

static void assert_changes_were_declared(void)
{
	for (unsigned i = 0; i < objects.count; i++) {
		uint8_t *marks = objects.all[i].is_declared, *end = marks + objects.all[i].len;

		for (uint8_t *mark = marks; (mark = memchr(mark, 1, (size_t)(end - mark)));)
			for (; mark < end && *mark; *mark++ = 0)
				objects.all[i].copy[mark - marks] =
					objects.all[i].data[mark - marks];
		assert_true(memcmp(objects.all[i].data, objects.all[i].copy, objects.all[i].len) ==
			    0);
	}
}

static void free_objects(void)
{
	for (; objects.count; objects.count--) {
		free(objects.all[objects.count - 1].data);
		free(objects.all[objects.count - 1].copy);
		free(objects.all[objects.count - 1].is_declared);
	}
}

/* All differ. Many start with another whole one, have zeros, or are as long as can be. */
static struct analytics_key key_for(unsigned number)
{
	static const uint8_t lens[] = {2, 3, 9, ANALYTICS_MAX_KEY_BYTES};
	uint8_t bytes[ANALYTICS_MAX_KEY_BYTES] = {(uint8_t)(number / 4 * 77),
						  (uint8_t)(number / 1024)};

	return analytics_key_of(bytes, lens[number % 4]);
}

static int by_rank(const void *first, const void *second)
{
	const struct analytics_tally *one = first, *other = second;
	int order = memcmp(one->key.bytes, other->key.bytes, NT_MIN(one->key.len, other->key.len));

	if (one->count != other->count)
		return one->count > other->count ? -1 : 1;
	return order ? order : one->key.len - other->key.len;
}

static void assert_first_of(struct analytics_tally *all, unsigned len, unsigned most,
			    const struct analytics_tally *top, unsigned top_len)
{
	qsort(all, len, sizeof(*all), by_rank);
	assert_int_equal(top_len, NT_MIN(len, most));
	assert_memory_equal(top, all, top_len * sizeof(*top));
}

/* Every tuple that was taken, with its time. */
struct history {
	uint64_t pane_ns;
	unsigned len;
	struct {
		uint64_t time_ns, count;
		unsigned key;
	} tuples[STEPS];
};

/* Returns the sum. */
static uint64_t recount(const struct history *history, uint64_t now_ns, uint64_t counts[KEYS])
{
	uint64_t sum = 0;

	memset(counts, 0, KEYS * sizeof(*counts));
	for (unsigned i = 0; i < history->len; i++)
		if (now_ns / history->pane_ns - history->tuples[i].time_ns / history->pane_ns <=
		    10) {
			counts[history->tuples[i].key] += history->tuples[i].count;
			sum += history->tuples[i].count;
		}
	return sum;
}

/* Returns the number of keys. */
static unsigned assert_window_holds(struct nt_actor *self, const struct analytics_window *window,
				    const uint64_t counts[KEYS], unsigned most)
{
	struct analytics_tally all[KEYS], top[KEYS];
	unsigned len = 0;

	for (unsigned key = 0; key < KEYS; key++)
		if (counts[key])
			all[len++] = (struct analytics_tally){key_for(key), counts[key]};
	assert_int_equal(window->keys, len);
	assert_first_of(all, len, most, top, analytics_window_top(self, window, top, most));
	return len;
}

/* Returns how many tuples found it full. */
static unsigned try_window(uint64_t seed)
{
	struct nt_rng rng = {seed};
	struct nt_actor self = {.fabric = &fabric, .now_ns = nt_rng_next(&rng) >> 8};
	struct history history = {.pane_ns = 1 + nt_rng_below(&rng, 200)};
	uint32_t capacity = 1 + (uint32_t)nt_rng_below(&rng, KEYS + 8);
	struct analytics_window window;
	uint64_t counts[KEYS];
	unsigned refusals = 0;

	assert_int_equal(
		analytics_window_open(&self, &window, capacity, 10 * history.pane_ns, seed), 0);
	for (unsigned step = 0; step < STEPS; step++) {
		uint64_t before = recount(&history, self.now_ns, counts);
		unsigned number = (unsigned)nt_rng_below(&rng, 1 + nt_rng_below(&rng, KEYS));
		uint64_t count = 1 + nt_rng_below(&rng, step % 50 ? 2 : UINT64_C(1) << 40);
		struct analytics_key key = key_for(number);

		self.now_ns += nt_rng_below(&rng, step % 64 ? 20 : 16 * history.pane_ns);
		assert_int_equal(analytics_window_slide(&self, &window),
				 recount(&history, self.now_ns, counts) < before);

		unsigned keys = assert_window_holds(&self, &window, counts,
						    step % 2 ? KEYS : 1 + step / 2 % KEYS);
		bool fits = counts[number] || keys < capacity;

		assert_changes_were_declared();
		assert_int_equal(analytics_window_add(&self, &window, &key, count),
				 fits ? 0 : -ENOSPC);
		assert_changes_were_declared();
		history.tuples[history.len] = (typeof(*history.tuples)){self.now_ns, count, number};
		history.len += fits;
		refusals += !fits;
	}
	free_objects();
	return refusals;
}

static void test_a_window_equals_a_recount_of_its_tuples(void **state)
{
	unsigned refusals = 0;

	for (uint64_t seed = 0; seed < SEEDS; seed++)
		refusals += try_window(seed);
	assert_in_range(refusals, SEEDS, SEEDS * STEPS / 2);
}

static void test_a_tuple_stays_for_the_window_and_at_most_a_tenth_longer(void **state)
{
	for (uint64_t start_ns = 0; start_ns < 250; start_ns++) {
		struct nt_actor self = {.fabric = &fabric, .now_ns = start_ns};
		struct analytics_key key = key_for(0);
		struct analytics_window window;

		assert_int_equal(analytics_window_open(&self, &window, 1, 1000, 0), 0);
		analytics_window_slide(&self, &window);
		assert_int_equal(analytics_window_add(&self, &window, &key, 1), 0);
		self.now_ns = start_ns + 1000;
		assert_false(analytics_window_slide(&self, &window));
		self.now_ns = start_ns % 2 ? start_ns + 1100 : UINT64_MAX;
		assert_true(analytics_window_slide(&self, &window));
		assert_int_equal(window.keys, 0);
		free_objects();
	}
}

static void try_ranking(uint64_t seed)
{
	static struct analytics_tally said[ANALYTICS_MAX_SOURCES][ANALYTICS_MAX_TOP],
		all[ALL_TALLIES];
	struct nt_rng rng = {seed};
	struct nt_actor self = {.fabric = &fabric};
	unsigned sources = 1 + seed % ANALYTICS_MAX_SOURCES, lens[ANALYTICS_MAX_SOURCES] = {0};
	unsigned top = seed % 5 ? 1 + (unsigned)nt_rng_below(&rng, 30) : ANALYTICS_MAX_TOP;
	uint64_t most = 1 + nt_rng_below(&rng, seed % 3 ? 4 : 1000);
	struct analytics_ranking ranking;

	assert_int_equal(analytics_ranking_open(&self, &ranking, sources, top), 0);
	for (unsigned step = 0; step < 30; step++) {
		unsigned source = (unsigned)nt_rng_below(&rng, sources), len = 0;

		lens[source] = step % 3 ? top : (unsigned)nt_rng_below(&rng, top);
		for (unsigned i = 0; i < lens[source]; i++)
			said[source][i] = (struct analytics_tally){key_for(i * sources + source),
								   1 + nt_rng_below(&rng, most)};
		assert_int_equal(analytics_ranking_replace(&self, &ranking, source, said[source],
							   lens[source]),
				 0);
		analytics_ranking_sort(&self, &ranking);
		assert_changes_were_declared();
		for (source = 0; source < sources; len += lens[source++])
			memcpy(all + len, said[source], lens[source] * sizeof(*all));
		assert_first_of(all, len, top, analytics_ranking_read(&self, &ranking),
				ranking.len);
	}
	assert_int_equal(analytics_ranking_replace(&self, &ranking, sources, all, 1), -EINVAL);
	assert_int_equal(analytics_ranking_replace(&self, &ranking, 0, all, top + 1), -EINVAL);
	free_objects();
}

static void test_a_ranking_equals_a_sort_of_what_its_sources_last_said(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++)
		try_ranking(seed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_window_equals_a_recount_of_its_tuples),
		cmocka_unit_test(test_a_tuple_stays_for_the_window_and_at_most_a_tenth_longer),
		cmocka_unit_test(test_a_ranking_equals_a_sort_of_what_its_sources_last_said),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

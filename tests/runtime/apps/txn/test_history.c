/* The checker of histories, on the known anomalies and on random serial runs. */
#include "../../support.h"
#include "history.h"

enum {
	X,
	Y
};

#define READ(key, value)                                                                           \
	{                                                                                          \
		GET, key, 0, value                                                                 \
	}
#define WRITE(key, value)                                                                          \
	{                                                                                          \
		PUT, key, value, 0                                                                 \
	}
#define ADDED(key, amount, sum)                                                                    \
	{                                                                                          \
		ADD, key, amount, sum                                                              \
	}
#define STEPS(...)                                                                                 \
	sizeof((struct step[]){__VA_ARGS__}) / sizeof(struct step), 0,                             \
	{                                                                                          \
		__VA_ARGS__                                                                        \
	}
#define DONE(start, end, ...)                                                                      \
	{                                                                                          \
		start, end, COMMITTED, STEPS(__VA_ARGS__)                                          \
	}
#define MAYBE(start, end, ...)                                                                     \
	{                                                                                          \
		start, end, UNKNOWN, STEPS(__VA_ARGS__)                                            \
	}
#define FALSE_FIRST(start, end, ...)                                                               \
	{                                                                                          \
		start, end, REFUSED, STEPS(__VA_ARGS__)                                            \
	}
#define FINDS(finding, ...)                                                                        \
	assert_int_equal(                                                                          \
		check((struct event[]){__VA_ARGS__}, sizeof((struct event[]){__VA_ARGS__})),       \
		finding)

static struct history history;

static enum finding check(const struct event *events, size_t bytes)
{
	history.count = (unsigned)(bytes / sizeof(*events));
	memcpy(history.events, events, bytes);
	return history_check(&history);
}

static void order_in_time_binds_only_those_that_do_not_overlap(void **state)
{
	FINDS(SERIALIZABLE, DONE(1, 4, WRITE(X, 1)), DONE(2, 3, READ(X, MISSING)));
	FINDS(SERIALIZABLE, DONE(1, 4, READ(X, 1)), DONE(2, 3, WRITE(X, 1)));
	FINDS(NOT_SERIALIZABLE, DONE(1, 2, WRITE(X, 1)), DONE(3, 4, READ(X, MISSING)));
	FINDS(NOT_SERIALIZABLE, DONE(1, 2, READ(X, 1)), DONE(3, 4, WRITE(X, 1)));
}

static void lost_updates_skews_and_halves_are_found(void **state)
{
	FINDS(SERIALIZABLE, DONE(1, 3, ADDED(X, 1, 3)), DONE(2, 4, ADDED(X, 2, 2)));
	FINDS(NOT_SERIALIZABLE, DONE(1, 3, ADDED(X, 1, 1)), DONE(2, 4, ADDED(X, 2, 2)));
	FINDS(NOT_SERIALIZABLE, DONE(1, 3, READ(X, MISSING), WRITE(Y, 1)),
	      DONE(2, 4, READ(Y, MISSING), WRITE(X, 1)));
	FINDS(NOT_SERIALIZABLE, DONE(1, 4, WRITE(X, 1), WRITE(Y, 1)),
	      DONE(2, 3, READ(X, 1), READ(Y, MISSING)));
	FINDS(NOT_SERIALIZABLE, DONE(1, 9, WRITE(X, 1)), DONE(2, 9, WRITE(Y, 1)),
	      DONE(3, 9, READ(X, 1), READ(Y, MISSING)), DONE(4, 9, READ(X, MISSING), READ(Y, 1)));
	FINDS(NOT_SERIALIZABLE, DONE(1, 2, WRITE(X, 1)), DONE(3, 4, {DELETE, X, 0, 0}),
	      DONE(5, 6, READ(X, 1)));
}

static void an_unknown_one_happens_whole_and_once_or_never(void **state)
{
	FINDS(SERIALIZABLE, MAYBE(1, 2, WRITE(X, 1)), DONE(3, 4, READ(X, 1)));
	FINDS(SERIALIZABLE, MAYBE(1, 2, WRITE(X, 1)), DONE(3, 4, READ(X, MISSING)));
	FINDS(SERIALIZABLE, MAYBE(1, NEVER, WRITE(X, 1)), DONE(3, 4, READ(X, MISSING)),
	      DONE(5, 6, READ(X, 1)));
	FINDS(NOT_SERIALIZABLE, MAYBE(1, 2, WRITE(X, 1)), DONE(3, 4, READ(X, MISSING)),
	      DONE(5, 6, READ(X, 1)));
	FINDS(NOT_SERIALIZABLE, MAYBE(1, NEVER, WRITE(X, 1)), DONE(3, 4, READ(X, 1)),
	      DONE(5, 6, READ(X, MISSING)));
	FINDS(NOT_SERIALIZABLE, MAYBE(1, NEVER, WRITE(X, 1), WRITE(Y, 1)),
	      DONE(3, 4, READ(X, 1), READ(Y, MISSING)));
	FINDS(NOT_SERIALIZABLE, MAYBE(1, NEVER, ADDED(X, 1, 0)), DONE(3, 4, READ(X, 2)));
}

static void conditions_are_reads(void **state)
{
	const struct step two = {IF_AT_LEAST, X, 2, 0}, none = {IF_MISSING, X, 0, 0};

	FINDS(SERIALIZABLE, DONE(1, 2, WRITE(X, 1)), FALSE_FIRST(3, 4, two, WRITE(X, 5)),
	      DONE(5, 6, READ(X, 1)));
	FINDS(NOT_SERIALIZABLE, DONE(1, 2, WRITE(X, 2)), FALSE_FIRST(3, 4, two));
	FINDS(NOT_SERIALIZABLE, DONE(1, 3, none, WRITE(X, 1)), DONE(2, 4, none, WRITE(X, 2)));
	FINDS(NOT_SERIALIZABLE, MAYBE(1, NEVER, two, WRITE(Y, 1)), DONE(2, 3, READ(Y, 1)));
}

static void a_serial_run_passes_until_one_result_is_changed(void **state)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		struct nt_rng rng = {seed};
		int64_t sums[HISTORY_KEYS] = {0};

		history.count = 100;
		for (unsigned n = 0; n < history.count; n++) {
			unsigned key = (unsigned)nt_rng_below(&rng, HISTORY_KEYS);
			int64_t amount = 2 + 2 * (int64_t)nt_rng_below(&rng, 1000);

			/* The list is in no order of time. */
			history.events[n * 37 % history.count] =
				(struct event)DONE(100 + 10 * n - nt_rng_below(&rng, 30),
						   101 + 10 * n + nt_rng_below(&rng, 30),
						   ADDED(key, amount, sums[key] + amount));
			sums[key] += amount;
		}
		assert_int_equal(history_check(&history), SERIALIZABLE);
		history.events[nt_rng_below(&rng, history.count)].steps->result++;
		assert_int_equal(history_check(&history), NOT_SERIALIZABLE);
	}
}

static void a_search_that_is_cut_off_says_so(void **state)
{
	for (history.count = 0; history.count < 24; history.count++)
		history.events[history.count] = (struct event)MAYBE(1, NEVER, ADDED(X, 2, 0));
	history.events[history.count++] = (struct event)DONE(2, 3, READ(X, 1));
	assert_int_equal(history_check(&history), TOO_HARD);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(order_in_time_binds_only_those_that_do_not_overlap),
		cmocka_unit_test(lost_updates_skews_and_halves_are_found),
		cmocka_unit_test(an_unknown_one_happens_whole_and_once_or_never),
		cmocka_unit_test(conditions_are_reads),
		cmocka_unit_test(a_serial_run_passes_until_one_result_is_changed),
		cmocka_unit_test(a_search_that_is_cut_off_says_so),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

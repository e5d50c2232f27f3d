/* The checker of histories. */
#include <stdio.h>

#include "../../support.h"
#include "history.h"

#define NEVER 0

static enum verdict verdict_of(const struct operation *operations, size_t count)
{
	static struct history history;

	history.count = (unsigned)count;
	memcpy(history.operations, operations, count * sizeof(*operations));
	return history_check(&history);
}

#define EXPECT(verdict, ...)                                                                       \
	assert_int_equal(verdict_of((const struct operation[]){__VA_ARGS__},                       \
				    NT_COUNT(((const struct operation[]){__VA_ARGS__}))),          \
			 verdict)
#define OP(verb, outcome, called, returned, text, number, result)                                  \
	((struct operation){verb, outcome, called, returned, text, number, result})
#define WRITE(called, returned, text)                                                              \
	OP(SET, (returned) ? DONE : UNKNOWN, called, returned, text, 0, 0)
#define READ(called, returned, text, token) OP(GETS, DONE, called, returned, text, token, 0)
#define MISS(called, returned) OP(GETS, ABSENT, called, returned, "", 0, 0)

static void a_read_sees_the_last_write_or_one_under_way(void **state)
{
	EXPECT(LINEARIZABLE, WRITE(1, 2, "a"), WRITE(3, 8, "b"), READ(4, 5, "a", 1),
	       READ(6, 7, "b", 2));
	EXPECT(NOT_LINEARIZABLE, WRITE(1, 2, "a"), WRITE(3, 4, "b"), READ(5, 6, "a", 1));
	EXPECT(NOT_LINEARIZABLE, WRITE(1, 2, "a"), WRITE(3, 8, "b"), READ(4, 5, "b", 1),
	       READ(6, 7, "a", 2));
	EXPECT(NOT_LINEARIZABLE, READ(1, 2, "a", 1), WRITE(3, 4, "a"));
	EXPECT(NOT_LINEARIZABLE, WRITE(1, 2, "a"), MISS(3, 4));
	EXPECT(LINEARIZABLE, WRITE(1, 2, "a"), OP(DELETE, DONE, 3, 4, "", 0, 0), MISS(5, 6));
}

static void an_unknown_write_happens_once_or_never(void **state)
{
	EXPECT(LINEARIZABLE, WRITE(1, NEVER, "a"), MISS(2, 3));
	EXPECT(LINEARIZABLE, WRITE(1, NEVER, "a"), WRITE(2, 3, "b"), READ(4, 5, "b", 1),
	       READ(6, 7, "a", 2));
	EXPECT(NOT_LINEARIZABLE, WRITE(1, NEVER, "a"), READ(2, 3, "a", 1), MISS(4, 5));
	EXPECT(NOT_LINEARIZABLE, WRITE(1, NEVER, "a"), READ(2, 3, "a", 1), WRITE(4, 5, "b"),
	       READ(6, 7, "a", 2));
	EXPECT(NOT_LINEARIZABLE, READ(1, 2, "a", 1), WRITE(3, NEVER, "a"));
	EXPECT(LINEARIZABLE, WRITE(1, 2, "1"), OP(INCR, UNKNOWN, 3, NEVER, "", 5, 0),
	       OP(APPEND, UNKNOWN, 4, NEVER, "0", 0, 0), READ(5, 6, "15", 1));
	EXPECT(NOT_LINEARIZABLE, WRITE(1, 2, "1"), OP(INCR, UNKNOWN, 3, NEVER, "", 5, 0),
	       READ(5, 6, "11", 1));
}

static void counts_and_swaps_are_atomic(void **state)
{
	EXPECT(LINEARIZABLE, WRITE(1, 2, "1"), OP(INCR, DONE, 3, 6, "", 1, 3),
	       OP(INCR, DONE, 4, 5, "", 1, 2));
	EXPECT(NOT_LINEARIZABLE, WRITE(1, 2, "1"), OP(INCR, DONE, 3, 6, "", 1, 2),
	       OP(INCR, DONE, 4, 5, "", 1, 2));
	EXPECT(NOT_LINEARIZABLE, WRITE(1, 2, "1"), OP(INCR, REFUSED, 3, 4, "", 1, 0));
	EXPECT(LINEARIZABLE, WRITE(1, 2, "a"), READ(3, 4, "a", 7),
	       OP(CAS, REFUSED, 5, 8, "b", 7, 0), OP(CAS, DONE, 6, 7, "c", 7, 0));
	EXPECT(NOT_LINEARIZABLE, WRITE(1, 2, "a"), READ(3, 4, "a", 7),
	       OP(CAS, DONE, 5, 8, "b", 7, 0), OP(CAS, DONE, 6, 7, "c", 7, 0));
	EXPECT(NOT_LINEARIZABLE, WRITE(1, 2, "a"), READ(3, 4, "a", 7),
	       OP(CAS, REFUSED, 5, 6, "b", 7, 0));
	EXPECT(NOT_LINEARIZABLE, WRITE(1, 2, "a"), READ(3, 4, "a", 7), WRITE(5, 6, "b"),
	       READ(7, 8, "b", 7));
}

/* Each increment takes effect at a time of its own, somewhere between its call and its return. */
static void overlapping_counts_pass_until_one_is_repeated(void **state)
{
	struct operation operations[60] = {WRITE(1, 2, "0")};

	for (uint64_t seed = 0; seed < 200; seed++) {
		struct nt_rng rng = {seed};
		uint64_t order[NT_COUNT(operations)] = {0};

		for (uint64_t i = 1; i < NT_COUNT(operations); i++) {
			bool overtakes = i > 1 && order[i - 1] == i - 1 && nt_rng_below(&rng, 2);

			order[i - overtakes] = i;
			order[i] = i - overtakes;
		}
		for (uint64_t i = 1; i < NT_COUNT(operations); i++)
			operations[i] = OP(
				INCR, i > 3 && i < 50 && !nt_rng_below(&rng, 12) ? UNKNOWN : DONE,
				10 * i, 10 * (i + 1 + nt_rng_below(&rng, 3)) + 1 + i % 8, "", 1,
				order[i]);
		assert_int_equal(verdict_of(operations, NT_COUNT(operations)), LINEARIZABLE);
		operations[55].result = operations[56].result;
		assert_int_equal(verdict_of(operations, NT_COUNT(operations)), NOT_LINEARIZABLE);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_read_sees_the_last_write_or_one_under_way),
		cmocka_unit_test(an_unknown_write_happens_once_or_never),
		cmocka_unit_test(counts_and_swaps_are_atomic),
		cmocka_unit_test(overlapping_counts_pass_until_one_is_repeated),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

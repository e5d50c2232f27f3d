/* Lines of txn's language, run on keys that are all missing at first. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../support.h"
#include "apps/txn/language.h"

#define NEW_VERSION 7

static struct txn_program program;
static char line[NT_MAX_LINE_BYTES + 1], said[NT_MAX_LINE_BYTES + 1];

static void assert_cells_fit_their_locks(const struct txn_cell *cells)
{
	for (unsigned i = 0; i < program.key_count; i++) {
		uint8_t flags = program.keys[i].flags;

		assert_int_equal(cells[i].version != 0,
				 flags & ITEM_LOCKS && !(flags & ITEM_ABSENT));
		assert_true(cells[i].len <= program.keys[i].room);
	}
}

/* Its buffers are exact, so that a sanitizer sees any step past them. */
static const char *run_bytes(const void *text, size_t len)
{
	uint8_t *copy = malloc(NT_MAX(len, 1)), *bytes = malloc(NT_MAX(len, 1));
	struct txn_answer answer = {said, 0, NT_MAX_LINE_BYTES};
	struct txn_cell cells[TXN_MAX_COMMANDS];

	for (unsigned i = 0; i < TXN_MAX_COMMANDS; i++)
		cells[i] = (struct txn_cell){.new_version = NEW_VERSION};
	if (txn_parse(memcpy(copy, text, len), len, &program, bytes, said)) {
		if (txn_evaluate(&program, bytes, cells, &answer))
			assert_cells_fit_their_locks(cells);
		said[answer.len] = '\0';
	}
	free(copy);
	free(bytes);
	return said;
}

static const char *run(const char *text)
{
	return run_bytes(text, strlen(text));
}

static void commands_see_those_before_them(void **state)
{
	static const char *const cases[][2] = {
		{"get a; version a", "COMMITTED nil 0"},
		{"put a hello; get a; get a 2; get a 99; version a", "COMMITTED hello he hello 7"},
		{"put a 1; delete a; get a; version a; if a missing", "COMMITTED nil 0"},
		{"add n 5; add n -7; add n +002; get n", "COMMITTED 5 -2 0 0"},
		{"put a nil; put b \"\"; put c \"x; y\"; get a; get b; get c",
		 "COMMITTED \"nil\" \"\" \"x; y\""},
		{"put \"\\x41\" \"\\\"\\\\\\n\\x0A\\x09\"; get A; get a",
		 "COMMITTED \"\\\"\\\\\\n\\n\\x09\" nil"},
		{"\xef\xbb\xbf  PUT\ta  caf\xc3\xa9 ;; Get a ; \r", "COMMITTED caf\xc3\xa9"},
		{"if a != x; if a version 0; put a x; if a = x; if a exists; if a version 7",
		 "COMMITTED"},
		{"get a; if a = \"\"", "ABORTED condition: command 2 is false"},
		{"put a 01; if a = 1", "ABORTED condition: command 2 is false"},
		{"if a exists", "ABORTED condition: command 1 is false"},
		{"put a x; if a version 6", "ABORTED condition: command 2 is false"},
		{"add n -9223372036854775808", "COMMITTED -9223372036854775808"},
		{"add n 9223372036854775807; add n 1",
		 "ABORTED number: command 2 would overflow 64 bits"},
		{"put n 1.5; add n 1",
		 "ABORTED number: command 2 found a value that is not a whole number of 64 bits"},
	};

	for (size_t i = 0; i < NT_COUNT(cases); i++)
		assert_string_equal(run(cases[i][0]), cases[i][1]);
}

static void mistakes_are_named(void **state)
{
	static const char *const cases[][2] = {
		{" ; ", "ERROR the line is empty: write get, version, put, delete, add or if"},
		{"get a; set a 1",
		 "command 2: \"set\" is not get, version, put, delete, add or if"},
		{"get", "command 1: write get KEY"},
		{"get a get b", "write get KEY, or get KEY BYTES"},
		{"get a -1", "write get KEY, or get KEY BYTES"},
		{"put a two words", "with \"quotes\" around spaces, and ; before"},
		{"put a \"open", "a quote is not closed"},
		{"put a \"x\"y", "a space must follow"},
		{"put a \"\\q\"", "the escapes are"},
		{"put a \"\\x4", "the escapes are"},
		{"get \"\"", "a key has 1 to 128 bytes"},
		{"add a 1,000", "\"1,000\" is not a whole number"},
		{"add a -", "\"-\" is not a whole number"},
		{"add a 9223372036854775808", "is not a whole number of 64 bits"},
		{"delete a\xc2\xa0", "it has a no-break space"},
		{"get a\rget b", "end lines with LF or CRLF"},
		{"if a == 1", "write if KEY exists, missing"},
		{"if a version x", "write if KEY version N"},
	};

	for (size_t i = 0; i < NT_COUNT(cases); i++)
		if (strncmp(run(cases[i][0]), "ERROR ", 6) != 0 || !strstr(said, cases[i][1]))
			fail_msg("%s gave %s", cases[i][0], said);
	assert_non_null(strstr(run_bytes("g\0e\0t\0", 6), "send UTF-8, not UTF-16"));
}

static void limits_are_exact(void **state)
{
	int len = 0;

	sprintf(line, "put %0128d %04096d", 0, 0);
	assert_string_equal(run(line), "COMMITTED");
	sprintf(line, "get %0129d", 0);
	assert_string_equal(run(line), "ERROR command 1: a key has 1 to 128 bytes");
	sprintf(line, "put a %04097d", 0);
	assert_string_equal(run(line), "ERROR command 1: a value has at most 4096 bytes");
	sprintf(line, "put a %04096d; get a; get a; get a; get a 4083", 0);
	assert_int_equal(strlen(run(line)), NT_MAX_LINE_BYTES);
	sprintf(line, "put a %04096d; get a; get a; get a; get a 4084", 0);
	assert_string_equal(run(line), "ABORTED size: the answer would be longer than 16384 bytes");
	for (int i = 0; i < TXN_MAX_COMMANDS; i++)
		len += sprintf(line + len, "delete %d;", i);
	assert_string_equal(run(line), "COMMITTED");
	sprintf(line + len, "get a");
	assert_string_equal(run(line), "ERROR command 33: a transaction has at most 32 commands");
}

static void comparisons_agree_with_c(void **state)
{
	static const int64_t numbers[] = {INT64_MIN, -10, -9, 0, 9, 10, INT64_MAX};
	static const char *const signs[] = {"<", "<=", ">", ">=", "=", "!="};

	for (size_t i = 0; i < NT_COUNT(numbers) * NT_COUNT(numbers); i++) {
		int64_t a = numbers[i / NT_COUNT(numbers)], b = numbers[i % NT_COUNT(numbers)];
		const bool holds[] = {(a < b), a <= b, (a > b), a >= b, a == b, a != b};

		for (size_t sign = 0; sign < NT_COUNT(signs); sign++) {
			sprintf(line, "put k %" PRId64 "; if k %s %" PRId64, a, signs[sign], b);
			assert_int_equal(strcmp(run(line), "COMMITTED") == 0, holds[sign]);
		}
	}
}

static void any_value_is_shown_as_a_command_takes_it(void **state)
{
	static const char awkward[] = "\"\\; \n\r\tnil\xc2\xa0";
	struct nt_rng rng = {1};

	for (unsigned round = 0; round < 2000; round++) {
		int len = sprintf(line, "put k \"");

		for (uint64_t left = nt_rng_below(&rng, 6); left; left--)
			len += sprintf(
				line + len, "\\x%02x",
				round % 2 ? (unsigned)nt_rng_below(&rng, 256)
					  : (unsigned)awkward[nt_rng_below(&rng, sizeof(awkward))]);
		sprintf(line + len, "\"; get k");
		assert_null(strpbrk(run(line), "\r\n"));
		assert_string_not_equal(said, "COMMITTED nil");
		sprintf(line + len, "\"; if k = %.100s", said + strlen("COMMITTED "));
		assert_string_equal(run(line), "COMMITTED");
	}
}

static void any_line_gets_one_line_of_a_known_kind(void **state)
{
	static const char *const commands[] = {
		"get a;",     "put a 12;",     "put b \"x \\x41\";",
		"add a -3;",  "delete b;",     "if a < 5;",
		"version b;", "if b missing;", "add b 9223372036854775807;",
	};
	struct nt_rng rng = {2};
	unsigned kinds[3] = {0};

	for (unsigned round = 0; round < 10000; round++) {
		size_t len = 0;

		for (uint64_t left = 1 + nt_rng_below(&rng, 8); left; left--)
			len += (size_t)sprintf(line + len, "%s",
					       commands[nt_rng_below(&rng, NT_COUNT(commands))]);
		for (uint64_t left = nt_rng_below(&rng, 3); left; left--)
			line[nt_rng_below(&rng, len)] = (char)nt_rng_below(&rng, 256);
		assert_null(strpbrk(run_bytes(line, len - nt_rng_below(&rng, 5)), "\r\n"));
		kinds[0] += strncmp(said, "COMMITTED", 9) == 0;
		kinds[1] += strncmp(said, "ABORTED ", 8) == 0;
		kinds[2] += strncmp(said, "ERROR ", 6) == 0;
	}
	assert_int_equal(kinds[0] + kinds[1] + kinds[2], 10000);
	assert_true(kinds[0] > 500 && kinds[1] > 500 && kinds[2] > 500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(commands_see_those_before_them),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(limits_are_exact),
		cmocka_unit_test(comparisons_agree_with_c),
		cmocka_unit_test(any_value_is_shown_as_a_command_takes_it),
		cmocka_unit_test(any_line_gets_one_line_of_a_known_kind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

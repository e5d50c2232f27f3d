#include <inttypes.h>
#include <stdio.h>

#include "language.h"

#define MISSING "nil"

/* `len` counts what does not fit, too. */
static void say(struct txn_answer *answer, const void *text, size_t len)
{
	if (answer->len + len <= answer->room)
		memcpy(answer->text + answer->len, text, len);
	answer->len += len;
}

static bool is_control(uint8_t byte)
{
	return byte < ' ' || byte == 0x7f;
}

static bool needs_quotes(const uint8_t *value, size_t len)
{
	bool needs = !len || (len == strlen(MISSING) && memcmp(value, MISSING, len) == 0);

	for (size_t i = 0; i < len; i++)
		needs |= is_control(value[i]) | (value[i] == ' ') | (value[i] == '"') |
			 (value[i] == ';') | (value[i] == '\\');
	return needs || memmem(value, len, TXN_NO_BREAK_SPACE, 2);
}

/* As a command would take it. */
static void say_value(struct txn_answer *answer, const uint8_t *value, size_t len)
{
	char escape[8];

	say(answer, " ", 1);
	if (!needs_quotes(value, len)) {
		say(answer, value, len);
		return;
	}
	say(answer, "\"", 1);
	for (const uint8_t *byte = value; byte < value + len; byte++) {
		if (*byte == '"' || *byte == '\\')
			say(answer, "\\", 1);
		if (*byte == '\n')
			say(answer, "\\n", 2);
		else if (is_control(*byte))
			say(answer, escape, (size_t)sprintf(escape, "\\x%02x", *byte));
		else
			say(answer, byte, 1);
	}
	say(answer, "\"", 1);
}

static void say_version(struct txn_answer *answer, uint64_t version)
{
	char text[TXN_NUMBER_BYTES + 2];

	say(answer, text, (size_t)sprintf(text, " %" PRIu64, version));
}

static bool is_equal(const struct txn_cell *cell, const uint8_t *value, size_t len)
{
	return cell->version && cell->len == len && memcmp(cell->value, value, len) == 0;
}

static void write_cell(struct txn_cell *cell, const void *value, size_t len)
{
	cell->value = value;
	cell->len = (uint16_t)len;
	cell->version = cell->new_version;
}

/* This and the next return NULL, or what is wrong with a number. A condition sets `holds`. */
static const char *run_numeric(const struct txn_command *command, struct txn_cell *cell,
			       struct txn_answer *answer, bool *holds)
{
	int64_t number = 0;

	if (cell->version && !txn_parse_number(cell->value, cell->len, &number))
		return "found a value that is not a whole number of 64 bits";
	if (command->code != TXN_ADD) {
		*holds = number < command->number   ? command->code <= TXN_IF_AT_MOST
			 : number > command->number ? command->code >= TXN_IF_MORE
						    : command->code == TXN_IF_AT_MOST ||
							      command->code == TXN_IF_AT_LEAST;
		return NULL;
	}
	if (__builtin_add_overflow(number, command->number, &number))
		return "would overflow 64 bits";
	write_cell(cell, cell->digits, (size_t)sprintf(cell->digits, "%" PRId64, number));
	say_value(answer, cell->value, cell->len);
	return NULL;
}

static const char *run(const struct txn_command *command, const uint8_t *bytes,
		       struct txn_cell *cell, struct txn_answer *answer, bool *holds)
{
	const uint8_t *value = bytes + command->value.at;

	switch (command->code) {
	case TXN_GET:
		if (cell->version)
			say_value(answer, cell->value, (size_t)NT_MIN(cell->len, command->number));
		else
			say(answer, " " MISSING, 1 + strlen(MISSING));
		return NULL;
	case TXN_VERSION:
		say_version(answer, cell->version);
		return NULL;
	case TXN_PUT:
		write_cell(cell, value, command->value.len);
		return NULL;
	case TXN_DELETE:
		cell->version = cell->len = 0;
		return NULL;
	case TXN_IF_EXISTS:
	case TXN_IF_MISSING:
		*holds = (cell->version != 0) == (command->code == TXN_IF_EXISTS);
		return NULL;
	case TXN_IF_VERSION:
		*holds = cell->version == (uint64_t)command->number;
		return NULL;
	case TXN_IF_EQUAL:
	case TXN_IF_UNEQUAL:
		*holds = is_equal(cell, value, command->value.len) ==
			 (command->code == TXN_IF_EQUAL);
		return NULL;
	default:
		return run_numeric(command, cell, answer, holds);
	}
}

bool txn_evaluate(const struct txn_program *program, const uint8_t *bytes, struct txn_cell *cells,
		  struct txn_answer *answer)
{
	answer->len = 0;
	say(answer, "COMMITTED", strlen("COMMITTED"));
	for (unsigned i = 0; i < program->command_count; i++) {
		const struct txn_command *command = &program->commands[i];
		bool holds = true;
		const char *flaw = run(command, bytes, &cells[command->key], answer, &holds);

		if (flaw || !holds) {
			answer->len = (size_t)sprintf(answer->text, "ABORTED %s: command %u %s",
						      flaw ? "number" : "condition", i + 1,
						      flaw ? flaw : "is false");
			return false;
		}
	}
	if (answer->len <= answer->room)
		return true;
	answer->len = (size_t)sprintf(answer->text,
				      "ABORTED size: the answer would be longer than %zu bytes",
				      answer->room);
	return false;
}

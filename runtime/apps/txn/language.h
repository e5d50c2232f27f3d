/* A transaction as a line of text (docs/txn.md): parsing it, and working out what it does. */
#ifndef NICTUNE_TXN_LANGUAGE_H
#define NICTUNE_TXN_LANGUAGE_H

#include <nictune/service.h>

#include "items.h"

#define TXN_MAX_COMMANDS 32
#define TXN_NUMBER_BYTES 20	      /* of the longest 64-bit number in decimal */
#define TXN_NO_BREAK_SPACE "\xc2\xa0" /* looks like a space, so only quotes may hold one */
#define TXN_ERROR_BYTES 200
#define TXN_MAX_WRITES_BYTES                                                                       \
	(NT_MAX_LINE_BYTES + TXN_MAX_COMMANDS * (sizeof(struct txn_item) + TXN_NUMBER_BYTES + 8))

enum txn_code {
	TXN_GET,
	TXN_VERSION,
	TXN_PUT,
	TXN_DELETE,
	TXN_ADD,
	TXN_IF_EXISTS,
	TXN_IF_MISSING,
	TXN_IF_VERSION,
	TXN_IF_EQUAL,
	TXN_IF_UNEQUAL,
	TXN_IF_LESS,
	TXN_IF_AT_MOST,
	TXN_IF_MORE,
	TXN_IF_AT_LEAST,
};

/* A place in a program's bytes. */
struct txn_text {
	uint16_t at, len;
};

struct txn_command {
	uint8_t code, key;
	struct txn_text value;
	int64_t number;
};

struct txn_key {
	struct txn_text name;
	uint8_t flags; /* as a participant is to be asked for it */
	uint16_t room;
};

/* It holds no pointer. Its keys are distinct. */
struct txn_program {
	uint8_t command_count, key_count;
	struct txn_command commands[TXN_MAX_COMMANDS];
	struct txn_key keys[TXN_MAX_COMMANDS];
};

/* `bytes` needs as much room as the line. False: `error` has the whole answer, as a string. */
bool txn_parse(const uint8_t *line, size_t len, struct txn_program *program, uint8_t *bytes,
	       char error[TXN_ERROR_BYTES]);

bool txn_parse_number(const uint8_t *text, size_t len, int64_t *number);

/* A key as the transaction finds it, and then as it leaves it. */
struct txn_cell {
	const uint8_t *value;
	uint64_t version; /* 0 while it is missing */
	uint64_t new_version;
	uint16_t len;
	char digits[TXN_NUMBER_BYTES + 1];
};

struct txn_answer {
	char *text;
	size_t len, room; /* at least TXN_ERROR_BYTES */
};

/* `cells` has one for each key. Returns whether the answer is that it commits. */
bool txn_evaluate(const struct txn_program *program, const uint8_t *bytes, struct txn_cell *cells,
		  struct txn_answer *answer);

#endif

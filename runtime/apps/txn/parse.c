#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "language.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define COMMANDS "get, version, put, delete, add or if"
#define SHOWN_BYTES 24

enum operand {
	NOTHING,
	VALUE,
	NUMBER,
	COUNT,
	OPTIONAL_COUNT
};

static const struct form {
	const char *verb, *test; /* the words before and after the key */
	enum operand operand;
	const char *usage;
} forms[] = {
	[TXN_GET] = {"get", NULL, OPTIONAL_COUNT, "get KEY, or get KEY BYTES"},
	[TXN_VERSION] = {"version", NULL, NOTHING, "version KEY"},
	[TXN_PUT] = {"put", NULL, VALUE, "put KEY VALUE, with \"quotes\" around spaces"},
	[TXN_DELETE] = {"delete", NULL, NOTHING, "delete KEY"},
	[TXN_ADD] = {"add", NULL, NUMBER, "add KEY NUMBER"},
	[TXN_IF_EXISTS] = {"if", "exists", NOTHING,
			   "if KEY exists, missing, version N, = VALUE, != VALUE, or <, <=, > or "
			   ">= NUMBER"},
	[TXN_IF_MISSING] = {"if", "missing", NOTHING, "if KEY missing"},
	[TXN_IF_VERSION] = {"if", "version", COUNT, "if KEY version N"},
	[TXN_IF_EQUAL] = {"if", "=", VALUE, "if KEY = VALUE"},
	[TXN_IF_UNEQUAL] = {"if", "!=", VALUE, "if KEY != VALUE"},
	[TXN_IF_LESS] = {"if", "<", NUMBER, "if KEY < NUMBER"},
	[TXN_IF_AT_MOST] = {"if", "<=", NUMBER, "if KEY <= NUMBER"},
	[TXN_IF_MORE] = {"if", ">", NUMBER, "if KEY > NUMBER"},
	[TXN_IF_AT_LEAST] = {"if", ">=", NUMBER, "if KEY >= NUMBER"},
};

struct parser {
	const uint8_t *next, *end;
	struct txn_program *program;
	uint8_t *bytes;
	uint16_t used;
	char *error;
};

__attribute__((format(printf, 2, 3))) static bool refuse(struct parser *parser, const char *format,
							 ...)
{
	int len = snprintf(parser->error, TXN_ERROR_BYTES,
			   "ERROR command %d: ", parser->program->command_count + 1);
	va_list args;

	va_start(args, format);
	vsnprintf(parser->error + len, TXN_ERROR_BYTES - (size_t)len, format, args);
	va_end(args);
	return false;
}

static bool refuse_line(char *error, const char *why)
{
	snprintf(error, TXN_ERROR_BYTES, "ERROR the line %s", why);
	return false;
}

static bool refuse_word(struct parser *parser, struct txn_text word, const char *what)
{
	char shown[SHOWN_BYTES + 1] = {0};

	for (unsigned i = 0; i < word.len && i < SHOWN_BYTES; i++) {
		uint8_t byte = parser->bytes[word.at + i];

		shown[i] = (char)(byte < ' ' || byte > '~' ? '?' : byte);
	}
	return refuse(parser, "\"%s\" is not %s", shown, what);
}

bool txn_parse_number(const uint8_t *text, size_t len, int64_t *number)
{
	bool is_negative = len && text[0] == '-';
	size_t start = is_negative || (len && text[0] == '+');

	*number = 0;
	for (size_t i = start; i < len; i++) {
		int digit = text[i] - '0';

		if (digit < 0 || digit > 9 || __builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, is_negative ? -digit : digit, number))
			return false;
	}
	return start < len;
}

static bool is_space(uint8_t byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static bool ends_word(const struct parser *parser)
{
	return parser->next == parser->end || *parser->next == ';' || is_space(*parser->next);
}

/* Whether this command has another. */
static bool has_word(struct parser *parser)
{
	while (parser->next < parser->end && is_space(*parser->next))
		parser->next++;
	return !ends_word(parser);
}

static int next_byte(struct parser *parser)
{
	return parser->next < parser->end ? *parser->next++ : -1;
}

static int hex_digit(int byte)
{
	if (byte >= '0' && byte <= '9')
		return byte - '0';
	byte |= 'a' - 'A';
	return byte >= 'a' && byte <= 'f' ? byte - 'a' + 10 : -1;
}

/* What follows a backslash stands for, or -1. */
static int unescape(struct parser *parser)
{
	int byte = next_byte(parser);

	if (byte != 'x')
		return byte == '"' || byte == '\\' ? byte : byte == 'n' ? '\n' : -1;

	int high = hex_digit(next_byte(parser)), low = hex_digit(next_byte(parser));

	return high < 0 || low < 0 ? -1 : 16 * high + low;
}

static bool read_quoted(struct parser *parser)
{
	parser->next++;
	for (int byte; (byte = next_byte(parser)) != '"';) {
		if (byte < 0)
			return refuse(parser, "a quote is not closed");
		if (byte == '\\' && (byte = unescape(parser)) < 0)
			return refuse(parser, "the escapes are \\\", \\\\, \\n and \\xHH");
		parser->bytes[parser->used++] = (uint8_t)byte;
	}
	return ends_word(parser) || refuse(parser, "a space must follow a closing quote");
}

static bool read_word(struct parser *parser, const struct form *form, struct txn_text *word)
{
	*word = (struct txn_text){parser->used, 0};
	if (!has_word(parser))
		return refuse(parser, "write %s", form->usage);
	if (*parser->next == '"' && !read_quoted(parser))
		return false;

	const uint8_t *bare = parser->next;

	while (!ends_word(parser))
		parser->bytes[parser->used++] = *parser->next++;
	word->len = parser->used - word->at;
	return !memmem(bare, (size_t)(parser->next - bare), TXN_NO_BREAK_SPACE, 2) ||
	       refuse(parser, "it has a no-break space: write a plain one, or use quotes");
}

static bool is_word(const struct parser *parser, struct txn_text word, const char *text)
{
	return text && word.len == strlen(text) &&
	       strncasecmp((const char *)parser->bytes + word.at, text, word.len) == 0;
}

static const struct form *find_form(const struct parser *parser, struct txn_text word, bool is_test)
{
	for (const struct form *form = forms; form < forms + NT_COUNT(forms); form++)
		if (is_word(parser, word, is_test ? form->test : form->verb))
			return form;
	return NULL;
}

static bool read_key(struct parser *parser, const struct form *form, uint8_t *index)
{
	struct txn_program *program = parser->program;
	struct txn_text name;

	if (!read_word(parser, form, &name))
		return false;
	if (!name.len || name.len > TXN_MAX_KEY_BYTES)
		return refuse(parser, "a key has 1 to %d bytes", TXN_MAX_KEY_BYTES);
	for (*index = 0; *index < program->key_count; ++*index) {
		struct txn_text known = program->keys[*index].name;

		if (known.len == name.len &&
		    memcmp(parser->bytes + known.at, parser->bytes + name.at, name.len) == 0)
			return true;
	}
	program->keys[program->key_count++] = (struct txn_key){.name = name};
	return true;
}

static bool read_operand(struct parser *parser, const struct form *form,
			 struct txn_command *command)
{
	struct txn_text *word = &command->value;

	command->number = TXN_MAX_VALUE_BYTES;
	if (form->operand == NOTHING || (form->operand == OPTIONAL_COUNT && !has_word(parser)))
		return true;
	if (!read_word(parser, form, word))
		return false;
	if (form->operand == VALUE)
		return word->len <= TXN_MAX_VALUE_BYTES ||
		       refuse(parser, "a value has at most %d bytes", TXN_MAX_VALUE_BYTES);

	bool is_number = txn_parse_number(parser->bytes + word->at, word->len, &command->number);

	if (form->operand == NUMBER)
		return is_number || refuse_word(parser, *word, "a whole number of 64 bits");
	return (is_number && command->number >= 0) || refuse(parser, "write %s", form->usage);
}

/* Commands run in order, so a key's last write says what room it needs. */
static void note_use(struct txn_key *key, const struct txn_command *command)
{
	enum txn_code code = command->code;
	bool needs_value = code == TXN_GET || code == TXN_ADD || code >= TXN_IF_EQUAL;

	if (needs_value && !(key->flags & ITEM_LOCKS))
		key->flags |= ITEM_WANTS_VALUE;
	if (code != TXN_PUT && code != TXN_DELETE && code != TXN_ADD)
		return;
	key->flags = (key->flags & ITEM_WANTS_VALUE) | ITEM_LOCKS |
		     (code == TXN_DELETE ? ITEM_ABSENT : 0);
	key->room = code == TXN_ADD ? TXN_NUMBER_BYTES : command->value.len;
}

static bool read_command(struct parser *parser)
{
	struct txn_program *program = parser->program;
	struct txn_command command = {0};
	struct txn_text word;

	if (program->command_count == TXN_MAX_COMMANDS)
		return refuse(parser, "a transaction has at most %d commands", TXN_MAX_COMMANDS);
	if (!read_word(parser, forms, &word))
		return false;

	const struct form *first = find_form(parser, word, false), *form = first;

	if (!form)
		return refuse_word(parser, word, COMMANDS);
	if (!read_key(parser, form, &command.key) ||
	    (form->test && !read_word(parser, form, &word)))
		return false;
	if (form->test && !(form = find_form(parser, word, true)))
		return refuse(parser, "write %s", first->usage);
	if (!read_operand(parser, form, &command))
		return false;
	if (has_word(parser))
		return refuse(parser, "write %s, and ; before the next command", form->usage);
	command.code = (uint8_t)(form - forms);
	note_use(&program->keys[command.key], &command);
	program->commands[program->command_count++] = command;
	return true;
}

bool txn_parse(const uint8_t *line, size_t len, struct txn_program *program, uint8_t *bytes,
	       char error[TXN_ERROR_BYTES])
{
	struct parser parser = {line, line + len, program, bytes, 0, error};

	program->command_count = program->key_count = 0;
	if (len > NT_MAX_LINE_BYTES)
		return refuse_line(error, "is too long");
	if (memchr(line, 0, len))
		return refuse_line(error,
				   "has a zero byte: send UTF-8, not UTF-16, or write \"\\x00\"");
	if (len && memchr(line, '\r', len - 1))
		return refuse_line(error, "has a CR within it: end lines with LF or CRLF");
	if (len >= 3 && memcmp(line, BYTE_ORDER_MARK, 3) == 0)
		parser.next += 3;
	do {
		if (has_word(&parser) && !read_command(&parser))
			return false;
	} while (next_byte(&parser) == ';');
	return program->command_count || refuse_line(error, "is empty: write " COMMANDS);
}

#include <string.h>

#include "protocol.h"

#define WORDS_BEFORE_LENGTH 4 /* verb, key, flags and exptime */

/* memcached reads a larger exptime as a date. */
#define MAX_RELATIVE_S (INT64_C(30) * 24 * 3600)

struct words {
	const char *at, *end;
};

struct word {
	const char *text;
	size_t len;
};

/* In `fields`: key, flags, exptime, bytes, CAS value, delta, and an exptime that may be absent. */
static const struct syntax {
	const char *name, *fields;
	uint8_t verb, options, status;
} syntaxes[] = {
	{"get", "", KV_GET, 0, 0},
	{"set", "kfeb", KV_SET, 0, 0},
	{"gets", "", KV_GET, KV_WITH_CAS, 0},
	{"delete", "kE", KV_DELETE, 0, 0},
	{"add", "kfeb", KV_ADD, 0, 0},
	{"replace", "kfeb", KV_REPLACE, 0, 0},
	{"append", "kfeb", KV_APPEND, 0, 0},
	{"prepend", "kfeb", KV_PREPEND, 0, 0},
	{"cas", "kfebc", KV_CAS, 0, 0},
	{"incr", "kd", KV_INCR, 0, 0},
	{"decr", "kd", KV_DECR, 0, 0},
	{"touch", "ke", KV_TOUCH, 0, 0},
	{"gat", "e", KV_GAT, 0, 0},
	{"gats", "e", KV_GAT, KV_WITH_CAS, 0},
	{"flush_all", "E", KV_FLUSH, 0, 0},
	{"stats", "", KV_STATS, 0, 0},
	{"verbosity", "e", KV_REPLY, 0, KV_OK},
	{"version", "", KV_REPLY, 0, KV_VERSION},
	{"quit", "", KV_QUIT, 0, 0},
};

static const char *const status_lines[KV_STATUSES] = {
	[KV_STORED] = "STORED\r\n",
	[KV_NOT_STORED] = "NOT_STORED\r\n",
	[KV_EXISTS] = "EXISTS\r\n",
	[KV_NOT_FOUND] = "NOT_FOUND\r\n",
	[KV_DELETED] = "DELETED\r\n",
	[KV_TOUCHED] = "TOUCHED\r\n",
	[KV_OK] = "OK\r\n",
	/* Clients choose how to talk by this number. */
	[KV_VERSION] = "VERSION 1.6.0-nictune\r\n",
	[KV_UNKNOWN_COMMAND] = "ERROR\r\n",
	[KV_BAD_LINE] = "CLIENT_ERROR bad command line format\r\n",
	[KV_LONG_LINE] = "CLIENT_ERROR line too long\r\n",
	[KV_BAD_CHUNK] = "CLIENT_ERROR bad data chunk\r\n",
	[KV_BAD_DELTA] = "CLIENT_ERROR invalid numeric delta argument\r\n",
	[KV_NOT_NUMERIC] = "CLIENT_ERROR cannot increment or decrement non-numeric value\r\n",
	[KV_TOO_LARGE] = "SERVER_ERROR object too large for cache\r\n",
	[KV_NO_MEMORY] = "SERVER_ERROR out of memory storing object\r\n",
	[KV_TIMED_OUT] =
		"SERVER_ERROR no majority answered in time; a write may still take effect\r\n",
	[KV_BUSY] = "SERVER_ERROR too many requests are waiting\r\n",
};

const char *kv_status_line(enum kv_status status)
{
	return status < KV_STATUSES && status_lines[status] ? status_lines[status] : "";
}

uint64_t kv_expiry_ns(int64_t exptime, uint64_t now_ns, uint64_t unix_ns)
{
	if (exptime <= 0)
		return exptime ? 0 : UINT64_MAX;

	uint64_t ahead_ns = (uint64_t)exptime * NT_S;

	if (exptime > MAX_RELATIVE_S)
		ahead_ns -= NT_MIN(ahead_ns, unix_ns);
	return now_ns + ahead_ns;
}

bool kv_parse_number(const char *text, size_t len, uint64_t *out)
{
	*out = 0;
	for (size_t i = 0; i < len; i++)
		if (text[i] < '0' || text[i] > '9' || __builtin_mul_overflow(*out, 10, out) ||
		    __builtin_add_overflow(*out, text[i] - '0', out))
			return false;
	return len > 0;
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\r';
}

static void skip_blanks(struct words *words)
{
	while (words->at < words->end && is_blank(*words->at))
		words->at++;
}

static struct word next_word(struct words *words)
{
	skip_blanks(words);

	const char *start = words->at;

	while (words->at < words->end && !is_blank(*words->at) && *words->at != '\n')
		words->at++;
	return (struct word){start, (size_t)(words->at - start)};
}

static bool is(struct word word, const char *text)
{
	return strlen(text) == word.len && memcmp(word.text, text, word.len) == 0;
}

static bool parse_exptime(struct word word, int64_t *out)
{
	bool negative = word.len && word.text[0] == '-';
	uint64_t number;

	if (!kv_parse_number(word.text + negative, word.len - negative, &number) ||
	    number > UINT32_MAX)
		return false;
	*out = negative ? -(int64_t)number : (int64_t)number;
	return true;
}

static bool parse_field(char field, struct word word, struct kv_command *command)
{
	struct kv_header *header = &command->header;
	uint64_t number;

	if (field == 'k') {
		command->key = word.text;
		header->key_len = (uint8_t)word.len;
		return word.len <= KV_MAX_KEY_BYTES;
	}
	if (field == 'e' || field == 'E')
		return parse_exptime(word, &header->exptime);
	if (field == 'c' || field == 'd')
		return kv_parse_number(word.text, word.len, &header->number);
	if (!kv_parse_number(word.text, word.len, &number))
		return false;
	*(field == 'f' ? &header->flags : &header->value_len) = (uint32_t)number;
	return number <= (field == 'f' ? UINT32_MAX : INT32_MAX);
}

static enum kv_status parse_fields(const struct syntax *syntax, struct words *words,
				   struct kv_command *command)
{
	enum kv_status status = KV_UNDECIDED;

	for (const char *field = syntax->fields; *field; field++) {
		struct words before = *words;
		struct word word = next_word(words);
		bool absent = !word.len || (*field != 'k' && is(word, "noreply"));

		if (absent) {
			*words = before;
			return *field == 'E' ? status : KV_UNKNOWN_COMMAND;
		}
		if (!parse_field(*field, word, command) && !status)
			status = *field == 'd' ? KV_BAD_DELTA : KV_BAD_LINE;
	}
	return status;
}

static enum kv_status parse_rest(const struct syntax *syntax, struct words *words,
				 struct kv_command *command)
{
	enum kv_status status = parse_fields(syntax, words, command);
	struct word word = next_word(words);

	/* Those that take nothing ignore what they get, but `stats` has no sub-commands here. */
	if (!syntax->fields[0])
		return word.len && syntax->verb == KV_STATS ? KV_UNKNOWN_COMMAND : status;
	if (is(word, "noreply")) {
		command->header.options |= KV_NOREPLY;
		word = next_word(words);
	}
	return word.len ? KV_UNKNOWN_COMMAND : status;
}

static const struct syntax *find_syntax(struct word word)
{
	for (size_t i = 0; i < NT_COUNT(syntaxes); i++)
		if (is(word, syntaxes[i].name))
			return &syntaxes[i];
	return NULL;
}

/*
 * A malformed store still has a value coming, which must not be taken for commands. Its length is
 * the line's last number, or the one before for `cas`, even when a blank has split the key.
 */
static bool find_value_len(struct words words, enum kv_verb verb, uint64_t *len)
{
	uint64_t numbers[2] = {0}, number;
	unsigned count = 0, found = 0;

	for (struct word word; (word = next_word(&words)).len; count++) {
		if (count >= WORDS_BEFORE_LENGTH && kv_parse_number(word.text, word.len, &number)) {
			numbers[0] = numbers[1];
			numbers[1] = number;
			found++;
		}
	}
	*len = numbers[verb != KV_CAS || found < 2];
	return found > 0;
}

static void refuse(struct kv_header *header, enum kv_status status, struct words line)
{
	uint64_t len = 0;
	bool has_value = kv_has_value(header->verb) && find_value_len(line, header->verb, &len);

	header->status = status;
	header->key_len = 0;
	header->value_len = (uint32_t)len;
	if (!has_value)
		header->verb = KV_REPLY;
	else if (len > INT32_MAX)
		header->verb = KV_QUIT;
}

size_t kv_parse_command(const char *text, size_t len, bool full, struct kv_command *out)
{
	const char *newline = memchr(text, '\n', len);

	if (!newline && !full)
		return 0;

	struct words words = {text, newline ? newline : text + len};
	const struct syntax *syntax = find_syntax(next_word(&words));
	enum kv_status status = KV_UNKNOWN_COMMAND;

	*out = (struct kv_command){.header.verb = KV_REPLY, .key = text};
	if (syntax)
		out->header = (struct kv_header){
			.verb = syntax->verb, .options = syntax->options, .status = syntax->status};
	if (syntax && (syntax->verb == KV_GET || syntax->verb == KV_GAT)) {
		status = parse_fields(syntax, &words, out);
		skip_blanks(&words);
		if (!status && words.at < words.end)
			return (size_t)(words.at - text);
		status = status ? status : KV_UNKNOWN_COMMAND;
	} else if (syntax) {
		status = parse_rest(syntax, &words, out);
	}
	if (!newline) {
		out->header = (struct kv_header){.verb = KV_QUIT, .status = KV_LONG_LINE};
		return len;
	}
	if (status)
		refuse(&out->header, status, (struct words){text, newline});
	return (size_t)(newline - text) + 1;
}

long kv_parse_key(const char *text, size_t len, struct kv_command *command)
{
	struct words words = {text, text + len};
	struct word key = next_word(&words);

	if (key.len > KV_MAX_KEY_BYTES)
		return -EINVAL;
	skip_blanks(&words);
	if (words.at == words.end)
		return 0;
	command->key = key.text;
	command->header.key_len = (uint8_t)key.len;
	command->header.options &= (uint8_t)~KV_LAST_KEY;
	if (*words.at == '\n') {
		command->header.options |= KV_LAST_KEY;
		words.at++;
	}
	return words.at - text;
}

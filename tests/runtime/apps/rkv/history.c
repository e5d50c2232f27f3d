/*
 * A search for an order of the operations, after Wing and Gong. It remembers where it has failed:
 * the same known operations and value fail again with at least the same unknown ones used up.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "history.h"

#define WORDS (MAX_OPERATIONS / 64)
#define BUCKETS 4096
#define MAX_FAILURES 2000000

struct value {
	uint64_t hash, number; /* of its text */
	uint64_t token;	       /* the last CAS value that was read. They only rise. */
	bool exists, is_number, is_read;
};

struct point {
	struct value value;
	uint64_t known[WORDS], unknown[WORDS]; /* that are placed */
};

struct failure {
	struct point point;
	uint32_t next;
};

/* A point on the way, and its next try: each known operation, and then each unknown one. */
struct frame {
	struct point point;
	unsigned next;
};

struct search {
	const struct history *history;
	uint32_t buckets[BUCKETS], count;
	struct failure *failures; /* from 1 */
	struct frame frames[MAX_OPERATIONS + 1];
};

static void append(struct value *value, const char *text)
{
	for (; *text; text++) {
		value->hash = (value->hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
		value->is_number &=
			*text >= '0' && *text <= '9' &&
			!__builtin_mul_overflow(value->number, 10, &value->number) &&
			!__builtin_add_overflow(value->number, *text - '0', &value->number);
	}
	value->is_read = false;
}

static void set(struct value *value, const char *text)
{
	*value = (struct value){1, 0, value->token, true, true, false};
	append(value, text);
}

static bool reads(struct value *value, const struct operation *operation)
{
	struct value seen = {0};
	bool has_token = value->is_read ? operation->number == value->token
					: operation->number > value->token;

	set(&seen, operation->text);
	value->token = operation->number;
	value->is_read = true;
	return has_token && seen.hash == value->hash;
}

/* Returns whether the operation could have had its outcome. An unknown one counts as done. */
static bool apply(struct value *value, const struct operation *operation)
{
	enum outcome outcome = operation->outcome == UNKNOWN ? DONE : operation->outcome;
	char digits[24];

	if (operation->verb != SET && !value->exists)
		return outcome == ABSENT;
	/* A client can only have a CAS value that an earlier read gave it. */
	if ((operation->verb == CAS && !(value->is_read && value->token == operation->number)) ||
	    (operation->verb == INCR && !value->is_number))
		return outcome == REFUSED;
	if (outcome != DONE)
		return false;
	if (operation->verb == GETS)
		return reads(value, operation);
	if (operation->verb == DELETE) {
		*value = (struct value){.token = value->token};
	} else if (operation->verb == APPEND) {
		append(value, operation->text);
	} else if (operation->verb == INCR) {
		snprintf(digits, sizeof(digits), "%llu",
			 (unsigned long long)value->number + operation->number);
		set(value, digits);
		return operation->outcome == UNKNOWN || value->number == operation->result;
	} else {
		set(value, operation->text);
	}
	return true;
}

static bool has(const uint64_t *bits, unsigned index)
{
	return bits[index / 64] >> index % 64 & 1;
}

static uint32_t *bucket_of(struct search *search, const struct point *point)
{
	uint64_t hash = point->value.hash;

	for (unsigned word = 0; word < WORDS; word++)
		hash = (hash ^ hash >> 29 ^ point->known[word]) * UINT64_C(0x9e3779b97f4a7c15);
	return &search->buckets[(hash >> 32) % BUCKETS];
}

static bool is_hopeless(struct search *search, const struct point *point)
{
	const struct value *value = &point->value;

	for (uint32_t at = *bucket_of(search, point); at; at = search->failures[at].next) {
		const struct point *failed = &search->failures[at].point;
		bool covers = failed->value.hash == value->hash &&
			      failed->value.token == value->token &&
			      failed->value.exists == value->exists &&
			      failed->value.is_read == value->is_read;

		for (unsigned word = 0; covers && word < WORDS; word++)
			covers = failed->known[word] == point->known[word] &&
				 !(failed->unknown[word] & ~point->unknown[word]);
		if (covers)
			return true;
	}
	return false;
}

/* The first return of a known operation that is not placed. Only earlier calls may come next. */
static uint64_t horizon(const struct history *history, const struct point *point)
{
	uint64_t first = UINT64_MAX;

	for (unsigned i = 0; i < history->count && history->operations[i].called < first; i++)
		if (history->operations[i].outcome != UNKNOWN && !has(point->known, i))
			first = NT_MIN(first, history->operations[i].returned);
	return first;
}

static bool step(struct search *search, struct frame *frame, uint64_t before, struct point *next)
{
	const struct history *history = search->history;

	while (frame->next < 2 * history->count) {
		bool wants_unknown = frame->next >= history->count;
		unsigned i = frame->next++ % history->count;
		const struct operation *operation = &history->operations[i];

		if ((operation->outcome == UNKNOWN) != wants_unknown ||
		    operation->called > before ||
		    has(wants_unknown ? frame->point.unknown : frame->point.known, i) ||
		    (wants_unknown && operation->verb == GETS))
			continue;
		*next = frame->point;
		(wants_unknown ? next->unknown : next->known)[i / 64] |= UINT64_C(1) << i % 64;
		if (apply(&next->value, operation) && !is_hopeless(search, next))
			return true;
	}
	return false;
}

static enum verdict explore(struct search *search)
{
	for (unsigned depth = 1; depth;) {
		struct frame *frame = &search->frames[depth - 1];
		uint64_t before = horizon(search->history, &frame->point);
		struct point next;

		if (before == UINT64_MAX)
			return LINEARIZABLE;
		if (step(search, frame, before, &next)) {
			search->frames[depth++] = (struct frame){next, 0};
			continue;
		}
		if (++search->count == MAX_FAILURES)
			return TOO_HARD;

		uint32_t *bucket = bucket_of(search, &frame->point);

		search->failures[search->count] = (struct failure){frame->point, *bucket};
		*bucket = search->count;
		depth--;
	}
	return NOT_LINEARIZABLE;
}

enum verdict history_check(const struct history *history)
{
	static struct failure failures[MAX_FAILURES];
	struct search search = {history, .failures = failures};

	return explore(&search);
}

void history_print(const struct history *history)
{
	static const char *const verbs[] = {"gets", "set", "cas", "incr", "append", "delete"};
	static const char *const outcomes[] = {"unknown", "done", "absent", "refused"};

	for (const struct operation *one = history->operations;
	     one < history->operations + history->count; one++)
		printf("%5llu %5llu %-6s %-7s %.40s %llu %llu\n", (unsigned long long)one->called,
		       (unsigned long long)one->returned, verbs[one->verb], outcomes[one->outcome],
		       one->text, (unsigned long long)one->number, (unsigned long long)one->result);
}

/* What clients saw of their transactions, and a search for a serial order that explains it. */
#ifndef NICTUNE_TEST_HISTORY_H
#define NICTUNE_TEST_HISTORY_H

#include <nictune/base.h>

#define HISTORY_KEYS 6
#define HISTORY_MAX_STEPS HISTORY_KEYS
#define HISTORY_MAX_EVENTS 1024
#define MISSING INT64_MIN
#define NEVER UINT64_MAX

enum verb {
	GET,
	PUT,
	DELETE,
	ADD,
	IF_AT_LEAST,
	IF_MISSING,
	VERBS
};

struct step {
	enum verb verb;
	unsigned key;
	int64_t number;
	int64_t result; /* of a GET or an ADD that committed */
};

enum outcome {
	COMMITTED,
	REFUSED, /* by the condition `false_step`. Other aborts say nothing, and are left out. */
	UNKNOWN, /* it took effect between its start and its end, or never */
};

struct event {
	uint64_t start, end;
	enum outcome outcome;
	unsigned step_count, false_step;
	struct step steps[HISTORY_MAX_STEPS];
};

struct history {
	unsigned count;
	struct event events[HISTORY_MAX_EVENTS];
};

enum finding {
	SERIALIZABLE,
	NOT_SERIALIZABLE,
	TOO_HARD
};

/* Strictly: one that ends before another starts must come first. All keys begin as missing. */
enum finding history_check(const struct history *history);

#endif

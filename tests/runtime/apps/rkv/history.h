/* What clients saw of one key, and whether one plain memcached could have shown it to them. */
#ifndef NICTUNE_TEST_RKV_HISTORY_H
#define NICTUNE_TEST_RKV_HISTORY_H

#include <nictune/base.h>

#define MAX_OPERATIONS 256

enum verb {
	GETS,
	SET,
	CAS,
	INCR,
	APPEND,
	DELETE
};

enum outcome {
	UNKNOWN, /* it may take effect at any time after its call, or never */
	DONE,
	ABSENT,
	REFUSED, /* another CAS value, or no number */
};

struct operation {
	enum verb verb;
	enum outcome outcome;
	uint64_t called, returned; /* on any clock that gives no time twice */
	char text[200];		   /* what is written, or was read */
	uint64_t number;	   /* a CAS value, or a delta */
	uint64_t result;	   /* of INCR */
};

/* In order of their calls. The key is absent at first. */
struct history {
	unsigned count;
	struct operation operations[MAX_OPERATIONS];
};

enum verdict {
	LINEARIZABLE,
	NOT_LINEARIZABLE,
	TOO_HARD
};

enum verdict history_check(const struct history *history);
void history_print(const struct history *history);

#endif

/* A regular expression in PCRE2's syntax, for one thread. */
#ifndef NICTUNE_ANALYTICS_PATTERN_H
#define NICTUNE_ANALYTICS_PATTERN_H

#include <nictune/run.h>

struct analytics_pattern;

/* It goes with the run. -EINVAL, with a message, if it does not compile. */
int analytics_pattern_open(struct nt_run *run, const char *text, struct analytics_pattern **out);

/* 1 if it matches anywhere in the word, 0 if not, and -E2BIG if that takes too long to tell. */
int analytics_pattern_match(struct analytics_pattern *pattern, const uint8_t *word, size_t len);

#endif

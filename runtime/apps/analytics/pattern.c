#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "pattern.h"

/* harness/apps/analytics.py checks a pattern with the same. */
#define OPTIONS (PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF)
#define MAX_STEPS 10000 /* for a word, so that no backtracking alarms the watchdog */

/* Of a simple pattern that was compiled to machine code. Most go into the call. */
#define CALL_INSTRUCTIONS 160
#define BYTE_INSTRUCTIONS 4

struct analytics_pattern {
	struct nt_fabric *fabric;
	pcre2_code *code;
	pcre2_match_data *match;
	pcre2_match_context *limits;
};

static void release(void *arg)
{
	struct analytics_pattern *pattern = arg;

	pcre2_match_context_free(pattern->limits);
	pcre2_match_data_free(pattern->match);
	pcre2_code_free(pattern->code);
}

int analytics_pattern_open(struct nt_run *run, const char *text, struct analytics_pattern **out)
{
	struct analytics_pattern *pattern = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*pattern));
	int err = pattern ? nt_run_defer(run, release, pattern) : -ENOMEM, problem;
	PCRE2_UCHAR why[160];
	PCRE2_SIZE offset;

	if (err)
		return err;
	pattern->code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, OPTIONS, &problem,
				      &offset, NULL);
	if (!pattern->code) {
		pcre2_get_error_message(problem, why, sizeof(why));
		return nt_fail(run->error, -EINVAL, "the pattern is wrong at byte %zu: %s", offset,
			       (const char *)why);
	}
	/* Where a node allows no new machine code, the library interprets it. */
	pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE);
	pattern->fabric = run->fabric;
	pattern->match = pcre2_match_data_create(1, NULL);
	pattern->limits = pcre2_match_context_create(NULL);
	if (!pattern->match || !pattern->limits)
		return -ENOMEM;
	pcre2_set_match_limit(pattern->limits, MAX_STEPS);
	*out = pattern;
	return 0;
}

int analytics_pattern_match(struct analytics_pattern *pattern, const uint8_t *word, size_t len)
{
	int result = pcre2_match(pattern->code, word, len, 0, 0, pattern->match, pattern->limits);

	nt_work(pattern->fabric, NT_WORK_INSTRUCTIONS, CALL_INSTRUCTIONS + len * BYTE_INSTRUCTIONS);
	return result >= 0 ? 1 : result == PCRE2_ERROR_NOMATCH ? 0 : -E2BIG;
}

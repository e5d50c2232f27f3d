#include <hs.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core.h"

struct scanner {
	hs_database_t *database;
	hs_scratch_t *scratch;
};

/* Compiling takes longer than a measurement, and every run of a sweep has the same patterns. */
static struct {
	pthread_mutex_t lock;
	XXH64_hash_t patterns;
	char *serialized;
	size_t len;
} last = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void close_regex(void *state)
{
	struct scanner *scanner = state;

	hs_free_scratch(scanner->scratch);
	hs_free_database(scanner->database);
	free(scanner);
}

/* Vectorscan merges the matches of patterns that share an id, so each gets its own. */
static int compile(const struct nt_queue_conf *conf, struct nt_error *error, hs_database_t **out)
{
	unsigned *ids = calloc(NT_MAX(conf->pattern_count, 1), sizeof(*ids));
	hs_compile_error_t *why;
	int err = 0;

	if (!ids)
		return -ENOMEM;
	for (unsigned i = 0; i < conf->pattern_count; i++)
		ids[i] = i;
	if (hs_compile_multi(conf->patterns, NULL, ids, conf->pattern_count, HS_MODE_BLOCK, NULL,
			     out, &why)) {
		err = nt_fail(error, -EINVAL, "bad regular expression: %s", why->message);
		hs_free_compile_error(why);
	}
	free(ids);
	return err;
}

static int compile_or_recall(const struct nt_queue_conf *conf, struct nt_error *error,
			     hs_database_t **out)
{
	XXH64_hash_t patterns = 0;
	int err = 0;

	for (unsigned i = 0; i < conf->pattern_count; i++)
		patterns = XXH64(conf->patterns[i], strlen(conf->patterns[i]), patterns);
	pthread_mutex_lock(&last.lock);
	if (last.serialized && last.patterns == patterns) {
		err = hs_deserialize_database(last.serialized, last.len, out) ? -ENOMEM : 0;
	} else {
		err = compile(conf, error, out);
		free(last.serialized);
		last.patterns = patterns;
		if (err || hs_serialize_database(*out, &last.serialized, &last.len))
			last.serialized = NULL;
	}
	pthread_mutex_unlock(&last.lock);
	return err;
}

static int open_regex(const struct nt_queue_conf *conf, struct nt_error *error, void **state)
{
	struct scanner *scanner = calloc(1, sizeof(*scanner));

	if (!scanner)
		return -ENOMEM;

	int err = compile_or_recall(conf, error, &scanner->database);

	if (!err && hs_alloc_scratch(scanner->database, &scanner->scratch))
		err = -ENOMEM;
	if (err)
		close_regex(scanner);
	else
		*state = scanner;
	return err;
}

static int count_match(unsigned id, unsigned long long from, unsigned long long to, unsigned flags,
		       void *count)
{
	++*(uint32_t *)count;
	return 0;
}

static int run_regex(void *state, struct nt_op *op)
{
	struct scanner *scanner = state;
	uint32_t count = 0;
	hs_error_t result = hs_scan(scanner->database, (const char *)op->src, op->len, 0,
				    scanner->scratch, count_match, &count);

	op->produced = count;
	return result == HS_SUCCESS ? 0 : -EIO;
}

const struct nt_kernel nt_kernel_regex = {"vectorscan", open_regex, run_regex, close_regex};

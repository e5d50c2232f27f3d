/* Jansson has no instrumentation to guide the fuzzer, so messages are built, and then written. */
#include "fuzz.h"

#define MAX_DEPTH 3

static const char *const words[] = {
	"task",	   "seed",	 "offers",	  "settings",
	"beside",  "may_fail",	 "counters",	  "threads",
	"depth",   "batch",	 "notes",	  "metrics",
	"finite",  "connects",	 "why",		  "text",
	"name",	   "proof",	 "mops",	  "window_us",
	"servers", "clients",	 "lingers",	  "host_only",
	"client",  "rate_per_s", "channel.batch", "scheduler.mean_thresh_us",
	"type",	   "number",	 "gbps",	  "down",
	"stages",  "lists",	 "addresses",
};

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static json_t *take_value(struct input *input, int depth)
{
	unsigned kind = (unsigned)take_number(input, 1) % 8;

	if (kind == 0)
		return json_integer((json_int_t)take_number(input, 1));
	if (kind == 1)
		return json_integer((json_int_t)take_number(input, 8));
	if (kind == 2)
		return json_real((double)(int64_t)take_number(input, 8) * 1e3 / 7);
	if (kind == 3)
		return json_string(words[take_number(input, 1) % NT_COUNT(words)]);
	if (kind == 4)
		return json_true();
	if (kind == 5 || depth == MAX_DEPTH)
		return json_null();
	return kind == 6 ? json_pack("[o]", take_value(input, depth + 1))
			 : take_json(input, depth + 1);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
json_t *take_json(struct input *input, int depth)
{
	json_t *object = json_object();

	for (uint64_t count = take_number(input, 1) % 6; count > 0; count--) {
		const char *key = words[take_number(input, 1) % NT_COUNT(words)];

		json_object_set_new(object, key, take_value(input, depth));
	}
	return object;
}

/* NOLINTNEXTLINE(misc-no-recursion): the sample bounds it */
json_t *take_changed(struct input *input, json_t *sample)
{
	unsigned change = (unsigned)take_number(input, 1) % 16;
	json_t *out = json_copy(sample), *part;
	const char *key;
	size_t index;

	if (change == 15) {
		json_decref(out);
		return take_value(input, 0);
	}
	json_object_foreach (sample, key, part)
		json_object_set_new(out, key, take_changed(input, part));
	json_array_foreach (sample, index, part)
		json_array_set_new(out, index, take_changed(input, part));
	if (change == 14)
		json_array_remove(out, 0);
	for (uint64_t more = change == 13 ? 2 * take_number(input, 1) : 0; more > 0; more--)
		json_array_append(out, json_array_get(sample, 0));
	return out;
}

/* The double's settings, its faults, and what follows a broken rule. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <doca_version.h>

#include "objects.h"

struct doca_double doca_double;

static uint64_t number_from(const char *variable, uint64_t otherwise)
{
	const char *text = getenv(variable);

	return text ? strtoull(text, NULL, 10) : otherwise;
}

void doca_double_reset(void)
{
	doca_double = (struct doca_double){
		.max_bytes = number_from("NICTUNE_DOCA_MAX_BYTES", 2 * NT_MIB),
		.max_tasks = (uint32_t)number_from("NICTUNE_DOCA_MAX_TASKS", 1024),
		.fail_task = number_from("NICTUNE_DOCA_FAIL_TASK", 0),
		.fail_call = getenv("NICTUNE_DOCA_FAIL_CALL"),
		.stalls = number_from("NICTUNE_DOCA_STALL", 0),
	};
}

bool double_fails(const char *call)
{
	const char *wanted = doca_double.fail_call;
	size_t len = strlen(call);

	if (!wanted || strncmp(wanted, call, len) != 0)
		return false;
	if (wanted[len] == ':')
		return ++doca_double.matched_calls == strtoull(wanted + len + 1, NULL, 10);
	return !wanted[len];
}

doca_error_t double_violate(const char *rule)
{
	if (!doca_double.forgives) {
		fprintf(stderr, "DOCA test double: %s\n", rule);
		abort();
	}
	doca_double.violation = rule;
	return DOCA_ERROR_NOT_PERMITTED;
}

void *double_alloc(size_t len)
{
	void *data = calloc(1, len);

	if (!data)
		abort();
	return data;
}

const char *doca_version_runtime(void)
{
	return "test double";
}

const char *doca_error_get_descr(doca_error_t error)
{
	return error == DOCA_ERROR_DRIVER ? "a fault of the test double"
					  : "refused by the test double";
}

/* Errors, units and roles, which every other header builds on. */
#ifndef NICTUNE_BASE_H
#define NICTUNE_BASE_H

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NT_US UINT64_C(1000) /* in nanoseconds */
#define NT_MS (1000 * NT_US)
#define NT_S (1000 * NT_MS)
#define NT_KIB UINT64_C(1024)
#define NT_MIB (1024 * NT_KIB)

#define NT_COUNT(array) (sizeof(array) / sizeof((array)[0]))
/* These evaluate their arguments more than once. */
#define NT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define NT_MAX(a, b) ((a) > (b) ? (a) : (b))
#define NT_ROUND_UP(value, unit) (((value) + (unit)-1) / (unit) * (unit))

enum nt_role {
	NT_CLIENT,
	NT_HOST,
	NT_SOC,
	NT_ROLES
};

const char *nt_role_name(enum nt_role role);

/* Returns the role, or -EINVAL for NULL or an unknown name. */
int nt_role_parse(const char *name);

/* The first failure in words. Later ones are usually its consequences, so they are dropped. */
struct nt_error {
	atomic_bool set;
	char text[400];
};

/* Safe from any thread. Read the text only after the failing thread has stopped. */
void nt_error_set(struct nt_error *error, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void nt_error_clear(struct nt_error *error);

/* Records the message and yields `code`, a negative errno. */
#define nt_fail(error, code, ...) (nt_error_set(error, __VA_ARGS__), (code))

/*
 * A step function does a bounded amount of work and never blocks. It returns one of these or a
 * negative errno. A thread loops over it on devices, and a test can interleave many in one thread.
 */
enum nt_progress {
	NT_IDLE,
	NT_BUSY,
	NT_DONE
};
typedef int (*nt_step_fn)(void *arg);

#endif

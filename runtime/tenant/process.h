/*
 * A half in a process of its own. Over a socket, the dispatcher sends the brief and the options.
 * The process answers when it is ready, and again after the dispatcher has hung up.
 */
#ifndef NICTUNE_TENANT_PROCESS_H
#define NICTUNE_TENANT_PROCESS_H

#include "half.h"

/* The only descriptors that it has, beside /dev/null for its output. */
enum {
	LIBRARY_FD = 0,
	CONTROL_FD = 3,
	ARENAS_FD
};

#define MAX_OPTIONS_BYTES (128 * NT_KIB)

struct process {
	pid_t pid; /* 0: there is none */
	int control;
};

/* It does nothing until it is briefed. A negative `library` is none. */
int nt_process_spawn(struct process *process, const char *name, int arenas, int library);

/*
 * As nt_half_describe() and nt_half_report(), but not to be trusted. A process that is gone, or
 * does not answer, has a `failure`.
 */
json_t *nt_process_brief(struct process *process, const struct brief *brief, json_t *options);
json_t *nt_process_finish(struct process *process);
void nt_process_kill(struct process *process);

/* sandbox.c: before there is a second thread. */
int nt_sandbox_drop_privileges(void);

/*
 * For all threads, from now on. They can compute, map that much more memory, and use the
 * descriptors that they have. Every file that they open is LIBRARY_FD, so that dlopen() works.
 */
int nt_sandbox_enter(size_t more_bytes);

/* From now on, no call takes a path. */
int nt_sandbox_seal(void);

#endif

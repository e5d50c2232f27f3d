/* A tenant's process. It starts its threads, shuts itself in, and only then runs the tenant's code.
 */
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../fabric/core/core.h"
#include "../fabric/posix/posix.h"
#include "../fabric/posix/watch.h"
#include "process.h"

/* For the runtime's pools of messages and kv's buffers, most of which are never touched. */
#define ADDRESS_BYTES_PER_CELL (256 * NT_MIB)

struct child {
	struct nt_posix posix;
	struct half half;
	struct shift shifts[MAX_TENANT_CORES];
	struct nt_worker *workers[MAX_TENANT_CORES];
	atomic_uint running;
	char options[MAX_OPTIONS_BYTES];
};

static const struct nt_backend backend = {
	.core = nt_core_queue_open,
	.system = &nt_posix_system,
	.allocators = {[0 ... NT_MEMORY_KINDS - 1] = &nt_posix_allocator},
};

static void do_nothing(void)
{
}

static int stay_idle(void *unused)
{
	return NT_IDLE;
}

/* A new thread and its watchdog make calls that the sandbox would refuse, so that waits for them.
 */
static int first_step(void *arg)
{
	struct shift *shift = arg;
	struct child *self = (struct child *)shift->fabric;

	if (!nt_watch.signal_stack) {
		int unused, err = nt_watch_step(stay_idle, NULL, NT_S, &unused);

		atomic_fetch_add(&self->running, 1);
		if (err)
			return err;
	}
	return nt_shift_step(shift);
}

static int start_threads(struct child *self)
{
	const struct brief *brief = &self->half.brief;
	cpu_set_t first;
	int err = 0;

	nt_watch_catch_signals();
	CPU_ZERO(&first);
	CPU_SET(brief->cpus[0], &first);
	sched_setaffinity(0, sizeof(first), &first);
	for (unsigned i = 0; !err && i < brief->cpu_count; i++) {
		const struct nt_worker_conf conf = {
			.yields = brief->yields, .step = first_step, .arg = &self->shifts[i]};

		self->shifts[i].fabric = &self->posix.fabric;
		err = nt_posix_thread_start(&self->posix, brief->cpus[i], &conf, &self->workers[i]);
	}
	while (!err && atomic_load(&self->running) < brief->cpu_count)
		sched_yield();
	return err ? nt_fail(&self->half.error, err, "%s", self->posix.fabric.error.text) : 0;
}

static int open_half(struct child *self, nt_catalog_fn catalog, json_t *options)
{
	struct half *half = &self->half;
	unsigned cores = half->brief.tenant.cores, threads = half->brief.cpu_count;
	size_t store_bytes = half->brief.role == NT_HOST ? half->brief.tenant.store_bytes : 0;
	struct arena *arenas = mmap(NULL, cores * sizeof(*arenas), PROT_READ | PROT_WRITE,
				    MAP_SHARED, ARENAS_FD, 0);
	int err = arenas == MAP_FAILED ? -ENOMEM : nt_half_reserve(half);

	close(ARENAS_FD);
	if (err || (err = nt_sandbox_drop_privileges()) || (err = start_threads(self)))
		return err;
	if ((err = nt_sandbox_enter(cores * ADDRESS_BYTES_PER_CELL + store_bytes)))
		return nt_fail(&half->error, err, "the kernel has no seccomp filters: %s",
			       strerror(-err));
	if ((err = nt_half_load(half, catalog, "/tenant.so")) || (err = nt_sandbox_seal()) ||
	    (err = nt_half_open(half, options, arenas)))
		return err;
	for (unsigned i = 0; i < cores; i++) {
		struct shift *shift = &self->shifts[i % threads];

		shift->cells[shift->count] = &half->cells[i];
		shift->count++;
	}
	return 0;
}

/* Takes the reference. */
static void answer(json_t *whole)
{
	char *text = json_dumps(whole, JSON_COMPACT);

	if (text)
		send(CONTROL_FD, text, strlen(text), MSG_NOSIGNAL);
	free(text);
	json_decref(whole);
}

static void serve(struct child *self, nt_catalog_fn catalog, json_t *options)
{
	struct half *half = &self->half;
	int err = open_half(self, catalog, options);
	char unused;

	if (err)
		nt_error_set(&half->error, "%s", strerror(-err));
	answer(nt_half_describe(half));
	if (err)
		return;
	while (read(CONTROL_FD, &unused, 1) < 0 && errno == EINTR)
		continue;
	for (unsigned i = 0; i < half->brief.cpu_count; i++)
		if (nt_worker_stop(half->fabric, self->workers[i])) {
			nt_error_set(&half->error, "one of its cores would not stop");
			half->is_down = true;
		}
	answer(nt_half_report(half));
}

int nt_tenant_main(nt_catalog_fn catalog)
{
	struct child *self = nt_posix_sparse_allocator.alloc(sizeof(*self));

	/* Before the brief is read: if the dispatcher is gone already, there is none. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	mallopt(M_ARENA_MAX, 1);
	if (!self || recv(CONTROL_FD, &self->half.brief, sizeof(struct brief), 0) !=
			     (ssize_t)sizeof(struct brief))
		return EXIT_FAILURE;

	ssize_t len = recv(CONTROL_FD, self->options, sizeof(self->options), 0);
	json_t *options = len > 0 ? json_loadb(self->options, (size_t)len, 0, NULL) : NULL;

	self->posix = (struct nt_posix){
		.fabric = {nt_posix_now_ns, &backend, .role = self->half.brief.role},
		.wake_fd = -1,
		.thread_enter = do_nothing,
		.thread_leave = do_nothing,
	};
	self->half.fabric = &self->posix.fabric;
	if (options)
		serve(self, catalog, options);
	/* Nothing is worth freeing, and exit handlers may want files. */
	_exit(options ? EXIT_SUCCESS : EXIT_FAILURE);
}

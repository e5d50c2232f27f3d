/* Clocks, entropy and pinned worker threads. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "posix.h"

/* A worker with nothing to do for this long naps between polls, so an idle server stays cool. */
#define NAP_AFTER_NS (200 * NT_MS)
#define NAP_NS (100 * NT_US)
#define IDLE_POLLS_PER_CLOCK_READ 1024
#define STOP_TIMEOUT_S 10

struct nt_worker {
	struct nt_posix *posix;
	struct nt_worker_conf conf;
	pthread_t thread;
	atomic_bool stop;
	atomic_int result;
};

static bool read_cpu(json_t *value, unsigned *out)
{
	json_int_t cpu = json_integer_value(value);

	*out = (unsigned)cpu;
	return json_is_integer(value) && cpu >= 0 && cpu < CPU_SETSIZE;
}

int nt_posix_init(struct nt_posix *posix, json_t *conf)
{
	struct nt_error *error = &posix->fabric.error;
	json_t *cpus = json_object_get(conf, "cpus");
	size_t count = json_array_size(cpus);
	int role = nt_role_parse(json_string_value(json_object_get(conf, "role")));
	bool valid = role >= 0 && count > 0 && count <= NT_MAX_CORES &&
		     read_cpu(json_object_get(conf, "engine_cpu"), &posix->engine_cpu);

	posix->wake_fd = -1;
	posix->fabric.run_dir = json_string_value(json_object_get(conf, "run_dir"));
	posix->work_dir = json_string_value(json_object_get(conf, "work_dir"));
	if (!posix->work_dir)
		posix->work_dir = posix->fabric.run_dir;
	for (size_t i = 0; valid && i < count; i++)
		valid = read_cpu(json_array_get(cpus, i), &posix->cpus[i]);
	if (!valid || !posix->fabric.run_dir)
		return nt_fail(error, -EINVAL,
			       "a node needs a role, a run_dir, an engine_cpu and 1 to %d cpus",
			       NT_MAX_CORES);
	posix->fabric.role = role;
	posix->fabric.cores = (unsigned)count;
	posix->fabric.now_ns = nt_posix_now_ns;
	posix->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	return posix->wake_fd < 0 ? nt_fail(error, -EIO, "cannot make an eventfd: %m") : 0;
}

void nt_posix_fini(struct nt_posix *posix)
{
	if (posix->wake_fd >= 0)
		close(posix->wake_fd);
}

static uint64_t read_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NT_S + (uint64_t)now.tv_nsec;
}

uint64_t nt_posix_now_ns(const struct nt_fabric *fabric)
{
	return read_clock_ns(CLOCK_MONOTONIC_RAW);
}

static uint64_t unix_time_ns(const struct nt_fabric *fabric)
{
	return read_clock_ns(CLOCK_REALTIME);
}

static void spin_ns(const struct nt_fabric *fabric, uint64_t duration_ns)
{
	uint64_t end_ns = nt_now_ns(fabric) + duration_ns;

	while (nt_now_ns(fabric) < end_ns)
		continue;
}

static int entropy(struct nt_fabric *fabric, void *data, size_t len)
{
	return getentropy(data, len) ? nt_fail(&fabric->error, -EIO, "no entropy: %m") : 0;
}

struct idleness {
	uint64_t polls, since_ns;
	uint64_t nap_ns; /* 0 before the first */
};

static void rest(const struct nt_worker *worker, struct idleness *idle)
{
	/* Beside a yield, reading the clock costs nothing. */
	if (++idle->polls % IDLE_POLLS_PER_CLOCK_READ == 0 ||
	    (worker->conf.yields && !idle->nap_ns)) {
		uint64_t now_ns = nt_now_ns(&worker->posix->fabric);

		if (!idle->since_ns)
			idle->since_ns = now_ns;
		if (now_ns - idle->since_ns >
		    (worker->conf.nap_after_ns ? worker->conf.nap_after_ns : NAP_AFTER_NS))
			idle->nap_ns =
				NT_MAX(NAP_NS, NT_MIN(4 * idle->nap_ns, worker->conf.max_nap_ns));
	}
	if (idle->nap_ns)
		nanosleep(&(struct timespec){.tv_nsec = (long)idle->nap_ns}, NULL);
	else if (worker->conf.yields)
		sched_yield();
}

static void *worker_main(void *arg)
{
	struct nt_worker *worker = arg;
	struct idleness idle = {0};
	int progress = NT_IDLE;

	worker->posix->thread_enter();
	while (!atomic_load_explicit(&worker->stop, memory_order_relaxed)) {
		progress = worker->conf.step(worker->conf.arg);
		if (progress == NT_IDLE)
			rest(worker, &idle);
		else if (progress == NT_BUSY)
			idle = (struct idleness){0};
		else
			break;
	}
	worker->posix->thread_leave();
	/* Pairs with the load in worker_result(), which may then read all that the steps wrote. */
	atomic_store_explicit(&worker->result, NT_MIN(progress, 0), memory_order_release);
	eventfd_write(worker->posix->wake_fd, 1);
	return NULL;
}

/* Signals stay with the main thread, whose wait they must interrupt. */
static int create_pinned(struct nt_worker *worker, unsigned cpu)
{
	pthread_attr_t attr;
	sigset_t signals, saved;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	pthread_attr_init(&attr);
	pthread_attr_setaffinity_np(&attr, sizeof(cpus), &cpus);
	pthread_sigmask(SIG_BLOCK, &signals, &saved);

	int err = pthread_create(&worker->thread, &attr, worker_main, worker);

	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	pthread_attr_destroy(&attr);
	return -err;
}

int nt_posix_thread_start(struct nt_posix *posix, unsigned cpu, const struct nt_worker_conf *conf,
			  struct nt_worker **out)
{
	struct nt_worker *worker = malloc(sizeof(*worker));

	if (!worker)
		return -ENOMEM;
	*worker = (struct nt_worker){.posix = posix, .conf = *conf, .result = -EINPROGRESS};

	int err = create_pinned(worker, cpu);

	if (err) {
		free(worker);
		return nt_fail(&posix->fabric.error, err, "cannot start a thread on CPU %u: %s",
			       cpu, strerror(-err));
	}
	*out = worker;
	return 0;
}

static int worker_start(struct nt_fabric *fabric, const struct nt_worker_conf *conf,
			struct nt_worker **out)
{
	struct nt_posix *posix = nt_posix_of(fabric);

	return nt_posix_thread_start(posix, posix->cpus[conf->core], conf, out);
}

static int worker_result(const struct nt_worker *worker)
{
	return atomic_load_explicit(&worker->result, memory_order_acquire);
}

static int worker_stop(struct nt_worker *worker)
{
	struct timespec deadline;

	atomic_store(&worker->stop, true);
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += STOP_TIMEOUT_S;
	if (pthread_timedjoin_np(worker->thread, NULL, &deadline)) {
		worker->posix->fabric.wedged = true;
		return nt_fail(&worker->posix->fabric.error, -EDEADLK,
			       "a worker did not stop within %d s", STOP_TIMEOUT_S);
	}

	int result = worker_result(worker);

	free(worker);
	return result;
}

const struct nt_system_ops nt_posix_system = {
	unix_time_ns, spin_ns, entropy, worker_start, worker_result, worker_stop,
};

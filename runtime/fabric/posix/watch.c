#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "watch.h"

#define TICKS_PER_LIMIT 4
#define SIGNAL_STACK_BYTES (256 * NT_KIB)
#define TICK_SIGNAL (SIGRTMIN + 1)

/* Signals belong to the process, and a handler has no argument, so these cannot be the fabric's. */
_Thread_local struct nt_watch nt_watch;
static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
static struct sigaction former[NSIG];
static pthread_key_t leaving;

static void escape(int verdict)
{
	nt_watch.mode = NT_WATCH_OFF;
	nt_watch.verdict = verdict;
	siglongjmp(nt_watch.escape, 1);
}

/* A signal that another process sent is no fault of the code that it happens to meet. */
static void on_crash(int number, siginfo_t *info, void *context)
{
	bool was_sent = info->si_code <= 0;

	if (nt_watch.mode != NT_WATCH_OFF && (!was_sent || info->si_pid == getpid()))
		escape(number);
	sigaction(number, &former[number], NULL);
	if (was_sent || number == SIGTRAP)
		raise(number);
}

/* For one tick at a time, so that a thread that takes no more steps is left alone. */
static void arm(void)
{
	uint64_t tick_ns = nt_watch.limit_ns / TICKS_PER_LIMIT;
	const struct itimerspec once = {
		.it_value = {(time_t)(tick_ns / NT_S), (long)(tick_ns % NT_S)}};

	nt_watch.is_armed = true;
	timer_settime(nt_watch.timer, 0, &once, NULL);
}

/* Waiting is counted in ticks, so a process that was suspended has not overrun. */
static bool has_overrun(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);

	uint64_t cpu_ns = (uint64_t)used.tv_sec * NT_S + (uint64_t)used.tv_nsec;

	if (nt_watch.calls != nt_watch.calls_at_tick) {
		nt_watch.calls_at_tick = nt_watch.calls;
		nt_watch.cpu_at_tick_ns = cpu_ns;
		nt_watch.ticks = 0;
	}
	return cpu_ns - nt_watch.cpu_at_tick_ns >= nt_watch.limit_ns ||
	       nt_watch.ticks++ >= NT_WATCH_WAITING_FACTOR * TICKS_PER_LIMIT;
}

static void on_tick(int number, siginfo_t *info, void *context)
{
	int saved = errno;

	nt_watch.is_armed = false;
	if (nt_watch.is_in_step) {
		if (nt_watch.mode == NT_WATCH_TIME_TOO && has_overrun())
			escape(SIGALRM);
		arm();
	}
	errno = saved;
}

/* SA_NODEFER, since a handler that jumps out would leave its signal blocked. */
static void catch (int number, void (*handler)(int number, siginfo_t *info, void *context))
{
	const struct sigaction action = {
		.sa_sigaction = handler,
		.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART,
	};
	struct sigaction before;

	if (sigaction(number, &action, &before) == 0 && before.sa_sigaction != handler)
		former[number] = before;
}

void nt_watch_catch_signals(void)
{
	for (size_t i = 0; i < NT_COUNT(crashes); i++)
		catch (crashes[i], on_crash);
	catch (TICK_SIGNAL, on_tick);
}

static void leave_thread(void *stack)
{
	timer_delete(nt_watch.timer);
	sigaltstack(&nt_watch.former_stack, NULL);
	free(stack);
}

static void make_key(void)
{
	pthread_key_create(&leaving, leave_thread);
}

/* The handlers have a stack of their own, since the crash may be that the thread's is full. */
static int enter_thread(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL};
	const stack_t stack = {.ss_sp = malloc(SIGNAL_STACK_BYTES), .ss_size = SIGNAL_STACK_BYTES};

	event._sigev_un._tid = gettid();
	if (!stack.ss_sp || timer_create(CLOCK_MONOTONIC, &event, &nt_watch.timer)) {
		free(stack.ss_sp);
		return -ENOMEM;
	}
	sigaltstack(&stack, &nt_watch.former_stack);
	pthread_once(&once, make_key);
	pthread_setspecific(leaving, stack.ss_sp);
	nt_watch.signal_stack = stack.ss_sp;
	return 0;
}

int nt_watch_step(nt_step_fn step, void *arg, uint64_t limit_ns, int *verdict)
{
	if (!nt_watch.signal_stack && enter_thread())
		return -ENOMEM;
	nt_watch.is_in_step = true;
	if (!nt_watch.is_armed || nt_watch.limit_ns != limit_ns) {
		nt_watch.limit_ns = limit_ns;
		arm();
	}
	if (sigsetjmp(nt_watch.escape, 0)) {
		nt_watch.is_in_step = false;
		*verdict = nt_watch.verdict;
		return -ECANCELED;
	}

	int progress = step(arg);

	nt_watch.is_in_step = false;
	return progress;
}

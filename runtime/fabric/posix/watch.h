/* Takes a thread back from code that crashes or will not return, by signals (iPipe 3.4). */
#ifndef NICTUNE_FABRIC_POSIX_WATCH_H
#define NICTUNE_FABRIC_POSIX_WATCH_H

#include <setjmp.h>
#include <signal.h>
#include <time.h>

#include <nictune/base.h>

/* Code that waits instead of computing gets this many times as long: it may only lack a CPU. */
#define NT_WATCH_WAITING_FACTOR 5

enum nt_watch_mode {
	NT_WATCH_OFF,
	NT_WATCH_CRASHES,
	NT_WATCH_TIME_TOO
};

struct nt_watch {
	sigjmp_buf escape;
	volatile sig_atomic_t mode, is_in_step, is_armed, verdict;
	volatile unsigned calls;
	unsigned calls_at_tick, ticks;
	uint64_t limit_ns, cpu_at_tick_ns;
	timer_t timer;
	void *signal_stack; /* NULL until the thread's first step */
	stack_t former_stack;
};

extern _Thread_local struct nt_watch nt_watch;

/* Before the first step. What happens outside a watched stretch goes to the former handlers. */
void nt_watch_catch_signals(void);

/*
 * Returns what the step does. If that was left in mid-course, it returns -ECANCELED and gives
 * `verdict` the crash's signal, or SIGALRM for a watched stretch that overran the limit.
 */
int nt_watch_step(nt_step_fn step, void *arg, uint64_t limit_ns, int *verdict);

/* Within a step: what follows is a stretch of its own, which is watched so. */
static inline void nt_watch_set(enum nt_watch_mode mode)
{
	atomic_signal_fence(memory_order_seq_cst);
	nt_watch.calls++;
	nt_watch.mode = mode;
	atomic_signal_fence(memory_order_seq_cst);
}

#endif

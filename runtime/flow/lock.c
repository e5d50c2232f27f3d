/* The lock of state that several cores share. */
#include <sched.h>

#include <rte_pause.h>

#include "core.h"

#define SPINS_PER_YIELD 256 /* its holder may share the CPU */
#define MOVED_LINES 2	    /* from another core's cache: the lock's, and one of the state */

static struct lock *lock_of(const struct core *core)
{
	return &core->instance->locks[core->instance->flow->segments[core->segment].lock];
}

/*
 * Simulated cores never overlap, so the lock keeps an account of its time instead. That counts from
 * the start of the holder's turn, or one long turn would seem to hold it throughout.
 */
static void wait_simulated(struct core *core)
{
	struct nt_fabric *fabric = core->public.self->fabric;
	uint64_t now_ns = nt_now_ns(fabric), free_ns = lock_of(core)->booked_until_ns;

	nt_spin_ns(fabric, free_ns - NT_MIN(free_ns, now_ns));
	core->locked_ns = nt_now_ns(fabric);
	nt_touch(fabric, NT_MIB, MOVED_LINES);
}

void nt_flow_lock(struct nt_flow_core *public)
{
	struct core *core = core_of(public);
	atomic_bool *is_held = &lock_of(core)->is_held;

	if (core->holds_lock)
		return;
	for (unsigned spins = 1; atomic_load_explicit(is_held, memory_order_relaxed) ||
				 atomic_exchange_explicit(is_held, true, memory_order_acquire);
	     spins++)
		if (spins % SPINS_PER_YIELD)
			rte_pause();
		else
			sched_yield();
	core->holds_lock = true;
	if (nt_is_simulated(public->self->fabric))
		wait_simulated(core);
}

void nt_flow_unlock(struct nt_flow_core *public)
{
	struct core *core = core_of(public);
	struct lock *lock = lock_of(core);

	if (!core->holds_lock)
		return;
	if (nt_is_simulated(public->self->fabric))
		lock->booked_until_ns = NT_MAX(lock->booked_until_ns, public->self->now_ns) +
					nt_now_ns(public->self->fabric) - core->locked_ns;
	core->holds_lock = false;
	atomic_store_explicit(&lock->is_held, false, memory_order_release);
}

/*
 * What a step function tells a simulation, whose clock only the fabric moves. On devices each of
 * these is one test of a pointer that is NULL.
 */
#ifndef NICTUNE_WORK_H
#define NICTUNE_WORK_H

#include <nictune/fabric.h>

enum nt_work {
	NT_WORK_INSTRUCTIONS, /* an estimate, for code that waits for no memory */
	NT_WORK_COPY,	      /* bytes */
	NT_WORK_HASH,	      /* bytes of a checksum, or of a hash that is not cryptographic */
};

struct nt_virtual_ops {
	void (*work)(struct nt_fabric *fabric, enum nt_work kind, uint64_t amount);
	void (*touch)(struct nt_fabric *fabric, size_t span_bytes, unsigned loads);
	void (*wake_at)(struct nt_fabric *fabric, uint64_t time_ns);
	void (*wake_workers)(struct nt_fabric *fabric);
	void (*begin_run)(struct nt_fabric *fabric, uint64_t seed);
};

static inline bool nt_is_simulated(const struct nt_fabric *fabric)
{
	return __builtin_expect(fabric->virtual != NULL, 0);
}

static inline void nt_work(struct nt_fabric *fabric, enum nt_work kind, uint64_t amount)
{
	if (nt_is_simulated(fabric))
		fabric->virtual->work(fabric, kind, amount);
}

/* Loads that each wait for the last, from random places within that many bytes. */
static inline void nt_touch(struct nt_fabric *fabric, size_t span_bytes, unsigned loads)
{
	if (nt_is_simulated(fabric))
		fabric->virtual->touch(fabric, span_bytes, loads);
}

/*
 * An idle worker sleeps until a device has something for it, or else for 20 us and ever longer.
 * These name the time at which the caller has work, and wake the node's other workers.
 */
static inline void nt_wake_at(struct nt_fabric *fabric, uint64_t time_ns)
{
	if (nt_is_simulated(fabric))
		fabric->virtual->wake_at(fabric, time_ns);
}

static inline void nt_wake_workers(struct nt_fabric *fabric)
{
	if (nt_is_simulated(fabric))
		fabric->virtual->wake_workers(fabric);
}

#endif

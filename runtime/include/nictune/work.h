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
	NT_WORK_AES,	      /* bytes, at the core's rate for AES-GCM */
	NT_WORK_RECEIVE,      /* bytes of one packet, which hardware has handed to this core */
	NT_WORK_SEND,	      /* likewise, of one that the core hands to hardware */
	/* Added to a kind: code without actors would not do it. It is counted, as `runtime_ns`. */
	NT_WORK_OF_RUNTIME = 0x10
};

struct nt_virtual_ops {
	void (*work)(struct nt_fabric *fabric, enum nt_work kind, uint64_t amount);
	void (*touch)(struct nt_fabric *fabric, size_t span_bytes, unsigned loads);
	void (*wake_at)(struct nt_fabric *fabric, uint64_t time_ns);
	void (*wake_workers)(struct nt_fabric *fabric);
	void (*wake_core)(struct nt_fabric *fabric, unsigned core);
	void (*stand_by)(struct nt_fabric *fabric, unsigned pools);
	void (*wake_pool)(struct nt_fabric *fabric, unsigned pool);
	void (*begin_run)(struct nt_fabric *fabric, uint64_t seed);
	void (*touch_at)(struct nt_fabric *fabric, uint64_t address, size_t len);
	void (*take_no_time)(struct nt_fabric *fabric);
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

/* A load of each line of these bytes, through the cache that the cores share. Any address will do.
 */
static inline void nt_touch_at(struct nt_fabric *fabric, uint64_t address, size_t len)
{
	if (nt_is_simulated(fabric))
		fabric->virtual->touch_at(fabric, address, len);
}

/* The rest of this step stands for hardware, or for something that is not under test. */
static inline void nt_take_no_time(struct nt_fabric *fabric)
{
	if (nt_is_simulated(fabric))
		fabric->virtual->take_no_time(fabric);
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

static inline void nt_wake_core(struct nt_fabric *fabric, unsigned core)
{
	if (nt_is_simulated(fabric))
		fabric->virtual->wake_core(fabric, core);
}

/*
 * Workers that share work. An idle one names its pools, as bits, and then one sleeper is woken for
 * each piece of work. Those of NT_POOL_DEVICES also stand in for a worker whose device has work.
 */
#define NT_POOL_DEVICES 1U

static inline void nt_stand_by(struct nt_fabric *fabric, unsigned pools)
{
	if (nt_is_simulated(fabric))
		fabric->virtual->stand_by(fabric, pools);
}

static inline void nt_wake_pool(struct nt_fabric *fabric, unsigned pool)
{
	if (nt_is_simulated(fabric))
		fabric->virtual->wake_pool(fabric, pool);
}

#endif

/* A latency histogram of fixed size. No sample is dropped, and the mean is exact. */
#ifndef NICTUNE_HIST_H
#define NICTUNE_HIST_H

#include <nictune/base.h>

/* 128 buckets a power of two keep quantiles within 0.4 %. Past 18 minutes, all share the last. */
#define NT_HIST_PRECISION_BITS 7
#define NT_HIST_RANGE_BITS 40
#define NT_HIST_BUCKETS                                                                            \
	((NT_HIST_RANGE_BITS - NT_HIST_PRECISION_BITS + 1) << NT_HIST_PRECISION_BITS)

/* All zeros is an empty histogram. */
struct nt_hist {
	uint64_t count, sum_ns, max_ns;
	uint64_t buckets[NT_HIST_BUCKETS];
};

static inline void nt_hist_add_many(struct nt_hist *hist, uint64_t value_ns, uint64_t count)
{
	uint64_t value = NT_MIN(value_ns, (UINT64_C(1) << NT_HIST_RANGE_BITS) - 1);
	unsigned top_bit = 63 - __builtin_clzll(value | UINT64_C(1) << NT_HIST_PRECISION_BITS);
	uint64_t shift = top_bit - NT_HIST_PRECISION_BITS;

	hist->buckets[(shift << NT_HIST_PRECISION_BITS) + (value >> shift)] += count;
	hist->count += count;
	hist->sum_ns += count * value_ns;
	hist->max_ns = NT_MAX(hist->max_ns, value_ns);
}

static inline void nt_hist_add(struct nt_hist *hist, uint64_t value_ns)
{
	nt_hist_add_many(hist, value_ns, 1);
}

void nt_hist_merge(struct nt_hist *into, const struct nt_hist *from);

/* Both are 0 for an empty histogram. */
double nt_hist_mean_ns(const struct nt_hist *hist);
double nt_hist_quantile_ns(const struct nt_hist *hist, double fraction);

#endif

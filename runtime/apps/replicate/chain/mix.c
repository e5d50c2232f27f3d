#include <string.h>

#include "mix.h"

/* Enough chunks to keep the soc's engines at work, and few enough not to hold up the others. */
#define GREEDY_SLOTS_DIVISOR 8

static const struct {
	const char *name;
	struct mix_conf conf;
} named[] = {
	{"a1", {{[A1] = 1}, false, -1}},
	{"a2", {{[A2] = 1}, false, -1}},
	{"a3", {{[A3] = 1}, false, -1}},
	{"a2+a3", {{[A2] = 1, [A3] = 1}, true, -1}},
};

int mix_read(struct nt_run *run, struct mix_conf *conf)
{
	const char *name = nt_run_text(run, "alternative");
	const double *shares = run->tuning.replicate_mix;
	bool has_others = shares[A2] > 0 || shares[A3] > 0;

	for (size_t i = 0; i < NT_COUNT(named); i++) {
		if (strcmp(name, named[i].name) == 0) {
			*conf = named[i].conf;
			return 0;
		}
	}
	if (strcmp(name, "mix") != 0)
		return nt_fail(run->error, -EINVAL,
			       "the task's alternative must be a1, a2, a3, a2+a3 or mix");
	if (shares[A1] == 0 && !has_others)
		return nt_fail(run->error, -EINVAL, "every share in mix.replicate is 0");
	*conf = (struct mix_conf){{shares[A1], shares[A2], shares[A3]},
				  .budget_gbps =
					  has_others ? run->tuning.host_soc_budget_gbps : -1};
	return 0;
}

struct mix mix_new(const struct mix_conf *conf, unsigned writers, unsigned slots,
		   uint32_t chunk_bytes)
{
	struct mix mix = {*conf, .max_at_soc = NT_MAX(1, slots / GREEDY_SLOTS_DIVISOR),
			  .max_credit_bytes = (double)slots * chunk_bytes};

	mix.conf.budget_gbps /= writers;
	return mix;
}

/* A token bucket that starts empty, so that no run is over the budget as a whole. */
static bool is_within_budget(struct mix *mix, uint64_t now_ns, uint32_t len)
{
	if (mix->conf.budget_gbps < 0)
		return true;
	if (mix->credited_ns)
		mix->credit_bytes +=
			(double)(now_ns - mix->credited_ns) * mix->conf.budget_gbps / 8;
	mix->credit_bytes = NT_MIN(mix->credit_bytes, mix->max_credit_bytes);
	mix->credited_ns = now_ns;
	return mix->credit_bytes >= len;
}

/* The one that is furthest behind its share, were it to get half of this chunk. */
static enum alternative most_behind(const struct mix *mix, enum alternative first, uint32_t len)
{
	enum alternative best = ALTERNATIVES;
	double least = 0;

	for (enum alternative one = first; one < ALTERNATIVES; one++) {
		if (mix->conf.shares[one] == 0)
			continue;

		double progress = ((double)mix->bytes[one] + len / 2.0) / mix->conf.shares[one];

		if (best == ALTERNATIVES || progress < least) {
			best = one;
			least = progress;
		}
	}
	return best;
}

enum alternative mix_choose(struct mix *mix, uint64_t now_ns, uint32_t len)
{
	enum alternative chosen;

	if (mix->conf.is_greedy) {
		chosen = mix->at_soc < mix->max_at_soc ? A2 : A3;
		mix->at_soc += chosen == A2;
	} else {
		chosen = most_behind(mix, is_within_budget(mix, now_ns, len) ? A1 : A2, len);
		mix->credit_bytes -= chosen == A1 ? len : 0;
	}
	mix->bytes[chosen] += len;
	return chosen;
}

/*
 * Memory latency: dependent loads around one random cycle through the working set. With `lines`,
 * that is so many lines, `size` bytes apart, which miss a cache once they are more than its sets
 * hold.
 */
#include <nictune/rng.h>

#include "probes.h"

#define LINE_BYTES 64
#define LOADS_PER_REQUEST 2048
/* A simulation prices the loads by the working set, and gains nothing from building all of it. */
#define MAX_SIMULATED_BYTES (64 * NT_KIB)

struct line {
	struct line *next;
	uint8_t rest[LINE_BYTES - sizeof(struct line *)];
};

struct chase {
	struct nt_fabric *fabric;
	size_t size, spaced_lines;
	const struct line *at;
	size_t cold_lines;
	uint32_t ticket;
	bool finished;
};

/* Each line joins the cycle at a random place, so the walk visits all and defeats prefetching. */
static void link_lines(struct line *lines, size_t count, size_t step, uint64_t seed)
{
	struct nt_rng rng = {seed};

	lines[0].next = &lines[0];
	for (size_t i = 1; i < count; i++) {
		struct line *before = &lines[nt_rng_below(&rng, i) * step];

		lines[i * step].next = before->next;
		before->next = &lines[i * step];
	}
}

static void charge(const struct chase *chase)
{
	if (!chase->spaced_lines)
		nt_touch(chase->fabric, chase->size, LOADS_PER_REQUEST);
	for (unsigned i = 0; chase->spaced_lines && i < LOADS_PER_REQUEST; i++)
		nt_touch_at(chase->fabric, i % chase->spaced_lines * chase->size, 1);
}

static int issue(void *context, const uint32_t *tickets, unsigned count)
{
	struct chase *chase = context;
	const struct line *at = chase->at;

	/* Another core built the cycle. Reading it in order warms this one's caches quickly. */
	for (size_t i = 0; i < chase->cold_lines; i++)
		(void)*(struct line *const volatile *)&at[i].next;
	for (unsigned i = 0; i < LOADS_PER_REQUEST; i++)
		at = at->next;
	if (nt_is_simulated(chase->fabric))
		charge(chase);
	*chase = (struct chase){chase->fabric, chase->size, chase->spaced_lines, at, 0,
				tickets[0],    true};
	return 1;
}

static int reap(void *context, uint32_t *tickets, unsigned max)
{
	struct chase *chase = context;
	int count = chase->finished;

	tickets[0] = chase->ticket;
	chase->finished = false;
	return count;
}

int probe_memory(struct nt_run *run)
{
	size_t size = nt_run_number(run, "size", LINE_BYTES, 4096 * NT_MIB);
	size_t spaced_lines = nt_run_number_or(run, "lines", 1, 128, 0);
	bool is_spread = spaced_lines && !nt_is_simulated(run->fabric);
	size_t step = is_spread ? size / LINE_BYTES : 1;
	size_t count = is_spread ? spaced_lines
				 : (nt_is_simulated(run->fabric) ? NT_MIN(size, MAX_SIMULATED_BYTES)
								 : size) /
					   LINE_BYTES;
	struct nt_load_conf conf = nt_run_load_conf(run);
	struct chase *chase = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*chase));
	/* Large enough for a huge page, so that the curve shows caches rather than the TLB. */
	struct line *lines = nt_run_alloc(run, NT_MEMORY_PLAIN,
					  NT_ROUND_UP(count * step * LINE_BYTES, 2 * NT_MIB));

	if (!chase || !lines)
		return -ENOMEM;
	link_lines(lines, count, step, run->seed);
	*chase = (struct chase){run->fabric, size, spaced_lines, lines,
				.cold_lines = is_spread ? 0 : count};
	conf.depth = conf.batch = 1;
	return nt_run_load(run, &conf, &(struct nt_load_target){chase, issue, reap, NULL},
			   (struct nt_load_units){.operations = LOADS_PER_REQUEST});
}

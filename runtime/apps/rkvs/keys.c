#include <math.h>
#include <string.h>

#include "keys.h"
#include "plan.h"

#define THETA 0.99
#define SUMMED_TERMS 256
#define UNIFORM_INSTRUCTIONS 30
#define ZIPFIAN_INSTRUCTIONS 110 /* most of them in pow() */

/* Past the first terms, an integral is right to seven figures, and takes no time. */
static double zeta(uint32_t count)
{
	uint32_t summed = NT_MIN(count, SUMMED_TERMS);
	double sum = 0;

	for (uint32_t n = 1; n <= summed; n++)
		sum += pow(n, -THETA);
	return sum + (pow(count + 0.5, 1 - THETA) - pow(summed + 0.5, 1 - THETA)) / (1 - THETA);
}

int rkvs_keys_read(struct nt_run *run, uint32_t records, struct rkvs_keys *keys)
{
	const char *name = nt_run_text(run, "distribution");

	*keys = (struct rkvs_keys){.count = (uint32_t)nt_run_number(run, "drawn", 1, records)};
	if (name && strcmp(name, "zipfian") == 0) {
		keys->is_zipfian = true;
		keys->zeta = zeta(keys->count);
		keys->second = zeta(2);
		if (keys->count > 2)
			keys->eta = (1 - pow(2.0 / keys->count, 1 - THETA)) /
				    (1 - keys->second / keys->zeta);
	} else if (name && strcmp(name, "hotspot") == 0) {
		keys->hot = (uint32_t)nt_run_number(run, "hot", 1, keys->count - 1);
		keys->hot_ppm = (uint32_t)nt_run_number(run, "hot_ppm", 0, RKVS_PPM);
	} else if (!name || strcmp(name, "uniform") != 0) {
		return nt_fail(run->error, -EINVAL,
			       "the task's distribution must be zipfian, hotspot or uniform");
	}
	return 0;
}

static uint32_t draw_zipfian(const struct rkvs_keys *keys, double unit)
{
	if (unit * keys->zeta <= keys->second)
		return unit * keys->zeta > 1;

	double rank = keys->count * pow(keys->eta * (unit - 1) + 1, 1 / (1 - THETA));

	return NT_MIN((uint32_t)rank, keys->count - 1);
}

uint32_t rkvs_keys_draw(struct nt_fabric *fabric, const struct rkvs_keys *keys, struct nt_rng *rng)
{
	nt_work(fabric, NT_WORK_INSTRUCTIONS,
		keys->is_zipfian ? ZIPFIAN_INSTRUCTIONS : UNIFORM_INSTRUCTIONS);
	if (keys->is_zipfian)
		return draw_zipfian(keys, nt_rng_unit(rng));
	if (nt_rng_below(rng, RKVS_PPM) < keys->hot_ppm)
		return (uint32_t)nt_rng_below(rng, keys->hot);
	return keys->hot + (uint32_t)nt_rng_below(rng, keys->count - keys->hot);
}

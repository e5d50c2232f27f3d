/* Draws ranks, from 0 for the hottest key, as YCSB's request distributions do. */
#ifndef RKVS_KEYS_H
#define RKVS_KEYS_H

#include <nictune/rng.h>
#include <nictune/run.h>

struct rkvs_keys {
	uint32_t count;
	bool is_zipfian;
	double zeta, second, eta; /* Gray et al., "Quickly generating billion-record ...", 1994 */
	/* Otherwise that share of the draws is among the first `hot`, and each part is uniform. */
	uint32_t hot, hot_ppm;
};

/* Reads the task's `distribution` and `drawn`, and a hotspot's `hot` and `hot_ppm`. */
int rkvs_keys_read(struct nt_run *run, uint32_t records, struct rkvs_keys *keys);
uint32_t rkvs_keys_draw(struct nt_fabric *fabric, const struct rkvs_keys *keys, struct nt_rng *rng);

#endif

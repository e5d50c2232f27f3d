#include "app.h"

#define SAMPLE_PARCELS 64
#define STEP (1 + 1.0 / 32)

void pool_meter_add(struct pool_meter *meter, unsigned parcels, uint64_t busy_ns)
{
	atomic_fetch_add_explicit(&meter->parcels, parcels, memory_order_relaxed);
	atomic_fetch_add_explicit(&meter->busy_ns, busy_ns, memory_order_relaxed);
	meter->span_ns += busy_ns;
	if ((meter->span_parcels += parcels) < SAMPLE_PARCELS)
		return;

	double sample_ns = (double)meter->span_ns / (double)meter->span_parcels;
	double typical_ns = atomic_load_explicit(&meter->typical_ns, memory_order_relaxed);

	/* The first samples have cold caches, so it falls quickly from far above. */
	if (typical_ns == 0)
		typical_ns = sample_ns;
	else if (sample_ns < typical_ns / 2)
		typical_ns *= 0.75;
	else
		typical_ns *= sample_ns > typical_ns ? STEP : 1 / STEP;
	atomic_store_explicit(&meter->typical_ns, typical_ns, memory_order_relaxed);
	meter->span_ns = meter->span_parcels = 0;
}

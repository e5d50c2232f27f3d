/* Where an app's packets come from, and where they go when the pipeline is done with them. */
#ifndef NICTUNE_POOL_TRAFFIC_H
#define NICTUNE_POOL_TRAFFIC_H

#include <nictune/pipeline.h>

#define POOL_LOAD_BYTES 1500	     /* of the built-in load's frames, by default */
#define TRAFFIC_LOST NT_MAX_VERDICTS /* as a verdict, without a parcel */

/* The calls return a negative errno on failure. */
struct pool_traffic {
	/* Fills a parcel that has its time, and a zeroed key. Returns 1, or 0 if there is none now.
	 */
	int (*make)(struct pool_traffic *self, struct nt_parcel *parcel, struct nt_key *steering,
		    uint64_t *tag);
	/* Optional, like the next. Once for each that was made. */
	int (*take)(struct pool_traffic *self, const struct nt_parcel *parcel, unsigned verdict,
		    uint64_t tag);
	/* In every step. Returns as a step function does. */
	int (*step)(struct pool_traffic *self, uint64_t now_ns);

	bool is_paced;	     /* it is sent at the plan's rate, if that has one */
	bool is_endless;     /* in a job, it is measured for a window and then stopped */
	bool has_own_time;   /* which its parcels carry in place of the present */
	bool is_over;	     /* all has been made and taken */
	const char *flaw;    /* why its input ended early, or NULL */
	const char *address; /* at which it listens, or NULL */
};

typedef int (*pool_traffic_fn)(struct nt_run *run, const struct nt_pipeline *pipeline,
			       struct pool_traffic **out);

/* nt_pipeline_prepare(), with the entry's traffic from `open_traffic`. */
int pool_prepare(struct nt_run *run, nt_pipeline_fn define, pool_traffic_fn open_traffic);

#endif

/*
 * For pool_benchmark.py: each packet reads READS of `flows` states at random, in turn singly and in
 * a burst. Only the reads are timed, and the median leaves out a packet that lost its CPU.
 */
#include <nictune/hist.h>
#include <nictune/pipeline.h>
#include <nictune/rng.h>

#define READS 256
#define VALUE_BYTES 32

struct reader {
	struct nt_rng rng;
	uint64_t states, added, packets;
	struct nt_hist singly, in_bursts;
};

static int report(struct nt_run *run, void *arg)
{
	const struct reader *reader = arg;

	nt_run_metric(run, "single_read_ns", nt_hist_quantile_ns(&reader->singly, 0.5) / READS);
	nt_run_metric(run, "burst_read_ns", nt_hist_quantile_ns(&reader->in_bursts, 0.5) / READS);
	return 0;
}

static int init(struct nt_replica *self, struct nt_run *run, struct nt_queue_conf *conf)
{
	struct reader *reader = self->local = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*reader));

	if (!reader)
		return -ENOMEM;
	reader->states = nt_run_number(run, "flows", 1, 1 << 22);
	return nt_run_on_finish(run, report, reader);
}

/* Returns whether any state is missing or wrong. */
static bool read_all(struct nt_replica *self, const uint64_t keys[READS], bool is_burst)
{
	const void *values[READS];
	bool is_wrong = false;

	if (is_burst)
		nt_state_get_burst(self, keys, READS, values);
	for (unsigned i = 0; i < READS; i++) {
		const uint64_t *value = is_burst ? values[i] : nt_state_get(self, &keys[i]);

		is_wrong |= !value || *value != keys[i];
	}
	return is_wrong;
}

static unsigned read_some(struct nt_replica *self, struct nt_parcel *parcel)
{
	struct reader *reader = self->local;
	bool is_burst = reader->packets++ % 2;
	uint64_t keys[READS];

	for (; reader->added < reader->states; reader->added++)
		nt_state_set(self, &reader->added, (uint64_t[VALUE_BYTES / 8]){reader->added});
	for (unsigned i = 0; i < READS; i++)
		keys[i] = nt_rng_below(&reader->rng, reader->states);

	uint64_t began_ns = nt_now_ns(self->fabric);
	bool is_wrong = read_all(self, keys, is_burst);

	nt_hist_add(is_burst ? &reader->in_bursts : &reader->singly,
		    nt_now_ns(self->fabric) - began_ns);
	return is_wrong;
}

static void steer_all_alike(const struct nt_parcel *parcel, struct nt_key *key)
{
}

static int define(struct nt_run *run, struct nt_pipeline *out)
{
	*out = (struct nt_pipeline){
		.stages = {{"read", init, read_some, .key_bytes = 8, .value_bytes = VALUE_BYTES}},
		.verdicts = {[1] = "wrong"},
		.steer = steer_all_alike,
	};
	return 0;
}

NT_PIPELINE(define)

/* For pool_benchmark.py: at each stage, a packet reads READS of `flows` states at random. */
#include <nictune/pipeline.h>
#include <nictune/rng.h>

#define READS 256
#define VALUE_BYTES 32

struct reader {
	struct nt_rng rng;
	uint64_t states, added;
};

static int init(struct nt_replica *self, struct nt_run *run, struct nt_queue_conf *conf)
{
	struct reader *reader = self->local = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*reader));

	if (reader)
		reader->states = nt_run_number(run, "flows", 1, 1 << 22);
	return reader ? 0 : -ENOMEM;
}

static void choose(struct nt_replica *self, uint64_t keys[READS])
{
	struct reader *reader = self->local;

	for (; reader->added < reader->states; reader->added++)
		nt_state_add(self, &reader->added);
	for (unsigned i = 0; i < READS; i++)
		keys[i] = nt_rng_below(&reader->rng, reader->states);
}

static unsigned read_singly(struct nt_replica *self, struct nt_parcel *parcel)
{
	uint64_t keys[READS];
	unsigned missed = 0;

	choose(self, keys);
	for (unsigned i = 0; i < READS; i++)
		missed |= !nt_state_get(self, &keys[i]);
	return missed;
}

static unsigned read_burst(struct nt_replica *self, struct nt_parcel *parcel)
{
	uint64_t keys[READS];
	const void *values[READS];
	unsigned missed = 0;

	choose(self, keys);
	nt_state_get_burst(self, keys, READS, values);
	for (unsigned i = 0; i < READS; i++)
		missed |= !values[i];
	return missed;
}

static void steer_all_alike(const struct nt_parcel *parcel, struct nt_key *key)
{
}

static int define(struct nt_run *run, struct nt_pipeline *out)
{
	*out = (struct nt_pipeline){
		.stages = {{"single", init, read_singly, .key_bytes = 8,
			    .value_bytes = VALUE_BYTES},
			   {"burst", init, read_burst, .key_bytes = 8, .value_bytes = VALUE_BYTES}},
		.verdicts = {[1] = "missed"},
		.steer = steer_all_alike,
	};
	return 0;
}

NT_PIPELINE(define)

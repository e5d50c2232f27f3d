/* For pool_benchmark.py: each packet reads READS of `flows` states at random, in one table. */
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

static unsigned read_some(struct nt_replica *self, struct nt_parcel *parcel)
{
	struct reader *reader = self->local;
	unsigned missed = 0;

	for (; reader->added < reader->states; reader->added++)
		nt_state_add(self, &reader->added);
	for (unsigned i = 0; i < READS; i++)
		missed |= !nt_state_get(self,
					&(uint64_t){nt_rng_below(&reader->rng, reader->states)});
	return missed;
}

static void steer_all_alike(const struct nt_parcel *parcel, struct nt_key *key)
{
}

static int define(struct nt_run *run, struct nt_pipeline *out)
{
	*out = (struct nt_pipeline){
		.stages = {{"read", init, read_some, .key_bytes = 8, .value_bytes = VALUE_BYTES}},
		.verdicts = {[1] = "missed"},
		.steer = steer_all_alike,
	};
	return 0;
}

NT_PIPELINE(define)

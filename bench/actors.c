/* A ring of `actors`, round which `tokens` go as messages. caf_ring.cpp does the same. */
#include <nictune/actor.h>

#include "bench.h"

struct ring {
	unsigned actors, tokens;
	struct nt_actor_def defs[NT_MAX_ACTORS];
	struct {
		atomic_ulong count;
	} __attribute__((aligned(128))) passed[NT_MAX_ACTORS];
};

struct starter {
	struct stopwatch stopwatch;
	unsigned started;
	uint64_t passed, looked_ns;
};

static int pass(struct nt_actor *self, unsigned to, uint64_t hops)
{
	struct nt_message *message = nt_message_new(self, to, sizeof(hops));

	if (!message)
		return -EAGAIN;
	*(uint64_t *)message->data = hops;
	nt_message_send(self, message);
	return 0;
}

static int on_token(struct nt_actor *self, const struct nt_message *message)
{
	struct ring *ring = (struct ring *)self->arg;
	atomic_ulong *count = &ring->passed[self->id].count;
	int err = pass(self, self->id + 1 < ring->actors ? self->id + 1 : 0,
		       *(const uint64_t *)message->data + 1);

	atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + !err,
			      memory_order_relaxed);
	return err;
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	return stopwatch_open(&((struct starter *)self->state)->stopwatch, run);
}

static int watch(struct nt_actor *self)
{
	const struct ring *ring = self->arg;
	struct starter *starter = self->state;
	uint64_t before = starter->passed;

	while (starter->started < ring->tokens && !pass(self, starter->started % ring->actors, 0))
		starter->started++;
	if (self->now_ns - starter->looked_ns < NT_MS)
		return NT_IDLE;
	starter->looked_ns = self->now_ns;
	starter->passed = 0;
	for (unsigned id = 0; id < ring->actors; id++)
		starter->passed += ring->passed[id].count;
	return stopwatch_add(&starter->stopwatch, starter->passed - before);
}

int bench_actors(struct nt_run *run)
{
	struct ring *ring = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*ring));

	if (!ring)
		return -ENOMEM;
	ring->actors = (unsigned)nt_run_number(run, "actors", 2, NT_MAX_ACTORS - 1);
	ring->tokens = (unsigned)nt_run_number(run, "tokens", 1, NT_MAILBOX_LIMIT - 1);
	for (unsigned id = 0; id < ring->actors; id++)
		ring->defs[id] =
			(struct nt_actor_def){"link", NT_SOC, .arg = ring, .on_message = on_token};
	ring->defs[ring->actors] = (struct nt_actor_def){
		"starter",    NT_SOC,	     sizeof(struct starter), .arg = ring,
		.init = init, .poll = watch, .ends_run = true};
	return nt_actors_prepare(run, ring->defs, ring->actors + 1);
}

#include <string.h>

#include <nictune/rng.h>

#include "gossip.h"

#define OBJECTS 48
#define MAX_OBJECT_BYTES 6000
#define ECHO GOSSIPS /* the concurrent actor, which sends back what it gets */

enum type {
	NUMBERED,
	ECHOED
};

struct gossip_totals gossip;

struct state {
	struct nt_rng rng;
	uint64_t tick_ns, burst, large_one_in, last_ns, due_ns;
	uint64_t sent[GOSSIPS], heard[GOSSIPS];
	nt_object objects[OBJECTS];
	uint8_t marks[OBJECTS]; /* which fill each object's second half */
};

static int fail(struct nt_actor *self, const char *why)
{
	return nt_fail(&self->fabric->error, -EBADMSG, "actor %u: %s", self->id, why);
}

static bool is_filled(const uint8_t *data, size_t len, uint8_t byte)
{
	return !len || (data[0] == byte && memcmp(data, data + 1, len - 1) == 0);
}

static int rewrite_object(struct nt_actor *self)
{
	struct state *state = self->state;
	uint64_t i = nt_rng_below(&state->rng, OBJECTS);
	const uint8_t *data = nt_object_read(self, state->objects[i]);
	size_t len = data ? (size_t)nt_object_len(self, state->objects[i]) : 0;

	if (state->objects[i] && (!data || !is_filled(data, len / 2, 0) ||
				  !is_filled(data + len / 2, len - len / 2, state->marks[i])))
		return fail(self, "an object has changed");
	if (!data || nt_rng_below(&state->rng, 2)) {
		nt_object_free(self, state->objects[i]);
		len = nt_rng_below(&state->rng, MAX_OBJECT_BYTES);
		state->objects[i] = nt_object_new(self, len);
	}
	return nt_object_set(self, state->objects[i], len / 2, ++state->marks[i], len - len / 2);
}

static void say_something(struct nt_actor *self)
{
	struct state *state = self->state;
	unsigned to = (unsigned)nt_rng_below(&state->rng, GOSSIPS + 1);
	uint64_t most = nt_rng_below(&state->rng, state->large_one_in) ? 300 : 100000;
	struct nt_message *message =
		gossip.falls_silent
			? NULL
			: nt_message_new(self, to, (uint32_t)nt_rng_below(&state->rng, most));

	if (!message)
		return;
	message->type = to == ECHO ? ECHOED : NUMBERED;
	message->tag = to == ECHO ? 0 : state->sent[to]++;
	memset(message->data, (uint8_t)message->tag, message->len);
	nt_message_send(self, message);
	gossip.sent++;
}

static int keep_time(struct nt_actor *self)
{
	struct state *state = self->state;
	uint64_t last_ns = state->last_ns;

	state->last_ns = self->now_ns;
	return self->now_ns < last_ns ? fail(self, "its clock went back") : rewrite_object(self);
}

static int hear(struct nt_actor *self, const struct nt_message *message)
{
	struct state *state = self->state;

	if (nt_rng_below(&state->rng, 50) == 0)
		return -EAGAIN;
	if (message->type == NUMBERED && message->tag != state->heard[message->from]++)
		return fail(self, "a message is lost, repeated or out of order");
	if (!is_filled(message->data, message->len, (uint8_t)message->tag))
		return fail(self, "a message has changed");
	/* Replies share their sender's numbers, and so must keep their place among its messages. */
	if (message->from != self->id && message->from != ECHO && !gossip.falls_silent &&
	    nt_rng_below(&state->rng, 8) == 0) {
		struct nt_message request = *message;

		request.tag = state->sent[message->from];
		if (nt_reply(self, &request, NULL, 0) == 0) {
			state->sent[message->from]++;
			gossip.sent++;
		}
	} else if (nt_rng_below(&state->rng, 3)) {
		say_something(self);
	}
	gossip.heard++;
	return keep_time(self);
}

static int tick(struct nt_actor *self)
{
	struct state *state = self->state;

	if (self->now_ns < state->due_ns)
		return fail(self, "its timer came early");
	for (uint64_t n = nt_rng_below(&state->rng, state->burst + 1); n > 0; n--)
		say_something(self);
	state->due_ns = self->now_ns + state->tick_ns;
	nt_actor_set_timer(self, state->tick_ns);
	gossip.timers[self->id]++;
	return keep_time(self);
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	struct state *state = self->state;

	state->rng.state = run->seed + self->id;
	state->tick_ns = nt_run_number(run, "tick_us", 1, 1000000) * NT_US;
	state->burst = nt_run_number(run, "burst", 1, 10000);
	state->large_one_in = nt_run_number_or(run, "large_one_in", 1, 1000, 200);
	nt_actor_set_timer(self, 0);
	return 0;
}

static int echo(struct nt_actor *self, const struct nt_message *message)
{
	return nt_reply(self, message, message->data, message->len);
}

/* The first two stay, one on each side. */
int gossip_prepare(struct nt_run *run)
{
	struct nt_actor_def *defs = nt_run_alloc(run, NT_MEMORY_PLAIN, (ECHO + 1) * sizeof(*defs));

	for (unsigned id = 0; id < GOSSIPS; id++)
		defs[id] = (struct nt_actor_def){"gossip",
						 id % 2 ? NT_HOST : NT_SOC,
						 sizeof(struct state),
						 (size_t)2 * OBJECTS * MAX_OBJECT_BYTES,
						 .init = init,
						 .on_message = hear,
						 .on_timer = tick,
						 .movable = id >= 2,
						 .vital = true};
	defs[ECHO] = (struct nt_actor_def){
		"echo",	      NT_SOC, .on_message = echo, .movable = true, .concurrent = true,
		.vital = true};
	return nt_actors_prepare(run, defs, ECHO + 1);
}

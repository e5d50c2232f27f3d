/* A lone worker's streaks, on a clock that only the handlers move. */
#include <stdlib.h>

#include <nictune/actor.h>
#include <nictune/rng.h>

#include "../support.h"

#define WALKERS 5
#define STARTER WALKERS
#define TOKENS 7
#define HOPS 20000

/* Tokens walk between the actors at random. */
static struct {
	struct nt_rng rng;
	uint64_t hops, trace;
	uint64_t crash_at, slow_every, slow_after, refuse_one_in;
	bool has_hog;
} walk;

static void send_token(struct nt_actor *self, unsigned to, uint64_t token)
{
	struct nt_message *message = nt_message_new(self, to, 0);

	message->tag = token;
	nt_message_send(self, message);
}

static int on_token(struct nt_actor *self, const struct nt_message *message)
{
	if (walk.refuse_one_in && !nt_rng_below(&walk.rng, walk.refuse_one_in))
		return -EAGAIN;
	if (walk.hops == HOPS)
		return 0;
	walk.trace = walk.trace * 31 + (uint64_t)self->id * TOKENS + message->tag;
	if (++walk.hops == walk.crash_at)
		abort();
	if ((walk.slow_every && walk.hops % walk.slow_every == 0) ||
	    (walk.slow_after && walk.hops > walk.slow_after))
		virtual_ns += 100 * NT_US;
	/* After a crash, the tokens stay among the survivors. */
	send_token(self,
		   walk.crash_at && walk.hops > walk.crash_at
			   ? self->id
			   : (unsigned)nt_rng_below(&walk.rng, WALKERS),
		   message->tag);
	return 0;
}

static int start(struct nt_actor *self)
{
	for (unsigned token = 0; token < TOKENS; token++)
		send_token(self, token % WALKERS, token);
	if (walk.has_hog)
		send_token(self, STARTER, 0);
	return NT_DONE;
}

/* It is a driver, whose messages go first. */
static int hog(struct nt_actor *self, const struct nt_message *message)
{
	send_token(self, STARTER, 0);
	return 0;
}

static int prepare(struct nt_run *run)
{
	static struct nt_actor_def defs[WALKERS + 1] = {
		[STARTER] = {"starter", NT_SOC, .poll = start, .on_message = hog}};

	for (unsigned id = 0; id < WALKERS; id++)
		defs[id] = (struct nt_actor_def){"walker", NT_SOC, .on_message = on_token};
	return nt_actors_prepare(run, defs, NT_COUNT(defs));
}

static struct nt_run_state *walk_to_the_end(const char *task)
{
	hold_clock();

	struct nt_run_state *side = prepare_side(NT_SOC, task, prepare);

	for (unsigned steps = 0; walk.hops < HOPS; steps++)
		assert_true(step_side(side) >= 0 && steps < 2 * HOPS);
	return side;
}

static double streaked_in_a_walk(const char *task)
{
	struct nt_run_state *side = walk_to_the_end(task);
	double streaked = side_metric(side, "messages_in_streaks");

	release_side(side);
	return streaked;
}

#define ALONE "{\"threads\": 1, \"scheduler\": \"fcfs\""

static void they_keep_the_order_of_single_turns(void **state)
{
	memset(&walk, 0, sizeof(walk));
	release_side(walk_to_the_end(ALONE ", \"brief_ns\": 0}"));

	uint64_t trace = walk.trace;

	memset(&walk, 0, sizeof(walk));
	assert_true(streaked_in_a_walk(ALONE "}") > 0.9 * HOPS);
	assert_int_equal(walk.trace, trace);
}

static void a_message_that_is_put_off_comes_again(void **state)
{
	walk = (typeof(walk)){.refuse_one_in = 20};
	assert_true(streaked_in_a_walk(ALONE "}") > 0);
}

static void long_turns_are_timed_one_by_one(void **state)
{
	walk = (typeof(walk)){.slow_every = 900};
	assert_in_range(streaked_in_a_walk(ALONE "}"), 1, 900 + 256);
}

static void a_streak_ends_soon_after_its_turns_have_grown_long(void **state)
{
	memset(&walk, 0, sizeof(walk));
	hold_clock();

	struct nt_run_state *side = prepare_side(NT_SOC, ALONE "}", prepare);

	while (walk.hops < HOPS / 2)
		step_side(side);

	uint64_t before = walk.hops;

	walk.slow_after = before + 5;
	step_side(side);
	assert_in_range(walk.hops - before, 6, 5 + 16);
	release_side(side);
}

static void a_driver_that_never_rests_leaves_turns_for_the_others(void **state)
{
	walk = (typeof(walk)){.hops = HOPS - 1000, .has_hog = true};
	assert_true(streaked_in_a_walk(ALONE "}") > 0);
}

static void a_crash_removes_that_actor_alone(void **state)
{
	walk = (typeof(walk)){.crash_at = HOPS / 2 + 3};

	struct nt_run_state *side = walk_to_the_end(ALONE "}");

	assert_int_equal(side_metric(side, "actors_removed"), 1);
	release_side(side);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(they_keep_the_order_of_single_turns),
		TEST(a_message_that_is_put_off_comes_again),
		TEST(long_turns_are_timed_one_by_one),
		TEST(a_streak_ends_soon_after_its_turns_have_grown_long),
		TEST(a_driver_that_never_rests_leaves_turns_for_the_others),
		TEST(a_crash_removes_that_actor_alone),
	};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

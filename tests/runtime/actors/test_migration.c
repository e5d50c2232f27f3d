/* Forced moves between real threads. simulate_migrations.c has the seeded ones. */
#include <stdio.h>
#include <unistd.h>

#include "../support.h"
#include "actors/side.h"
#include "gossip.h"

static struct nt_run_state *host, *soc;

static uint64_t moves(void)
{
	const struct side *side = ((struct worker *)soc->workers[0].conf.arg)->side;
	uint64_t count = 0;

	for (unsigned id = 0; id < side->app_actor_count; id++)
		count += side->actors[id].stats.moves;
	return count;
}

static void wait_a_little(uint64_t deadline_ns)
{
	if (nt_run_poll(soc) < 0 || nt_run_poll(host) < 0)
		fail_msg("%s", fabric->error.text);
	assert_true(nt_now_ns(fabric) < deadline_ns);
	usleep(1000);
}

static void move_about(const char *migration, const char *scheduler)
{
	uint64_t deadline_ns = nt_now_ns(fabric) + 250 * NT_S;
	char task[400];

	snprintf(task, sizeof(task),
		 "{\"threads\": 2, \"migration\": \"%s\", \"scheduler\": \"%s\", "
		 "\"move_every_us\": 1,"
		 " \"tick_us\": 2000, \"burst\": 8, \"settings\": "
		 "{\"dma_min_bytes.soc-host.dma_read\":"
		 " null, \"dma_min_bytes.soc-host.dma_write\": null}}",
		 migration, scheduler);
	memset(&gossip, 0, sizeof(gossip));
	host = prepare_side(NT_HOST, task, gossip_prepare);
	soc = prepare_side(NT_SOC, task, gossip_prepare);
	assert_true(nt_run_start(host) == 0 && nt_run_start(soc) == 0);
	while (moves() < 40)
		wait_a_little(deadline_ns);
	gossip.falls_silent = true;
	while (gossip.heard != gossip.sent)
		wait_a_little(deadline_ns);
	assert_true(nt_run_stop(soc) == 0 && nt_run_stop(host) == 0);
	assert_true(side_metric(soc, "migrations") > 0 && side_metric(host, "migrations") > 0);
	release_side(soc);
	release_side(host);
}

static void live_moves_keep_messages_objects_and_timers(void **state)
{
	move_about("live", "hybrid");
}

static void so_do_those_that_stop_and_copy(void **state)
{
	move_about("stop-and-copy", "drr");
}

/* The mover, on the soc, cannot yet take what the host has sent it, so it cannot drain. */
static struct {
	bool is_deaf;
	uint64_t sent, heard;
} stubborn;

static int talk(struct nt_actor *self)
{
	struct nt_message *message = stubborn.sent < 100 ? nt_message_new(self, 1, 0) : NULL;

	if (!message)
		return NT_IDLE;
	message->tag = stubborn.sent++;
	nt_message_send(self, message);
	return NT_BUSY;
}

static int listen_to(struct nt_actor *self, const struct nt_message *message)
{
	return stubborn.is_deaf ? -EAGAIN : message->tag == stubborn.heard++ ? 0 : -EBADMSG;
}

static int prepare_stubborn(struct nt_run *run)
{
	static const struct nt_actor_def defs[] = {
		{"talker", NT_HOST, .poll = talk},
		{"mover", NT_SOC, .on_message = listen_to, .movable = true},
	};

	return nt_actors_prepare(run, defs, NT_COUNT(defs));
}

static void pass_ms(uint64_t duration_ms)
{
	for (uint64_t end_ns = virtual_ns + duration_ms * NT_MS; virtual_ns < end_ns;
	     virtual_ns += 100 * NT_US)
		assert_true(step_side(host) >= 0 && step_side(soc) >= 0);
}

static void a_move_that_cannot_drain_is_given_up_and_loses_nothing(void **state)
{
	static const char task[] = "{\"threads\": 1, \"placement\": \"static\", \"move_every_us\": "
				   "5000, \"moves\": 2}";

	hold_clock();
	stubborn.is_deaf = true;
	host = prepare_side(NT_HOST, task, prepare_stubborn);
	soc = prepare_side(NT_SOC, task, prepare_stubborn);
	pass_ms(110);
	assert_int_equal(side_metric(soc, "migrations_aborted"), 1);
	assert_int_equal(side_metric(soc, "actors"), 1);
	stubborn.is_deaf = false;
	pass_ms(50);
	assert_int_equal(stubborn.heard, 100);
	assert_int_equal(side_metric(host, "actors"), 2);
	release_side(soc);
	release_side(host);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(live_moves_keep_messages_objects_and_timers),
		TEST(so_do_those_that_stop_and_copy),
		TEST(a_move_that_cannot_drain_is_given_up_and_loses_nothing),
	};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

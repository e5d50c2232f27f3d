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

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(live_moves_keep_messages_objects_and_timers),
		TEST(so_do_those_that_stop_and_copy),
	};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

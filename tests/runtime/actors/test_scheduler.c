/* The scheduler's decisions, with one worker a side and a clock that only handlers move. */
#include <stdio.h>

#include "../support.h"
#include "actors/manager.h"

enum {
	LIGHT,
	MIDDLE,
	HEAVY,
	FEEDER
};

/* The feeder sends each of the others a request of that many bytes every `gap_us`. */
static struct script {
	uint64_t cost_us[FEEDER], gap_us[FEEDER], due_ns[FEEDER];
	uint32_t bytes[FEEDER];
	uint64_t worked_us[FEEDER], served, order[12];
} script;

static struct nt_run_state *host, *soc;

static int work(struct nt_actor *self, const struct nt_message *message)
{
	/* The host is so fast that its time does not count, on the one clock. */
	if (context_of(self)->actor->side->run->role == NT_SOC)
		virtual_ns += script.cost_us[self->id] * NT_US;
	script.worked_us[self->id] += script.cost_us[self->id];
	if (script.served < NT_COUNT(script.order))
		script.order[script.served++] = message->tag;
	return 0;
}

static int feed(struct nt_actor *self)
{
	uint64_t tag = 0;

	for (bool again = true; again;) {
		again = false;
		for (unsigned id = 0; id < FEEDER; id++) {
			struct nt_message *message =
				script.gap_us[id] && script.due_ns[id] <= self->now_ns
					? nt_message_new(self, id, script.bytes[id])
					: NULL;

			if (!message)
				continue;
			message->tag = tag++;
			nt_message_send(self, message);
			script.due_ns[id] += script.gap_us[id] * NT_US;
			again = true;
		}
	}
	return NT_IDLE;
}

static int prepare(struct nt_run *run)
{
	static const struct nt_actor_def defs[] = {
		{"light", NT_SOC, .on_message = work, .movable = true},
		{"middle", NT_SOC, .on_message = work, .movable = true},
		{"heavy", NT_SOC, .on_message = work, .movable = true},
		{"feeder", NT_SOC, .poll = feed},
	};

	return nt_actors_prepare(run, defs, NT_COUNT(defs));
}

static void begin(const char *members, const char *settings, struct script given)
{
	char task[600];

	snprintf(
		task, sizeof(task),
		"{\"threads\": 1, %s, \"settings\": {%s, \"dma_min_bytes.soc-host.dma_read\": null,"
		" \"dma_min_bytes.soc-host.dma_write\": null}}",
		members, settings);
	hold_clock();
	script = given;
	for (unsigned id = 0; id < FEEDER; id++)
		script.due_ns[id] += virtual_ns;
	host = prepare_side(NT_HOST, task, prepare);
	soc = prepare_side(NT_SOC, task, prepare);
}

static void pass_ms(uint64_t duration_ms)
{
	for (uint64_t end_ns = virtual_ns + duration_ms * NT_MS; virtual_ns < end_ns;) {
		int own = step_side(soc), other = step_side(host);

		assert_true(own >= 0 && other >= 0);
		virtual_ns += own == NT_IDLE && other == NT_IDLE ? 5 * NT_US : 0;
	}
}

static int end(void **state)
{
	release_side(soc);
	release_side(host);
	return reset_fabric(state);
}

static const struct actor *on_soc(unsigned id)
{
	return &((struct worker *)soc->workers[0].conf.arg)->side->actors[id];
}

#define STATIC "\"placement\": \"static\""
#define DYNAMIC "\"placement\": \"dynamic\""
#define TAIL(us) "\"scheduler.tail_thresh_us\": " #us
#define MEAN(us) "\"scheduler.mean_thresh_us\": " #us

static const struct script mixed = {.cost_us = {1, 4, 100}, .gap_us = {20, 50, 300}};

static void fcfs_serves_all_actors_in_the_order_of_arrival(void **state)
{
	begin("\"scheduler\": \"fcfs\"", TAIL(1),
	      (struct script){.cost_us = {1, 4, 100}, .gap_us = {10, 20, 40}});
	virtual_ns += 200 * NT_US;
	pass_ms(1);
	for (uint64_t i = 0; i < NT_COUNT(script.order); i++)
		assert_int_equal(script.order[i], i);
	pass_ms(20);
	assert_int_equal(side_metric(soc, "downgrades"), 0);
}

static void only_the_most_dispersed_is_downgraded_and_it_stays(void **state)
{
	begin(STATIC, TAIL(200), mixed);
	pass_ms(50);
	assert_int_equal(side_metric(soc, "downgrades"), 0);
	end(state);
	begin(STATIC, TAIL(50), mixed);
	pass_ms(200);
	assert_true(on_soc(HEAVY)->in_drr && !on_soc(LIGHT)->in_drr);
	assert_int_equal(side_metric(soc, "upgrades"), 0);
}

static void actors_that_are_alike_are_never_downgraded(void **state)
{
	begin(STATIC, TAIL(10),
	      (struct script){.cost_us = {30, 32, 34}, .gap_us = {110, 110, 110}});
	pass_ms(50);
	assert_int_equal(side_metric(soc, "downgrades"), 0);
}

static bool is_upgraded_at_30_us(const char *settings)
{
	begin(STATIC, settings, (struct script){.cost_us = {1, 1, 100}, .gap_us = {20, 50, 500}});
	pass_ms(20);
	assert_true(on_soc(HEAVY)->in_drr);
	script.cost_us[HEAVY] = 30;
	pass_ms(300);
	return !on_soc(HEAVY)->in_drr;
}

static void an_upgrade_needs_a_margin_of_hysteresis(void **state)
{
	assert_true(is_upgraded_at_30_us(TAIL(50) ", \"scheduler.hysteresis\": 0.2"));
	assert_int_equal(side_metric(soc, "downgrades"), 1);
	end(state);
	assert_false(is_upgraded_at_30_us(TAIL(50) ", \"scheduler.hysteresis\": 0.5"));
}

/* The last two lie halfway between two sizes. */
static void drr_shares_time_by_the_quanta_of_the_requests_sizes(void **state)
{
	begin("\"scheduler\": \"drr\", " STATIC,
	      "\"scheduler.drr_quantum_us.64\": 1, \"scheduler.drr_quantum_us.256\": 2,"
	      " \"scheduler.drr_quantum_us.1024\": 4, \"scheduler.drr_quantum_us.1500\": 6",
	      (struct script){
		      .cost_us = {50, 7, 20}, .gap_us = {5, 5, 5}, .bytes = {10, 160, 1262}});
	pass_ms(100);
	assert_in_range(100 * script.worked_us[MIDDLE] / script.worked_us[LIGHT], 145, 155);
	assert_in_range(100 * script.worked_us[HEAVY] / script.worked_us[LIGHT], 490, 510);
}

static void a_high_mean_pushes_the_heaviest_and_a_low_one_pulls_it_back(void **state)
{
	begin(DYNAMIC, TAIL(1e6) ", " MEAN(40),
	      (struct script){.cost_us = {1, 4, 30}, .gap_us = {20, 20, 35}});
	pass_ms(100);
	assert_true(on_soc(HEAVY)->place == AWAY && on_soc(MIDDLE)->place == HERE);
	assert_int_equal(side_metric(soc, "migrations") + side_metric(host, "migrations"), 1);
	script.gap_us[HEAVY] = 300;
	pass_ms(50);
	assert_true(on_soc(HEAVY)->place == HERE);
	assert_int_equal(side_metric(soc, "migrations") + side_metric(host, "migrations"), 2);
}

static void nothing_moves_below_the_threshold_or_if_static(void **state)
{
	const struct script busy = {.cost_us = {1, 4, 30}, .gap_us = {20, 20, 50}};

	begin(DYNAMIC, TAIL(1e6) ", " MEAN(100), busy);
	pass_ms(50);
	assert_int_equal(side_metric(soc, "migrations"), 0);
	end(state);
	begin(STATIC, MEAN(1), busy);
	pass_ms(50);
	assert_int_equal(side_metric(soc, "migrations"), 0);
}

static bool is_pushed_for_its_mailbox(const char *settings)
{
	begin(DYNAMIC, settings, (struct script){.cost_us = {1, 1, 100}, .gap_us = {20, 50, 90}});
	pass_ms(100);
	return on_soc(HEAVY)->place == AWAY;
}

static void a_long_mailbox_in_drr_pushes_its_actor(void **state)
{
	assert_true(is_pushed_for_its_mailbox(MEAN(1e6) ", \"scheduler.mailbox_thresh\": 64"));
	assert_int_equal(on_soc(HEAVY)->side->drr_actors, 0);
	end(state);
	assert_false(is_pushed_for_its_mailbox(MEAN(1e6) ", \"scheduler.mailbox_thresh\": 1000"));
}

/* It fits the idle soc, and yet its own requests take longer than the threshold. */
static void an_actor_that_is_always_pushed_is_pulled_ever_more_seldom(void **state)
{
	begin(DYNAMIC, MEAN(20), (struct script){.cost_us = {0, 0, 60}, .gap_us = {0, 0, 150}});
	pass_ms(1000);
	assert_in_range(side_metric(soc, "migrations"), 3, 8);
}

#define SCHEDULER_TEST(name) cmocka_unit_test_teardown(name, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCHEDULER_TEST(fcfs_serves_all_actors_in_the_order_of_arrival),
		SCHEDULER_TEST(only_the_most_dispersed_is_downgraded_and_it_stays),
		SCHEDULER_TEST(actors_that_are_alike_are_never_downgraded),
		SCHEDULER_TEST(an_upgrade_needs_a_margin_of_hysteresis),
		SCHEDULER_TEST(drr_shares_time_by_the_quanta_of_the_requests_sizes),
		SCHEDULER_TEST(a_high_mean_pushes_the_heaviest_and_a_low_one_pulls_it_back),
		SCHEDULER_TEST(nothing_moves_below_the_threshold_or_if_static),
		SCHEDULER_TEST(a_long_mailbox_in_drr_pushes_its_actor),
		SCHEDULER_TEST(an_actor_that_is_always_pushed_is_pulled_ever_more_seldom),
	};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

/* The histogram, and the measurement loop against a server in virtual time. */
#include <math.h>
#include <stdlib.h>

#include "support.h"

static int ascending(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void quantiles_match_the_sorted_samples(void **state)
{
	static uint64_t samples[10000];
	static struct nt_hist halves[2];
	struct nt_rng rng = {1};
	double sum = 0;

	for (size_t i = 0; i < NT_COUNT(samples); i++) {
		samples[i] = (uint64_t)exp(25 * nt_rng_unit(&rng));
		sum += (double)samples[i];
		nt_hist_add(&halves[i % 2], samples[i]);
	}
	nt_hist_merge(&halves[0], &halves[1]);
	qsort(samples, NT_COUNT(samples), sizeof(samples[0]), ascending);
	for (size_t percent = 1; percent <= 100; percent++) {
		double exact = (double)samples[percent * 100 - 1];
		double fraction = (double)percent / 100 - 1e-9;

		assert_true(fabs(nt_hist_quantile_ns(&halves[0], fraction) - exact) <=
			    0.004 * exact);
	}
	assert_true(fabs(nt_hist_mean_ns(&halves[0]) * 10000 / sum - 1) < 1e-12);
}

static void a_sample_beyond_the_range_is_kept(void **state)
{
	static struct nt_hist hist;

	nt_hist_add(&hist, 10);
	nt_hist_add(&hist, UINT64_C(1) << 50);
	assert_true(nt_hist_quantile_ns(&hist, 0.5) == 10);
	assert_true(nt_hist_quantile_ns(&hist, 1) == 0x1p50);
}

/* Serves one request at a time. It can stall once, and drop every nth. */
struct server {
	uint64_t service_ns, stall_from_ns, stall_ns, drop_every, thorough_check_ns;
	uint64_t free_at_ns, issued, head, tail;
	struct {
		uint32_t ticket;
		uint64_t done_ns;
	} queue[NT_LOAD_MAX_DEPTH];
	unsigned largest_batch, thorough_checks, quick_checks;
	int check_result;
	uint64_t slots_used;
};

static int issue(void *context, const uint32_t *tickets, unsigned count)
{
	struct server *server = context;

	server->largest_batch = NT_MAX(server->largest_batch, count);
	for (unsigned i = 0; i < count; i++) {
		uint64_t start_ns = NT_MAX(virtual_ns, server->free_at_ns);

		if (nt_ticket_slot(tickets[i]) < 64)
			server->slots_used |= UINT64_C(1) << nt_ticket_slot(tickets[i]);
		if (server->drop_every && ++server->issued % server->drop_every == 0)
			continue;
		if (start_ns >= server->stall_from_ns) {
			start_ns += server->stall_ns;
			server->stall_ns = 0;
		}
		server->free_at_ns = start_ns + server->service_ns;
		server->queue[server->tail % NT_LOAD_MAX_DEPTH].ticket = tickets[i];
		server->queue[server->tail++ % NT_LOAD_MAX_DEPTH].done_ns = server->free_at_ns;
	}
	return (int)count;
}

static int reap(void *context, uint32_t *tickets, unsigned max)
{
	struct server *server = context;
	unsigned count = 0;

	while (count < max && server->head < server->tail &&
	       server->queue[server->head % NT_LOAD_MAX_DEPTH].done_ns <= virtual_ns)
		tickets[count++] = server->queue[server->head++ % NT_LOAD_MAX_DEPTH].ticket;
	return (int)count;
}

static int check(void *context, const uint32_t *tickets, unsigned count, bool thorough)
{
	struct server *server = context;

	*(thorough ? &server->thorough_checks : &server->quick_checks) += count;
	virtual_ns += thorough ? server->thorough_check_ns : 0;
	return server->check_result;
}

static struct nt_load_result result;

static int run_load(struct server *server, struct nt_load_conf conf)
{
	struct nt_load *load;
	int progress;

	hold_clock();
	conf.timeout_ns = conf.timeout_ns ? conf.timeout_ns : NT_S;
	assert_int_equal(nt_load_open(fabric, &conf,
				      &(struct nt_load_target){server, issue, reap, check}, &load),
			 0);
	while ((progress = nt_load_step(load)) == NT_IDLE || progress == NT_BUSY)
		virtual_ns += NT_US;
	result = *nt_load_result(load);
	nt_load_close(load);
	return progress;
}

static double rate_per_s(void)
{
	return (double)result.completed / (double)result.elapsed_ns * 1e9;
}

static void a_closed_loop_measures_rate_and_latency(void **state)
{
	struct server server = {.service_ns = 10 * NT_US};
	struct nt_load_conf conf = {4, 1, .warmup_ns = NT_MS, .window_ns = 10 * NT_MS};

	assert_int_equal(run_load(&server, conf), NT_DONE);
	assert_float_equal(rate_per_s(), 100000, 1);
	assert_float_equal(nt_hist_mean_ns(&result.latency), 40000, 1);
	assert_in_range(server.thorough_checks, 100, 110);
	assert_in_range(server.quick_checks, 1000, 1000 + conf.depth);
}

static void requests_longer_than_the_window_count_whole(void **state)
{
	struct server server = {.service_ns = 7 * NT_MS};

	assert_int_equal(run_load(&server, (struct nt_load_conf){1, 1, .window_ns = NT_MS}),
			 NT_DONE);
	assert_float_equal(rate_per_s(), 1000.0 / 7, 0.01);
	assert_int_equal(result.latency.count, 1);
}

static void a_slow_start_stays_in_the_warm_up(void **state)
{
	struct server server = {.service_ns = 10 * NT_US, .stall_ns = 50 * NT_MS};
	struct nt_load_conf conf = {8, 8, .warmup_ns = NT_MS, .window_ns = 5 * NT_MS};

	assert_int_equal(run_load(&server, conf), NT_DONE);
	assert_int_equal(result.latency.max_ns, 80 * NT_US);
	assert_int_equal(server.largest_batch, 8);
}

/* With one slot, only one request is sent during the stall, yet 200 fall due. */
static void an_open_loop_charges_a_stall_to_all_that_were_due(void **state)
{
	struct server server = {NT_US, NT_S + 30 * NT_MS, 20 * NT_MS, .drop_every = 0};
	struct nt_load_conf conf = {1, 1, 10000, .window_ns = 100 * NT_MS, .seed = 3};

	assert_int_equal(run_load(&server, conf), NT_DONE);
	assert_in_range(result.latency.count, 900, 1100);
	assert_in_range(nt_hist_quantile_ns(&result.latency, 0.9), 8 * NT_MS, 12 * NT_MS);
	assert_true(nt_hist_quantile_ns(&result.latency, 0.5) <= 2 * NT_US);
}

static void an_overloaded_open_loop_ends_and_counts_its_losses(void **state)
{
	struct server server = {.service_ns = NT_MS};
	struct nt_load_conf conf = {1, 1, 100000, 0, 50 * NT_MS, 5 * NT_MS, .lossy = true};

	assert_int_equal(run_load(&server, conf), NT_DONE);
	assert_in_range(result.lost, 4700, 5200);
	assert_in_range(result.latency.count - result.lost, 45, 60);
}

/* Many are overdue at each step, and the window's edges fall among them. */
static void every_arrival_of_an_overload_is_answered_or_lost(void **state)
{
	for (uint64_t seed = 0; seed < 8; seed++) {
		struct server server = {.service_ns = 2 * NT_US};
		uint64_t rate = NT_LOAD_MAX_RATE_PER_S >> seed % 4, timeout_ns = (1 + seed) * NT_MS;
		struct nt_load_conf conf = {8,		4,	    rate,	   10 * NT_MS,
					    50 * NT_MS, timeout_ns, .lossy = true, .seed = seed};

		assert_int_equal(run_load(&server, conf), NT_DONE);
		assert_in_range(result.latency.count, rate / 20 * 99 / 100, rate / 20 * 101 / 100);
		assert_in_range(result.latency.count - result.lost, 24900, 25100);
		assert_in_range(nt_hist_mean_ns(&result.latency), timeout_ns,
				timeout_ns + 5 * NT_US);
	}
}

static void a_lost_request_fails_the_run_unless_it_is_lossy(void **state)
{
	struct server server = {.service_ns = 10 * NT_US, .drop_every = 100};
	struct nt_load_conf conf = {8, 1, .window_ns = 50 * NT_MS, .timeout_ns = NT_MS};

	assert_int_equal(run_load(&server, conf), -ETIMEDOUT);
	assert_error("no answer");

	server = (struct server){.service_ns = 10 * NT_US, .drop_every = 100};
	conf.lossy = true;
	assert_int_equal(run_load(&server, conf), NT_DONE);
	assert_in_range(result.lost, 45, 55);
	assert_true(result.latency.max_ns > NT_MS);

	server = (struct server){.drop_every = 1};
	assert_int_equal(run_load(&server, conf), -ETIMEDOUT);
}

static void losses_do_not_starve_a_loop_whose_answers_keep_their_order(void **state)
{
	struct server server = {.service_ns = NT_US, .drop_every = 100};
	const struct nt_load_conf conf = {
		128, 16, 0, 5 * NT_MS, 20 * NT_MS, 500 * NT_MS, .lossy = true, .in_order = true};

	assert_int_equal(run_load(&server, conf), NT_DONE);
	assert_in_range(result.completed * NT_MS / result.elapsed_ns, 980, 1010);
	assert_in_range(result.lost, 240, 260);

	server = (struct server){NT_US, NT_S + 10 * NT_MS, 5 * NT_MS, .drop_every = 0};
	assert_int_equal(run_load(&server, conf), NT_DONE);
	assert_int_equal(result.lost, 0);
}

static void a_wrong_payload_fails_the_run(void **state)
{
	struct server server = {.service_ns = NT_US, .check_result = -EBADMSG};

	assert_int_equal(run_load(&server, (struct nt_load_conf){1, 1, .window_ns = NT_MS}),
			 -EBADMSG);
}

static void a_server_that_answers_at_once_still_gets_every_slot(void **state)
{
	struct server server = {0};

	assert_int_equal(run_load(&server, (struct nt_load_conf){16, 1, .window_ns = NT_MS}),
			 NT_DONE);
	assert_int_equal(server.slots_used, 0xffff);
}

static void thorough_checks_delay_nothing_that_is_timed(void **state)
{
	struct server server = {.service_ns = 10 * NT_US, .thorough_check_ns = 500 * NT_US};

	assert_int_equal(run_load(&server, (struct nt_load_conf){8, 8, .window_ns = NT_MS}),
			 NT_DONE);
	assert_int_equal(result.latency.max_ns, 80 * NT_US);
	assert_true(server.thorough_checks > 0);
}

static void a_team_is_timed_only_while_all_are_working(void **state)
{
	static struct server servers[2] = {{.service_ns = NT_US},
					   {NT_US, 0, 5 * NT_MS, .drop_every = 0}};
	struct nt_load_team team = {0};
	struct nt_load_conf conf = {1, 1, .window_ns = NT_MS, .timeout_ns = NT_S, .team = &team};
	struct nt_load *loads[2];

	hold_clock();
	for (int i = 0; i < 2; i++)
		nt_load_open(fabric, &conf,
			     &(struct nt_load_target){&servers[i], issue, reap, NULL}, &loads[i]);
	for (; nt_load_step(loads[0]) != NT_DONE; virtual_ns += NT_US)
		nt_load_step(loads[1]);
	assert_in_range(virtual_ns - NT_S, 6 * NT_MS, 7 * NT_MS);
	nt_load_close(loads[0]);
	nt_load_close(loads[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(quantiles_match_the_sorted_samples),
		TEST(a_sample_beyond_the_range_is_kept),
		TEST(a_closed_loop_measures_rate_and_latency),
		TEST(requests_longer_than_the_window_count_whole),
		TEST(a_slow_start_stays_in_the_warm_up),
		TEST(an_open_loop_charges_a_stall_to_all_that_were_due),
		TEST(an_overloaded_open_loop_ends_and_counts_its_losses),
		TEST(every_arrival_of_an_overload_is_answered_or_lost),
		TEST(a_lost_request_fails_the_run_unless_it_is_lossy),
		TEST(losses_do_not_starve_a_loop_whose_answers_keep_their_order),
		TEST(a_server_that_answers_at_once_still_gets_every_slot),
		TEST(thorough_checks_delay_nothing_that_is_timed),
		TEST(a_team_is_timed_only_while_all_are_working),
		TEST(a_wrong_payload_fails_the_run),
	};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

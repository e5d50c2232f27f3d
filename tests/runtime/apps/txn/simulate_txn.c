/*
 * simulate_txn CARD_JSON FIRST_SEED COUNT [TASK_JSON]: clients on a few keys while the cluster
 * misbehaves. It prints what happened as JSON, or ends at the first seed that shows a fault.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../cluster.h"
#include "apps/txn/txn.h"
#include "clients.h"

#define CLIENTS 4
#define STEP_NS (15 * NT_US)
#define STEPS 600
#define STEPS_PER_FAULT 30
#define RETRY_US 150
#define PATIENCE_STEPS 4000
#define MAX_ZEROS 400

static const char *const counted[] = {"checkpoints", "recoveries", "loaded_keys",
				      "replayed_writes"};

static struct client clients[CLIENTS];
static double seen[CLUSTER_SERVERS][NT_COUNT(counted)], totals[NT_COUNT(counted)];
static int64_t fresh_number;

static unsigned draw(unsigned bound)
{
	return (unsigned)nt_rng_below(&cluster.rng, bound);
}

static json_t *task_for(uint64_t seed)
{
	struct nt_rng rng = {seed};
	int draws[7];

	for (size_t i = 0; i < NT_COUNT(draws); i++)
		draws[i] = (int)nt_rng_below(&rng, 6);
	return json_pack("{s:i, s:i, s:i, s:i, s:b, s:s, s:i, s:i, s:i, s:i, s:i}", "shards",
			 1 + draws[0] % 2, "lanes", 1 + draws[0] / 5, "soc_threads",
			 1 + draws[1] % 2, "host_threads", 1 + draws[1] / 3, "host_only",
			 draws[2] == 0, "migration", draws[3] ? "live" : "stop-and-copy",
			 "move_every_us", 600, "store_bytes",
			 draws[4] ? 1 << 16 : 1024 * (1 + draws[0] % 2), "log_bytes",
			 512 << draws[6] / 2 * 3 / 2, "retry_us", RETRY_US, "answer_within_us",
			 (draws[5] ? 6 : 1) * RETRY_US);
}

/* Adds what the servers have counted since the last look. A crash loses the rest. */
static void look_at_servers(void)
{
	for (unsigned server = 1; server < CLUSTER_SERVERS; server++) {
		struct nt_run_state *const *runs = cluster.servers[server].runs;

		if (!cluster.servers[server].is_up)
			continue;
		cluster_metric(server, "");
		for (size_t i = 0; i < NT_COUNT(counted); i++) {
			double now = json_number_value(
					     json_object_get(runs[NT_HOST]->metrics, counted[i])) +
				     json_number_value(
					     json_object_get(runs[NT_SOC]->metrics, counted[i]));

			totals[i] += NT_MAX(now - seen[server][i], 0);
			seen[server][i] = NT_MAX(now, seen[server][i]);
		}
	}
}

static void poll_all(void)
{
	for (unsigned i = 0; i < CLIENTS; i++)
		client_poll(&clients[i]);
	for (unsigned server = 0; server < CLUSTER_SERVERS; server++)
		if (!cluster.servers[server].is_up)
			memset(seen[server], 0, sizeof(seen[server]));
}

static void step(void)
{
	cluster_advance(STEP_NS);
	poll_all();
}

static struct event any_transaction(void)
{
	static const enum verb verbs[] = {GET, GET, GET,    GET,	 GET,	    PUT,
					  ADD, ADD, DELETE, IF_AT_LEAST, IF_MISSING};
	struct event event = {.step_count = 1 + draw(3)};

	for (unsigned i = 0; i < event.step_count; i++) {
		enum verb verb = verbs[draw(NT_COUNT(verbs))];

		fresh_number += 1000;
		event.steps[i] = (struct step){
			verb, draw(HISTORY_KEYS),
			.number = verb == ADD
					  ? 1 + (int)draw(900)
					  : fresh_number - (verb == PUT ? 0 : 1000 * draw(200))};
	}
	return event;
}

/* Without syncs, only the participants may crash. */
static unsigned first_to_crash(void)
{
	return json_is_false(json_object_get(cluster.task, "syncs"));
}

/* Races need servers that are up, or soon back, and messages that overtake each other. */
static void change_faults(void)
{
	unsigned kind = draw(8), server = first_to_crash() + draw(TXN_SERVERS - first_to_crash());

	look_at_servers();
	if (kind < 4 && !first_to_crash()) {
		cluster_misbehave(4 * RETRY_US * NT_US);
	} else if (kind < 5) {
		cluster_crash(server);
		poll_all();
		cluster_start(server);
	} else {
		cluster_heal();
		*nt_sim_faults(cluster.sim) =
			(struct nt_sim_faults){.loss = 0.03,
					       .repeat = 0.05,
					       .delay = 0.1,
					       .max_delay_ns = RETRY_US * NT_US};
	}
	poll_all();
}

static void misbehave(void)
{
	unsigned zeros = draw(2) ? MAX_ZEROS : 1;

	for (unsigned n = 0; n < STEPS; n++) {
		for (struct client *client = clients; client < clients + CLIENTS; client++) {
			if (client->is_waiting || draw(2))
				continue;

			struct event event = any_transaction();

			client_send(client, &event, draw(zeros));
		}
		step();
		if (!draw(STEPS_PER_FAULT))
			change_faults();
	}
}

/* The clients first see what is down. */
static void heal(void)
{
	step();
	cluster_heal();
}

static bool is_quiet(void)
{
	for (unsigned i = 0; i < CLIENTS; i++)
		if (clients[i].is_waiting)
			return false;
	return cluster_metric(1, "lock_holders") + cluster_metric(2, "lock_holders") == 0;
}

static bool is_log_short(void)
{
	double store_bytes = cluster_metric(1, "store_bytes") + cluster_metric(2, "store_bytes");
	double log_bytes = json_number_value(json_object_get(cluster.task, "log_bytes"));

	return cluster_metric(0, "log_segments") <= 4 * NT_MAX(store_bytes, log_bytes) / log_bytes;
}

static void await(bool (*condition)(void), const char *complaint)
{
	for (unsigned n = 0; !condition(); n += 10) {
		if (n > PATIENCE_STEPS)
			cluster_fail("%s", complaint);
		cluster_advance(9 * STEP_NS);
		step();
	}
}

static void commit_on_every_key(enum verb verb)
{
	struct event event = {.step_count = HISTORY_KEYS};

	for (unsigned key = 0; key < HISTORY_KEYS; key++)
		event.steps[key] = (struct step){verb, key, .number = ++fresh_number};
	clients->has_committed = false;
	for (unsigned n = 0; !clients->has_committed; n++) {
		if (n > PATIENCE_STEPS)
			cluster_fail("after healing, a transaction on every key never commits");
		if (!clients->is_waiting)
			client_send(clients, &event, 0);
		step();
	}
}

static void check_history(void)
{
	enum finding finding = history_check(&history);

	if (finding != SERIALIZABLE)
		cluster_fail("the history is %s", finding == TOO_HARD
							  ? "too hard to check"
							  : "not strictly serializable");
}

static void simulate(uint64_t seed, json_t *changes)
{
	json_t *task = task_for(seed);

	json_object_update(task, changes);
	history.count = 0;
	fresh_number = 0;
	memset(seen, 0, sizeof(seen));
	cluster_begin(seed, TXN_SERVERS, task, txn_prepare);
	misbehave();
	heal();
	await(is_quiet, "a request or a lock is left behind");
	commit_on_every_key(GET);
	look_at_servers();
	for (unsigned server = first_to_crash(); server < TXN_SERVERS; server++)
		cluster_crash(server);
	heal();
	commit_on_every_key(GET);
	/* The smallest stores have room for all keys only once the long values are gone. */
	commit_on_every_key(DELETE);
	commit_on_every_key(PUT);
	commit_on_every_key(GET);
	check_history();
	await(is_log_short, "checkpoints do not shorten the log");
	look_at_servers();
	for (unsigned i = 0; i < CLIENTS; i++)
		client_close(&clients[i]);
	cluster_end();
}

int main(int argc, char **argv)
{
	const struct cluster_counts *faults = &cluster.counts;

	if (argc < 4)
		return 2;

	json_t *changes = json_loads(argc > 4 ? argv[4] : "{}", 0, NULL);

	cluster_open(argv[1]);
	for (uint64_t n = 0; n < strtoull(argv[3], NULL, 10); n++)
		simulate(strtoull(argv[2], NULL, 10) + n, changes);
	printf("{\"commits\": %u, \"false_conditions\": %u, \"conflicts\": %u, \"full_stores\": "
	       "%u, "
	       "\"full_logs\": %u, \"unavailable\": %u, \"unknowns\": %u, \"crashes\": %u, "
	       "\"power_failures\": %u, \"partitions\": %u, \"migrations\": %u",
	       tally.commits, tally.false_conditions, tally.conflicts, tally.full_stores,
	       tally.full_logs, tally.unavailable, tally.unknowns, faults->crashes,
	       faults->power_failures, faults->partitions, faults->migrations);
	for (size_t i = 0; i < NT_COUNT(counted); i++)
		printf(", \"%s\": %.0f", counted[i], totals[i]);
	puts("}");
	json_decref(changes);
	cluster_close();
	return 0;
}

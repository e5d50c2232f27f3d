/*
 * simulate_rkv CARD_JSON FIRST_SEED COUNT [BUG]: three servers under every fault, with clients on
 * each. With a bug, it looks only for a history that is not linearizable.
 */
#include <stdio.h>
#include <stdlib.h>

#include "apps/rkv/memtable.h"
#include "apps/rkv/tables.h"
#include "clients.h"

#define LEASE_US 1600
#define DEADLINE_US 5000
#define SLACK_US 1000 /* for an answer's way, and a consensus actor that is moving */
#define TICK_NS (50 * NT_US)
#define FAULTS 20
#define MAX_SHARDS 2
#define PATIENCE_TICKS 2000

static struct {
	unsigned shards;
	struct nt_actor *memtables[CLUSTER_SERVERS][MAX_SHARDS],
		*tables[CLUSTER_SERVERS][MAX_SHARDS];
	unsigned long long flushes, compactions, transfers, erasures;
} seen;

static void count_tables(void *arg)
{
	const struct rkv_tables *tables = arg;

	seen.flushes += tables->flushes;
	seen.compactions += tables->lsm.compactions;
	seen.transfers += tables->transfers;
}

static int watch_tables(struct nt_actor *self, struct nt_run *run)
{
	seen.tables[self->server][rkv_shard_of(self)] = self;
	return nt_run_defer(run, count_tables, self->state);
}

static int find_memtable(struct nt_actor *self, struct nt_run *run)
{
	seen.memtables[self->server][rkv_shard_of(self)] = self;
	return 0;
}

static int prepare(struct nt_run *run)
{
	unsigned count;
	struct nt_actor_def *defs = rkv_list_actors(run, &count);

	for (unsigned shard = 0; defs && shard < seen.shards; shard++) {
		defs[RKV_TABLES * seen.shards + shard].attach = watch_tables;
		defs[RKV_MEMTABLE * seen.shards + shard].report = find_memtable;
	}
	return defs ? nt_actors_prepare(run, defs, count) : -ENOMEM;
}

static json_t *task_for(uint64_t seed, int bug)
{
	struct nt_rng rng = {seed * 3};
	int draws[6];

	for (size_t i = 0; i < NT_COUNT(draws); i++)
		draws[i] = (int)nt_rng_below(&rng, 4);
	seen.shards = draws[0] ? 1 : MAX_SHARDS;
	return json_pack("{s:i, s:i, s:b, s:i, s:i, s:i, s:i, s:b, s:s, s:i, s:i, s:i}", "shards",
			 seen.shards, "memtable_kib", seen.shards * (draws[1] ? 1 : 4), "syncs",
			 true, "lease_us", LEASE_US, "deadline_us", DEADLINE_US, "connections", 4,
			 "threads", draws[2] ? 1 : 2, "host_only", !draws[3] && !draws[4],
			 "migration", draws[4] % 2 ? "live" : "stop-and-copy", "move_every_us",
			 1000 << draws[5], "moves", 5, "bug", bug);
}

static void work(unsigned ticks, unsigned calls_in_16)
{
	while (ticks--) {
		for (struct client *client = clients.all; client < clients.all + CLIENTS; client++)
			if (!client->operation && nt_rng_below(&clients.rng, 16) < calls_in_16)
				client_call_any(client);
		cluster_advance(TICK_NS);
		clients_listen();
	}
}

static bool all_vote(void)
{
	for (unsigned server = 0; server < CLUSTER_SERVERS; server++)
		if (!cluster.servers[server].is_up ||
		    cluster_metric(server, "shards_voting") < seen.shards)
			return false;
	return true;
}

/* Only one folder may be lost at a time, so the last loser's vote must be back on its disk. */
static void lose_a_folder(void)
{
	unsigned server = (unsigned)nt_rng_below(&cluster.rng, CLUSTER_SERVERS);

	if (!all_vote())
		return;
	work(20, 4);
	if (!all_vote())
		return;
	cluster_crash(server);
	clients_listen();
	nt_sim_erase_disks(cluster.servers[server].fabrics[NT_HOST]);
	cluster_start(server);
	seen.erasures++;
}

/* Until it has chosen something more, which only one follower has, and does not know as chosen. */
static void cut_off_a_follower(unsigned leader)
{
	double chosen = cluster_metric(leader, "chosen");

	nt_sim_faults(cluster.sim)->cut[leader] = 1U << (leader ? 0 : 1);
	for (unsigned tick = 0; tick < 20 && cluster.servers[leader].is_up &&
				cluster_metric(leader, "chosen") <= chosen;
	     tick++) {
		for (struct client *client = clients.all; client < clients.all + CLIENTS; client++)
			if (!client->operation && client->server == leader)
				client_call_any(client);
		work(1, 0);
	}
}

/* Its clients go on reading, while the others choose another and write. */
static void cut_off_the_leader(void)
{
	unsigned *cut = nt_sim_faults(cluster.sim)->cut, leader = 0;

	while (leader < CLUSTER_SERVERS &&
	       !(cluster.servers[leader].is_up && cluster_metric(leader, "shards_led") > 0))
		leader++;
	if (leader == CLUSTER_SERVERS)
		return;
	work(8, 0);
	if (cluster.servers[leader].is_up)
		cut_off_a_follower(leader);
	for (unsigned i = 0; i < CLIENTS; i++)
		clients.all[i].only_reads = clients.all[i].server == leader;
	for (unsigned server = 0; server < CLUSTER_SERVERS; server++)
		cut[server] = server == leader ? ~0U : 1U << leader;
	work(64, 4);
	for (unsigned i = 0; i < CLIENTS; i++)
		clients.all[i].only_reads = false;
	cluster.counts.partitions++;
}

static void suffer(void)
{
	unsigned calls_in_16 = 1U << nt_rng_below(&cluster.rng, 3);

	work(20, calls_in_16);
	for (unsigned i = 0; i < FAULTS; i++) {
		unsigned draw = (unsigned)nt_rng_below(&cluster.rng, 16);

		if (!draw)
			lose_a_folder();
		if (draw == 1)
			cut_off_the_leader();
		cluster_misbehave(LEASE_US * NT_US);
		clients_listen();
		/* Without this, a majority would seldom last long enough to get anything done. */
		if (draw >= 10)
			cluster_start(draw % CLUSTER_SERVERS);
		work((unsigned)nt_rng_below(&cluster.rng, 64), calls_in_16);
	}
}

/* Returns the operation that got an answer, or NULL if none did for long. */
static const struct operation *insist(unsigned server, enum verb verb, unsigned key)
{
	const struct operation *operation = NULL;

	for (unsigned tick = 0; tick < PATIENCE_TICKS; tick++) {
		if (!clients.all[server].operation)
			operation = client_call(&clients.all[server], verb, key);
		work(1, 0);
		if (operation && operation->outcome != UNKNOWN)
			return operation;
	}
	return NULL;
}

static bool serves_again(const struct operation *reads[KEYS])
{
	bool serves = true;

	cluster_heal();
	/* A write whose client has given up may still be on its way. */
	work(LEASE_US * NT_US / TICK_NS + 8, 0);
	for (unsigned tick = 0; tick < PATIENCE_TICKS && clients_listen(); tick++)
		work(1, 0);
	for (unsigned server = 0; serves && server < CLUSTER_SERVERS; server++)
		serves = insist(server, SET, KEYS - 1 - server);
	for (unsigned key = 0; serves && key < KEYS; key++)
		serves = (reads[key] = insist(key % CLUSTER_SERVERS, GETS, key));
	return serves;
}

static bool holds(unsigned server, unsigned key, const struct operation *read)
{
	char name[8];

	key_name(key, name);

	const struct rkv_key wanted = {name, (uint8_t)strlen(name)};
	const struct rkv_conf *conf = rkv_conf_of(seen.tables[server][0]);
	unsigned shard = conf->front.route(&conf->front, name, wanted.len);
	struct rkv_tables *tables = seen.tables[server][shard]->state;

	if (!seen.memtables[server][shard])
		return false;

	const struct rkv_item *item = rkv_memtable_find(seen.memtables[server][shard], wanted);

	if (!item && rkv_lsm_get(&tables->lsm, wanted, &item))
		cluster_fail("server %u cannot read its tables", server);
	if (!item || !item->expires_ns)
		return read->outcome == ABSENT;
	return item->written_ns == read->number && item->value_len == strlen(read->text) &&
	       memcmp(rkv_value_of(item), read->text, item->value_len) == 0;
}

/* Each replica's own memtable and tables come to hold what the clients read last. */
static bool replicas_agree(const struct operation *const reads[KEYS])
{
	for (unsigned tick = 0; tick < PATIENCE_TICKS; tick += 8) {
		memset(seen.memtables, 0, sizeof(seen.memtables));

		bool agree = all_vote();

		for (unsigned i = 0; agree && i < CLUSTER_SERVERS * KEYS; i++)
			agree = holds(i / KEYS, i % KEYS, reads[i % KEYS]);
		if (agree)
			return true;
		work(8, 0);
	}
	return false;
}

static void simulate(uint64_t seed, int bug)
{
	const struct operation *reads[KEYS];

	cluster_begin(seed, CLUSTER_SERVERS, task_for(seed, bug), prepare);
	clients_begin(seed, (DEADLINE_US + SLACK_US) * NT_US);
	suffer();

	bool serves = serves_again(reads);

	for (unsigned key = 0; key < KEYS; key++) {
		enum verdict verdict = history_check(&clients.histories[key]);

		if (verdict == LINEARIZABLE || (bug && verdict == TOO_HARD))
			continue;
		history_print(&clients.histories[key]);
		cluster_fail("the history of key %u is %s", key,
			     verdict == TOO_HARD ? "too hard to check" : "not linearizable");
	}
	if (!bug && !serves)
		cluster_fail("the healed cluster does not serve");
	if (!bug && !replicas_agree(reads))
		cluster_fail("the replicas do not agree");
	if (!bug && clients.late_answers)
		cluster_fail("a request got no answer by its deadline");
	for (unsigned server = 0; !bug && server < CLUSTER_SERVERS; server++)
		if (cluster_metric(server, "log_segments") > 16 * seen.shards ||
		    cluster_metric(server, "log_bytes") >
			    (double)(5 * rkv_conf_of(seen.tables[server][0])->memtable_bytes *
				     seen.shards))
			cluster_fail("server %u keeps its old log", server);
	clients_end();
	cluster_end();
}

int main(int argc, char **argv)
{
	const struct cluster_counts *counts = &cluster.counts;

	if (argc != 4 && argc != 5)
		return 2;
	cluster_open(argv[1]);
	for (uint64_t n = 0; n < strtoull(argv[3], NULL, 10); n++)
		simulate(strtoull(argv[2], NULL, 10) + n,
			 argc == 5 ? (int)strtol(argv[4], NULL, 10) : 0);
	printf("{\"done\": %u, \"absent\": %u, \"refused\": %u, \"unknown\": %u, \"swaps\": %u, "
	       "\"crashes\": %u, \"power_failures\": %u, \"partitions\": %u, \"migrations\": %u, "
	       "\"erasures\": %llu, \"flushes\": %llu, \"compactions\": %llu, \"transfers\": "
	       "%llu}\n",
	       clients.outcomes[DONE], clients.outcomes[ABSENT], clients.outcomes[REFUSED],
	       clients.outcomes[UNKNOWN], clients.swaps, counts->crashes, counts->power_failures,
	       counts->partitions, counts->migrations, seen.erasures, seen.flushes,
	       seen.compactions, seen.transfers);
	cluster_close();
	return 0;
}

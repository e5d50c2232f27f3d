/* Live figures through DPDK's telemetry, whose threads only glance at them. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_telemetry.h>
#include <rte_version.h>

#include "manager.h"

#if RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0)
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#endif

/* DPDK's callbacks have no argument, and cannot be withdrawn. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct side *shown;

static void add(struct rte_tel_data *data, const char *name, double value)
{
	rte_tel_data_add_dict_uint(data, name, (uint64_t)(value + 0.5));
}

static const char *placement_of(const struct actor *actor)
{
	enum nt_role role = actor->side->run->role;

	if (GLANCE(actor->is_removed))
		return "removed";
	switch (GLANCE(actor->place)) {
	case HERE:
		return nt_role_name(role);
	case AWAY:
		return nt_role_name(role == NT_SOC ? NT_HOST : NT_SOC);
	case HELD:
		return "moving";
	default:
		return nt_role_name(actor->def->side);
	}
}

static struct rte_tel_data *describe_actor(const struct actor *actor)
{
	const struct actor_stats *stats = &actor->stats;
	struct rte_tel_data *data = rte_tel_data_alloc();

	if (!data)
		return NULL;
	rte_tel_data_start_dict(data);
	rte_tel_data_add_dict_string(data, "name", actor->def->name);
	rte_tel_data_add_dict_string(data, "placement", placement_of(actor));
	rte_tel_data_add_dict_string(data, "group", GLANCE(actor->in_drr) ? "drr" : "fcfs");
	add(data, "queue", (double)mailbox_len(&actor->mailbox));
	add(data, "served", (double)GLANCE(stats->served));
	add(data, "per_s", rate_per_ns(actor) * NT_S);
	add(data, "latency_mean_ns", GLANCE(stats->latency.mean_ns));
	add(data, "latency_tail_ns", nt_moments_tail_ns(&stats->latency));
	add(data, "cost_mean_ns", GLANCE(stats->cost.mean_ns));
	add(data, "dispersion_ns", nt_moments_tail_ns(&stats->cost));
	add(data, "object_bytes", (double)GLANCE(stats->object_bytes));
	add(data, "migrations", (double)GLANCE(stats->moves));
	return data;
}

/* DPDK's answers hold 16 KiB, so a long table comes in pages. */
#define ACTORS_PER_ANSWER 32

static void list_actors(const struct side *side, const char *first, struct rte_tel_data *data)
{
	unsigned long from = first ? strtoul(first, NULL, 10) : 0;

	for (unsigned long id = from; id < side->app_actor_count && id < from + ACTORS_PER_ANSWER;
	     id++) {
		struct rte_tel_data *one = describe_actor(&side->actors[id]);
		char key[24];

		snprintf(key, sizeof(key), "%lu", id);
		if (one)
			rte_tel_data_add_dict_container(data, key, one, false);
	}
}

static void describe_scheduler(const struct side *side, struct rte_tel_data *data)
{
	const struct manager *manager = state_of(side->manager);

	add(data, "actors", side->app_actor_count);
	add(data, "fcfs_cores", fcfs_cores(side));
	add(data, "drr_cores", GLANCE(side->drr_cores));
	add(data, "fcfs_busy_percent", 100 * GLANCE(manager->cores[FCFS]));
	add(data, "drr_busy_percent", 100 * GLANCE(manager->cores[DRR]));
	add(data, "latency_mean_ns", GLANCE(manager->fcfs.mean_ns));
	add(data, "latency_tail_ns", nt_moments_tail_ns(&manager->fcfs));
	add(data, "downgrades", (double)GLANCE(manager->downgrades));
	add(data, "upgrades", (double)GLANCE(manager->upgrades));
	add(data, "core_moves", (double)GLANCE(manager->core_moves));
}

static int answer(const char *command, const char *parameters, struct rte_tel_data *data)
{
	rte_tel_data_start_dict(data);
	pthread_mutex_lock(&lock);
	if (shown && strcmp(command, "/nictune/actors") == 0)
		list_actors(shown, parameters, data);
	else if (shown)
		describe_scheduler(shown, data);
	pthread_mutex_unlock(&lock);
	return 0;
}

static void register_commands(void)
{
	rte_telemetry_register_cmd("/nictune/actors", answer,
				   "Returns 32 actors by id. Parameters: the first id (optional)");
	rte_telemetry_register_cmd("/nictune/scheduler", answer,
				   "Returns the core groups and their latency. No parameters");
}

static void show(void *side)
{
	pthread_mutex_lock(&lock);
	shown = side;
	pthread_mutex_unlock(&lock);
}

static void withdraw(void *unused)
{
	show(NULL);
}

int nt_telemetry_offer(struct side *side)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_commands);
	show(side);
	return nt_run_defer(side->run, withdraw, NULL);
}

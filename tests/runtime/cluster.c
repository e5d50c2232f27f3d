#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cluster.h"

struct cluster cluster;

void cluster_fail(const char *format, ...)
{
	va_list args;

	printf("seed %llu: ", (unsigned long long)cluster.seed);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	puts("");
	fflush(stdout);
	_exit(1);
}

static struct nt_fabric *add_node(enum nt_role role, unsigned index)
{
	json_t *conf = json_pack("{s:s, s:i, s:[iiii]}", "role", nt_role_name(role), "index", index,
				 "cpus", 0, 1, 2, 3);
	struct nt_error error = {0};
	struct nt_fabric *fabric;

	if (nt_sim_add_node(cluster.sim, conf, &error, &fabric))
		cluster_fail("%s", error.text);
	json_decref(conf);
	return fabric;
}

void cluster_open(const char *card_path)
{
	struct nt_error error = {0};

	cluster.card = json_load_file(card_path, 0, NULL);
	if (!cluster.card || nt_sim_open(cluster.card, &error, &cluster.sim))
		cluster_fail("cannot use %s: %s", card_path, error.text);
	cluster.client = add_node(NT_CLIENT, 0);
	for (unsigned server = 0; server < CLUSTER_SERVERS; server++)
		for (int role = NT_HOST; role <= NT_SOC; role++) {
			cluster.servers[server].fabrics[role] = add_node(role, server);
			cluster.servers[server].runs[role] = calloc(1, sizeof(struct nt_run_state));
		}
}

void cluster_close(void)
{
	nt_fabric_close(cluster.client);
	for (unsigned server = 0; server < CLUSTER_SERVERS; server++)
		for (int role = NT_HOST; role <= NT_SOC; role++) {
			nt_fabric_close(cluster.servers[server].fabrics[role]);
			free(cluster.servers[server].runs[role]);
		}
	nt_sim_close(cluster.sim);
	json_decref(cluster.card);
}

double cluster_metric(unsigned server, const char *name)
{
	double sum = 0;

	for (int role = NT_HOST; role <= NT_SOC; role++) {
		struct nt_run_state *run = cluster.servers[server].runs[role];

		json_object_clear(run->metrics);
		if (nt_run_report(run))
			cluster_fail("a report failed: %s", run->run.error->text);
		sum += json_number_value(json_object_get(run->metrics, name));
	}
	return sum;
}

static void take_down(unsigned server)
{
	for (int role = NT_SOC; role >= NT_HOST; role--)
		nt_run_stop(cluster.servers[server].runs[role]);
	for (int role = NT_SOC; role >= NT_HOST; role--) {
		struct nt_fabric *fabric = cluster.servers[server].fabrics[role];

		if (cluster.servers[server].runs[role]->task)
			nt_run_release(cluster.servers[server].runs[role]);
		nt_sim_crash_disks(fabric);
		json_object_clear(fabric->offers);
		nt_error_clear(&fabric->error);
		fabric->fault = 0;
	}
	cluster.servers[server].is_up = false;
}

static void stop(unsigned server)
{
	cluster.counts.migrations += (unsigned)cluster_metric(server, "migrations");
	take_down(server);
}

void cluster_crash(unsigned server)
{
	cluster.counts.crashes += cluster.servers[server].is_up;
	if (cluster.servers[server].is_up)
		stop(server);
}

/* Only a power failure may end a run. */
static bool has_failed(unsigned server, enum nt_role role, int err)
{
	struct nt_fabric *const *fabrics = cluster.servers[server].fabrics;

	if (err >= 0)
		return false;
	if (!nt_sim_has_lost_power(fabrics[NT_HOST]))
		cluster_fail("the %s of server %u: %s", nt_role_name(role), server,
			     fabrics[role]->error.set ? fabrics[role]->error.text : strerror(-err));
	cluster.counts.power_failures++;
	take_down(server);
	return true;
}

static void address_of(unsigned server, char address[32])
{
	snprintf(address, 32, "server%u:1", server);
}

static int prepare_node(unsigned server, enum nt_role role)
{
	struct nt_fabric *const *fabrics = cluster.servers[server].fabrics;
	struct nt_run run = {fabrics[role],
			     &fabrics[role]->error,
			     role,
			     .seed = nt_rng_next(&cluster.rng),
			     .nonce = cluster.seed,
			     .index = server};
	json_t *task = json_copy(cluster.task);
	char address[32];

	/* The host's and the soc's must agree. */
	run.seed = role == NT_SOC ? cluster.servers[server].runs[NT_HOST]->run.seed : run.seed;
	address_of(server, address);
	json_object_set_new(task, "listen", json_string(address));
	nt_tuning_defaults(&run.tuning);

	int err = nt_run_prepare(cluster.servers[server].runs[role], &run, task, cluster.prepare);

	json_decref(task);
	json_object_update(fabrics[role == NT_SOC ? NT_HOST : NT_SOC]->offers,
			   fabrics[role]->offers);
	return err;
}

void cluster_start(unsigned server)
{
	struct nt_run_state *const *runs = cluster.servers[server].runs;

	if (cluster.servers[server].is_up)
		return;
	for (int role = NT_HOST; role <= NT_SOC; role++)
		if (has_failed(server, role, prepare_node(server, role)))
			return;
	for (int role = NT_HOST; role <= NT_SOC; role++)
		if (has_failed(server, role, nt_run_connect(runs[role])) ||
		    has_failed(server, role, nt_run_start(runs[role])))
			return;
	cluster.servers[server].is_up = true;
}

void cluster_begin(uint64_t seed, unsigned servers, json_t *task, nt_prepare_fn prepare)
{
	cluster.seed = seed;
	cluster.rng.state = ~seed;
	cluster.server_count = servers;
	cluster.task = task;
	cluster.prepare = prepare;
	json_object_set_new(task, "servers", json_integer(servers));
	json_object_set_new(task, "data", json_string("data"));
	json_object_set_new(task, "shared_cores", json_false());
	cluster.client->virtual->begin_run(cluster.client, seed);
	cluster_heal();
}

void cluster_end(void)
{
	for (unsigned server = 0; server < cluster.server_count; server++) {
		if (cluster.servers[server].is_up)
			stop(server);
		nt_sim_erase_disks(cluster.servers[server].fabrics[NT_HOST]);
	}
	json_decref(cluster.task);
}

void cluster_advance(uint64_t duration_ns)
{
	nt_spin_ns(cluster.client, duration_ns);
	for (unsigned server = 0; server < cluster.server_count; server++)
		for (int role = NT_HOST; role <= NT_SOC && cluster.servers[server].is_up; role++)
			has_failed(server, role, nt_run_poll(cluster.servers[server].runs[role]));
}

static double chance(double most)
{
	return nt_rng_below(&cluster.rng, 2) ? most * nt_rng_unit(&cluster.rng) : 0;
}

/* One server is cut off, in either direction or both, from one or all of the others. */
static void partition(struct nt_sim_faults *faults, unsigned server)
{
	uint64_t directions = 1 + nt_rng_below(&cluster.rng, 4);
	uint64_t spared = nt_rng_below(&cluster.rng, 2 * (uint64_t)cluster.server_count);

	memset(faults->cut, 0, sizeof(faults->cut));
	for (unsigned other = 0; other < cluster.server_count; other++) {
		faults->cut[server] |= (other != spared && directions != 1) << other;
		faults->cut[other] |= (other != spared && directions != 2) << server;
	}
	cluster.counts.partitions++;
}

void cluster_misbehave(uint64_t max_delay_ns)
{
	struct nt_sim_faults *faults = nt_sim_faults(cluster.sim);
	unsigned server = (unsigned)nt_rng_below(&cluster.rng, cluster.server_count);
	uint64_t draw = nt_rng_below(&cluster.rng, 20);

	if (draw < 3) {
		faults->loss = chance(0.3);
		faults->repeat = chance(0.2);
		faults->delay = chance(0.5);
		faults->max_delay_ns = max_delay_ns;
	} else if (draw < 6) {
		partition(faults, server);
	} else if (draw < 9) {
		memset(faults->cut, 0, sizeof(faults->cut));
	} else if (draw < 11) {
		cluster_crash(server);
	} else if (draw < 14) {
		/* For a server that is down, that is during its recovery. */
		nt_sim_fail_power_after(cluster.servers[server].fabrics[NT_HOST],
					1 + (unsigned)nt_rng_below(&cluster.rng, 12));
	}
	for (server = 0; draw >= 14 && server < cluster.server_count; server++)
		(draw == 14 ? cluster_crash : cluster_start)(server);
}

void cluster_heal(void)
{
	*nt_sim_faults(cluster.sim) = (struct nt_sim_faults){0};
	for (unsigned server = 0; server < cluster.server_count; server++)
		nt_sim_fail_power_after(cluster.servers[server].fabrics[NT_HOST], 0);
	cluster_advance(0);
	for (unsigned server = 0; server < cluster.server_count; server++)
		cluster_start(server);
}

int cluster_connect(unsigned server)
{
	char address[32];

	address_of(server, address);
	return nt_stream_connect(cluster.client, address);
}

bool cluster_write(unsigned server, int stream, const void *data, size_t len)
{
	for (int role = NT_HOST; role <= NT_SOC; role++)
		nt_wake_workers(cluster.servers[server].fabrics[role]);
	return nt_stream_write(cluster.client, stream, data, len) == (ssize_t)len;
}

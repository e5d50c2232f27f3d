#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "fabric/sim/simulator.h"
#include "support.h"

/* Debian builds DPDK's ISA-L driver for x86 alone. */
#ifdef __x86_64__
#define COMPRESSOR "compress_isal"
#else
#define COMPRESSOR "compress_zlib"
#endif

struct nt_fabric *fabric;
char scratch_dir[] = "/tmp/nictune-test-XXXXXX";
uint64_t virtual_ns;

static json_t *conf;
static struct nt_sim *sim;
static uint64_t (*real_now_ns)(const struct nt_fabric *fabric);

static void two_allowed_cpus(int cpus[2])
{
	cpu_set_t allowed;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	cpus[0] = cpus[1] = -1;
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed)) {
			cpus[0] = cpus[0] < 0 ? cpu : cpus[0];
			cpus[1] = cpu;
		}
}

int open_fabric_with(const char *members)
{
	json_t *changes = json_loads(members, 0, NULL);
	struct nt_error error = {0};
	cpu_set_t allowed;
	int cpus[2];

	two_allowed_cpus(cpus);
	sched_getaffinity(0, sizeof(allowed), &allowed);
	conf = json_pack("{s:s, s:s, s:[ii], s:i, s:[sss], s:[ssss], s:{s:s}, s:b}", "role", "soc",
			 "run_dir", mkdtemp(scratch_dir), "cpus", cpus[0], cpus[1], "engine_cpu",
			 cpus[1], "eal", "--no-huge", "-m", "384", "vdevs", "net_ring0",
			 "dma_skeleton,lcore=0", "crypto_openssl", COMPRESSOR, "ports", "client",
			 "net_ring0", "regex_thread", true);
	json_object_update(conf, changes);
	json_decref(changes);
	if (!changes || nt_fabric_open(conf, &error, &fabric) || nt_fabric_start(fabric)) {
		fprintf(stderr, "%s\n", fabric ? fabric->error.text : error.text);
		return -1;
	}
	/* DPDK pinned this thread to the CPU of the software devices, which it must poll. */
	sched_setaffinity(0, sizeof(allowed), &allowed);
	real_now_ns = fabric->now_ns;
	return 0;
}

int open_fabric(void **state)
{
	return open_fabric_with("{}");
}

int open_simulated_fabric(const char *card_path)
{
	struct nt_error error = {0};
	json_t *node = json_pack("{s:s, s:[ii]}", "role", "soc", "cpus", 0, 1);
	int err = (conf = json_load_file(card_path, 0, NULL)) && mkdtemp(scratch_dir)
			  ? nt_sim_open(conf, &error, &sim)
			  : nt_fail(&error, -EINVAL, "cannot read %s", card_path);

	if (!err)
		err = nt_sim_add_node(sim, node, &error, &fabric);
	json_decref(node);
	if (err)
		fprintf(stderr, "%s\n", error.text);
	else
		real_now_ns = fabric->now_ns;
	return err;
}

void let_time_pass(void)
{
	if (sim)
		nt_spin_ns(fabric, 10 * NT_US);
	else
		sched_yield();
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

int close_fabric(void **state)
{
	if (fabric)
		nt_fabric_close(fabric);
	nt_sim_close(sim);
	json_decref(conf);
	return nftw(scratch_dir, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static uint64_t virtual_now_ns(const struct nt_fabric *unused)
{
	return virtual_ns;
}

void hold_clock(void)
{
	virtual_ns = NT_S;
	fabric->now_ns = virtual_now_ns;
}

int reset_fabric(void **state)
{
	fabric->now_ns = real_now_ns;
	fabric->fault = 0;
	nt_error_clear(&fabric->error);
	return 0;
}

struct nt_run_state *prepare_side(enum nt_role role, const char *task, nt_prepare_fn prepare)
{
	struct nt_run run = {fabric, &fabric->error, role, .seed = 7, .nonce = 0x5eed};
	struct nt_run_state *side = malloc(sizeof(*side));
	json_t *parsed = json_loads(task, 0, NULL);

	assert_non_null(parsed);
	json_object_set_new(parsed, "shared_cores", json_true());
	nt_tuning_defaults(&run.tuning);
	if (nt_run_prepare(side, &run, parsed, prepare))
		fail_msg("%s", fabric->error.text);
	json_decref(parsed);
	return side;
}

int step_side(struct nt_run_state *side)
{
	int progress = NT_IDLE;

	for (unsigned i = 0; progress >= 0 && i < side->worker_count; i++) {
		int own = side->workers[i].conf.step(side->workers[i].conf.arg);

		progress = own < 0 ? own : NT_MAX(progress, own);
	}
	return progress;
}

double side_metric(struct nt_run_state *side, const char *name)
{
	json_object_clear(side->metrics);
	assert_int_equal(nt_run_report(side), 0);
	assert_non_null(json_object_get(side->metrics, name));
	return json_number_value(json_object_get(side->metrics, name));
}

void release_side(struct nt_run_state *side)
{
	nt_run_release(side);
	free(side);
}

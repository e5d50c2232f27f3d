/* A simulated node as a fabric. */
#include <stdio.h>
#include <stdlib.h>

#include "../posix/posix.h"
#include "sim.h"

static uint64_t now_ns(const struct nt_fabric *fabric)
{
	return sim_clock_ps(sim_node_of(fabric)->sim) / PS_PER_NS;
}

static double price_ps(const struct sim_side *side, enum nt_work kind, double amount)
{
	switch (kind) {
	case NT_WORK_COPY:
		return amount * ps_per_byte(side->copy_gbps);
	case NT_WORK_HASH:
		return amount * ps_per_byte(side->hash_gbps);
	case NT_WORK_AES:
		return amount * ps_per_byte(side->engine_gbps[NT_OP_AES_GCM]);
	case NT_WORK_RECEIVE:
		return ps_of_ns(side->receive_ns) +
		       (side->receive_gbps > 0 ? amount * ps_per_byte(side->receive_gbps) : 0);
	case NT_WORK_SEND:
		return ps_of_ns(side->post_ns + side->mmio_ns);
	default:
		return amount * ps_of_ns(side->instruction_ns);
	}
}

static void work(struct nt_fabric *fabric, enum nt_work marked, uint64_t amount)
{
	struct sim_node *node = sim_node_of(fabric);
	enum nt_work kind = marked & ~NT_WORK_OF_RUNTIME;
	uint64_t before_ps = node->sim->spent_ps;

	sim_spend(node, price_ps(node->side, kind, (double)amount));
	node->runtime_ps += kind == marked ? 0 : node->sim->spent_ps - before_ps;
}

/* A cache holds as much of the span as fits, and the first that has a line answers. */
static void touch(struct nt_fabric *fabric, size_t span_bytes, unsigned loads)
{
	const struct sim_side *side = sim_node_of(fabric)->side;
	double held = 0, mean_ns = 0;

	for (int level = 0; level < SIM_CACHE_LEVELS; level++) {
		double share = NT_MIN(1, side->cache_bytes[level] / (double)span_bytes);

		mean_ns += NT_MAX(0, share - held) * side->cache_ns[level];
		held = NT_MAX(held, share);
	}
	sim_spend(sim_node_of(fabric), loads * ps_of_ns(mean_ns + (1 - held) * side->memory_ns));
}

static void wake_at(struct nt_fabric *fabric, uint64_t time_ns)
{
	struct nt_sim *sim = sim_node_of(fabric)->sim;

	sim->wake_ps = NT_MIN(sim->wake_ps, time_ns * PS_PER_NS);
}

static void take_no_time(struct nt_fabric *fabric)
{
	sim_node_of(fabric)->sim->is_free = true;
}

static void wake_core(struct nt_fabric *fabric, unsigned core)
{
	sim_wake(sim_node_of(fabric), core);
}

/* A run depends on its seed alone, and not on what ran before it. */
static void begin_run(struct nt_fabric *fabric, uint64_t seed)
{
	struct nt_sim *sim = sim_node_of(fabric)->sim;

	if (sim->run_start_ps == sim->now_ps && sim->run_seed == seed)
		return;
	/* Whatever is left belongs to things that are closed. */
	sim_run_until(sim, NT_ROUND_UP(sim->now_ps + 1, NT_S * PS_PER_NS));
	sim->run_start_ps = sim->now_ps;
	sim->rng.state = sim->entropy.state = sim->run_seed = seed;
	sim_hardware_reset(sim);
}

static const struct nt_virtual_ops virtual_ops = {
	work,	      touch,	     wake_at,	sim_wake_workers, wake_core,
	sim_stand_by, sim_wake_pool, begin_run, sim_touch_at,	  take_no_time,
};

static int start(struct nt_fabric *fabric)
{
	return 0;
}

static json_t *describe(struct nt_fabric *fabric)
{
	json_t *cpus = json_array();

	for (unsigned core = 0; core < fabric->cores; core++)
		json_array_append_new(cpus, json_integer(core));
	return json_pack("{s:s, s:s, s:o}", "architecture", "simulated", "cpu_model",
			 nt_role_name(fabric->role), "cpus", cpus);
}

/* As on a BlueField, only the soc can read those of PCIe. */
static void count(struct nt_fabric *fabric, json_t *counters)
{
	const struct nt_sim *sim = sim_node_of(fabric)->sim;
	uint64_t runtime_ns = sim_node_of(fabric)->runtime_ps / PS_PER_NS;
	char name[40];

	json_object_set_new(counters, "runtime_ns", json_integer((json_int_t)runtime_ns));
	for (int i = 0; fabric->role == NT_SOC && sim->card.pcie.counters != 0 && i < 2; i++) {
		const struct sim_link *link = &sim_node_of(fabric)->machine->pcie[i];

		snprintf(name, sizeof(name), "pcie_packets.pcie%d.in", i);
		json_object_set_new(counters, name, json_integer((json_int_t)link->in.packets));
		snprintf(name, sizeof(name), "pcie_packets.pcie%d.out", i);
		json_object_set_new(counters, name, json_integer((json_int_t)link->out.packets));
	}
}

/* Events may still refer to it, so the simulation frees it. */
static void node_close(struct nt_fabric *fabric)
{
	nt_sim_erase_disks(fabric);
}

/* Frames travel as sends. */
static bool port_exists(const struct nt_fabric *fabric, enum nt_role peer)
{
	return false;
}

static const struct nt_backend backend = {
	.start = start,
	.describe = describe,
	.count = count,
	.close = node_close,
	.port_exists = port_exists,
	.devices = {[NT_OP_DMA_READ... NT_OP_AES_CTR_SHA1] = sim_device_open},
	.core = sim_core_open,
	.system = &sim_system,
	/* Hollow transfers never touch their gigabytes, so these must cost nothing until used. */
	.allocators = {&nt_posix_allocator, &nt_posix_sparse_allocator, &nt_posix_sparse_allocator,
		       &nt_posix_sparse_allocator},
	.streams = &sim_streams,
	.files = &nt_posix_files,
	.disk_open = sim_disk_open,
	.mesh_open = sim_mesh_open,
};

int nt_sim_add_node(struct nt_sim *sim, json_t *conf, struct nt_error *error,
		    struct nt_fabric **out)
{
	int role = nt_role_parse(json_string_value(json_object_get(conf, "role")));
	size_t cores = json_array_size(json_object_get(conf, "cpus"));
	uint64_t index = (uint64_t)json_integer_value(json_object_get(conf, "index"));

	if (role < 0 || (role != NT_CLIENT && index >= NT_MAX_SERVERS) || !cores ||
	    cores > NT_MAX_CORES || sim->node_count == SIM_MAX_NODES ||
	    (double)cores > sim->card.sides[role].cores)
		return nt_fail(error, -EINVAL, "the card has no such node, or not so many cores");

	struct sim_node *node = calloc(1, sizeof(*node));

	if (!node)
		return nt_fail(error, -ENOMEM, "out of memory");
	node->fabric = (struct nt_fabric){now_ns,
					  &backend,
					  .virtual = &virtual_ops,
					  .role = role,
					  .cores = (unsigned)cores,
					  .has_shared_queue =
						  role == NT_SOC && sim->card.soc.on_path != 0};
	node->fabric.run_dir = json_string_value(json_object_get(conf, "run_dir"));
	node->sim = sim;
	node->side = &sim->card.sides[role];
	sim->nodes[sim->node_count++] = node;
	sim_node_attach(node, (unsigned)index);
	sim_hardware_reset(sim);

	json_t *own = json_pack("{s:b, s:{}}", "shares_memory", false, "sim");
	int err = nt_fabric_complete(&node->fabric, own, error);

	json_decref(own);
	if (!err)
		*out = &node->fabric;
	return err;
}

/* The simulation's parts. All times are whole picoseconds, so no result depends on when it began.
 */
#ifndef NICTUNE_FABRIC_SIM_H
#define NICTUNE_FABRIC_SIM_H

#include <nictune/rng.h>
#include <nictune/work.h>

#include "../provider.h"
#include "card.h"
#include "simulator.h"

#define PS_PER_NS UINT64_C(1000)
#define SIM_MAX_NODES 32

static inline double ps_of_ns(double ns)
{
	return ns * (double)PS_PER_NS;
}

static inline double ps_per_byte(double gbps)
{
	return 8e3 / gbps;
}

static inline double ps_per_op(double mops)
{
	return 1e6 / mops;
}

/* Anything that serves one request at a time, in the order of their arrival. */
struct sim_server {
	uint64_t free_ps;
	double pace; /* this run's noise: at least 1, since nothing is faster than its rating */
};

/* One direction of a link. */
struct sim_lane {
	struct sim_server server;
	double ps_per_byte;
	uint64_t packets; /* of PCIe, with data */
};

/* `in` leads to the NIC. */
struct sim_link {
	struct sim_lane in, out;
};

/* A NIC and its links. The host and the soc have one together. */
struct sim_machine {
	struct sim_link wire;
	struct sim_link pcie[2]; /* 0 ends at the host, and 1 joins the NIC to a switch */
	struct sim_server nic, tags, stall, dma, accelerators[NT_OPCODES];
	struct sim_server path; /* an on-path soc's cores, as the host's traffic finds them */
};

struct sim_worker;

struct sim_node {
	struct nt_fabric fabric;
	struct nt_sim *sim;
	const struct sim_side *side;
	struct sim_machine *machine, own_machine;

	/* Its way to the NIC. */
	struct sim_link *links[2];
	unsigned link_count;
	uint32_t pcie_mtu_bytes;
	double one_way_ps;

	struct sim_server posts, dram, banks[SIM_MAX_BANKS], bank_groups[SIM_MAX_BANKS];
	double cpu_pace;
	uint64_t *cache;			  /* NULL until it is used */
	uint64_t runtime_ps;			  /* of NT_WORK_OF_RUNTIME */
	struct sim_worker *workers[NT_MAX_CORES]; /* by core, or NULL */

	struct sim_disk *disks;
	unsigned changes_until_crash; /* 0 for never */
	bool has_lost_power;
};

typedef void (*sim_event_fn)(void *object, uint64_t arg);

struct sim_event {
	uint64_t time_ps, order;
	sim_event_fn happen;
	void *object;
	uint64_t arg;
};

/* Things that peers name by number. A number is never used twice, so a stale one finds nothing. */
struct sim_table {
	void **entries;
	size_t first, count, room; /* `entries[0]` has the number `first` + 1 */
	size_t live;
};

struct nt_sim {
	struct sim_card card;
	struct nt_fabric *dpdk; /* for the rings and pools that actors use */
	json_t *dpdk_conf;
	struct nt_rng rng, entropy;
	double latency_pace;

	uint64_t now_ps, run_start_ps, run_seed, scheduled, happened;
	struct sim_event *heap;
	size_t heap_count, heap_room;
	bool out_of_memory;

	/* The step under way. */
	struct sim_worker *current;
	uint64_t spent_ps, wake_ps;
	bool active; /* it moved something, whatever it returns */
	bool is_free;
	unsigned running;
	bool worker_ended;
	uint64_t streamed; /* calls that moved something, since time last could have passed */

	struct sim_machine servers[NT_MAX_SERVERS];
	unsigned server_count;
	struct sim_node *nodes[SIM_MAX_NODES];
	unsigned node_count;
	struct sim_table conns, memories, handles;
	struct sim_mesh *meshes;
	struct nt_sim_faults faults;
};

static inline struct sim_node *sim_node_of(const struct nt_fabric *fabric)
{
	return (struct sim_node *)fabric;
}

/* The time on the calling core, which is ahead of the simulation's within a step. */
static inline uint64_t sim_clock_ps(const struct nt_sim *sim)
{
	return sim->now_ps + sim->spent_ps;
}

/* Keeps the calling worker's core busy. A main thread's work is free. */
static inline void sim_spend(struct sim_node *node, double ps)
{
	if (node->sim->current && !node->sim->is_free)
		node->sim->spent_ps += (uint64_t)(ps * node->cpu_pace);
}

/* events.c. Events at one time happen in the order in which they were scheduled. */
void sim_schedule(struct nt_sim *sim, uint64_t time_ps, sim_event_fn happen, void *object,
		  uint64_t arg);
/* Stops early when a worker ends. */
void sim_run_until(struct nt_sim *sim, uint64_t time_ps);

/* table.c. Numbers start at 1, and 0 means that memory ran out. */
uint64_t sim_table_add(struct sim_table *table, void *entry);
void *sim_table_get(const struct sim_table *table, uint64_t number);
void sim_table_remove(struct sim_table *table, uint64_t number);
void sim_table_free(struct sim_table *table);

/* workers.c. A queue notes which core polls it, as `waiter`, to wake that one. */
#define SIM_NOBODY NT_MAX_CORES
unsigned sim_current_core(const struct nt_sim *sim);
void sim_wake(struct sim_node *node, unsigned core);
void sim_wake_workers(struct nt_fabric *fabric);
void sim_stand_by(struct nt_fabric *fabric, unsigned pools);
void sim_wake_pool(struct nt_fabric *fabric, unsigned pool);
extern const struct nt_system_ops sim_system;

/* cache.c */
void sim_touch_at(struct nt_fabric *fabric, uint64_t address, size_t len);
void sim_cache_clear(struct sim_node *node);

/* One piece of a request, as the hardware sees it. */
struct sim_transfer {
	struct sim_node *requester, *responder;
	enum nt_opcode code;
	uint32_t bytes, whole_bytes;
	uint64_t offset; /* in the responder's region */
	bool is_first, inlined, signalled, is_datagram;
};

struct sim_times {
	uint64_t lands_ps; /* in the responder's memory */
	uint64_t done_ps;  /* for the requester */
};

/* hardware.c. Each takes its turn at all that it uses, now, and returns when it will be over. */
void sim_node_attach(struct sim_node *node, unsigned server);
void sim_hardware_reset(struct nt_sim *sim);
uint64_t sim_ring_doorbell(struct sim_node *node, unsigned requests);
struct sim_times sim_rdma(const struct sim_transfer *transfer);
uint64_t sim_dma(const struct sim_transfer *transfer);
uint64_t sim_accelerate(struct sim_node *node, enum nt_opcode code, uint32_t bytes, bool is_first);
/* An on-path card's cores also forward, so what they spend on an app is lost to that. */
void sim_charge_path(struct sim_node *node, uint64_t busy_ps);

/* A region's owner, or NULL once it is closed. */
struct sim_node *sim_owner_of(const struct nt_sim *sim, const struct nt_region *region);

static inline uint8_t *sim_region_base(const struct nt_region *region)
{
	return (uint8_t *)(uintptr_t)region->address; /* NOLINT(performance-no-int-to-ptr) */
}

int sim_conn_open(struct nt_fabric *fabric, const struct nt_conn_conf *conf, struct nt_conn **out);
int sim_device_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
		    struct nt_queue **out);
int sim_core_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
		  struct nt_queue **out);
int sim_disk_open(struct nt_fabric *fabric, const char *path, struct nt_disk **out);
int sim_mesh_open(struct nt_fabric *fabric, const struct nt_mesh_conf *conf, struct nt_mesh **out);
extern const struct nt_stream_ops sim_streams;

#endif

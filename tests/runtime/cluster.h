/*
 * Simulated servers that a test starts, crashes and cuts apart, from the main thread. All follows
 * from the seed. A failure that no fault explains ends the process, naming the seed.
 */
#ifndef NICTUNE_TEST_CLUSTER_H
#define NICTUNE_TEST_CLUSTER_H

#include <nictune/rng.h>

#include "fabric/sim/simulator.h"
#include "node/run.h"

#define CLUSTER_SERVERS 3
#define CLUSTER_CORES 4

struct cluster_counts {
	unsigned crashes, power_failures, partitions, migrations;
};

struct cluster {
	struct nt_sim *sim;
	struct nt_fabric *client; /* for the test's streams and clock */
	struct {
		struct nt_fabric *fabrics[NT_ROLES];
		struct nt_run_state *runs[NT_ROLES];
		bool is_up;
	} servers[CLUSTER_SERVERS];
	unsigned server_count;
	json_t *card, *task;
	nt_prepare_fn prepare;
	uint64_t seed;
	struct nt_rng rng;
	struct cluster_counts counts; /* over all seeds */
};

extern struct cluster cluster;

/* Once for a process. `card_path` is a card as JSON. */
void cluster_open(const char *card_path);
void cluster_close(void);

/*
 * Starts that many servers with empty disks. It takes the task's reference, and adds `servers`,
 * `data` and, for each, a `listen` of its own. There is no packet port.
 */
void cluster_begin(uint64_t seed, unsigned servers, json_t *task, nt_prepare_fn prepare);
void cluster_end(void);

/* A crash tears what the disks had not synced. Both do nothing to a server that is so already. */
void cluster_crash(unsigned server);
void cluster_start(unsigned server);

/* Lets that much time pass. A server whose power fails meanwhile is down afterwards. */
void cluster_advance(uint64_t duration_ns);

/*
 * One random change: to loss, repeats and delays of up to `max_delay_ns`, a partition or its end,
 * a crash of one server or all, a power failure during a write, or a restart.
 */
void cluster_misbehave(uint64_t max_delay_ns);

/* Ends all faults, and starts the servers that are down. */
void cluster_heal(void);

/* A stream to the server's `listen`, or -EAGAIN. Write to it with cluster_write(). */
int cluster_connect(unsigned server);
bool cluster_write(unsigned server, int stream, const void *data, size_t len);

/* Of a server that is up, over its host and soc. */
double cluster_metric(unsigned server, const char *name);

_Noreturn void cluster_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif

/*
 * A run: one node's share of one task, which is a probe's point or an app under some settings.
 *
 * A program is a `prepare` function. It is called on the host, then the soc, then the clients, and
 * sets up workers. Then the nodes learn each other's offers and connect, and all workers start.
 * When the finite workers of every node are done, all stop, and metrics are gathered. Only then is
 * everything taken through the run released, in reverse order.
 */
#ifndef NICTUNE_RUN_H
#define NICTUNE_RUN_H

#include <nictune/channel.h>
#include <nictune/disk.h>
#include <nictune/file.h>
#include <nictune/load.h>
#include <nictune/work.h>

struct nt_run {
	struct nt_fabric *fabric;
	struct nt_error *error;
	enum nt_role role;
	struct nt_tuning tuning;
	uint64_t seed;	/* the same on every node, and new for each run */
	uint64_t nonce; /* likewise, but unknown to outsiders */
	/*
	 * Which client this is, or which server's host or soc. One past the first takes part only
	 * in tasks with that many `clients` or `servers`.
	 */
	unsigned index;
	unsigned flow; /* 1 within nt_run_beside(), else 0 */
};

/* Returns -ENODEV, with a message, where the node lacks what the task measures. */
typedef int (*nt_prepare_fn)(struct nt_run *run);

/* The whole `main` of a probe or app program. Returns the exit status. */
int nt_node_main(int argc, char **argv, nt_prepare_fn prepare);

/* A task's number. If it is absent or out of range, this gives `min` and the run fails to start. */
uint64_t nt_run_number(struct nt_run *run, const char *name, uint64_t min, uint64_t max);
/* The same, for one that a task may leave out. */
uint64_t nt_run_number_or(struct nt_run *run, const char *name, uint64_t min, uint64_t max,
			  uint64_t fallback);

/* A task's text, or NULL. */
const char *nt_run_text(const struct nt_run *run, const char *name);

/* This node's workers: the task's `ROLE_threads` or else `threads`, at most the node's cores. */
unsigned nt_run_threads(struct nt_run *run);

/* Where the clients' packets go, and the soc's actors run: the host, if the task is `host_only`. */
enum nt_role nt_run_front(struct nt_run *run);

/*
 * The app's `servers`, and which of them this node belongs to, from 0. A server that is a job of
 * its own has its number as the task's `server`.
 */
unsigned nt_run_servers(struct nt_run *run);
unsigned nt_run_server(struct nt_run *run);

/*
 * If the task has an object `beside`, calls `prepare` with that in the task's place, for a second
 * flow at the same time. The names of its loads' metrics and of its notes start with `beside_`.
 */
int nt_run_beside(struct nt_run *run, nt_prepare_fn prepare);

/* Calls `release(arg)` when the run is over, or at once if this fails. */
int nt_run_defer(struct nt_run *run, void (*release)(void *arg), void *arg);

/* Zeroed memory for as long as the run lasts, or NULL with a message. */
void *nt_run_alloc(struct nt_run *run, enum nt_memory_kind kind, size_t len);

/* Calls `connect(run, arg)` once every node has prepared, and all their offers are known. */
int nt_run_on_connect(struct nt_run *run, int (*connect)(struct nt_run *run, void *arg), void *arg);

/* A region under a name that is new in this flow. An import is usable once the workers start. */
int nt_run_export(struct nt_run *run, const char *name, size_t len, const struct nt_region **out);
int nt_run_import(struct nt_run *run, const char *name, size_t len, const struct nt_region **out);

/* Host memory: the host exports it, and the soc imports it at once. */
int nt_run_region(struct nt_run *run, const char *name, size_t len, const struct nt_region **out);

/* A reliable connection with the tuning's depth and doorbell batch, to adjust and then open. */
struct nt_conn_conf nt_run_conn_conf(const struct nt_run *run, const char *name, enum nt_role peer,
				     bool accepts);

/* It is connected when the workers start. Take its buffers before opening it. */
int nt_run_conn(struct nt_run *run, const struct nt_conn_conf *conf, struct nt_conn **out);

/*
 * As nt_port_open(), but over a connection where no packet port leads to the peer. Both ends must
 * open it. `peer` is complete at once for the node that prepares later, else when workers start.
 */
int nt_run_port(struct nt_run *run, enum nt_role peer, unsigned queue, unsigned queues,
		struct nt_port **out);

/* A queue that closes with the run. Take its buffers before opening it. */
int nt_run_queue(struct nt_run *run, const struct nt_queue_conf *conf, struct nt_queue **out);

/* An accelerator whose statistics become metrics. Take its buffers before opening it. */
int nt_run_accel(struct nt_run *run, const struct nt_queue_conf *conf, struct nt_accel **out);

/* This side's end of channel number `index`, and on the soc the DMA accelerator to step with it. */
int nt_run_channel(struct nt_run *run, unsigned index, struct nt_channel **channel,
		   struct nt_accel **dma);

/* A second channel, on that one's DMA accelerator. Defer nt_accel_halt() of that afterwards. */
int nt_run_channel_beside(struct nt_run *run, unsigned index, struct nt_accel *dma,
			  struct nt_channel **channel);

/* A listener, which a new poller watches under `tag`. Its address becomes the note `listening`. */
int nt_run_listen(struct nt_run *run, const char *address, uint32_t tag, int *listener,
		  int *poller);

/* A file that the harness sent with the task. The caller closes it. */
int nt_run_open(struct nt_run *run, const char *name, struct nt_file **out);

/* The subfolder `name` of the task's `data`. Without `data`, a folder that goes with the run. */
int nt_run_disk(struct nt_run *run, const char *name, struct nt_disk **out);

/* Gives a step function the next core. */
int nt_run_worker(struct nt_run *run, nt_step_fn step, void *arg, bool finite);

/*
 * Reads `depth`, `batch`, `rate_per_s`, `warmup_us`, `window_us` and any `laps` and
 * `request_timeout_s` from the task. Adjust the result, then pass it to nt_run_load() once for each
 * thread.
 */
struct nt_load_conf nt_run_load_conf(struct nt_run *run);

/* What one request amounts to. */
struct nt_load_units {
	uint64_t bytes;	     /* 0: report no `gbps` */
	uint64_t operations; /* timed together, for those too short to time alone; 0 means 1 */
};

/*
 * Adds a finite worker that measures `target`. All of a flow's loads are reported as one. If the
 * task `lingers`, they keep up their load until those of the other nodes are timed too.
 */
int nt_run_load(struct nt_run *run, const struct nt_load_conf *conf,
		const struct nt_load_target *target, struct nt_load_units units);

/* Calls `report(run, arg)` after the workers have stopped. An error from it fails the run. */
int nt_run_on_finish(struct nt_run *run, int (*report)(struct nt_run *run, void *arg), void *arg);

/* Adds to a metric, from a `report` function. The name ends in its unit, unless it is a count. */
void nt_run_metric(struct nt_run *run, const char *name, double value);

/* Records a fact, such as a driver's name. The harness sees those from `prepare` at the start. */
void nt_run_note(struct nt_run *run, const char *name, const char *text);

/* Tells the user of something rare while the run goes on. Safe from any worker. */
void nt_run_announce(struct nt_run *run, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif

/*
 * The fabric: one node's clock, cores, memory and devices.
 *
 * Probes and the runtime reach the outside through it alone, so a cost that a probe measures is
 * the cost that the runtime pays. Each kind of device has a header of its own.
 *
 * Opening and closing may block briefly and allocate, and belong to the node's main thread. Calls
 * on an open object never block or allocate, and one thread at a time may make them. Failures
 * return a negative errno and leave their message in `error`.
 */
#ifndef NICTUNE_FABRIC_H
#define NICTUNE_FABRIC_H

#include <jansson.h>

#include <nictune/base.h>

#define NT_MAX_CORES 32

struct nt_worker;

/* The libraries through which a node may reach a peer's memory. */
enum nt_provider_id {
	NT_VERBS,
	NT_DOCA,
	NT_SIM,
	NT_PROVIDERS
};

struct nt_fabric {
	uint64_t (*now_ns)(const struct nt_fabric *fabric);
	const struct nt_backend *backend;
	struct nt_providers *providers;
	const struct nt_virtual_ops *virtual; /* nictune/work.h; NULL on devices */
	enum nt_role role;
	unsigned cores;
	bool shares_memory;    /* with its peers, so that its cores can reach their regions */
	bool has_shared_queue; /* in hardware, from which all cores take work at no cost */
	const char *address;   /* its own, for other servers: a host without a port */
	const char *run_dir;   /* private, with the files that the harness sent; or NULL */
	json_t *offers;
	struct nt_error error;
	/* A device's failure as a negative errno, for those whose calls cannot return one. */
	atomic_int fault;
	/* A worker or device would not stop. Nothing may be freed any more: only _exit() is safe.
	 */
	bool wedged;
};

/* Memory that its owner exports, and peers reach by DMA or RDMA. Only the owner may touch it. */
struct nt_region {
	uint8_t *base; /* NULL for a peer that does not share memory */
	size_t len;
	uint64_t address;	     /* an import's, in its owner's process */
	void *handles[NT_PROVIDERS]; /* an import's, from each provider that both nodes have */
};

/*
 * Opens the node that `conf` describes (docs/architecture.md lists the keys); `conf` must outlive
 * the fabric. A process does this once. -EAGAIN: it may work under another process id.
 */
int nt_fabric_open(json_t *conf, struct nt_error *error, struct nt_fabric **out);

/* Starts the packet ports. The client goes first, because its memif ports are the listeners. */
int nt_fabric_start(struct nt_fabric *fabric);

/* Hardware, library versions and devices, as a new reference. */
json_t *nt_fabric_describe(struct nt_fabric *fabric);

/*
 * The devices' running counts by name, as a new reference: `pause_frames`, `ecn_marks`,
 * `retransmits`, `port_drops` and `pcie_packets.COUNTER`, each only where it exists.
 */
json_t *nt_fabric_count(struct nt_fabric *fabric);
void nt_fabric_close(struct nt_fabric *fabric);

/*
 * Offers are what peers need to reach this node: addresses, queue numbers and memory keys. The
 * control connections copy them between the nodes that proved the run's secret, and nowhere else.
 * The first takes the reference. The second lends one, or gives NULL.
 */
void nt_offer(struct nt_fabric *fabric, const char *name, json_t *offer);
json_t *nt_offered(const struct nt_fabric *fabric, const char *name);

/* Monotonic, and unaffected by CPU frequency. */
static inline uint64_t nt_now_ns(const struct nt_fabric *fabric)
{
	return fabric->now_ns(fabric);
}

/* Wall-clock time, for protocols that name dates. */
uint64_t nt_unix_time_ns(const struct nt_fabric *fabric);

/* Keeps the calling core busy, as a stand-in for an app's work. */
void nt_spin_ns(const struct nt_fabric *fabric, uint64_t duration_ns);

/* Unpredictable bytes, for challenges. Everything else uses the run's seed. */
int nt_entropy(struct nt_fabric *fabric, void *data, size_t len);

enum nt_memory_kind {
	NT_MEMORY_PLAIN,   /* for cores only; on huge pages where the system grants them */
	NT_MEMORY_DEVICE,  /* also for the buffers of queue operations */
	NT_MEMORY_NETWORK, /* for cores and connections, in any amount; on hugepages if there are
			      some */
	NT_MEMORY_SPARSE,  /* for cores only; each page costs nothing until it is used */
	NT_MEMORY_KINDS
};

/* Zeroed and cache-line aligned, or NULL. */
void *nt_memory_alloc(struct nt_fabric *fabric, enum nt_memory_kind kind, size_t len);
void nt_memory_free(struct nt_fabric *fabric, enum nt_memory_kind kind, void *data, size_t len);

/* Gives back the pages of a whole block of NT_MEMORY_SPARSE, which then reads as zeros. */
void nt_memory_discard(void *data, size_t len);

/*
 * The owner creates zeroed memory under a name that is new in this job, and offers it. Then peers
 * import it: one where memory is shared, else any number.
 */
int nt_region_export(struct nt_fabric *fabric, const char *name, size_t len, struct nt_region *out);
bool nt_region_is_offered(const struct nt_fabric *fabric, const char *name);
int nt_region_import(struct nt_fabric *fabric, const char *name, size_t len, struct nt_region *out);
void nt_region_close(struct nt_fabric *fabric, struct nt_region *region);

struct nt_worker_conf {
	unsigned core; /* below the fabric's `cores` */
	bool yields;   /* give up the CPU when idle, because another poller shares it */
	nt_step_fn step;
	void *arg;
	uint64_t nap_after_ns; /* without work, after which it naps between polls; 0 for 200 ms */
	uint64_t max_nap_ns;   /* to which its naps grow from 100 us, as it stays idle */
};

/* Loops over the step function until it is done, fails or is stopped. */
int nt_worker_start(struct nt_fabric *fabric, const struct nt_worker_conf *conf,
		    struct nt_worker **out);

/* -EINPROGRESS while it runs, then 0 or the step's error. Its end wakes a waiting poller. */
int nt_worker_result(struct nt_fabric *fabric, const struct nt_worker *worker);

/* Stops and frees the worker, and returns its result. -EDEADLK: the fabric is now wedged. */
int nt_worker_stop(struct nt_fabric *fabric, struct nt_worker *worker);

#endif

/* What every back end on a real computer shares: threads, memory, files and the machine's facts. */
#ifndef NICTUNE_FABRIC_POSIX_H
#define NICTUNE_FABRIC_POSIX_H

#include "../backend.h"
#include "counters.h"

struct nt_posix {
	struct nt_fabric fabric;
	const char *work_dir; /* unlike the run folder, on a disk */
	unsigned cpus[NT_MAX_CORES];
	unsigned engine_cpu;	      /* for the main thread and the threads of software devices */
	int wake_fd;		      /* signalled when a worker ends */
	struct nt_counters *counters; /* the back end opens and reads them; providers add theirs */
	/* Called in each new thread. */
	void (*thread_enter)(void);
	void (*thread_leave)(void);
};

static inline struct nt_posix *nt_posix_of(struct nt_fabric *fabric)
{
	return (struct nt_posix *)fabric;
}

/* Reads `role`, `run_dir`, any `work_dir`, `cpus` and `engine_cpu`. */
int nt_posix_init(struct nt_posix *posix, json_t *conf);
void nt_posix_fini(struct nt_posix *posix);
uint64_t nt_posix_now_ns(const struct nt_fabric *fabric);

/* A worker on any CPU. `conf->core` is ignored. */
int nt_posix_thread_start(struct nt_posix *posix, unsigned cpu, const struct nt_worker_conf *conf,
			  struct nt_worker **out);

/* Processor, caches, kernel and placement, as a new reference. */
json_t *nt_posix_describe(const struct nt_posix *posix);

/* Whether NT_MEMORY_NETWORK can have one now. */
bool nt_posix_has_hugepages(void);

int nt_posix_disk_open(struct nt_fabric *fabric, const char *path, struct nt_disk **out);

extern const struct nt_system_ops nt_posix_system;
extern const struct nt_allocator nt_posix_allocator, nt_posix_network_allocator,
	nt_posix_sparse_allocator;
extern const struct nt_region_ops nt_posix_regions;
extern const struct nt_file_ops nt_posix_files;

#endif

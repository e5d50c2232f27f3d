/* What a back end fills in. The contracts are those of the public calls with the same names. */
#ifndef NICTUNE_FABRIC_BACKEND_H
#define NICTUNE_FABRIC_BACKEND_H

#include <nictune/conn.h>
#include <nictune/disk.h>
#include <nictune/file.h>
#include <nictune/mesh.h>
#include <nictune/port.h>
#include <nictune/queue.h>
#include <nictune/stream.h>

struct nt_system_ops {
	uint64_t (*unix_time_ns)(const struct nt_fabric *fabric);
	void (*spin_ns)(const struct nt_fabric *fabric, uint64_t duration_ns);
	int (*entropy)(struct nt_fabric *fabric, void *data, size_t len);
	int (*worker_start)(struct nt_fabric *fabric, const struct nt_worker_conf *conf,
			    struct nt_worker **out);
	int (*worker_result)(const struct nt_worker *worker);
	int (*worker_stop)(struct nt_worker *worker);
};

struct nt_allocator {
	void *(*alloc)(size_t len);
	void (*free)(void *data, size_t len);
};

/* Regions in memory that the nodes share. */
struct nt_region_ops {
	int (*open)(struct nt_fabric *fabric, const char *name, size_t len, bool owner,
		    struct nt_region *out);
	void (*close)(struct nt_region *region);
};

struct nt_stream_ops {
	int (*listen)(struct nt_fabric *fabric, const char *address);
	int (*address)(struct nt_fabric *fabric, int listener, char address[NT_ADDRESS_BYTES]);
	int (*accept)(struct nt_fabric *fabric, int listener);
	int (*connect)(struct nt_fabric *fabric, const char *address);
	ssize_t (*read)(struct nt_fabric *fabric, int stream, void *data, size_t len);
	ssize_t (*write)(struct nt_fabric *fabric, int stream, const void *data, size_t len);
	void (*close)(struct nt_fabric *fabric, int handle);
	int (*poller_open)(struct nt_fabric *fabric);
	int (*poller_watch)(struct nt_fabric *fabric, int poller, int stream, uint32_t tag);
	int (*poller_wait)(struct nt_fabric *fabric, int poller, uint32_t *tags, unsigned max,
			   uint64_t timeout_ns);
	int (*dial)(struct nt_fabric *fabric, const char *address);
};

struct nt_file_ops {
	int (*open)(struct nt_fabric *fabric, const char *path, struct nt_file **out);
	int (*create)(struct nt_fabric *fabric, const char *path, struct nt_file **out);
	ssize_t (*read)(struct nt_fabric *fabric, struct nt_file *file, void *data, size_t len);
	int (*write)(struct nt_fabric *fabric, struct nt_file *file, const void *data, size_t len);
	int (*commit)(struct nt_fabric *fabric, struct nt_file *file);
	void (*close)(struct nt_file *file);
};

typedef int (*nt_queue_open_fn)(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
				struct nt_queue **out);

struct nt_backend {
	int (*start)(struct nt_fabric *fabric);
	json_t *(*describe)(struct nt_fabric *fabric);
	void (*close)(struct nt_fabric *fabric);
	void (*count)(struct nt_fabric *fabric, json_t *counters); /* optional */
	bool (*port_exists)(const struct nt_fabric *fabric, enum nt_role peer);
	int (*port_open)(struct nt_fabric *fabric, enum nt_role peer, unsigned queue,
			 unsigned queues, struct nt_port **out);
	int (*port_connect)(struct nt_fabric *fabric, struct nt_port *port); /* optional */
	nt_queue_open_fn devices[NT_OPCODES]; /* NULL: there is no such device */
	nt_queue_open_fn core;
	const struct nt_system_ops *system;
	const struct nt_allocator *allocators[NT_MEMORY_KINDS];
	const struct nt_region_ops *regions;
	const struct nt_stream_ops *streams;
	const struct nt_file_ops *files;
	int (*disk_open)(struct nt_fabric *fabric, const char *path, struct nt_disk **out);
	int (*mesh_open)(struct nt_fabric *fabric, const struct nt_mesh_conf *conf,
			 struct nt_mesh **out);
};

/*
 * A queue's operations in order. The counters only grow: enqueued >= submitted >= polled, and
 * operation n is at n % NT_QUEUE_DEPTH.
 */
struct nt_op_ring {
	struct nt_op *ops[NT_QUEUE_DEPTH];
	uint64_t enqueued, submitted, polled;
};

static inline bool nt_op_ring_full(const struct nt_op_ring *ring)
{
	return ring->enqueued - ring->polled == NT_QUEUE_DEPTH;
}

/* Returns the operation's index, or -EAGAIN. */
static inline int nt_op_ring_push(struct nt_op_ring *ring, struct nt_op *op)
{
	if (nt_op_ring_full(ring))
		return -EAGAIN;
	ring->ops[ring->enqueued % NT_QUEUE_DEPTH] = op;
	return (int)(ring->enqueued++ % NT_QUEUE_DEPTH);
}

static inline unsigned nt_op_ring_pop(struct nt_op_ring *ring, struct nt_op **done, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		done[i] = ring->ops[ring->polled++ % NT_QUEUE_DEPTH];
	return count;
}

#endif

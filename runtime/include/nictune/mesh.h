/*
 * Messages between the servers of one app. Any may be lost, repeated, delayed or overtaken, but
 * none is altered, and a server that comes back is heard again. Actors use it through
 * nt_message_new_to().
 */
#ifndef NICTUNE_MESH_H
#define NICTUNE_MESH_H

#include <nictune/stream.h>

#define NT_MAX_SERVERS 32
#define NT_MESH_MAX_BYTES (NT_MIB + 2 * NT_KIB)

struct nt_mesh_conf {
	unsigned self, servers;
	unsigned lane;	    /* a server may have several meshes, each heard by its like */
	const char *listen; /* HOST:PORT, where port 0 picks one */
	uint64_t key;	    /* only those who know it are heard */
};

struct nt_mesh {
	/* From the main thread: where that server listens. */
	int (*introduce)(struct nt_mesh *mesh, unsigned server, const char *address);
	/* Copies the message, or drops it and counts that. */
	void (*send)(struct nt_mesh *mesh, unsigned server, const void *data, uint32_t len);
	/* Moves messages along, and returns as a step function does. Call it in every step. */
	int (*step)(struct nt_mesh *mesh);
	/* The next message, which is valid until the next `receive` or `step`, or NULL. */
	const void *(*receive)(struct nt_mesh *mesh, uint32_t *len);
	void (*close)(struct nt_mesh *mesh);
	char address[NT_ADDRESS_BYTES];
	uint64_t dropped;
};

int nt_mesh_open(struct nt_fabric *fabric, const struct nt_mesh_conf *conf, struct nt_mesh **out);

#endif

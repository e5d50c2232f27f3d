/* A copy in the making. It becomes a file only once its digest is known to be the original's. */
#ifndef NICTUNE_REPLICATE_REPLICA_H
#define NICTUNE_REPLICATE_REPLICA_H

#include "original.h"

struct replica {
	XXH3_state_t digest;
	struct nt_fabric *fabric;
	struct nt_file *file;
	uint64_t bytes;
};

/* `replica` is zeroed, and lasts as long as the run. Without a path, it is only verified. */
int replica_open(struct replica *replica, struct nt_run *run, const char *path);

/* Reports no work. */
int replica_append(struct replica *replica, const uint8_t *data, size_t len);

/* -EBADMSG: the `len` bytes at `digest` are not the digest of what was appended. */
int replica_commit(struct replica *replica, const void *digest, size_t len);

/* Yields -EBADMSG, with a message. */
int replica_damaged(struct replica *replica, const char *how);

#endif

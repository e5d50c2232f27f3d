#include <string.h>

#include "replica.h"

static void close_file(void *arg)
{
	struct replica *replica = arg;

	nt_file_close(replica->fabric, replica->file);
}

int replica_open(struct replica *replica, struct nt_run *run, const char *path)
{
	int err = path ? nt_file_create(run->fabric, path, &replica->file) : 0;

	replica->fabric = run->fabric;
	XXH3_128bits_reset(&replica->digest);
	return err ? err : nt_run_defer(run, close_file, replica);
}

int replica_append(struct replica *replica, const uint8_t *data, size_t len)
{
	XXH3_128bits_update(&replica->digest, data, len);
	replica->bytes += len;
	return replica->file ? nt_file_write(replica->fabric, replica->file, data, len) : 0;
}

int replica_commit(struct replica *replica, const void *digest, size_t len)
{
	XXH128_canonical_t own;

	XXH128_canonicalFromHash(&own, XXH3_128bits_digest(&replica->digest));
	if (len != sizeof(own) || memcmp(&own, digest, sizeof(own)) != 0)
		return replica_damaged(replica, "its digest is not the original's");
	return replica->file ? nt_file_commit(replica->fabric, replica->file) : 0;
}

int replica_damaged(struct replica *replica, const char *how)
{
	return nt_fail(&replica->fabric->error, -EBADMSG, "the copy is damaged: %s", how);
}

/*
 * A file of checksummed records on a disk, for write-ahead logs and checkpoints.
 *
 * It starts with its owner's name and format number. Opening it drops a torn end. Each record says
 * how much of the file was synced before it, so damage within that is told from a torn end, and
 * refused. Only damage to what the very last sync covered looks torn.
 */
#ifndef NICTUNE_LOG_H
#define NICTUNE_LOG_H

#include <nictune/disk.h>

#define NT_LOG_MAX_RECORD_BYTES (2 * NT_MIB)
#define NT_LOG_NEW_NAME "new" /* under which one is made. A crash may leave it behind. */

/* Of NT_MEMORY_SPARSE, so that opening one takes nothing more. One may serve file after file. */
struct nt_log {
	struct nt_disk *disk; /* NULL while it is closed */
	int file;
	char name[NT_DISK_NAME_BYTES];
	uint64_t salt;
	uint64_t bytes, synced_bytes; /* of the file, with and without what is not yet synced */
	size_t buffered;
	uint8_t buffer[NT_LOG_MAX_RECORD_BYTES + 64] __attribute__((aligned(8)));
};

struct nt_log_kind {
	char owner[8]; /* such as "rkv.log" */
	uint32_t format;
};

/* An empty log, which replaces any file of that name in one step, and is durable on return. */
int nt_log_create(struct nt_log *log, struct nt_disk *disk, const char *name,
		  const struct nt_log_kind *kind);

/*
 * Gives each record to `each`, aligned to 8 bytes, and leaves the log ready for more. -ENOENT,
 * without a message: there is none. -EPROTO: it is another's, or of another format. -EBADMSG: it is
 * damaged. Neither changes the file. A negative errno from `each` ends the reading likewise.
 */
int nt_log_open(struct nt_log *log, struct nt_disk *disk, const char *name,
		const struct nt_log_kind *kind,
		int (*each)(void *arg, const void *data, uint32_t len), void *arg);

/* A record of two parts, either of which may be empty. It is durable after the next sync. */
int nt_log_append(struct nt_log *log, const void *head, uint32_t head_len, const void *body,
		  uint32_t body_len);
int nt_log_sync(struct nt_log *log);

/* Hands the records to the system, after which they outlive this process, if not the machine. */
int nt_log_flush(struct nt_log *log);

/* Syncs it, and durably gives it the place of any file of that name: the end of a checkpoint. */
int nt_log_rename(struct nt_log *log, const char *name);

/* Loses what was not synced. It may be closed already. */
void nt_log_close(struct nt_log *log);

#endif

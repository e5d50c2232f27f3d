/*
 * Durable storage: one folder of files. These calls wait for the disk, so an actor that makes them
 * is `unhurried`.
 *
 * A crash keeps what was synced. Of other writes it may keep, lose or garble any part, and of the
 * changes to names since the last `sync_names` it keeps the first so many. After a failure, which
 * leaves its message in the fabric's `error`, nothing is known about the file: end the run.
 */
#ifndef NICTUNE_DISK_H
#define NICTUNE_DISK_H

#include <sys/types.h>

#include <nictune/fabric.h>

#define NT_DISK_NAME_BYTES 48 /* with the NUL */

/* A file is a handle that is not negative. */
struct nt_disk {
	/* -ENOENT, without a message: there is none. With `creates`, an old file is emptied. */
	int (*open_file)(struct nt_disk *disk, const char *name, bool creates);
	void (*close_file)(struct nt_disk *disk, int file);
	int64_t (*size)(struct nt_disk *disk, int file);
	/* Returns less than `len` only at the end of the file. */
	ssize_t (*read)(struct nt_disk *disk, int file, uint64_t offset, void *data, size_t len);
	int (*write)(struct nt_disk *disk, int file, uint64_t offset, const void *data, size_t len);
	int (*truncate)(struct nt_disk *disk, int file, uint64_t len);
	int (*sync)(struct nt_disk *disk, int file);

	/* Stops at the first result of `each` that is not 0, and returns it. */
	int (*list)(struct nt_disk *disk, int (*each)(void *arg, const char *name), void *arg);
	/* Replaces any file of that name, in one step. */
	int (*rename)(struct nt_disk *disk, const char *from, const char *to);
	int (*remove)(struct nt_disk *disk, const char *name);
	int (*sync_names)(struct nt_disk *disk);

	/* Close its files first. */
	void (*close)(struct nt_disk *disk);
	struct nt_fabric *fabric;
	const char *path;    /* for messages */
	uint64_t syncing_ns; /* in all, during which the core only waited */
};

/*
 * Makes the folder if need be, for its owner alone. -EBUSY: another process has it open. NULL
 * gives an empty one that goes when it is closed. A simulated node keeps its folders in memory.
 */
int nt_disk_open(struct nt_fabric *fabric, const char *path, struct nt_disk **out);

#endif

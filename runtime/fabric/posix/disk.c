/* A real folder as a disk. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "posix.h"

struct folder {
	struct nt_disk disk;
	int fd;
	bool is_temporary;
	char path[PATH_MAX];
};

static int fd_of(const struct nt_disk *disk)
{
	return ((const struct folder *)disk)->fd;
}

static int fail(struct nt_disk *disk, const char *verb, const char *name)
{
	return nt_fail(&disk->fabric->error, -EIO, "cannot %s %s in %s: %m", verb, name,
		       disk->path);
}

static int open_file(struct nt_disk *disk, const char *name, bool creates)
{
	int fd = openat(fd_of(disk), name,
			O_RDWR | O_CLOEXEC | O_NOFOLLOW | (creates ? O_CREAT | O_TRUNC : 0), 0600);

	return fd >= 0 ? fd : errno == ENOENT && !creates ? -ENOENT : fail(disk, "open", name);
}

static void close_file(struct nt_disk *disk, int file)
{
	close(file);
}

static int64_t file_size(struct nt_disk *disk, int file)
{
	struct stat status;

	return fstat(file, &status) ? fail(disk, "read", "a file") : status.st_size;
}

static ssize_t file_read(struct nt_disk *disk, int file, uint64_t offset, void *data, size_t len)
{
	size_t done = 0;

	for (ssize_t count = 1; count && done < len; done += (size_t)count) {
		count = pread(file, (uint8_t *)data + done, len - done, (off_t)(offset + done));
		if (count < 0)
			return fail(disk, "read", "a file");
	}
	return (ssize_t)done;
}

static int file_write(struct nt_disk *disk, int file, uint64_t offset, const void *data, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t count = pwrite(file, (const uint8_t *)data + done, len - done,
				       (off_t)(offset + done));

		if (count < 0)
			return fail(disk, "write", "a file");
		done += (size_t)count;
	}
	return 0;
}

static int file_truncate(struct nt_disk *disk, int file, uint64_t len)
{
	return ftruncate(file, (off_t)len) ? fail(disk, "shorten", "a file") : 0;
}

static int timed_sync(struct nt_disk *disk, int (*flush)(int fd), int fd)
{
	uint64_t start_ns = nt_now_ns(disk->fabric);
	int err = flush(fd) ? fail(disk, "sync", "a file") : 0;

	disk->syncing_ns += nt_now_ns(disk->fabric) - start_ns;
	return err;
}

static int file_sync(struct nt_disk *disk, int file)
{
	return timed_sync(disk, fdatasync, file);
}

static int sync_names(struct nt_disk *disk)
{
	return timed_sync(disk, fsync, fd_of(disk));
}

static int list(struct nt_disk *disk, int (*each)(void *arg, const char *name), void *arg)
{
	struct dirent **entries;
	int count = scandirat(fd_of(disk), ".", &entries, NULL, alphasort), result = 0;

	if (count < 0)
		return fail(disk, "list", "the files");
	for (int i = 0; i < count; i++) {
		if (!result && entries[i]->d_name[0] != '.')
			result = each(arg, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return result;
}

static int rename_file(struct nt_disk *disk, const char *from, const char *to)
{
	return renameat(fd_of(disk), from, fd_of(disk), to) ? fail(disk, "rename", from) : 0;
}

static int remove_file(struct nt_disk *disk, const char *name)
{
	return unlinkat(fd_of(disk), name, 0) ? fail(disk, "remove", name) : 0;
}

static int remove_listed(void *disk, const char *name)
{
	return remove_file(disk, name);
}

static void disk_close(struct nt_disk *disk)
{
	struct folder *folder = (struct folder *)disk;

	if (folder->is_temporary && list(disk, remove_listed, disk) == 0)
		rmdir(folder->path);
	if (folder->fd >= 0)
		close(folder->fd);
	free(folder);
}

static int sync_parent(const char *path)
{
	char parent[PATH_MAX + 4];

	snprintf(parent, sizeof(parent), "%s/..", path);

	int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC), err = fd < 0 ? -1 : fsync(fd);

	if (fd >= 0)
		close(fd);
	return err;
}

/* With its parents. Each name must be as durable as the files that will lie below it. */
static int make_folder(char *path)
{
	int err = 0;

	for (char *end = path; !err && *end;) {
		end = strchrnul(end + 1, '/');

		char kept = *end;

		*end = '\0';
		err = mkdir(path, 0700) == 0 ? sync_parent(path) : errno == EEXIST ? 0 : -1;
		*end = kept;
	}
	return err;
}

static int enter(struct folder *folder, const char *path)
{
	struct nt_fabric *fabric = folder->disk.fabric;
	int len = path ? snprintf(folder->path, PATH_MAX, "%s", path)
		       : snprintf(folder->path, PATH_MAX, "%s/data-XXXXXX",
				  nt_posix_of(fabric)->work_dir);

	if (len >= PATH_MAX)
		return nt_fail(&fabric->error, -ENAMETOOLONG, "the data folder's path is too long");
	if ((path ? make_folder(folder->path) : !mkdtemp(folder->path)) ||
	    (folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return nt_fail(&fabric->error, -EIO, "cannot use the folder %s: %m", folder->path);
	folder->is_temporary = !path;
	return flock(folder->fd, LOCK_EX | LOCK_NB)
		       ? nt_fail(&fabric->error, -EBUSY, "another process is using %s",
				 folder->path)
		       : 0;
}

int nt_posix_disk_open(struct nt_fabric *fabric, const char *path, struct nt_disk **out)
{
	struct folder *folder = calloc(1, sizeof(*folder));

	if (!folder)
		return -ENOMEM;
	folder->disk = (struct nt_disk){
		open_file,     close_file, file_size, file_read,    file_write,
		file_truncate, file_sync,  list,      rename_file,  remove_file,
		sync_names,    disk_close, fabric,    folder->path, 0,
	};
	folder->fd = -1;

	int err = enter(folder, path);

	if (err)
		disk_close(&folder->disk);
	else
		*out = &folder->disk;
	return err;
}

/* A node's disk, in memory, which remembers what a crash would leave. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sim.h"

/* Assumed: an NVMe drive whose cache survives a loss of power. */
#define SYNC_NS (20 * NT_US)
#define SYNC_GBPS 16
#define CALL_INSTRUCTIONS 2000 /* through the kernel, to its page cache */
#define SECTOR_BYTES 512
#define MAX_FILES 1024

struct bytes {
	uint8_t *data;
	size_t len, room;
};

struct file {
	char name[NT_DISK_NAME_BYTES], synced_name[NT_DISK_NAME_BYTES]; /* empty for none */
	struct bytes now, synced;
	size_t dirty_from, dirty_to;
	unsigned opens;
	bool is_used;
};

/* Gives a file a name, which any other loses, or takes its name away. */
struct naming {
	unsigned file;
	char name[NT_DISK_NAME_BYTES];
};

struct sim_disk {
	struct nt_disk disk;
	struct sim_disk *next;
	char *path; /* NULL for one that goes when it is closed */
	bool is_open;
	struct file files[MAX_FILES];
	unsigned file_count;
	struct bytes namings; /* since the last sync */
};

static bool resize(struct bytes *bytes, size_t len)
{
	if (len && len > bytes->room) {
		uint8_t *data = realloc(bytes->data, 2 * len);

		if (!data)
			return false;
		bytes->data = data;
		bytes->room = 2 * len;
	}
	if (len > bytes->len)
		memset(bytes->data + bytes->len, 0, len - bytes->len);
	bytes->len = len;
	return true;
}

static struct file *file_of(struct nt_disk *disk, int file)
{
	return &((struct sim_disk *)disk)->files[file];
}

static int short_of_room(struct nt_disk *disk)
{
	return nt_fail(&disk->fabric->error, -ENOSPC, "the simulated disk is full");
}

/* Every call that changes something may be the one during which the power fails. */
static int begin_change(struct nt_disk *disk)
{
	struct sim_node *node = sim_node_of(disk->fabric);

	nt_work(disk->fabric, NT_WORK_INSTRUCTIONS, CALL_INSTRUCTIONS);
	if (node->changes_until_crash && --node->changes_until_crash == 0)
		node->has_lost_power = true;
	return node->has_lost_power ? nt_fail(&disk->fabric->error, -EIO, "the power failed") : 0;
}

static int find(struct sim_disk *self, const char *name)
{
	for (unsigned i = 0; i < self->file_count; i++)
		if (strcmp(self->files[i].name, name) == 0)
			return (int)i;
	return -ENOENT;
}

static void apply(struct sim_disk *self, const struct naming *naming)
{
	int loser = naming->name[0] ? find(self, naming->name) : -ENOENT;

	if (loser >= 0)
		self->files[loser].name[0] = '\0';
	memcpy(self->files[naming->file].name, naming->name, NT_DISK_NAME_BYTES);
}

static int give_name(struct sim_disk *self, int file, const char *name)
{
	struct naming naming = {.file = (unsigned)file};
	int err = begin_change(&self->disk);

	if (err)
		return err;
	if (file < 0)
		return nt_fail(&self->disk.fabric->error, -EIO, "there is no such file");
	if (!resize(&self->namings, self->namings.len + sizeof(naming)))
		return short_of_room(&self->disk);
	snprintf(naming.name, sizeof(naming.name), "%s", name);
	memcpy(self->namings.data + self->namings.len - sizeof(naming), &naming, sizeof(naming));
	apply(self, &naming);
	return 0;
}

static void mark_dirty(struct file *file, size_t from, size_t to)
{
	file->dirty_from = file->dirty_to ? NT_MIN(file->dirty_from, from) : from;
	file->dirty_to = NT_MAX(file->dirty_to, to);
}

static int file_truncate(struct nt_disk *disk, int handle, uint64_t len)
{
	struct file *file = file_of(disk, handle);
	int err = begin_change(disk);

	if (err)
		return err;
	mark_dirty(file, NT_MIN(len, file->now.len), NT_MAX(len, file->now.len));
	return resize(&file->now, len) ? 0 : short_of_room(disk);
}

static int create(struct sim_disk *self, const char *name)
{
	unsigned file = 0;

	while (file < MAX_FILES && self->files[file].is_used)
		file++;
	if (file == MAX_FILES)
		return short_of_room(&self->disk);
	self->files[file].is_used = true;
	self->file_count = NT_MAX(self->file_count, file + 1);

	int err = give_name(self, (int)file, name);

	return err ? err : (int)file;
}

static int open_file(struct nt_disk *disk, const char *name, bool creates)
{
	struct sim_disk *self = (struct sim_disk *)disk;
	int file = find(self, name), err = creates && file >= 0 ? file_truncate(disk, file, 0) : 0;

	if (creates && file < 0)
		file = create(self, name);
	if (!err && file >= 0)
		self->files[file].opens++;
	return err ? err : file;
}

static void close_file(struct nt_disk *disk, int file)
{
	file_of(disk, file)->opens--;
}

static int64_t file_size(struct nt_disk *disk, int file)
{
	return (int64_t)file_of(disk, file)->now.len;
}

static ssize_t file_read(struct nt_disk *disk, int file, uint64_t offset, void *data, size_t len)
{
	const struct bytes *now = &file_of(disk, file)->now;
	size_t count = offset < now->len ? NT_MIN(len, now->len - offset) : 0;

	nt_work(disk->fabric, NT_WORK_INSTRUCTIONS, CALL_INSTRUCTIONS);
	nt_work(disk->fabric, NT_WORK_COPY, count);
	if (count)
		memcpy(data, now->data + offset, count);
	return (ssize_t)count;
}

static int file_write(struct nt_disk *disk, int handle, uint64_t offset, const void *data,
		      size_t len)
{
	struct file *file = file_of(disk, handle);
	int err = begin_change(disk);

	if (err || !len)
		return err;
	mark_dirty(file, NT_MIN(offset, file->now.len), offset + len);
	if (!resize(&file->now, NT_MAX(file->now.len, offset + len)))
		return short_of_room(disk);
	nt_work(disk->fabric, NT_WORK_COPY, len);
	memcpy(file->now.data + offset, data, len);
	return 0;
}

static void await_drive(struct nt_disk *disk, size_t bytes)
{
	uint64_t wait_ns = SYNC_NS + bytes * 8 / SYNC_GBPS;

	/* A main thread's work is free. */
	if (sim_node_of(disk->fabric)->sim->current) {
		nt_spin_ns(disk->fabric, wait_ns);
		disk->syncing_ns += wait_ns;
	}
}

/* Returns the bytes that it had to write. */
static ssize_t keep_content(struct file *file)
{
	size_t end = NT_MIN(file->dirty_to, file->now.len), from = NT_MIN(file->dirty_from, end);

	if (!resize(&file->synced, file->now.len))
		return -ENOSPC;
	if (from < end)
		memcpy(file->synced.data + from, file->now.data + from, end - from);
	file->dirty_from = file->dirty_to = 0;
	return (ssize_t)(end - from);
}

static int file_sync(struct nt_disk *disk, int file)
{
	int err = begin_change(disk);
	ssize_t written = err ? 0 : keep_content(file_of(disk, file));

	if (written < 0)
		return short_of_room(disk);
	await_drive(disk, (size_t)written);
	return err;
}

static void forget(struct file *file)
{
	free(file->now.data);
	free(file->synced.data);
	memset(file, 0, sizeof(*file));
}

static void keep_names(struct sim_disk *self)
{
	self->namings.len = 0;
	for (struct file *file = self->files; file < self->files + self->file_count; file++) {
		memcpy(file->synced_name, file->name, NT_DISK_NAME_BYTES);
		if (!file->name[0] && !file->opens)
			forget(file);
	}
}

static int sync_names(struct nt_disk *disk)
{
	int err = begin_change(disk);

	if (!err)
		keep_names((struct sim_disk *)disk);
	await_drive(disk, 0);
	return err;
}

static int list(struct nt_disk *disk, int (*each)(void *arg, const char *name), void *arg)
{
	struct sim_disk *self = (struct sim_disk *)disk;
	int result = 0;

	for (unsigned i = 0; !result && i < self->file_count; i++) {
		char name[NT_DISK_NAME_BYTES];

		memcpy(name, self->files[i].name, sizeof(name));
		result = name[0] ? each(arg, name) : 0;
	}
	return result;
}

static int rename_file(struct nt_disk *disk, const char *from, const char *to)
{
	return give_name((struct sim_disk *)disk, find((struct sim_disk *)disk, from), to);
}

static int remove_file(struct nt_disk *disk, const char *name)
{
	return rename_file(disk, name, "");
}

static void destroy(struct sim_disk *self)
{
	for (unsigned i = 0; i < self->file_count; i++)
		forget(&self->files[i]);
	free(self->namings.data);
	free(self->path);
	free(self);
}

static void disk_close(struct nt_disk *disk)
{
	struct sim_disk *self = (struct sim_disk *)disk;

	self->is_open = false;
	if (!self->path)
		destroy(self);
}

int sim_disk_open(struct nt_fabric *fabric, const char *path, struct nt_disk **out)
{
	struct sim_node *node = sim_node_of(fabric);
	struct sim_disk *self = path ? node->disks : NULL;

	while (self && strcmp(self->path, path) != 0)
		self = self->next;
	if (self && self->is_open)
		return nt_fail(&fabric->error, -EBUSY, "another process is using %s", path);
	if (!self) {
		if (!(self = calloc(1, sizeof(*self))) || (path && !(self->path = strdup(path)))) {
			free(self);
			return -ENOMEM;
		}
		self->next = node->disks;
		node->disks = path ? self : node->disks;
	}
	self->disk = (struct nt_disk){
		open_file,   close_file,
		file_size,   file_read,
		file_write,  file_truncate,
		file_sync,   list,
		rename_file, remove_file,
		sync_names,  disk_close,
		fabric,	     path ? self->path : "a simulated folder",
		0,
	};
	self->is_open = true;
	*out = &self->disk;
	return 0;
}

/* Leaves a sector as it was written, as it was before, or garbled where it changed. */
static void tear_sector(struct file *file, size_t from, size_t to, struct nt_rng *rng)
{
	uint64_t fate = nt_rng_below(rng, 4);

	for (size_t at = from; fate < 2 && at < to; at++) {
		uint8_t before = at < file->synced.len ? file->synced.data[at] : 0;

		if (file->now.data[at] != before)
			file->now.data[at] = fate ? before : (uint8_t)nt_rng_next(rng);
	}
}

static void tear(struct file *file, struct nt_rng *rng)
{
	size_t shorter = NT_MIN(file->now.len, file->synced.len);
	size_t len =
		shorter + nt_rng_below(rng, file->now.len + file->synced.len - 2 * shorter + 1);

	if (!file->dirty_to || !resize(&file->now, len))
		return;
	for (size_t at = file->dirty_from / SECTOR_BYTES * SECTOR_BYTES;
	     at < NT_MIN(file->dirty_to, len); at += SECTOR_BYTES)
		tear_sector(file, at, NT_MIN(at + SECTOR_BYTES, len), rng);
	keep_content(file);
}

static void crash(struct sim_disk *self, struct nt_rng *rng)
{
	const struct naming *namings = (const struct naming *)self->namings.data;
	size_t kept = nt_rng_below(rng, self->namings.len / sizeof(*namings) + 1);

	for (struct file *file = self->files; file < self->files + self->file_count; file++) {
		memcpy(file->name, file->synced_name, NT_DISK_NAME_BYTES);
		file->opens = 0;
		tear(file, rng);
	}
	for (size_t i = 0; i < kept; i++)
		apply(self, &namings[i]);
	keep_names(self);
}

void nt_sim_fail_power_after(struct nt_fabric *fabric, unsigned changes)
{
	sim_node_of(fabric)->changes_until_crash = changes;
}

bool nt_sim_has_lost_power(const struct nt_fabric *fabric)
{
	return sim_node_of(fabric)->has_lost_power;
}

void nt_sim_crash_disks(struct nt_fabric *fabric)
{
	struct sim_node *node = sim_node_of(fabric);

	for (struct sim_disk *disk = node->disks; disk; disk = disk->next)
		crash(disk, &node->sim->rng);
	node->changes_until_crash = 0;
	node->has_lost_power = false;
}

void nt_sim_erase_disks(struct nt_fabric *fabric)
{
	for (struct sim_disk **first = &sim_node_of(fabric)->disks, *disk; (disk = *first);) {
		*first = disk->next;
		destroy(disk);
	}
}

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "counters.h"
#include "pause.h"

#define MAX_FILES 64
#define MAX_NETDEVS 16

struct counter_file {
	int fd;
	char name[48];
};

struct nt_counters {
	const char *sysfs;
	unsigned file_count, netdev_count;
	struct counter_file files[MAX_FILES];
	struct nt_pause netdevs[MAX_NETDEVS];
};

/*
 * Only the sender's view of a loss is here, since the receiver's would count it again. So would
 * rxe's rcvd_seq_err, which leads to a completer_retry_err. No two drivers share a name.
 */
static const struct {
	const char *file, *name;
} rdma_counters[] = {
	/* mlx5 */
	{"packet_seq_err", "retransmits"},
	{"implied_nak_seq_err", "retransmits"},
	{"local_ack_timeout_err", "retransmits"},
	{"rnr_nak_retry_err", "retransmits"},
	{"roce_adp_retrans", "retransmits"},
	{"np_ecn_marked_roce_packets", "ecn_marks"},
	/* rxe */
	{"completer_retry_err", "retransmits"},
	{"rcvd_rnr_err", "retransmits"},
	/* bnxt_re */
	{"to_retransmits", "retransmits"},
	{"seq_err_naks_rcvd", "retransmits"},
	{"rnr_naks_rcvd", "retransmits"},
	/* irdma */
	{"RxECNMrkd", "ecn_marks"},
};

static int open_in(const char *folder, const char *file)
{
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "%s/%s", folder, file) >= (int)sizeof(path))
		return -1;
	return open(path, O_RDONLY | O_CLOEXEC);
}

static void add_file(struct nt_counters *self, const char *folder, const char *file,
		     const char *name)
{
	int fd = self->file_count < MAX_FILES ? open_in(folder, file) : -1;

	if (fd < 0)
		return;
	self->files[self->file_count].fd = fd;
	snprintf(self->files[self->file_count++].name, sizeof(self->files->name), "%s", name);
}

/* Calls `visit` with each path that matches `pattern` in `folder`. */
static void for_each(struct nt_counters *self, const char *folder, const char *pattern,
		     void (*visit)(struct nt_counters *self, const char *path))
{
	char whole[PATH_MAX];
	glob_t found;

	if (snprintf(whole, sizeof(whole), "%s/%s", folder, pattern) >= (int)sizeof(whole) ||
	    glob(whole, 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		visit(self, found.gl_pathv[i]);
	globfree(&found);
}

static void add_pcie_block(struct nt_counters *self, const char *block)
{
	char name[sizeof(self->files->name)];

	snprintf(name, sizeof(name), "pcie_packets.%.16s.in", basename(block));
	add_file(self, block, "IN_P_PKT_CNT", name);
	snprintf(name, sizeof(name), "pcie_packets.%.16s.out", basename(block));
	add_file(self, block, "OUT_P_PKT_CNT", name);
}

static void add_monitor(struct nt_counters *self, const char *monitor)
{
	char name[16] = "";
	int fd = open_in(monitor, "name");

	if (fd < 0)
		return;
	if (read(fd, name, sizeof(name) - 1) > 0 && strcmp(name, "bfperf\n") == 0)
		for_each(self, monitor, "pcie[0-9]*", add_pcie_block);
	close(fd);
}

struct nt_counters *nt_counters_open(const char *sysfs)
{
	struct nt_counters *self = calloc(1, sizeof(*self));

	if (self) {
		self->sysfs = sysfs;
		for_each(self, sysfs, "class/hwmon/hwmon*", add_monitor);
	}
	return self;
}

void nt_counters_close(struct nt_counters *self)
{
	for (unsigned i = 0; self && i < self->file_count; i++)
		close(self->files[i].fd);
	for (unsigned i = 0; self && i < self->netdev_count; i++)
		nt_pause_close(&self->netdevs[i]);
	free(self);
}

void nt_counters_add_rdma(struct nt_counters *self, const char *device, unsigned port)
{
	char folder[PATH_MAX];

	snprintf(folder, sizeof(folder), "%s/class/infiniband/%s/ports/%u/hw_counters", self->sysfs,
		 device, port);
	for (size_t i = 0; i < NT_COUNT(rdma_counters); i++)
		add_file(self, folder, rdma_counters[i].file, rdma_counters[i].name);
}

static void add_lower(struct nt_counters *self, const char *link)
{
	nt_counters_add_netdev(self, basename(link) + strlen("lower_"));
}

void nt_counters_add_netdev(struct nt_counters *self, const char *netdev)
{
	char folder[PATH_MAX];

	for (unsigned i = 0; i < self->netdev_count; i++)
		if (strcmp(self->netdevs[i].netdev, netdev) == 0)
			return;
	if (self->netdev_count < MAX_NETDEVS &&
	    nt_pause_open(&self->netdevs[self->netdev_count], netdev) == 0) {
		self->netdev_count++;
		return;
	}
	snprintf(folder, sizeof(folder), "%s/class/net/%s", self->sysfs, netdev);
	for_each(self, folder, "lower_*", add_lower);
}

void nt_count_add(json_t *totals, const char *name, uint64_t count)
{
	uint64_t sum = (uint64_t)json_integer_value(json_object_get(totals, name)) + count;

	json_object_set_new(totals, name, json_integer((json_int_t)(sum & INT64_MAX)));
}

/* A read from the start makes sysfs ask the driver again. bfperf's numbers start with 0x. */
static bool read_number(int fd, uint64_t *number)
{
	char text[32] = "", *end;

	if (pread(fd, text, sizeof(text) - 1, 0) <= 0)
		return false;
	*number = strtoull(text, &end, 0);
	return end != text && (*end == '\n' || !*end);
}

void nt_counters_read(struct nt_counters *self, json_t *totals)
{
	const char *unreadable[MAX_FILES + MAX_NETDEVS];
	unsigned failures = 0;
	uint64_t count;

	for (unsigned i = 0; i < self->file_count; i++)
		if (read_number(self->files[i].fd, &count))
			nt_count_add(totals, self->files[i].name, count);
		else
			unreadable[failures++] = self->files[i].name;
	for (unsigned i = 0; i < self->netdev_count; i++)
		if (nt_pause_read(&self->netdevs[i], &count) == 0)
			nt_count_add(totals, "pause_frames", count);
		else
			unreadable[failures++] = "pause_frames";
	/* The missing part would look like a rise when it came back. */
	while (failures)
		json_object_del(totals, unreadable[--failures]);
}

/* Memory, disks, accelerators and channels that last as long as a run. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "run.h"

#define MIN_RING_BYTES NT_MIB

struct held_memory {
	struct nt_fabric *fabric;
	enum nt_memory_kind kind;
	void *data;
	size_t len;
};

static void release_memory(void *arg)
{
	struct held_memory *held = arg;

	nt_memory_free(held->fabric, held->kind, held->data, held->len);
	free(held);
}

void *nt_run_alloc(struct nt_run *run, enum nt_memory_kind kind, size_t len)
{
	struct held_memory *held = malloc(sizeof(*held));

	if (!held)
		return NULL;

	void *data = nt_memory_alloc(run->fabric, kind, NT_MAX(len, 1));

	*held = (struct held_memory){run->fabric, kind, data, NT_MAX(len, 1)};
	return nt_run_defer(run, release_memory, held) ? NULL : data;
}

int nt_run_open(struct nt_run *run, const char *name, struct nt_file **out)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", run->fabric->run_dir ? run->fabric->run_dir : ".",
		 name);
	return nt_file_open(run->fabric, path, out);
}

static void release_disk(void *disk)
{
	((struct nt_disk *)disk)->close(disk);
}

static int report_disk(struct nt_run *run, void *disk)
{
	nt_run_metric(run, "syncing_us", (double)((struct nt_disk *)disk)->syncing_ns / NT_US);
	return 0;
}

int nt_run_disk(struct nt_run *run, const char *name, struct nt_disk **out)
{
	const char *data = nt_run_text(run, "data");
	char path[PATH_MAX];

	if (data && snprintf(path, sizeof(path), "%s/%s", data, name) >= PATH_MAX)
		return nt_fail(run->error, -ENAMETOOLONG, "the data folder's path is too long");

	int err = nt_disk_open(run->fabric, data ? path : NULL, out);

	if (!err)
		err = nt_run_defer(run, release_disk, *out);
	return err ? err : nt_run_on_finish(run, report_disk, *out);
}

static void close_queue(void *queue)
{
	((struct nt_queue *)queue)->close(queue);
}

int nt_run_queue(struct nt_run *run, const struct nt_queue_conf *conf, struct nt_queue **out)
{
	int err = nt_queue_open(run->fabric, conf, out);

	return err ? err : nt_run_defer(run, close_queue, *out);
}

struct held_accel {
	struct nt_accel *accel;
	const char *name;
};

static void release_accel(void *arg)
{
	struct held_accel *held = arg;

	if (held->accel)
		nt_accel_close(held->accel);
}

static void count(struct nt_run *run, const char *owner, const char *what, uint64_t value)
{
	char name[64];

	snprintf(name, sizeof(name), "%s_%s", owner, what);
	nt_run_metric(run, name, (double)value);
}

static int report_accel(struct nt_run *run, void *arg)
{
	const struct held_accel *held = arg;
	const struct nt_accel_stats *stats = nt_accel_stats(held->accel);

	count(run, held->name, "device_ops", stats->device_ops);
	count(run, held->name, "core_ops", stats->core_ops);
	count(run, held->name, "rdma_ops", stats->rdma_ops);
	count(run, held->name, "submits", stats->submits);
	return 0;
}

static int open_accel(struct nt_run *run, const struct nt_queue_conf *conf, struct held_accel *held)
{
	int err = nt_accel_open(run->fabric, &run->tuning, conf, &held->accel);

	held->name = nt_opcode_is_dma(conf->code) ? "dma" : nt_opcode_name(conf->code);
	return err ? err : nt_run_on_finish(run, report_accel, held);
}

int nt_run_accel(struct nt_run *run, const struct nt_queue_conf *conf, struct nt_accel **out)
{
	struct held_accel *held = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*held));
	int err = held ? nt_run_defer(run, release_accel, held) : -ENOMEM;

	if (!err)
		err = open_accel(run, conf, held);
	if (!err)
		*out = held->accel;
	return err;
}

struct held_channel {
	struct nt_fabric *fabric;
	struct held_accel dma;
	struct nt_channel *channel;
};

static void release_channel(void *arg)
{
	struct held_channel *held = arg;

	release_accel(&held->dma);
	if (held->channel && !held->fabric->wedged)
		nt_channel_close(held->channel);
}

static int report_channel(struct nt_run *run, void *channel)
{
	const struct nt_channel_stats *stats = nt_channel_stats(channel);

	count(run, "channel", "messages", stats->messages_sent);
	count(run, "channel", "frames", stats->frames_sent);
	count(run, "channel", "head_updates", stats->head_updates);
	return 0;
}

static int report_conn(struct nt_run *run, void *conn)
{
	count(run, "rdma", "doorbells", ((struct nt_conn *)conn)->stats.doorbells);
	return 0;
}

/* The host's end only lets its card answer. The soc's belongs to the DMA accelerator. */
static int open_rdma(struct nt_run *run, const char *name, struct nt_accel *dma)
{
	struct nt_conn_conf conf = nt_run_conn_conf(run, name, dma ? NT_HOST : NT_SOC, !dma);
	struct nt_conn *conn;

	if (!dma)
		return nt_run_conn(run, &conf, &conn);

	int err = nt_conn_open(run->fabric, &conf, &conn);

	if (err)
		return err;
	nt_accel_use_rdma(dma, conn);
	err = nt_run_connect_later(run, conn);
	return err ? err : nt_run_on_finish(run, report_conn, conn);
}

static uint32_t ring_bytes(const struct nt_tuning *tuning)
{
	uint32_t bytes = MIN_RING_BYTES;

	while (bytes < nt_min_range_bytes(tuning))
		bytes *= 2;
	return bytes;
}

static int hold_channel(struct nt_run *run, const char *name, struct nt_channel_conf *conf,
			struct held_channel **out)
{
	struct held_channel *held = *out = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*held));

	*conf = (struct nt_channel_conf){ring_bytes(&run->tuning), run->nonce, &run->tuning, NULL,
					 NULL};
	if (!held)
		return -ENOMEM;
	held->fabric = run->fabric;

	int err =
		nt_run_region(run, name, nt_channel_region_bytes(conf->ring_bytes), &conf->region);

	return err ? err : nt_run_defer(run, release_channel, held);
}

int nt_run_channel(struct nt_run *run, unsigned index, struct nt_channel **channel,
		   struct nt_accel **dma)
{
	struct nt_channel_conf conf;
	struct held_channel *held;
	char name[32];

	snprintf(name, sizeof(name), "channel%u.%u", run->index, index);

	int err = hold_channel(run, name, &conf, &held);

	if (!err && run->role == NT_SOC)
		err = open_accel(run, &(struct nt_queue_conf){.code = NT_OP_DMA_READ}, &held->dma);
	if (!err && !run->fabric->shares_memory)
		err = open_rdma(run, name, held->dma.accel);
	if (err)
		return err;
	conf.dma = held->dma.accel;
	err = nt_channel_open(run->fabric, &conf, &held->channel);
	*channel = held->channel;
	*dma = conf.dma;
	return err ? err : nt_run_on_finish(run, report_channel, held->channel);
}

int nt_run_channel_beside(struct nt_run *run, unsigned index, struct nt_accel *dma,
			  struct nt_channel **channel)
{
	struct nt_channel_conf conf;
	struct held_channel *held;
	char name[32];

	snprintf(name, sizeof(name), "beside%u.%u", run->index, index);

	int err = hold_channel(run, name, &conf, &held);

	if (err)
		return err;
	conf.dma = dma;
	err = nt_channel_open(run->fabric, &conf, &held->channel);
	*channel = held->channel;
	return err;
}

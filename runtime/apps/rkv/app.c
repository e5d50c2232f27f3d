/* Reads the task, and lists the actors. */
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "../kv/front.h"
#include "rkv.h"
#include "skiplist.h"

#define MAX_MEMTABLE_BYTES (256 * NT_MIB)
#define BATCH_BYTES (60 * NT_KIB) /* an actor has few messages of over 64 KiB */
#define BLOCK_BYTES (4 * NT_KIB)

uint64_t rkv_hash(const void *data, size_t len, uint64_t seed)
{
	return XXH3_64bits_withSeed(data, len, seed);
}

/* Commands without a key begin at the first shard, and pass through all. */
static unsigned route(const struct kv_backend *backend, const char *key, uint8_t key_len)
{
	const struct rkv_conf *conf = (const struct rkv_conf *)backend;

	return key_len ? (uint32_t)rkv_hash(key, key_len, 0) % conf->shards : 0;
}

int rkv_open_disk(struct nt_actor *self, struct nt_run *run, const char *part, struct nt_disk **out)
{
	char name[64];

	snprintf(name, sizeof(name), "server%u/shard%u/%s", self->server + 1, rkv_shard_of(self),
		 part);
	return nt_run_disk(run, name, out);
}

int rkv_preload(struct nt_actor *self, uint32_t first, uint32_t end,
		int (*each)(struct nt_actor *self, const struct rkv_item *item))
{
	const struct rkv_conf *conf = rkv_conf_of(self);
	struct {
		struct rkv_item item;
		char key[RKV_SAMPLE_KEY_BYTES], value[KV_SAMPLE_MAX_VALUE_BYTES];
	} sample = {.item = {1, UINT64_MAX, 0, conf->value_bytes, RKV_SAMPLE_KEY_BYTES, {0}}};
	unsigned shard = rkv_shard_of(self);
	int err = 0;

	for (uint32_t index = first; !err && index < end; index++) {
		kv_sample_key(index, sample.key, sizeof(sample.key));
		if (route(&conf->front, sample.key, sizeof(sample.key)) != shard)
			continue;
		kv_sample_value(index, 0, sample.value, conf->value_bytes);
		err = each(self, &sample.item);
	}
	return err;
}

/* The hottest keys leave a sixteenth of the memtables for writes to the others. */
static void plan_preload(struct nt_run *run, struct rkv_conf *conf)
{
	conf->keys = (uint32_t)nt_run_number(run, "keys", 1, KV_SAMPLE_MAX_KEYS);
	conf->value_bytes = (uint32_t)nt_run_number(run, "value_bytes", KV_SAMPLE_MIN_VALUE_BYTES,
						    KV_SAMPLE_MAX_VALUE_BYTES);

	size_t node_bytes = rkv_skiplist_mean_bytes(&(struct rkv_item){
		.value_len = conf->value_bytes, .key_len = RKV_SAMPLE_KEY_BYTES});

	conf->hot_keys = (uint32_t)NT_MIN(conf->keys, conf->shards * conf->memtable_bytes / 16 *
							      15 / node_bytes);
}

static void read_task(struct nt_run *run, struct rkv_conf *conf)
{
	conf->serves = nt_run_text(run, "listen");
	conf->shards = (unsigned)nt_run_number(run, "shards", 1, RKV_MAX_SHARDS);
	conf->syncs = nt_run_number(run, "syncs", 0, 1);
	conf->memtable_bytes =
		nt_run_number(run, "memtable_kib", conf->shards, MAX_MEMTABLE_BYTES / NT_KIB) *
		NT_KIB / conf->shards;
	conf->batch_bytes = NT_MIN(BATCH_BYTES, conf->memtable_bytes / 4);
	conf->block_bytes = NT_MIN(BLOCK_BYTES, conf->memtable_bytes / 8);
	conf->lease_ns = nt_run_number(run, "lease_us", 100, 60000000) * NT_US;
	conf->deadline_ns = nt_run_number(run, "deadline_us", 100, 600000000) * NT_US;
	conf->front.route = route;
	if (conf->serves) {
		conf->front.connections = (unsigned)nt_run_number_or(
			run, "connections", 1, KV_MAX_CONNECTIONS, KV_MAX_CONNECTIONS);
		conf->backlog = RKV_MAX_BACKLOG / KV_MAX_CONNECTIONS * conf->front.connections;
	} else {
		conf->front.udp_requests = KV_MAX_UDP_REQUESTS;
		conf->backlog = RKV_MAX_BACKLOG;
		plan_preload(run, conf);
	}
#ifdef RKV_PLANTS_BUGS
	conf->bug = (unsigned)nt_run_number(run, "bug", 0, RKV_BUGS - 1);
#endif
}

static unsigned queues_of(struct nt_run *run)
{
	return nt_run_text(run, "listen")
		       ? 1
		       : (unsigned)nt_run_number_or(run, "queues", 1, NT_MAX_CORES, 1);
}

/* Regions are sparse: what they hold, and so what they cost, is bounded by the actors. */
static struct nt_actor_def define(const struct rkv_conf *conf, enum rkv_kind kind)
{
	static const struct nt_actor_def *const kinds[RKV_KINDS] = {
		&rkv_consensus_actor, &rkv_memtable_actor, &rkv_tables_actor, &rkv_journal_actor};
	static const unsigned memtables[RKV_KINDS] = {[RKV_CONSENSUS] = 9, [RKV_MEMTABLE] = 3};
	struct nt_actor_def def = *kinds[kind];

	def.arg = conf;
	def.object_bytes += memtables[kind] * conf->memtable_bytes;
	return def;
}

struct nt_actor_def *rkv_list_actors(struct nt_run *run, unsigned *count)
{
	struct rkv_conf *conf = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*conf));
	unsigned fronts = queues_of(run);

	if (!conf)
		return NULL;
	read_task(run, conf);
	*count = RKV_KINDS * conf->shards + fronts;
	conf->opened = nt_run_alloc(run, NT_MEMORY_PLAIN, conf->shards * sizeof(*conf->opened));

	struct nt_actor_def *defs = nt_run_alloc(run, NT_MEMORY_PLAIN, *count * sizeof(*defs));

	if (!defs || !conf->opened)
		return NULL;
	for (unsigned id = 0; id < *count - fronts; id++)
		defs[id] = define(conf, id / conf->shards);
	for (unsigned queue = 0; queue < fronts; queue++) {
		struct nt_actor_def *front = &defs[*count - fronts + queue];

		*front = kv_front_actor;
		front->arg = &conf->front;
		front->queue = queue;
		front->queues = fronts;
		front->on_packet = conf->serves ? NULL : front->on_packet;
	}
	return defs;
}

int rkv_prepare(struct nt_run *run)
{
	unsigned count;

	if (run->role == NT_CLIENT)
		return nt_run_text(run, "listen")
			       ? 0
			       : kv_client_prepare(run, RKV_SAMPLE_KEY_BYTES, queues_of(run));
	if (nt_run_servers(run) != RKV_SERVERS)
		return nt_fail(run->error, -EINVAL, "rkv needs %d servers", RKV_SERVERS);

	const struct nt_actor_def *defs = rkv_list_actors(run, &count);

	return defs ? nt_actors_prepare(run, defs, count) : -ENOMEM;
}

/* The table of actors, and what all of them use. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "txn.h"

#define DEFAULT_STORE_BYTES (256 * NT_MIB)
#define MAX_STORE_BYTES (2000 * NT_MIB) /* of a shard, whose region must stay below 4 GiB */
#define SPARE_REGION_BYTES (8 * NT_MIB)
#define ROUTED_BYTES 64

uint64_t txn_hash(const void *data, size_t len, uint64_t seed)
{
	return XXH64(data, len, seed);
}

unsigned txn_part_of(const struct txn_conf *conf, const void *key, size_t len)
{
	return (unsigned)(txn_hash(key, len, 0) % conf->parts);
}

struct nt_message *txn_message(struct nt_actor *self, unsigned server, unsigned to,
			       enum txn_message_type type, const void *head, size_t head_bytes,
			       size_t body_bytes)
{
	struct nt_message *message =
		nt_message_new_to(self, server, to, (uint32_t)(head_bytes + body_bytes));

	if (message)
		message->type = type;
	if (message && head)
		memcpy(message->data, head, head_bytes);
	return message;
}

struct nt_message *txn_message_to_part(struct nt_actor *self, unsigned part,
				       enum txn_message_type type, const void *head,
				       size_t head_bytes, size_t body_bytes)
{
	const struct txn_conf *conf = self->arg;

	return txn_message(self, txn_server_of(part), conf->shards + part / 2, type, head,
			   head_bytes, body_bytes);
}

bool txn_send(struct nt_actor *self, struct nt_message *message)
{
	if (message)
		nt_message_send(self, message);
	return message;
}

static unsigned route(const void *arg, const uint8_t *request, uint32_t len)
{
	const struct txn_conf *conf = arg;

	return (unsigned)(txn_hash(request, NT_MIN(len, ROUTED_BYTES), 0) % conf->shards);
}

static void configure(struct nt_run *run, struct txn_conf *conf)
{
	bool listens = nt_run_text(run, "listen");

	conf->shards = (unsigned)nt_run_number_or(run, "shards", 1, TXN_MAX_SHARDS, 1);
	conf->parts = 2 * conf->shards;
	conf->syncs = nt_run_number_or(run, "syncs", 0, 1, 1);
	/* Only waiting keeps the records of several coordinators in order, which recovery needs. */
	conf->awaits_logger = conf->syncs || (conf->shards > 1 && nt_run_text(run, "data"));
	conf->store_bytes = nt_run_number_or(run, "store_bytes", NT_KIB,
					     conf->shards * MAX_STORE_BYTES, DEFAULT_STORE_BYTES) /
			    conf->shards;
	conf->log_bytes = nt_run_number_or(run, "log_bytes", 256, 65536 * NT_MIB, 64 * NT_MIB);
	conf->retry_ns = nt_run_number_or(run, "retry_us", 10, 1000000, 50000) * NT_US;
	conf->timeout_ns = nt_run_number_or(run, "answer_within_us", 10, 4000000, 3000000) * NT_US;
	conf->max_answer_bytes = listens ? NT_MAX_LINE_BYTES : NT_MAX_REQUEST_BYTES;
#ifdef TXN_PLANTS_BUGS
	conf->bug = nt_run_number_or(run, "bug", 0, TXN_BUGS - 1, TXN_NO_BUG);
#endif
	if (!listens)
		txn_load_configure(run, conf);
}

int txn_prepare(struct nt_run *run)
{
	struct txn_conf *conf = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*conf));
	struct nt_actor_def actors[2 * TXN_MAX_SHARDS + 2];

	if (!conf)
		return -ENOMEM;
	if (nt_run_servers(run) != TXN_SERVERS)
		return nt_fail(run->error, -EINVAL, "txn needs %d servers", TXN_SERVERS);
	configure(run, conf);
	for (unsigned shard = 0; shard < conf->shards; shard++) {
		actors[shard] = txn_coordinator;
		actors[conf->shards + shard] = txn_participant;
		/* Pages cost nothing until used. The rest is for gaps, and values on their way in.
		 */
		actors[conf->shards + shard].object_bytes =
			2 * conf->store_bytes + SPARE_REGION_BYTES;
	}
	actors[txn_logger_id(conf)] = txn_logger;
	actors[txn_checkpointer_id(conf)] = txn_checkpointer;

	unsigned count = txn_checkpointer_id(conf) + 1;

	for (unsigned id = 0; id < count; id++)
		actors[id].arg = conf;
	return nt_service_prepare(
		run, &(struct nt_service){actors, count, route, conf, .client = txn_client});
}

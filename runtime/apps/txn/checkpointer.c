/* On a participant's host: writes the checkpoints of its shards, and hands them back at the start.
 */
#include <stdio.h>

#include "files.h"

struct shard {
	struct txn_file_head head;
	uint8_t *memory; /* the checkpoint's items, until the participant has them */
	size_t memory_bytes;
	struct txn_items unsent;
};

struct checkpointer {
	struct nt_disk *disk;
	struct shard shards[TXN_MAX_SHARDS];
	uint64_t checkpoints;
	struct nt_log drafts[TXN_MAX_SHARDS];
};

static const char *name_of(const char *kind, unsigned index, char name[NT_DISK_NAME_BYTES])
{
	snprintf(name, NT_DISK_NAME_BYTES, "%s.%u", kind, index);
	return name;
}

static int hand_back(struct nt_actor *self, const struct nt_message *request, struct shard *shard)
{
	struct txn_items rest = shard->unsent, after = rest;

	while (txn_items_next(&after) && shard->unsent.left - after.left <= TXN_CHUNK_BYTES)
		rest = after;

	const struct txn_chunk chunk = {shard->head, .is_last = !rest.left};
	size_t len = shard->unsent.left - rest.left;
	struct nt_message *message = txn_message(self, self->server, request->from, TXN_LOAD,
						 &chunk, sizeof(chunk), len);

	if (!message)
		return -EAGAIN;
	if (len)
		memcpy(message->data + sizeof(chunk), shard->unsent.next, len);
	nt_message_send(self, message);
	shard->unsent = rest;
	if (chunk.is_last && shard->memory)
		nt_memory_discard(shard->memory, shard->memory_bytes);
	return 0;
}

static int write_chunk(struct checkpointer *own, unsigned index, const struct nt_message *message)
{
	const struct txn_chunk *chunk = (const struct txn_chunk *)message->data;
	struct nt_log *draft = &own->drafts[index];
	char name[NT_DISK_NAME_BYTES];
	int err = chunk->is_first ? txn_file_create(draft, own->disk, name_of("draft", index, name),
						    &txn_checkpoint_kind, &chunk->head)
				  : 0;

	if (!err)
		err = txn_file_append(draft, chunk + 1, message->len - sizeof(*chunk));
	if (err || !chunk->is_last)
		return err;
	err = txn_file_seal(draft);
	if (!err)
		err = nt_log_rename(draft, name_of("checkpoint", index, name));
	nt_log_close(draft);
	own->checkpoints += !err;
	return err;
}

static int on_message(struct nt_actor *self, const struct nt_message *message)
{
	const struct txn_conf *conf = self->arg;
	struct checkpointer *own = self->state;
	unsigned index = message->from - conf->shards;

	if (!own->disk || message->from_server != self->server || index >= conf->shards)
		return 0;
	if (message->type == TXN_LOAD)
		return hand_back(self, message, &own->shards[index]);

	/* It leaves only when this handler has returned. */
	int err = nt_reply(self, message, NULL, 0);

	return err ? err : write_chunk(own, index, message);
}

static int64_t size_of(struct nt_disk *disk, const char *name)
{
	int file = disk->open_file(disk, name, false);

	if (file < 0)
		return file;

	int64_t size = disk->size(disk, file);

	disk->close_file(disk, file);
	return size;
}

static int read_checkpoint(struct nt_actor *self, struct nt_run *run, unsigned index)
{
	const struct txn_conf *conf = self->arg;
	struct checkpointer *own = self->state;
	struct shard *shard = &own->shards[index];
	char name[NT_DISK_NAME_BYTES];
	int64_t size = size_of(own->disk, name_of("checkpoint", index, name));

	shard->head.segment = TXN_FIRST_SEGMENT;
	if (size < 0)
		return size == -ENOENT ? 0 : (int)size;
	shard->memory_bytes = (size_t)size;
	if (!(shard->memory = nt_run_alloc(run, NT_MEMORY_SPARSE, shard->memory_bytes)))
		return -ENOMEM;

	struct txn_reading reading = {conf, false, shard->memory, shard->memory_bytes,
				      .part = conf->parts};
	int err = txn_file_read(own->drafts, own->disk, name, &txn_checkpoint_kind, &reading);

	nt_log_close(own->drafts);
	if (!err && reading.head.part != txn_part_at(conf, self->server, conf->shards + index))
		return txn_file_refuse(own->disk, name, "belongs to another participant");
	shard->head = reading.head;
	shard->unsent = (struct txn_items){shard->memory, reading.len};
	return err;
}

static void close_drafts(void *self)
{
	const struct nt_actor *actor = self;
	struct checkpointer *own = actor->state;

	for (unsigned index = 0; index < ((const struct txn_conf *)actor->arg)->shards; index++)
		nt_log_close(&own->drafts[index]);
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	const struct txn_conf *conf = self->arg;
	struct checkpointer *own = self->state;

	if (!self->server)
		return 0;

	int err = txn_disk_open(self, run, &own->disk);

	if (!err)
		err = nt_run_defer(run, close_drafts, self);
	for (unsigned index = 0; !err && index < conf->shards; index++)
		err = read_checkpoint(self, run, index);
	return err;
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	const struct checkpointer *own = self->state;

	if (self->server)
		nt_run_metric(run, "checkpoints", (double)own->checkpoints);
	return 0;
}

const struct nt_actor_def txn_checkpointer = {
	.name = "checkpointer",
	.side = NT_HOST,
	.state_bytes = sizeof(struct checkpointer),
	.init = init,
	.on_message = on_message,
	.report = report,
	.vital = true,
	.unhurried = true,
};

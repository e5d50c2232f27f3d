/* A client's part: adds a writer's chunks to its replica in order, and then passes each on. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "../replica.h"
#include "crew.h"
#include "hop.h"

#define CHUNK_INSTRUCTIONS 120 /* its checks, and its note in and out */

struct backup {
	struct replica replica;
	const struct chain *chain;
	const struct nt_region *own, *next; /* the last has no next */
	unsigned index;			    /* the writer's */
	struct hop before, soc, after;
	struct nt_queue *inflate;
	uint8_t *plain;
	struct note notes[MAX_SLOTS];
	bool arrived[MAX_SLOTS];
	uint64_t taken, acknowledged, wire_bytes;
	bool verified;
};

static bool is_possible(const struct backup *self, const struct note *note)
{
	const struct chain *chain = self->chain;

	return !self->verified && note->number - self->taken < chain->slots.count &&
	       !self->arrived[note->number % chain->slots.count] &&
	       note->plain_len <= chain->slots.bytes &&
	       (note->has_blocks ? note->stored_len <= chain->backup_slot_bytes
				 : note->stored_len == note->plain_len);
}

static int take_notes(struct backup *self, struct hop *hop)
{
	struct note note;
	int count = 0, got;

	for (; (got = hop_receive(hop, &note)) > 0; count++) {
		if (!is_possible(self, &note))
			return replica_damaged(&self->replica, "a chunk has an impossible note");
		self->notes[note.number % self->chain->slots.count] = note;
		self->arrived[note.number % self->chain->slots.count] = true;
	}
	return add_progress(count, got);
}

static int keep(struct backup *self, const uint8_t *data, uint32_t len)
{
	nt_work(self->replica.fabric, NT_WORK_HASH, len);
	if (self->replica.file)
		nt_work(self->replica.fabric, NT_WORK_COPY, len);
	return replica_append(&self->replica, data, len);
}

static int keep_block(struct backup *self, struct block_header header, const uint8_t *data)
{
	struct nt_op op = {NT_OP_INFLATE, header.stored_len, BLOCK_BYTES, data, .dst = self->plain};
	struct nt_op *done;

	if (header.stored_len == header.plain_len)
		return keep(self, data, header.plain_len);
	if (nt_queue_enqueue(self->inflate, &op))
		return replica_damaged(&self->replica, "a block has an impossible length");
	self->inflate->submit(self->inflate);
	if (!self->inflate->poll(self->inflate, &done, 1) || op.status ||
	    op.produced != header.plain_len)
		return replica_damaged(&self->replica, "a block does not inflate");
	return keep(self, self->plain, header.plain_len);
}

static int keep_blocks(struct backup *self, const uint8_t *data, uint32_t len)
{
	struct block_header header;
	int err = 0;

	for (size_t at = 0; !err && at < len; at += header.stored_len) {
		if (len - at < sizeof(header))
			return replica_damaged(&self->replica, "a block's header is cut short");
		memcpy(&header, data + at, sizeof(header));
		at += sizeof(header);
		if (header.stored_len > len - at)
			return replica_damaged(&self->replica, "a block has an impossible length");
		err = keep_block(self, header, data + at);
	}
	return err;
}

static int take_chunk(struct backup *self, const struct note *note)
{
	uint64_t offset = chain_offset(self->chain, self->index, note->number,
				       self->chain->backup_slot_bytes);
	const uint8_t *data = self->own->base + offset;
	int err;

	nt_work(self->replica.fabric, NT_WORK_INSTRUCTIONS, CHUNK_INSTRUCTIONS);
	if (note->plain_len == 0)
		err = replica_commit(&self->replica, &note->digest, sizeof(note->digest));
	else
		err = (note->has_blocks ? keep_blocks : keep)(self, data, note->stored_len);
	if (err)
		return err;
	self->verified = note->plain_len == 0;
	self->wire_bytes += note->stored_len;
	if (self->next && note->stored_len)
		hop_write(&self->after, data, note->stored_len, self->next, offset);
	if (self->next)
		hop_send(&self->after, note);
	return 1;
}

static int take_chunks(struct backup *self)
{
	uint64_t until_bytes = self->replica.bytes + CHAIN_BYTES_PER_STEP;
	int count = 0;

	while (count >= 0 && !self->verified && self->replica.bytes < until_bytes &&
	       line_room(&self->after.line) >= 2) {
		size_t slot = self->taken % self->chain->slots.count;

		if (!self->arrived[slot])
			break;
		self->arrived[slot] = false;
		self->taken++;
		count = add_progress(count, take_chunk(self, &self->notes[slot]));
	}
	return count;
}

static int step(void *arg)
{
	struct backup *self = arg;
	int progress = take_notes(self, &self->before);

	progress = add_progress(progress, take_notes(self, &self->soc));
	if (progress >= 0)
		progress = add_progress(progress, take_chunks(self));
	if (progress < 0)
		return progress;
	if (!self->next && self->acknowledged < self->taken) {
		self->acknowledged = self->taken;
		hop_send(&self->after, &(struct note){.number = self->taken});
	}
	progress = add_progress(progress, line_step(&self->after.line));
	return NT_MIN(progress, NT_BUSY);
}

static int report(struct nt_run *run, void *arg)
{
	const struct backup *self = arg;

	nt_run_metric(run, "bytes", (double)self->replica.bytes);
	nt_run_metric(run, "wire_bytes", (double)self->wire_bytes);
	nt_run_metric(run, "verified_replicas", self->verified);
	return 0;
}

static int open_replica(struct backup *self, struct nt_run *run)
{
	const char *output = nt_run_text(run, "output");
	char path[PATH_MAX];

	if (output && snprintf(path, sizeof(path), "%s.%u", output, run->index + 1) >= PATH_MAX)
		return nt_fail(run->error, -ENAMETOOLONG, "the output's path is too long");
	return replica_open(&self->replica, run, output ? path : NULL);
}

/* On the core, which can read the slots: they are not a device's memory. */
static int open_inflate(struct backup *self, struct nt_run *run)
{
	const struct nt_queue_conf conf = {.code = NT_OP_INFLATE, .site = NT_ON_CORE};

	self->plain = nt_run_alloc(run, NT_MEMORY_PLAIN, BLOCK_BYTES);
	return self->plain ? nt_run_queue(run, &conf, &self->inflate) : -ENOMEM;
}

static int open_hops(struct backup *self, struct nt_run *run)
{
	const struct chain *chain = self->chain;
	const struct hop_conf before = {HOP_CHAIN, self->index, run->index,
					run->index ? NT_CLIENT : NT_HOST, .accepts = true};
	const struct hop_conf soc = {HOP_FORWARDED, self->index, .peer = NT_SOC, .accepts = true};
	const struct hop_conf next = {HOP_CHAIN, self->index, run->index + 1, .peer = NT_CLIENT};
	const struct hop_conf host = {HOP_ANSWER, self->index, .peer = NT_HOST};
	int err = hop_open(&self->before, run, chain, before);

	if (!err && run->index == 0 && chain_uses_soc(chain))
		err = hop_open(&self->soc, run, chain, soc);
	return err ? err : hop_open(&self->after, run, chain, self->next ? next : host);
}

static int open_backup(struct backup *self, struct nt_run *run)
{
	int err = open_replica(self, run);

	if (!err)
		err = open_inflate(self, run);
	if (!err)
		err = open_hops(self, run);
	return err ? err : nt_run_on_finish(run, report, self);
}

int backups_prepare(struct nt_run *run, const struct chain *chain)
{
	struct backup *all = nt_run_alloc(run, NT_MEMORY_PLAIN, chain->writers * sizeof(*all));
	const struct nt_region *own, *next = NULL;
	int err = all ? chain_backup_region(run, chain, run->index, &own) : -ENOMEM;

	if (!err && run->index + 1 < chain->backups)
		err = chain_backup_region(run, chain, run->index + 1, &next);
	for (unsigned i = 0; !err && i < chain->writers; i++) {
		all[i].chain = chain;
		all[i].own = own;
		all[i].next = next;
		all[i].index = i;
		err = open_backup(&all[i], run);
	}
	return err ? err
		   : crew_start(run, &(struct crew_conf){step, all, sizeof(*all),
							 .count = chain->writers});
}

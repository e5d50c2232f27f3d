/* The soc's part: fetches a writer's chunks, may deflate them, and writes them to the first backup.
 */
#include "crew.h"
#include "hop.h"

#define CHUNK_INSTRUCTIONS 120 /* its checks, its read, and its note */
#define BLOCK_INSTRUCTIONS 100
#define CUT_BYTES_PER_STEP (4 * BLOCK_BYTES) /* a core may have to deflate them */

struct chunk {
	struct note note; /* `stored_len` grows as it is written */
	uint8_t *data;
	const struct line *fetcher;
	uint64_t ticket;
};

struct block {
	struct nt_op op;
	uint64_t ticket; /* of its last write */
};

/* With the header before the room, a deflated block is one write. */
struct block_buffer {
	struct block_header header;
	uint8_t room[BLOCK_ROOM_BYTES];
};

/* Chunks and blocks pass their stages in order, so each stage is one counter. */
struct forwarder {
	struct nt_fabric *fabric;
	const struct chain *chain;
	const struct nt_region *first_backup;
	unsigned index;
	struct hop host, backup;
	struct line dma;
	struct nt_accel *deflate;

	uint8_t *chunk_data;
	struct chunk chunks[MAX_SLOTS];
	uint64_t announced, cut, forwarded, reported;
	uint32_t cut_bytes, written_bytes; /* of the chunks being cut and forwarded */

	struct block_buffer *buffers;
	struct block blocks[MAX_BLOCKS];
	uint64_t blocks_made, blocks_written;
};

static struct chunk *chunk_at(struct forwarder *self, uint64_t count)
{
	return &self->chunks[count % self->chain->slots.count];
}

static bool is_fetched(struct forwarder *self, uint64_t count)
{
	const struct chunk *chunk = chunk_at(self, count);

	return count < self->announced && chunk->fetcher->finished >= chunk->ticket;
}

static int fetch(struct forwarder *self, const struct note *note)
{
	const struct chain *chain = self->chain;
	const struct slots *slots = &chain->slots;
	struct chunk *chunk = chunk_at(self, self->announced);
	struct line *fetcher = note->alternative == A1 ? &self->host.line : &self->dma;

	if (!note->plain_len || note->plain_len > slots->bytes || note->alternative > A2 ||
	    !fetcher->queue || self->announced - self->forwarded == slots->count)
		return nt_fail(&self->fabric->error, -EBADMSG, "the soc got a malformed note");
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, CHUNK_INSTRUCTIONS);
	chunk->note = *note;
	chunk->note.stored_len = 0;
	chunk->note.has_blocks = chain->compresses;
	chunk->data = self->chunk_data + chain_offset(chain, 0, self->announced++, slots->bytes);
	chunk->fetcher = fetcher;
	chunk->ticket = line_push(
		fetcher,
		&(struct nt_op){
			.code = note->alternative == A1 ? NT_OP_READ : NT_OP_DMA_READ,
			.len = note->plain_len,
			.dst = chunk->data,
			.region = slots->region,
			.offset = chain_offset(chain, self->index, note->number, slots->bytes)});
	return 1;
}

static int take_notes(struct forwarder *self)
{
	struct note note;
	int count = 0, got = 1;

	while (got > 0 && line_room(&self->host.line) && line_room(&self->dma)) {
		got = hop_receive(&self->host, &note);
		got = got > 0 ? fetch(self, &note) : got;
		count = add_progress(count, got);
	}
	return count;
}

/* Adds bytes to the chunk that is being forwarded. */
static uint64_t write_on(struct forwarder *self, const void *data, uint32_t len)
{
	struct note *note = &chunk_at(self, self->forwarded)->note;
	uint64_t slot = chain_offset(self->chain, self->index, note->number,
				     self->chain->backup_slot_bytes);

	note->stored_len += len;
	return hop_write(&self->backup, data, len, self->first_backup,
			 slot + note->stored_len - len);
}

static int forward_whole_chunks(struct forwarder *self)
{
	int count = 0;

	for (; is_fetched(self, self->forwarded) && line_room(&self->backup.line) >= 2; count++) {
		const struct chunk *chunk = chunk_at(self, self->forwarded);

		write_on(self, chunk->data, chunk->note.plain_len);
		hop_send(&self->backup, &chunk->note);
		self->forwarded++;
	}
	return count;
}

static int cut_blocks(struct forwarder *self)
{
	uint32_t bytes = 0;

	while (bytes < CUT_BYTES_PER_STEP && is_fetched(self, self->cut) &&
	       self->blocks_made - self->blocks_written < MAX_BLOCKS) {
		const struct chunk *chunk = chunk_at(self, self->cut);
		size_t index = self->blocks_made % MAX_BLOCKS;
		struct block *block = &self->blocks[index];

		if (self->backup.line.finished < block->ticket)
			break;
		block->op = block_op(chunk->data, chunk->note.plain_len, self->cut_bytes,
				     self->buffers[index].room);

		int err = nt_accel_start(self->deflate, &block->op);

		if (err == -EAGAIN)
			break;
		if (err)
			return nt_fail(&self->fabric->error, err, "cannot deflate a block");
		nt_work(self->fabric, NT_WORK_INSTRUCTIONS, BLOCK_INSTRUCTIONS);
		self->blocks_made++;
		bytes += block->op.len;
		self->cut_bytes = (self->cut_bytes + block->op.len) % chunk->note.plain_len;
		self->cut += self->cut_bytes == 0;
	}
	return bytes > 0;
}

static int forward_block(struct forwarder *self, struct block *block, struct block_buffer *buffer)
{
	const struct note *note = &chunk_at(self, self->forwarded)->note;
	struct block_header *header = &buffer->header;
	const uint8_t *data;
	int err = block_result(&self->fabric->error, &block->op, header, &data);

	if (err)
		return err;
	if (data == buffer->room) {
		block->ticket = write_on(self, buffer, sizeof(*header) + header->stored_len);
	} else {
		write_on(self, header, sizeof(*header));
		block->ticket = write_on(self, data, header->stored_len);
	}
	self->blocks_written++;
	self->written_bytes = (self->written_bytes + header->plain_len) % note->plain_len;
	if (self->written_bytes == 0) {
		hop_send(&self->backup, note);
		self->forwarded++;
	}
	return 1;
}

static int forward_deflated_chunks(struct forwarder *self)
{
	int count = cut_blocks(self);

	count = add_progress(count, nt_accel_step(self->deflate));
	while (count >= 0 && self->blocks_written < self->blocks_made &&
	       line_room(&self->backup.line) >= 3) {
		size_t index = self->blocks_written % MAX_BLOCKS;

		if (self->blocks[index].op.busy)
			break;
		count = add_progress(
			count, forward_block(self, &self->blocks[index], &self->buffers[index]));
	}
	return count;
}

static void ask_for_more(struct forwarder *self)
{
	while (self->reported < self->forwarded && line_room(&self->host.line))
		hop_send(&self->host, &(struct note){.number = ++self->reported});
}

static int step(void *arg)
{
	struct forwarder *self = arg;
	int progress = take_notes(self);

	progress = add_progress(progress, line_step(&self->host.line));
	progress = add_progress(progress, line_step(&self->dma));
	if (progress < 0)
		return progress;
	progress = add_progress(progress, self->deflate ? forward_deflated_chunks(self)
							: forward_whole_chunks(self));
	progress = add_progress(progress, line_step(&self->backup.line));
	if (self->chain->mix.is_greedy)
		ask_for_more(self);
	return NT_MIN(progress, NT_BUSY);
}

/* Not an accelerator, which would fall back on RDMA, and so turn A2 into A1. */
static int open_dma(struct forwarder *self, struct nt_run *run)
{
	int err = nt_run_queue(run, &(struct nt_queue_conf){.code = NT_OP_DMA_READ},
			       &self->dma.queue);

	self->dma.fabric = run->fabric;
	if (!err && !nt_queue_reaches(self->dma.queue, self->chain->slots.region))
		err = -ENODEV;
	if (err != -ENODEV)
		return err;
	nt_error_clear(run->error);
	return nt_fail(run->error, err,
		       "A2 needs a DMA engine that reaches the host's memory, and none is free");
}

static int open_forwarder(struct forwarder *self, struct nt_run *run)
{
	const struct chain *chain = self->chain;

	self->fabric = run->fabric;
	self->chunk_data = nt_run_alloc(run, NT_MEMORY_DEVICE,
					(size_t)chain->slots.count * chain->slots.bytes);
	if (chain->compresses)
		self->buffers =
			nt_run_alloc(run, NT_MEMORY_DEVICE, MAX_BLOCKS * sizeof(*self->buffers));
	if (!self->chunk_data || (chain->compresses && !self->buffers))
		return -ENOMEM;

	int err = chain->mix.shares[A2] > 0 ? open_dma(self, run) : 0;

	if (!err && chain->compresses)
		err = nt_run_accel(run, &(struct nt_queue_conf){.code = NT_OP_DEFLATE},
				   &self->deflate);
	if (!err)
		err = hop_open(&self->host, run, chain,
			       (struct hop_conf){HOP_OFFLOAD, self->index, .peer = NT_HOST,
						 .accepts = true});
	if (!err)
		err = hop_open(&self->backup, run, chain,
			       (struct hop_conf){HOP_FORWARDED, self->index, .peer = NT_CLIENT});
	return err;
}

int forwarders_prepare(struct nt_run *run, const struct chain *chain)
{
	struct forwarder *all = nt_run_alloc(run, NT_MEMORY_PLAIN, chain->writers * sizeof(*all));
	const struct nt_region *first_backup;
	int err = all ? chain_backup_region(run, chain, 0, &first_backup) : -ENOMEM;

	for (unsigned i = 0; !err && i < chain->writers; i++) {
		all[i].chain = chain;
		all[i].first_backup = first_backup;
		all[i].index = i;
		err = open_forwarder(&all[i], run);
	}
	return err ? err
		   : crew_start(run, &(struct crew_conf){step, all, sizeof(*all),
							 .count = chain->writers});
}

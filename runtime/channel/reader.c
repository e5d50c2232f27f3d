/* The receiving end of a channel. */
#include <string.h>

#include "ring.h"

/*
 * The soc looks for a frame by fetching at least this much, which holds a short frame whole. It
 * fetches more while frames fill what it fetched, or each would cost a round trip of its own.
 */
#define MIN_FETCH_BYTES 256

/* A frame that has its sequence number but fails its checksum for this long is not in transit. */
#define CORRUPT_AFTER_NS (5 * NT_S)

static const struct frame *next_frame(const struct nt_channel *channel)
{
	const struct reader *reader = &channel->reader;

	return (const struct frame *)(reader->at.ring + nt_ring_index(channel, reader->position));
}

static bool is_current(const struct nt_channel *channel, const struct frame *frame)
{
	/* Pairs with the release in nt_channel_flush(). */
	return __atomic_load_n(&frame->sequence, __ATOMIC_ACQUIRE) ==
	       channel->conf.nonce + channel->reader.position;
}

static bool fits(const struct nt_channel *channel, uint32_t body_bytes)
{
	return body_bytes <= channel->conf.ring_bytes / 4 - sizeof(struct frame);
}

static __attribute__((cold)) int corrupt(struct nt_channel *channel)
{
	return nt_fail(&channel->fabric->error, -EBADMSG,
		       "the host-soc channel is corrupt at byte %llu",
		       (unsigned long long)channel->reader.position);
}

static int verify(struct nt_channel *channel, const struct frame *frame)
{
	struct reader *reader = &channel->reader;

	if (!is_current(channel, frame))
		return -EAGAIN;

	uint32_t body_bytes = __atomic_load_n(&frame->body_bytes, __ATOMIC_RELAXED);

	if (fits(channel, body_bytes) &&
	    frame->checksum == nt_frame_checksum(frame->body, body_bytes, frame->sequence)) {
		nt_work(channel->fabric, NT_WORK_INSTRUCTIONS, FRAME_INSTRUCTIONS);
		nt_work(channel->fabric, NT_WORK_HASH, body_bytes);
		reader->frame = frame;
		reader->body_bytes = body_bytes;
		reader->done.cursor = 0;
		reader->suspect_since_ns = 0;
		return 0;
	}

	uint64_t now_ns = nt_now_ns(channel->fabric);

	if (!reader->suspect_since_ns)
		reader->suspect_since_ns = now_ns;
	return now_ns > reader->suspect_since_ns + CORRUPT_AFTER_NS ? corrupt(channel) : -EAGAIN;
}

/* The next frame's length, or 0 if the soc's copy shows none. */
static uint32_t fetched_frame_bytes(const struct nt_channel *channel, const struct frame *frame)
{
	bool is_there = channel->reader.fetched_bytes >= sizeof(*frame) &&
			is_current(channel, frame) && fits(channel, frame->body_bytes);

	return is_there ? nt_frame_bytes(frame->body_bytes) : 0;
}

/* From the end of what the copy has: the rest of that frame, and what may follow it. */
static int start_fetch(struct nt_channel *channel, uint32_t frame_bytes)
{
	struct reader *reader = &channel->reader;
	uint32_t index = (uint32_t)nt_ring_index(channel, reader->position);
	uint32_t have = reader->fetched_bytes, missing = frame_bytes - have;
	uint64_t most = NT_MIN(channel->conf.tuning->chunk_bytes[NT_OP_DMA_READ],
			       channel->conf.ring_bytes / 4);

	reader->ahead_bytes = (uint32_t)NT_MIN(reader->ahead_bytes, most);

	uint32_t ahead = NT_MAX(reader->ahead_bytes, frame_bytes ? 0 : MIN_FETCH_BYTES);
	uint32_t to_end = channel->conf.ring_bytes - NT_MIN(index + have, channel->conf.ring_bytes);
	uint32_t len = (uint32_t)NT_MAX(missing, NT_MIN(NT_MIN(missing + ahead, most), to_end));

	nt_channel_aim(channel, &reader->fetch, NT_OP_DMA_READ,
		       reader->at.ring_offset + index + have, len);

	int err = nt_accel_start(channel->conf.dma, &reader->fetch);

	reader->fetched_bytes += err ? 0 : len;
	reader->refusals = nt_accel_stats(channel->conf.dma)->refusals;
	return err;
}

/* Looks at an empty ring never end, so they would keep a shallow queue from its other users. */
static bool gives_way(struct nt_channel *channel)
{
	uint64_t before = channel->reader.refusals;

	channel->reader.refusals = nt_accel_stats(channel->conf.dma)->refusals;
	return channel->reader.refusals != before;
}

/* Brings the next frame into the soc's copy, and verifies it. */
static int fetch(struct nt_channel *channel, const struct frame *frame)
{
	struct reader *reader = &channel->reader;

	for (bool has_looked = false; !reader->fetch.busy && !reader->fetch.status;
	     has_looked = true) {
		uint32_t frame_bytes = fetched_frame_bytes(channel, frame);
		int err = reader->fetched_bytes >= NT_MAX(frame_bytes, sizeof(*frame))
				  ? verify(channel, frame)
				  : -ENODATA;

		if (err != -EAGAIN && err != -ENODATA)
			return err;
		/* Frames that filled a whole fetch may be the start of a backlog. */
		if (err == -ENODATA && reader->is_past_first)
			reader->ahead_bytes = NT_MAX(2 * reader->ahead_bytes, 2 * MIN_FETCH_BYTES);
		if (err == -EAGAIN) {
			reader->ahead_bytes /= 2;
			frame_bytes = 0;
		}
		reader->is_past_first = false;
		reader->fetched_bytes = frame_bytes ? reader->fetched_bytes : 0;
		if ((!frame_bytes && (has_looked || gives_way(channel))) ||
		    start_fetch(channel, frame_bytes))
			break;
	}
	return -EAGAIN;
}

/* False if it is not sound. */
static inline bool read_record(const uint8_t *at, uint32_t left, const struct progress *before,
			       struct nt_fragment *out)
{
	const struct record *record = (const struct record *)at;

	if (left < sizeof(*record))
		return false;

	uint32_t len = record->len, total = record->total;

	out->data = record->data;
	out->len = len;
	out->offset = before->offset;
	out->total = total;
	return len <= left - sizeof(*record) && (!before->offset || total == before->total) &&
	       len <= total - before->offset;
}

static inline void pass(struct progress *at, uint32_t len, uint32_t total)
{
	at->offset = at->offset + len == total ? 0 : at->offset + len;
	at->total = total;
	at->cursor += nt_record_bytes(len);
}

static int find_frame(struct nt_channel *channel)
{
	if (channel->reader.frame)
		return 0;
	return channel->conf.dma ? fetch(channel, next_frame(channel))
				 : verify(channel, next_frame(channel));
}

static void end_records(struct nt_channel *channel, unsigned count)
{
	struct reader *reader = &channel->reader;

	if (reader->done.cursor >= reader->body_bytes) {
		uint32_t bytes = nt_frame_bytes(reader->body_bytes);

		reader->position += bytes;
		/* What was fetched ends with the ring, or with the frame that runs past it. */
		reader->fetched_bytes -= NT_MIN(bytes, reader->fetched_bytes);
		reader->is_past_first = true;
		reader->frame = NULL;
	}
	nt_work(channel->fabric, NT_WORK_INSTRUCTIONS, (uint64_t)count * RECORD_INSTRUCTIONS);
}

int nt_channel_peek(struct nt_channel *channel, struct nt_fragment *out)
{
	struct reader *reader = &channel->reader;
	int err = find_frame(channel);

	if (err)
		return err;
	if (!read_record(reader->frame->body + reader->done.cursor,
			 reader->body_bytes - reader->done.cursor, &reader->done, out))
		return corrupt(channel);
	reader->shown_len = out->len;
	reader->shown_total = out->total;
	return 0;
}

void nt_channel_consume(struct nt_channel *channel)
{
	pass(&channel->reader.done, channel->reader.shown_len, channel->reader.shown_total);
	end_records(channel, 1);
}

/* Whole messages as long as the last. Their places do not wait for each other's lengths. */
static inline unsigned read_alike(const uint8_t *body, uint32_t body_bytes, struct progress *done,
				  struct nt_fragment *out, unsigned max)
{
	const struct record alike = {done->total, done->total};
	const uint8_t *at = body + done->cursor;
	uint32_t stride = nt_record_bytes(alike.len);
	unsigned count = 0;

	max = NT_MIN(max, (body_bytes - NT_MIN(done->cursor, body_bytes)) / stride);
	for (; count < max && memcmp(at, &alike, sizeof(alike)) == 0; at += stride)
		out[count++] = (struct nt_fragment){at + sizeof(alike), alike.len, 0, alike.len};
	done->cursor += count * stride;
	return count;
}

int nt_channel_receive_burst(struct nt_channel *channel, struct nt_fragment *out, unsigned max)
{
	struct reader *reader = &channel->reader;
	int err = max ? find_frame(channel) : -EAGAIN;

	if (err)
		return err;

	const uint8_t *body = reader->frame->body;
	uint32_t body_bytes = reader->body_bytes;
	struct progress done = reader->done;
	unsigned count = 0;

	do {
		if (!read_record(body + done.cursor, body_bytes - done.cursor, &done, &out[count]))
			return corrupt(channel);
		pass(&done, out[count].len, out[count].total);
		if (out[count++].len == done.total)
			count += read_alike(body, body_bytes, &done, out + count, max - count);
	} while (count < max && done.cursor < body_bytes);
	reader->done = done;
	end_records(channel, count);
	return (int)count;
}

static void publish_head(struct nt_channel *channel)
{
	struct reader *reader = &channel->reader;

	__atomic_store_n(&reader->at.head->position, reader->position, __ATOMIC_RELAXED);
	/* Pairs with the acquire in accept_head(). */
	__atomic_store_n(&reader->at.head->check, nt_head_check(channel, reader->position),
			 __ATOMIC_RELEASE);
	if (channel->conf.dma) {
		nt_channel_aim(channel, &reader->at.head_op, NT_OP_DMA_WRITE,
			       reader->at.head_offset, sizeof(struct head));
		if (nt_accel_start(channel->conf.dma, &reader->at.head_op))
			return;
	}
	reader->published = reader->position;
	channel->stats.head_updates++;
}

int nt_reader_step(struct nt_channel *channel)
{
	struct reader *reader = &channel->reader;
	const struct nt_op *head_op = &reader->at.head_op;

	if (!reader->fetch.busy && reader->fetch.status)
		return reader->fetch.status;
	if (head_op->busy)
		return 0;
	if (head_op->status)
		return head_op->status;
	if (reader->position - reader->published >= channel->conf.ring_bytes / 2)
		publish_head(channel);
	return 0;
}

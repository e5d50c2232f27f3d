/* The sending end of a channel. */
#include <string.h>

#include "ring.h"

static void accept_head(struct nt_channel *channel)
{
	struct writer *writer = &channel->writer;
	/* Pairs with the release in publish_head(): the reader is done with all before it. */
	uint64_t check = __atomic_load_n(&writer->at.head->check, __ATOMIC_ACQUIRE);
	uint64_t position = __atomic_load_n(&writer->at.head->position, __ATOMIC_RELAXED);

	if (check == nt_head_check(channel, position) && position > writer->peer_head &&
	    position <= writer->tail)
		writer->peer_head = position;
}

static void refresh_head(struct nt_channel *channel)
{
	struct nt_op *op = &channel->writer.at.head_op;

	if (op->busy || op->status)
		return;
	accept_head(channel);
	if (!channel->conf.dma)
		return;
	nt_channel_aim(channel, op, NT_OP_DMA_READ, channel->writer.at.head_offset,
		       sizeof(struct head));
	if (nt_accel_start(channel->conf.dma, op) == 0 && !op->busy)
		accept_head(channel);
}

/*
 * A DMA that has not completed keeps its bytes, even if the reader is past them: its last bytes
 * may have matched the lap before, and would land on the next.
 */
static bool has_room(const struct nt_channel *channel)
{
	const struct writer *writer = &channel->writer;
	uint64_t head = writer->peer_head;

	if (writer->writes_retired < writer->writes_made)
		head = NT_MIN(head, writer->write_positions[writer->writes_retired % MAX_WRITES]);
	return writer->writes_made - writer->writes_retired < MAX_WRITES &&
	       writer->tail + writer->max_frame_bytes - head <= channel->conf.ring_bytes;
}

static bool open_frame(struct nt_channel *channel)
{
	struct writer *writer = &channel->writer;

	if (!has_room(channel)) {
		refresh_head(channel);
		if (!has_room(channel))
			return false;
	}
	writer->frame = (struct frame *)(writer->at.ring + nt_ring_index(channel, writer->tail));
	writer->body_bytes = 0;
	writer->frame_messages = 0;
	return true;
}

int nt_writer_step(struct nt_channel *channel)
{
	struct writer *writer = &channel->writer;

	while (writer->writes_started < writer->writes_made &&
	       !nt_accel_start(channel->conf.dma,
			       &writer->writes[writer->writes_started % MAX_WRITES]))
		writer->writes_started++;
	for (; writer->writes_retired < writer->writes_started; writer->writes_retired++) {
		const struct nt_op *op = &writer->writes[writer->writes_retired % MAX_WRITES];

		if (op->busy)
			break;
		if (op->status)
			return op->status;
	}
	return writer->at.head_op.busy ? 0 : writer->at.head_op.status;
}

static void queue_write(struct nt_channel *channel, uint32_t len)
{
	struct writer *writer = &channel->writer;
	unsigned slot = writer->writes_made++ % MAX_WRITES;

	writer->write_positions[slot] = writer->tail;
	nt_channel_aim(channel, &writer->writes[slot], NT_OP_DMA_WRITE,
		       writer->at.ring_offset + nt_ring_index(channel, writer->tail), len);
	/* A failure stays in its operation, and the channel's next step reports it. */
	nt_writer_step(channel);
}

void nt_channel_flush(struct nt_channel *channel)
{
	struct writer *writer = &channel->writer;
	struct frame *frame = writer->frame;
	uint64_t sequence = channel->conf.nonce + writer->tail;

	if (!frame)
		return;
	nt_work(channel->fabric, NT_WORK_INSTRUCTIONS, FRAME_INSTRUCTIONS);
	nt_work(channel->fabric, NT_WORK_HASH, writer->body_bytes);
	frame->body_bytes = writer->body_bytes;
	frame->checksum = nt_frame_checksum(frame->body, writer->body_bytes, sequence);
	/* Pairs with the acquire in is_current(). DMA gives no such order, hence the checksum. */
	__atomic_store_n(&frame->sequence, sequence, __ATOMIC_RELEASE);
	if (channel->conf.dma)
		queue_write(channel, nt_frame_bytes(writer->body_bytes));
	writer->tail += nt_frame_bytes(writer->body_bytes);
	writer->frame = NULL;
	channel->stats.frames_sent++;
}

static uint32_t room_bytes(const struct writer *writer, uint32_t body_bytes)
{
	uint32_t used = (uint32_t)(sizeof(struct frame) + sizeof(struct record)) + body_bytes;

	return writer->max_frame_bytes > used ? writer->max_frame_bytes - used : 0;
}

static void append(struct writer *writer, const uint8_t *data, uint32_t len, uint32_t total)
{
	struct record *record = (struct record *)(writer->frame->body + writer->body_bytes);

	record->len = len;
	record->total = total;
	memcpy(record->data, data, len);
	writer->body_bytes += nt_record_bytes(len);
}

int nt_channel_send(struct nt_channel *channel, const void *data, uint32_t len)
{
	struct writer *writer = &channel->writer;

	do {
		uint32_t left = len - writer->message_offset;

		/* A message that needs more than this frame has left starts the next. */
		if (writer->frame && room_bytes(writer, writer->body_bytes) < NT_MAX(left, 1))
			nt_channel_flush(channel);
		if (!writer->frame && !open_frame(channel))
			return -EAGAIN;

		uint32_t part = NT_MIN(left, room_bytes(writer, writer->body_bytes));

		nt_work(channel->fabric, NT_WORK_INSTRUCTIONS, RECORD_INSTRUCTIONS);
		nt_work(channel->fabric, NT_WORK_COPY, part);
		append(writer, (const uint8_t *)data + writer->message_offset, part, len);
		writer->message_offset += part;
	} while (writer->message_offset < len);
	writer->message_offset = 0;
	channel->stats.messages_sent++;
	if (++writer->frame_messages >= channel->conf.tuning->channel_batch)
		nt_channel_flush(channel);
	return 0;
}

/* As many as the open frame takes whole before its batch is full. */
static unsigned append_some(struct nt_channel *channel, const uint8_t *data, uint32_t len,
			    unsigned count)
{
	struct writer *writer = &channel->writer;
	uint32_t stride = nt_record_bytes(len);
	uint32_t room =
		writer->max_frame_bytes - (uint32_t)sizeof(struct frame) - writer->body_bytes;
	uint8_t *at = writer->frame->body + writer->body_bytes;

	count = (unsigned)NT_MIN(NT_MIN(count, room / stride),
				 channel->conf.tuning->channel_batch - writer->frame_messages);
	for (unsigned i = 0; i < count; i++, at += stride, data += len) {
		*(struct record *)at = (struct record){len, len};
		memcpy(at + sizeof(struct record), data, len);
	}
	nt_work(channel->fabric, NT_WORK_INSTRUCTIONS, (uint64_t)count * RECORD_INSTRUCTIONS);
	nt_work(channel->fabric, NT_WORK_COPY, (uint64_t)count * len);
	writer->body_bytes += count * stride;
	channel->stats.messages_sent += count;
	if ((writer->frame_messages += count) >= channel->conf.tuning->channel_batch)
		nt_channel_flush(channel);
	return count;
}

unsigned nt_channel_send_burst(struct nt_channel *channel, const void *data, uint32_t len,
			       unsigned count)
{
	const uint8_t *first = data;
	unsigned sent = 0;

	/* A single send opens each frame, and splits what is too long for one. */
	while (sent < count && !nt_channel_send(channel, first + (size_t)sent * len, len))
		if (++sent < count && channel->writer.frame &&
		    len < channel->writer.max_frame_bytes)
			sent += append_some(channel, first + (size_t)sent * len, len, count - sent);
	return sent;
}

/* What a soc could send its host: frames with good checksums, messages, and a migration's notes. */
#include <nictune/object.h>

#include "actors/credit.h"
#include "actors/migration.h"
#include "channel/ring.h"
#include "fuzz.h"

#define RING_BYTES 1024
#define STEPS_PER_MESSAGE 4

static void read_fragments(struct nt_channel *channel, unsigned burst)
{
	struct nt_fragment all[UINT8_MAX];
	int count;

	while ((count = burst ? nt_channel_receive_burst(channel, all, burst)
			      : nt_channel_peek(channel, all) == 0) > 0) {
		const uint8_t *end = channel->reader.at.ring + RING_BYTES + RING_BYTES / 4;

		for (const struct nt_fragment *one = all; one < all + count; one++)
			CHECK(one->data + one->len <= end &&
			      (uint64_t)one->offset + one->len <= one->total);
		if (!burst)
			nt_channel_consume(channel);
	}
}

/* Three whole messages, and one in two parts. */
static void write_frame(struct nt_channel *channel, struct input *input)
{
	static const uint32_t sample[] = {8, 8, 0, 0, 8, 8, 0, 0, 8, 8,
					  0, 0, 3, 4, 0, 0, 1, 4, 0, 0};
	const struct reader *reader = &channel->reader;
	struct frame *frame =
		(struct frame *)(reader->at.ring + nt_ring_index(channel, reader->position));

	memcpy(frame->body, sample, sizeof(sample));
	frame->body_bytes = (uint32_t)take_edits(input, frame->body, sizeof(sample),
						 RING_BYTES / 4 - sizeof(*frame));
	frame->sequence = channel->conf.nonce + reader->position;
	frame->checksum = nt_frame_checksum(frame->body, frame->body_bytes, frame->sequence);
	take_edits(input, (uint8_t *)frame, sizeof(*frame), sizeof(*frame));
}

static void fuzz_frames(struct input *input)
{
	struct nt_region region = {.len = nt_channel_region_bytes(RING_BYTES)};
	struct nt_channel *channel;
	struct nt_tuning tuning;

	region.base = calloc(1, region.len);
	nt_tuning_defaults(&tuning);
	CHECK(nt_channel_open(fabric,
			      &(struct nt_channel_conf){RING_BYTES, 1, &tuning, &region, NULL},
			      &channel) == 0);
	while (input->left && !fabric->error.set) {
		struct head *head = channel->writer.at.head;

		write_frame(channel, input);
		read_fragments(channel, (unsigned)take_number(input, 1));
		head->position = take_number(input, 2);
		head->check = nt_head_check(channel, head->position);
		nt_channel_send(channel, input->at, (uint32_t)NT_MIN(input->left, 100));
		nt_channel_flush(channel);
		nt_channel_step(channel);
	}
	nt_channel_close(channel);
	free(region.base);
}

static struct nt_channel *channels[2]; /* for messages, and for notes */
static struct nt_accel *dma;

static int echo(struct nt_actor *self, const struct nt_message *message)
{
	touch(message->data, message->len);
	return message->from == self->id ? 0 : nt_reply(self, message, message->data, message->len);
}

static int take_object(struct nt_actor *self, const struct nt_message *message, nt_object object)
{
	touch(nt_object_read(self, object), (size_t)nt_object_len(self, object));
	return nt_object_free(self, object);
}

static int prepare_host(struct nt_run *run)
{
	static const struct nt_actor_def defs[] = {
		{"stays", NT_HOST, .object_bytes = 4096, .on_message = echo,
		 .on_object = take_object, .vital = true},
		{"comes", NT_SOC, 8192, .on_message = echo, .movable = true, .vital = true},
		{"goes", NT_HOST, 64, .on_message = echo, .movable = true, .vital = true},
	};

	return nt_actors_prepare(run, defs, NT_COUNT(defs));
}

static int prepare_soc(struct nt_run *run)
{
	int err = nt_run_channel(run, 0, &channels[0], &dma);

	return err ? err : nt_run_channel_beside(run, 0, dma, &channels[1]);
}

static size_t make_sample(unsigned choice, uint8_t *out)
{
	unsigned type = choice >> 1 & 15, actor = choice >> 5 & 3;

	if (choice & 1) {
		struct note *note = (struct note *)out;

		*note = (struct note){type, actor, .serial = 1 + (choice >> 7)};
		memcpy(note->runs, &(struct run){0, 1}, sizeof(struct run));
		return NOTE_HEADER_BYTES +
		       (type == NOTE_PAGES) * (sizeof(struct run) + HEAP_PAGE_BYTES);
	}
	*(struct nt_message *)out =
		(struct nt_message){(uint16_t)actor, 1, sizeof(struct grant), .kind = type % 4};
	return sizeof(struct nt_message) + sizeof(struct grant);
}

static int step_both(struct nt_run_state *host)
{
	virtual_ns += 5 * NT_MS;
	for (size_t i = 0; i < NT_COUNT(channels); i++) {
		nt_channel_flush(channels[i]);
		CHECK(nt_channel_step(channels[i]) >= 0 && nt_accel_step(dma) >= 0);
	}
	return step_side(host);
}

static void fuzz_bridge(struct input *input)
{
	static uint64_t message[sizeof(struct note) / 4];
	const char *task = "{\"threads\": 1, \"settings\": {"
			   "\"dma_min_bytes.soc-host.dma_read\": null,"
			   "\"dma_min_bytes.soc-host.dma_write\": null}}";
	struct nt_run_state *host = prepare_side(NT_HOST, task, prepare_host);
	struct nt_run_state *soc = prepare_side(NT_SOC, task, prepare_soc);
	int progress = 0;

	while (input->left && progress >= 0) {
		unsigned choice = (unsigned)take_number(input, 1);
		uint8_t *bytes = memset(message, 0, sizeof(message));
		size_t len = take_edits(input, bytes, make_sample(choice, bytes), sizeof(message));

		if (nt_channel_send(channels[choice & 1], message, (uint32_t)len))
			break;
		for (int i = 0; progress >= 0 && i < STEPS_PER_MESSAGE; i++)
			progress = step_both(host);
	}
	CHECK(progress >= 0 || progress == -EBADMSG);
	release_side(soc);
	release_side(host);
}

void fuzz_begin(void)
{
}

void fuzz_one(struct input *input)
{
	(take_number(input, 1) % 2 ? fuzz_bridge : fuzz_frames)(input);
}

/* Both ends of a channel, stepped in one thread. */
#include <stdlib.h>

#include "support.h"

#define RING_BYTES 4096
#define MAX_BURST 40
#define MAX_MESSAGE_BYTES (3 * RING_BYTES)

/* Message n has a length and bytes that follow from n, so the receiver can check each. */
struct end {
	struct nt_channel *channel;
	uint32_t sent, received;
};

static struct {
	struct nt_tuning tuning;
	struct nt_region region;
	struct nt_accel *dma;
	struct end host, soc;
	uint32_t min_len, max_len;
} pair;

static void open_pair(uint64_t dma_min_bytes, uint32_t min_len, uint32_t max_len)
{
	size_t len = nt_channel_region_bytes(RING_BYTES);

	memset(&pair, 0, sizeof(pair));
	pair.min_len = min_len;
	pair.max_len = max_len;
	pair.region = (struct nt_region){nt_memory_alloc(fabric, NT_MEMORY_PLAIN, len), .len = len};
	nt_tuning_defaults(&pair.tuning);
	pair.tuning.device_min_bytes[NT_OP_DMA_READ] = dma_min_bytes;
	pair.tuning.device_min_bytes[NT_OP_DMA_WRITE] = dma_min_bytes;
	nt_accel_open(fabric, &pair.tuning, &(struct nt_queue_conf){.code = NT_OP_DMA_READ},
		      &pair.dma);

	struct nt_channel_conf conf = {RING_BYTES, 0xfeed, &pair.tuning, &pair.region, NULL};

	assert_int_equal(nt_channel_open(fabric, &conf, &pair.host.channel), 0);
	conf.dma = pair.dma;
	assert_int_equal(nt_channel_open(fabric, &conf, &pair.soc.channel), 0);
}

static void close_pair(void)
{
	nt_accel_close(pair.dma);
	nt_channel_close(pair.host.channel);
	nt_channel_close(pair.soc.channel);
	nt_memory_free(fabric, NT_MEMORY_PLAIN, pair.region.base, pair.region.len);
}

static uint32_t make_message(uint32_t number, uint8_t *data)
{
	struct nt_rng rng = {number};
	uint32_t len = pair.min_len + (uint32_t)nt_rng_below(&rng, pair.max_len - pair.min_len + 1);

	nt_fill_pattern(data, len, number);
	return len;
}

static bool send_one(struct end *end)
{
	uint8_t data[MAX_MESSAGE_BYTES];
	bool sent = nt_channel_send(end->channel, data, make_message(end->sent, data)) == 0;

	end->sent += sent;
	return sent;
}

/* Of messages that are all as long. */
static void send_burst(struct end *end, unsigned count)
{
	static uint8_t data[MAX_BURST * MAX_MESSAGE_BYTES];

	for (unsigned i = 0; i < count; i++)
		make_message(end->sent + i, data + (size_t)i * pair.max_len);
	end->sent += nt_channel_send_burst(end->channel, data, pair.max_len, count);
}

static void check_fragment(struct end *end, const struct nt_fragment *fragment)
{
	uint8_t data[MAX_MESSAGE_BYTES];

	assert_int_equal(fragment->total, make_message(end->received, data));
	assert_true(memcmp(fragment->data, data + fragment->offset, fragment->len) == 0);
	end->received += fragment->offset + fragment->len == fragment->total;
}

static int receive_fragment(struct end *end)
{
	struct nt_fragment fragment;
	int err = nt_channel_peek(end->channel, &fragment);

	if (err)
		return err;
	check_fragment(end, &fragment);
	nt_channel_consume(end->channel);
	return 0;
}

static int receive_burst(struct end *end, unsigned max)
{
	struct nt_fragment all[MAX_BURST];
	int count = nt_channel_receive_burst(end->channel, all, max);

	assert_true(count <= (int)max);
	for (int i = 0; i < count; i++)
		check_fragment(end, &all[i]);
	return count;
}

static void step(struct end *end)
{
	if (end == &pair.soc)
		assert_true(nt_accel_step(pair.dma) >= 0);
	assert_int_equal(nt_channel_step(end->channel), 0);
}

/* Random turns of sending, flushing, receiving and stepping, until `count` have gone each way. */
static void exchange(uint32_t count, uint64_t seed)
{
	uint64_t deadline_ns = nt_now_ns(fabric) + 120 * NT_S;
	struct nt_rng rng = {seed};

	while (pair.host.received < count || pair.soc.received < count) {
		struct end *end = nt_rng_below(&rng, 2) ? &pair.host : &pair.soc;
		uint64_t turn = nt_rng_below(&rng, 8);
		unsigned burst = (unsigned)nt_rng_below(&rng, MAX_BURST + 1);

		if (turn == 0 && pair.min_len == pair.max_len)
			send_burst(end, NT_MIN(burst, count - NT_MIN(end->sent, count)));
		else if (turn == 4)
			assert_int_not_equal(receive_burst(end, burst), -EBADMSG);
		else if (turn < 3 && end->sent < count)
			send_one(end);
		else if (turn == 3)
			nt_channel_flush(end->channel);
		else if (turn < 7)
			assert_int_not_equal(receive_fragment(end), -EBADMSG);
		else
			step(end);
		assert_true(nt_now_ns(fabric) < deadline_ns);
	}
	assert_int_equal(receive_fragment(&pair.host), -EAGAIN);
}

static const uint64_t dma_thresholds[] = {NT_NEVER, 0, 512};

static void messages_of_any_length_arrive_whole_and_in_order(void **state)
{
	for (uint64_t seed = 0; seed < 6; seed++) {
		open_pair(dma_thresholds[seed % 3], 0, seed < 3 ? 100 : MAX_MESSAGE_BYTES);
		exchange(seed < 3 ? 2000 : 100, seed);
		close_pair();
	}
}

static void bursts_of_one_length_mix_with_single_messages(void **state)
{
	static const uint32_t lens[] = {0, 1, 13, 64, 496, 1000, 1001, 3000};

	for (size_t i = 0; i < NT_COUNT(lens); i++) {
		open_pair(dma_thresholds[i % 3], lens[i], lens[i]);
		exchange(300, i);
		close_pair();
	}
}

static void a_message_longer_than_half_the_ring_gets_through(void **state)
{
	for (size_t i = 0; i < NT_COUNT(dma_thresholds); i++) {
		open_pair(dma_thresholds[i], RING_BYTES / 2 + 1, RING_BYTES);
		exchange(50, i);
		close_pair();
	}
}

static void both_rings_full_at_once_drain(void **state)
{
	for (size_t i = 0; i < NT_COUNT(dma_thresholds); i++) {
		open_pair(dma_thresholds[i], 1, 300);
		for (uint32_t round = 1; round <= 5; round++) {
			for (int attempt = 0; attempt < 200; attempt++) {
				send_one(&pair.host);
				send_one(&pair.soc);
				step(&pair.host);
				step(&pair.soc);
			}
			/* The DMA thread may deliver a head at any time, and so make more room. */
			while (send_one(&pair.host) || send_one(&pair.soc))
				assert_true(NT_MAX(pair.host.sent, pair.soc.sent) < 100 * round);
			assert_true(NT_MAX(pair.host.sent, pair.soc.sent) < 100 * round);
			exchange(100 * round, round);
		}
		close_pair();
	}
}

static void heads_are_published_once_in_half_a_ring(void **state)
{
	open_pair(NT_NEVER, 40, 40);
	pair.tuning.channel_batch = 1;
	exchange(640, 1);
	/* 640 frames of 64 bytes are 20 half rings. */
	assert_int_equal(nt_channel_stats(pair.host.channel)->frames_sent, 640);
	assert_in_range(nt_channel_stats(pair.soc.channel)->head_updates, 14, 20);
	close_pair();
}

static void the_batch_sets_the_messages_in_a_frame(void **state)
{
	for (uint64_t batch = 1; batch <= 16; batch *= 4) {
		open_pair(NT_NEVER, 8, 8);
		pair.tuning.channel_batch = batch;
		for (int i = 0; i < 32; i++)
			assert_true(send_one(&pair.soc));
		assert_int_equal(nt_channel_stats(pair.soc.channel)->frames_sent, 32 / batch);
		close_pair();
	}
}

/* The host's ring is first in the region. Its bytes land in random order, as DMA's may. */
static void a_frame_counts_only_when_all_of_it_has_landed(void **state)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		struct nt_rng rng = {seed};
		uint8_t frame[640];

		open_pair(NT_NEVER, 600, 600);
		send_one(&pair.host);
		nt_channel_flush(pair.host.channel);
		memcpy(frame, pair.region.base, sizeof(frame));
		memset(pair.region.base, 0, sizeof(frame));
		while (memcmp(frame, pair.region.base, sizeof(frame)) != 0) {
			size_t at = 4 * nt_rng_below(&rng, sizeof(frame) / 4);

			assert_int_equal(receive_fragment(&pair.soc), -EAGAIN);
			memcpy(pair.region.base + at, frame + at, 4);
		}
		assert_int_equal(receive_fragment(&pair.soc), 0);
		close_pair();
	}
}

static void a_frame_of_the_last_lap_is_stale_even_with_this_laps_number(void **state)
{
	uint64_t sequence;

	open_pair(NT_NEVER, 40, 40);
	pair.tuning.channel_batch = 1;
	exchange(RING_BYTES / 64, 1);
	assert_int_equal(receive_fragment(&pair.soc), -EAGAIN);

	hold_clock();
	memcpy(&sequence, pair.region.base + 8, sizeof(sequence));
	assert_int_equal(sequence, 0xfeed);
	sequence += RING_BYTES;
	memcpy(pair.region.base + 8, &sequence, sizeof(sequence));
	assert_int_equal(receive_fragment(&pair.soc), -EAGAIN);
	virtual_ns += 6 * NT_S;
	assert_int_equal(receive_fragment(&pair.soc), -EBADMSG);
	assert_error("corrupt at byte 4096");
	close_pair();
}

static void the_soc_fetches_a_backlog_in_few_reads(void **state)
{
	open_pair(NT_NEVER, 8, 8);
	pair.tuning.channel_batch = 1;
	while (send_one(&pair.host))
		continue;
	while (receive_fragment(&pair.soc) == 0)
		continue;
	assert_true(pair.soc.received == pair.host.sent && pair.host.sent > 40);
	assert_in_range(nt_accel_stats(pair.dma)->core_ops, 3, 7);
	close_pair();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_soc_fetches_a_backlog_in_few_reads),
		TEST(messages_of_any_length_arrive_whole_and_in_order),
		TEST(bursts_of_one_length_mix_with_single_messages),
		TEST(a_message_longer_than_half_the_ring_gets_through),
		TEST(both_rings_full_at_once_drain),
		TEST(heads_are_published_once_in_half_a_ring),
		TEST(the_batch_sets_the_messages_in_a_frame),
		TEST(a_frame_counts_only_when_all_of_it_has_landed),
		TEST(a_frame_of_the_last_lap_is_stale_even_with_this_laps_number),
	};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

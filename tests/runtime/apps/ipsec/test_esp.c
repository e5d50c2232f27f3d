/* Both ends of a tunnel in one thread. */
#include <stdlib.h>

#include "../../support.h"
#include "apps/ipsec/esp.h"

#define QUEUES 4
#define PACKETS 500

struct end {
	struct association association;
	struct nt_queue *queue;
};

static struct end senders[QUEUES], receivers[QUEUES];
static struct esp_packet packet;

static void close_queue(void *queue)
{
	((struct nt_queue *)queue)->close(queue);
}

static void open_end(struct nt_run *run, const struct tunnel *tunnel, unsigned queue,
		     bool is_inbound)
{
	struct end *end = is_inbound ? &receivers[queue] : &senders[queue];

	assert_int_equal(association_open(&end->association, run, tunnel, queue, is_inbound), 0);

	struct nt_queue_conf conf = association_queue_conf(&end->association);

	conf.site = NT_ON_CORE;
	assert_int_equal(nt_queue_open(fabric, &conf, &end->queue), 0);
	assert_int_equal(nt_run_defer(run, close_queue, end->queue), 0);
}

static int prepare(struct nt_run *run)
{
	struct tunnel *tunnel;
	int err = tunnel_open(run, &tunnel);

	for (unsigned i = 0; !err && i < 2 * QUEUES; i++)
		open_end(run, tunnel, i / 2, i % 2);
	return err;
}

static enum esp_verdict pass(struct end *end, const uint8_t *frame, uint32_t len)
{
	struct nt_op *op = &packet.op;

	memmove(esp_input(&packet), frame, len);

	enum esp_verdict verdict = esp_begin(&end->association, &packet, len, len);

	if (verdict)
		return verdict;
	assert_int_equal(nt_queue_enqueue(end->queue, op), 0);
	end->queue->submit(end->queue);
	assert_int_equal(end->queue->poll(end->queue, &op, 1), 1);
	return esp_finish(&end->association, &packet);
}

static uint32_t make_frame(struct nt_rng *rng, uint8_t *frame)
{
	uint32_t len = 64 + (uint32_t)nt_rng_below(rng, 200);

	nt_fill_pattern(frame, len, len);
	frame_build(frame, &(struct flow){IPPROTO_GRE, .version = len % 3 ? 4 : 6}, len);
	return len;
}

static int compare_ivs(const void *a, const void *b)
{
	return memcmp(a, b, ESP_IV_BYTES);
}

static void queues_share_a_key_but_no_iv(void **state)
{
	static uint8_t ivs[QUEUES * PACKETS][ESP_IV_BYTES];
	struct nt_run_state *side = prepare_side(NT_SOC, "{}", prepare);
	struct nt_rng rng = {1};
	uint8_t frame[NT_MAX_FRAME_BYTES];

	for (size_t i = 0; i < NT_COUNT(ivs); i++) {
		assert_int_equal(pass(&senders[i % QUEUES], frame, make_frame(&rng, frame)), 0);
		memcpy(ivs[i], packet.frame + FRAME_ETHER_BYTES + FRAME_IPV4_BYTES + ESP_AAD_BYTES,
		       ESP_IV_BYTES);
	}
	qsort(ivs, NT_COUNT(ivs), ESP_IV_BYTES, compare_ivs);
	for (size_t i = 1; i < NT_COUNT(ivs); i++)
		assert_memory_not_equal(ivs[i - 1], ivs[i], ESP_IV_BYTES);
	release_side(side);
}

/* ESP does not protect the outer headers, so a change there may pass. */
static void damage_a_packet(struct nt_rng *rng)
{
	uint8_t plain[NT_MAX_FRAME_BYTES], sealed[NT_MAX_FRAME_BYTES], damaged[NT_MAX_FRAME_BYTES];
	uint32_t plain_len = make_frame(rng, plain);

	assert_int_equal(pass(senders, plain, plain_len), ESP_PASSED);

	uint32_t len = packet.len;
	uint64_t place = 12 + nt_rng_below(rng, nt_rng_below(rng, 2) ? 40 : len - 12);

	memcpy(sealed, packet.frame, len);
	memcpy(damaged, sealed, len);
	damaged[place] ^= (uint8_t)(1 + nt_rng_below(rng, UINT8_MAX));
	if (pass(receivers, damaged, len) == ESP_PASSED)
		assert_true(place < FRAME_ETHER_BYTES + FRAME_IPV4_BYTES);
	else
		assert_int_equal(pass(receivers, sealed, len), ESP_PASSED);
	assert_int_equal(packet.len, plain_len);
	assert_memory_equal(packet.frame, plain, plain_len);
	assert_int_equal(pass(receivers, sealed, len), ESP_REPLAYED);
}

static void a_damaged_packet_never_passes_changed_nor_shuts_out_the_real_one(void **state)
{
	const char *tasks[] = {"{}", "{\"cipher\": \"aes-ctr-sha1\"}"};
	struct nt_rng rng = {2};

	for (size_t i = 0; i < NT_COUNT(tasks); i++) {
		struct nt_run_state *side = prepare_side(NT_SOC, tasks[i], prepare);

		for (unsigned round = 0; round < 10 * PACKETS; round++)
			damage_a_packet(&rng);
		release_side(side);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(queues_share_a_key_but_no_iv),
		TEST(a_damaged_packet_never_passes_changed_nor_shuts_out_the_real_one),
	};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

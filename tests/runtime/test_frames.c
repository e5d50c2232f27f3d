/* What a real port keeps, answers and drops, and the UDP ports that steer its flows. */
#include <arpa/inet.h>
#include <stdlib.h>

#include <rte_ethdev.h>

#include <nictune/udp.h>

#include "fabric/dpdk/frame.h"
#include "fabric/dpdk/steer.h"
#include "support.h"

#define OWN_MAC "\x02\0\0\0\0\x03"
#define OWN_IP "\xc0\0\x02\x03"
#define ASKER_MAC "\x02\0\0\0\0\x01"
#define ASKER_IP "\xc0\0\x02\x01"
#define ARP "\x08\x06\0\x01\x08\0\x06\x04"

static const char request[] =
	"\xff\xff\xff\xff\xff\xff" ASKER_MAC ARP "\0\x01" ASKER_MAC ASKER_IP "\0\0\0\0\0\0" OWN_IP;
static const char reply[] = ASKER_MAC OWN_MAC ARP "\0\x02" OWN_MAC OWN_IP ASKER_MAC ASKER_IP;

static struct nt_endpoint own, other;
static uint8_t frame[2048];
static struct nt_packet packet = {.data = frame};

static enum nt_verdict judge(uint32_t len)
{
	packet.len = len;
	return nt_frame_judge(&own, &packet);
}

static void arp_is_answered_for_the_own_address_alone(void **state)
{
	/* The destination, the type, each fixed field, the sender's group bit and the target. */
	static const size_t spoilers[] = {0, 13, 15, 17, 18, 19, 21, 22, 41};

	memcpy(frame, request, sizeof(request));
	assert_int_equal(judge(41), NT_FRAME_DROP);
	assert_int_equal(judge(60), NT_FRAME_ANSWER);
	assert_int_equal(packet.len, 42);
	assert_memory_equal(frame, reply, 42);

	memcpy(frame, request, sizeof(request));
	memcpy(frame, own.mac, sizeof(own.mac));
	assert_int_equal(judge(42), NT_FRAME_ANSWER);
	assert_int_equal(judge(42), NT_FRAME_DROP); /* af_packet may see its own reply */
	for (size_t i = 0; i < NT_COUNT(spoilers); i++) {
		memcpy(frame, request, sizeof(request));
		frame[spoilers[i]] ^= 3;
		assert_int_equal(judge(42), NT_FRAME_DROP);
	}
}

static void only_whole_udp_for_the_own_address_is_delivered(void **state)
{
	/* The MAC, the type, the header's length, the length, the offset, TCP and the address. */
	static const size_t spoilers[] = {5, 12, 14, 16, 21, 23, 33};

	nt_udp_build(frame, &other, &own, 3);
	assert_int_equal(judge(60), NT_FRAME_DELIVER);
	assert_int_equal(packet.len, 45);
	assert_int_equal(judge(44), NT_FRAME_DROP);
	for (size_t i = 0; i < NT_COUNT(spoilers); i++) {
		nt_udp_build(frame, &other, &own, 3);
		frame[spoilers[i]] ^= 0x17;
		assert_int_equal(judge(60), NT_FRAME_DROP);
	}
	nt_udp_build(frame, &other, &own, 0);
	frame[17]--;
	assert_int_equal(judge(60), NT_FRAME_DROP);
	nt_udp_build(frame, &other, &own, NT_UDP_MAX_PAYLOAD_BYTES);
	assert_int_equal(judge(NT_MAX_FRAME_BYTES), NT_FRAME_DELIVER);
	nt_udp_build(frame, &other, &own, NT_UDP_MAX_PAYLOAD_BYTES + 1);
	assert_int_equal(judge(sizeof(frame)), NT_FRAME_DROP);
}

static void an_offloaded_checksum_is_waived_but_a_wrong_one_is_not(void **state)
{
	uint16_t sum = htons((0xc000 + 0x0201 + 0xc000 + 0x0203 + IPPROTO_UDP + 8 + 3) % 0xffff);
	struct nt_datagram datagram;

	nt_udp_build(frame, &other, &own, 3);
	packet.len = 45;
	for (int wrong = 0; wrong < 2; wrong++) {
		memcpy(frame + 40, &sum, sizeof(sum));
		frame[41] ^= wrong;
		assert_int_equal(nt_udp_parse(&packet, &datagram), -EPROTO);
		nt_frame_waive_offloaded_checksum(&packet);
		assert_int_equal(nt_udp_parse(&packet, &datagram), wrong ? -EPROTO : 0);
	}
}

/* Toeplitz as a card does it: bit by bit, over the addresses and ports as they are on the wire. */
static uint32_t hash_of_frame(const uint8_t *key)
{
	const uint8_t *input = frame + 26;
	uint32_t hash = 0, window = 0;

	for (unsigned bit = 0; bit < 32 + 96; bit++) {
		if (bit >= 32 && input[bit / 8 - 4] & 0x80 >> bit % 8)
			hash ^= window;
		window = window << 1 | (key[bit / 8] >> (7 - bit % 8) & 1);
	}
	return hash;
}

static void a_flow_reaches_its_queue_at_both_ends(void **state)
{
	struct rte_eth_dev_info info = {.flow_type_rss_offloads = RTE_ETH_RSS_IP};
	struct rte_eth_conf conf = {0};
	struct nt_rng rng = {5};

	assert_non_null(nt_steer_configure(&info, &conf));
	info.flow_type_rss_offloads |= RTE_ETH_RSS_UDP;
	assert_null(nt_steer_configure(&info, &conf));
	for (unsigned i = 0; i < 32 * NT_STEER_MAX_QUEUES; i++) {
		unsigned queue = i % NT_STEER_MAX_QUEUES;
		struct nt_endpoint chooser = {.ipv4 = (uint32_t)nt_rng_next(&rng)};
		struct nt_endpoint fixed = nt_link_endpoint(NT_SOC, queue);

		assert_int_equal(nt_steer_choose_port(&chooser, &fixed, queue), 0);
		assert_true(ntohs(chooser.udp_port) >= 49152);
		nt_udp_build(frame, &chooser, &fixed, 0);
		for (int direction = 0; direction < 2; direction++) {
			uint32_t hash = hash_of_frame(conf.rx_adv_conf.rss_conf.rss_key);

			for (unsigned entries = 16; entries <= NT_STEER_MAX_ENTRIES; entries *= 2)
				assert_int_equal(hash % entries, queue);
			nt_udp_reverse(frame);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arp_is_answered_for_the_own_address_alone),
		cmocka_unit_test(only_whole_udp_for_the_own_address_is_delivered),
		cmocka_unit_test(an_offloaded_checksum_is_waived_but_a_wrong_one_is_not),
		cmocka_unit_test(a_flow_reaches_its_queue_at_both_ends),
	};

	own = nt_link_endpoint(NT_SOC, 0);
	other = nt_link_endpoint(NT_CLIENT, 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Headers and pieces, from bytes that anyone may have written. */
#include <stdlib.h>

#include "../../support.h"
#include "apps/capture/capture.h"

#define ROUNDS 100000

static struct flow random_flow(struct nt_rng *rng)
{
	static const uint8_t protocols[] = {IPPROTO_TCP, IPPROTO_UDP, IPPROTO_SCTP, IPPROTO_ICMP};
	struct flow flow = {protocols[nt_rng_below(rng, 4)],
			    .version = nt_rng_below(rng, 2) ? 4 : 6};

	flow.has_ports = flow.protocol != IPPROTO_ICMP;
	if (flow.has_ports)
		nt_fill_pattern(flow.ports, sizeof(flow.ports), nt_rng_next(rng));
	for (int end = 0; end < 2; end++)
		nt_fill_pattern(flow.addresses[end], flow.version == 4 ? 4 : 16, nt_rng_next(rng));
	return flow;
}

static enum frame_flaw read_all(struct frame *frame)
{
	enum frame_flaw flaw = frame_read_ip(frame);

	if (!flaw)
		flaw = frame_read_protocol(frame);
	return flaw ? flaw : frame_read_ports(frame);
}

/* Each has a block of its own size, so the sanitizers see a read past its end. */
static void cutting_a_frame_never_changes_what_is_read(void **state)
{
	static const uint8_t likely[] = {0, 0, 1, 6, 8, 17, 43, 44, 60, 0x46, 0x81, 0xff};
	struct nt_rng rng = {1};
	unsigned seen[FRAME_CUT + 1] = {0};

	for (unsigned round = 0; round < ROUNDS; round++) {
		uint8_t data[128] = {0};
		struct flow flow = random_flow(&rng);
		uint32_t len = 1 + (uint32_t)nt_rng_below(&rng, sizeof(data));
		unsigned changes = round % 4;

		frame_build(data, &flow, sizeof(data));
		for (unsigned i = 0; i < changes; i++)
			data[12 + nt_rng_below(&rng, i ? 52 : 12)] =
				likely[nt_rng_below(&rng, NT_COUNT(likely))];

		uint8_t *copy = memcpy(malloc(len), data, len);
		struct frame whole = {data, sizeof(data), .wire_bytes = sizeof(data)};
		struct frame cut = {copy, len, .wire_bytes = sizeof(data)};
		enum frame_flaw flaw = read_all(&whole), cut_flaw = read_all(&cut);

		free(copy);
		seen[cut_flaw]++;
		assert_int_not_equal(flaw, FRAME_CUT);
		assert_true(cut_flaw == flaw || cut_flaw == FRAME_CUT);
		assert_true(changes || !flaw);
		if (cut_flaw)
			continue;
		assert_in_range(cut.payload_offset, FRAME_ETHER_BYTES, cut.ip_end);
		assert_true(cut.ip_end <= sizeof(data));
		flow = changes ? whole.flow : flow;
		assert_int_equal(cut.flow.protocol, flow.protocol);
		assert_memory_equal(cut.flow.ports, flow.ports, sizeof(flow.ports));
		assert_memory_equal(cut.flow.addresses, flow.addresses, sizeof(flow.addresses));
	}
	for (size_t i = 0; i < NT_COUNT(seen); i++)
		assert_true(seen[i] > ROUNDS / 100);
}

static void only_the_peers_pieces_are_read_and_only_in_order(void **state)
{
	static const uint8_t frame[3 * CARRIER_PIECE_BYTES];
	const struct nt_port client = {.local = nt_link_endpoint(NT_CLIENT, 0),
				       .peer = nt_link_endpoint(NT_SOC, 0)};
	const struct nt_port soc = {.local = client.peer, .peer = client.local};
	const struct nt_port stranger = {.local = soc.local, .peer = nt_link_endpoint(NT_HOST, 0)};
	uint8_t data[NT_MAX_FRAME_BYTES];
	struct piece sent = {.ticket = 7}, pieces[3];
	struct piece_order order = {0};

	for (unsigned i = 0; i < NT_COUNT(pieces); i++) {
		piece_cut(&sent, frame, sizeof(frame), i);
		piece_write(&sent, &client, data);

		struct nt_packet packet = {data, .len = piece_packet_bytes(&sent)};

		assert_false(piece_read(&packet, &stranger, &pieces[i]));
		assert_true(piece_read(&packet, &soc, &pieces[i]));
		assert_int_equal(pieces[i].is_last, i == 2);
	}
	assert_false(piece_follow(&order, &pieces[1]));
	assert_true(piece_follow(&order, &pieces[0]));
	assert_false(piece_follow(&order, &pieces[2]));
	assert_true(piece_follow(&order, &pieces[1]));
	assert_true(piece_follow(&order, &pieces[2]));
	assert_false(piece_follow(&order, &pieces[2]));

	sent.index = UINT8_MAX;
	piece_write(&sent, &client, data);
	assert_false(piece_read(&(struct nt_packet){data, .len = sizeof(data)}, &soc, &sent));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cutting_a_frame_never_changes_what_is_read),
		cmocka_unit_test(only_the_peers_pieces_are_read_and_only_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

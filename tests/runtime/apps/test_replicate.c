/* replicate's reliable stream, and the sink's verification. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <nictune/udp.h>

#include "../support.h"
#include "apps/replicate/replicate.h"

#define STREAM_BYTES (2 * NT_MIB)

static struct wire_sender sender;
static struct wire_receiver receiver;

/* Delivers a datagram zero, one or two times. */
static uint64_t copies(struct nt_rng *rng)
{
	uint64_t draw = nt_rng_below(rng, 100);

	return draw < 2 ? 0 : draw < 4 ? 2 : 1;
}

static void carry_datagrams(struct nt_rng *rng)
{
	uint8_t datagram[1458];
	size_t len = wire_next_len(&sender, sizeof(datagram));

	if (len)
		wire_fill(&sender, datagram, len);
	for (uint64_t n = len ? copies(rng) : 0; n > 0; n--)
		wire_on_data(&receiver, datagram, len);
	if (!receiver.owes_acknowledgement)
		return;
	wire_acknowledge(&receiver, datagram);
	for (uint64_t n = copies(rng); n > 0; n--)
		wire_on_acknowledgement(&sender, datagram, WIRE_ACKNOWLEDGEMENT_BYTES);
}

static void the_stream_survives_loss_and_repeats(void **state)
{
	static uint8_t original[STREAM_BYTES], copy[STREAM_BYTES];
	struct nt_rng rng = {8};

	nt_fill_pattern(original, STREAM_BYTES, 1);
	for (uint64_t now_ns = 1; receiver.consumed < STREAM_BYTES; now_ns += 100 * NT_US) {
		size_t len = 1 + nt_rng_below(&rng, 4000);

		wire_write(&sender, original + sender.written,
			   NT_MIN(len, NT_MIN(wire_room(&sender), STREAM_BYTES - sender.written)));
		carry_datagrams(&rng);
		wire_read(&receiver, copy + receiver.consumed,
			  NT_MIN(len, STREAM_BYTES - receiver.consumed));
		assert_int_equal(wire_check_timeout(&sender, now_ns), 0);
	}
	assert_true(memcmp(original, copy, STREAM_BYTES) == 0);
	assert_true(sender.total_retries > 10);
}

static void a_sender_that_hears_nothing_gives_up(void **state)
{
	uint64_t now_ns = 1;

	memset(&sender, 0, sizeof(sender));
	wire_write(&sender, "x", 1);
	while (wire_check_timeout(&sender, now_ns) == 0)
		now_ns += NT_MS;
	assert_in_range(now_ns, 20 * NT_S, 21 * NT_S);
}

/* The sink alone, on the side whose port loops back. */
static int prepare_sink(struct nt_run *run)
{
	static struct nt_actor_def sink;

	sink = replicate_sink;
	sink.side = NT_SOC;
	sink.peer = NT_CLIENT;
	return nt_actors_prepare(run, &sink, 1);
}

/* Sends the block "hello" with the digest of `original`. */
static int deliver(const char *path, const char *original, uint32_t plain_len)
{
	XXH128_canonical_t digest;
	struct nt_packet packet;
	struct nt_port *port;
	char task[256];

	snprintf(task, sizeof(task), "{\"threads\": 1, \"output\": \"%s\"}", path);

	struct nt_run_state *side = prepare_side(NT_SOC, task, prepare_sink);

	XXH128_canonicalFromHash(&digest, XXH3_128bits(original, strlen(original)));
	memset(&sender, 0, sizeof(sender));
	wire_write(&sender, &(struct block_header){plain_len, 5}, sizeof(struct block_header));
	wire_write(&sender, "hello", 5);
	wire_write(&sender, &(struct block_header){0, sizeof(digest)}, sizeof(struct block_header));
	wire_write(&sender, &digest, sizeof(digest));

	uint32_t len = (uint32_t)wire_next_len(&sender, 1000);

	nt_port_open(fabric, NT_CLIENT, 0, 1, &port);
	port->alloc(port, &packet, 1, NT_UDP_HEADER_BYTES + len);
	wire_fill(&sender, nt_udp_build(packet.data, &port->peer, &port->local, len), len);
	port->send(port, &packet, 1);

	int progress = NT_BUSY;

	while (progress == NT_BUSY)
		progress = step_side(side);
	release_side(side);
	return progress;
}

static void only_a_verified_copy_is_kept(void **state)
{
	char path[128];

	snprintf(path, sizeof(path), "%s/copy", scratch_dir);
	assert_int_equal(deliver(path, "hellO", 5), -EBADMSG);
	assert_error("its digest is not the original's");
	assert_int_equal(deliver(path, "hello", 50), -EBADMSG);
	assert_int_equal(deliver(path, "hello", UINT32_MAX), -EBADMSG);
	assert_int_not_equal(access(path, F_OK), 0);
	assert_int_equal(deliver(path, "hello", 5), NT_DONE);
	assert_int_equal(access(path, F_OK), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_stream_survives_loss_and_repeats),
		TEST(a_sender_that_hears_nothing_gives_up),
		TEST(only_a_verified_copy_is_kept),
	};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

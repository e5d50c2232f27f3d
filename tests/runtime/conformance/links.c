/* Packet ports and byte streams. */
#include <nictune/stream.h>

#include "conformance.h"

#define FRAMES 3000

static uint32_t frame_len(unsigned number)
{
	return 60 + number * 37 % (NT_MAX_FRAME_BYTES - 59);
}

static unsigned send_frames(struct nt_port *port, unsigned first)
{
	struct nt_packet packets[32];
	unsigned count = NT_MIN(NT_COUNT(packets), FRAMES - first);

	if (!count || port->alloc(port, packets, count, NT_MAX_FRAME_BYTES))
		return 0;
	for (unsigned i = 0; i < count; i++) {
		packets[i].len = frame_len(first + i);
		nt_fill_pattern(packets[i].data, packets[i].len, first + i);
	}

	unsigned sent = port->send(port, packets, count);

	port->free(port, packets + sent, count - sent);
	return sent;
}

/* More frames than the port has buffers, so that a leak would stall it. */
static void pass_frames(struct nt_port *from, struct nt_port *to)
{
	uint64_t deadline_ns = nt_now_ns(fabric) + 60 * NT_S;
	struct nt_packet packets[7];

	assert_int_equal(from->alloc(from, packets, 1, NT_MAX_FRAME_BYTES + 1), -EMSGSIZE);
	for (unsigned sent = 0, received = 0; received < FRAMES;) {
		unsigned count = to->receive(to, packets, NT_COUNT(packets));

		for (unsigned i = 0; i < count; i++, received++) {
			nt_fill_pattern(input, frame_len(received), received);
			assert_int_equal(packets[i].len, frame_len(received));
			assert_memory_equal(packets[i].data, input, packets[i].len);
		}
		to->free(to, packets, count);
		sent += send_frames(from, sent);
		let_time_pass();
		assert_true(nt_now_ns(fabric) < deadline_ns);
	}
}

static void frames_arrive_whole_and_in_order(void **state)
{
	struct nt_port *ports[2];
	struct nt_conn *ends[2];

	assert_int_equal(nt_port_open(fabric, NT_HOST, 0, 1, &ports[0]), -ENODEV);
	assert_int_equal(nt_port_open(fabric, NT_CLIENT, 0, 1, &ports[0]),
			 backend->has_port ? 0 : -ENODEV);
	if (backend->has_port)
		pass_frames(ports[0], ports[0]);
	if (!open_pair((struct nt_conn_conf){.receives = NT_QUEUE_DEPTH}, ends))
		return;
	for (int end = 0; end < 2; end++)
		assert_int_equal(nt_conn_port_open(fabric, ends[end], &ports[end]), 0);
	pass_frames(ports[0], ports[1]);
	close_pair(ends);
	nt_conn_port_close(ports[0]);
	nt_conn_port_close(ports[1]);
}

static void await_tag(int poller, uint32_t wanted)
{
	uint32_t tag = 0;

	for (int tries = 0; tag != wanted; tries++) {
		assert_true(tries < 600);
		nt_poller_wait(fabric, poller, &tag, 1, 100 * NT_MS);
	}
}

static void a_stream_carries_bytes_and_then_its_end(void **state)
{
	int listener = nt_stream_listen(fabric, "127.0.0.1:0"), poller = nt_poller_open(fabric);
	char address[NT_ADDRESS_BYTES], text[8];

	assert_int_equal(nt_stream_address(fabric, listener, address), 0);
	assert_int_equal(nt_stream_accept(fabric, listener), -EAGAIN);
	assert_int_equal(nt_poller_watch(fabric, poller, listener, 1), 0);

	int near = nt_stream_connect(fabric, address);

	await_tag(poller, 1);

	int far = nt_stream_accept(fabric, listener);

	assert_int_equal(nt_poller_watch(fabric, poller, far, 2), 0);
	await_tag(poller, 2);
	assert_int_equal(nt_stream_read(fabric, far, text, sizeof(text)), -EAGAIN);
	assert_int_equal(nt_stream_write(fabric, near, "abc", 3), 3);
	await_tag(poller, 2);
	assert_int_equal(nt_stream_read(fabric, far, text, sizeof(text)), 3);
	assert_memory_equal(text, "abc", 3);
	nt_stream_close(fabric, near);
	await_tag(poller, 2);
	assert_int_equal(nt_stream_read(fabric, far, text, sizeof(text)), 0);
	nt_stream_close(fabric, far);
	nt_stream_close(fabric, listener);
	nt_stream_close(fabric, poller);
}

int run_link_tests(void)
{
	const struct CMUnitTest links[] = {
		TEST(frames_arrive_whole_and_in_order),
		TEST(a_stream_carries_bytes_and_then_its_end),
	};

	return cmocka_run_group_tests(links, NULL, NULL);
}

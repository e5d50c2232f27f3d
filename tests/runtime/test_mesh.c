/* The mesh over sockets, between servers that are all in this process. */
#include <sched.h>
#include <stdio.h>

#include <nictune/mesh.h>

#include "support.h"

#define KEY 0x5ec2e7
#define PATIENCE_NS (60 * NT_S)
#define PROBE_BYTES 1

static struct nt_mesh *sender, *receiver, *stranger;
static uint8_t payload[NT_MESH_MAX_BYTES];
static uint64_t deadline_ns;

static struct nt_mesh *open_mesh(struct nt_mesh_conf conf, const struct nt_mesh *callee)
{
	struct nt_mesh *mesh;

	conf.servers = 2;
	conf.listen = conf.listen ? conf.listen : "127.0.0.1:0";
	assert_int_equal(nt_mesh_open(fabric, &conf, &mesh), 0);
	if (callee)
		assert_int_equal(mesh->introduce(mesh, 1, callee->address), 0);
	return mesh;
}

static void step_all(void)
{
	assert_true(nt_now_ns(fabric) < deadline_ns);
	assert_true(sender->step(sender) >= 0 && receiver->step(receiver) >= 0);
	if (stranger)
		assert_true(stranger->step(stranger) >= 0);
	sched_yield();
}

/* Messages are dropped until the call is through. */
static void await_contact(void)
{
	const uint8_t *data = NULL;
	uint32_t len = 0;

	while (!data) {
		sender->send(sender, 1, "p", PROBE_BYTES);
		step_all();
		data = receiver->receive(receiver, &len);
	}
	assert_true(len == PROBE_BYTES && data[0] == 'p');
}

static void send_pattern(uint32_t len)
{
	nt_fill_pattern(payload, len, len);
	sender->send(sender, 1, payload, len);
}

static void expect_pattern(uint32_t expected_len)
{
	const void *data;
	uint32_t len;

	while (!(data = receiver->receive(receiver, &len)) || len == PROBE_BYTES)
		step_all();
	assert_int_equal(len, expected_len);
	nt_fill_pattern(payload, len, len);
	assert_memory_equal(data, payload, len);
}

static int begin(void **state)
{
	deadline_ns = nt_now_ns(fabric) + PATIENCE_NS;
	receiver = open_mesh((struct nt_mesh_conf){1, .key = KEY}, NULL);
	sender = open_mesh((struct nt_mesh_conf){0, .key = KEY}, receiver);
	await_contact();
	return 0;
}

static int end(void **state)
{
	sender->close(sender);
	receiver->close(receiver);
	return reset_fabric(state);
}

static void messages_of_every_size_arrive_whole(void **state)
{
	struct nt_rng rng = {1};

	for (unsigned round = 0; round < 8; round++) {
		const uint32_t lens[] = {NT_MESH_MAX_BYTES - round, 0, 2 + round,
					 2 + (uint32_t)nt_rng_below(&rng, NT_MIB)};

		for (size_t i = 0; i < NT_COUNT(lens); i++)
			send_pattern(lens[i]);
		for (size_t i = 0; i < NT_COUNT(lens); i++)
			expect_pattern(lens[i]);
	}
}

static void what_has_no_room_is_dropped_whole_and_counted(void **state)
{
	uint64_t before = sender->dropped;

	for (uint32_t i = 0; i < 6; i++)
		send_pattern(NT_MIB + i);

	uint32_t kept = 6 - (uint32_t)(sender->dropped - before);

	assert_in_range(kept, 1, 5);
	for (uint32_t i = 0; i < kept; i++)
		expect_pattern(NT_MIB + i);
	send_pattern(100);
	expect_pattern(100);
}

static void a_server_that_comes_back_hears_and_is_heard(void **state)
{
	char address[NT_ADDRESS_BYTES];

	memcpy(address, receiver->address, sizeof(address));
	receiver->close(receiver);
	receiver = open_mesh((struct nt_mesh_conf){1, .listen = address, .key = KEY}, NULL);
	await_contact();
	/* More often than it has lines for callers. */
	for (unsigned restart = 0; restart < 21; restart++) {
		sender->close(sender);
		sender = open_mesh((struct nt_mesh_conf){0, .key = KEY}, receiver);
		await_contact();
		send_pattern(5000 + restart);
		expect_pattern(5000 + restart);
	}
}

/* It is dropped again only once the receiver has hung up on its proof. */
static void assert_unheard(struct nt_mesh_conf conf)
{
	bool has_sent = false, is_dropped = false;
	uint32_t len;

	stranger = open_mesh(conf, receiver);
	while (!has_sent || !is_dropped) {
		uint64_t before = stranger->dropped;

		stranger->send(stranger, 1, "stranger", 8);
		is_dropped = stranger->dropped > before;
		has_sent |= !is_dropped;
		step_all();
		while (receiver->receive(receiver, &len))
			assert_int_equal(len, PROBE_BYTES);
	}
	stranger->close(stranger);
	stranger = NULL;
	send_pattern(300);
	expect_pattern(300);
}

static void a_caller_with_another_key_or_lane_is_not_heard(void **state)
{
	assert_unheard((struct nt_mesh_conf){0, .key = KEY + 1});
	assert_unheard((struct nt_mesh_conf){0, .lane = 1, .key = KEY});
}

static void silent_callers_do_not_push_a_server_out(void **state)
{
	int streams[28];
	uint64_t before = sender->dropped;

	for (size_t i = 0; i < NT_COUNT(streams); i++) {
		while ((streams[i] = nt_stream_connect(fabric, receiver->address)) < 0)
			step_all();
		send_pattern(200);
		expect_pattern(200);
	}
	assert_int_equal(sender->dropped, before);
	for (size_t i = 0; i < NT_COUNT(streams); i++)
		nt_stream_close(fabric, streams[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(messages_of_every_size_arrive_whole, begin, end),
		cmocka_unit_test_setup_teardown(what_has_no_room_is_dropped_whole_and_counted,
						begin, end),
		cmocka_unit_test_setup_teardown(a_server_that_comes_back_hears_and_is_heard, begin,
						end),
		cmocka_unit_test_setup_teardown(a_caller_with_another_key_or_lane_is_not_heard,
						begin, end),
		cmocka_unit_test_setup_teardown(silent_callers_do_not_push_a_server_out, begin,
						end),
	};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

/* kv's table and parser, and the whole app over UDP with both sides stepped by the test. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include <nictune/udp.h>

#include "../support.h"
#include "apps/kv/protocol.h"
#include "apps/kv/table.h"

#define TABLE_BYTES (64 * NT_KIB)
#define KEYS 2000

static struct kv_table table;
static uint64_t table_memory[TABLE_BYTES / sizeof(uint64_t)];
static char key_text[KV_SAMPLE_KEY_BYTES];

static struct kv_key key_of(uint32_t index)
{
	kv_sample_key(index, key_text, sizeof(key_text));
	return kv_table_key(&table, key_text, sizeof(key_text));
}

static void put(uint32_t index, uint32_t version, uint32_t len)
{
	struct kv_key key = key_of(index);

	kv_sample_value(index, version, kv_item_value(kv_table_insert(&table, &key, len, 0)), len);
}

/* False if it is absent. A value that is there must be the last one put. */
static bool holds(uint32_t index, uint32_t version)
{
	struct kv_key key = key_of(index);
	struct kv_item *item = kv_table_find(&table, &key, 0);
	char expected[KV_SAMPLE_MAX_VALUE_BYTES];

	if (item) {
		kv_sample_value(index, version, expected, item->value_len);
		assert_true(version && memcmp(kv_item_value(item), expected, item->value_len) == 0);
	}
	return item;
}

static void new_table(void)
{
	memset(table_memory, 0, sizeof(table_memory));
	kv_table_init(&table, table_memory, TABLE_BYTES, 1);
}

static void the_table_evicts_but_never_returns_an_old_value(void **state)
{
	static uint32_t versions[KEYS];
	struct nt_rng rng = {2};
	unsigned found = 0;

	new_table();
	for (uint32_t step = 1; step < 200000; step++) {
		uint32_t index = (uint32_t)nt_rng_below(&rng, 1 + nt_rng_below(&rng, KEYS));
		uint64_t turn = nt_rng_below(&rng, 10);

		if (turn < 4) {
			put(index, versions[index] = step, 8 + (uint32_t)nt_rng_below(&rng, 500));
			assert_true(holds(index, step));
		} else if (turn == 4) {
			struct kv_key key = key_of(index);

			kv_table_remove(&table, &key);
			versions[index] = 0;
		} else {
			found += holds(index, versions[index]);
		}
		assert_true(table.live_bytes <= table.log_bytes);
	}
	assert_true(found > 5000 && table.evictions > 5000);
}

static void overwriting_one_key_evicts_no_other(void **state)
{
	new_table();
	for (uint32_t index = 1; index <= 200; index++)
		put(index, 1, 100);
	for (uint32_t version = 1; version < 20000; version++)
		put(0, version, 100);
	assert_int_equal(table.items, 201);
	for (uint32_t index = 1; index <= 200; index++)
		assert_true(holds(index, 1));
}

static void a_key_that_is_read_outlives_a_flood(void **state)
{
	new_table();
	put(0, 1, 100);
	put(1, 1, 100);
	for (uint32_t index = 2; index < 10000; index++) {
		put(index, 1, 100);
		assert_true(holds(0, 1));
	}
	assert_false(holds(1, 1));
}

/* Each text has an allocation of its own, so that the sanitizer sees a read past its end. */
static void the_parser_stays_within_mangled_lines(void **state)
{
	static const char *const lines[] = {
		"set key 1 2 3 noreply\r\n", "cas k 4294967295 -1 0 18446744073709551615\r\n",
		"gats 10 a b\r\n",	     "incr k 5\r\n",
		"flush_all 3 noreply\r\n",
	};
	struct nt_rng rng = {4};

	for (int round = 0; round < 200000; round++) {
		const char *line = lines[nt_rng_below(&rng, NT_COUNT(lines))];
		size_t len = 1 + nt_rng_below(&rng, strlen(line));
		char *text = memcpy(malloc(len), line, len);
		struct kv_command command;

		for (uint64_t edits = nt_rng_below(&rng, 4); edits > 0; edits--)
			text[nt_rng_below(&rng, len)] = " \r\n-9\0x"[nt_rng_below(&rng, 7)];

		size_t used = kv_parse_command(text, len, round % 2, &command);

		assert_true(used <= len && (used || !memchr(text, '\n', len)));
		assert_true(!used || command.key + command.header.key_len <= text + len);
		assert_true(kv_parse_key(text, len, &command) <= (long)len);
		free(text);
	}
}

static struct nt_run_state *host, *soc;
static struct nt_port *port;
static char answers[8][80 * NT_KIB]; /* by request id */

static int prepare(struct nt_run *run)
{
	static struct nt_actor_def defs[2];

	defs[KV_FRONT] = kv_front_actor;
	defs[KV_STORE] = kv_store_actor;
	return nt_actors_prepare(run, defs, 2);
}

static int start_kv(void **state)
{
	const char *task =
		"{\"threads\": 1, \"keys\": 100, \"value_bytes\": 1000, \"store_mib\": 4,"
		"\"hot_kib\": 64, \"settings\": {\"dma_min_bytes.soc-host.dma_read\": null,"
		"\"dma_min_bytes.soc-host.dma_write\": null}}";

	hold_clock();
	host = prepare_side(NT_HOST, task, prepare);
	soc = prepare_side(NT_SOC, task, prepare);
	return nt_port_open(fabric, NT_CLIENT, 0, 1, &port);
}

static int stop_kv(void **state)
{
	release_side(soc);
	release_side(host);
	return reset_fabric(state);
}

/* The port loops back, so the answers are taken off it before the front can see them. */
static void step_soc(void)
{
	struct nt_packet packet;
	struct nt_datagram datagram;
	struct kv_udp_header header;

	assert_true(step_side(soc) >= 0);
	while (port->receive(port, &packet, 1)) {
		assert_int_equal(nt_udp_parse(&packet, &datagram), 0);
		assert_true(datagram.to.ipv4 == port->peer.ipv4 && datagram.len <= 1400);
		memcpy(&header, datagram.payload, sizeof(header));

		char *answer = answers[header.request_id] + (size_t)ntohs(header.index) * 1392;

		assert_true(ntohs(header.index) < ntohs(header.count));
		memcpy(answer, datagram.payload + sizeof(header), datagram.len - sizeof(header));
		port->free(port, &packet, 1);
	}
}

static void settle(bool with_host)
{
	for (int i = 0; i < 200; i++) {
		step_soc();
		assert_true(!with_host || step_side(host) >= 0);
	}
}

static struct nt_packet make_request(uint16_t id, const char *text)
{
	const struct kv_udp_header header = {id, 0, htons(1), 0};
	uint32_t len = (uint32_t)(sizeof(header) + strlen(text));
	struct nt_endpoint server = port->local;
	struct nt_packet packet;

	server.udp_port = htons(KV_UDP_PORT);
	assert_int_equal(port->alloc(port, &packet, 1, NT_UDP_HEADER_BYTES + len), 0);
	stpcpy(mempcpy(nt_udp_build(packet.data, &port->peer, &server, len), &header,
		       sizeof(header)),
	       text);
	memset(answers[id], 0, sizeof(answers[id]));
	return packet;
}

static void request(uint16_t id, const char *text)
{
	struct nt_packet packet = make_request(id, text);

	assert_int_equal(port->send(port, &packet, 1), 1);
	step_soc();
}

static const char *ask(const char *text)
{
	request(0, text);
	settle(true);
	return answers[0];
}

static void make_hot(const char *get)
{
	for (int i = 0; i < 2; i++)
		ask(get);
}

static void a_hot_key_is_served_without_the_host(void **state)
{
	assert_string_equal(ask("set k 5 0 3\r\nold\r\n"), "STORED\r\n");
	make_hot("get k\r\n");
	request(1, "get k\r\n");
	settle(false);
	assert_string_equal(answers[1], "VALUE k 5 3\r\nold\r\nEND\r\n");
	assert_int_equal(side_metric(soc, "hits"), 1);
}

static void every_kind_of_write_reaches_a_hot_key(void **state)
{
	static const char *const writes[][2] = {
		{"set k 0 0 1\r\n7\r\n", "VALUE k 0 1\r\n7\r\nEND\r\n"},
		{"replace k 0 0 1\r\n8\r\n", "VALUE k 0 1\r\n8\r\nEND\r\n"},
		{"append k 0 0 1\r\n0\r\n", "VALUE k 0 2\r\n50\r\nEND\r\n"},
		{"prepend k 0 0 1\r\n1\r\n", "VALUE k 0 2\r\n15\r\nEND\r\n"},
		{"incr k 2\r\n", "VALUE k 0 1\r\n7\r\nEND\r\n"},
		{"decr k 9\r\n", "VALUE k 0 1\r\n0\r\nEND\r\n"},
		{"delete k\r\n", "END\r\n"},
		{"touch k -1\r\n", "END\r\n"},
		{"gat -1 k\r\n", "END\r\n"},
		{"flush_all\r\n", "END\r\n"},
		{"set k 0 0 1\r\ntoo long\r\n", "END\r\n"},
	};

	for (size_t i = 0; i < NT_COUNT(writes); i++) {
		ask("set k 0 0 1\r\n5\r\n");
		make_hot("get k\r\n");
		ask(writes[i][0]);
		assert_string_equal(ask("get k\r\n"), writes[i][1]);
	}
}

/* The old value is on its way to the soc while the write is on its way to the host. */
static void a_fetch_overtaken_by_a_write_is_not_kept(void **state)
{
	static const char *const writes[][2] = {
		{"set k 0 0 3\r\nnew\r\n", "VALUE k 0 3\r\nnew\r\nEND\r\n"},
		{"flush_all\r\n", "END\r\n"},
	};

	for (size_t i = 0; i < NT_COUNT(writes); i++) {
		ask("set k 0 0 3\r\nold\r\n");
		ask("get k\r\n");
		request(1, "get k\r\n");
		request(2, writes[i][0]);
		settle(true);
		assert_string_equal(answers[1], "VALUE k 0 3\r\nold\r\nEND\r\n");
		assert_string_equal(ask("get k\r\n"), writes[i][1]);
	}
}

static void a_hot_copy_expires_with_its_original(void **state)
{
	static const char *const endings[] = {"touch k 2\r\n", "flush_all 2\r\n"};

	for (size_t i = 0; i < NT_COUNT(endings); i++) {
		ask("set k 0 0 1\r\nv\r\n");
		ask(endings[i]);
		virtual_ns += 1900 * NT_MS;
		make_hot("get k\r\n");
		assert_string_equal(ask("get k\r\n"), "VALUE k 0 1\r\nv\r\nEND\r\n");
		virtual_ns += 100 * NT_MS;
		assert_string_equal(ask("get k\r\n"), "END\r\n");
	}
}

static void long_answers_span_datagrams_up_to_a_limit(void **state)
{
	char line[1400] = "get", *at = line + 3;

	for (int keys = 1; keys <= 80; keys++) {
		at = stpcpy(at, " key:00000001");
		stpcpy(at, "\r\n");
		if (keys == 3)
			assert_string_equal(ask(line) + (size_t)3 * 1029, "END\r\n");
	}
	assert_string_equal(ask(line), "SERVER_ERROR answer too large for UDP\r\n");
	assert_string_equal(ask("set k 0 0 10\r\nshort"),
			    "CLIENT_ERROR bad command line format\r\n");
}

static void damaged_frames_are_dropped_and_counted(void **state)
{
	static const size_t vital_bytes[] = {12, 14, 16, 17, 20, 23, 24,
					     30, 36, 38, 39, 40, 44, 47};

	for (size_t i = 0; i <= NT_COUNT(vital_bytes); i++) {
		struct nt_packet packet = make_request(1, "version\r\n");

		if (i < NT_COUNT(vital_bytes))
			packet.data[vital_bytes[i]] ^= 0x21;
		else
			packet.len = 41;
		port->send(port, &packet, 1);
		settle(true);
		assert_string_equal(answers[1], "");
	}
	assert_int_equal(side_metric(soc, "dropped"), NT_COUNT(vital_bytes) + 1);
}

#define KV_TEST(name) cmocka_unit_test_setup_teardown(name, start_kv, stop_kv)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_table_evicts_but_never_returns_an_old_value),
		TEST(overwriting_one_key_evicts_no_other),
		TEST(a_key_that_is_read_outlives_a_flood),
		TEST(the_parser_stays_within_mangled_lines),
		KV_TEST(a_hot_key_is_served_without_the_host),
		KV_TEST(every_kind_of_write_reaches_a_hot_key),
		KV_TEST(a_fetch_overtaken_by_a_write_is_not_kept),
		KV_TEST(a_hot_copy_expires_with_its_original),
		KV_TEST(long_answers_span_datagrams_up_to_a_limit),
		KV_TEST(damaged_frames_are_dropped_and_counted),
	};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

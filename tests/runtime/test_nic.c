/* Real ports on stand-ins: net_ring, whose queues loop back, and net_null, which has RSS. */
#include <arpa/inet.h>
#include <stdlib.h>

#include <rte_bus.h>
#include <rte_devargs.h>
#include <rte_ethdev.h>

#include <nictune/udp.h>

#include "fabric/dpdk/nic.h"
#include "fabric/dpdk/steer.h"
#include "support.h"

static struct nt_nic nic;
static char device[32];

static void start(const char *driver, unsigned queues, bool rss)
{
	static unsigned count;
	uint16_t id;

	snprintf(device, sizeof(device), "%s_nic%u", driver, count++);
	assert_int_equal(rte_dev_probe(device), 0);
	assert_int_equal(rte_eth_dev_get_port_by_name(device, &id), 0);
	nic.conf = (struct nt_nic_conf){NT_NIC_PCI,
					device,
					"",
					nt_link_endpoint(NT_SOC, 0),
					queues,
					rss,
					.sets_mac = strcmp(driver, "net_null") == 0,
					.leads_to = {[NT_CLIENT] = true, [NT_HOST] = true}};
	assert_int_equal(nt_nic_start(&nic, id, &fabric->error), 0);
}

/* As if it had RSS. The test does the steering. */
static void start_ring(uint16_t queues)
{
	start("net_ring", 1, true);
	rte_eth_dev_stop(nic.id);
	assert_int_equal(rte_eth_dev_configure(nic.id, queues, queues, &(struct rte_eth_conf){0}),
			 0);
	for (uint16_t queue = 0; queue < queues; queue++) {
		assert_int_equal(rte_eth_rx_queue_setup(nic.id, queue, 64, 0, NULL, nic.pool), 0);
		assert_int_equal(rte_eth_tx_queue_setup(nic.id, queue, 64, 0, NULL), 0);
	}
	assert_int_equal(rte_eth_dev_start(nic.id), 0);
	nic.queues = queues;
}

static int stop(void **state)
{
	nt_nic_close(&nic);
	memset(&nic, 0, sizeof(nic));
	json_object_clear(fabric->offers);
	return reset_fabric(state);
}

static struct nt_port *open_port(unsigned queue, unsigned queues)
{
	struct nt_port *port = NULL;

	assert_int_equal(nt_nic_port_open(fabric, &nic, NT_CLIENT, queue, queues, &port), 0);
	return port;
}

static void arrive(uint16_t queue, const void *frame, uint16_t len)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(nic.pool);

	memset(rte_pktmbuf_mtod(mbuf, void *), 0xee, 64);
	memcpy(rte_pktmbuf_append(mbuf, len), frame, len);
	assert_int_equal(rte_eth_tx_burst(nic.id, queue, &mbuf, 1), 1);
}

static void arrive_udp(uint16_t queue, const struct nt_endpoint *to, char letter)
{
	const struct nt_endpoint from = nt_link_endpoint(NT_CLIENT, 0);
	uint8_t frame[60] = {0};

	*nt_udp_build(frame, &from, to, 1) = (uint8_t)letter;
	arrive(queue, frame, sizeof(frame));
}

/* One at a time, and past any pauses. */
static void assert_receives(struct nt_port *port, const char *expected)
{
	char letters[32] = "", *end = letters;
	struct nt_packet packet;

	for (size_t i = 1; i < sizeof(letters); i++)
		if (port->receive(port, &packet, 1)) {
			assert_int_equal(packet.len, NT_UDP_HEADER_BYTES + 1);
			*end++ = (char)packet.data[NT_UDP_HEADER_BYTES];
			port->free(port, &packet, 1);
		}
	assert_string_equal(letters, expected);
}

static void a_runs_queues_share_all_of_the_devices(void **state)
{
	const struct nt_endpoint stranger = nt_link_endpoint(NT_HOST, 0);

	start_ring(3);
	for (unsigned queues = 1; queues <= 2; queues++) {
		struct nt_port *first = open_port(0, queues), *last = open_port(queues - 1, queues);

		for (uint16_t queue = 0; queue < 3; queue++) {
			arrive_udp(queue, &first->local, (char)('a' + queue));
			arrive_udp(queue, &stranger, '?');
			arrive_udp(queue, &first->local, (char)('A' + queue));
		}
		assert_receives(first, queues == 1 ? "aAbBcC" : "aAcC");
		assert_receives(last, queues == 1 ? "" : "bB");
	}
	assert_int_equal(rte_mempool_in_use_count(nic.pool), 0);
}

static void a_new_run_gets_nothing_of_the_last(void **state)
{
	struct nt_packet packet;

	start_ring(2);

	struct nt_port *port = open_port(0, 1);

	assert_true(port->lossy);
	assert_string_equal(port->driver, "net_ring");
	for (int i = 0; i < 600; i++)
		arrive_udp(i % 2, &port->local, 'x');
	assert_int_equal(port->receive(port, &packet, 1), 1);
	port->free(port, &packet, 1);
	/* A vector driver gives nothing to a smaller burst. */
	assert_int_equal(nic.ports[0].stash_end, 8);
	assert_receives(open_port(0, 1), "");
	assert_int_equal(rte_mempool_in_use_count(nic.pool), 0);
}

static void a_guests_frames_arrive_as_they_are_for_one_run(void **state)
{
	const struct nt_endpoint guest = nt_link_endpoint(NT_HOST, 0);
	const struct nt_endpoint stranger = nt_link_endpoint(NT_CLIENT, 0);
	struct nt_packet packets[2];

	start_ring(1);

	struct nt_port *port = open_port(0, 1);

	assert_int_equal(port->accept(port, &guest), 0);
	arrive_udp(0, &stranger, '?');
	arrive_udp(0, &guest, 'g');
	assert_int_equal(port->receive(port, packets, 2), 1);
	assert_int_equal(packets[0].data[NT_UDP_HEADER_BYTES], 'g');
	port->free(port, packets, 1);
	port = open_port(0, 1);
	arrive_udp(0, &guest, 'g');
	assert_receives(port, "");
}

static void receiving_sends_a_padded_arp_reply(void **state)
{
	static const char request[] = "\xff\xff\xff\xff\xff\xff\x02\0\0\0\0\x01\x08\x06"
				      "\0\x01\x08\0\x06\x04\0\x01\x02\0\0\0\0\x01\xc0\0\x02\x01"
				      "\0\0\0\0\0\0\xc0\0\x02\x03";
	static const uint8_t zeros[18];
	struct nt_packet packet;
	struct rte_mbuf *reply = NULL;

	start_ring(2);

	struct nt_port *port = open_port(0, 1);

	arrive(1, request, 42);
	assert_int_equal(port->receive(port, &packet, 1), 0);
	assert_int_equal(rte_eth_rx_burst(nic.id, 0, &reply, 1), 1);
	assert_int_equal(reply->data_len, 60);
	assert_memory_equal(rte_pktmbuf_mtod_offset(reply, void *, 22), port->local.mac, 6);
	assert_memory_equal(rte_pktmbuf_mtod_offset(reply, void *, 42), zeros, sizeof(zeros));
	rte_pktmbuf_free(reply);
}

static void rss_is_programmed_and_reported(void **state)
{
	struct rte_eth_rss_reta_entry64 table[2] = {{.mask = UINT64_MAX}, {.mask = UINT64_MAX}};
	json_t *totals = json_object();
	struct nt_port *port;

	start("net_null", 3, true);
	assert_int_equal(rte_eth_dev_rss_reta_query(nic.id, table, 128), 0);
	for (unsigned i = 0; i < 128; i++)
		assert_int_equal(table[i / 64].reta[i % 64], i % 3);

	json_t *facts = nt_nic_describe(&nic);

	assert_string_equal(json_string_value(json_object_get(facts, "mac")), "02:00:00:00:00:03");
	assert_true(json_is_true(json_object_get(facts, "steers")));
	assert_true(json_real_value(json_object_get(facts, "speed_gbps")) == 10);
	nt_nic_find_counters(&nic, NULL);
	nt_nic_count(&nic, totals);
	assert_non_null(json_object_get(totals, "port_drops"));
	assert_int_equal(json_object_size(totals), 1);
	json_decref(facts);
	json_decref(totals);
	assert_int_equal(nt_nic_port_open(fabric, &nic, NT_CLIENT, 0, 4, &port), -ENODEV);
	assert_error("it has 3");
}

static void a_port_that_cannot_steer_says_why(void **state)
{
	struct nt_port *port;

	start("net_null", 2, false);
	assert_int_equal(nt_nic_port_open(fabric, &nic, NT_CLIENT, 0, 2, &port), -ENODEV);
	assert_error("`rss` is off");
	stop(state);
	start("net_ring", 2, true);
	assert_int_equal(nt_nic_port_open(fabric, &nic, NT_CLIENT, 0, 2, &port), -ENODEV);
	assert_error("no RSS for UDP");
	open_port(0, 1);
}

static int connect_to(struct nt_port *port, const char *mac, const char *address)
{
	nt_offer(fabric, "nic.client.soc",
		 json_pack("{s:s*, s:s*}", "mac", mac, "address", address));
	return nt_nic_port_connect(fabric, port);
}

static void a_peer_is_learnt_from_a_valid_offer(void **state)
{
	start_ring(2);

	struct nt_port *port = open_port(1, 2);
	struct nt_endpoint client = nt_link_endpoint(NT_CLIENT, 1);

	assert_int_equal(nt_nic_port_connect(fabric, port), 0);
	assert_int_equal(connect_to(port, NULL, "192.0.2.1"), -EPROTO);
	assert_int_equal(connect_to(port, "ff:ff:ff:ff:ff:ff", "192.0.2.1"), -EPROTO);
	assert_int_equal(connect_to(port, "02:00:00:00:00:01", "192.0.2"), -EPROTO);
	assert_int_equal(connect_to(port, "02:00:00:00:00:01", "192.0.2.3"), -EPROTO);
	assert_int_equal(port->peer.ipv4, 0);
	assert_int_equal(connect_to(port, "02:00:00:00:00:01", "192.0.2.1"), 0);
	assert_int_equal(ntohs(port->local.udp_port), 49153);
	assert_int_equal(nt_steer_choose_port(&client, &port->local, 1), 0);
	assert_memory_equal(&port->peer, &client, sizeof(client));
}

static void a_port_serves_one_peer_in_each_run(void **state)
{
	start_ring(2);

	struct nt_port *port = open_port(0, 1);

	assert_int_equal(nt_nic_port_open(fabric, &nic, NT_HOST, 0, 1, &port), -ENODEV);
	assert_error("the client and the host in one run");
	json_object_clear(fabric->offers);
	assert_int_equal(nt_nic_port_open(fabric, &nic, NT_HOST, 0, 1, &port), 0);
}

static void the_auxiliary_bus_is_told_to_probe_nothing(void **state)
{
	const struct rte_devargs *allowed = rte_devargs_next("auxiliary", NULL);

	if (!rte_bus_find_by_name("auxiliary"))
		skip();
	assert_non_null(allowed);
	assert_string_equal(allowed->name, "");
	assert_int_equal(allowed->policy, RTE_DEV_ALLOWED);
}

#define NIC_TEST(name) cmocka_unit_test_teardown(name, stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		NIC_TEST(a_runs_queues_share_all_of_the_devices),
		NIC_TEST(a_new_run_gets_nothing_of_the_last),
		NIC_TEST(a_guests_frames_arrive_as_they_are_for_one_run),
		NIC_TEST(receiving_sends_a_padded_arp_reply),
		NIC_TEST(rss_is_programmed_and_reported),
		NIC_TEST(a_port_that_cannot_steer_says_why),
		NIC_TEST(a_peer_is_learnt_from_a_valid_offer),
		NIC_TEST(a_port_serves_one_peer_in_each_run),
		NIC_TEST(the_auxiliary_bus_is_told_to_probe_nothing),
	};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

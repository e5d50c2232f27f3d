/* The whole of `kv`: whatever one client sends, its session ends, and the next client is served. */
#include <arpa/inet.h>

#include <nictune/udp.h>

#include "apps/kv/front.h"
#include "fuzz.h"

#define MAX_STEPS 1000000
#define MAX_COPIES 600 /* of a text, which then outgrows a session's buffer */

static struct nt_run_state *host, *soc;
static struct nt_port *port;
static const struct kv_front *front;

static int note_front(struct nt_actor *self, struct nt_run *run)
{
	front = self->state;
	return 0;
}

static int prepare(struct nt_run *run)
{
	static struct nt_actor_def defs[2];

	defs[KV_FRONT] = kv_front_actor;
	defs[KV_FRONT].attach = note_front;
	defs[KV_STORE] = kv_store_actor;
	return nt_actors_prepare(run, defs, 2);
}

void fuzz_begin(void)
{
	const char *task = "{\"threads\": 1, \"keys\": 0, \"value_bytes\": 100, \"store_mib\": 4,"
			   "\"hot_kib\": 64, \"listen\": \"script:1\", \"settings\": {"
			   "\"dma_min_bytes.soc-host.dma_read\": null,"
			   "\"dma_min_bytes.soc-host.dma_write\": null}}";

	script_install();
	host = prepare_side(NT_HOST, task, prepare);
	soc = prepare_side(NT_SOC, task, prepare);
	CHECK(nt_port_open(fabric, NT_CLIENT, 0, 1, &port) == 0);
}

/* The port loops back, so the answers are taken off it before the front can see them. */
static void step(void)
{
	struct nt_datagram datagram;

	virtual_ns += 10 * NT_US;
	CHECK(step_side(soc) >= 0 && step_side(host) >= 0);
	for (struct nt_packet packet; port->receive(port, &packet, 1); port->free(port, &packet, 1))
		CHECK(nt_udp_parse(&packet, &datagram) == 0);
}

static void send_over_tcp(const void *text, size_t len, size_t piece_bytes)
{
	script_call(text, len, piece_bytes);
	for (int steps = 0; !script_is_over(); steps++) {
		CHECK(steps < MAX_STEPS);
		step();
	}
}

static void send_over_udp(const struct input *input)
{
	const struct kv_udp_header header = {.count = htons(1)};
	uint32_t len = (uint32_t)NT_MIN(sizeof(header) + input->left, NT_UDP_MAX_PAYLOAD_BYTES);
	const struct kv_session *first_free = front->free_sessions[true];
	struct nt_endpoint server = port->local;
	struct nt_packet packet;
	int steps = 0;

	server.udp_port = htons(KV_UDP_PORT);
	CHECK(port->alloc(port, &packet, 1, NT_UDP_HEADER_BYTES + len) == 0);
	memcpy(mempcpy(nt_udp_build(packet.data, &port->peer, &server, len), &header,
		       sizeof(header)),
	       input->at, len - sizeof(header));
	CHECK(port->send(port, &packet, 1) == 1);
	for (step(); first_free->open; step())
		CHECK(steps++ < MAX_STEPS);
}

static void send_copies(struct input *input)
{
	struct input head = take_piece(input), body = take_piece(input);
	size_t len = head.left + MAX_COPIES * body.left + input->left;
	uint8_t *text = malloc(len + 1), *at = mempcpy(text, head.at, head.left);

	for (int i = 0; i < MAX_COPIES; i++)
		at = mempcpy(at, body.at, body.left);
	memcpy(at, input->at, input->left);
	send_over_tcp(text, len, 5000);
	free(text);
}

/* The first byte is `u` for UDP, `*` for copies, or else gives the pieces' length. */
void fuzz_one(struct input *input)
{
	static const char probe[] = "flush_all\r\nset k 7 0 2\r\nhi\r\nget k\r\n";
	size_t first = take_number(input, 1);

	if (first == 'u')
		send_over_udp(input);
	else if (first == '*')
		send_copies(input);
	else
		send_over_tcp(input->at, input->left, first + 1);
	send_over_tcp(probe, strlen(probe), sizeof(probe));
	CHECK(strcmp(script_heard(), "OK\r\nSTORED\r\nVALUE k 7 2\r\nhi\r\nEND\r\n") == 0);
	CHECK(front->blocks.available == front->block_count);
}

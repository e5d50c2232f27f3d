/*
 * The packets of both sides. They are made beforehand and no answer is read, so that this end is
 * the faster. It reports the answers' mean length, which differs if the sides did different work.
 */
#include <arpa/inet.h>
#include <math.h>
#include <stdio.h>

#include "../runtime/apps/firewall/firewall.h"
#include "../runtime/apps/kv/protocol.h"
#include "bench.h"

#define FRAMES 16384
#define FRAME_ROOM_BYTES 256
#define ECHO_BYTES 64
#define BURST 128
#define UNDER_WAY 512
#define KNOCK_NS (10 * NT_MS)

struct replay {
	struct nt_port *port;
	struct stopwatch stopwatch;
	bool bounces; /* an answer is as good as a request */
	uint64_t sent, answers, answer_bytes, knocked_ns;
	uint32_t offsets[FRAMES + 1];
	uint8_t frames[FRAMES * FRAME_ROOM_BYTES];
};

static uint8_t *frame_at(struct replay *self, unsigned index)
{
	return self->frames + self->offsets[index];
}

static int make_echoes(struct replay *self, struct nt_run *run)
{
	for (unsigned i = 0; i < FRAMES; i++) {
		nt_udp_build(frame_at(self, i), &self->port->local, &self->port->peer,
			     ECHO_BYTES - NT_UDP_HEADER_BYTES);
		self->offsets[i + 1] = self->offsets[i] + ECHO_BYTES;
	}
	self->bounces = true;
	return 0;
}

/* A power of a uniform number has Zipf's distribution with the exponent 1. */
static int make_requests(struct replay *self, struct nt_run *run)
{
	double keys = (double)nt_run_number(run, "keys", 1, KV_SAMPLE_MAX_KEYS);
	uint32_t value_bytes = (uint32_t)nt_run_number(run, "value_bytes", 8, 128);
	uint64_t set_percent = nt_run_number(run, "set_percent", 0, 100);
	const struct kv_udp_header header = {.count = htons(1)};
	struct nt_endpoint server = self->port->peer;
	struct nt_rng rng = {run->seed};

	server.udp_port = htons(KV_UDP_PORT);
	for (unsigned i = 0; i < FRAMES; i++) {
		uint32_t index = (uint32_t)pow(keys, nt_rng_unit(&rng)) - 1;
		char key[KV_SAMPLE_KEY_BYTES + 1] = "", text[FRAME_ROOM_BYTES];

		kv_sample_key(index, key, KV_SAMPLE_KEY_BYTES);

		int len = nt_rng_below(&rng, 100) < set_percent
				  ? snprintf(text, sizeof(text), "set %s 0 0 %u\r\n%0*u\r\n", key,
					     value_bytes, (int)value_bytes, i)
				  : snprintf(text, sizeof(text), "get %s\r\n", key);
		uint32_t bytes = (uint32_t)(sizeof(header) + (size_t)len);
		uint8_t *payload =
			nt_udp_build(frame_at(self, i), &self->port->local, &server, bytes);

		memcpy(mempcpy(payload, &header, sizeof(header)), text, (size_t)len);
		self->offsets[i + 1] = self->offsets[i] + NT_UDP_HEADER_BYTES + bytes;
	}
	return 0;
}

static int make_flows(struct replay *self, struct nt_run *run)
{
	struct firewall firewall = {0};
	struct capture_client client = {.arg = &firewall, .frame_bytes = ECHO_BYTES};
	int err = rules_open(run, &firewall.rules);

	if (!err)
		err = traffic_open(run, &firewall);
	for (unsigned i = 0; !err && i < FRAMES; i++) {
		uint8_t frame[ECHO_BYTES];
		struct piece piece = {.ticket = i, .wire_bytes = ECHO_BYTES};

		piece_cut(&piece, frame, (uint32_t)traffic_make(&client, i, frame), 0);
		piece_write(&piece, self->port, frame_at(self, i));
		self->offsets[i + 1] = self->offsets[i] + piece_packet_bytes(&piece);
	}
	return err;
}

static void send_new(struct replay *self, unsigned count)
{
	struct nt_packet packets[BURST];

	if (self->port->alloc(self->port, packets, count, FRAME_ROOM_BYTES))
		return;
	for (unsigned i = 0; i < count; i++) {
		unsigned index = (self->sent + i) % FRAMES;

		packets[i].len = self->offsets[index + 1] - self->offsets[index];
		memcpy(packets[i].data, frame_at(self, index), packets[i].len);
	}
	send_all(self->port, packets, count);
	self->sent += count;
}

/* The other side discards what comes before it is ready. */
static void knock(struct replay *self)
{
	uint64_t now_ns = nt_now_ns(self->stopwatch.fabric);

	if (now_ns - self->knocked_ns > KNOCK_NS) {
		self->knocked_ns = now_ns;
		send_new(self, 1);
		self->sent = 0;
	}
}

static int step(void *arg)
{
	struct replay *self = arg;
	struct nt_packet packets[BURST];
	unsigned count = self->port->receive(self->port, packets, BURST);

	for (unsigned i = 0; i < count; i++)
		self->answer_bytes += packets[i].len;
	self->answers += count;
	self->sent += self->bounces ? count : 0;
	(self->bounces ? send_all : self->port->free)(self->port, packets, count);
	if (!self->answers)
		knock(self);
	else if (self->sent + BURST <= self->answers + UNDER_WAY)
		send_new(self, BURST);
	return stopwatch_add(&self->stopwatch, count);
}

static int report(struct nt_run *run, void *arg)
{
	const struct replay *self = arg;

	nt_run_metric(run, "answer_bytes", (double)self->answer_bytes / (double)self->answers);
	return 0;
}

int bench_replay(struct nt_run *run)
{
	static int (*const makers[])(struct replay *,
				     struct nt_run *) = {make_echoes, make_requests, make_flows};
	struct replay *self = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*self));
	int err = self ? nt_run_port(run, NT_HOST, 0, 1, &self->port) : -ENOMEM;

	if (!err)
		err = makers[nt_run_number(run, "frames", 0, NT_COUNT(makers) - 1)](self, run);
	if (!err)
		err = stopwatch_open(&self->stopwatch, run);
	if (!err)
		err = nt_run_on_finish(run, report, self);
	return err ? err : nt_run_worker(run, step, self, true);
}

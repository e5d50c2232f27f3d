/* The built-in load. The client is the tunnel's other end, and works on its core. */
#include <nictune/rng.h>

#include "esp.h"

/* While the load is timed, so that the client is not what limits it. */
#define DECRYPT_ONE_IN 16
#define IPV6_ONE_IN 8

struct peer {
	struct association association;
	struct nt_queue *queue;
	uint64_t answers;
	uint8_t payload[NT_MAX_FRAME_BYTES];
	struct esp_packet packet;
};

static int init(struct capture_client *self)
{
	const struct tunnel *tunnel = self->arg;
	struct peer *peer = self->state;
	int err = association_open(&peer->association, self->run, tunnel, self->queue,
				   !tunnel->is_inbound);

	if (err)
		return err;

	struct nt_queue_conf conf = association_queue_conf(&peer->association);

	conf.site = NT_ON_CORE;
	err = nt_run_queue(self->run, &conf, &peer->queue);
	explicit_bzero(&conf, sizeof(conf));
	nt_fill_pattern(peer->payload, sizeof(peer->payload), self->run->seed + self->queue);
	return err;
}

/* The ticket is in the ports. */
static void make_plain(const struct capture_client *self, uint32_t ticket, uint8_t *frame)
{
	const struct peer *peer = self->state;
	struct flow flow = {
		.protocol = IPPROTO_UDP,
		.version = ticket % IPV6_ONE_IN ? 4 : 6,
		.has_ports = true,
		.ports = {(uint16_t)(ticket >> 16), (uint16_t)ticket},
		.addresses = {{10, 0, 0, 1}, {10, 1, 0, 1}},
	};

	memcpy(frame, peer->payload, self->frame_bytes);
	frame_build(frame, &flow, self->frame_bytes);
}

/* Takes the packet's input through the client's end of the tunnel. */
static enum esp_verdict pass(struct peer *peer, uint32_t len)
{
	struct nt_op *op = &peer->packet.op;
	enum esp_verdict verdict = esp_begin(&peer->association, &peer->packet, len, len);

	if (verdict || nt_queue_enqueue(peer->queue, op))
		return verdict ? verdict : ESP_MALFORMED;
	peer->queue->submit(peer->queue);
	peer->queue->poll(peer->queue, &op, 1);
	return esp_finish(&peer->association, &peer->packet);
}

static int make(struct capture_client *self, uint32_t ticket, uint8_t *frame)
{
	struct peer *peer = self->state;

	if (peer->association.is_inbound) {
		make_plain(self, ticket, frame);
		return (int)self->frame_bytes;
	}
	make_plain(self, ticket, esp_input(&peer->packet));
	if (pass(peer, self->frame_bytes))
		return nt_fail(self->run->error, -ERANGE,
			       "the tunnel has no sequence numbers left");
	memcpy(frame, peer->packet.frame, peer->packet.len);
	return (int)peer->packet.len;
}

static bool is_plain(const struct capture_client *self, uint32_t ticket, const uint8_t *frame,
		     uint32_t len)
{
	uint8_t plain[NT_MAX_FRAME_BYTES];

	make_plain(self, ticket, plain);
	return len == self->frame_bytes && memcmp(frame, plain, len) == 0;
}

static bool check(struct capture_client *self, const struct capture_answer *answer, bool thorough)
{
	struct peer *peer = self->state;
	uint32_t inner_bytes = self->frame_bytes - FRAME_ETHER_BYTES;

	if (answer->verdict != ESP_PASSED)
		return false;
	if (!peer->association.is_inbound)
		return is_plain(self, answer->ticket, answer->frame, answer->len);
	if (answer->len != FRAME_ETHER_BYTES + esp_outer_bytes(&peer->association, inner_bytes))
		return false;
	if (peer->answers++ % DECRYPT_ONE_IN && !thorough)
		return true;
	memcpy(esp_input(&peer->packet), answer->frame, answer->len);
	return pass(peer, answer->len) == ESP_PASSED &&
	       is_plain(self, answer->ticket, peer->packet.frame, peer->packet.len);
}

void traffic_describe(struct capture_app *app)
{
	app->client_bytes = sizeof(struct peer);
	app->init = init;
	app->make = make;
	app->check = check;
}

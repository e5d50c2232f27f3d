/*
 * The benchmark: gets and sets over UDP, with Zipf-distributed keys. Every answer is checked, and a
 * get must return a version at least as new as the last set acknowledged before it was sent.
 */
#include <arpa/inet.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include <nictune/rng.h>
#include <nictune/udp.h>

#include "protocol.h"

#define SKEW_PERCENT 99 /* Zipf's exponent in YCSB */
#define DRAWS 262144	/* enough to reach every one of 16,384 keys */
#define MAX_REDRAWS 16
#define TIMEOUT_NS NT_S
#define HEADERS_BYTES (NT_UDP_HEADER_BYTES + sizeof(struct kv_udp_header))

/* One set at a time for each key, and none after a lost one, so its versions have one order. */
struct key_state {
	_Atomic uint32_t acknowledged, written;
};

struct request {
	uint32_t ticket, key, oldest_version;
	bool sets, awaited;
};

struct client {
	struct nt_run *run;
	struct nt_port *port;
	struct nt_endpoint server;
	struct nt_rng rng;
	uint32_t value_bytes, set_percent;
	char set_words[32], value_words[32]; /* what follows the key in a set, and in an answer */
	uint8_t key_bytes;
	struct key_state *keys; /* all threads share these two */
	const uint32_t *draws;
	struct request requests[NT_LOAD_MAX_DEPTH];
	struct nt_packet answers[NT_MAX_BURST];
	unsigned answer_count;
};

static char *put_key(const struct client *client, char *at, const char *before, uint32_t key,
		     const char *after)
{
	at = stpcpy(at, before);
	kv_sample_key(key, at, client->key_bytes);
	return stpcpy(at + client->key_bytes, after);
}

static bool is_being_written(const struct key_state *state)
{
	return state->written != state->acknowledged;
}

/* A set draws again rather than become a get, or a slow server would be sent fewer writes. */
static uint32_t draw_key(struct client *client, bool sets)
{
	for (int draws = 0;; draws++) {
		const uint32_t *draw = &client->draws[nt_rng_below(&client->rng, DRAWS)];
		/* In a long tail, one quantile stands for several keys. */
		uint32_t key =
			draw[0] + (draw[1] > draw[0] + 1
					   ? (uint32_t)nt_rng_below(&client->rng, draw[1] - draw[0])
					   : 0);

		if (!sets || !is_being_written(&client->keys[key]) || draws == MAX_REDRAWS)
			return key;
	}
}

static void build(struct client *client, uint32_t ticket, struct nt_packet *packet)
{
	bool wants_to_set = nt_rng_below(&client->rng, 100) < client->set_percent;
	uint32_t key = draw_key(client, wants_to_set);
	struct key_state *state = &client->keys[key];
	uint32_t version = state->acknowledged;
	bool sets = wants_to_set && atomic_compare_exchange_strong(
					    &state->written, &(uint32_t){version}, version + 1);
	const struct kv_udp_header header = {(uint16_t)ticket, 0, htons(1), 0};
	char *start = (char *)packet->data, *at = start + HEADERS_BYTES;

	client->requests[nt_ticket_slot(ticket)] =
		(struct request){ticket, key, version, sets, true};
	at = put_key(client, at, sets ? "set " : "get ", key, sets ? client->set_words : "\r\n");
	if (sets) {
		kv_sample_value(key, version + 1, at, client->value_bytes);
		at = stpcpy(at + client->value_bytes, "\r\n");
	}
	packet->len = (uint32_t)(at - start);
	memcpy(nt_udp_build(packet->data, &client->port->local, &client->server,
			    packet->len - NT_UDP_HEADER_BYTES),
	       &header, sizeof(header));
}

static int issue(void *context, const uint32_t *tickets, unsigned count)
{
	struct client *client = context;
	struct nt_packet packets[NT_MAX_BURST];

	if (client->port->alloc(client->port, packets, count, NT_MAX_FRAME_BYTES))
		return 0;
	for (unsigned i = 0; i < count; i++)
		build(client, tickets[i], &packets[i]);

	unsigned sent = client->port->send(client->port, packets, count);

	client->port->free(client->port, packets + sent, count - sent);
	for (unsigned i = sent; i < count; i++) {
		const struct request *request = &client->requests[nt_ticket_slot(tickets[i])];

		client->keys[request->key].written -= request->sets;
	}
	return (int)sent;
}

/* On a network, strangers can reach the port too. */
static bool is_from_server(const struct client *client, const struct nt_packet *packet)
{
	struct nt_datagram datagram;

	return !client->port->lossy ||
	       (nt_udp_parse(packet, &datagram) == 0 && datagram.from.ipv4 == client->server.ipv4 &&
		datagram.from.udp_port == client->server.udp_port);
}

/* A request id has room for the slot and the low bits of the rest of the ticket. */
static struct request *request_for(struct client *client, const struct nt_packet *packet)
{
	struct kv_udp_header header;

	if (packet->len < HEADERS_BYTES || !is_from_server(client, packet))
		return NULL;
	memcpy(&header, packet->data + NT_UDP_HEADER_BYTES, sizeof(header));

	struct request *request = &client->requests[nt_ticket_slot(header.request_id)];

	return request->awaited && (uint16_t)request->ticket == header.request_id ? request : NULL;
}

static int reap(void *context, uint32_t *tickets, unsigned max)
{
	struct client *client = context;
	struct nt_packet packets[NT_MAX_BURST];
	unsigned count = client->port->receive(client->port, packets, max);

	client->answer_count = 0;
	for (unsigned i = 0; i < count; i++) {
		struct request *request = request_for(client, &packets[i]);

		if (!request) {
			client->port->free(client->port, &packets[i], 1);
			continue;
		}
		request->awaited = false;
		tickets[client->answer_count] = request->ticket;
		client->answers[client->answer_count++] = packets[i];
	}
	return (int)client->answer_count;
}

static int first_line_len(const uint8_t *text, size_t len)
{
	size_t count = 0;

	while (count < len && text[count] >= ' ' && text[count] <= '~')
		count++;
	return (int)count;
}

static int check_answer(struct client *client, const struct request *request,
			const struct nt_packet *packet)
{
	const uint8_t *text = packet->data + HEADERS_BYTES;
	size_t len = packet->len - HEADERS_BYTES;
	struct key_state *state = &client->keys[request->key];
	char expected[KV_SAMPLE_MAX_VALUE_BYTES + 128], *end;
	uint32_t version = request->oldest_version;

	if (request->sets) {
		end = stpcpy(expected, kv_status_line(KV_STORED));
		state->acknowledged = state->written;
	} else {
		end = put_key(client, expected, "VALUE ", request->key, client->value_words);
		if (len >= (size_t)(end - expected) + sizeof(version))
			memcpy(&version, text + (end - expected), sizeof(version));
		kv_sample_value(request->key, version, end, client->value_bytes);
		end = stpcpy(end + client->value_bytes, "\r\nEND\r\n");
	}
	/* Ethernet may pad a short frame. */
	if (len < (size_t)(end - expected) || memcmp(text, expected, (size_t)(end - expected)) != 0)
		return nt_fail(client->run->error, -EBADMSG, "the answer for key %u is wrong: %.*s",
			       request->key, first_line_len(text, len), text);
	if (version < request->oldest_version || version > state->written)
		return nt_fail(client->run->error, -ESTALE,
			       "version %u of key %u came back after %u was acknowledged", version,
			       request->key, request->oldest_version);
	return 0;
}

static int check(void *context, const uint32_t *tickets, unsigned count, bool thorough)
{
	struct client *client = context;
	int err = 0;

	for (unsigned i = 0; !err && i < count; i++)
		err = check_answer(client, &client->requests[nt_ticket_slot(tickets[i])],
				   &client->answers[i]);
	client->port->free(client->port, client->answers, count);
	return err;
}

/* Evenly spaced quantiles of the distribution, so that a draw is one look-up. */
static void tabulate_zipf(uint32_t *draws, uint32_t keys, double exponent)
{
	double total = 0, below = 0;
	uint32_t draw = 0;

	for (uint32_t rank = 1; rank <= keys; rank++)
		total += pow(rank, -exponent);
	for (uint32_t rank = 1; rank <= keys; rank++) {
		below += pow(rank, -exponent);
		while (draw < DRAWS && (draw + 0.5) / DRAWS <= below / total)
			draws[draw++] = rank - 1;
	}
	draws[DRAWS] = keys;
}

static int add_thread(struct client *client, unsigned queue, unsigned queues)
{
	struct nt_run *run = client->run;
	struct nt_load_conf conf = nt_run_load_conf(run);
	int err = nt_run_port(run, nt_run_front(run), queue, queues, &client->port);

	if (err)
		return err;
	client->server = client->port->peer;
	client->server.udp_port = htons(KV_UDP_PORT);
	client->rng.state = ~run->seed + ((uint64_t)queue << 48);
	client->set_percent = (uint32_t)nt_run_number(run, "set_percent", 0, 100);
	client->value_bytes = (uint32_t)nt_run_number(run, "value_bytes", KV_SAMPLE_MIN_VALUE_BYTES,
						      KV_SAMPLE_MAX_VALUE_BYTES);
	snprintf(client->set_words, sizeof(client->set_words), " 0 0 %u\r\n", client->value_bytes);
	snprintf(client->value_words, sizeof(client->value_words), " 0 %u\r\n",
		 client->value_bytes);
	conf.rate_per_s = NT_ROUND_UP(conf.rate_per_s, queues) / queues;
	conf.lossy = true;
	conf.timeout_ns = TIMEOUT_NS;
	if (client->port->lossy)
		conf.silence =
			": check that the client's and the soc's packet ports are on one network";
	return nt_run_load(run, &conf, &(struct nt_load_target){client, issue, reap, check},
			   (struct nt_load_units){0});
}

int kv_client_prepare(struct nt_run *run, uint8_t key_bytes, unsigned queues)
{
	uint32_t key_count = (uint32_t)nt_run_number(run, "keys", 1, KV_SAMPLE_MAX_KEYS);
	struct client *all = nt_run_alloc(run, NT_MEMORY_PLAIN, queues * sizeof(*all));
	struct key_state *keys = nt_run_alloc(run, NT_MEMORY_PLAIN, key_count * sizeof(*keys));
	uint32_t *draws = nt_run_alloc(run, NT_MEMORY_PLAIN, (DRAWS + 1) * sizeof(*draws));
	int err = 0;

	if (!all || !keys || !draws)
		return -ENOMEM;
	tabulate_zipf(draws, key_count,
		      (double)nt_run_number_or(run, "skew_percent", 0, 200, SKEW_PERCENT) / 100);
	for (unsigned queue = 0; !err && queue < queues; queue++) {
		all[queue] =
			(struct client){run, .key_bytes = key_bytes, .keys = keys, .draws = draws};
		err = add_thread(&all[queue], queue, queues);
	}
	return err;
}

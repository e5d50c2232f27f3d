#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include <nictune/udp.h>

#include "../kv/protocol.h"
#include "ipv4.h"
#include "requests.h"

#define FLOWS 4096
#define FIRST_SOURCE_PORT 16384
#define KV_HEADERS_BYTES (NT_UDP_HEADER_BYTES + sizeof(struct kv_udp_header))

int requests_read(struct nt_run *run, const struct tenant *tenant, json_t *load,
		  struct requests *out)
{
	int size = NT_UDP_HEADER_BYTES, keys = 0, hot_keys = 0, hot_percent = 0, set_percent = 0;
	int value_bytes = KV_SAMPLE_MIN_VALUE_BYTES;
	json_t *ports = NULL;
	int err =
		json_unpack(load, "{s?i, s?o, s?i, s?i, s?i, s?i, s?i}", "size", &size, "ports",
			    &ports, "keys", &keys, "hot_keys", &hot_keys, "hot_percent",
			    &hot_percent, "set_percent", &set_percent, "value_bytes", &value_bytes);

	*out = (struct requests){
		tenant,
		{~run->seed + tenant->index},
		.frame_bytes = (uint32_t)size,
		.port_count = (unsigned)json_array_size(ports),
		.keys = (uint32_t)keys,
		.hot_keys = (uint32_t)hot_keys,
		.hot_percent = (uint32_t)hot_percent,
		.set_percent = (uint32_t)set_percent,
		.value_bytes = (uint32_t)value_bytes,
	};
	if (err || size < NT_UDP_HEADER_BYTES || size > NT_MAX_FRAME_BYTES ||
	    out->port_count > MAX_PORTS || (!keys && !out->port_count) ||
	    out->hot_keys > out->keys || value_bytes < KV_SAMPLE_MIN_VALUE_BYTES ||
	    value_bytes > KV_SAMPLE_MAX_VALUE_BYTES)
		return nt_fail(run->error, -EINVAL, "the load of %s is malformed", tenant->name);
	for (unsigned i = 0; i < out->port_count; i++)
		out->ports[i] = (uint16_t)json_integer_value(json_array_get(ports, i));
	nt_fill_text(out->text, sizeof(out->text), run->seed);
	return 0;
}

static uint32_t draw_key(struct requests *self)
{
	uint32_t cold_keys = self->keys - self->hot_keys;

	if (cold_keys && nt_rng_below(&self->rng, 100) >= self->hot_percent)
		return self->hot_keys + (uint32_t)nt_rng_below(&self->rng, cold_keys);
	return (uint32_t)nt_rng_below(&self->rng, self->hot_keys);
}

/* Returns the payload's length. The card keeps a key from its second fetch, so that comes first. */
static uint32_t write_command(struct requests *self, uint8_t *payload)
{
	const struct kv_udp_header header = {(uint16_t)self->count, 0, htons(1), 0};
	uint64_t fetched = self->count / self->tenant->cores / 2;
	bool is_warm = fetched >= self->hot_keys;
	bool sets = is_warm && nt_rng_below(&self->rng, 100) < self->set_percent;
	uint32_t key = is_warm ? draw_key(self) : (uint32_t)fetched;
	char *at = stpcpy(mempcpy(payload, &header, sizeof(header)), sets ? "set " : "get ");

	kv_sample_key(key, at, KV_SAMPLE_KEY_BYTES);
	at += KV_SAMPLE_KEY_BYTES;
	if (sets) {
		at += sprintf(at, " 0 0 %u\r\n", self->value_bytes);
		kv_sample_value(key, 0, at, self->value_bytes);
		at += self->value_bytes;
	}
	return (uint32_t)((uint8_t *)stpcpy(at, "\r\n") - payload);
}

void requests_write(struct requests *self, const struct nt_port *port, struct nt_packet *frame)
{
	struct nt_endpoint from = port->local, to = self->tenant->endpoint;
	uint8_t *payload = frame->data + NT_UDP_HEADER_BYTES;
	uint32_t len = self->frame_bytes - NT_UDP_HEADER_BYTES;
	struct ipv4 ip;

	to.ipv4 = port->peer.ipv4;
	if (self->keys) {
		to.udp_port = htons((uint16_t)(KV_UDP_PORT + self->count % self->tenant->cores));
		len = write_command(self, payload);
	} else {
		from.udp_port = htons(
			(uint16_t)(FIRST_SOURCE_PORT + self->count / self->port_count % FLOWS));
		to.udp_port = htons(self->ports[self->count % self->port_count]);
		memcpy(payload, self->text, len);
	}
	nt_udp_build(frame->data, &from, &to, len);
	frame->len = NT_UDP_HEADER_BYTES + len;
	/* The id outlasts whatever a switch does to the payload. */
	if (ipv4_find(frame, &ip)) {
		ip.header->packet_id = (uint16_t)self->count;
		ipv4_seal(ip.header);
	}
	self->count++;
}

/* A value says whose it is. */
static bool is_right_answer(const struct requests *self, const char *text, size_t len)
{
	const char *stored = kv_status_line(KV_STORED), *line_end = memchr(text, '\n', len);
	char key[KV_SAMPLE_KEY_BYTES], value[KV_SAMPLE_MAX_VALUE_BYTES];
	uint32_t index;

	if (len >= strlen(stored) && memcmp(text, stored, strlen(stored)) == 0)
		return true;
	if (!line_end || (size_t)(text + len - line_end) <= self->value_bytes ||
	    (size_t)(line_end - text) < strlen("VALUE ") + sizeof(key))
		return false;
	memcpy(&index, line_end + 1 + sizeof(uint32_t), sizeof(index));
	kv_sample_key(index, key, sizeof(key));
	kv_sample_value(index, 0, value, self->value_bytes);
	return memcmp(text + strlen("VALUE "), key, sizeof(key)) == 0 &&
	       memcmp(line_end + 1, value, self->value_bytes) == 0;
}

int requests_check(const struct requests *self, const struct nt_packet *frame)
{
	struct kv_udp_header header;
	struct ipv4 ip;

	if (!ipv4_find(frame, &ip))
		return -ENOMSG;
	if (!self->keys)
		return ip.header->packet_id;
	if (frame->len < KV_HEADERS_BYTES ||
	    !is_right_answer(self, (const char *)frame->data + KV_HEADERS_BYTES,
			     frame->len - KV_HEADERS_BYTES))
		return -EBADMSG;
	memcpy(&header, frame->data + NT_UDP_HEADER_BYTES, sizeof(header));
	return header.request_id;
}

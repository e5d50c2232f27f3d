/* What the built-in load sends a tenant, and how it knows the answers. */
#ifndef NICTUNE_TENANTS_REQUESTS_H
#define NICTUNE_TENANTS_REQUESTS_H

#include <nictune/rng.h>

#include "tenant/tenancy.h"

#define MAX_PORTS 8

/* Datagrams of text on many flows, or with `keys`, memcached's requests. */
struct requests {
	const struct tenant *tenant;
	struct nt_rng rng;
	uint64_t count;
	uint32_t frame_bytes;
	uint16_t ports[MAX_PORTS];
	unsigned port_count;
	uint8_t text[NT_MAX_FRAME_BYTES];
	/* For each of the tenant's cores. */
	uint32_t keys, hot_keys, hot_percent, set_percent, value_bytes;
};

int requests_read(struct nt_run *run, const struct tenant *tenant, json_t *load,
		  struct requests *out);

/* Into a frame of NT_MAX_FRAME_BYTES. Its ticket is the low 16 bits of `count`, which then grows.
 */
void requests_write(struct requests *requests, const struct nt_port *port, struct nt_packet *frame);

/* The ticket. -ENOMSG: the frame has none. -EBADMSG: it is a wrong answer. */
int requests_check(const struct requests *requests, const struct nt_packet *frame);

#endif

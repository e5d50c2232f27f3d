/* Answers each datagram with its SHA-256, and sends every hundredth digest to the host as well. */
#include <string.h>

#include <nictune/tenant.h>
#include <nictune/udp.h>

struct digest {
	uint8_t frame[NT_MAX_FRAME_BYTES];
	uint32_t len;
	uint64_t count;
};

static int from_wire(struct nt_actor *self, const struct nt_packet *packet)
{
	struct digest *state = self->state;
	struct nt_datagram datagram;

	if (nt_udp_parse(packet, &datagram) || datagram.len < NT_SHA256_BYTES)
		return 0;
	memcpy(state->frame, packet->data, state->len = packet->len);
	return nt_tenant_call(self, &(struct nt_call){NT_OP_SHA256, datagram.payload, datagram.len,
						      .blocks = true});
}

static int on_done(struct nt_actor *self, const struct nt_call *call)
{
	struct digest *state = self->state;

	nt_udp_reverse(state->frame);
	memset(state->frame + NT_UDP_HEADER_BYTES - 2, 0, 2); /* no UDP checksum */
	memcpy(state->frame + NT_UDP_HEADER_BYTES, call->data, call->len);
	nt_tenant_to_wire(self, 0, state->frame, state->len);
	if (state->count++ % 100 == 0)
		nt_tenant_to_peer(self, call->data, call->len);
	return call->status;
}

static int from_card(struct nt_actor *self, const struct nt_packet *packet)
{
	((struct digest *)self->state)->count++;
	return 0;
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	nt_run_metric(run, run->role == NT_HOST ? "on_host" : "on_card",
		      (double)((struct digest *)self->state)->count);
	return 0;
}

const struct nt_tenant_app nt_tenant = {
	.state_bytes = sizeof(struct digest),
	.from_wire = from_wire,
	.on_done = on_done,
	.from_card = from_card,
	.report = report,
};

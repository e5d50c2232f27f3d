/* Tenants that each take all that they can of one resource. All answer the datagrams they get. */
#include <string.h>

#include <nictune/rng.h>
#include <nictune/udp.h>

#include "apps.h"
#include "ipv4.h"

#define LINE_BYTES 64
#define SWEEP_BYTES (8 * NT_KIB) /* in one poll */

struct antagonist {
	uint64_t work_ns;
	uint8_t *memory;
	size_t len, swept;
	bool blocks;
	uint64_t calls;
	_Alignas(2) uint8_t frames[NT_TENANT_CALLS][NT_MAX_FRAME_BYTES];
	uint32_t frame_bytes[NT_TENANT_CALLS];
};

static int echo(struct nt_actor *self, const struct nt_packet *frame)
{
	if (frame->len < NT_UDP_HEADER_BYTES)
		return 0;
	nt_udp_reverse(frame->data);
	nt_tenant_to_wire(self, 0, frame->data, frame->len);
	return 0;
}

static int init_core_hog(struct nt_actor *self, struct nt_run *run)
{
	((struct antagonist *)self->state)->work_ns = nt_run_number(run, "work_ns", 0, NT_S);
	return 0;
}

static int work_and_echo(struct nt_actor *self, const struct nt_packet *frame)
{
	nt_spin_ns(self->fabric, ((struct antagonist *)self->state)->work_ns);
	return echo(self, frame);
}

const struct nt_tenant_app core_hog_app = {
	.state_bytes = sizeof(struct antagonist),
	.init = init_core_hog,
	.from_wire = work_and_echo,
};

static int init_large_packets(struct nt_actor *self, struct nt_run *run)
{
	((struct antagonist *)self->state)->len =
		nt_run_number(run, "bytes", NT_UDP_HEADER_BYTES, NT_MAX_FRAME_BYTES);
	return 0;
}

static int answer_at_length(struct nt_actor *self, const struct nt_packet *request)
{
	struct antagonist *state = self->state;
	const struct nt_packet frame = {state->frames[0], (uint32_t)state->len, NULL};
	struct nt_datagram datagram;
	struct ipv4 asked, answered;

	if (nt_udp_parse(request, &datagram) || !ipv4_find(request, &asked))
		return 0;
	nt_udp_build(frame.data, &datagram.to, &datagram.from, frame.len - NT_UDP_HEADER_BYTES);
	if (ipv4_find(&frame, &answered)) {
		answered.header->packet_id = asked.header->packet_id;
		ipv4_seal(answered.header);
	}
	nt_tenant_to_wire(self, 0, frame.data, frame.len);
	return 0;
}

const struct nt_tenant_app large_packets_app = {
	.state_bytes = sizeof(struct antagonist),
	.init = init_large_packets,
	.from_wire = answer_at_length,
};

static int init_cache_thrasher(struct nt_actor *self, struct nt_run *run)
{
	struct antagonist *state = self->state;

	state->len = nt_tenant_room(self) / SWEEP_BYTES * SWEEP_BYTES;
	state->memory = nt_tenant_alloc(self, state->len);
	return state->memory ? 0 : -ENOMEM;
}

/* A simulation gains nothing from really using the memory. */
static int sweep(struct nt_actor *self)
{
	struct antagonist *state = self->state;
	volatile uint8_t *block = state->memory + state->swept % state->len;

	for (size_t at = 0; !nt_is_simulated(self->fabric) && at < SWEEP_BYTES; at += LINE_BYTES)
		block[at]++;
	nt_tenant_touch(self, (const uint8_t *)block, SWEEP_BYTES);
	state->swept += SWEEP_BYTES;
	return NT_BUSY;
}

const struct nt_tenant_app cache_thrasher_app = {
	.state_bytes = sizeof(struct antagonist),
	.init = init_cache_thrasher,
	.from_wire = echo,
	.poll = sweep,
};

static int init_accelerator_hog(struct nt_actor *self, struct nt_run *run)
{
	struct antagonist *state = self->state;

	state->blocks = nt_run_number(run, "blocking", 0, 1);
	state->len = nt_run_number(run, "bytes", 1, NT_ACCEL_MAX_BYTES);
	state->memory = nt_tenant_alloc(self, state->len);
	if (state->memory)
		nt_fill_text(state->memory, state->len, run->seed);
	return state->memory ? 0 : -ENOMEM;
}

static int deflate_text(struct nt_actor *self, const struct nt_packet *frame)
{
	struct antagonist *state = self->state;
	size_t place = state->calls++ % NT_TENANT_CALLS;

	memcpy(state->frames[place], frame->data, frame->len);
	state->frame_bytes[place] = frame->len;
	return nt_tenant_call(self,
			      &(struct nt_call){NT_OP_DEFLATE, state->memory, (uint32_t)state->len,
						state->blocks, .tag = place});
}

static int echo_when_done(struct nt_actor *self, const struct nt_call *call)
{
	struct antagonist *state = self->state;
	const struct nt_packet frame = {state->frames[call->tag], state->frame_bytes[call->tag],
					NULL};

	return call->status ? call->status : echo(self, &frame);
}

const struct nt_tenant_app accelerator_hog_app = {
	.state_bytes = sizeof(struct antagonist),
	.init = init_accelerator_hog,
	.from_wire = deflate_text,
	.on_done = echo_when_done,
};

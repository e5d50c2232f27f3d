/* The flows take turns, so a flow's packets are `flows` apart in their numbers. */
#include <nictune/rng.h>

#include "../capture/frame.h"
#include "sources.h"

#define DEFAULT_FLOWS 128
#define MAX_FLOWS (1 << 22)
#define MIN_FRAME_BYTES 64
#define TEXTS 64

/* Of a flow that stands for connections, one after another. */
struct connection {
	uint32_t earlier, events;
};

struct load {
	struct pool_traffic traffic;
	const struct nt_pipeline *pipeline;
	uint32_t flows, frame_bytes;
	uint64_t made;
	struct connection *connections;
	uint8_t text[NT_MAX_INPUT_BYTES + TEXTS * 64];
};

static void build_frame(struct nt_parcel *parcel, uint32_t number)
{
	const struct flow flow = {
		IPPROTO_UDP,
		4,
		true,
		{htons((uint16_t)(49152 + number % 16384)), htons(8080)},
		{{10, (uint8_t)(number >> 16), (uint8_t)(number >> 8), (uint8_t)number},
		 {192, 0, 2, 1}},
	};

	frame_build(parcel->data, &flow, parcel->len);
}

static int make(struct pool_traffic *traffic, struct nt_parcel *parcel, struct nt_key *steering,
		uint64_t *tag)
{
	struct load *self = (struct load *)traffic;
	uint32_t flow = (uint32_t)(self->made % self->flows);
	struct connection *connection = self->connections ? &self->connections[flow] : NULL;

	parcel->len = self->frame_bytes;
	parcel->meta[0] = self->made;
	memcpy(parcel->data, self->text + self->made++ % TEXTS * 64, parcel->len);
	if (connection)
		parcel->socket = (struct nt_socket_event){
			(uint64_t)connection->earlier * self->flows + flow, connection->events++,
			.peers = 1, .from = NT_CLIENT_PEER};
	else
		build_frame(parcel, flow);
	if (self->pipeline->sample)
		self->pipeline->sample(parcel, flow);
	parcel->original_bytes = parcel->len;
	*tag = parcel->socket.connection;
	traffic_steer(self->pipeline, parcel, steering);
	return 1;
}

static int take_event(struct pool_traffic *traffic, const struct nt_parcel *parcel,
		      unsigned verdict, uint64_t tag)
{
	struct load *self = (struct load *)traffic;
	struct connection *connection = &self->connections[tag % self->flows];

	if ((verdict || parcel->socket.closes) && tag / self->flows == connection->earlier)
		*connection = (struct connection){connection->earlier + 1, 0};
	return 0;
}

int traffic_load_open(struct nt_run *run, const struct nt_pipeline *pipeline,
		      struct pool_traffic **out)
{
	struct load *self = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*self));

	if (!self)
		return -ENOMEM;
	self->traffic = (struct pool_traffic){make, .is_paced = true, .is_endless = true};
	self->pipeline = pipeline;
	self->flows = (uint32_t)nt_run_number_or(run, "flows", 1, MAX_FLOWS, DEFAULT_FLOWS);
	self->frame_bytes = (uint32_t)nt_run_number_or(run, "size", MIN_FRAME_BYTES,
						       NT_MAX_INPUT_BYTES, POOL_LOAD_BYTES);
	nt_fill_text(self->text, sizeof(self->text), run->seed);
	*out = &self->traffic;
	if (!pipeline->stages[0].on_socket)
		return 0;
	self->traffic.take = take_event;
	self->connections =
		nt_run_alloc(run, NT_MEMORY_SPARSE, self->flows * sizeof(*self->connections));
	return self->connections ? 0 : -ENOMEM;
}

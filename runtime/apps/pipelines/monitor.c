/* The flow monitor. It counts each direction by its outermost headers, and passes everything. */
#include "pipelines.h"

static void parse(struct nt_replica *self, struct nt_parcel *parcel)
{
	parcel->remark = (uint8_t)read_frame(self->fabric, parcel, &(struct frame){0});
}

static bool extract(struct nt_replica *self, struct nt_parcel *parcel, struct nt_key *key)
{
	struct frame frame;

	if (parcel->remark || read_frame(self->fabric, parcel, &frame))
		return false;
	frame.flow.has_ports = false; /* or fragments would be listed apart from ports of 0 */
	flow_key(&frame, key);
	return true;
}

static json_t *describe(const struct nt_state *state)
{
	json_t *flow = describe_flow(state->key);

	json_object_set_new(flow, "packets", json_integer((json_int_t)state->packets));
	json_object_set_new(flow, "bytes", json_integer((json_int_t)state->bytes));
	return flow;
}

int define_monitor(struct nt_run *run, struct nt_pipeline *out)
{
	*out = (struct nt_pipeline){
		{
			{"parse", .transform = parse},
			{"count", .extract = extract, .key_bytes = sizeof(struct flow),
			 .lifespan_ns = flow_lifespan_ns(run), .describe = describe,
			 .computation = flow_totals},
		},
		{FLAW_NAMES, [NOT_IP] = "not_ip"},
		.keeps_frames = true,
	};
	return 0;
}

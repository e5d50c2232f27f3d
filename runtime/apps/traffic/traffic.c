#include "../capture/frame.h"
#include "sources.h"

/* The lesser end comes first. What is not IP shares one key. */
static void steer_frame(const struct nt_parcel *parcel, struct flow *key)
{
	struct frame frame = {parcel->data, parcel->len,
			      .wire_bytes = parcel->len + parcel->missing_bytes};
	const struct flow *flow = &frame.flow;

	if (frame_read_flow(&frame))
		return;

	int order = memcmp(flow->addresses[0], flow->addresses[1], sizeof(*flow->addresses));
	unsigned first = order ? order > 0 : flow->ports[0] > flow->ports[1];

	key->protocol = flow->protocol;
	for (unsigned end = 0; end < 2; end++) {
		key->ports[end] = flow->ports[end ^ first];
		memcpy(key->addresses[end], flow->addresses[end ^ first], sizeof(*flow->addresses));
	}
}

void traffic_steer(const struct nt_pipeline *pipeline, const struct nt_parcel *parcel,
		   struct nt_key *key)
{
	if (pipeline->stages[0].on_socket)
		memcpy(key->bytes, &parcel->socket.connection, sizeof(parcel->socket.connection));
	else if (pipeline->steer)
		pipeline->steer(parcel, key);
	else
		steer_frame(parcel, (struct flow *)key->bytes);
}

static int open_traffic(struct nt_run *run, const struct nt_pipeline *pipeline,
			struct pool_traffic **out)
{
	bool has_sockets = pipeline->stages[0].on_socket;

	if (nt_run_text(run, has_sockets ? "pcap_in" : "listen"))
		return nt_fail(run->error, -EINVAL,
			       has_sockets ? "the app serves sockets, and takes no capture"
					   : "the app has no `on_socket`, so it cannot listen");
	if (nt_run_text(run, "listen"))
		return traffic_sockets_open(run, out);
	return (nt_run_text(run, "pcap_in") ? traffic_replay_open
					    : traffic_load_open)(run, pipeline, out);
}

int nt_pipeline_prepare(struct nt_run *run, nt_pipeline_fn define)
{
	return pool_prepare(run, define, open_traffic);
}

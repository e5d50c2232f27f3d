/* Headers and flows, as all the packet apps read them. */
#include <arpa/inet.h>

#include "pipelines.h"

#define PARSE_INSTRUCTIONS 100
#define TCP_MIN_BYTES 20
#define UDP_BYTES 8
#define TCP_FIN 0x01
#define TCP_SYN 0x02
#define TCP_RST 0x04
#define TCP_ACK 0x10

unsigned read_frame(struct nt_fabric *fabric, const struct nt_parcel *parcel, struct frame *out)
{
	static const unsigned verdicts[] = {
		[FRAME_NOT_IP] = NOT_IP, [FRAME_MALFORMED] = MALFORMED, [FRAME_CUT] = CUT_SHORT};

	*out = (struct frame){parcel->data, parcel->len,
			      .wire_bytes = parcel->len + parcel->missing_bytes};
	if (fabric)
		nt_work(fabric, NT_WORK_INSTRUCTIONS, PARSE_INSTRUCTIONS);

	return verdicts[frame_read_flow(out)];
}

uint32_t payload_offset(const struct frame *frame)
{
	uint32_t start = frame->payload_offset;

	if (!frame->flow.has_ports || frame->flow.protocol == IPPROTO_SCTP)
		return start;
	if (frame->flow.protocol == IPPROTO_UDP)
		return start + UDP_BYTES;

	uint32_t header_bytes =
		start + TCP_MIN_BYTES <= frame->len ? 4 * (frame->data[start + 12] >> 4) : 0;

	return header_bytes >= TCP_MIN_BYTES && start + header_bytes <= frame->ip_end
		       ? start + header_bytes
		       : 0;
}

/* A segment to its own sender, or with the flags of a scan. */
static bool is_anomalous(const struct frame *frame)
{
	const struct flow *flow = &frame->flow;

	if (flow->protocol != IPPROTO_TCP || !flow->has_ports)
		return false;

	uint8_t flags = frame->data[frame->payload_offset + 13];

	return (flow->ports[0] == flow->ports[1] &&
		memcmp(flow->addresses[0], flow->addresses[1], sizeof(*flow->addresses)) == 0) ||
	       !(flags & (TCP_SYN | TCP_RST | TCP_ACK)) ||
	       (flags & TCP_SYN && flags & (TCP_FIN | TCP_RST));
}

static unsigned screen(struct nt_replica *self, struct nt_parcel *parcel)
{
	struct frame frame;
	unsigned verdict = read_frame(self->fabric, parcel, &frame);

	/* It may have IP behind MPLS or the like, so all of it counts as payload. */
	if (verdict == NOT_IP) {
		*span_in(parcel) = (struct span){0, parcel->len};
		return parcel->missing_bytes ? CUT_SHORT : NT_PASS;
	}
	if (verdict || frame.ip_end > frame.len)
		return verdict ? verdict : CUT_SHORT;

	uint32_t offset = payload_offset(&frame);

	*span_in(parcel) = (struct span){offset, frame.ip_end - offset};
	return !offset ? MALFORMED : is_anomalous(&frame) ? ANOMALOUS : NT_PASS;
}

const struct nt_stage screen_stage = {"screen", .filter = screen};

void flow_key(const struct frame *frame, struct nt_key *key)
{
	struct flow *own = (struct flow *)key->bytes;

	own->protocol = frame->flow.protocol;
	own->version = frame->flow.version;
	own->has_ports = frame->flow.has_ports;
	memcpy(own->ports, frame->flow.ports, sizeof(own->ports));
	memcpy(own->addresses, frame->flow.addresses, sizeof(own->addresses));
}

json_t *describe_address(uint8_t version, const uint8_t *address)
{
	char text[INET6_ADDRSTRLEN];

	return json_string(
		inet_ntop(version == 4 ? AF_INET : AF_INET6, address, text, sizeof(text)));
}

json_t *describe_flow(const struct flow *flow)
{
	return json_pack("{s:o, s:o, s:i, s:i, s:i}", "src",
			 describe_address(flow->version, flow->addresses[0]), "dst",
			 describe_address(flow->version, flow->addresses[1]), "proto",
			 flow->protocol, "sport", ntohs(flow->ports[0]), "dport",
			 ntohs(flow->ports[1]));
}

uint64_t flow_lifespan_ns(struct nt_run *run)
{
	return nt_run_text(run, "pcap_in") ? 0 : FLOW_LIFESPAN_NS;
}

struct totals {
	json_int_t flows, packets, bytes;
};

static void add_flow(void *sum, const struct nt_state *flow)
{
	struct totals *totals = sum;

	totals->flows++;
	totals->packets += (json_int_t)flow->packets;
	totals->bytes += (json_int_t)flow->bytes;
}

static json_t *describe_totals(const void *sum)
{
	const struct totals *totals = sum;

	return json_pack("{s:I, s:I, s:I}", "flows", totals->flows, "packets", totals->packets,
			 "bytes", totals->bytes);
}

const struct nt_computation flow_totals = {sizeof(struct totals), add_flow, describe_totals};

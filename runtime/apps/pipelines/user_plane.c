/* Three functions of a 5G user plane (Meili, 8.3), on packets in GTP-U tunnels (3GPP TS 29.281). */
#include "pipelines.h"

#define GTP_PORT 2152
#define GTP_BYTES 8
#define GTP_OPTIONS_BYTES 4
#define GTP_V1 0x30
#define GTP_HAS_OPTIONS 0x07
#define GTP_HAS_EXTENSION 0x04
#define GTP_PDU 0xff
#define INNER_HEAD_BYTES 256
#define SAMPLE_GTP_OFFSET (FRAME_ETHER_BYTES + FRAME_IPV4_BYTES + 8)
#define SAMPLE_INNER_OFFSET (SAMPLE_GTP_OFFSET + GTP_BYTES)

#define DEFAULT_LIMIT_PER_S 100000
#define WINDOW_NS NT_S
#define SLIDE_NS (WINDOW_NS / 10)

/* A user's packet: the one in the tunnel, or else the frame's own. */
struct user_packet {
	bool is_tunnelled;
	uint32_t teid, ip_bytes;
	struct flow outer, flow;
	struct span payload;
};

/* Where the inner packet starts, or 0. */
static uint32_t skip_gtp(const struct frame *frame, uint32_t offset)
{
	const uint8_t *gtp = frame->data + offset;
	uint32_t end = NT_MIN(frame->ip_end, frame->len), at = offset + GTP_BYTES;

	if (frame->flow.protocol != IPPROTO_UDP || frame->flow.ports[1] != htons(GTP_PORT) ||
	    at + GTP_OPTIONS_BYTES > end || (gtp[0] & 0xf0) != GTP_V1 || gtp[1] != GTP_PDU)
		return 0;
	at += gtp[0] & GTP_HAS_OPTIONS ? GTP_OPTIONS_BYTES : 0;
	/* Each extension starts with its length in words, and ends with the next one's type. */
	while (gtp[0] & GTP_HAS_EXTENSION && at < end && frame->data[at - 1]) {
		if (!frame->data[at])
			return 0;
		at += 4 * frame->data[at];
	}
	return at < end ? at : 0;
}

/* The parser wants a link header, so the inner headers are copied behind one. */
static unsigned read_inner(const struct frame *outer, uint32_t offset, struct user_packet *out)
{
	uint8_t head[FRAME_ETHER_BYTES + INNER_HEAD_BYTES] = {0};
	uint32_t len = NT_MIN(NT_MIN(outer->ip_end, outer->len) - offset, INNER_HEAD_BYTES);
	struct frame inner = {head, FRAME_ETHER_BYTES + len,
			      .wire_bytes = FRAME_ETHER_BYTES + outer->ip_end - offset};

	memcpy(head + FRAME_ETHER_BYTES, outer->data + offset, len);
	frame_set_type(head, FRAME_ETHER_BYTES, head[FRAME_ETHER_BYTES] >> 4);

	uint32_t start = frame_read_flow(&inner) ? 0 : payload_offset(&inner);

	/* In a first fragment its lengths reach too far, so the outer packet stands for it. */
	if (!start)
		return outer->is_fragment ? NT_PASS : MALFORMED;
	out->flow = inner.flow;
	out->ip_bytes = inner.ip_end - inner.ip_offset;
	out->payload = (struct span){offset + start - FRAME_ETHER_BYTES, inner.ip_end - start};
	out->is_tunnelled = true;
	return NT_PASS;
}

static unsigned read_user_packet(struct nt_fabric *fabric, const struct nt_parcel *parcel,
				 struct user_packet *out)
{
	struct frame frame;
	unsigned verdict = read_frame(fabric, parcel, &frame);
	uint32_t start = verdict ? 0 : payload_offset(&frame);

	if (!start)
		return verdict ? verdict : frame.ip_end > frame.len ? CUT_SHORT : MALFORMED;
	*out = (struct user_packet){
		.outer = frame.flow, .flow = frame.flow, .payload = {start, frame.ip_end - start}};

	uint32_t inner = skip_gtp(&frame, start);

	if (!inner)
		return NT_PASS;
	out->teid = load_be32(frame.data + start + 4);
	return read_inner(&frame, inner, out);
}

/* The load's packet goes into a tunnel of its own, if there is room. */
static void sample(struct nt_parcel *parcel, unsigned flow)
{
	struct frame frame;

	if (parcel->len < SAMPLE_INNER_OFFSET + FRAME_IPV4_BYTES + 8 ||
	    read_frame(NULL, parcel, &frame))
		return;

	uint32_t inner_bytes = parcel->len - SAMPLE_INNER_OFFSET;
	uint8_t *gtp = parcel->data + SAMPLE_GTP_OFFSET;
	struct flow outer = {IPPROTO_UDP,
			     4,
			     true,
			     {frame.flow.ports[0], htons(GTP_PORT)},
			     {{198, 51, 100, 1}, {198, 51, 100, 2}}};

	frame_build(gtp + GTP_BYTES - FRAME_ETHER_BYTES, &frame.flow,
		    FRAME_ETHER_BYTES + inner_bytes);
	frame_build(parcel->data, &outer, parcel->len);
	store_be16(gtp, GTP_V1 << 8 | GTP_PDU);
	store_be16(gtp + 2, inner_bytes);
	store_be16(gtp + 4, (flow + 1) >> 16);
	store_be16(gtp + 6, flow + 1);
}

/* A tunnel's id holds at the end that receives it. A source has none. */
struct party {
	uint32_t teid;
	uint8_t version, address[16];
};

static void name_tunnel(const struct user_packet *packet, struct nt_key *key)
{
	struct party *party = (struct party *)key->bytes;

	party->teid = packet->teid;
	party->version = packet->outer.version;
	memcpy(party->address, packet->outer.addresses[1], sizeof(party->address));
}

static void name_source(const struct user_packet *packet, struct nt_key *key)
{
	struct party *party = (struct party *)key->bytes;

	party->version = packet->flow.version;
	memcpy(party->address, packet->flow.addresses[0], sizeof(party->address));
}

static void steer_by_tunnel(const struct nt_parcel *parcel, struct nt_key *key)
{
	struct user_packet packet;

	if (!read_user_packet(NULL, parcel, &packet))
		name_tunnel(&packet, key);
}

static void steer_by_source(const struct nt_parcel *parcel, struct nt_key *key)
{
	struct user_packet packet;

	if (!read_user_packet(NULL, parcel, &packet))
		name_source(&packet, key);
}

static void remark_on_tunnel(struct nt_replica *self, struct nt_parcel *parcel)
{
	struct user_packet packet;
	unsigned verdict = read_user_packet(self->fabric, parcel, &packet);

	parcel->remark = verdict == NOT_IP || (!verdict && !packet.is_tunnelled) ? NOT_GTP
										 : (uint8_t)verdict;
}

static bool extract_tunnel(struct nt_replica *self, struct nt_parcel *parcel, struct nt_key *key)
{
	struct user_packet packet;

	if (parcel->remark || read_user_packet(self->fabric, parcel, &packet))
		return false;
	name_tunnel(&packet, key);
	span_in(parcel)->len = packet.ip_bytes;
	return true;
}

static unsigned account(struct nt_replica *self, struct nt_parcel *parcel,
			const struct nt_state *tunnel)
{
	*(json_int_t *)tunnel->value += span_in(parcel)->len;
	return NT_PASS;
}

static json_t *describe_usage(const struct nt_state *state)
{
	const struct party *party = state->key;

	return json_pack("{s:o, s:I, s:I, s:I}", "dst",
			 describe_address(party->version, party->address), "teid",
			 (json_int_t)party->teid, "packets", (json_int_t)state->packets,
			 "user_bytes", *(const json_int_t *)state->value);
}

int define_usage(struct nt_run *run, struct nt_pipeline *out)
{
	*out = (struct nt_pipeline){
		{
			{"parse", .transform = remark_on_tunnel},
			{"account", .extract = extract_tunnel, .on_flow = account,
			 .key_bytes = sizeof(struct party), .value_bytes = sizeof(json_int_t),
			 .describe = describe_usage, .computation = flow_totals},
		},
		{FLAW_NAMES, [NOT_GTP] = "not_gtp"},
		.steer = steer_by_tunnel,
		.sample = sample,
		.keeps_frames = true,
	};
	return 0;
}

static unsigned parse(struct nt_replica *self, struct nt_parcel *parcel)
{
	struct user_packet packet;
	unsigned verdict = read_user_packet(self->fabric, parcel, &packet);

	if (!verdict)
		*span_in(parcel) = packet.payload;
	return verdict == NOT_IP ? NT_PASS : verdict;
}

static bool extract_source(struct nt_replica *self, struct nt_parcel *parcel, struct nt_key *key)
{
	struct user_packet packet;

	if (read_user_packet(self->fabric, parcel, &packet))
		return false;
	name_source(&packet, key);
	return true;
}

/* Dropped packets count too, so a source gets through again only once it slows down. */
static unsigned limit(struct nt_replica *self, struct nt_parcel *parcel,
		      const struct nt_state *source)
{
	return source->packets > *(const uint64_t *)self->arg ? FLOODED : NT_PASS;
}

int define_ddos(struct nt_run *run, struct nt_pipeline *out)
{
	uint64_t *limit_per_s = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*limit_per_s));

	if (!limit_per_s)
		return -ENOMEM;
	*limit_per_s = nt_run_number_or(run, "limit_per_s", 1, UINT32_MAX, DEFAULT_LIMIT_PER_S);
	*out = (struct nt_pipeline){
		{
			{"parse", .filter = parse},
			{"limit", .extract = extract_source, .on_flow = limit,
			 .key_bytes = sizeof(struct party), .lifespan_ns = 2 * WINDOW_NS,
			 .window_ns = WINDOW_NS, .slide_ns = SLIDE_NS},
		},
		{FLAW_NAMES, [FLOODED] = "flooded"},
		limit_per_s,
		steer_by_source,
		sample,
		.keeps_frames = true,
	};
	return 0;
}

static unsigned parse_whole(struct nt_replica *self, struct nt_parcel *parcel)
{
	unsigned verdict = parse(self, parcel);
	const struct span *span = span_in(parcel);

	return !verdict && span->offset + span->len > parcel->len ? CUT_SHORT : verdict;
}

int define_inspection(struct nt_run *run, struct nt_pipeline *out)
{
	*out = (struct nt_pipeline){
		.stages = {{"parse", .filter = parse_whole}, match_stage(true)},
		.verdicts = {FLAW_NAMES, [MATCHED] = "matched"},
		.steer = steer_by_source,
		.sample = sample,
	};
	return add_seal_stage(run, out, 2);
}

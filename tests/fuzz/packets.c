/* Every reader of frames, on sound ones of each kind that the fuzzer has edited. */
#include <sanitizer/asan_interface.h>

#include "apps/capture/link.h"
#include "apps/ipsec/esp.h"
#include "apps/pipelines/pipelines.h"
#include "apps/tenants/ipv4.h"
#include "fabric/dpdk/frame.h"
#include "fuzz.h"

#define SAMPLE_BYTES 200

static const nt_pipeline_fn definitions[] = {define_monitor, define_usage, define_ddos,
					     define_inspection, define_ipcomp};
static struct nt_pipeline pipelines[NT_COUNT(definitions) + 1];
static struct nt_run_state *side;
static struct association directions[2];
static struct esp_packet esp;
static struct nt_parcel parcel;
static struct nt_port link_port;

static int prepare(struct nt_run *run)
{
	struct tunnel *tunnel;
	int err = tunnel_open(run, &tunnel);

	for (size_t i = 0; !err && i < NT_COUNT(directions); i++)
		err = association_open(&directions[i], run, tunnel, 0, i);
	for (size_t i = 0; !err && i < NT_COUNT(definitions); i++)
		err = definitions[i](run, &pipelines[i]);
	pipelines[NT_COUNT(definitions)].stages[0] = screen_stage;
	return err;
}

void fuzz_begin(void)
{
	side = prepare_side(NT_SOC, "{}", prepare);
	link_port = (struct nt_port){.local = nt_link_endpoint(NT_SOC, 0),
				     .peer = nt_link_endpoint(NT_CLIENT, 0)};
}

static void build_piece(void)
{
	static const uint8_t body[SAMPLE_BYTES - NT_UDP_HEADER_BYTES - CARRIER_HEADER_BYTES];
	struct piece piece = {.wire_bytes = sizeof(body)};

	piece_cut(&piece, body, sizeof(body), 0);
	piece_write(&piece, &(struct nt_port){.local = link_port.peer, .peer = link_port.local},
		    parcel.data);
}

static void build_arp_request(void)
{
	static const uint8_t type_and_head[] = {8, 6, 0, 1, 8, 0, 6, 4, 0, 1};

	memset(parcel.data, 0xff, 6);
	memcpy(parcel.data + 12, type_and_head, sizeof(type_and_head));
	memcpy(parcel.data + 38, &link_port.local.ipv4, 4);
}

/* No cipher runs here, so what follows ESP's header stays the fuzzer's to edit. */
static bool pass_esp(bool is_inbound, uint32_t wire_bytes)
{
	struct association self = directions[is_inbound];

	memcpy(esp_input(&esp), parcel.data, parcel.len);
	if (esp_begin(&self, &esp, parcel.len, wire_bytes))
		return false;
	touch(esp.op.src, esp.op.len);
	esp.op.status = 0;
	if (esp_finish(&self, &esp))
		return false;
	CHECK(esp.frame >= esp.buffer && esp.len <= sizeof(esp.buffer) &&
	      esp.frame + esp.len <= esp.buffer + sizeof(esp.buffer));
	return true;
}

static void build_sample(unsigned choice)
{
	const uint8_t protocols[] = {IPPROTO_UDP, IPPROTO_TCP, IPPROTO_SCTP, IPPROTO_COMP};
	const struct flow flow = {protocols[choice % 4], choice & 4 ? 6 : 4,
				  .has_ports = choice % 4 != 3};
	unsigned kind = choice >> 3 & 7;

	memset(&parcel, 0, offsetof(struct nt_parcel, data) + SAMPLE_BYTES);
	frame_build(parcel.data, &flow, parcel.len = SAMPLE_BYTES);
	if (kind == 1)
		pipelines[1].sample(&parcel, 1);
	else if (kind == 2)
		build_piece();
	else if (kind == 3)
		build_arp_request();
	else if (kind == 4 && pass_esp(false, parcel.len))
		memcpy(parcel.data, esp.frame, parcel.len = esp.len);
}

static void read_as_datagram(uint8_t *frame, uint32_t len)
{
	struct nt_packet packet = {frame, len, NULL};
	struct nt_datagram datagram;
	struct piece piece;

	if (nt_udp_parse(&packet, &datagram) == 0)
		touch(datagram.payload, datagram.len);
	if (piece_read(&packet, &link_port, &piece)) {
		touch(piece.data, piece.len);
		CHECK(piece_offset(&piece) + piece.len <= CARRIER_MAX_FRAME_BYTES);
	}
	if (nt_frame_judge(&link_port.local, &packet) == NT_FRAME_DELIVER) {
		CHECK(packet.len <= len);
		nt_frame_waive_offloaded_checksum(&packet);
	}
}

static void read_as_tenant(uint8_t *frame, uint32_t len)
{
	const uint8_t *part;
	struct ipv4 ip;

	if (!ipv4_find(&(struct nt_packet){frame, len, NULL}, &ip))
		return;
	touch(ip.payload, ip.payload_bytes);
	if ((part = ipv4_ports(&ip)))
		touch(part, 4);
	if ((part = ipcomp_plain(&ip, &len)))
		touch(part, len);
	if ((part = ipcomp_deflated(&ip, &len)))
		touch(part, len);
}

static void change_link(const struct link *link, const uint8_t *frame, uint32_t len)
{
	static uint8_t ether[NT_PARCEL_BYTES], back[NT_PARCEL_BYTES];
	struct link_header saved;
	uint32_t ether_bytes = link_to_ethernet(link, frame, len, &saved, ether);

	CHECK(link_from_ethernet(&saved, ether, ether_bytes, back) == len);
	CHECK(memcmp(back, frame, len) == 0);
}

/* Up to the first stage that calls an engine, which gets the span. */
static void run_stages(const struct nt_pipeline *pipeline)
{
	struct nt_replica replica = {.arg = pipeline->arg, .fabric = fabric};
	const struct nt_stage *stage = pipeline->stages;
	struct nt_key key = {{0}};

	parcel.remark = 0;
	parcel.meta[1] = 0;
	if (pipeline->steer)
		pipeline->steer(&parcel, &key);
	for (; stage->name && !stage->engine; stage++) {
		if (stage->filter && stage->filter(&replica, &parcel))
			return;
		if (stage->transform)
			stage->transform(&replica, &parcel);
		if (stage->extract)
			stage->extract(&replica, &parcel, &key);
	}
	if (stage->engine || pipeline->stages[0].filter == screen_stage.filter)
		CHECK((uint64_t)span_in(&parcel)->offset + span_in(&parcel)->len <= parcel.len);
}

void fuzz_one(struct input *input)
{
	unsigned choice = (unsigned)take_number(input, 1);
	const struct link *link = link_find((int)take_number(input, 2));
	uint32_t missing_bytes = choice & 64 ? (uint32_t)take_number(input, 2) : 0;

	build_sample(choice);
	parcel.len = (uint32_t)take_edits(input, parcel.data, parcel.len, NT_MAX_INPUT_BYTES);
	parcel.missing_bytes = missing_bytes;
	if (choice & 128) {
		frame_set_ipv4_checksum(parcel.data + FRAME_ETHER_BYTES);
		store_be16(parcel.data + NT_UDP_HEADER_BYTES - 2, 0);
	}

	uint8_t *frame = exact_copy(parcel.data, parcel.len);

	if (link)
		change_link(link, frame, parcel.len);
	read_as_tenant(frame, parcel.len);
	read_as_datagram(frame, parcel.len);
	free(frame);
	ASAN_POISON_MEMORY_REGION(parcel.data + parcel.len, NT_PARCEL_BYTES - parcel.len);
	for (size_t i = 0; i < NT_COUNT(pipelines); i++)
		run_stages(&pipelines[i]);
	pass_esp(false, parcel.len + missing_bytes);
	pass_esp(true, parcel.len + missing_bytes);
	ASAN_UNPOISON_MEMORY_REGION(parcel.data, NT_PARCEL_BYTES);
}

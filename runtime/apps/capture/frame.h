/* The headers of an Ethernet frame, which may be anyone's bytes. */
#ifndef NICTUNE_CAPTURE_FRAME_H
#define NICTUNE_CAPTURE_FRAME_H

#include <netinet/in.h>
#include <string.h>

#include <nictune/base.h>

#define FRAME_ETHER_BYTES 14
#define FRAME_IPV4_BYTES 20
#define FRAME_IPV6_BYTES 40
#define FRAME_MAX_TAGS 4
#define FRAME_MAX_LINK_BYTES (FRAME_ETHER_BYTES + 4 * FRAME_MAX_TAGS)
#define FRAME_MAX_EXTENSIONS 8

/* The most that frame_build() needs for headers: TCP over IPv6. */
#define FRAME_MAX_BUILT_HEADER_BYTES (FRAME_ETHER_BYTES + FRAME_IPV6_BYTES + 20)

/* In network byte order. An IPv4 address is the first four bytes, and then zeros. */
struct flow {
	uint8_t protocol;
	uint8_t version; /* 4 or 6 */
	bool has_ports;	 /* otherwise they are 0 */
	uint16_t ports[2];
	uint8_t addresses[2][16]; /* the source's, then the destination's, like `ports` */
};

enum frame_flaw {
	FRAME_SOUND,
	FRAME_NOT_IP,
	FRAME_MALFORMED, /* its headers contradict each other or its length, or are too many */
	FRAME_CUT,	 /* a header is in the frame, but not among the bytes at hand */
};

struct frame {
	const uint8_t *data;
	uint32_t len;	     /* at hand */
	uint32_t wire_bytes; /* of the whole frame */

	/* The rest is for the functions below to fill in. Offsets count from `data`. */
	uint32_t ip_offset, ip_end, payload_offset;
	bool is_fragment, is_later_fragment;
	struct flow flow;
};

/* Reads VLAN tags, and the version, addresses and length of the IP header. No checksum. */
enum frame_flaw frame_read_ip(struct frame *frame);

/* After that: skips IPv6's hop-by-hop, routing, fragment and destination headers. */
enum frame_flaw frame_read_protocol(struct frame *frame);

/* After that: the ports of TCP, UDP and SCTP, unless it is a later fragment. */
enum frame_flaw frame_read_ports(struct frame *frame);

/* All three in turn. */
enum frame_flaw frame_read_flow(struct frame *frame);

bool frame_protocol_has_ports(uint8_t protocol);

/* Writes an IP header without options for a packet of `ip_bytes`, and returns its length. */
uint32_t frame_build_ip(uint8_t *ip, const struct flow *flow, uint32_t ip_bytes);
void frame_set_ipv4_checksum(uint8_t *ip);

/* Writes the headers of a frame of `len` bytes, which must hold them, and leaves its payload. */
void frame_build(uint8_t *data, const struct flow *flow, uint32_t len);

/* Sets the type that ends a link header to that of this IP version. */
void frame_set_type(uint8_t *data, uint32_t link_bytes, uint8_t version);

static inline uint16_t load_be16(const uint8_t *data)
{
	return (uint16_t)(data[0] << 8 | data[1]);
}

static inline uint32_t load_be32(const uint8_t *data)
{
	return (uint32_t)load_be16(data) << 16 | load_be16(data + 2);
}

static inline void store_be16(uint8_t *data, uint32_t value)
{
	data[0] = (uint8_t)(value >> 8);
	data[1] = (uint8_t)value;
}

#endif

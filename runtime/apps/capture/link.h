/* Apps see Ethernet, so the header of another link type is exchanged for the way through them. */
#ifndef NICTUNE_CAPTURE_LINK_H
#define NICTUNE_CAPTURE_LINK_H

#include <nictune/base.h>

#define LINK_MAX_HEADER_BYTES 20
#define LINK_NAMES "Ethernet, Linux cooked, raw IP and loopback"

struct link {
	int type; /* libpcap's DLT_ */
	uint32_t header_bytes;
	int ether_type_offset; /* negative: it has none, and carries IP */
};

/* What a frame had in place of its Ethernet header. */
struct link_header {
	uint8_t data[LINK_MAX_HEADER_BYTES];
	uint32_t len;
	uint32_t ether_bytes; /* that stand in for it */
};

/* NULL for a type that is not among LINK_NAMES. */
const struct link *link_find(int type);

/* Both write at most `len` + LINK_MAX_HEADER_BYTES to `out`, and return how many. */
uint32_t link_to_ethernet(const struct link *link, const uint8_t *frame, uint32_t len,
			  struct link_header *saved, uint8_t *out);
uint32_t link_from_ethernet(const struct link_header *saved, const uint8_t *frame, uint32_t len,
			    uint8_t *out);

#endif

#include <pcap/dlt.h>

#include "frame.h"
#include "link.h"

static const struct link links[] = {
	{DLT_EN10MB, 0, -1}, {DLT_LINUX_SLL, 16, 14}, {DLT_LINUX_SLL2, 20, 0}, {DLT_RAW, 0, -1},
	{DLT_IPV4, 0, -1},   {DLT_IPV6, 0, -1},	      {DLT_NULL, 4, -1},       {DLT_LOOP, 4, -1},
};

const struct link *link_find(int type)
{
	for (size_t i = 0; i < NT_COUNT(links); i++)
		if (links[i].type == type)
			return &links[i];
	return NULL;
}

uint32_t link_to_ethernet(const struct link *link, const uint8_t *frame, uint32_t len,
			  struct link_header *saved, uint8_t *out)
{
	saved->len = NT_MIN(len, link->header_bytes);
	memcpy(saved->data, frame, saved->len);
	/* With no byte after its header, it becomes an Ethernet frame that is as useless. */
	saved->ether_bytes = link->type == DLT_EN10MB || len == saved->len ? 0 : FRAME_ETHER_BYTES;
	memset(out, 0, saved->ether_bytes);
	if (saved->ether_bytes && link->ether_type_offset >= 0)
		memcpy(out + FRAME_ETHER_BYTES - 2, frame + link->ether_type_offset, 2);
	else if (saved->ether_bytes)
		frame_set_type(out, FRAME_ETHER_BYTES, frame[saved->len] >> 4);
	memcpy(out + saved->ether_bytes, frame + saved->len, len - saved->len);
	return saved->ether_bytes + len - saved->len;
}

uint32_t link_from_ethernet(const struct link_header *saved, const uint8_t *frame, uint32_t len,
			    uint8_t *out)
{
	uint32_t skipped = NT_MIN(len, saved->ether_bytes);

	memcpy(mempcpy(out, saved->data, saved->len), frame + skipped, len - skipped);
	return saved->len + len - skipped;
}

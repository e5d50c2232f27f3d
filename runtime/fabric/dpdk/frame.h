/* What a real port does with each frame that arrives. */
#ifndef NICTUNE_FABRIC_DPDK_FRAME_H
#define NICTUNE_FABRIC_DPDK_FRAME_H

#include <nictune/port.h>

#define NT_MIN_FRAME_BYTES 60

enum nt_verdict {
	NT_FRAME_DROP,
	NT_FRAME_DELIVER, /* whole IPv4 UDP for `local`, to any UDP port; `len` loses any padding */
	NT_FRAME_ANSWER,  /* it was an ARP request for `local`, and is now the reply */
};

/* Checksums are left to nt_udp_parse(). */
enum nt_verdict nt_frame_judge(const struct nt_endpoint *local, struct nt_packet *packet);

/*
 * Linux leaves UDP's checksum to the card, so over a virtual link it arrives half done. This marks
 * such a datagram, which was delivered, as having none.
 */
void nt_frame_waive_offloaded_checksum(const struct nt_packet *packet);

#endif

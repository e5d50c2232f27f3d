/* The IPv4 packet in an Ethernet frame, and its payload's compression (RFC 3173). */
#ifndef NICTUNE_TENANTS_IPV4_H
#define NICTUNE_TENANTS_IPV4_H

#include <rte_ether.h>
#include <rte_ip.h>

#include <nictune/port.h>

struct ipv4 {
	struct rte_ipv4_hdr *header; /* in the frame */
	uint8_t *payload;
	uint32_t payload_bytes;
	bool is_fragment;
};

/* False for a frame without a whole one. The frame must start at an even address. */
bool ipv4_find(const struct nt_packet *frame, struct ipv4 *out);

/* After a change to the header. */
void ipv4_seal(struct rte_ipv4_hdr *header);

/* A UDP or TCP packet's two ports, or NULL. */
uint8_t *ipv4_ports(const struct ipv4 *ip);

/* What to deflate or to inflate, or NULL if the packet goes on as it is. */
const uint8_t *ipcomp_plain(const struct ipv4 *ip, uint32_t *len);
const uint8_t *ipcomp_deflated(const struct ipv4 *ip, uint32_t *len);

/*
 * Each puts the result in the payload's place, in a frame with room for NT_MAX_FRAME_BYTES. The
 * first leaves a packet that would not shrink, and the second is false for one that would not fit.
 */
void ipcomp_wrap(struct nt_packet *frame, const uint8_t *deflated, uint32_t len);
bool ipcomp_unwrap(struct nt_packet *frame, const uint8_t *plain, uint32_t len);

#endif

/*
 * replicate: moves a file from the host through the soc to the client.
 *
 * The source reads chunks into slots of host memory and announces each. The relay fetches them by
 * DMA, cuts them into blocks, deflates those if asked, and sends them over the wire. The sink
 * inflates and writes them, and keeps the file only if its digest is the source's, which
 * comes last, as an empty block. chain/chain.h describes the way to several backups.
 */
#ifndef NICTUNE_REPLICATE_H
#define NICTUNE_REPLICATE_H

#include <nictune/actor.h>
#include <nictune/udp.h>

#include "original.h"
#include "pieces.h"
#include "wire.h"

enum replicate_actor {
	SOURCE,
	RELAY,
	SINK,
	REPLICATE_ACTORS
};

/* To the relay: the next slot holds `len` bytes. 0 ends the file. An empty message frees a slot. */
struct announcement {
	uint32_t len;
	XXH128_canonical_t digest; /* at the end */
};

static inline int slots_open(struct nt_run *run, struct slots *slots)
{
	*slots = slots_of(&run->tuning);
	return nt_run_region(run, "chunks", (size_t)slots->count * slots->bytes, &slots->region);
}

/* False for anything but a datagram from the other end: on a network, strangers send too. */
static inline bool parse_from_peer(const struct nt_actor *self, const struct nt_packet *packet,
				   struct nt_datagram *out)
{
	const struct nt_endpoint *peer = &nt_actor_port(self)->peer;

	return nt_udp_parse(packet, out) == 0 && out->from.ipv4 == peer->ipv4 &&
	       out->from.udp_port == peer->udp_port;
}

extern const struct nt_actor_def replicate_source, replicate_relay, replicate_sink;

#endif

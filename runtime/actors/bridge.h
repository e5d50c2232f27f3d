/* The runtime's actor that serves the channels between host and soc. */
#ifndef NICTUNE_ACTORS_BRIDGE_H
#define NICTUNE_ACTORS_BRIDGE_H

#include "credit.h"
#include "migration.h"

struct bridge {
	struct side *side;
	struct nt_channel *channel;
	struct nt_accel *dma;
	struct actor *sending; /* whose first message is partly in the channel */
	unsigned next_outgoing;
	struct nt_message *receiving;
	uint64_t held_since_ns;	 /* 0 unless a frame is open */
	uint64_t sent, received; /* whole messages */
	struct credits credits;
	struct migration migration;
};

#endif

/*
 * Deficit weighted round robin on bytes (FairNIC 4.2.2), for one level of a tree. A queue sends
 * while it is in credit and pays afterwards, so nobody needs to look at its next packet.
 */
#ifndef NICTUNE_TENANT_DWRR_H
#define NICTUNE_TENANT_DWRR_H

#include <nictune/base.h>

#define DWRR_MAX_QUEUES 16

struct dwrr {
	unsigned count, turn;
	int quanta_bytes[DWRR_MAX_QUEUES], deficits_bytes[DWRR_MAX_QUEUES];
};

/* Weights are from 1 to 1000. */
void nt_dwrr_init(struct dwrr *dwrr, const unsigned *weights, unsigned count);

/* Whose turn it is. `backlogged` has a bit for each queue with a packet, and at least one. */
unsigned nt_dwrr_next(struct dwrr *dwrr, unsigned backlogged);

/* For the packet that that queue has sent. */
static inline void nt_dwrr_charge(struct dwrr *dwrr, uint32_t bytes)
{
	dwrr->deficits_bytes[dwrr->turn] -= (int)bytes;
}

#endif

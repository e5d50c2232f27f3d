/* Whether DPDK can have hugepages. It gets only one try to start, so this is found out before. */
#ifndef NICTUNE_FABRIC_DPDK_HUGEPAGES_H
#define NICTUNE_FABRIC_DPDK_HUGEPAGES_H

#include <nictune/base.h>

/*
 * -ENOMEM if this user cannot have that many now. Otherwise a descriptor, to close once DPDK has
 * taken them. Until then other nodes on this machine wait, and do not count on the same pages.
 */
int nt_hugepages_claim(size_t bytes);

#endif

/* The test double's doca_types.h: only what the provider calls. */
#ifndef NICTUNE_DOUBLE_TYPES_H
#define NICTUNE_DOUBLE_TYPES_H

#include <stddef.h>
#include <stdint.h>

union doca_data {
	void *ptr;
	uint64_t u64;
};

enum doca_access_flag {
	DOCA_ACCESS_FLAG_LOCAL_READ_ONLY = 0,
	DOCA_ACCESS_FLAG_LOCAL_READ_WRITE = 1,
	DOCA_ACCESS_FLAG_PCI_READ_ONLY = 2,
	DOCA_ACCESS_FLAG_PCI_READ_WRITE = 4
};

#endif

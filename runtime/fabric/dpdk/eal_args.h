/* The arguments with which DPDK starts: it binds only what is named, and leaves no files. */
#ifndef NICTUNE_FABRIC_DPDK_EAL_ARGS_H
#define NICTUNE_FABRIC_DPDK_EAL_ARGS_H

#include "nic_conf.h"

#define NT_EAL_MEMORY_MIB 384
#define NT_EAL_MAX_ARGS 64

struct nt_eal_conf {
	unsigned main_cpu;
	json_t *given; /* the description's `eal`. A list replaces the choice of memory. */
	const struct nt_nic_conf *nics;
	unsigned nic_count;
	bool has_hugepages;
	bool has_auxiliary_bus; /* DPDK has the driver, without which it refuses the bus's name */
	const char *telemetry;	/* the prefix under which to offer it, or NULL */
};

struct nt_eal_args {
	int count;
	char *values[NT_EAL_MAX_ARGS + 1];
	size_t used_bytes;
	bool overflowed;
	char text[4096];
};

/* Looks at nothing but `conf`. */
int nt_eal_args_build(const struct nt_eal_conf *conf, struct nt_error *error,
		      struct nt_eal_args *out);

#endif

/* The real ports that a node's description names in `nics`. */
#ifndef NICTUNE_FABRIC_DPDK_NIC_CONF_H
#define NICTUNE_FABRIC_DPDK_NIC_CONF_H

#include <nictune/port.h>

#define NT_MAX_NICS NT_ROLES

enum nt_nic_kind {
	NT_NIC_PCI,
	NT_NIC_FUNCTION,  /* a scalable function, on the auxiliary bus */
	NT_NIC_INTERFACE, /* the kernel's, through af_packet */
	NT_NIC_KINDS
};

/* Its texts belong to the description. */
struct nt_nic_conf {
	enum nt_nic_kind kind;
	const char *device, *args;
	struct nt_endpoint local; /* without a UDP port, and without a MAC unless `sets_mac` */
	unsigned queues;
	bool rss, sets_mac;
	bool leads_to[NT_ROLES];
};

/* Returns how many there are. `nics` may be NULL. */
int nt_nic_confs_parse(json_t *nics, struct nt_error *error, struct nt_nic_conf out[NT_MAX_NICS]);

/* Each is false for NULL, and for anything but one station's address. */
bool nt_parse_mac(const char *text, struct nt_endpoint *out);
bool nt_parse_ipv4(const char *text, struct nt_endpoint *out);

#endif

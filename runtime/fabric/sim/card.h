/* A card's parameters, under the names and in the units of its file (docs/cards.md). */
#ifndef NICTUNE_FABRIC_SIM_CARD_H
#define NICTUNE_FABRIC_SIM_CARD_H

#include <nictune/queue.h>

#define SIM_CACHE_LEVELS 3
#define SIM_MAX_BANKS 64

struct sim_dram {
	double read_mops, write_mops, bank_read_mops, bank_write_mops, row_bytes, banks;
	double group_banks; /* 0: the banks form no groups */
	double group_read_mops, group_write_mops;
};

/* The cores and memory of the host, the soc or a client. */
struct sim_side {
	double cores, poll_ns, post_ns, mmio_ns, receive_ns, post_mops;
	double receive_gbps; /* 0: a message costs the same at every size */
	double instruction_ns, copy_gbps, hash_gbps;
	double engine_gbps[NT_OPCODES];
	double cache_bytes[SIM_CACHE_LEVELS], cache_ns[SIM_CACHE_LEVELS], memory_ns;
	double cache_ways, cache_line_bytes; /* of the last level */
	double ddio;
	struct sim_dram dram; /* where there is no DDIO */
};

struct sim_collapse {
	double bytes; /* 0: there is none */
	double share;
};

struct sim_accelerator {
	double gbps; /* 0: there is none */
	double op_ns, batch_ns, latency_ns;
};

struct sim_card {
	struct {
		double gbps, latency_ns, mtu_bytes, header_bytes;
	} network;
	struct {
		double mops, latency_ns, outstanding_reads, dma_tags, inline_bytes,
			max_message_bytes;
	} nic;
	struct {
		double gbps, efficiency, header_bytes, latency_ns, switch_ns, host_mtu, soc_mtu;
		double counters;
	} pcie;
	struct sim_side sides[NT_ROLES];
	struct {
		double gbps, pcie_gbps, pcie_mtu;
	} clients;
	struct {
		double on_path, link_ns, doorbell_waits;
		struct sim_collapse collapse;
	} soc;
	struct {
		double gbps;	  /* 0: there is no engine */
		double read_gbps; /* 0: as fast as writing */
		double op_ns, latency_ns, max_bytes, max_pieces;
		struct sim_collapse collapse;
	} dma;
	struct sim_accelerator accelerators[NT_OPCODES];
	double noise;
};

/* A part that is null is all zeros. Otherwise no parameter may be absent or out of range. */
int sim_card_read(json_t *file, struct nt_error *error, struct sim_card *out);

#endif

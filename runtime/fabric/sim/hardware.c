/*
 * What a transfer costs. It takes its turn at every server on its way at once, and is over when
 * the last of them has served it and it has travelled the way. So each server's capacity holds
 * exactly, whatever shares it, and a transfer needs no event for each hop.
 */
#include <math.h>

#include "sim.h"

#define DESCRIPTOR_BYTES 64 /* a work request, or a completion */
#define READ_REQUEST_BYTES 512
#define HALF_NORMAL_SPREAD 0.603
#define NO_BANK UINT64_MAX

struct trip {
	struct nt_sim *sim;
	uint64_t served_ps;
};

static inline void occupy(struct trip *trip, struct sim_server *server, double ps)
{
	server->free_ps =
		NT_MAX(server->free_ps, trip->sim->now_ps) + (uint64_t)(ps * server->pace);
	trip->served_ps = NT_MAX(trip->served_ps, server->free_ps);
}

static inline uint32_t packets_of(uint32_t bytes, uint32_t mtu_bytes)
{
	return bytes <= mtu_bytes ? 1 : (bytes + mtu_bytes - 1) / mtu_bytes;
}

/* A link takes turns among connections, so a bare request or answer passes the data that waits. */
static inline void carry(struct trip *trip, struct sim_lane *lane, uint32_t bytes, uint32_t packets,
			 double header_bytes)
{
	struct trip passing = *trip;

	occupy(bytes ? trip : &passing, &lane->server,
	       (bytes + packets * header_bytes) * lane->ps_per_byte);
}

static inline void carry_data(struct trip *trip, struct sim_lane *lane, uint32_t bytes,
			      uint32_t mtu_bytes)
{
	uint32_t packets = packets_of(bytes, mtu_bytes);

	lane->packets += packets;
	carry(trip, lane, bytes, packets, trip->sim->card.pcie.header_bytes);
}

/* With DDIO the cache takes the access. Without, neighbours wait for one bank and its group. */
static void access_memory(struct trip *trip, struct sim_node *node, uint64_t offset, bool reads)
{
	const struct sim_dram *dram = &node->side->dram;

	if (node->side->ddio != 0)
		return;
	occupy(trip, &node->dram, ps_per_op(reads ? dram->read_mops : dram->write_mops));
	if (offset == NO_BANK)
		return;

	uint64_t bank = offset / (uint64_t)dram->row_bytes % (uint64_t)dram->banks;

	occupy(trip, &node->banks[bank],
	       ps_per_op(reads ? dram->bank_read_mops : dram->bank_write_mops));
	if (dram->group_banks > 0)
		occupy(trip, &node->bank_groups[bank / (uint64_t)dram->group_banks],
		       ps_per_op(reads ? dram->group_read_mops : dram->group_write_mops));
}

static double round_trip_ps(const struct sim_node *node)
{
	return 2 * node->one_way_ps + ps_of_ns(node->side->memory_ns);
}

/*
 * The NIC's cores keep as many requests in progress as there are tags, and a request keeps its
 * place while it waits for PCIe. So memory that is further away lowers the rate of small requests.
 * A long request waits only once, since its packets follow each other.
 */
static void wait_for_pcie(struct trip *trip, struct sim_node *node, bool reads)
{
	occupy(trip, &node->machine->nic,
	       (reads ? round_trip_ps(node) : node->one_way_ps) / trip->sim->card.nic.dma_tags);
}

/* Returns the way there and back. Each read request holds one of the NIC's tags for that long. */
static double fetch(struct trip *trip, struct sim_node *node, uint32_t bytes)
{
	const struct sim_card *card = &trip->sim->card;
	uint32_t requests = packets_of(bytes, READ_REQUEST_BYTES);

	occupy(trip, &node->machine->tags, requests * round_trip_ps(node) / card->nic.dma_tags);
	wait_for_pcie(trip, node, true);
	for (unsigned i = 0; i < node->link_count; i++) {
		carry(trip, &node->links[i]->out, 0, requests, card->pcie.header_bytes);
		carry_data(trip, &node->links[i]->in, bytes, node->pcie_mtu_bytes);
	}
	return round_trip_ps(node);
}

/* A write is posted: nothing waits for an answer. */
static void store(struct trip *trip, struct sim_node *node, uint32_t bytes)
{
	for (unsigned i = 0; i < node->link_count; i++)
		carry_data(trip, &node->links[i]->out, bytes, node->pcie_mtu_bytes);
}

/* Returns the way. The switch holds each packet until it has all of it. */
static double cross_wire(struct trip *trip, struct sim_machine *from, struct sim_machine *to,
			 uint32_t bytes)
{
	const struct sim_card *card = &trip->sim->card;
	uint32_t packets = packets_of(bytes, (uint32_t)card->network.mtu_bytes);

	if (from == to)
		return 0;
	carry(trip, &from->wire.out, bytes, packets, card->network.header_bytes);
	carry(trip, &to->wire.in, bytes, packets, card->network.header_bytes);
	return ps_of_ns(card->network.latency_ns) +
	       NT_MIN(bytes, card->network.mtu_bytes) * to->wire.in.ps_per_byte;
}

static uint64_t after(const struct trip *trip, double way_ps)
{
	return trip->served_ps + (uint64_t)(way_ps * trip->sim->latency_pace);
}

/* Spreads single requests a little, so that they do not move in lockstep. */
static double jitter(struct nt_sim *sim)
{
	return 1 + sim->card.noise * (nt_rng_unit(&sim->rng) - 0.5);
}

/* A single request comes with its doorbell. For several, the NIC goes back to read them. */
uint64_t sim_ring_doorbell(struct sim_node *node, unsigned requests)
{
	struct trip trip = {node->sim, node->sim->now_ps};

	if (requests > 1)
		return after(&trip, fetch(&trip, node, requests * DESCRIPTOR_BYTES));
	for (unsigned i = 0; i < node->link_count; i++)
		carry(&trip, &node->links[i]->in, DESCRIPTOR_BYTES, 1,
		      node->sim->card.pcie.header_bytes);
	return trip.served_ps;
}

/* The cause is unknown (off-path paper, 3.2), so the effect is modelled: a share of the rate. */
static void stall(struct trip *trip, const struct sim_transfer *transfer,
		  const struct sim_collapse *collapse, double gbps)
{
	if (collapse->bytes > 0 && transfer->whole_bytes > collapse->bytes)
		occupy(trip,
		       &(transfer->requester->fabric.role == NT_CLIENT ? transfer->responder
								       : transfer->requester)
				->machine->stall,
		       transfer->bytes * ps_per_byte(collapse->share * gbps));
}

/* A NIC's rate is that of a packet in and a packet out. Nothing answers a datagram. */
static void use_nics(struct trip *trip, const struct sim_transfer *transfer, bool reads)
{
	const struct sim_card *card = &trip->sim->card;
	struct sim_node *requester = transfer->requester, *responder = transfer->responder;
	double ps = packets_of(transfer->bytes, (uint32_t)card->network.mtu_bytes) *
		    ps_per_op(card->nic.mops) / (transfer->is_datagram ? 2 : 1);
	bool is_inside = requester->machine == responder->machine;

	occupy(trip, &requester->machine->nic, ps);
	occupy(trip, &responder->machine->nic, ps);
	/* The soc's own traffic waits for its cores in any case. */
	if (!is_inside && card->soc.on_path != 0) {
		if (requester->fabric.role == NT_HOST)
			occupy(trip, &requester->machine->path, ps);
		if (responder->fabric.role == NT_HOST)
			occupy(trip, &responder->machine->path, ps);
	}
	if (transfer->is_first)
		occupy(trip, &requester->posts, ps_per_op(requester->side->post_mops));
	if (is_inside || (reads ? responder : requester)->fabric.role == NT_SOC)
		stall(trip, transfer, &card->soc.collapse,
		      NT_MIN(card->network.gbps, card->pcie.gbps));
}

/* Between the NICs and the memories. Returns what that adds to the way to the responder. */
static double move_payload(struct trip *trip, const struct sim_transfer *transfer, bool reads)
{
	struct sim_node *near = transfer->requester, *far = transfer->responder;
	enum nt_opcode code = transfer->code;
	uint32_t bytes = transfer->bytes;

	access_memory(trip, far, code == NT_OP_SEND ? NO_BANK : transfer->offset, reads);
	store(trip, reads ? near : far, bytes);
	wait_for_pcie(trip, reads ? near : far, false);
	if (code == NT_OP_ATOMIC || code == NT_OP_SWAP)
		store(trip, far, bytes);
	if (reads)
		return fetch(trip, far, bytes);
	return far->one_way_ps + (transfer->inlined ? 0 : fetch(trip, near, bytes));
}

struct sim_times sim_rdma(const struct sim_transfer *transfer)
{
	struct sim_node *near = transfer->requester, *far = transfer->responder;
	struct trip trip = {near->sim, near->sim->now_ps};
	enum nt_opcode code = transfer->code;
	bool reads = !nt_opcode_sends_data(code);
	uint32_t bytes = transfer->bytes;
	double nic_ps = ps_of_ns(near->sim->card.nic.latency_ns), there_ps = 2 * nic_ps;
	double back_ps = 2 * nic_ps + near->one_way_ps, spread = jitter(near->sim);

	use_nics(&trip, transfer, reads);
	there_ps += cross_wire(&trip, near->machine, far->machine, reads ? 0 : bytes);
	if (!transfer->is_datagram)
		back_ps += cross_wire(&trip, far->machine, near->machine, reads ? bytes : 0);
	/* The responder's NIC answers an empty request by itself. */
	if (bytes)
		there_ps += move_payload(&trip, transfer, reads);
	if (code == NT_OP_SEND)
		store(&trip, far, DESCRIPTOR_BYTES);
	if (transfer->signalled)
		store(&trip, near, DESCRIPTOR_BYTES);
	return (struct sim_times){after(&trip, there_ps * spread),
				  after(&trip, (there_ps + back_ps) * spread)};
}

/*
 * It passes the NIC by, and crosses only the host's link, in packets that the soc can take. The
 * engine sets up one request while it moves another's data, so only a lone one waits for both.
 */
uint64_t sim_dma(const struct sim_transfer *transfer)
{
	struct nt_sim *sim = transfer->requester->sim;
	const struct sim_card *card = &sim->card;
	struct sim_link *link = &transfer->requester->machine->pcie[0];
	struct trip trip = {sim, sim->now_ps};
	bool reads = transfer->code == NT_OP_DMA_READ;
	double setup_ps = ps_of_ns(card->dma.op_ns);
	double gbps = reads && card->dma.read_gbps > 0 ? card->dma.read_gbps : card->dma.gbps;
	double move_ps = transfer->bytes * ps_per_byte(gbps);

	occupy(&trip, &transfer->requester->machine->dma, NT_MAX(setup_ps, move_ps));
	carry_data(&trip, reads ? &link->in : &link->out, transfer->bytes,
		   (uint32_t)NT_MIN(card->pcie.host_mtu, card->pcie.soc_mtu));
	access_memory(&trip, transfer->responder, transfer->offset, reads);
	stall(&trip, transfer, &card->dma.collapse, NT_MIN(gbps, card->pcie.gbps));
	return after(&trip,
		     NT_MIN(setup_ps, move_ps) + ps_of_ns(card->dma.latency_ns) * jitter(sim));
}

uint64_t sim_accelerate(struct sim_node *node, enum nt_opcode code, uint32_t bytes, bool is_first)
{
	const struct sim_accelerator *engine = &node->sim->card.accelerators[code];
	struct trip trip = {node->sim, node->sim->now_ps};

	occupy(&trip, &node->machine->accelerators[code],
	       ps_of_ns(engine->op_ns + (is_first ? engine->batch_ns : 0)) +
		       bytes * ps_per_byte(engine->gbps));
	return after(&trip, ps_of_ns(engine->latency_ns) * jitter(node->sim));
}

void sim_charge_path(struct sim_node *node, uint64_t busy_ps)
{
	if (node->fabric.role == NT_SOC && node->sim->card.soc.on_path != 0)
		occupy(&(struct trip){node->sim, 0}, &node->machine->path,
		       (double)busy_ps / node->side->cores);
}

static void set_speed(struct sim_link *link, double gbps)
{
	link->in.ps_per_byte = link->out.ps_per_byte = ps_per_byte(gbps);
}

static void sim_machine_init(struct sim_machine *machine, const struct sim_card *card,
			     bool is_client)
{
	double pcie_gbps = is_client ? card->clients.pcie_gbps : card->pcie.gbps;

	set_speed(&machine->wire, is_client ? card->clients.gbps : card->network.gbps);
	set_speed(&machine->pcie[0], pcie_gbps * card->pcie.efficiency);
	set_speed(&machine->pcie[1], pcie_gbps * card->pcie.efficiency);
}

/* An off-path soc hangs on the switch by a link of its own, which never limits it. */
void sim_node_attach(struct sim_node *node, unsigned server)
{
	const struct sim_card *card = &node->sim->card;
	enum nt_role role = node->fabric.role;
	bool has_switch =
		role != NT_CLIENT && card->sides[NT_SOC].cores > 0 && card->soc.on_path == 0;
	const double mtus[NT_ROLES] = {card->clients.pcie_mtu, card->pcie.host_mtu,
				       card->pcie.soc_mtu};

	node->machine = role == NT_CLIENT ? &node->own_machine : &node->sim->servers[server];
	sim_machine_init(node->machine, card, role == NT_CLIENT);
	if (role != NT_CLIENT)
		node->sim->server_count = NT_MAX(node->sim->server_count, server + 1);
	if (role != NT_SOC)
		node->links[node->link_count++] = &node->machine->pcie[0];
	if (has_switch)
		node->links[node->link_count++] = &node->machine->pcie[1];
	node->pcie_mtu_bytes = (uint32_t)mtus[role];
	node->one_way_ps = ps_of_ns((role == NT_SOC ? card->soc.link_ns : card->pcie.latency_ns) +
				    (has_switch ? card->pcie.switch_ns : 0));
}

static double normal(struct nt_rng *rng)
{
	double radius = sqrt(-2 * log(nt_rng_unit(rng)));

	return radius * cos(2 * M_PI * nt_rng_unit(rng));
}

static void reset(struct nt_sim *sim, struct sim_server *servers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		servers[i] = (struct sim_server){
			.pace = 1 + sim->card.noise * fabs(normal(&sim->rng)) / HALF_NORMAL_SPREAD};
}

static void reset_machine(struct nt_sim *sim, struct sim_machine *machine)
{
	struct sim_server *const servers[] = {
		&machine->wire.in.server,
		&machine->wire.out.server,
		&machine->pcie[0].in.server,
		&machine->pcie[0].out.server,
		&machine->pcie[1].in.server,
		&machine->pcie[1].out.server,
		&machine->nic,
		&machine->tags,
		&machine->stall,
		&machine->dma,
	};

	for (size_t i = 0; i < NT_COUNT(servers); i++)
		reset(sim, servers[i], 1);
	reset(sim, machine->accelerators, NT_OPCODES);
	machine->path = (struct sim_server){.pace = 1};
}

void sim_hardware_reset(struct nt_sim *sim)
{
	sim->latency_pace = exp(sim->card.noise * normal(&sim->rng));
	for (unsigned i = 0; i < sim->server_count; i++)
		reset_machine(sim, &sim->servers[i]);
	for (unsigned i = 0; i < sim->node_count; i++) {
		struct sim_node *node = sim->nodes[i];

		node->cpu_pace = exp(sim->card.noise * normal(&sim->rng));
		sim_cache_clear(node);
		reset(sim, &node->posts, 1);
		reset(sim, &node->dram, 1);
		reset(sim, node->banks, (size_t)node->side->dram.banks);
		reset(sim, node->bank_groups, (size_t)node->side->dram.banks);
		if (node->machine == &node->own_machine)
			reset_machine(sim, node->machine);
	}
}

/* The mesh as datagrams through the NICs, with whatever faults a test has set. */
#include <stdlib.h>
#include <string.h>

#include "sim.h"

#define MAX_WAITING 4096 /* messages, as a receive ring would hold */
#define HEADER_BYTES 42	 /* of Ethernet, IP and UDP */

struct parcel {
	struct parcel *next;
	struct sim_node *sender;
	unsigned from, to, lane;
	uint32_t len;
	uint64_t data[];
};

struct sim_mesh {
	struct nt_mesh mesh;
	struct sim_mesh *next;
	struct sim_node *node;
	struct nt_mesh_conf conf;
	struct parcel *first, *last, *shown;
	unsigned waiting, waiter;
};

/* NULL while its server is down, or cut off from the sender. */
static struct sim_mesh *receiver_of(const struct parcel *parcel)
{
	const struct nt_sim *sim = parcel->sender->sim;
	struct sim_mesh *mesh =
		sim->faults.cut[parcel->from] >> parcel->to & 1 ? NULL : sim->meshes;

	while (mesh && (mesh->conf.self != parcel->to || mesh->conf.lane != parcel->lane))
		mesh = mesh->next;
	return mesh;
}

static void arrive(void *object, uint64_t unused)
{
	struct parcel *parcel = object;
	struct sim_mesh *to = receiver_of(parcel);

	if (!to || to->waiting == MAX_WAITING) {
		free(parcel);
		return;
	}
	*(to->first ? &to->last->next : &to->first) = parcel;
	to->last = parcel;
	to->waiting++;
	sim_wake(to->node, to->waiter);
}

static bool happens(struct nt_sim *sim, double chance)
{
	return chance > 0 && nt_rng_unit(&sim->rng) <= chance;
}

static void depart(void *object, uint64_t unused)
{
	struct parcel *parcel = object;
	struct nt_sim *sim = parcel->sender->sim;
	const struct sim_mesh *to = receiver_of(parcel);
	uint32_t bytes = parcel->len + HEADER_BYTES;

	if (!to || happens(sim, sim->faults.loss)) {
		free(parcel);
		return;
	}

	struct sim_times times = sim_rdma(&(struct sim_transfer){
		parcel->sender, to->node, NT_OP_SEND, bytes, bytes, .is_first = true,
		.inlined = bytes <= sim->card.nic.inline_bytes, .is_datagram = true});

	if (happens(sim, sim->faults.delay))
		times.lands_ps += nt_rng_below(&sim->rng, sim->faults.max_delay_ns) * PS_PER_NS;
	sim_schedule(sim, times.lands_ps, arrive, parcel, 0);
}

static double packets_of(const struct sim_node *node, uint32_t len)
{
	uint32_t mtu_bytes = (uint32_t)node->sim->card.network.mtu_bytes;
	uint32_t packets = (len + HEADER_BYTES + mtu_bytes - 1) / mtu_bytes;

	return packets;
}

static void mesh_send(struct nt_mesh *mesh, unsigned server, const void *data, uint32_t len)
{
	struct sim_mesh *self = (struct sim_mesh *)mesh;
	struct sim_node *node = self->node;

	sim_spend(node,
		  ps_of_ns(packets_of(node, len) * node->side->post_ns + node->side->mmio_ns));
	for (int copies = 1 + happens(node->sim, node->sim->faults.repeat); copies > 0; copies--) {
		struct parcel *parcel = malloc(sizeof(*parcel) + len);

		node->sim->out_of_memory |= !parcel;
		if (!parcel)
			return;
		*parcel =
			(struct parcel){NULL, node, self->conf.self, server, self->conf.lane, len};
		memcpy(parcel->data, data, len);
		sim_schedule(node->sim, sim_clock_ps(node->sim) + (uint64_t)node->one_way_ps,
			     depart, parcel, 0);
	}
}

static int mesh_step(struct nt_mesh *mesh)
{
	struct sim_mesh *self = (struct sim_mesh *)mesh;

	self->waiter = sim_current_core(self->node->sim);
	return NT_IDLE;
}

static const void *mesh_receive(struct nt_mesh *mesh, uint32_t *len)
{
	struct sim_mesh *self = (struct sim_mesh *)mesh;

	free(self->shown);
	self->shown = self->first;
	if (!self->shown)
		return NULL;
	self->first = self->shown->next;
	self->waiting--;
	*len = self->shown->len;
	sim_spend(self->node,
		  ps_of_ns(packets_of(self->node, *len) * self->node->side->receive_ns));
	return self->shown->data;
}

static int introduce(struct nt_mesh *mesh, unsigned server, const char *address)
{
	return 0;
}

static void mesh_close(struct nt_mesh *mesh)
{
	struct sim_mesh *self = (struct sim_mesh *)mesh, **place = &self->node->sim->meshes;

	while (*place != self)
		place = &(*place)->next;
	*place = self->next;
	while (mesh_receive(mesh, &(uint32_t){0}))
		continue;
	free(self);
}

int sim_mesh_open(struct nt_fabric *fabric, const struct nt_mesh_conf *conf, struct nt_mesh **out)
{
	struct sim_node *node = sim_node_of(fabric);
	struct sim_mesh *self = malloc(sizeof(*self));

	if (!self)
		return -ENOMEM;
	*self = (struct sim_mesh){
		{introduce, mesh_send, mesh_step, mesh_receive, mesh_close, .address = "simulated"},
		node->sim->meshes,
		node,
		*conf,
		.waiter = SIM_NOBODY};
	node->sim->meshes = self;
	*out = &self->mesh;
	return 0;
}

struct nt_sim_faults *nt_sim_faults(struct nt_sim *sim)
{
	return &sim->faults;
}

/* To the wire: a tree of the tenants, each tenant's classes, and its cores (FairNIC 4.2.2). */
#include <rte_ether.h>

#include "dispatcher.h"

#define SCHEDULING_INSTRUCTIONS 60

/* What a limited link makes up for after a pause: less than a ring of the smallest frames. */
#define BURST_BYTES 8192

static void release_packets(void *arg)
{
	struct dispatcher *self = arg;

	self->port->free(self->port, self->egress.packets, self->egress.count);
}

int nt_egress_open(struct dispatcher *self)
{
	uint64_t kbps = nt_run_number_or(self->run, "egress_kbps", 0, UINT32_MAX, 0);
	unsigned weights[MAX_TENANTS];

	for (unsigned i = 0; i < self->tenancy.count; i++) {
		const struct tenant *tenant = &self->tenancy.tenants[i];

		weights[i] = tenant->weight;
		nt_dwrr_init(&self->occupants[i].classes, tenant->class_weights, tenant->classes);
	}
	nt_dwrr_init(&self->egress.tenants, weights, self->tenancy.count);
	self->egress.ns_per_byte = kbps ? 8e6 / (double)kbps : 0;
	return nt_run_defer(self->run, release_packets, self);
}

static void count_waiting(struct dispatcher *self)
{
	self->egress.backlogged = 0;
	for (unsigned i = 0; i < self->tenancy.count; i++) {
		struct occupant *one = &self->occupants[i];

		one->backlogged = 0;
		for (unsigned class = 0; class < one->tenant->classes; class ++) {
			one->waiting[class] = 0;
			for (unsigned core = 0; core < one->tenant->cores; core++)
				one->waiting[class] +=
					ring_count(&one->lanes[core].ends.to_wire[class]);
			one->backlogged |= (unsigned)(one->waiting[class] > 0) << class;
		}
		self->egress.backlogged |= (unsigned)(one->backlogged > 0) << i;
	}
}

/* As it was counted, whatever the tenant has written since. */
static bool has_waiting(const struct lane *lane, unsigned class)
{
	return lane->ends.to_wire[class].at != lane->ends.to_wire[class].limit;
}

static struct lane *next_by_weight(struct dispatcher *self, unsigned *class)
{
	struct occupant *one =
		&self->occupants[nt_dwrr_next(&self->egress.tenants, self->egress.backlogged)];
	unsigned *core = &one->next_lane[ *class = nt_dwrr_next(&one->classes, one->backlogged)];

	do
		*core = *core + 1 < one->tenant->cores ? *core + 1 : 0;
	while (!has_waiting(&one->lanes[*core], *class));
	return &one->lanes[*core];
}

/* What a card does by itself: a packet from each core's queue. */
static struct lane *next_in_turn(struct dispatcher *self, unsigned *class)
{
	unsigned *ring = &self->egress.next_ring;

	do
		*ring = (*ring + 1) % (self->lane_count * NT_TENANT_CLASSES);
	while (!has_waiting(&self->lanes[*ring / NT_TENANT_CLASSES], *ring % NT_TENANT_CLASSES));
	*class = *ring % NT_TENANT_CLASSES;
	return &self->lanes[*ring / NT_TENANT_CLASSES];
}

/* A frame of a wrong length is cut or padded, so that it costs its sender what it costs the link.
 */
static void take(struct dispatcher *self, struct lane *lane, unsigned class, struct nt_packet *out)
{
	struct occupant *one = lane->owner;
	struct ring_end *from = &lane->ends.to_wire[class];
	const struct slot *slot = &from->ring->slots[from->at++ % RING_SLOTS];
	uint32_t stated = slot->len, len = NT_MIN(stated, NT_MAX_FRAME_BYTES);

	out->len = NT_MAX(len, RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN);
	memcpy(out->data, slot->data, len);
	memset(out->data + len, 0, out->len - len);
	memcpy(out->data + MAC_BYTES, one->tenant->endpoint.mac, MAC_BYTES);
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, SCHEDULING_INSTRUCTIONS);
	nt_work(self->fabric, NT_WORK_COPY, len);
	lane->has_news = true;
	one->sent++;
	one->class_bytes[class] += out->len;
	if (!--one->waiting[class] && !(one->backlogged &= ~(1U << class)))
		self->egress.backlogged &= ~(1U << one->tenant->index);
}

static void fill_burst(struct dispatcher *self)
{
	struct egress *egress = &self->egress;
	double now_ns = egress->ns_per_byte > 0 ? (double)nt_now_ns(self->fabric) : 0;
	bool is_fair = self->tenancy.isolates.egress;

	egress->free_ns = NT_MAX(egress->free_ns, now_ns - BURST_BYTES * egress->ns_per_byte);
	while (egress->backlogged && egress->count < self->burst && egress->free_ns <= now_ns) {
		struct nt_packet *packet = &egress->packets[egress->count];
		unsigned class;

		if (self->port->alloc(self->port, packet, 1, NT_MAX_FRAME_BYTES))
			return;

		struct lane *lane = (is_fair ? next_by_weight : next_in_turn)(self, &class);

		take(self, lane, class, packet);
		egress->count++;
		egress->free_ns += packet->len * egress->ns_per_byte;
		if (is_fair) {
			nt_dwrr_charge(&egress->tenants, packet->len);
			nt_dwrr_charge(&lane->owner->classes, packet->len);
		}
	}
	if (egress->backlogged && egress->free_ns > now_ns)
		nt_wake_at(self->fabric, (uint64_t)egress->free_ns + 1);
}

int nt_egress_step(struct dispatcher *self)
{
	struct egress *egress = &self->egress;

	if (!egress->count) {
		count_waiting(self);
		fill_burst(self);
	}
	if (!egress->count)
		return NT_IDLE;

	unsigned sent = self->port->send(self->port, egress->packets, egress->count);

	egress->count -= sent;
	memmove(egress->packets, egress->packets + sent, egress->count * sizeof(*egress->packets));
	return sent ? NT_BUSY : NT_IDLE;
}

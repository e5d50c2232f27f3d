#include <stdio.h>

#include "dispatcher.h"

static void tell_cells(struct dispatcher *self)
{
	for (struct lane *lane = self->lanes; lane < self->lanes + self->lane_count; lane++) {
		if (!lane->has_news)
			continue;
		ring_publish_written(&lane->ends.from_wire);
		ring_publish_written(&lane->ends.from_peer);
		ring_publish_read(&lane->ends.to_peer);
		for (unsigned i = 0; i < lane->owner->tenant->classes; i++)
			ring_publish_read(&lane->ends.to_wire[i]);
		publish(&lane->ends.arena->finished, lane->finished);
		nt_wake_core(self->fabric, lane->worker);
		lane->has_news = false;
	}
}

static int step(void *arg)
{
	struct dispatcher *self = arg;
	int progress = NT_IDLE, err = 0;

	/* On such a card this work is the hardware's, and the cells pay what is left of it. */
	if (self->fabric->has_shared_queue)
		nt_take_no_time(self->fabric);
	if (self->port) {
		progress |= nt_ingress_step(self);
		progress |= nt_egress_step(self);
		progress |= nt_engines_step(self);
	}
	if (self->link.channel)
		err = nt_partners_step(self);
	tell_cells(self);
	return err ? err : progress;
}

static int report(struct nt_run *run, void *arg)
{
	const struct dispatcher *self = arg;

	nt_run_metric(run, "strays", (double)self->strays);
	for (unsigned i = 0; i < self->tenancy.count; i++) {
		const struct occupant *one = &self->occupants[i];

		nt_tenant_metric(run, one->tenant, "received", (double)one->received);
		nt_tenant_metric(run, one->tenant, "dropped", (double)one->dropped);
		nt_tenant_metric(run, one->tenant, "sent", (double)one->sent);
		nt_tenant_metric(run, one->tenant, "device_calls", (double)one->calls);
		for (unsigned class = 0; class < one->tenant->classes; class ++) {
			char name[32];

			snprintf(name, sizeof(name), "class%u_bytes", class);
			nt_tenant_metric(run, one->tenant, name, (double)one->class_bytes[class]);
		}
	}
	return 0;
}

/* Returns whether any tenant has a half on the host. */
static bool lay_lanes(struct dispatcher *self)
{
	unsigned workers = NT_MAX(self->fabric->cores - 1, 1);
	bool has_host = false;

	for (unsigned i = 0; i < self->tenancy.count; i++) {
		const struct tenant *tenant = &self->tenancy.tenants[i];
		struct occupant *one = &self->occupants[i];

		one->tenant = tenant;
		if (self->run->role == NT_SOC || tenant->has_host)
			one->lanes = self->lanes + self->lane_count;
		has_host |= tenant->has_host;
		for (unsigned core = 0; core < tenant->cores; core++)
			self->lanes[self->lane_count++] = (struct lane){
				.owner = one,
				.core = core,
				.worker = 1 + (tenant->first_core + core) % workers,
				.credits = RING_SLOTS,
			};
	}
	return has_host;
}

static int open_wire(struct dispatcher *self)
{
	int err = nt_tenancy_port(self->run, &self->tenancy, &self->port);

	if (err)
		return err;
	/* They share the port's IP address. */
	for (unsigned i = 0; i < self->tenancy.count; i++)
		self->tenancy.tenants[i].endpoint.ipv4 = self->port->local.ipv4;
	err = nt_egress_open(self);
	if (!err)
		err = nt_engines_open(self);
	return err ? err : nt_run_on_finish(self->run, report, self);
}

int nt_tenants_prepare(struct nt_run *run, nt_catalog_fn catalog)
{
	struct dispatcher *self = nt_run_alloc(run, NT_MEMORY_SPARSE, sizeof(*self));
	int err = self ? nt_tenancy_read(run, &self->tenancy) : -ENOMEM;

	if (err)
		return err;
	self->run = run;
	self->fabric = run->fabric;
	self->burst = (unsigned)run->tuning.port_burst;
	if (lay_lanes(self))
		err = nt_run_channel(run, 0, &self->link.channel, &self->link.dma);
	else if (run->role == NT_HOST)
		return 0;
	if (!err && run->role == NT_SOC)
		err = open_wire(self);
	if (!err)
		err = nt_run_worker(run, step, self, false);
	return err ? err : nt_halves_start(self, catalog);
}

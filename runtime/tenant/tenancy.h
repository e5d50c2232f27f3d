/* The tenants that a task declares, and what is isolated between them. */
#ifndef NICTUNE_TENANT_TENANCY_H
#define NICTUNE_TENANT_TENANCY_H

#include <nictune/tenant.h>

#define MAX_TENANTS 16
#define MAX_TENANT_CORES (NT_MAX_CORES - 1) /* the dispatcher has the first */
#define MAX_WEIGHT 100
#define MAC_BYTES 6

/* It holds no pointer, since the tenant's process gets a copy. */
struct tenant {
	char name[32], app[32];
	unsigned index;
	struct nt_endpoint endpoint;
	unsigned weight, first_core, cores;
	unsigned classes, class_weights[NT_TENANT_CLASSES];
	size_t memory_bytes;
	size_t store_bytes;  /* that it takes on the host, beside that */
	unsigned engines;    /* a bit for each opcode that it may call */
	unsigned first_port; /* not 0: core n gets the UDP port n after this one */
	bool has_host;
};

struct tenancy {
	struct tenant tenants[MAX_TENANTS];
	json_t *entries[MAX_TENANTS]; /* the task's, with any `options`, `library` and `load` */
	unsigned count, total_weight;
	struct {
		bool memory, pools, egress, cache, accelerators;
	} isolates;
};

int nt_tenancy_read(struct nt_run *run, struct tenancy *out);

/* The tenant with that address, or -ENOENT. */
int nt_tenancy_find(const struct tenancy *tenancy, const uint8_t mac[MAC_BYTES]);

/* Adds to the metric TENANT.NAME. */
void nt_tenant_metric(struct nt_run *run, const struct tenant *tenant, const char *name,
		      double value);

/* Records the note TENANT.NAME, unless the text is empty. */
void nt_tenant_note(struct nt_run *run, const struct tenant *tenant, const char *name,
		    const char *text);

/* The port to the wire, which also takes all frames for these tenants, whatever they hold. */
int nt_tenancy_port(struct nt_run *run, const struct tenancy *tenancy, struct nt_port **out);

/* A program's own app of that name, or NULL. */
typedef const struct nt_tenant_app *(*nt_catalog_fn)(const char *name);

/* For the `prepare` function of a host or a soc: its dispatcher, and its half of each tenant. */
int nt_tenants_prepare(struct nt_run *run, nt_catalog_fn catalog);

/* A program that calls that is started again, with this argument, for each half. */
#define NT_TENANT_ARGUMENT "--tenant"
int nt_tenant_main(nt_catalog_fn catalog);

#endif

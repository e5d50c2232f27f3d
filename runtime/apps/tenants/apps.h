/* The tenants that ship, and their load. docs/tenants.md lists each one's options. */
#ifndef NICTUNE_TENANTS_APPS_H
#define NICTUNE_TENANTS_APPS_H

#include <nictune/tenant.h>

extern const struct nt_tenant_app vswitch_app, core_hog_app, large_packets_app, cache_thrasher_app,
	accelerator_hog_app;
const struct nt_tenant_app *kv_tenant_app(void);

/* On the client. */
int traffic_prepare(struct nt_run *run);

#endif

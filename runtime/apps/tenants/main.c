#include <string.h>

#include "apps.h"
#include "tenant/tenancy.h"

static const struct nt_tenant_app *catalog(const char *name)
{
	const struct {
		const char *name;
		const struct nt_tenant_app *app;
	} all[] = {
		{"vswitch", &vswitch_app},
		{"kv", kv_tenant_app()},
		{"core-hog", &core_hog_app},
		{"large-packets", &large_packets_app},
		{"cache-thrasher", &cache_thrasher_app},
		{"accelerator-hog", &accelerator_hog_app},
	};

	for (size_t i = 0; i < NT_COUNT(all); i++)
		if (strcmp(name, all[i].name) == 0)
			return all[i].app;
	return NULL;
}

static int prepare(struct nt_run *run)
{
	return run->role == NT_CLIENT ? traffic_prepare(run) : nt_tenants_prepare(run, catalog);
}

int main(int argc, char **argv)
{
	if (argc == 3 && strcmp(argv[1], NT_TENANT_ARGUMENT) == 0)
		return nt_tenant_main(catalog);
	return nt_node_main(argc, argv, prepare);
}

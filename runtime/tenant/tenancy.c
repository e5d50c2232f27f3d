#include <stdio.h>
#include <string.h>

#include "../fabric/dpdk/nic_conf.h"
#include "../node/run.h"
#include "tenancy.h"

static bool read_classes(json_t *weights, struct tenant *tenant)
{
	tenant->classes = (unsigned)json_array_size(weights);
	if (!tenant->classes || tenant->classes > NT_TENANT_CLASSES)
		return false;
	for (unsigned i = 0; i < tenant->classes; i++) {
		json_int_t weight = json_integer_value(json_array_get(weights, i));

		if (weight < 1 || weight > MAX_WEIGHT)
			return false;
		tenant->class_weights[i] = (unsigned)weight;
	}
	return true;
}

static bool read_engines(json_t *names, struct tenant *tenant)
{
	for (size_t i = 0; i < json_array_size(names); i++) {
		int code = nt_opcode_parse(json_string_value(json_array_get(names, i)));

		if (code != NT_OP_DEFLATE && code != NT_OP_INFLATE && code != NT_OP_SHA256)
			return false;
		tenant->engines |= 1U << code;
	}
	return true;
}

static bool read_tenant(json_t *entry, struct tenant *tenant)
{
	const char *name, *app, *mac;
	int weight, first_core, cores, first_port, has_host;
	json_int_t memory_bytes, store_bytes;
	json_t *classes, *engines;

	if (json_unpack(entry, "{s:s, s:s, s:s, s:i, s:i, s:i, s:I, s:I, s:o, s:o, s:i, s:b}",
			"name", &name, "app", &app, "mac", &mac, "weight", &weight, "first_core",
			&first_core, "cores", &cores, "memory_bytes", &memory_bytes, "store_bytes",
			&store_bytes, "classes", &classes, "engines", &engines, "first_port",
			&first_port, "has_host", &has_host) ||
	    weight < 1 || weight > MAX_WEIGHT || cores < 1 || first_core < 0 ||
	    cores > MAX_TENANT_CORES - first_core || memory_bytes < (json_int_t)NT_MIB)
		return false;
	*tenant = (struct tenant){
		.weight = (unsigned)weight,
		.first_core = (unsigned)first_core,
		.cores = (unsigned)cores,
		.memory_bytes = (size_t)memory_bytes,
		.store_bytes = (size_t)store_bytes,
		.first_port = (uint16_t)first_port,
		.has_host = has_host,
	};
	snprintf(tenant->name, sizeof(tenant->name), "%s", name);
	snprintf(tenant->app, sizeof(tenant->app), "%s", app);
	return nt_parse_mac(mac, &tenant->endpoint) && read_classes(classes, tenant) &&
	       read_engines(engines, tenant);
}

int nt_tenancy_read(struct nt_run *run, struct tenancy *out)
{
	json_t *entries = json_object_get(nt_run_state_of(run)->task, "tenants");

	*out = (struct tenancy){
		.count = (unsigned)json_array_size(entries),
		.isolates = {nt_run_number_or(run, "isolates_memory", 0, 1, 1),
			     nt_run_number_or(run, "isolates_pools", 0, 1, 1),
			     nt_run_number_or(run, "isolates_egress", 0, 1, 1),
			     nt_run_number_or(run, "isolates_cache", 0, 1, 1),
			     nt_run_number_or(run, "isolates_accelerators", 0, 1, 1)},
	};
	if (!out->count || out->count > MAX_TENANTS)
		return nt_fail(run->error, -EINVAL, "the task needs 1 to %d tenants", MAX_TENANTS);
	for (unsigned i = 0; i < out->count; i++) {
		out->entries[i] = json_array_get(entries, i);
		if (!read_tenant(out->entries[i], &out->tenants[i]))
			return nt_fail(run->error, -EINVAL, "the task's tenant %u is malformed", i);
		out->tenants[i].index = i;
		out->total_weight += out->tenants[i].weight;
	}
	return 0;
}

int nt_tenancy_find(const struct tenancy *tenancy, const uint8_t mac[MAC_BYTES])
{
	for (unsigned i = 0; i < tenancy->count; i++)
		if (memcmp(tenancy->tenants[i].endpoint.mac, mac, MAC_BYTES) == 0)
			return (int)i;
	return -ENOENT;
}

void nt_tenant_metric(struct nt_run *run, const struct tenant *tenant, const char *name,
		      double value)
{
	char whole[128];

	snprintf(whole, sizeof(whole), "%s.%s", tenant->name, name);
	nt_run_metric(run, whole, value);
}

void nt_tenant_note(struct nt_run *run, const struct tenant *tenant, const char *name,
		    const char *text)
{
	char whole[48];

	snprintf(whole, sizeof(whole), "%s.%s", tenant->name, name);
	if (text[0])
		nt_run_note(run, whole, text);
}

int nt_tenancy_port(struct nt_run *run, const struct tenancy *tenancy, struct nt_port **out)
{
	bool is_client = run->role == NT_CLIENT;
	int err = nt_run_port(run, is_client ? NT_SOC : NT_CLIENT, 0, 1, out);

	if (err || !(*out)->accept)
		return err;
	if (is_client)
		return (*out)->accept(*out, &(*out)->local);
	for (const struct tenant *one = tenancy->tenants; one < tenancy->tenants + tenancy->count;
	     one++)
		if ((err = (*out)->accept(*out, &one->endpoint)))
			return nt_fail(run->error, err, "the port cannot take the MAC of %s: %s",
				       one->name, strerror(-err));
	return 0;
}

/* Finds the node's DOCA device, and asks what it can do. */
#include <stdlib.h>

#include "queue.h"

static bool can_export(const struct doca_devinfo *device)
{
	uint8_t supported = 0;

	return !doca_mmap_cap_is_export_pci_supported(device, &supported) && supported;
}

static struct nt_doca_limits query(const struct doca_devinfo *device, enum nt_opcode code)
{
	const struct nt_doca_engine *engine = nt_doca_engine_for(code);
	struct nt_doca_limits limits = {.max_pieces = 1};

	return engine && !engine->query(device, &limits) ? limits : (struct nt_doca_limits){0};
}

static bool has_address(const struct doca_devinfo *device, const char *pci)
{
	uint8_t equal = 0;

	return !doca_devinfo_is_equal_pci_addr(device, pci, &equal) && equal;
}

/* A soc's device that was asked for by name may be there for its accelerators alone. */
static bool is_of_use(const struct doca_devinfo *device, enum nt_role role, bool is_named)
{
	if (role != NT_SOC)
		return can_export(device);
	for (int code = 0; code < NT_OPCODES; code++)
		if ((is_named || nt_opcode_is_dma(code)) && query(device, code).max_bytes)
			return true;
	return false;
}

static int open_device(struct nt_doca *doca, struct doca_devinfo *device)
{
	doca_error_t result = doca_devinfo_get_pci_addr_str(device, doca->pci);

	if (!result)
		result = doca_dev_open(device, &doca->dev);
	if (result)
		return nt_fail(&doca->fabric->error, -ENODEV, "DOCA cannot open the device %s: %s",
			       doca->pci, doca_error_get_descr(result));
	doca->exports = can_export(device);
	for (int code = 0; doca->fabric->role == NT_SOC && code < NT_OPCODES; code++)
		doca->limits[code] = query(device, code);
	return 0;
}

static int choose_device(struct nt_doca *doca, const char *pci, struct doca_devinfo **devices,
			 uint32_t count)
{
	struct nt_fabric *fabric = doca->fabric;
	bool found = false;

	for (uint32_t i = 0; i < count; i++) {
		if (pci && !has_address(devices[i], pci))
			continue;
		if (is_of_use(devices[i], fabric->role, pci))
			return open_device(doca, devices[i]);
		found = true;
	}
	if (!found)
		return nt_fail(&fabric->error, -ENODEV, "DOCA finds no device%s%s",
			       pci ? " at " : "", pci ? pci : "");
	return nt_fail(&fabric->error, -ENODEV,
		       "no DOCA device%s%s can %s, which takes a BlueField in DPU mode",
		       pci ? " at " : "", pci ? pci : "",
		       fabric->role == NT_SOC ? "do DMA to the host" : "export memory to a soc");
}

static int find_device(struct nt_doca *doca, const char *pci)
{
	struct doca_devinfo **devices;
	uint32_t count;
	doca_error_t result = doca_devinfo_create_list(&devices, &count);

	if (result)
		return nt_fail(&doca->fabric->error, -ENODEV, "DOCA cannot list its devices: %s",
			       doca_error_get_descr(result));

	int err = choose_device(doca, pci, devices, count);

	doca_devinfo_destroy_list(devices);
	return err;
}

static int provider_open(struct nt_fabric *fabric, json_t *conf, void **state)
{
	struct nt_doca *doca = calloc(1, sizeof(*doca));

	if (!doca)
		return -ENOMEM;
	doca->fabric = fabric;

	int err = find_device(doca, json_string_value(json_object_get(conf, "pci")));

	if (err)
		free(doca);
	else
		*state = doca;
	return err;
}

static void provider_close(void *state)
{
	struct nt_doca *doca = state;

	doca_dev_close(doca->dev);
	free(doca);
}

static json_t *describe(void *state)
{
	const struct nt_doca *doca = state;
	json_int_t dma_max_bytes = (json_int_t)doca->limits[NT_OP_DMA_READ].max_bytes;
	json_t *engines = json_array();

	for (int code = 0; code < NT_OPCODES; code++)
		if (doca->limits[code].max_bytes)
			json_array_append_new(engines, json_string(nt_opcode_name(code)));

	json_t *facts = json_pack("{s:s, s:s, s:o, s:o, s:s*}", "version", doca_version_runtime(),
				  "device", doca->pci, "engines", engines, "dma_max_bytes",
				  dma_max_bytes ? json_integer(dma_max_bytes) : json_null(),
				  "refusal", doca->refusal[0] ? doca->refusal : NULL);

#ifdef NT_DOCA_TEST_DOUBLE
	json_object_set_new(facts, "test_double", json_true());
#endif
	return facts;
}

const struct nt_provider nt_doca_provider = {
	.open = provider_open,
	.close = provider_close,
	.describe = describe,
	.attach = nt_doca_attach,
	.import = nt_doca_import,
	.detach = nt_doca_detach,
	.devices = {[NT_OP_DMA_READ] = nt_doca_queue_open,
		    [NT_OP_DMA_WRITE] = nt_doca_queue_open,
		    [NT_OP_AES_GCM] = nt_doca_queue_open,
		    [NT_OP_SHA256] = nt_doca_queue_open,
		    [NT_OP_DEFLATE] = nt_doca_queue_open,
		    [NT_OP_INFLATE] = nt_doca_queue_open},
};

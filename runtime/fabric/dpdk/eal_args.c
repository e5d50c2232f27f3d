#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "eal_args.h"

__attribute__((format(printf, 2, 3))) static void add(struct nt_eal_args *args, const char *format,
						      ...)
{
	size_t room = sizeof(args->text) - args->used_bytes;
	char *value = args->text + args->used_bytes;
	va_list values;

	va_start(values, format);
	size_t len = (size_t)vsnprintf(value, room, format, values);
	va_end(values);

	args->overflowed |= len >= room || args->count == NT_EAL_MAX_ARGS;
	if (args->overflowed)
		return;
	args->values[args->count++] = value;
	args->used_bytes += len + 1;
}

/* Returns how many there are of that kind. */
static unsigned allow(const struct nt_eal_conf *conf, enum nt_nic_kind kind, const char *bus,
		      struct nt_eal_args *args)
{
	unsigned count = 0;

	for (const struct nt_nic_conf *nic = conf->nics; nic < conf->nics + conf->nic_count; nic++)
		if (nic->kind == kind) {
			add(args, "-a");
			add(args, "%s%s%s%s", bus, nic->device, nic->args[0] ? "," : "", nic->args);
			count++;
		}
	return count;
}

/* Each bus probes all its devices unless one of its own is allowed. An empty name counts. */
static int add_devices(const struct nt_eal_conf *conf, struct nt_error *error,
		       struct nt_eal_args *args)
{
	if (!allow(conf, NT_NIC_PCI, "", args))
		add(args, "--no-pci");

	unsigned functions = allow(conf, NT_NIC_FUNCTION, "auxiliary:", args);

	if (functions && !conf->has_auxiliary_bus)
		return nt_fail(error, -EINVAL,
			       "a scalable function needs DPDK's auxiliary bus and mlx5 drivers, "
			       "which are not installed");
	if (!functions && conf->has_auxiliary_bus) {
		add(args, "-a");
		add(args, "auxiliary:");
	}
	return 0;
}

static bool add_given(json_t *given, struct nt_eal_args *args)
{
	json_t *arg;
	size_t i;

	json_array_foreach (given, i, arg) {
		if (!json_is_string(arg))
			return false;
		add(args, "%s", json_string_value(arg));
	}
	return json_is_array(given);
}

int nt_eal_args_build(const struct nt_eal_conf *conf, struct nt_error *error,
		      struct nt_eal_args *out)
{
	memset(out, 0, sizeof(*out));
	add(out, "nictune");
	add(out, "--no-shconf");
	if (conf->telemetry)
		add(out, "--file-prefix=%s", conf->telemetry);
	else
		add(out, "--no-telemetry");
	/*
	 * Queues hand their devices virtual addresses. mlx5 takes those, as does vfio with an
	 * IOMMU, and DPDK refuses a device that needs physical ones.
	 */
	add(out, "--iova-mode=va");
	add(out, "--log-level=*:error");
	add(out, "--lcores=0@%u", conf->main_cpu);

	int err = add_devices(conf, error, out);

	if (err)
		return err;
	if (!conf->given || json_is_null(conf->given)) {
		add(out, conf->has_hugepages ? "--in-memory" : "--no-huge");
		add(out, "-m");
		add(out, "%d", NT_EAL_MEMORY_MIB);
	} else if (!add_given(conf->given, out)) {
		return nt_fail(error, -EINVAL, "`eal` must be a list of strings");
	}
	return out->overflowed ? nt_fail(error, -EINVAL, "DPDK's arguments are too long") : 0;
}

/* Starts DPDK, and gives the fabric its clock and device memory. */
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <rte_bus.h>
#include <rte_cpuflags.h>
#include <rte_cycles.h>
#include <rte_dev.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_malloc.h>
#include <rte_version.h>

#include "../core/core.h"
#include "../socket/socket.h"
#include "dpdk.h"
#include "hugepages.h"

#define CALIBRATION_NS (20 * NT_MS)

static uint64_t counter_now_ns(const struct nt_fabric *fabric)
{
	const struct nt_dpdk *dpdk = (const struct nt_dpdk *)fabric;
	unsigned __int128 cycles = rte_rdtsc() - dpdk->cycles_at_start;

	return (uint64_t)(cycles * dpdk->ns_per_cycle_q32 >> 32);
}

static bool counter_rate_is_fixed(void)
{
#ifdef RTE_ARCH_X86
	return rte_cpu_get_flag_enabled(RTE_CPUFLAG_INVTSC) == 1;
#else
	return true;
#endif
}

/* The tightest of a few tries, in case the thread loses its CPU between the two readings. */
static void read_both_clocks(uint64_t *cycles, uint64_t *now_ns)
{
	uint64_t tightest = UINT64_MAX;

	for (int attempt = 0; attempt < 8; attempt++) {
		uint64_t before = rte_rdtsc(), ns = nt_posix_now_ns(NULL),
			 gap = rte_rdtsc() - before;

		if (gap <= tightest) {
			tightest = gap;
			*cycles = before;
			*now_ns = ns;
		}
	}
}

/* DPDK rounds its own estimate of the counter's rate to 10 MHz. */
static void calibrate_clock(struct nt_dpdk *dpdk)
{
	uint64_t start_ns = 0, end_ns = 0, end_cycles = 0;

	if (!counter_rate_is_fixed())
		return;
	read_both_clocks(&dpdk->cycles_at_start, &start_ns);
	nanosleep(&(struct timespec){.tv_nsec = CALIBRATION_NS}, NULL);
	read_both_clocks(&end_cycles, &end_ns);
	dpdk->ns_per_cycle_q32 = (uint64_t)((double)(end_ns - start_ns) * 0x1p32 /
					    (double)(end_cycles - dpdk->cycles_at_start));
	dpdk->posix.fabric.now_ns = counter_now_ns;
}

static void *device_alloc(size_t len)
{
	return rte_zmalloc(NULL, len, RTE_CACHE_LINE_SIZE);
}

static void device_free(void *data, size_t len)
{
	rte_free(data);
}

/* Without an lcore id a thread still works, only without mempool caches. */
static void thread_enter(void)
{
	rte_thread_register();
}

static int regex_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
		      struct nt_queue **out)
{
	bool wanted = json_is_true(json_object_get(nt_dpdk_of(fabric)->conf, "regex_thread"));

	return wanted ? nt_thread_queue_open(fabric, conf, out) : -ENODEV;
}

/* A device's name is its specification up to the first comma. */
static json_t *device_names(const struct nt_dpdk *dpdk)
{
	json_t *names = json_array(), *spec;
	size_t i;

	json_array_foreach (json_object_get(dpdk->conf, "vdevs"), i, spec) {
		const char *text = json_string_value(spec);

		json_array_append_new(names, json_stringn(text, strcspn(text, ",")));
	}
	for (i = 0; i < dpdk->nic_count; i++)
		json_array_append_new(names, json_string(dpdk->nics[i].conf.device));
	return names;
}

static json_t *describe_nics(const struct nt_dpdk *dpdk)
{
	json_t *nics = json_array();

	for (unsigned i = 0; i < dpdk->nic_count; i++)
		json_array_append_new(nics, nt_nic_describe(&dpdk->nics[i]));
	return nics;
}

static json_t *describe(struct nt_fabric *fabric)
{
	struct nt_dpdk *dpdk = nt_dpdk_of(fabric);
	json_t *facts = nt_posix_describe(&dpdk->posix);

	json_object_set_new(facts, "dpdk", json_string(rte_version()));
	json_object_set_new(facts, "devices", device_names(dpdk));
	json_object_set_new(facts, "nics", describe_nics(dpdk));
	json_object_set_new(facts, "hugepages", json_boolean(rte_eal_has_hugepages()));
	json_object_set_new(facts, "clock",
			    json_string(dpdk->ns_per_cycle_q32 ? "cycle counter" : "kernel"));
	return facts;
}

static void read_counters(struct nt_fabric *fabric, json_t *totals)
{
	const struct nt_dpdk *dpdk = nt_dpdk_of(fabric);

	for (unsigned i = 0; i < dpdk->nic_count; i++)
		nt_nic_count(&dpdk->nics[i], totals);
	nt_counters_read(dpdk->posix.counters, totals);
}

static void dpdk_close(struct nt_fabric *fabric)
{
	struct nt_dpdk *dpdk = nt_dpdk_of(fabric);

	if (nt_dpdk_ports_close(dpdk))
		rte_eal_cleanup();
	nt_counters_close(dpdk->posix.counters);
	nt_posix_fini(&dpdk->posix);
	free(dpdk);
}

static const struct nt_allocator device_allocator = {device_alloc, device_free};

static const struct nt_backend backend = {
	.start = nt_dpdk_ports_start,
	.describe = describe,
	.close = dpdk_close,
	.count = read_counters,
	.port_exists = nt_dpdk_port_exists,
	.port_open = nt_dpdk_port_open,
	.port_connect = nt_dpdk_port_connect,
	.devices =
		{
			[NT_OP_DMA_READ] = nt_dmadev_open,
			[NT_OP_DMA_WRITE] = nt_dmadev_open,
			[NT_OP_AES_GCM] = nt_cryptodev_open,
			[NT_OP_AES_CTR_SHA1] = nt_cryptodev_open,
			[NT_OP_SHA256] = nt_cryptodev_open,
			[NT_OP_DEFLATE] = nt_compressdev_open,
			[NT_OP_INFLATE] = nt_compressdev_open,
			[NT_OP_REGEX] = regex_open,
		},
	.core = nt_core_queue_open,
	.system = &nt_posix_system,
	.allocators = {&nt_posix_allocator, &device_allocator, &nt_posix_network_allocator,
		       &nt_posix_sparse_allocator},
	.regions = &nt_posix_regions,
	.streams = &nt_socket_streams,
	.files = &nt_posix_files,
	.disk_open = nt_posix_disk_open,
	.mesh_open = nt_socket_mesh_open,
};

/* Unless it is linked in, it is a plug-in, and those load only once the arguments are fixed. */
static bool has_auxiliary_bus(void)
{
	glob_t found;

	if (glob(RTE_EAL_PMD_PATH "/librte_bus_auxiliary.so*", 0, NULL, &found))
		return rte_bus_find_by_name("auxiliary");
	globfree(&found);
	return true;
}

/* They stay empty. Made by root, they would keep the SSH user from cleaning up. */
static void remove_runtime_dir(void)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s", rte_eal_get_runtime_dir());
	if (rmdir(path) == 0)
		rmdir(dirname(path));
}

static int init_eal(struct nt_dpdk *dpdk, const struct nt_eal_conf *conf)
{
	struct nt_error *error = &dpdk->posix.fabric.error;
	int err = nt_eal_args_build(conf, error, &dpdk->eal_args);

	if (err)
		return err;
	/* DPDK's default needs root. */
	setenv("RUNTIME_DIRECTORY", dpdk->posix.fabric.run_dir, 1);
	if (rte_eal_init(dpdk->eal_args.count, dpdk->eal_args.values) < 0)
		return nt_fail(error, -EIO, "DPDK did not start: %s", rte_strerror(rte_errno));
	/* Nodes that share memory share these folders too, and one may be about to make them. */
	if (!conf->telemetry && json_is_false(json_object_get(dpdk->conf, "shares_memory")))
		remove_runtime_dir();
	return 0;
}

static int start_eal(struct nt_dpdk *dpdk)
{
	struct nt_nic_conf nics[NT_MAX_NICS];
	json_t *given = json_object_get(dpdk->conf, "eal");
	int count = nt_nic_confs_parse(json_object_get(dpdk->conf, "nics"),
				       &dpdk->posix.fabric.error, nics);

	if (count < 0)
		return count;
	dpdk->nic_count = (unsigned)count;
	for (int i = 0; i < count; i++)
		dpdk->nics[i].conf = nics[i];

	int claim = json_is_array(given) ? -1 : nt_hugepages_claim(NT_EAL_MEMORY_MIB * NT_MIB);
	int err = init_eal(
		dpdk,
		&(struct nt_eal_conf){dpdk->posix.engine_cpu, given, nics, dpdk->nic_count,
				      claim >= 0, has_auxiliary_bus(),
				      json_string_value(json_object_get(dpdk->conf, "telemetry"))});

	if (claim >= 0)
		close(claim);
	return err;
}

/* Probed one by one, because a --vdev that fails does not fail rte_eal_init(). */
static int probe_devices(struct nt_dpdk *dpdk)
{
	json_t *spec;
	size_t i;

	json_array_foreach (json_object_get(dpdk->conf, "vdevs"), i, spec) {
		const char *text = json_string_value(spec);

		if (!text || rte_dev_probe(text))
			return nt_fail(&dpdk->posix.fabric.error, -EIO,
				       "DPDK cannot create the device %s", text ? text : "");
	}
	return 0;
}

int nt_dpdk_open(json_t *conf, struct nt_error *error, struct nt_fabric **out)
{
	struct nt_dpdk *dpdk = calloc(1, sizeof(*dpdk));

	if (!dpdk)
		return nt_fail(error, -ENOMEM, "out of memory");
	dpdk->conf = conf;
	dpdk->posix.fabric.backend = &backend;
	dpdk->posix.thread_enter = thread_enter;
	dpdk->posix.thread_leave = rte_thread_unregister;

	int err = nt_posix_init(&dpdk->posix, conf);

	dpdk->posix.counters = nt_counters_open("/sys");
	if (!err && !dpdk->posix.counters)
		err = nt_fail(&dpdk->posix.fabric.error, -ENOMEM, "out of memory");
	if (!err)
		err = start_eal(dpdk);
	if (!err)
		err = probe_devices(dpdk);
	if (!err)
		err = nt_dpdk_nics_open(dpdk);
	if (err) {
		nt_error_set(error, "%s", dpdk->posix.fabric.error.text);
		nt_dpdk_ports_close(dpdk);
		nt_counters_close(dpdk->posix.counters);
		nt_posix_fini(&dpdk->posix);
		free(dpdk);
		return err;
	}
	calibrate_clock(dpdk);
	*out = &dpdk->posix.fabric;
	return 0;
}

/* The node's RDMA device, and the memory that is registered with it. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../posix/posix.h"
#include "verbs.h"

/* Queues and page rounding lock memory too, which the count of registered bytes leaves out. */
#define UNCOUNTED_BYTES (16 * NT_MIB)

/* mlx5 shares twelve doorbell registers among queue pairs, under a lock, and gives out the rest. */
#define CORES_FOR_MORE_DOORBELLS 8
#define MORE_DOORBELLS "48"

/*
 * DPDK's mlx5 driver turns fork safety on as it loads. rdma-core before version 51 then reads
 * /proc/self/smaps for every queue, and 512 queue pairs take 20 s. Nothing here forks, and once
 * this has been called the setting is fixed. It is exported, but in no installed header.
 */
void nt_verbs_forgo_fork_safety(void)
{
	int (*dontfork_range)(void *base, size_t len) = dlsym(RTLD_DEFAULT, "ibv_dontfork_range");

	if (dontfork_range)
		dontfork_range(NULL, 0);
}

static rlim_t memlock_bytes(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_MEMLOCK, &limit) ? RLIM_INFINITY : limit.rlim_cur;
}

/* The soft limit is often low where the hard one is not. */
static void lift_memlock(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_MEMLOCK, &limit);
	}
}

int nt_verbs_refused(struct nt_verbs *verbs, int code, size_t wanted_bytes, const char *what)
{
	rlim_t limit = memlock_bytes();

	if ((code == ENOMEM || code == EPERM) && limit != RLIM_INFINITY &&
	    verbs->locked_bytes + wanted_bytes + UNCOUNTED_BYTES > limit)
		return nt_fail(&verbs->fabric->error, -EDQUOT,
			       "%s cannot %s: this process's memlock limit is %llu KiB; raise it "
			       "in /etc/security/limits.conf",
			       verbs->name, what, (unsigned long long)limit / NT_KIB);
	return nt_fail(&verbs->fabric->error, -EIO, "%s cannot %s: %s", verbs->name, what,
		       strerror(code));
}

static int attach(void *state, void *data, size_t len, json_t **offer, void **handle)
{
	struct nt_verbs *verbs = state;
	struct nt_verbs_memory *memory = calloc(1, sizeof(*memory));
	unsigned access = IBV_ACCESS_LOCAL_WRITE;

	if (!memory)
		return -ENOMEM;
	if (offer)
		access |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
			  (verbs->limits.atomic_cap ? IBV_ACCESS_REMOTE_ATOMIC : 0);
	memory->mr = ibv_reg_mr(verbs->pd, data, len, access);
	if (!memory->mr) {
		int code = errno;
		char what[48];

		free(memory);
		snprintf(what, sizeof(what), "register %zu KiB", NT_ROUND_UP(len, NT_KIB) / NT_KIB);
		return nt_verbs_refused(verbs, code, len, what);
	}
	memory->key = memory->mr->lkey;
	verbs->locked_bytes += len;
	if (offer)
		*offer = json_integer(memory->mr->rkey);
	*handle = memory;
	return 0;
}

static int import(void *state, json_t *offer, const struct nt_region *region, void **handle)
{
	struct nt_verbs_memory *memory = calloc(1, sizeof(*memory));

	if (!memory)
		return -ENOMEM;
	memory->key = (uint32_t)json_integer_value(offer);
	*handle = memory;
	return 0;
}

static void detach(void *state, void *handle)
{
	struct nt_verbs_memory *memory = handle;

	if (memory->mr) {
		((struct nt_verbs *)state)->locked_bytes -= memory->mr->length;
		ibv_dereg_mr(memory->mr);
	}
	free(memory);
}

static void verbs_close(void *state)
{
	struct nt_verbs *verbs = state;

	if (verbs->pd)
		ibv_dealloc_pd(verbs->pd);
	if (verbs->context)
		ibv_close_device(verbs->context);
	free(verbs);
}

static void device_file(const struct nt_verbs *verbs, const char *name, char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/%s", verbs->context->device->ibdev_path, name);
}

/* Soft-RoCE alone has a `parent`. Its device, if any, is the Ethernet card's. */
static void name_driver(struct nt_verbs *verbs)
{
	char path[PATH_MAX], target[PATH_MAX] = "verbs";

	device_file(verbs, "parent", path);

	bool is_rxe = access(path, F_OK) == 0;

	device_file(verbs, "device/driver", path);
	if (is_rxe || readlink(path, target, sizeof(target) - 1) < 0)
		snprintf(target, sizeof(target), "%s", is_rxe ? "rxe" : "verbs");
	snprintf(verbs->driver, sizeof(verbs->driver), "%.31s", basename(target));
}

static int prepare_device(struct nt_verbs *verbs)
{
	int code = ibv_query_device(verbs->context, &verbs->limits);

	if (code)
		return nt_verbs_refused(verbs, code, 0, "report its limits");
	name_driver(verbs);
	verbs->pd = ibv_alloc_pd(verbs->context);
	return verbs->pd ? 0 : nt_verbs_refused(verbs, errno, 0, "make a protection domain");
}

/* The back end reports them with its own, since a packet port may be on the same interface. */
static void add_counters(const struct nt_verbs *verbs)
{
	struct nt_counters *counters = nt_posix_of(verbs->fabric)->counters;

	nt_counters_add_rdma(counters, verbs->name, verbs->gid.port_num);
	nt_counters_add_netdev(counters, verbs->netdev);
}

static int verbs_open(struct nt_fabric *fabric, json_t *conf, void **state)
{
	struct nt_verbs *verbs = calloc(1, sizeof(*verbs));
	json_t *gid_index = json_object_get(conf, "gid_index");

	if (!verbs)
		return -ENOMEM;
	verbs->fabric = fabric;
	verbs->address = json_string_value(json_object_get(conf, "address"));
	verbs->traffic_class = (uint8_t)json_integer_value(json_object_get(conf, "traffic_class"));
	lift_memlock();
	/* A scalable function has little room for them. */
	if (fabric->cores > CORES_FOR_MORE_DOORBELLS && fabric->role != NT_SOC)
		setenv("MLX5_TOTAL_UUARS", MORE_DOORBELLS, false);

	int err = nt_verbs_find(
		verbs, json_is_integer(gid_index) ? (int)json_integer_value(gid_index) : -1);

	if (!err)
		err = prepare_device(verbs);
	if (err) {
		verbs_close(verbs);
		return err;
	}
	add_counters(verbs);
	*state = verbs;
	return 0;
}

static json_t *numa_node(const struct nt_verbs *verbs)
{
	char path[PATH_MAX], text[16];

	device_file(verbs, "device/numa_node", path);

	FILE *file = fopen(path, "re");
	long node = file && fgets(text, sizeof(text), file) ? strtol(text, NULL, 10) : -1;

	if (file)
		fclose(file);
	return node < 0 ? json_null() : json_integer(node);
}

static json_t *describe(void *state)
{
	const struct nt_verbs *verbs = state;
	char gid[INET6_ADDRSTRLEN];
	rlim_t memlock = memlock_bytes();

	inet_ntop(AF_INET6, verbs->gid.gid.raw, gid, sizeof(gid));
	return json_pack("{s:s, s:s, s:s, s:i, s:i, s:s, s:i, s:s, s:I, s:o, s:b, s:o, s:s, s:i}",
			 "device", verbs->name, "driver", verbs->driver, "firmware",
			 verbs->limits.fw_ver, "port", verbs->gid.port_num, "gid_index",
			 verbs->gid.gid_index, "gid", gid, "mtu_bytes",
			 nt_verbs_mtu_bytes(verbs->port.active_mtu), "link", nt_verbs_link(verbs),
			 "max_message_bytes", (json_int_t)verbs->port.max_msg_sz, "numa_node",
			 numa_node(verbs), "hugepages", nt_posix_has_hugepages(), "memlock_bytes",
			 memlock == RLIM_INFINITY ? json_null() : json_integer((json_int_t)memlock),
			 "address", verbs->address, "traffic_class", verbs->traffic_class);
}

const struct nt_provider nt_verbs_provider = {
	.open = verbs_open,
	.close = verbs_close,
	.describe = describe,
	.attach = attach,
	.import = import,
	.detach = detach,
	.conn_open = nt_verbs_conn_open,
};

/* The public calls: check what every back end would have to, then dispatch. */
#include <arpa/inet.h>

#include "dpdk/dpdk.h"
#include "provider.h"

#define FIRST_DYNAMIC_PORT 49152
#define DOCUMENTATION_NETWORK 0xc0000200 /* 192.0.2.0 */

int nt_fabric_complete(struct nt_fabric *fabric, json_t *conf, struct nt_error *error)
{
	fabric->offers = json_object();
	fabric->shares_memory = !json_is_false(json_object_get(conf, "shares_memory"));
	fabric->address = json_string_value(json_object_get(conf, "address"));
	if (!fabric->address)
		fabric->address = "127.0.0.1";

	int err = nt_providers_open(fabric, conf);

	if (err) {
		nt_error_set(error, "%s", fabric->error.set ? fabric->error.text : "out of memory");
		nt_fabric_close(fabric);
	}
	return err;
}

int nt_fabric_open(json_t *conf, struct nt_error *error, struct nt_fabric **out)
{
	struct nt_fabric *fabric;

	nt_verbs_forgo_fork_safety();

	int err = nt_dpdk_open(conf, error, &fabric);

	if (!err)
		err = nt_fabric_complete(fabric, conf, error);
	if (!err)
		*out = fabric;
	return err;
}

int nt_fabric_start(struct nt_fabric *fabric)
{
	return fabric->backend->start(fabric);
}

json_t *nt_fabric_describe(struct nt_fabric *fabric)
{
	json_t *facts = fabric->backend->describe(fabric);

	nt_providers_describe(fabric, facts);
	return facts;
}

json_t *nt_fabric_count(struct nt_fabric *fabric)
{
	const struct nt_providers *all = fabric->providers;
	json_t *counters = json_object();

	if (fabric->backend->count)
		fabric->backend->count(fabric, counters);
	for (int id = 0; id < NT_PROVIDERS; id++)
		if (all->open[id] && all->open[id]->count)
			all->open[id]->count(all->states[id], counters);
	return counters;
}

void nt_fabric_close(struct nt_fabric *fabric)
{
	nt_providers_close(fabric);
	json_decref(fabric->offers);
	fabric->backend->close(fabric);
}

void nt_offer(struct nt_fabric *fabric, const char *name, json_t *offer)
{
	json_object_set_new(fabric->offers, name, offer);
}

json_t *nt_offered(const struct nt_fabric *fabric, const char *name)
{
	return json_object_get(fabric->offers, name);
}

uint64_t nt_unix_time_ns(const struct nt_fabric *fabric)
{
	return fabric->backend->system->unix_time_ns(fabric);
}

void nt_spin_ns(const struct nt_fabric *fabric, uint64_t duration_ns)
{
	fabric->backend->system->spin_ns(fabric, duration_ns);
}

int nt_entropy(struct nt_fabric *fabric, void *data, size_t len)
{
	return fabric->backend->system->entropy(fabric, data, len);
}

int nt_worker_start(struct nt_fabric *fabric, const struct nt_worker_conf *conf,
		    struct nt_worker **out)
{
	if (conf->core >= fabric->cores)
		return nt_fail(&fabric->error, -EINVAL, "the task needs more than %u cores",
			       fabric->cores);
	return fabric->backend->system->worker_start(fabric, conf, out);
}

int nt_worker_result(struct nt_fabric *fabric, const struct nt_worker *worker)
{
	return fabric->backend->system->worker_result(worker);
}

int nt_worker_stop(struct nt_fabric *fabric, struct nt_worker *worker)
{
	return fabric->backend->system->worker_stop(worker);
}

struct nt_endpoint nt_link_endpoint(enum nt_role role, unsigned queue)
{
	return (struct nt_endpoint){
		.mac = {0x02, 0, 0, 0, 0, (uint8_t)(role + 1)},
		.udp_port = htons((uint16_t)(FIRST_DYNAMIC_PORT + queue)),
		.ipv4 = htonl(DOCUMENTATION_NETWORK + role + 1),
	};
}

bool nt_port_exists(const struct nt_fabric *fabric, enum nt_role peer)
{
	return fabric->backend->port_exists(fabric, peer);
}

int nt_port_open(struct nt_fabric *fabric, enum nt_role peer, unsigned queue, unsigned queues,
		 struct nt_port **out)
{
	if (queue >= queues || queues > fabric->cores)
		return nt_fail(&fabric->error, -EINVAL, "ports have %u queues", fabric->cores);
	if (!nt_port_exists(fabric, peer))
		return nt_fail(&fabric->error, -ENODEV, "no packet port leads to the %s",
			       nt_role_name(peer));
	return fabric->backend->port_open(fabric, peer, queue, queues, out);
}

int nt_port_connect(struct nt_fabric *fabric, struct nt_port *port)
{
	return fabric->backend->port_connect ? fabric->backend->port_connect(fabric, port) : 0;
}

int nt_stream_listen(struct nt_fabric *fabric, const char *address)
{
	return fabric->backend->streams->listen(fabric, address);
}

int nt_stream_address(struct nt_fabric *fabric, int listener, char address[NT_ADDRESS_BYTES])
{
	return fabric->backend->streams->address(fabric, listener, address);
}

int nt_stream_accept(struct nt_fabric *fabric, int listener)
{
	return fabric->backend->streams->accept(fabric, listener);
}

int nt_stream_connect(struct nt_fabric *fabric, const char *address)
{
	return fabric->backend->streams->connect(fabric, address);
}

int nt_stream_dial(struct nt_fabric *fabric, const char *address)
{
	return fabric->backend->streams->dial(fabric, address);
}

ssize_t nt_stream_read(struct nt_fabric *fabric, int stream, void *data, size_t len)
{
	return fabric->backend->streams->read(fabric, stream, data, len);
}

ssize_t nt_stream_write(struct nt_fabric *fabric, int stream, const void *data, size_t len)
{
	return fabric->backend->streams->write(fabric, stream, data, len);
}

void nt_stream_close(struct nt_fabric *fabric, int handle)
{
	if (handle >= 0)
		fabric->backend->streams->close(fabric, handle);
}

int nt_poller_open(struct nt_fabric *fabric)
{
	return fabric->backend->streams->poller_open(fabric);
}

int nt_poller_watch(struct nt_fabric *fabric, int poller, int stream, uint32_t tag)
{
	return fabric->backend->streams->poller_watch(fabric, poller, stream, tag);
}

int nt_poller_wait(struct nt_fabric *fabric, int poller, uint32_t *tags, unsigned max,
		   uint64_t timeout_ns)
{
	return fabric->backend->streams->poller_wait(fabric, poller, tags, max, timeout_ns);
}

int nt_file_open(struct nt_fabric *fabric, const char *path, struct nt_file **out)
{
	return fabric->backend->files->open(fabric, path, out);
}

int nt_file_create(struct nt_fabric *fabric, const char *path, struct nt_file **out)
{
	return fabric->backend->files->create(fabric, path, out);
}

ssize_t nt_file_read(struct nt_fabric *fabric, struct nt_file *file, void *data, size_t len)
{
	return fabric->backend->files->read(fabric, file, data, len);
}

int nt_file_write(struct nt_fabric *fabric, struct nt_file *file, const void *data, size_t len)
{
	return fabric->backend->files->write(fabric, file, data, len);
}

int nt_file_commit(struct nt_fabric *fabric, struct nt_file *file)
{
	return fabric->backend->files->commit(fabric, file);
}

void nt_file_close(struct nt_fabric *fabric, struct nt_file *file)
{
	if (file)
		fabric->backend->files->close(file);
}

int nt_disk_open(struct nt_fabric *fabric, const char *path, struct nt_disk **out)
{
	return fabric->backend->disk_open(fabric, path, out);
}

int nt_mesh_open(struct nt_fabric *fabric, const struct nt_mesh_conf *conf, struct nt_mesh **out)
{
	if (conf->servers > NT_MAX_SERVERS || conf->self >= conf->servers)
		return nt_fail(&fabric->error, -EINVAL, "there is no server %u of %u",
			       conf->self + 1, conf->servers);
	return fabric->backend->mesh_open(fabric, conf, out);
}

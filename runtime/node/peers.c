/* What a run shares with other nodes: regions, connections, ports and listeners. */
#include <stdio.h>

#include <nictune/stream.h>

#include "run.h"

struct held_region {
	struct nt_fabric *fabric;
	struct nt_region region;
	char name[96];
};

static void release_region(void *arg)
{
	struct held_region *held = arg;

	nt_region_close(held->fabric, &held->region);
}

static struct held_region *hold_region(struct nt_run *run, const char *name, size_t len)
{
	struct held_region *held = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*held));

	if (!held)
		return NULL;
	held->fabric = run->fabric;
	held->region.len = len;
	snprintf(held->name, sizeof(held->name), "%s-%u-%llx", name, run->flow,
		 (unsigned long long)run->seed);
	return nt_run_defer(run, release_region, held) ? NULL : held;
}

int nt_run_export(struct nt_run *run, const char *name, size_t len, const struct nt_region **out)
{
	struct held_region *held = hold_region(run, name, len);

	if (!held)
		return -ENOMEM;
	*out = &held->region;
	return nt_region_export(run->fabric, held->name, len, &held->region);
}

static int import_region(struct nt_run *run, void *arg)
{
	struct held_region *held = arg;

	return nt_region_import(run->fabric, held->name, held->region.len, &held->region);
}

int nt_run_import(struct nt_run *run, const char *name, size_t len, const struct nt_region **out)
{
	struct held_region *held = hold_region(run, name, len);

	if (!held)
		return -ENOMEM;
	*out = &held->region;
	return nt_region_is_offered(run->fabric, held->name)
		       ? import_region(run, held)
		       : nt_run_on_connect(run, import_region, held);
}

int nt_run_region(struct nt_run *run, const char *name, size_t len, const struct nt_region **out)
{
	return (run->role == NT_HOST ? nt_run_export : nt_run_import)(run, name, len, out);
}

struct nt_conn_conf nt_run_conn_conf(const struct nt_run *run, const char *name, enum nt_role peer,
				     bool accepts)
{
	return (struct nt_conn_conf){
		.name = name,
		.accepts = accepts,
		.peer = peer,
		.depth = (unsigned)run->tuning.rdma_depth,
		.doorbell_batch = (unsigned)run->tuning.doorbell_batch[run->role],
	};
}

static int connect_conn(struct nt_run *run, void *conn)
{
	return ((struct nt_conn *)conn)->connect(conn);
}

int nt_run_connect_later(struct nt_run *run, struct nt_conn *conn)
{
	return nt_run_on_connect(run, connect_conn, conn);
}

static void release_conn(void *conn)
{
	((struct nt_conn *)conn)->close(conn);
}

int nt_run_conn(struct nt_run *run, const struct nt_conn_conf *conf, struct nt_conn **out)
{
	int err = nt_conn_open(run->fabric, conf, out);

	if (!err)
		err = nt_run_defer(run, release_conn, *out);
	return err ? err : nt_run_connect_later(run, *out);
}

static void release_conn_port(void *arg)
{
	struct nt_port **port = arg;

	if (*port)
		nt_conn_port_close(*port);
}

static int report_conn_port(struct nt_run *run, void *arg)
{
	const struct nt_conn *conn = arg;

	nt_run_metric(run, "port_sends", (double)conn->stats.requests);
	nt_run_metric(run, "port_doorbells", (double)conn->stats.doorbells);
	return 0;
}

static int open_conn_port(struct nt_run *run, enum nt_role peer, unsigned queue,
			  struct nt_port **out)
{
	struct nt_port **held = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(struct nt_port *));
	char name[32];
	struct nt_conn_conf conf = nt_run_conn_conf(run, name, peer, run->role > peer);
	struct nt_conn *conn;
	int err = held ? nt_run_defer(run, release_conn_port, held) : -ENOMEM;

	snprintf(name, sizeof(name), "port%d%d.%u", NT_MIN(run->role, peer),
		 NT_MAX(run->role, peer), queue);
	conf.receives = NT_QUEUE_DEPTH;
	if (!err)
		err = nt_run_conn(run, &conf, &conn);
	if (!err)
		err = nt_conn_port_open(run->fabric, conn, held);
	if (err)
		return err;
	*out = *held;
	(*out)->local = nt_link_endpoint(run->role, queue);
	(*out)->peer = nt_link_endpoint(peer, queue);
	return nt_run_on_finish(run, report_conn_port, conn);
}

static int connect_port(struct nt_run *run, void *port)
{
	return nt_port_connect(run->fabric, port);
}

int nt_run_port(struct nt_run *run, enum nt_role peer, unsigned queue, unsigned queues,
		struct nt_port **out)
{
	if (!nt_port_exists(run->fabric, peer))
		return open_conn_port(run, peer, queue, out);

	int err = nt_port_open(run->fabric, peer, queue, queues, out);

	if (!err)
		err = connect_port(run, *out);
	return err ? err : nt_run_on_connect(run, connect_port, *out);
}

struct held_listener {
	struct nt_fabric *fabric;
	int listener, poller;
};

static void release_listener(void *arg)
{
	const struct held_listener *held = arg;

	nt_stream_close(held->fabric, held->listener);
	nt_stream_close(held->fabric, held->poller);
}

int nt_run_listen(struct nt_run *run, const char *address, uint32_t tag, int *listener, int *poller)
{
	struct held_listener *held = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*held));
	char actual[NT_ADDRESS_BYTES];

	if (!held)
		return -ENOMEM;
	*held = (struct held_listener){run->fabric, -1, -1};

	int err = nt_run_defer(run, release_listener, held);

	if (err >= 0)
		err = *poller = held->poller = nt_poller_open(run->fabric);
	if (err >= 0)
		err = *listener = held->listener = nt_stream_listen(run->fabric, address);
	if (err >= 0)
		err = nt_poller_watch(run->fabric, held->poller, held->listener, tag);
	if (!err)
		err = nt_stream_address(run->fabric, held->listener, actual);
	if (!err)
		nt_run_note(run, "listening", actual);
	return err;
}

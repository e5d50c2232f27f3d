/* What the RDMA probes share: their shape and their connections. */
#include <stdio.h>
#include <string.h>

#include "rdma.h"

#define MAX_SIZE_BYTES (UINT64_C(1) << 31)
#define MAX_CLIENTS 16

static void note_number(struct nt_run *run, const char *name, unsigned value)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", value);
	nt_run_note(run, name, text);
}

/* The path's MTU is known only once both ends are. */
static int note_path(struct nt_run *run, void *arg)
{
	const struct nt_conn *conn = arg;

	nt_run_note(run, "link", conn->link);
	note_number(run, "mtu", conn->mtu_bytes);
	note_number(run, "outstanding", conn->outstanding_reads);
	return 0;
}

static int check_ability(struct nt_run *run, const struct rdma_shape *shape,
			 const struct nt_conn *conn)
{
	if (!nt_queue_takes(&conn->requests, shape->size))
		return nt_fail(run->error, -ENODEV, "%s takes at most %u B in one %s",
			       conn->requests.driver, conn->requests.max_bytes,
			       shape->transport == NT_DATAGRAM ? "datagram" : "request");
	if (shape->code == NT_OP_ATOMIC && !conn->has_atomics)
		return nt_fail(run->error, -ENODEV, "%s has no atomics", conn->requests.driver);
	return 0;
}

int rdma_connect(struct nt_run *run, const struct rdma_shape *shape, unsigned client,
		 unsigned thread, unsigned depth, unsigned receives, struct nt_conn **conns)
{
	bool requests = run->role == shape->requester;
	char name[48];
	const struct nt_conn_conf conf = {
		.name = name,
		.accepts = !requests,
		.peer = requests ? shape->responder : shape->requester,
		.transport = shape->transport,
		.depth = depth,
		.receives = receives,
		.doorbell_batch = shape->doorbell,
	};
	int err = 0;

	for (unsigned qp = 0; !err && qp < shape->qps; qp++) {
		snprintf(name, sizeof(name), "%u.%u.%u.%u", run->flow, client, thread, qp);
		err = nt_run_conn(run, &conf, &conns[qp]);
		if (!err)
			err = check_ability(run, shape, conns[qp]);
	}
	if (err || !requests || thread > 0)
		return err;
	nt_run_note(run, "driver", conns[0]->requests.driver);
	return nt_run_on_connect(run, note_path, conns[0]);
}

struct nt_load_conf rdma_load_conf(struct nt_run *run, const struct rdma_shape *shape)
{
	struct nt_load_conf conf = nt_run_load_conf(run);

	conf.depth = shape->depth * shape->qps;
	conf.silence = shape->silence;
	conf.times_submit = nt_run_number_or(run, "times_submit", 0, 1, 0);
	return conf;
}

static int read_shape(struct nt_run *run, struct rdma_shape *shape)
{
	const char *connection = nt_run_text(run, "connection");
	int code = nt_opcode_parse(nt_run_text(run, "op"));
	bool sends = code == NT_OP_SEND, datagrams = connection && strcmp(connection, "ud") == 0;

	if (!sends && (datagrams || code < NT_OP_READ || code > NT_OP_ATOMIC))
		return nt_fail(run->error, -EINVAL,
			       "RDMA needs read, write or atomic over rc, or send over rc or ud");
	shape->code = code;
	shape->hollow = nt_is_simulated(run->fabric) && code != NT_OP_ATOMIC;
	shape->transport = datagrams ? NT_DATAGRAM : NT_RELIABLE;
	shape->requester = probe_role(run, "requester");
	shape->responder = probe_role(run, "responder");
	shape->size =
		(uint32_t)nt_run_number(run, "size", sends ? sizeof(uint32_t) : 0, MAX_SIZE_BYTES);
	shape->stride = NT_ROUND_UP((size_t)NT_MAX(shape->size, 1), RDMA_LINE_BYTES);
	shape->depth = (unsigned)nt_run_number(run, "depth", 1, NT_QUEUE_DEPTH / (sends ? 2 : 1));
	shape->doorbell = (unsigned)nt_run_number(run, "doorbell", 1, NT_LOAD_MAX_BATCH);
	shape->qps = (unsigned)nt_run_number(
		run, "qps", 1, NT_MIN(RDMA_MAX_QPS, NT_LOAD_MAX_DEPTH / shape->depth));
	shape->threads = (unsigned)nt_run_number(run, "threads", 1, NT_MAX_CORES);
	shape->clients = (unsigned)nt_run_number(run, "clients", 1,
						 shape->requester == NT_CLIENT ? MAX_CLIENTS : 1);
	shape->first_client =
		(unsigned)nt_run_number_or(run, "first_client", 0, shape->clients - 1, 0);
	snprintf(shape->silence, sizeof(shape->silence),
		 " (%s of %u B on %s-%s): the network drops the packets, or the peer is stopped; "
		 "check the link, the route, and the MTU on every hop",
		 nt_opcode_name(code), shape->size, nt_role_name(shape->requester),
		 nt_role_name(shape->responder));
	return 0;
}

int probe_rdma(struct nt_run *run)
{
	struct rdma_shape *shape = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*shape));
	int err = shape ? read_shape(run, shape) : -ENOMEM;

	if (err)
		return err;
	if (run->role == NT_CLIENT && run->role == shape->requester &&
	    (run->index < shape->first_client || run->index >= shape->clients))
		return 0;
	return shape->code == NT_OP_SEND ? rdma_echo(run, shape) : rdma_one_sided(run, shape);
}

/* The host's and the soc's side: their regions and connections, and the threads that take SENDs. */
#include <stdio.h>

#include "serve.h"

/* For nt_work(). */
#define POLL_INSTRUCTIONS 30 /* a connection's two queues */
#define SCAN_INSTRUCTIONS 10 /* a look at a call that waits */

struct worker {
	struct rkvs_service service;
	struct nt_conn **conns;
	struct rkvs_call **waiting;
	unsigned conn_count, waiting_count;
	uint64_t requests;
};

static int await_request(const struct rkvs_plan *plan, struct rkvs_call *call)
{
	call->message.code = NT_OP_RECEIVE;
	call->message.len = sizeof(call->header) + plan->record_bytes;
	return nt_queue_enqueue(&call->conn->receives, &call->message);
}

static int answer_or_keep(struct worker *self, struct rkvs_call *call)
{
	if (call->stage != RKVS_ANSWERED) {
		self->waiting[self->waiting_count++] = call;
		return 0;
	}
	call->message.code = NT_OP_SEND;
	return nt_queue_enqueue(&call->conn->requests, &call->message);
}

static int resume_calls(struct worker *self)
{
	unsigned count = self->waiting_count;
	int progress = self->service.dma ? nt_accel_step(self->service.dma) : NT_IDLE;

	nt_work(self->service.fabric, NT_WORK_INSTRUCTIONS, count * SCAN_INSTRUCTIONS);
	self->waiting_count = 0;
	for (unsigned i = 0; progress >= 0 && i < count; i++) {
		int own = rkvs_call_resume(&self->service, self->waiting[i]);
		int err = own < 0 ? own : answer_or_keep(self, self->waiting[i]);

		progress = err ? err : progress | own;
	}
	return progress;
}

static int take_requests(struct worker *self, struct nt_conn *conn)
{
	struct nt_op *done[NT_QUEUE_DEPTH];
	unsigned count = conn->receives.poll(&conn->receives, done, NT_QUEUE_DEPTH);

	self->requests += count;
	for (unsigned i = 0; i < count; i++) {
		int err = done[i]->status ? done[i]->status
					  : rkvs_call_begin(&self->service, done[i]->user);

		if (err >= 0)
			err = answer_or_keep(self, done[i]->user);
		if (err)
			return err;
	}
	conn->requests.submit(&conn->requests);
	return count > 0;
}

static int reuse_buffers(struct worker *self, struct nt_conn *conn)
{
	struct nt_op *done[NT_QUEUE_DEPTH];
	unsigned count = conn->requests.poll(&conn->requests, done, NT_QUEUE_DEPTH);
	int err = 0;

	for (unsigned i = 0; !err && i < count; i++)
		err = done[i]->status ? done[i]->status
				      : await_request(self->service.plan, done[i]->user);
	conn->receives.submit(&conn->receives);
	return err ? err : count > 0;
}

/* A step's answers share a doorbell for each connection, and its transfers one in the next step. */
static int step(void *arg)
{
	struct worker *self = arg;
	int progress = resume_calls(self);

	for (unsigned i = 0; progress >= 0 && i < self->conn_count; i++) {
		int taken = take_requests(self, self->conns[i]);
		int reused = taken < 0 ? taken : reuse_buffers(self, self->conns[i]);

		nt_work(self->service.fabric, NT_WORK_INSTRUCTIONS, POLL_INSTRUCTIONS);
		progress = reused < 0 ? reused : progress | taken | reused;
	}
	return progress;
}

/* A client's next request may overtake the completion of an answer, so there are two for each. */
static unsigned calls_of(const struct rkvs_plan *plan, const struct rkvs_lane *lane)
{
	return 2 * rkvs_lane_depth(plan, lane);
}

static int serve_lane(struct nt_run *run, struct worker *self, const struct rkvs_lane *lane)
{
	const struct rkvs_plan *plan = self->service.plan;
	size_t count = calls_of(plan, lane), each_bytes = rkvs_buffer_bytes(plan);
	struct rkvs_call *calls = nt_run_alloc(run, NT_MEMORY_PLAIN, count * sizeof(*calls));
	uint8_t *buffer =
		nt_run_alloc(run, rkvs_needs_dma(plan) ? NT_MEMORY_DEVICE : NT_MEMORY_NETWORK,
			     count * each_bytes);
	struct nt_conn *conn;
	int err = calls && buffer ? rkvs_lane_open(run, plan, lane, count, &conn) : -ENOMEM;

	if (err)
		return err;
	self->conns[self->conn_count++] = conn;
	for (struct rkvs_call *call = calls; !err && call < calls + count; call++) {
		call->message = (struct nt_op){.src = buffer, .dst = buffer, .user = call};
		call->conn = conn;
		call->buffer = buffer;
		buffer += each_bytes;
		err = await_request(plan, call);
	}
	conn->receives.submit(&conn->receives);
	return err;
}

/* Lanes with SENDs are dealt out to the workers. The card alone answers on the others. */
static int open_lanes(struct nt_run *run, const struct rkvs_plan *plan, struct worker *workers)
{
	unsigned next = 0;
	struct nt_conn *unserved;
	int err = 0;

	for (unsigned client = 0; client < plan->clients; client++) {
		unsigned count = plan->threads * rkvs_lanes(plan, client, run->role);

		for (unsigned n = 0; !err && n < count; n++) {
			const struct rkvs_lane lane = {client, n % plan->threads, n / plan->threads,
						       run->role};

			if (!rkvs_sends_to(plan, client, run->role)) {
				err = rkvs_lane_open(run, plan, &lane, 1, &unserved);
				continue;
			}
			err = serve_lane(run, &workers[next], &lane);
			next = next + 1 < plan->server_threads ? next + 1 : 0;
		}
	}
	return err;
}

static int connect_rdma(struct nt_run *run, void *conn)
{
	return ((struct nt_conn *)conn)->connect(conn);
}

/* Even the smallest transfers go to the engine, as in the paper, unless the tuning bars it. */
static void prefer_engine(struct nt_tuning *tuning)
{
	for (enum nt_opcode code = NT_OP_DMA_READ; code <= NT_OP_DMA_WRITE; code++)
		if (tuning->device_min_bytes[code] != NT_NEVER)
			tuning->device_min_bytes[code] = 0;
}

/* The accelerator owns the soc's end of a connection, for where there is no DMA engine. */
static int open_dma(struct nt_run *run, unsigned thread, struct nt_accel **dma)
{
	bool on_host = run->role == NT_HOST;
	char name[24] = "";
	struct nt_conn_conf conf = nt_run_conn_conf(run, name, on_host ? NT_SOC : NT_HOST, on_host);
	struct nt_conn *conn;

	snprintf(name, sizeof(name), "dma%u", thread);
	if (on_host)
		return nt_run_conn(run, &conf, &conn);
	prefer_engine(&run->tuning);

	int err = nt_run_accel(run, &(struct nt_queue_conf){.code = NT_OP_DMA_READ}, dma);

	if (!err)
		err = nt_conn_open(run->fabric, &conf, &conn);
	if (err)
		return err;
	nt_accel_use_rdma(*dma, conn);
	return nt_run_on_connect(run, connect_rdma, conn);
}

static int report(struct nt_run *run, void *arg)
{
	nt_run_metric(run, "requests", (double)((struct worker *)arg)->requests);
	return 0;
}

static int add_worker(struct nt_run *run, const struct rkvs_service *service, struct worker *self)
{
	const struct rkvs_plan *plan = service->plan;
	size_t conns = plan->clients * plan->threads * plan->lanes / plan->server_threads + 1;

	self->service = *service;
	self->conns = nt_run_alloc(run, NT_MEMORY_PLAIN, conns * sizeof(struct nt_conn *));
	self->waiting = nt_run_alloc(run, NT_MEMORY_PLAIN,
				     conns * 2 * plan->depth * sizeof(struct rkvs_call *));

	int err = self->conns && self->waiting ? nt_run_on_finish(run, report, self) : -ENOMEM;

	return err ? err : nt_run_worker(run, step, self, false);
}

static int open_service(struct nt_run *run, struct rkvs_service *service)
{
	const struct rkvs_plan *plan = service->plan;
	int err = rkvs_store_open(run, plan, &service->own);

	if (!err && run->role == NT_SOC && rkvs_needs_dma(plan))
		err = rkvs_region(run, plan, NT_HOST, &service->host);
	if (err || run->role != plan->server || !plan->update_ppm)
		return err;
	service->turns =
		nt_run_alloc(run, NT_MEMORY_PLAIN, plan->records * sizeof(*service->turns));
	return service->turns ? 0 : -ENOMEM;
}

int rkvs_server_prepare(struct nt_run *run, const struct rkvs_plan *plan)
{
	struct rkvs_service service = {.fabric = run->fabric, .plan = plan};
	struct worker *workers =
		nt_run_alloc(run, NT_MEMORY_PLAIN, plan->server_threads * sizeof(*workers));
	int err = workers ? open_service(run, &service) : -ENOMEM;

	for (unsigned i = 0; !err && run->role == plan->server && i < plan->server_threads; i++)
		err = add_worker(run, &service, &workers[i]);
	if (!err)
		err = open_lanes(run, plan, workers);
	/* Last, so that the engines are closed before the buffers that they write to. */
	for (unsigned i = 0; !err && rkvs_needs_dma(plan) && i < plan->server_threads; i++)
		err = open_dma(run, i, &workers[i].service.dma);
	return err;
}

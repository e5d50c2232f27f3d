#include <string.h>

#include "client.h"
#include "index.h"
#include "record.h"

/* For nt_work(). The fabric prices receiving, posting and doorbells itself. */
#define POLL_INSTRUCTIONS 15 /* one queue */
#define STEP_INSTRUCTIONS 40 /* choosing and filling in a request's next operation */

enum outcome {
	GOES_ON,
	FINISHED
};

static unsigned slot_of(const struct rkvs_client *client, const struct rkvs_request *request)
{
	return (unsigned)(request - client->requests);
}

static int post(struct rkvs_client *client, struct rkvs_request *request, enum nt_role peer)
{
	unsigned lane = slot_of(client, request) % client->lanes[peer];

	nt_work(client->fabric, NT_WORK_INSTRUCTIONS, STEP_INSTRUCTIONS);
	request->op.user = request;
	request->awaits_answer = request->op.code == NT_OP_SEND;
	request->awaited = 1 + request->awaits_answer;
	return nt_queue_enqueue(&client->conns[client->first_conn[peer] + lane]->requests,
				&request->op);
}

static int read_from(struct rkvs_client *client, struct rkvs_request *request, enum nt_role peer,
		     uint64_t offset, bool reads_bucket)
{
	request->reads_bucket = reads_bucket;
	request->op = (struct nt_op){
		.code = NT_OP_READ,
		.len = reads_bucket ? RKVS_LINE_BYTES : client->plan->record_bytes,
		.dst = request->record,
		.region = client->regions[peer],
		.offset = offset,
	};
	client->counts.host_reads += peer == NT_HOST;
	client->counts.soc_reads += peer == NT_SOC;
	return post(client, request, peer);
}

static int read_bucket(struct rkvs_client *client, struct rkvs_request *request, uint32_t number)
{
	return read_from(client, request, request->verb == RKVS_A1 ? NT_HOST : NT_SOC,
			 (uint64_t)number * RKVS_LINE_BYTES, true);
}

static int read_host_record(struct rkvs_client *client, struct rkvs_request *request)
{
	return read_from(client, request, NT_HOST,
			 rkvs_record_offset(client->plan, request->host_record), false);
}

static int send_request(struct rkvs_client *client, struct rkvs_request *request)
{
	const struct rkvs_header header = {request->key, 0, (uint16_t)slot_of(client, request),
					   (uint16_t)request->verb};
	uint8_t *message = request->record - sizeof(header);

	memcpy(message, &header, sizeof(header));
	request->op = (struct nt_op){
		.code = NT_OP_SEND,
		.len = sizeof(header) + rkvs_body_bytes(client->plan, request->verb),
		.src = message,
	};
	client->counts.sends++;
	return post(client, request, client->plan->server);
}

int rkvs_client_start(struct rkvs_client *client, unsigned slot)
{
	struct rkvs_request *request = &client->requests[slot];
	unsigned verb = request->verb;

	if (verb != RKVS_A1 && verb != RKVS_A4 && verb != RKVS_A5_READ)
		return send_request(client, request);
	nt_work(client->fabric, NT_WORK_INSTRUCTIONS, RKVS_HASH_INSTRUCTIONS);
	return read_bucket(
		client, request,
		rkvs_home(client->plan, request->key, verb == RKVS_A1 ? 0 : request->replica));
}

void rkvs_client_submit(struct rkvs_client *client)
{
	for (unsigned i = 0; i < client->conn_count; i++)
		client->conns[i]->requests.submit(&client->conns[i]->requests);
}

static int fail_lookup(struct rkvs_client *client, const struct rkvs_request *request, int err)
{
	return nt_fail(&client->fabric->error, err, "%s the key %016llx",
		       err == -ENOENT ? "the store lacks" : "the index is damaged at",
		       (unsigned long long)request->key);
}

static int after_bucket(struct rkvs_client *client, struct rkvs_request *request)
{
	uint32_t number = (uint32_t)(request->op.offset / RKVS_LINE_BYTES);
	struct rkvs_slot slot;
	int kind = rkvs_search(client->plan, request->record, number, request->key, &slot);

	nt_work(client->fabric, NT_WORK_INSTRUCTIONS, RKVS_SEARCH_INSTRUCTIONS);
	if (kind < 0)
		return fail_lookup(client, request, kind);
	if (kind == RKVS_LINK)
		return read_bucket(client, request, slot.target);
	request->host_record = slot.target;
	if (request->verb != RKVS_A5_READ || slot.rank == RKVS_NO_COPY) {
		client->counts.misses += request->verb == RKVS_A5_READ;
		return read_host_record(client, request);
	}
	client->counts.hits++;
	return read_from(client, request, NT_SOC,
			 rkvs_copy_offset(client->plan, slot.rank, request->replica), false);
}

/* A copy stays invalid for as long as updates queue up, so a retry goes to the host. */
static int after_record(struct rkvs_client *client, struct rkvs_request *request)
{
	if (!client->plan->seal_bytes)
		return FINISHED;
	nt_work(client->fabric, NT_WORK_HASH, client->plan->record_bytes);
	if (rkvs_is_sealed(request->record, client->plan->record_bytes, request->key))
		return FINISHED;
	client->counts.retries++;
	return read_host_record(client, request);
}

static int after_answer(struct rkvs_client *client, struct rkvs_request *request)
{
	request->host_record = request->answer.record;
	switch (request->answer.verb) {
	case RKVS_VALUE:
		client->counts.hits += request->verb == RKVS_A5;
		return after_record(client, request);
	case RKVS_ADDRESS:
		client->counts.misses++;
		return read_host_record(client, request);
	case RKVS_UPDATED:
		return FINISHED;
	default:
		return fail_lookup(client, request, -ENOENT);
	}
}

/* Adds the request to `slots` if that completion was its last. */
static int complete(struct rkvs_client *client, struct rkvs_request *request, uint32_t **slots)
{
	if (--request->awaited)
		return 0;

	int outcome = request->op.code == NT_OP_SEND ? after_answer(client, request)
		      : request->reads_bucket	     ? after_bucket(client, request)
						     : after_record(client, request);

	if (outcome == FINISHED)
		*(*slots)++ = slot_of(client, request);
	return NT_MIN(outcome, 0);
}

static bool fits(const struct rkvs_request *request, const struct rkvs_header *answer)
{
	if (!request->awaits_answer || answer->key != request->key)
		return false;
	if (answer->verb == RKVS_ABSENT)
		return true;
	if (request->verb == RKVS_UPDATE)
		return answer->verb == RKVS_UPDATED;
	return answer->verb == RKVS_VALUE ||
	       (answer->verb == RKVS_ADDRESS && request->verb == RKVS_A5);
}

static int take_answer(struct rkvs_client *client, const struct nt_op *receive, uint32_t **slots)
{
	const struct rkvs_plan *plan = client->plan;
	struct rkvs_header answer;

	memcpy(&answer, receive->dst, sizeof(answer));

	uint32_t body_bytes = rkvs_body_bytes(plan, answer.verb);

	if (receive->produced != sizeof(answer) + body_bytes || answer.slot >= plan->depth ||
	    !fits(&client->requests[answer.slot], &answer) ||
	    (answer.verb != RKVS_ABSENT && answer.record >= plan->records))
		return nt_fail(&client->fabric->error, -EBADMSG,
			       "the %s sent a malformed answer of %u B", nt_role_name(plan->server),
			       receive->produced);

	struct rkvs_request *request = &client->requests[answer.slot];

	nt_work(client->fabric, NT_WORK_INSTRUCTIONS, STEP_INSTRUCTIONS);
	nt_work(client->fabric, NT_WORK_COPY, body_bytes);
	memcpy(request->record, receive->dst + sizeof(answer), body_bytes);
	request->answer = answer;
	request->awaits_answer = false;
	return complete(client, request, slots);
}

static int poll_requests(struct rkvs_client *client, struct nt_conn *conn, uint32_t **slots)
{
	struct nt_op *done[RKVS_MAX_DEPTH];
	unsigned count = conn->requests.poll(&conn->requests, done, RKVS_MAX_DEPTH);
	int err = 0;

	nt_work(client->fabric, NT_WORK_INSTRUCTIONS, POLL_INSTRUCTIONS);
	for (unsigned i = 0; !err && i < count; i++)
		err = done[i]->status ? done[i]->status : complete(client, done[i]->user, slots);
	return err;
}

static int poll_answers(struct rkvs_client *client, struct nt_conn *conn, uint32_t **slots)
{
	struct nt_op *done[RKVS_MAX_DEPTH];
	unsigned count = conn->receives.poll(&conn->receives, done, RKVS_MAX_DEPTH);
	int err = 0;

	nt_work(client->fabric, NT_WORK_INSTRUCTIONS, POLL_INSTRUCTIONS);
	for (unsigned i = 0; !err && i < count; i++) {
		err = done[i]->status ? done[i]->status : take_answer(client, done[i], slots);
		if (!err)
			err = nt_queue_enqueue(&conn->receives, done[i]);
	}
	conn->receives.submit(&conn->receives);
	return err;
}

int rkvs_client_poll(struct rkvs_client *client, uint32_t *slots)
{
	enum nt_role server = client->plan->server;
	uint32_t *end = slots;
	int err = 0;

	for (unsigned i = 0; !err && i < client->conn_count; i++)
		err = poll_requests(client, client->conns[i], &end);
	for (unsigned i = 0; !err && client->sends && i < client->lanes[server]; i++)
		err = poll_answers(client, client->conns[client->first_conn[server] + i], &end);
	if (err)
		return err;
	rkvs_client_submit(client);
	return (int)(end - slots);
}

static int open_lane(struct nt_run *run, struct rkvs_client *client, const struct rkvs_lane *lane)
{
	const struct rkvs_plan *plan = client->plan;
	size_t depth = rkvs_lane_depth(plan, lane), each_bytes = rkvs_buffer_bytes(plan);
	struct nt_conn **conn = &client->conns[client->conn_count++];

	if (!rkvs_sends_to(plan, lane->client, lane->peer))
		return rkvs_lane_open(run, plan, lane, depth, conn);

	struct nt_op *receives = nt_run_alloc(run, NT_MEMORY_PLAIN, depth * sizeof(*receives));
	uint8_t *buffers = nt_run_alloc(run, NT_MEMORY_NETWORK, depth * each_bytes);
	int err = receives && buffers ? rkvs_lane_open(run, plan, lane, depth, conn) : -ENOMEM;

	for (size_t i = 0; !err && i < depth; i++) {
		receives[i] = (struct nt_op){.code = NT_OP_RECEIVE,
					     .len = sizeof(struct rkvs_header) + plan->record_bytes,
					     .dst = buffers + i * each_bytes};
		err = nt_queue_enqueue(&(*conn)->receives, &receives[i]);
	}
	if (!err)
		(*conn)->receives.submit(&(*conn)->receives);
	return err;
}

int rkvs_client_open(struct nt_run *run, struct rkvs_client *client, unsigned thread)
{
	const struct rkvs_plan *plan = client->plan;
	size_t each_bytes = rkvs_buffer_bytes(plan);
	uint8_t *buffers = nt_run_alloc(run, NT_MEMORY_NETWORK, plan->depth * each_bytes);
	int err = buffers ? 0 : -ENOMEM;

	client->fabric = run->fabric;
	client->sends = rkvs_sends_to(plan, run->index, plan->server);
	/* A record starts a cache line, and a SEND's header ends the line before. */
	for (size_t slot = 0; !err && slot < plan->depth; slot++)
		client->requests[slot].record = buffers + slot * each_bytes + RKVS_LINE_BYTES;
	for (enum nt_role peer = NT_HOST; peer <= NT_SOC; peer++) {
		client->first_conn[peer] = client->conn_count;
		client->lanes[peer] = rkvs_lanes(plan, run->index, peer);
		for (unsigned n = 0; !err && n < client->lanes[peer]; n++)
			err = open_lane(run, client,
					&(struct rkvs_lane){run->index, thread, n, peer});
	}
	return err;
}

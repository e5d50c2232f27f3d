#include <string.h>

#include "record.h"
#include "serve.h"

/* For nt_work(). The fabric prices receiving, posting and doorbells itself. */
#define PARSE_INSTRUCTIONS 30
#define ANSWER_INSTRUCTIONS 20
#define TRANSFER_INSTRUCTIONS 60 /* filling in an operation, and the accelerator API's checks */
#define COPY_INSTRUCTIONS 20	 /* finding a copy, with one division */

static uint8_t *body_of(const struct rkvs_call *call)
{
	return call->buffer + sizeof(call->header);
}

static int answer(const struct rkvs_service *service, struct rkvs_call *call, enum rkvs_verb verb)
{
	nt_work(service->fabric, NT_WORK_INSTRUCTIONS, ANSWER_INSTRUCTIONS);
	call->header.verb = verb;
	call->header.record = call->entry.target;
	memcpy(call->buffer, &call->header, sizeof(call->header));
	call->message.len = sizeof(call->header) + rkvs_body_bytes(service->plan, verb);
	call->stage = RKVS_ANSWERED;
	return NT_BUSY;
}

static int answer_failure(const struct rkvs_service *service, struct rkvs_call *call, int err)
{
	if (err == -ENOENT)
		return answer(service, call, RKVS_ABSENT);
	return nt_fail(&service->fabric->error, err, "the index is damaged");
}

static int start_transfer(const struct rkvs_service *service, struct rkvs_call *call)
{
	int err = nt_accel_start(service->dma, &call->transfer);

	call->must_start = err == -EAGAIN;
	if (call->must_start)
		return NT_IDLE;
	return err ? err : NT_BUSY;
}

static int transfer(const struct rkvs_service *service, struct rkvs_call *call,
		    enum rkvs_stage stage, uint64_t offset)
{
	nt_work(service->fabric, NT_WORK_INSTRUCTIONS, TRANSFER_INSTRUCTIONS);
	call->stage = stage;
	call->transfer = (struct nt_op){
		.code = stage == RKVS_STORING_RECORD ? NT_OP_DMA_WRITE : NT_OP_DMA_READ,
		.len = stage == RKVS_FETCHING_BUCKET ? RKVS_LINE_BYTES
						     : service->plan->record_bytes,
		.src = body_of(call),
		.dst = body_of(call),
		.region = service->host,
		.offset = offset,
	};
	return start_transfer(service, call);
}

static int fetch_bucket(const struct rkvs_service *service, struct rkvs_call *call, uint32_t number)
{
	return transfer(service, call, RKVS_FETCHING_BUCKET, (uint64_t)number * RKVS_LINE_BYTES);
}

static int transfer_record(const struct rkvs_service *service, struct rkvs_call *call,
			   enum rkvs_stage stage)
{
	return transfer(service, call, stage,
			rkvs_record_offset(service->plan, call->entry.target));
}

static int search_fetched(const struct rkvs_service *service, struct rkvs_call *call)
{
	uint32_t number = (uint32_t)(call->transfer.offset / RKVS_LINE_BYTES);
	int kind =
		rkvs_search(service->plan, body_of(call), number, call->header.key, &call->entry);

	nt_work(service->fabric, NT_WORK_INSTRUCTIONS, RKVS_SEARCH_INSTRUCTIONS);
	if (kind < 0)
		return answer_failure(service, call, kind);
	return kind == RKVS_LINK ? fetch_bucket(service, call, call->entry.target)
				 : transfer_record(service, call, RKVS_FETCHING_RECORD);
}

static unsigned copy_count(const struct rkvs_plan *plan, const struct rkvs_slot *entry)
{
	return entry->rank == RKVS_NO_COPY ? 0 : rkvs_replicas_of(plan, entry->rank);
}

static uint8_t *reach_copy(const struct rkvs_service *service, uint32_t rank, uint32_t replica)
{
	nt_work(service->fabric, NT_WORK_INSTRUCTIONS, COPY_INSTRUCTIONS);
	nt_touch(service->fabric, (size_t)service->plan->copies * service->plan->stride_bytes, 1);
	return service->own->base + rkvs_copy_offset(service->plan, rank, replica);
}

static void copy_record(const struct rkvs_service *service, uint8_t *to, const uint8_t *from)
{
	nt_work(service->fabric, NT_WORK_COPY, service->plan->record_bytes);
	memcpy(to, from, service->plan->record_bytes);
}

/* An update may tear the copy meanwhile. The client sees that by the seal, as after a READ. */
static int answer_from_copy(const struct rkvs_service *service, struct rkvs_call *call)
{
	if (call->entry.rank == RKVS_NO_COPY)
		return answer(service, call, RKVS_ADDRESS);
	copy_record(service, body_of(call), reach_copy(service, call->entry.rank, 0));
	return answer(service, call, RKVS_VALUE);
}

static int finish_update(const struct rkvs_service *service, struct rkvs_call *call)
{
	for (unsigned replica = 0; replica < copy_count(service->plan, &call->entry); replica++)
		copy_record(service, reach_copy(service, call->entry.rank, replica), body_of(call));
	atomic_store(&service->turns[call->entry.target].served, call->turn + 1);
	nt_wake_workers(service->fabric);
	return answer(service, call, RKVS_UPDATED);
}

/* No copy is valid while the host's record changes, so no reader sees the new and then the old. */
static int try_update(const struct rkvs_service *service, struct rkvs_call *call)
{
	const struct rkvs_plan *plan = service->plan;

	if (atomic_load(&service->turns[call->entry.target].served) != call->turn)
		return NT_IDLE;
	nt_work(service->fabric, NT_WORK_HASH, plan->record_bytes);
	rkvs_seal(body_of(call), plan->record_bytes, call->header.key, call->turn + 1);
	for (unsigned replica = 0; replica < copy_count(plan, &call->entry); replica++)
		rkvs_break_seal(reach_copy(service, call->entry.rank, replica));
	atomic_thread_fence(memory_order_seq_cst);
	if (plan->server == NT_SOC)
		return transfer_record(service, call, RKVS_STORING_RECORD);
	nt_touch(service->fabric, service->own->len, 1);
	copy_record(service, service->own->base + rkvs_record_offset(plan, call->entry.target),
		    body_of(call));
	return finish_update(service, call);
}

static int begin_update(const struct rkvs_service *service, struct rkvs_call *call)
{
	nt_touch(service->fabric, service->plan->records * sizeof(*service->turns), 1);
	call->turn = atomic_fetch_add(&service->turns[call->entry.target].taken, 1);
	call->stage = RKVS_AWAITING_TURN;
	return try_update(service, call);
}

static bool is_served(const struct rkvs_plan *plan, unsigned verb)
{
	if (verb == RKVS_A2 || verb == RKVS_A3 || verb == RKVS_A5)
		return rkvs_uses(plan, verb);
	return verb == RKVS_UPDATE && plan->update_ppm;
}

int rkvs_call_begin(const struct rkvs_service *service, struct rkvs_call *call)
{
	const struct rkvs_plan *plan = service->plan;
	struct rkvs_header *header = &call->header;

	nt_work(service->fabric, NT_WORK_INSTRUCTIONS, PARSE_INSTRUCTIONS);
	memcpy(header, call->buffer, sizeof(*header));
	if (call->message.produced != sizeof(*header) + rkvs_body_bytes(plan, header->verb) ||
	    !is_served(plan, header->verb))
		return nt_fail(&service->fabric->error, -EBADMSG,
			       "a client sent a malformed request of %u B", call->message.produced);
	if (header->verb == RKVS_A2) {
		nt_work(service->fabric, NT_WORK_INSTRUCTIONS, RKVS_HASH_INSTRUCTIONS);
		return fetch_bucket(service, call, rkvs_home(plan, header->key, 0));
	}

	int kind = rkvs_find(service->fabric, plan, service->own->base, header->key, &call->entry);

	if (kind < 0)
		return answer_failure(service, call, kind);
	if (header->verb == RKVS_A3)
		return transfer_record(service, call, RKVS_FETCHING_RECORD);
	return header->verb == RKVS_A5 ? answer_from_copy(service, call)
				       : begin_update(service, call);
}

int rkvs_call_resume(const struct rkvs_service *service, struct rkvs_call *call)
{
	if (call->stage == RKVS_AWAITING_TURN)
		return try_update(service, call);
	if (call->must_start)
		return start_transfer(service, call);
	if (call->transfer.busy)
		return NT_IDLE;
	if (call->transfer.status)
		return nt_fail(&service->fabric->error, call->transfer.status,
			       "a %s of the host's memory failed",
			       nt_opcode_name(call->transfer.code));
	if (call->stage == RKVS_FETCHING_BUCKET)
		return search_fetched(service, call);
	return call->stage == RKVS_FETCHING_RECORD ? answer(service, call, RKVS_VALUE)
						   : finish_update(service, call);
}

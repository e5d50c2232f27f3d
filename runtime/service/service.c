#include <string.h>

#include "parts.h"

int nt_gate_pass(struct nt_actor *gate, uint64_t tag, const uint8_t *request, uint32_t len)
{
	const struct nt_service *service = gate->arg;

	if (service->front)
		return service->front->on_request(gate, tag, request, len);

	unsigned to = service->route ? service->route(service->arg, request, len) : 0;

	if (to >= service->actor_count)
		return nt_fail(&gate->fabric->error, -EINVAL, "`route` chose actor %u of %u", to,
			       service->actor_count);

	struct nt_message *message = nt_message_new(gate, to, len);

	if (!message)
		return -EAGAIN;
	message->tag = tag;
	memcpy(message->data, request, len);
	nt_message_send(gate, message);
	return 0;
}

void nt_gate_answer(struct nt_actor *gate, uint64_t tag, const void *data, uint32_t len)
{
	(nt_actor_port(gate) ? nt_udp_gate_answer : nt_line_gate_answer)(gate, tag, data, len);
}

static const struct nt_front *front_of(const struct nt_actor *gate)
{
	return ((const struct nt_service *)gate->arg)->front;
}

int nt_gate_receive(struct nt_actor *gate, const struct nt_message *message)
{
	if (front_of(gate))
		return front_of(gate)->on_message(gate, message);
	nt_gate_answer(gate, message->tag, message->data, message->len);
	return 0;
}

int nt_front_init(struct nt_actor *gate, struct nt_run *run)
{
	return front_of(gate) && front_of(gate)->init ? front_of(gate)->init(gate, run) : 0;
}

int nt_front_report(struct nt_actor *gate, struct nt_run *run)
{
	return front_of(gate) && front_of(gate)->report ? front_of(gate)->report(gate, run) : 0;
}

static int prepare_actors(struct nt_run *run, const struct nt_service *service, unsigned gates)
{
	unsigned count = service->actor_count;
	struct nt_actor_def *defs =
		nt_run_alloc(run, NT_MEMORY_PLAIN, (count + gates) * sizeof(*defs));

	if (!defs)
		return -ENOMEM;
	memcpy(defs, service->actors, count * sizeof(*defs));
	for (unsigned id = 0; id < count; id++)
		if (defs[id].side == NT_CLIENT)
			return nt_fail(run->error, -EINVAL,
				       "actor %u needs a side: NT_SOC or NT_HOST", id);
	for (unsigned queue = 0; queue < gates; queue++) {
		defs[count + queue] =
			nt_run_text(run, "listen") ? nt_line_gate_actor : nt_gate_actor;
		defs[count + queue].arg = service;
		defs[count + queue].queue = queue;
		defs[count + queue].queues = gates;
		defs[count + queue].object_bytes =
			service->front ? service->front->object_bytes : 0;
	}
	return nt_actors_prepare(run, defs, count + gates);
}

unsigned nt_service_gates(struct nt_run *run)
{
	if (nt_run_text(run, "listen"))
		return 1;
	return (unsigned)nt_run_number_or(run, "queues", 1, NT_MAX_CORES, 1);
}

int nt_service_prepare(struct nt_run *run, const struct nt_service *service)
{
	unsigned queues = nt_service_gates(run);
	struct nt_service *kept = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*kept));

	if (!kept)
		return -ENOMEM;
	*kept = *service;
	kept->udp_port = service->udp_port ? service->udp_port : NT_SERVICE_UDP_PORT;
	if (run->role != NT_CLIENT)
		return prepare_actors(run, kept, queues);
	return nt_run_text(run, "listen") ? 0 : nt_client_prepare(run, kept, queues);
}

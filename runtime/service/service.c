#include <string.h>

#include "parts.h"

int nt_gate_pass(struct nt_actor *gate, uint64_t tag, const uint8_t *request, uint32_t len)
{
	const struct nt_service *service = gate->arg;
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
	}
	return nt_actors_prepare(run, defs, count + gates);
}

int nt_service_prepare(struct nt_run *run, const struct nt_service *service)
{
	bool listens = nt_run_text(run, "listen");
	unsigned queues =
		listens ? 1 : (unsigned)nt_run_number_or(run, "queues", 1, NT_MAX_CORES, 1);
	struct nt_service *kept = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*kept));

	if (!kept)
		return -ENOMEM;
	*kept = *service;
	if (run->role != NT_CLIENT)
		return prepare_actors(run, kept, queues);
	return listens ? 0 : nt_client_prepare(run, kept, queues);
}

/* Makes a flow's actors and their state. */
#include <nictune/flow_cache.h>

#include "core.h"

/* What actors.h allows a sender under way, which here is also the limit of all senders together. */
#define SHORT_MESSAGE_BYTES (4 * NT_KIB)
#define SHORT_MESSAGES 960
#define LONG_MESSAGES 60

static int open_state(struct core *core, unsigned number, struct nt_run *run)
{
	struct instance *instance = core->instance;
	const struct nt_flow_state *def = &instance->flow->states[number];
	bool is_locked = def->sharing == NT_FLOW_LOCKED, is_parted = def->sharing == NT_FLOW_PARTED;
	void **state = &core->public.states[number];

	if (is_locked && (*state = instance->locked_states[number]))
		return 0;
	if (!(*state = nt_run_alloc(run, NT_MEMORY_PLAIN, NT_MAX(def->bytes, 1))))
		return -ENOMEM;
	instance->locked_states[number] = is_locked ? *state : NULL;
	core->owned_states |= 1U << number;

	int err = def->init ? def->init(core->public.self, run, *state, is_parted ? core->index : 0,
					is_parted ? instance->cores[core->segment] : 1)
			    : 0;

	return err < 0 ? nt_fail(run->error, err, "the `init` of %s failed: %s", def->name,
				 strerror(-err))
		       : 0;
}

static int open_core(struct nt_actor *self, struct nt_run *run, struct instance *instance)
{
	const struct nt_flow *flow = instance->flow;
	struct core *core = self->local = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*core));
	uint8_t *scratch = nt_run_alloc(run, NT_MEMORY_PLAIN, NT_MAX(flow->scratch_bytes, 1));

	if (!core || !scratch)
		return -ENOMEM;
	*core = (struct core){.public = {.self = self, .scratch = scratch}, .instance = instance};
	while ((core->index = self->id - instance->first_actors[core->segment]) >=
	       instance->cores[core->segment])
		core->segment++;

	int err = flow->profiled_edges ? nt_flow_profile_open(core, run) : 0;

	for (unsigned number = 0; !err && number < flow->state_count; number++)
		if (flow->states[number].segments & 1U << core->segment)
			err = open_state(core, number, run);
	return err || (int)core->segment != flow->app_segment ? err : nt_flow_feed_open(core, run);
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	return open_core(self, run, (struct instance *)self->arg);
}

static int init_gate(struct nt_actor *gate, struct nt_run *run)
{
	return open_core(gate, run, (struct instance *)((const struct nt_service *)gate->arg)->arg);
}

static int on_request(struct nt_actor *gate, uint64_t tag, const uint8_t *request, uint32_t len)
{
	static const char refusal[] = "ERROR a flow takes lines of at most 1468 bytes";
	struct core *core = gate->local;

	if (len <= NT_MAX_REQUEST_BYTES)
		return nt_flow_admit(
			core, core->instance->flow->from_net,
			(struct nt_flow_route){tag, .gate = (uint8_t)(core->index + 1)},
			nt_bytes(request, len));
	nt_gate_answer(gate, tag, refusal, sizeof(refusal) - 1);
	return 0;
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	const struct core *core = self->local;
	const struct nt_flow *flow = core->instance->flow;
	int err = 0;

	nt_run_metric(run, "packets_dropped", (double)core->dropped);
	nt_run_metric(run, "packets_too_long", (double)core->refused);
	nt_run_metric(run, "packets_queued", (double)core->sent);
	nt_run_metric(run, "queued_bytes", (double)core->sent_bytes);
	if (core->profile)
		nt_flow_profile_report(core, run);
	for (unsigned number = 0; !err && number < flow->state_count; number++)
		if (core->owned_states & 1U << number && flow->states[number].report)
			err = flow->states[number].report(self, run, core->public.states[number]);
	return err;
}

static size_t object_bytes(const struct nt_flow *flow, unsigned segment)
{
	size_t bytes = 0;

	for (unsigned number = 0; number < flow->state_count; number++)
		if (flow->states[number].segments & 1U << segment)
			bytes += flow->states[number].object_bytes;
	return bytes;
}

/* The gates are not among them, and follow. */
static unsigned list_actors(struct instance *instance, struct nt_actor_def *defs)
{
	const struct nt_flow *flow = instance->flow;
	unsigned count = 0;

	for (unsigned number = 0; number < flow->segment_count; number++) {
		const struct nt_flow_segment *segment = &flow->segments[number];

		instance->first_actors[number] = count;
		instance->cores[number] = (int)number == flow->net_segment ? 0 : segment->cores;
		while (count < NT_MIN(instance->first_actors[number] + instance->cores[number],
				      NT_MAX_ACTORS))
			defs[count++] = (struct nt_actor_def){
				.name = segment->name,
				.side = segment->side,
				.object_bytes = object_bytes(flow, number),
				.arg = instance,
				.init = init,
				.on_message = nt_flow_receive,
				.report = report,
				.poll = (int)number == flow->app_segment ? nt_flow_feed_poll : NULL,
				.vital = true,
			};
	}
	return count;
}

static void share_out_messages(struct instance *instance)
{
	const struct nt_flow *flow = instance->flow;
	bool are_short = flow->max_fields_bytes + sizeof(struct wire_route) <= SHORT_MESSAGE_BYTES;
	unsigned messages = are_short ? SHORT_MESSAGES : LONG_MESSAGES;

	instance->max_evictions = messages / 3;
	instance->window = (messages - instance->max_evictions) /
			   NT_MAX(instance->gates + (flow->app_segment >= 0), 1);
}

/* With none to spare, a part writes through where it would have evicted. */
unsigned nt_flow_max_evicting(const struct nt_actor *self, unsigned parts)
{
	return ((const struct core *)self->local)->instance->max_evictions / parts;
}

/* While a program feeds the flow there is no load, but the gates' ports need their far ends. */
static int open_idle_ports(struct nt_run *run, unsigned gates)
{
	struct nt_port *idle;
	int err = 0;

	for (unsigned queue = 0; !err && queue < gates; queue++)
		err = nt_run_port(run, nt_run_front(run), queue, gates, &idle);
	return err;
}

static int prepare_service(struct nt_run *run, struct instance *instance,
			   const struct nt_actor_def *defs, unsigned count)
{
	const struct nt_flow *flow = instance->flow;
	unsigned segment = (unsigned)flow->net_segment;
	bool makes_load = run->role == NT_CLIENT && !nt_run_text(run, "listen");

	if (makes_load && nt_run_text(run, "feed"))
		return open_idle_ports(run, instance->gates);
	if (makes_load && flow->prepare_load)
		return flow->prepare_load(run, instance->gates);
	instance->first_actors[segment] = count;
	instance->cores[segment] = instance->gates;
	instance->front = (struct nt_front){object_bytes(flow, segment), init_gate, on_request,
					    nt_flow_receive, report};
	return nt_service_prepare(
		run, &(struct nt_service){defs, count, .arg = instance, .client = flow->client,
					  .udp_port = flow->udp_port, .front = &instance->front});
}

int nt_flow_prepare(struct nt_run *run, const struct nt_flow *flow)
{
	struct instance *instance = nt_run_alloc(run, NT_MEMORY_SPARSE, sizeof(*instance));
	struct nt_actor_def *defs =
		nt_run_alloc(run, NT_MEMORY_PLAIN, NT_MAX_ACTORS * sizeof(*defs));

	if (!instance || !defs)
		return -ENOMEM;
	instance->flow = flow;
	instance->run = run;
	instance->gates = flow->net_segment < 0 ? 0 : nt_service_gates(run);
	share_out_messages(instance);

	unsigned count = list_actors(instance, defs);

	if (instance->gates)
		return prepare_service(run, instance, defs, count);
	return run->role == NT_CLIENT ? 0 : nt_actors_prepare(run, defs, count);
}

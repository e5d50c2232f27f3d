/* A packet's way between the actors, from its admission to its end. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core.h"

#define STEER_INSTRUCTIONS 40 /* to choose the instance, and to pack and unpack the fields */

uint64_t nt_flow_hash(struct nt_bytes key)
{
	return XXH3_64bits(key.data, key.len);
}

static int leave(struct core *core)
{
	if (core->holds_lock)
		nt_flow_unlock(&core->public);
	return core->err;
}

int nt_flow_admit(struct core *core, nt_flow_source source, struct nt_flow_route route,
		  struct nt_bytes request)
{
	if (core->under_way >= core->instance->window)
		return -EAGAIN;
	core->under_way++;
	core->public.route = route;
	core->public.stack_top = (uintptr_t)__builtin_frame_address(0);
	source(&core->public, request);
	return leave(core);
}

static uint8_t *begin_message(struct core *core, unsigned to, uint8_t type, uint32_t len)
{
	const struct nt_flow_route *route = &core->public.route;
	const struct wire_route wire = {route->gate, route->lane, route->is_eviction};
	struct nt_actor *self = core->public.self;

	if (!(core->sending = nt_message_new(self, to, sizeof(wire) + len))) {
		core->err = nt_fail(&self->fabric->error, -ENOBUFS,
				    "a flow has more packets under way than it admits");
		return NULL;
	}
	core->sending->type = type;
	core->sending->tag = route->tag;
	return nt_flow_put(core->sending->data, &wire, sizeof(wire));
}

static unsigned choose_instance(struct core *core, unsigned number, uint64_t key)
{
	const struct nt_flow_channel *channel = &core->instance->flow->channels[number];

	if (channel->steering == NT_FLOW_TO_GATE)
		return NT_MAX(core->public.route.gate, 1) - 1U;
	if (channel->steering == NT_FLOW_BY_KEY)
		return (unsigned)(key % channel->instances);
	core->turns[number] = (uint8_t)((core->turns[number] + 1U) % channel->instances);
	return (core->turns[number] + core->index) % channel->instances;
}

uint8_t *nt_flow_begin_send(struct nt_flow_core *public, unsigned channel, uint64_t key,
			    uint32_t len)
{
	struct core *core = core_of(public);
	const struct instance *instance = core->instance;
	unsigned first = instance->first_actors[instance->flow->channels[channel].segment];

	if (core->profile)
		nt_flow_profile_start(public);
	nt_work(public->self->fabric, NT_WORK_INSTRUCTIONS, STEER_INSTRUCTIONS);
	core->sent++;
	core->sent_bytes += len;
	return begin_message(core, first + choose_instance(core, channel, key), (uint8_t)channel,
			     len);
}

void nt_flow_send(struct nt_flow_core *public)
{
	nt_message_send(public->self, core_of(public)->sending);
	if (core_of(public)->profile)
		nt_flow_profile_sent(core_of(public));
}

static unsigned admitter_of(const struct core *core)
{
	const struct instance *instance = core->instance;
	const struct nt_flow_route *route = &core->public.route;

	if (route->lane)
		return instance->first_actors[instance->flow->app_segment];
	return instance->first_actors[instance->flow->net_segment] + route->gate - 1;
}

static void finish(struct core *core, bool is_dropped)
{
	struct nt_actor *self = core->public.self;
	unsigned admitter = admitter_of(core);

	if (admitter != self->id) {
		if (begin_message(core, admitter, is_dropped ? PACKET_DROPPED : PACKET_SENT, 0))
			nt_message_send(self, core->sending);
		return;
	}
	core->under_way--;
	if (core->public.route.lane)
		nt_flow_feed_finish(core, is_dropped);
}

void nt_flow_drop(struct nt_flow_core *public)
{
	if (public->route.is_eviction)
		return;
	core_of(public)->dropped++;
	finish(core_of(public), true);
}

void nt_flow_fail(struct nt_flow_core *public, const char *why)
{
	core_of(public)->err = nt_fail(&public->self->fabric->error, -EFAULT, "%s", why);
}

void nt_flow_refuse(struct nt_flow_core *public, const char *why)
{
	struct core *core = core_of(public);

	if (!atomic_exchange(&core->instance->has_refused, true))
		nt_run_announce(core->instance->run, "%s, so the packet is dropped", why);
	core->refused++;
	nt_flow_drop(public);
}

void nt_flow_to_net(struct nt_flow_core *public, struct nt_bytes answer)
{
	if (!public->route.gate) {
		nt_flow_drop(public);
		return;
	}
	nt_gate_answer(public->self, public->route.tag, answer.data, answer.len);
	finish(core_of(public), false);
}

void nt_flow_to_app(struct nt_flow_core *public, struct nt_bytes answer)
{
	if (nt_flow_feed_deliver(core_of(public), answer))
		finish(core_of(public), false);
	else
		nt_flow_drop(public);
}

static bool is_for(const struct core *core, const struct nt_message *message)
{
	const struct instance *instance = core->instance;
	const struct nt_flow *flow = instance->flow;
	const struct nt_flow_route *route = &core->public.route;

	if (route->gate > instance->gates || (route->lane ? flow->app_segment < 0 : !route->gate))
		return false;
	if (message->type < flow->channel_count)
		return flow->channels[message->type].segment == core->segment;
	return message->type >= PACKET_SENT && admitter_of(core) == message->to;
}

int nt_flow_receive(struct nt_actor *self, const struct nt_message *message)
{
	struct core *core = self->local;
	struct nt_flow_reader fields = {message->data, message->data + message->len, false};
	struct wire_route wire = {0};

	core->public.stack_top = (uintptr_t)__builtin_frame_address(0);
	nt_flow_get(&fields, &wire, sizeof(wire));
	core->public.route =
		(struct nt_flow_route){message->tag, wire.gate, wire.lane, wire.is_eviction};
	if (!is_for(core, message))
		fields.is_short = true;
	else if (message->type >= PACKET_SENT)
		finish(core, message->type == PACKET_DROPPED);
	else
		core->instance->flow->channels[message->type].receive(&core->public, &fields);
	if (fields.is_short)
		core->err =
			nt_fail(&self->fabric->error, -EBADMSG, "a flow's message is malformed");
	return leave(core);
}

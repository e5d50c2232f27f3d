/* States as handlers see them, and those that the runtime keeps of flows and connections. */
#include <string.h>

#include "replica.h"

struct count {
	uint64_t packets, bytes;
};

/* A flow's. Only one with a window has the rest. */
struct tally {
	struct count all;
	uint64_t newest_pane; /* since time 0 */
	struct count panes[];
};

static unsigned panes_of(const struct nt_stage *stage)
{
	return stage->window_ns ? (unsigned)(stage->window_ns / stage->slide_ns) : 0;
}

size_t pool_tally_bytes(const struct nt_stage *stage)
{
	if (!stage->extract)
		return stage->on_socket ? sizeof(struct count) : 0;
	return stage->window_ns ? sizeof(struct tally) + panes_of(stage) * sizeof(struct count)
				: sizeof(struct count);
}

struct nt_state pool_state_in(const struct pool_app *app, unsigned stage,
			      const struct table_slot *slot)
{
	size_t tally_bytes = pool_tally_bytes(&app->pipeline.stages[stage]);
	uint8_t *value = table_value(&app->shapes[stage], slot);
	struct count all = tally_bytes ? *(struct count *)value : (struct count){0};

	return (struct nt_state){slot + 1, value + tally_bytes, all.packets, all.bytes};
}

/* False, which fails the run, for a stage without states. */
static bool reach(struct nt_replica *self, struct table_access *out)
{
	struct pool_replica *replica = (struct pool_replica *)self;

	if (replica->parcel && pool_has_states(replica->stage)) {
		*out = replica_table(replica, replica->parcel);
		return true;
	}
	replica->err = nt_fail(&self->fabric->error, -EINVAL,
			       "the stage %s has states only with `key_bytes`, and for a packet",
			       replica->stage->name);
	return false;
}

static void *value_in(struct nt_replica *self, const struct table_slot *slot)
{
	const struct pool_replica *replica = (const struct pool_replica *)self;

	return slot ? pool_state_in(replica->app, replica->place.stage, slot).value : NULL;
}

void *nt_state_add(struct nt_replica *self, const void *key)
{
	struct table_access at;

	return reach(self, &at) ? value_in(self, table_add(&at, key)) : NULL;
}

int nt_state_set(struct nt_replica *self, const void *key, const void *value)
{
	void *own = nt_state_add(self, key);

	if (own)
		memmove(own, value, ((struct pool_replica *)self)->stage->value_bytes);
	return own ? 0 : -ENOMEM;
}

const void *nt_state_get(struct nt_replica *self, const void *key)
{
	struct table_access at;

	return reach(self, &at) ? value_in(self, table_get(&at, key)) : NULL;
}

void nt_state_get_burst(struct nt_replica *self, const void *keys, size_t count,
			const void **values)
{
	size_t tally_bytes = pool_tally_bytes(((struct pool_replica *)self)->stage);
	struct table_access at;

	if (!reach(self, &at)) {
		memset(values, 0, count * sizeof(*values));
		return;
	}
	table_get_burst(&at, keys, count, values);
	for (size_t i = 0; i < count; i++)
		if (values[i])
			values[i] = (const uint8_t *)values[i] + tally_bytes;
}

bool nt_state_remove(struct nt_replica *self, const void *key)
{
	struct table_access at;

	return reach(self, &at) && table_remove(&at, key);
}

void nt_state_traverse(struct nt_replica *self,
		       void (*visit)(void *arg, const struct nt_state *state), void *arg)
{
	const struct pool_replica *replica = (const struct pool_replica *)self;
	const struct table_slot *slot;
	struct table_access at;

	for (uint32_t cursor = 0; reach(self, &at) && (slot = table_next(&at, &cursor));) {
		struct nt_state state = pool_state_in(replica->app, replica->place.stage, slot);

		visit(arg, &state);
	}
}

/* A packet from the past counts in the newest pane. */
static struct count *slide(struct tally *tally, const struct nt_stage *stage, uint64_t time_ns)
{
	uint64_t panes = NT_MAX(panes_of(stage), 1),
		 now = NT_MAX(time_ns / stage->slide_ns, tally->newest_pane);

	for (uint64_t pane = NT_MIN(now - tally->newest_pane, panes); pane > 0; pane--) {
		struct count *old = &tally->panes[(tally->newest_pane + pane) % panes];

		tally->all.packets -= old->packets;
		tally->all.bytes -= old->bytes;
		*old = (struct count){0};
	}
	tally->newest_pane = now;
	return &tally->panes[now % panes];
}

static void add_to(struct count *count, const struct nt_parcel *parcel)
{
	count->packets++;
	count->bytes += parcel->original_bytes;
}

unsigned replica_serve_flow(struct pool_replica *replica, struct nt_parcel *parcel)
{
	const struct nt_stage *stage = replica->stage;
	struct table_access at = replica_table(replica, replica->parcel);
	struct nt_key key = {{0}};

	if (!stage->extract(&replica->self, parcel, &key))
		return NT_PASS;

	struct table_slot *slot = table_add(&at, key.bytes);

	if (!slot) {
		parcel->remark = POOL_NO_ROOM;
		return NT_PASS;
	}
	if (stage->window_ns)
		add_to(slide(table_value(at.shape, slot), stage, parcel->time_ns), parcel);
	add_to(table_value(at.shape, slot), parcel);

	struct nt_state flow = pool_state_in(replica->app, replica->place.stage, slot);

	return stage->on_flow ? stage->on_flow(&replica->self, parcel, &flow) : NT_PASS;
}

/* A state that has missed an event, as one from a backup may have, ends its connection. */
void replica_serve_socket(struct pool_replica *replica, struct nt_parcel *parcel)
{
	struct nt_socket_event *event = &parcel->socket;
	struct table_access at = replica_table(replica, replica->parcel);
	struct table_slot *slot = table_add(&at, &event->connection);
	struct count *count = slot ? table_value(at.shape, slot) : NULL;

	event->to = NT_CLIENT_PEER;
	if (count && !event->closes && (uint32_t)count->packets == event->number) {
		add_to(count, parcel);
		replica->stage->on_socket(&replica->self, parcel, count + 1);
	} else {
		parcel->len = 0;
		event->closes = true;
	}
	if (event->closes)
		table_remove(&at, &event->connection);
}

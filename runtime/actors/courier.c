/* The runtime's actor that carries one lane of the messages between servers over the mesh. */
#include <stdio.h>
#include <string.h>

#include <nictune/mesh.h>

#include "side.h"

#define MESSAGES_PER_POLL 32

struct courier {
	struct side *side;
	struct nt_mesh *mesh;
	unsigned lane;
	uint64_t dropped;
};

static int send_on(struct nt_actor *self, const struct nt_message *message)
{
	struct courier *courier = self->state;

	courier->mesh->send(courier->mesh, message->to_server, message,
			    (uint32_t)sizeof(*message) + message->len);
	return 0;
}

/* One for an actor that is behind is dropped, or it would hold up those of all the others. */
static void take_in(struct context *context, const void *data, uint32_t len)
{
	struct courier *courier = context->self.state;
	struct side *side = courier->side;
	struct nt_message header = {.to = UINT16_MAX}, *message = NULL;

	if (len >= sizeof(header))
		memcpy(&header, data, sizeof(header));

	const struct actor *receiver = nt_message_route(side, &header);

	if (receiver && header.to_server == side->server && len == sizeof(header) + header.len &&
	    !is_behind(receiver))
		message = nt_pool_take(&context->pool, header.len);
	courier->dropped += !message;
	if (!message)
		return;
	nt_work(side->fabric, NT_WORK_COPY | NT_WORK_OF_RUNTIME, len);
	memcpy(message, data, len);
	list_append(&context->worker->sent, envelope_of(message));
}

static int poll_mesh(struct nt_actor *self)
{
	struct nt_mesh *mesh = ((struct courier *)self->state)->mesh;
	int progress = mesh->step(mesh), count = 0;
	const void *data;
	uint32_t len;

	for (; count < MESSAGES_PER_POLL && (data = mesh->receive(mesh, &len)); count++)
		take_in(context_of(self), data, len);
	return merge(progress, count > 0);
}

/* Servers that are jobs of their own have their addresses in the task, and the others offer them.
 */
static const char *address_of(struct nt_run *run, unsigned server, unsigned lane, char name[32])
{
	snprintf(name, 32, "mesh%u.%u", server, lane);

	const char *given = nt_run_text(run, name);

	return given ? given : json_string_value(nt_offered(run->fabric, name));
}

static int meet_others(struct nt_run *run, void *arg)
{
	const struct courier *courier = arg;
	char name[32];
	int err = 0;

	for (unsigned server = 0; !err && server < courier->side->servers; server++) {
		const char *address = address_of(run, server, courier->lane, name);

		if (!address && !nt_is_simulated(run->fabric))
			err = nt_fail(run->error, -EINVAL,
				      "the app needs %u servers, and has no server %u",
				      courier->side->servers, server + 1);
		else if (server != courier->side->server)
			err = courier->mesh->introduce(courier->mesh, server, address);
	}
	return err;
}

static void release_mesh(void *mesh)
{
	((struct nt_mesh *)mesh)->close(mesh);
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	struct courier *courier = self->state;
	struct side *side = courier->side = context_of(self)->actor->side;
	char name[32], any_port[NT_ADDRESS_BYTES];
	unsigned lane = courier->lane = self->id - side->app_actor_count;
	const char *given = address_of(run, side->server, lane, name);

	snprintf(any_port, sizeof(any_port), "%s:0", run->fabric->address);

	int err = nt_mesh_open(run->fabric,
			       &(struct nt_mesh_conf){side->server, side->servers, lane,
						      given ? given : any_port, run->nonce},
			       &courier->mesh);

	if (!err)
		err = nt_run_defer(run, release_mesh, courier->mesh);
	if (err)
		return err;
	nt_offer(run->fabric, name, json_string(courier->mesh->address));
	return nt_run_on_connect(run, meet_others, courier);
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	const struct courier *courier = self->state;

	nt_run_metric(run, "mesh_dropped", (double)(courier->dropped + courier->mesh->dropped));
	return 0;
}

const struct nt_actor_def nt_courier_actor = {
	.name = "courier",
	.state_bytes = sizeof(struct courier),
	.init = init,
	.on_message = send_on,
	.poll = poll_mesh,
	.report = report,
	.vital = true,
};

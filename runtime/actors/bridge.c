/* Empties the mailboxes of the other side's actors into the channel, and delivers what comes back.
 */
#include <string.h>

#include "bridge.h"

#define MESSAGES_PER_STEP 256
#define MESSAGES_PER_ACTOR 32

/* A frame that is short of a batch waits for more only while they keep coming, and this long. */
#define MAX_HOLD_NS (10 * NT_US)

/* The channel's frames are never so short as to split a header, or a notice of credit. */
static int begin_message(struct bridge *bridge, const struct nt_fragment *fragment)
{
	struct nt_message header = {.to = UINT16_MAX};

	if (fragment->len >= sizeof(header))
		memcpy(&header, fragment->data, sizeof(header));
	if (header.kind == CREDIT && nt_credits_hear(&bridge->credits, bridge->side, fragment))
		return 0;

	const struct actor *receiver = nt_message_route(bridge->side, &header);

	if (receiver && GLANCE(receiver->place) != AWAY &&
	    fragment->total == sizeof(header) + header.len)
		bridge->receiving = nt_credit_redeem(&bridge->credits, receiver, header.len);
	return bridge->receiving ? 0
				 : nt_fail(bridge->side->run->error, -EBADMSG,
					   "the channel carried a malformed message");
}

static int receive_fragment(struct context *context)
{
	struct bridge *bridge = context->self.state;
	struct nt_fragment fragment;
	int err = nt_channel_peek(bridge->channel, &fragment);

	if (!err && !bridge->receiving)
		err = begin_message(bridge, &fragment);
	if (!err && !bridge->receiving)
		nt_channel_consume(bridge->channel);
	if (err || !bridge->receiving)
		return err;
	memcpy((uint8_t *)bridge->receiving + fragment.offset, fragment.data, fragment.len);
	nt_work(context->self.fabric, NT_WORK_COPY, fragment.len);
	nt_channel_consume(bridge->channel);
	if (fragment.offset + fragment.len == fragment.total) {
		list_append(&context->worker->sent, envelope_of(bridge->receiving));
		bridge->receiving = NULL;
		bridge->received++;
	}
	return 0;
}

static int receive(struct context *context)
{
	int count = 0, err = 0;

	while (count < MESSAGES_PER_STEP && !(err = receive_fragment(context)))
		count++;
	return err && err != -EAGAIN ? err : count > 0;
}

/* Returns how many it sent. If the channel fills up, `sending` remains. */
static int send_for(struct bridge *bridge, struct actor *actor, int max)
{
	struct envelope *envelope;
	int count = 0;

	for (; count < max && (envelope = mailbox_peek(&actor->mailbox)); count++) {
		struct nt_message *message = message_in(envelope);

		/* A notice of credit calls for it again. */
		if (!nt_credit_allows(&bridge->credits, actor, message->len))
			return count;
		bridge->sending = actor;
		if (nt_channel_send(bridge->channel, message,
				    (uint32_t)sizeof(*message) + message->len))
			break;
		bridge->sending = NULL;
		nt_credit_spend(&bridge->credits, actor, message->len);
		mailbox_take(&actor->mailbox);
		nt_message_discard(message);
		bridge->sent++;
	}
	if (mailbox_peek(&actor->mailbox))
		actor_set_add(&bridge->side->outgoing, actor->id);
	return count;
}

/* Round robin, so that none keeps another's messages waiting. */
static struct actor *next_with_mail(struct bridge *bridge)
{
	struct side *side = bridge->side;
	unsigned id = nt_actor_set_take(&side->outgoing, bridge->next_outgoing);

	if (id == ALL_ACTORS && bridge->next_outgoing)
		id = nt_actor_set_take(&side->outgoing, 0);
	bridge->next_outgoing = id == ALL_ACTORS ? 0 : id + 1;
	return id == ALL_ACTORS ? NULL : &side->actors[id];
}

static int send(struct bridge *bridge, uint64_t now_ns)
{
	int count = bridge->sending ? send_for(bridge, bridge->sending, 1) : 0;

	if (!bridge->sending)
		count += nt_credits_grant(&bridge->credits, bridge->side, bridge->channel);
	for (struct actor *actor; count < MESSAGES_PER_STEP && !bridge->sending &&
				  !bridge->credits.is_sending && (actor = next_with_mail(bridge));)
		if (GLANCE(actor->place) == AWAY)
			count += send_for(bridge, actor, MESSAGES_PER_ACTOR);
	if (count && !bridge->held_since_ns) {
		bridge->held_since_ns = now_ns;
	} else if (!count || now_ns - bridge->held_since_ns >= MAX_HOLD_NS) {
		nt_channel_flush(bridge->channel);
		bridge->held_since_ns = 0;
	}
	return count > 0;
}

/* Most of what it finishes are looks at an empty ring, which are no work. */
static int step_dma(struct bridge *bridge)
{
	int progress = nt_accel_step(bridge->dma);

	return NT_MIN(progress, NT_IDLE);
}

/* A migration goes first: it must find in the mailboxes all that `received` counts. */
static int step(struct nt_actor *self)
{
	struct bridge *bridge = self->state;
	int progress = bridge->side->moves_actors
			       ? nt_migration_step(bridge, context_of(self)->worker)
			       : NT_IDLE;

	if (progress >= 0)
		progress = merge(progress, send(bridge, self->now_ns));
	if (progress >= 0 && bridge->dma)
		progress = merge(progress, step_dma(bridge));
	if (progress >= 0)
		progress = merge(progress, nt_channel_step(bridge->channel));
	return progress < 0 ? progress : merge(progress, receive(context_of(self)));
}

static int attach(struct nt_actor *self, struct nt_run *run)
{
	struct bridge *bridge = self->state;
	int err = nt_run_channel(run, 0, &bridge->channel, &bridge->dma);

	bridge->side = context_of(self)->actor->side;
	if (!err)
		err = nt_credits_open(&bridge->credits, bridge->side);
	return err ? err : nt_migration_open(bridge, run);
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	const struct bridge *bridge = self->state;

	if (bridge->side->moves_actors)
		nt_migration_report(&bridge->migration, run);
	return 0;
}

const struct nt_actor_def nt_bridge_actor = {
	.name = "bridge",
	.state_bytes = sizeof(struct bridge),
	.attach = attach,
	.poll = step,
	.report = report,
	.vital = true,
	.unhurried = true,
};

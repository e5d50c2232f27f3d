/* Sending messages, and setting timers. */
#include <string.h>

#include "side.h"

#define MESSAGE_INSTRUCTIONS 100 /* to take, pass, dispatch and free one */

static __attribute__((cold)) struct nt_message *refuse(const struct context *context, unsigned to,
						       uint32_t len)
{
	struct side *side = context->actor->side;

	side->workers[context->worker ? context->worker->index : 0].err =
		nt_fail(side->run->error, -EINVAL, "%s cannot send %u bytes to actor %u%s",
			context->actor->def->name, len, to, context->worker ? "" : " from init");
	return NULL;
}

static inline struct nt_message *reserve(struct nt_actor *self, unsigned server, unsigned to,
					 uint32_t len, enum kind kind)
{
	struct context *context = context_of(self);
	const struct actor *receiver =
		context->worker ? receiver_of(context->actor->side, server, to, len) : NULL;

	if (!receiver)
		return refuse(context, to, len);

	struct nt_message *message =
		kind != REPLY && is_behind(receiver) ? NULL : nt_pool_take(&context->pool, len);

	if (message)
		*message = (struct nt_message){(uint16_t)to,
					       (uint16_t)self->id,
					       len,
					       .from_server = (uint8_t)self->server,
					       .to_server = (uint8_t)server,
					       .kind = kind};
	return message;
}

struct nt_message *nt_message_new_to(struct nt_actor *self, unsigned server, unsigned to,
				     uint32_t len)
{
	return reserve(self, server, to, len, PLAIN);
}

struct nt_message *nt_message_new(struct nt_actor *self, unsigned to, uint32_t len)
{
	return reserve(self, self->server, to, len, PLAIN);
}

void nt_message_send(struct nt_actor *self, struct nt_message *message)
{
	struct context *context = context_of(self);
	bool parks = GLANCE(context->actor->parks) && message->to == self->id &&
		     message->to_server == self->server;

	nt_work(self->fabric, OWN_INSTRUCTIONS, MESSAGE_INSTRUCTIONS);
	nt_work(self->fabric, NT_WORK_COPY | NT_WORK_OF_RUNTIME, message->len);
	list_append(parks ? &context->actor->parked : &context->worker->sent, envelope_of(message));
}

int nt_reply(struct nt_actor *self, const struct nt_message *request, const void *data,
	     uint32_t len)
{
	struct nt_message *reply = reserve(self, request->from_server, request->from, len, REPLY);

	if (!reply)
		return -EAGAIN;
	reply->tag = request->tag;
	reply->type = request->type;
	if (len)
		memcpy(reply->data, data, len);
	nt_message_send(self, reply);
	return 0;
}

void nt_deliver(struct worker *worker, struct envelope_list *messages)
{
	for (struct envelope *envelope; (envelope = list_take(messages));) {
		struct actor *receiver = nt_message_route(worker->side, message_in(envelope));

		if (!receiver) {
			worker->err = nt_fail(worker->side->run->error, -EINVAL,
					      "an actor has overwritten a message's header");
			continue;
		}
		envelope->arrived_ns = worker->now_ns;
		if (has_lone_worker(worker->side))
			mailbox_put_alone(&receiver->mailbox, envelope);
		else
			nt_mailbox_put(&receiver->mailbox, envelope);
		nt_ticket_issue(worker, receiver);
	}
}

void nt_actor_set_timer(struct nt_actor *self, uint64_t delay_ns)
{
	struct actor *actor = context_of(self)->actor;
	uint64_t now_ns = self->now_ns - actor->clock_offset_ns;

	nt_timer_set(actor, delay_ns >= NT_NEVER - now_ns ? NT_NEVER : now_ns + delay_ns);
}

void nt_timer_set(struct actor *actor, uint64_t due_ns)
{
	struct side *side = actor->side;

	actor->due_ns = due_ns;
	atomic_store(&actor->timer_ns, NT_MAX(due_ns, TIMER_DUE + 1));
	for (uint64_t next_ns = atomic_load(&side->next_timer_ns); due_ns < next_ns;)
		if (atomic_compare_exchange_weak(&side->next_timer_ns, &next_ns, due_ns)) {
			nt_wake_core(side->fabric, GLANCE(side->manager->poller));
			break;
		}
}

int nt_timers_expire(struct worker *worker)
{
	struct side *side = worker->side;

	if (worker->now_ns < atomic_load(&side->next_timer_ns))
		return NT_IDLE;
	/* One that is set from here on lowers this again by itself. */
	atomic_store(&side->next_timer_ns, NT_NEVER);

	uint64_t earliest_ns = NT_NEVER, next_ns = NT_NEVER;
	int progress = NT_IDLE;

	for (struct actor *actor = side->actors; actor < side->actors + side->app_actor_count;
	     actor++) {
		uint64_t due_ns = atomic_load(&actor->timer_ns);

		if (due_ns > worker->now_ns) {
			earliest_ns = NT_MIN(earliest_ns, due_ns);
		} else if (due_ns != TIMER_DUE &&
			   atomic_compare_exchange_strong(&actor->timer_ns, &due_ns, TIMER_DUE)) {
			nt_ticket_issue(worker, actor);
			progress = NT_BUSY;
		}
	}
	while (earliest_ns < next_ns &&
	       !atomic_compare_exchange_weak(&side->next_timer_ns, &next_ns, earliest_ns))
		continue;
	return progress;
}

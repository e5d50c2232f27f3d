/* The consensus actor's handlers, and the way of chosen entries to the memtable and out of the log.
 */
#include "paxos.h"

#define RETRY_NS (20 * NT_US)
#define TRIMS_PER_STEP 64
#define HANDLER_INSTRUCTIONS 60
#define PUMP_INSTRUCTIONS 150 /* to see what is due, without what it then sends */

struct nt_message *rkv_reserve(struct nt_actor *self, unsigned server, enum rkv_kind to, size_t len)
{
	struct nt_message *message =
		nt_message_new_to(self, server, rkv_actor(self, to), (uint32_t)len);

	((struct rkv_paxos *)self->state)->is_short |= !message;
	return message;
}

bool rkv_send(struct nt_actor *self, struct nt_message *message, enum rkv_type type,
	      const void *head, size_t len)
{
	if (!message)
		return false;
	message->type = type;
	if (len)
		memcpy(message->data, head, len);
	nt_message_send(self, message);
	return true;
}

bool rkv_say(struct nt_actor *self, unsigned server, enum rkv_type type,
	     const struct rkv_note *note)
{
	return rkv_send(self, rkv_reserve(self, server, RKV_CONSENSUS, sizeof(*note)), type, note,
			sizeof(*note));
}

static void apply_chosen(struct nt_actor *self, struct rkv_paxos *paxos)
{
	const struct rkv_mark *base = &paxos->log.base;

	if (paxos->owes_skip)
		paxos->owes_skip = !rkv_send(
			self, rkv_reserve(self, self->server, RKV_MEMTABLE, sizeof(*base)),
			RKV_SKIP, base, sizeof(*base));
	while (!paxos->owes_skip && paxos->applied < paxos->chosen &&
	       rkv_send(self,
			rkv_log_pack(self, self->server, RKV_MEMTABLE, 0, &paxos->applied,
				     paxos->chosen),
			RKV_APPLY, NULL, 0))
		continue;
}

/* Entries that the tables hold are kept for a replica that lacks them, while there is room. */
static void trim(struct nt_actor *self, struct rkv_paxos *paxos)
{
	struct rkv_log *log = &paxos->log;
	uint64_t needless = NT_MIN(paxos->stored, NT_MIN(paxos->applied, paxos->answered));

	for (unsigned count = 0;
	     log->base.slot < needless &&
	     (log->base.slot < paxos->floor ||
	      log->bytes > RKV_LOG_TRIMS_AT * rkv_conf_of(self)->memtable_bytes);
	     count++) {
		if (count == TRIMS_PER_STEP) {
			paxos->is_short = true;
			break;
		}
		rkv_log_drop_first(self);
	}
	paxos->written = NT_MAX(paxos->written, log->base.slot);
}

static int pump(struct nt_actor *self)
{
	struct rkv_paxos *paxos = self->state;

	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, PUMP_INSTRUCTIONS);
	rkv_choose(self);
	apply_chosen(self, paxos);
	rkv_answer_chosen(self);
	trim(self, paxos);
	if (paxos->role == RKV_RECOVERING) {
		rkv_ask_for_replay(self);
	} else {
		rkv_election_send(self);
		rkv_dispatch(self);
		rkv_replicate(self);
		rkv_write_journal(self);
	}

	uint64_t due_ns =
		paxos->is_short ? NT_MIN(paxos->beat_ns, self->now_ns + RETRY_NS) : paxos->beat_ns;

	if (due_ns < paxos->timer_ns) {
		paxos->timer_ns = due_ns;
		nt_actor_set_timer(self, due_ns - NT_MIN(due_ns, self->now_ns));
	}
	paxos->is_short = false;
	return 0;
}

/* The first beats come sooner, while the others start too. */
static int on_timer(struct nt_actor *self)
{
	struct rkv_paxos *paxos = self->state;

	paxos->timer_ns = NT_NEVER;
	if (self->now_ns >= paxos->beat_ns) {
		paxos->beat_gap_ns =
			paxos->has_leader
				? rkv_beat_ns(self)
				: NT_MIN(paxos->beat_gap_ns + paxos->beat_gap_ns / 2 + RETRY_NS,
					 rkv_beat_ns(self));
		paxos->beat_ns = self->now_ns + paxos->beat_gap_ns;
		rkv_requests_beat(self);
		if (paxos->knows_others)
			rkv_election_beat(self);
		else if (paxos->has_started)
			rkv_ask_others(self);
	}
	return pump(self);
}

static int on_forward(struct nt_actor *self, const struct nt_message *message)
{
	const struct rkv_command *command = (const struct rkv_command *)message->data;

	if (message->len < sizeof(*command) ||
	    message->len != rkv_command_bytes(&command->header) ||
	    command->header.value_len > KV_MAX_VALUE_BYTES)
		return rkv_malformed(self, message);
	rkv_execute(self, command, message->from_server);
	return 0;
}

static int on_note(struct nt_actor *self, const struct nt_message *message)
{
	const struct rkv_paxos *paxos = self->state;
	struct rkv_span rest = rkv_span_of(message);
	const struct rkv_note *note = rkv_take(&rest, sizeof(*note));

	if (!note || rkv_owner(note->ballot) >= RKV_SERVERS)
		return rkv_malformed(self, message);
	if (!paxos->has_started || (!paxos->knows_others && message->type > RKV_TELL))
		return 0;
	if (message->type == RKV_ASK)
		rkv_on_ask(self, message->from_server, note);
	else if (message->type == RKV_TELL)
		rkv_on_tell(self, message->from_server, note);
	else if (message->type == RKV_ACCEPT)
		rkv_on_accept(self, note, rest);
	else if (message->type == RKV_ACCEPTED)
		rkv_on_accepted(self, message->from_server, note);
	else
		rkv_on_election_note(self, message, note, rest);
	return 0;
}

static int on_message(struct nt_actor *self, const struct nt_message *message)
{
	int err = 0;

	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, HANDLER_INSTRUCTIONS);
	if (message->type == RKV_REQUEST) {
		err = rkv_on_request(self, message);
		return err == NT_BUSY ? pump(self) : err;
	}
	if (message->type == RKV_FORWARD)
		err = on_forward(self, message);
	else if (message->type <= RKV_ACCEPTED)
		err = on_note(self, message);
	else if (message->type == RKV_ANSWER)
		rkv_on_answer(self, message);
	else if (message->type == RKV_FOUND)
		rkv_on_found(self, message);
	else if (message->type == RKV_WRITE)
		rkv_on_written(self);
	else if (message->type == RKV_REPLAY)
		err = rkv_on_replay(self, rkv_span_of(message));
	else if (message->type == RKV_STORED && message->len == sizeof(struct rkv_mark))
		rkv_on_stored(self, (const struct rkv_mark *)message->data);
	else
		err = rkv_malformed(self, message);
	return err ? err : pump(self);
}

static int attach(struct nt_actor *self, struct nt_run *run)
{
	self->local = run;
	return 0;
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	struct rkv_paxos *paxos = self->state;
	int err = nt_entropy(self->fabric, &paxos->life, sizeof(paxos->life));

	paxos->rng.state = paxos->life;
	paxos->requests.ring = nt_object_new(self, rkv_conf_of(self)->backlog * sizeof(nt_object));
	/* It may have granted a lease just before it stopped. */
	rkv_keep_quiet(self);
	nt_actor_set_timer(self, 0);
	return err ? err : paxos->requests.ring ? rkv_log_open(self) : -ENOMEM;
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	const struct rkv_paxos *paxos = self->state;

	nt_run_metric(run, "shards_led", paxos->role == RKV_LEADING);
	nt_run_metric(run, "shards_voting", paxos->is_voter);
	nt_run_metric(run, "elections", (double)paxos->elections);
	nt_run_metric(run, "chosen", (double)paxos->chosen);
	nt_run_metric(run, "timeouts", (double)paxos->timeouts);
	nt_run_metric(run, "log_bytes", (double)paxos->log.bytes);
	return 0;
}

const struct nt_actor_def rkv_consensus_actor = {
	.name = "consensus",
	.side = NT_SOC,
	.state_bytes = sizeof(struct rkv_paxos),
	.object_bytes = 2 * RKV_MAX_HELD_BYTES + 16 * NT_MIB, /* beside the log */
	.attach = attach,
	.init = init,
	.on_message = on_message,
	.on_timer = on_timer,
	.report = report,
	.movable = true,
	.vital = true,
};

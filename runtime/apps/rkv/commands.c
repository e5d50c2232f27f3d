/*
 * The leader turns commands into entries. One that depends on its key's item looks that up, and
 * then prefers any later entry for the key, chosen or not. So writes to one key need no lock.
 */
#include "../kv/protocol.h"
#include "paxos.h"

#define COMMAND_INSTRUCTIONS 150
#define SCAN_INSTRUCTIONS 20

/* A command whose lookup is under way. */
struct held {
	uint64_t applied, origin;
	struct rkv_command command;
};

/* A value is one or two parts. */
struct outcome {
	struct rkv_entry entry;
	const char *key, *parts[2];
	uint32_t first_len;
	char digits[KV_MAX_DIGITS];
};

static struct rkv_key key_of(const struct rkv_command *command)
{
	return (struct rkv_key){(const char *)(command + 1), command->header.key_len};
}

static bool was_proposed(const struct rkv_window *window, uint64_t id)
{
	return id <= window->highest && (window->highest - id >= RKV_MAX_BACKLOG ||
					 window->bits[id % RKV_MAX_BACKLOG / 64] >> id % 64 & 1);
}

static void note_proposed(struct rkv_window *window, uint64_t id)
{
	if (id > window->highest && id - window->highest >= RKV_MAX_BACKLOG)
		*window = (struct rkv_window){.highest = id};
	while (window->highest < id) {
		window->highest++;
		window->bits[window->highest % RKV_MAX_BACKLOG / 64] &=
			~(UINT64_C(1) << window->highest % 64);
	}
	window->bits[id % RKV_MAX_BACKLOG / 64] |= UINT64_C(1) << id % 64;
}

/* The log's time follows the leader's clock, but never stands still or goes back. */
static void begin(struct nt_actor *self, struct outcome *outcome)
{
	const struct rkv_paxos *paxos = self->state;
	const struct rkv_mark *last = rkv_log_mark(self, paxos->log.last);
	uint64_t unix_ns = nt_unix_time_ns(self->fabric);

	*outcome = (struct outcome){
		.entry = {{last->slot + 1, paxos->promised, NT_MAX(last->now_ns + 1, unix_ns),
			   last->cleared_ns, last->clears_ns},
			  last->term,
			  paxos->promised,
			  .origin = RKV_SERVERS},
		.key = "",
		.parts = {"", ""},
	};
}

static bool append(struct nt_actor *self, const struct outcome *outcome)
{
	struct rkv_paxos *paxos = self->state;
	const struct rkv_item *item = &outcome->entry.item;
	struct rkv_entry *entry = rkv_log_append(self, item);

	if (!entry)
		return false;
	*entry = outcome->entry;
	memcpy(mempcpy(mempcpy(entry + 1, outcome->key, item->key_len), outcome->parts[0],
		       outcome->first_len),
	       outcome->parts[1], item->value_len - outcome->first_len);
	paxos->matched = paxos->log.last;
	return true;
}

bool rkv_propose_nothing(struct nt_actor *self)
{
	struct outcome outcome;

	begin(self, &outcome);
	return append(self, &outcome);
}

static uint64_t expiry_ns(const struct outcome *outcome, const struct kv_header *header)
{
	return kv_expiry_ns(header->exptime, outcome->entry.mark.now_ns,
			    outcome->entry.mark.now_ns);
}

/* A new item, with the flags and the expiry of `like`. */
static void put(struct outcome *outcome, const struct rkv_item *like, const char *value,
		uint32_t len)
{
	outcome->entry.item = *like;
	outcome->entry.item.written_ns = outcome->entry.mark.now_ns;
	outcome->entry.item.value_len = outcome->first_len = len;
	outcome->parts[0] = value;
}

static enum kv_status set(struct outcome *outcome, const struct kv_header *header)
{
	put(outcome,
	    &(struct rkv_item){.expires_ns = expiry_ns(outcome, header),
			       .flags = header->flags,
			       .key_len = header->key_len},
	    outcome->key + header->key_len, header->value_len);
	return KV_STORED;
}

static enum kv_status concatenate(struct outcome *outcome, const struct kv_header *header,
				  const struct rkv_item *old)
{
	const char *values[] = {rkv_value_of(old), outcome->key + header->key_len};
	bool prepends = header->verb == KV_PREPEND;

	if (old->value_len + header->value_len > KV_MAX_VALUE_BYTES)
		return KV_TOO_LARGE;
	put(outcome, old, values[prepends], prepends ? header->value_len : old->value_len);
	outcome->parts[1] = values[!prepends];
	outcome->entry.item.value_len = old->value_len + header->value_len;
	return KV_STORED;
}

static enum kv_status count(struct outcome *outcome, const struct kv_header *header,
			    const struct rkv_item *old)
{
	uint64_t number;

	if (!kv_parse_number(rkv_value_of(old), old->value_len, &number))
		return KV_NOT_NUMERIC;
	number = header->verb == KV_INCR ? number + header->number
					 : number - NT_MIN(number, header->number);
	outcome->entry.number = number;
	put(outcome, old, outcome->digits, (uint32_t)kv_format_number(outcome->digits, number));
	return KV_NUMBER;
}

/* A read's entry has the whole item too, since its client is answered from that. */
static enum kv_status touch(struct outcome *outcome, const struct kv_header *header,
			    const struct rkv_item *old)
{
	put(outcome, old, rkv_value_of(old), old->value_len);
	outcome->entry.number = outcome->entry.item.written_ns = old->written_ns;
	if (header->verb != KV_GET)
		outcome->entry.item.expires_ns = expiry_ns(outcome, header);
	return header->verb == KV_TOUCH ? KV_TOUCHED : KV_HIT;
}

static enum kv_status clear(struct outcome *outcome, const struct kv_header *header)
{
	struct rkv_mark *mark = &outcome->entry.mark;

	if (mark->clears_ns <= mark->now_ns)
		mark->cleared_ns = mark->clears_ns;
	mark->clears_ns = header->exptime > 0 ? expiry_ns(outcome, header) : mark->now_ns;
	return KV_OK;
}

/* `old` is the key's item if that is live. */
static enum kv_status decide(struct outcome *outcome, const struct kv_header *header,
			     const struct rkv_item *old)
{
	switch (header->verb) {
	case KV_FLUSH:
		return clear(outcome, header);
	case KV_SET:
		return set(outcome, header);
	case KV_ADD:
		return old ? KV_NOT_STORED : set(outcome, header);
	case KV_REPLACE:
		return old ? set(outcome, header) : KV_NOT_STORED;
	case KV_APPEND:
	case KV_PREPEND:
		return old ? concatenate(outcome, header, old) : KV_NOT_STORED;
	case KV_CAS:
		return !old				   ? KV_NOT_FOUND
		       : old->written_ns == header->number ? set(outcome, header)
							   : KV_EXISTS;
	case KV_INCR:
	case KV_DECR:
		return old ? count(outcome, header, old) : KV_NOT_FOUND;
	case KV_DELETE:
		outcome->entry.item.key_len = old ? header->key_len : 0;
		return old ? KV_DELETED : KV_NOT_FOUND;
	default:
		return old			  ? touch(outcome, header, old)
		       : header->verb == KV_TOUCH ? KV_NOT_FOUND
						  : KV_MISS;
	}
}

/* NULL: a ballot may forget no life, so this one has had to end. */
static struct rkv_window *window_for(struct nt_actor *self, uint64_t life)
{
	struct rkv_paxos *paxos = self->state;
	struct rkv_window *window = paxos->windows;

	for (; window < paxos->windows + paxos->window_count; window++)
		if (window->life == life)
			return window;
	if (paxos->window_count == RKV_LIVES_PER_BALLOT) {
		rkv_step_down(self);
		return NULL;
	}
	paxos->window_count++;
	*window = (struct rkv_window){.life = life};
	return window;
}

static bool is_repeat(struct nt_actor *self, const struct rkv_command *command)
{
	return was_proposed(window_for(self, command->life), command->id) &&
	       !RKV_HAS_BUG(rkv_conf_of(self), RKV_APPLIES_REPEATS);
}

static bool propose(struct nt_actor *self, const struct rkv_command *command, unsigned origin,
		    const struct rkv_item *old)
{
	struct rkv_paxos *paxos = self->state;
	struct outcome outcome;
	const struct rkv_mark *mark = &outcome.entry.mark;

	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, COMMAND_INSTRUCTIONS);
	begin(self, &outcome);
	outcome.key = key_of(command).text;
	outcome.entry.origin = (uint8_t)origin;
	outcome.entry.request_id = command->life + command->id;
	outcome.entry.status = decide(&outcome, &command->header,
				      rkv_is_live(old, mark, mark->now_ns) ? old : NULL);
	if (!append(self, &outcome))
		return false;
	note_proposed(window_for(self, command->life), command->id);
	rkv_outcome_keep(self, command, &outcome.entry);
	paxos->peers[origin].own_slot = mark->slot;
	return true;
}

static const struct rkv_item *newest_after(struct nt_actor *self, uint64_t slot, struct rkv_key key)
{
	for (uint64_t at = ((const struct rkv_paxos *)self->state)->log.last; at > slot; at--) {
		const struct rkv_item *item = &rkv_log_at(self, at)->item;

		nt_work(self->fabric, NT_WORK_INSTRUCTIONS, SCAN_INSTRUCTIONS);
		if (rkv_compare(rkv_key_of(item), key) == 0)
			return item;
	}
	return NULL;
}

static bool look_up(struct nt_actor *self, struct rkv_lookup *lookup, const char *key)
{
	const struct rkv_paxos *paxos = self->state;
	struct nt_message *message =
		paxos->owes_skip ? NULL
				 : rkv_reserve(self, self->server, RKV_MEMTABLE,
					       sizeof(*lookup) + lookup->header.key_len);

	if (!message)
		return false;
	lookup->mark = *rkv_log_mark(self, paxos->applied);
	lookup->unix_ns = nt_unix_time_ns(self->fabric);
	memcpy(message->data + sizeof(*lookup), key, lookup->header.key_len);
	return rkv_send(self, message, RKV_LOOKUP, lookup, sizeof(*lookup));
}

/* Under the lease no other leader exists, and all that anybody knows as chosen goes before it. */
bool rkv_read(struct nt_actor *self, const struct kv_header *header, const char *key,
	      unsigned server, unsigned to, uint64_t tag)
{
	const struct rkv_paxos *paxos = self->state;
	bool may = RKV_HAS_BUG(rkv_conf_of(self), RKV_READS_WITHOUT_LEASE)
			   ? paxos->role == RKV_LEADING
			   : rkv_has_lease(self);

	return may && paxos->applied >= NT_MAX(paxos->chosen, paxos->ready_slot) &&
	       look_up(self,
		       &(struct rkv_lookup){*header, .tag = tag, .to = (uint16_t)to,
					    .server = (uint8_t)server,
					    .type = to == self->id ? RKV_ANSWER : RKV_REQUEST},
		       key);
}

static bool hold(struct nt_actor *self, const struct rkv_command *command, unsigned origin)
{
	struct rkv_paxos *paxos = self->state;
	size_t len = offsetof(struct held, command) + rkv_command_bytes(&command->header);
	/* Beyond the share of this server's own clients, or those could keep themselves waiting. */
	nt_object object =
		paxos->held_bytes < 2 * RKV_MAX_HELD_BYTES ? nt_object_new(self, len) : 0;
	struct held *held = nt_object_write(self, object, 0, len);

	if (!held)
		return false;
	if (!look_up(self,
		     &(struct rkv_lookup){command->header, .tag = object, .to = (uint16_t)self->id,
					  .type = RKV_FOUND},
		     key_of(command).text)) {
		nt_object_free(self, object);
		return false;
	}
	held->applied = paxos->applied;
	held->origin = origin;
	memcpy(&held->command, command, rkv_command_bytes(&command->header));
	nt_work(self->fabric, NT_WORK_COPY, len);
	paxos->held_bytes += len;
	paxos->lookups++;
	return true;
}

static bool leads(const struct rkv_paxos *paxos, const struct rkv_command *command)
{
	return paxos->role == RKV_LEADING && command->ballot == paxos->promised;
}

static bool log_is_full(const struct nt_actor *self)
{
	return ((const struct rkv_paxos *)self->state)->log.bytes >
	       RKV_LOG_FULL_AT * rkv_conf_of(self)->memtable_bytes;
}

bool rkv_execute(struct nt_actor *self, const struct rkv_command *command, unsigned origin)
{
	const struct rkv_paxos *paxos = self->state;
	const struct kv_header *header = &command->header;

	if (rkv_is_plain_read(header))
		return rkv_read(self, header, key_of(command).text, origin, self->id,
				command->life + command->id);
	if (!leads(paxos, command) || !window_for(self, command->life))
		return false;
	if (is_repeat(self, command)) {
		rkv_outcome_repeat(self, command, origin);
		return true;
	}
	if (paxos->log.last - paxos->applied + paxos->lookups >= rkv_window_of(self) ||
	    log_is_full(self))
		return false;
	if (header->verb == KV_SET || header->verb == KV_FLUSH)
		return propose(self, command, origin, NULL);

	const struct rkv_item *old = newest_after(self, paxos->applied, key_of(command));

	return old ? propose(self, command, origin, old) : hold(self, command, origin);
}

/* A command that is dropped here comes again from its origin. */
void rkv_on_found(struct nt_actor *self, const struct nt_message *message)
{
	struct rkv_paxos *paxos = self->state;
	const struct held *held = nt_object_read(self, message->tag);
	struct rkv_span span = rkv_span_of(message);
	const struct rkv_item *found = rkv_take_item(&span);

	if (!held)
		return;
	if (leads(paxos, &held->command) && span.at == span.end &&
	    held->applied >= paxos->log.base.slot && !is_repeat(self, &held->command) &&
	    !log_is_full(self)) {
		const struct rkv_item *later =
			newest_after(self, held->applied, key_of(&held->command));

		propose(self, &held->command, (unsigned)held->origin, later ? later : found);
	}
	paxos->lookups--;
	paxos->held_bytes -= (uint64_t)nt_object_len(self, message->tag);
	nt_object_free(self, message->tag);
}

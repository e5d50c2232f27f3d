/*
 * The requests of this server's clients, until each is answered or its deadline has passed.
 *
 * A write goes to the leader of one ballot only, as often as need be, and that leader proposes it
 * once. It is answered when its entry is chosen, from the log or by that leader. If an entry of a
 * later term is chosen first, it never will be, and only then may it go to another leader.
 */
#include <stdio.h>

#include "paxos.h"

#define SENDS_PER_STEP 64
#define MAX_STATS_BYTES (16 * NT_KIB)

struct request {
	uint64_t tag, deadline_ns;
	uint64_t resend_ns;
	bool may_be_skipped; /* its entry, so the log no longer shows that it was not chosen */
	struct rkv_command command; /* its ballot is 0 until it is sent */
};

static struct rkv_requests *requests_of(const struct nt_actor *self)
{
	return &((struct rkv_paxos *)self->state)->requests;
}

/* 0 unless it waits. */
static nt_object object_at(struct nt_actor *self, uint64_t number)
{
	const struct rkv_requests *requests = requests_of(self);
	const nt_object *ring = nt_object_read(self, requests->ring);

	return number >= requests->oldest && number < requests->next
		       ? ring[number % rkv_conf_of(self)->backlog]
		       : 0;
}

static struct request *request_at(struct nt_actor *self, uint64_t number)
{
	return nt_object_write(self, object_at(self, number), 0, sizeof(struct request));
}

static void place(struct nt_actor *self, uint64_t number, nt_object object)
{
	memcpy(nt_object_write(self, requests_of(self)->ring,
			       number % rkv_conf_of(self)->backlog * sizeof(object),
			       sizeof(object)),
	       &object, sizeof(object));
}

static void forget(struct nt_actor *self, uint64_t number)
{
	struct rkv_requests *requests = requests_of(self);
	nt_object object = object_at(self, number);

	((struct rkv_paxos *)self->state)->held_bytes -= (uint64_t)nt_object_len(self, object);
	nt_object_free(self, object);
	place(self, number, 0);
	while (requests->oldest < requests->next && !object_at(self, requests->oldest))
		requests->oldest++;
	requests->unsent = NT_MAX(requests->unsent, requests->oldest);
}

/* A command without a key passes through the shards that follow, on its way back to the front. */
static bool reply(struct nt_actor *self, uint64_t tag, struct kv_header header, const char *key,
		  const char *value)
{
	bool passes_on = rkv_shard_of(self) + 1 < rkv_conf_of(self)->shards &&
			 (header.status == KV_TEXT || header.status == KV_OK);

	header.status = passes_on ? KV_UNDECIDED : header.status;

	struct nt_message *message = rkv_pack(
		self, self->server, passes_on ? self->id + 1 : header.stamp, &header, key, value);

	((struct rkv_paxos *)self->state)->is_short |= !message;
	if (message)
		message->tag = tag;
	return rkv_send(self, message, RKV_REQUEST, NULL, 0);
}

static bool refuse(struct nt_actor *self, uint64_t tag, struct kv_header header, enum kv_status why)
{
	header.status = why;
	header.value_len = header.key_len = 0;
	return reply(self, tag, header, "", "");
}

static bool describe(struct nt_actor *self, uint64_t tag, struct kv_header header,
		     const char *so_far)
{
	const struct rkv_paxos *paxos = self->state;
	const char *const names[] = {"leader", "voter",	    "chosen",
				     "stored", "log_bytes", "timeouts"};
	const unsigned long long figures[] = {paxos->has_leader ? rkv_owner(paxos->promised) + 1
								: 0,
					      paxos->is_voter,
					      paxos->chosen,
					      paxos->stored,
					      paxos->log.bytes,
					      paxos->timeouts};
	char text[MAX_STATS_BYTES + NT_KIB];
	size_t len = NT_MIN(header.value_len, MAX_STATS_BYTES);

	memcpy(text, so_far, len);
	if (!len)
		len = (size_t)snprintf(text, sizeof(text), "STAT server %u\r\n", self->server + 1);
	for (size_t i = 0; i < NT_COUNT(names); i++)
		len += (size_t)snprintf(text + len, sizeof(text) - len, "STAT shard%u:%s %llu\r\n",
					rkv_shard_of(self), names[i], figures[i]);
	header.status = KV_TEXT;
	header.value_len = (uint32_t)len;
	return reply(self, tag, header, "", text);
}

static bool enqueue(struct nt_actor *self, const struct nt_message *message)
{
	struct rkv_paxos *paxos = self->state;
	struct rkv_requests *requests = &paxos->requests;
	size_t len = offsetof(struct request, command.header) + message->len;
	bool has_room = requests->next - requests->oldest < rkv_conf_of(self)->backlog &&
			paxos->held_bytes < RKV_MAX_HELD_BYTES;
	nt_object object = has_room ? nt_object_new(self, len) : 0;
	struct request *request = nt_object_write(self, object, 0, len);

	if (!request)
		return false;
	request->tag = message->tag;
	request->deadline_ns = self->now_ns + rkv_conf_of(self)->deadline_ns - rkv_beat_ns(self);
	memcpy((uint8_t *)request + len - message->len, message->data, message->len);
	nt_work(self->fabric, NT_WORK_COPY, len);
	paxos->held_bytes += len;
	place(self, requests->next++, object);
	return true;
}

/* It puts a message off only for a front or a later shard, neither of which waits for this one. */
int rkv_on_request(struct nt_actor *self, const struct nt_message *message)
{
	const struct rkv_requests *requests = requests_of(self);
	struct kv_header header;
	const char *key = kv_unpack(message, &header);

	if (!key)
		return rkv_malformed(self, message);
	if (header.status)
		return refuse(self, message->tag, header, header.status) ? 0 : -EAGAIN;
	if (header.verb == KV_STATS)
		return describe(self, message->tag, header, key) ? 0 : -EAGAIN;
	if (rkv_is_plain_read(&header) && requests->unsent == requests->next &&
	    rkv_read(self, &header, key, self->server, header.stamp, message->tag))
		return 0;
	if (enqueue(self, message))
		return NT_BUSY;
	return refuse(self, message->tag, header, KV_BUSY) ? 0 : -EAGAIN;
}

/* If it cannot be passed on now, the request is sent again. */
void rkv_on_answer(struct nt_actor *self, const struct nt_message *message)
{
	struct rkv_requests *requests = requests_of(self);
	uint64_t number = message->tag - ((const struct rkv_paxos *)self->state)->life;
	struct request *request = request_at(self, number);
	struct kv_header answer;
	const char *key = kv_unpack(message, &answer);

	if (!key || !request || request->command.header.options & RKV_LOGGED)
		return;
	if (answer.options & RKV_LOGGED) {
		request->command.header.options |= RKV_LOGGED;
		request->command.ballot = 0;
		requests->unsent = NT_MIN(requests->unsent, number);
	} else if (reply(self, request->tag, answer, key, key + answer.key_len)) {
		forget(self, number);
	}
}

static bool answer_from(struct nt_actor *self, const struct rkv_entry *entry)
{
	uint64_t number = entry->request_id - ((const struct rkv_paxos *)self->state)->life;
	const struct request *request =
		entry->origin == self->server ? request_at(self, number) : NULL;

	if (!request)
		return true;

	struct kv_header answer = request->command.header;

	answer.status = entry->status;
	answer.number = entry->number;
	answer.flags = entry->item.flags;
	answer.value_len = entry->status == KV_HIT ? entry->item.value_len : 0;
	if (!reply(self, request->tag, answer, (const char *)(request + 1),
		   rkv_value_of(&entry->item)))
		return false;
	forget(self, number);
	return true;
}

/* Those that were sent in an earlier ballot may go to the new leader. */
static void begin_term(struct nt_actor *self, uint64_t term)
{
	struct rkv_requests *requests = requests_of(self);

	for (uint64_t number = requests->oldest; number < requests->next; number++) {
		struct request *request = request_at(self, number);

		if (request && !request->may_be_skipped && request->command.ballot < term)
			request->command.ballot = 0;
	}
	requests->term = term;
	requests->unsent = requests->oldest;
}

/* A read may simply begin again. */
void rkv_requests_lose_track(struct nt_actor *self)
{
	struct rkv_requests *requests = requests_of(self);

	for (uint64_t number = requests->oldest; number < requests->next; number++) {
		struct request *request = request_at(self, number);

		if (request && request->command.header.verb == KV_GET)
			request->command.header.options &= (uint8_t)~RKV_LOGGED;
		else if (request && request->command.ballot)
			request->may_be_skipped = true;
	}
	requests->unsent = requests->oldest;
}

void rkv_answer_chosen(struct nt_actor *self)
{
	struct rkv_paxos *paxos = self->state;

	for (; paxos->answered < paxos->chosen; paxos->answered++) {
		const struct rkv_entry *entry = rkv_log_at(self, paxos->answered + 1);

		if (entry->mark.term > paxos->requests.term)
			begin_term(self, entry->mark.term);
		if (!answer_from(self, entry))
			return;
	}
}

static bool send_request(struct nt_actor *self, uint64_t number, struct request *request)
{
	const struct rkv_paxos *paxos = self->state;
	struct rkv_command *command = &request->command;
	size_t len = rkv_command_bytes(&command->header);
	uint64_t before = command->ballot;

	if (paxos->role == RKV_LEADING && rkv_is_plain_read(&command->header)) {
		if (!rkv_read(self, &command->header, (const char *)(request + 1), self->server,
			      command->header.stamp, request->tag))
			return false;
		forget(self, number);
		return true;
	}
	command->life = paxos->life;
	command->id = number;
	command->ballot = paxos->promised;
	if (paxos->role == RKV_LEADING
		    ? rkv_execute(self, command, self->server)
		    : rkv_send(self,
			       rkv_reserve(self, rkv_owner(paxos->promised), RKV_CONSENSUS, len),
			       RKV_FORWARD, command, len)) {
		request->resend_ns = self->now_ns + rkv_beat_ns(self) / 2;
		return true;
	}
	command->ballot = before;
	return false;
}

static bool is_due(const struct nt_actor *self, const struct request *request)
{
	const struct rkv_command *command = &request->command;

	if (command->ballot == ((const struct rkv_paxos *)self->state)->promised)
		return self->now_ns >= request->resend_ns;
	return !command->ballot || rkv_is_plain_read(&command->header);
}

void rkv_dispatch(struct nt_actor *self)
{
	struct rkv_paxos *paxos = self->state;
	struct rkv_requests *requests = &paxos->requests;
	unsigned sends = 0;

	while (paxos->has_leader && requests->unsent < requests->next) {
		uint64_t number = requests->unsent;
		struct request *request = request_at(self, number);

		if (request && is_due(self, request)) {
			paxos->is_short |= ++sends > SENDS_PER_STEP;
			if (sends > SENDS_PER_STEP || !send_request(self, number, request))
				return;
		}
		requests->unsent = NT_MAX(requests->unsent, number + 1);
	}
}

void rkv_requests_beat(struct nt_actor *self)
{
	struct rkv_paxos *paxos = self->state;
	struct rkv_requests *requests = &paxos->requests;
	const struct request *request;

	while ((request = request_at(self, requests->oldest)) &&
	       self->now_ns >= request->deadline_ns &&
	       refuse(self, request->tag, request->command.header, KV_TIMED_OUT)) {
		forget(self, requests->oldest);
		paxos->timeouts++;
	}
	requests->unsent = requests->oldest;
}

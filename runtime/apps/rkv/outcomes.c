/*
 * The leader remembers what came of the commands that were forwarded to it, and answers a repeat
 * with that. Their origin cannot always wait for the entry: it may be far behind, or have copied
 * the tables past it.
 */
#include "paxos.h"

struct memory {
	uint64_t request_id, slot, ballot, number;
	uint8_t status;
};

/* An origin has no two requests under way whose numbers are a backlog apart. */
static size_t offset_of(const struct nt_actor *self, unsigned origin, uint64_t id)
{
	size_t backlog = rkv_conf_of(self)->backlog;

	return (origin * backlog + id % backlog) * sizeof(struct memory);
}

void rkv_outcome_keep(struct nt_actor *self, const struct rkv_command *command,
		      const struct rkv_entry *entry)
{
	struct rkv_paxos *paxos = self->state;

	/* A hit's answer is its item, which is too much to keep. */
	if (entry->origin == self->server || entry->status == KV_HIT)
		return;
	if (!paxos->outcomes)
		paxos->outcomes = nt_object_new(self, offset_of(self, RKV_SERVERS, 0));

	struct memory *memory =
		nt_object_write(self, paxos->outcomes, offset_of(self, entry->origin, command->id),
				sizeof(*memory));

	if (memory)
		*memory = (struct memory){entry->request_id, entry->mark.slot, entry->ballot,
					  entry->number, entry->status};
}

void rkv_outcome_repeat(struct nt_actor *self, const struct rkv_command *command, unsigned origin)
{
	const struct rkv_paxos *paxos = self->state;
	const uint8_t *all = nt_object_read(self, paxos->outcomes);
	const struct memory *memory =
		all ? (const void *)(all + offset_of(self, origin, command->id)) : NULL;
	struct kv_header answer = command->header;

	if (!memory || memory->request_id != command->life + command->id ||
	    memory->ballot != paxos->promised || memory->slot > paxos->chosen)
		return;
	answer.status = memory->status;
	answer.number = memory->number;
	answer.value_len = 0;

	struct nt_message *message =
		rkv_pack(self, origin, self->id, &answer, (const char *)(command + 1), "");

	if (message)
		message->tag = memory->request_id;
	rkv_send(self, message, RKV_ANSWER, NULL, 0);
}

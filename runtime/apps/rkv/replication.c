/*
 * The second phase of Paxos. Each follower has one batch under way, and the next takes all that has
 * come meanwhile. Its answer to a later heartbeat shows that a batch was lost.
 */
#include "paxos.h"

static void fetch_tables(struct nt_actor *self, const struct rkv_note *note)
{
	struct nt_message *message =
		rkv_reserve(self, self->server, RKV_TABLES, sizeof(note->slot));

	if (message)
		message->tag = rkv_owner(note->ballot);
	rkv_send(self, message, RKV_FETCH, &note->slot, sizeof(note->slot));
}

void rkv_on_accept(struct nt_actor *self, const struct rkv_note *note, struct rkv_span entries)
{
	struct rkv_paxos *paxos = self->state;

	if (note->ballot < paxos->promised) {
		rkv_say(self, rkv_owner(note->ballot), RKV_ACCEPTED,
			&(struct rkv_note){.ballot = paxos->promised});
		return;
	}
	if (note->ballot > paxos->promised)
		rkv_promise(self, note->ballot);
	if (!paxos->has_leader) {
		paxos->has_leader = true;
		paxos->vote_slot = NT_MAX(paxos->vote_slot, note->last);
		paxos->requests.unsent = paxos->requests.oldest;
	}
	rkv_keep_quiet(self);
	if (note->serial > paxos->asked.serial)
		paxos->asked = *note;

	uint64_t before = paxos->matched;

	for (const struct rkv_entry *entry; (entry = rkv_take_entry(&entries));)
		if (entry->mark.slot == paxos->matched + 1 &&
		    !rkv_log_store(self, entry, note->ballot))
			paxos->matched++;
	paxos->chosen = NT_MAX(paxos->chosen, NT_MIN(note->chosen, paxos->matched));
	paxos->floor = note->durable;
	/* If it has all that there is, one answer will do, when the disk has it too. */
	paxos->owes_answer |= paxos->matched == before || paxos->matched < note->last ||
			      !rkv_conf_of(self)->syncs;
	if (paxos->matched < note->slot)
		fetch_tables(self, note);
}

void rkv_on_accepted(struct nt_actor *self, unsigned from, const struct rkv_note *note)
{
	struct rkv_paxos *paxos = self->state;
	struct rkv_peer *peer = &paxos->peers[from];

	if (paxos->role != RKV_LEADING || note->ballot < paxos->promised)
		return;
	if (note->ballot > paxos->promised) {
		rkv_promise(self, note->ballot);
		return;
	}
	/* Without a serial, it refuses an older ballot of this server, and grants nothing. */
	if (!note->serial)
		return;
	paxos->heard_ns = self->now_ns;
	rkv_extend_lease(self, note->stamp);
	peer->durable = NT_MAX(peer->durable, NT_MIN(note->durable, paxos->log.last));
	if (note->serial < (peer->sent_serial ? peer->sent_serial : peer->serial))
		return;
	peer->next = NT_MIN(note->slot, paxos->log.last) + 1;
	/* One that answers a batch without taking any of it has no room. */
	peer->is_paused |= note->serial == peer->sent_serial && peer->next == peer->sent_first;
	peer->sent_serial = 0;
}

static uint64_t own_durable(const struct nt_actor *self)
{
	const struct rkv_paxos *paxos = self->state;

	return rkv_conf_of(self)->syncs ? paxos->durable : paxos->matched;
}

void rkv_choose(struct nt_actor *self)
{
	struct rkv_paxos *paxos = self->state;

	if (!paxos->is_voter && paxos->has_leader &&
	    NT_MIN(paxos->durable, paxos->written) >= paxos->vote_slot) {
		paxos->is_voter = true;
		paxos->votes++;
	}
	if (paxos->role != RKV_LEADING)
		return;

	uint64_t own = own_durable(self);
	uint64_t one = paxos->peers[(self->server + 1) % RKV_SERVERS].durable;
	uint64_t other = paxos->peers[(self->server + 2) % RKV_SERVERS].durable;
	uint64_t middle = NT_MAX(NT_MIN(one, other), NT_MIN(own, NT_MAX(one, other)));

	paxos->chosen = NT_MAX(paxos->chosen, middle);
	paxos->floor = NT_MIN(own, NT_MIN(one, other));
}

static void send_to(struct nt_actor *self, unsigned server)
{
	struct rkv_paxos *paxos = self->state;
	struct rkv_peer *peer = &paxos->peers[server];
	const struct rkv_log *log = &paxos->log;
	bool has_entries = !peer->sent_serial && !peer->is_paused && peer->next > log->base.slot &&
			   peer->next <= log->last;
	uint64_t slot = peer->next - 1;

	/* It learns what is chosen along with other news, unless one of its clients waits for that.
	 */
	if (!has_entries && !peer->is_due &&
	    peer->told_chosen >= NT_MIN(paxos->chosen, peer->own_slot))
		return;

	const struct rkv_note note = {paxos->promised,	    paxos->chosen, log->last,
				      log->base.slot,	    paxos->floor,  peer->serial + 1,
				      rkv_lease_stamp(self)};

	if (!rkv_send(self,
		      rkv_log_pack(self, server, RKV_CONSENSUS, sizeof(note), &slot,
				   has_entries ? log->last : slot),
		      RKV_ACCEPT, &note, sizeof(note)))
		return;
	peer->serial++;
	peer->is_due = false;
	peer->told_chosen = paxos->chosen;
	if (has_entries) {
		peer->sent_serial = peer->serial;
		peer->sent_first = peer->next;
		peer->next = slot + 1;
	}
}

void rkv_replicate(struct nt_actor *self)
{
	struct rkv_paxos *paxos = self->state;

	if (paxos->role == RKV_LEADING) {
		send_to(self, (self->server + 1) % RKV_SERVERS);
		send_to(self, (self->server + 2) % RKV_SERVERS);
	} else if (paxos->has_leader && paxos->owes_answer) {
		paxos->owes_answer =
			!rkv_say(self, rkv_owner(paxos->promised), RKV_ACCEPTED,
				 &(struct rkv_note){paxos->promised, .slot = paxos->matched,
						    .durable = own_durable(self),
						    .serial = paxos->asked.serial,
						    .stamp = paxos->asked.stamp});
	}
}

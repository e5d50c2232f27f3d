/*
 * Leases, and the first phase of Paxos. A replica first probes whether another would follow it, so
 * that one that is cut off raises no ballot. With its own, one promise is a majority.
 */
#include "paxos.h"

#define NOT_YET_TIMED UINT64_MAX

static unsigned side_of(const struct nt_actor *self)
{
	return ((const struct nt_run *)self->local)->role == NT_SOC;
}

uint64_t rkv_lease_stamp(const struct nt_actor *self)
{
	return nt_now_ns(self->fabric) << 1 | side_of(self);
}

/* It runs from before the follower's wait began, and is an eighth shorter, for the clocks' rates.
 */
void rkv_extend_lease(struct nt_actor *self, uint64_t stamp)
{
	uint64_t *until_ns = &((struct rkv_paxos *)self->state)->lease_ns[stamp & 1];

	*until_ns = NT_MAX(*until_ns, (stamp >> 1) + rkv_conf_of(self)->lease_ns / 8 * 7);
}

bool rkv_has_lease(const struct nt_actor *self)
{
	const struct rkv_paxos *paxos = self->state;

	return paxos->role == RKV_LEADING &&
	       nt_now_ns(self->fabric) < paxos->lease_ns[side_of(self)];
}

/* The servers take turns, with some chance. */
static void put_off_election(struct nt_actor *self, uint64_t least_ns)
{
	struct rkv_paxos *paxos = self->state;
	uint64_t beat_ns = rkv_beat_ns(self);

	paxos->elect_ns = self->now_ns + least_ns + self->server * beat_ns +
			  nt_rng_below(&paxos->rng, beat_ns);
}

void rkv_keep_quiet(struct nt_actor *self)
{
	struct rkv_paxos *paxos = self->state;
	uint64_t lease_ns = rkv_conf_of(self)->lease_ns;

	paxos->quiet_ns[side_of(self)] = nt_now_ns(self->fabric) + lease_ns;
	paxos->quiet_ns[!side_of(self)] = NOT_YET_TIMED;
	put_off_election(self, lease_ns);
}

static bool is_quiet(struct nt_actor *self)
{
	uint64_t *until_ns = &((struct rkv_paxos *)self->state)->quiet_ns[side_of(self)];
	uint64_t now_ns = nt_now_ns(self->fabric);

	if (*until_ns == NOT_YET_TIMED)
		*until_ns = now_ns + rkv_conf_of(self)->lease_ns;
	return now_ns < *until_ns;
}

void rkv_step_down(struct nt_actor *self)
{
	struct rkv_paxos *paxos = self->state;

	paxos->role = RKV_FOLLOWING;
	paxos->has_leader = paxos->owes_answer = false;
	put_off_election(self, rkv_beat_ns(self));
}

void rkv_promise(struct nt_actor *self, uint64_t ballot)
{
	struct rkv_paxos *paxos = self->state;

	rkv_step_down(self);
	put_off_election(self, rkv_conf_of(self)->lease_ns / 2);
	paxos->promised = ballot;
	paxos->votes++;
	paxos->matched = paxos->durable = paxos->chosen;
	paxos->written = NT_MIN(paxos->written, paxos->chosen);
	paxos->writing_slot = paxos->vote_slot = 0;
	paxos->asked = (struct rkv_note){0};
}

static bool may_stand(struct nt_actor *self, const struct rkv_paxos *paxos)
{
	return !is_quiet(self) && paxos->role == RKV_FOLLOWING && paxos->is_voter &&
	       self->now_ns >= paxos->elect_ns;
}

/* A candidate that knows less than this replica might need entries that are gone. */
static bool would_follow(struct nt_actor *self, const struct rkv_note *note)
{
	const struct rkv_paxos *paxos = self->state;

	return paxos->is_voter && !is_quiet(self) && !rkv_has_lease(self) &&
	       note->chosen >= paxos->chosen;
}

void rkv_election_beat(struct nt_actor *self)
{
	struct rkv_paxos *paxos = self->state;

	/* Followers who hear a leader that cannot hear them would wait for ever. */
	if ((paxos->role == RKV_LEADING &&
	     self->now_ns - paxos->heard_ns > 2 * rkv_conf_of(self)->lease_ns) ||
	    (paxos->role == RKV_CANDIDATE && self->now_ns >= paxos->elect_ns &&
	     paxos->synced_votes == paxos->votes))
		rkv_step_down(self);
	for (unsigned server = 0; server < RKV_SERVERS; server++) {
		paxos->peers[server].is_due = true;
		paxos->peers[server].is_paused = false;
		if (server != self->server && may_stand(self, paxos))
			rkv_say(self, server, RKV_PROBE,
				&(struct rkv_note){.chosen = paxos->chosen});
	}
}

static void stand(struct nt_actor *self, uint64_t other_ballot)
{
	struct rkv_paxos *paxos = self->state;

	rkv_promise(self, (NT_MAX(paxos->promised, other_ballot) / 4 + 1) * 4 + self->server);
	put_off_election(self, rkv_conf_of(self)->lease_ns);
	paxos->role = RKV_CANDIDATE;
	for (unsigned server = 0; server < RKV_SERVERS; server++)
		paxos->peers[server] = (struct rkv_peer){.next = paxos->chosen + 1, .is_due = true};
}

/* It proposes again what it has found, and then an entry of its own, which ends the older terms. */
static void lead(struct nt_actor *self)
{
	struct rkv_paxos *paxos = self->state;

	if (!rkv_propose_nothing(self))
		return;
	for (uint64_t slot = paxos->chosen + 1; slot <= paxos->log.last; slot++)
		rkv_log_set_ballot(self, slot, paxos->promised);
	for (unsigned server = 0; server < RKV_SERVERS; server++)
		paxos->peers[server] =
			(struct rkv_peer){.next = paxos->chosen + 1, .own_slot = paxos->log.last};
	paxos->window_count = 0;
	paxos->role = RKV_LEADING;
	paxos->has_leader = true;
	paxos->ready_slot = paxos->log.last;
	paxos->lease_ns[0] = paxos->lease_ns[1] = 0;
	paxos->heard_ns = self->now_ns;
	paxos->elections++;
}

/* For each slot, the entry of the highest ballot wins. Where the chains part, the rest has lost. */
static void merge(struct nt_actor *self, struct rkv_peer *peer, const struct rkv_note *note,
		  struct rkv_span entries)
{
	const struct rkv_paxos *paxos = self->state;
	int err = RKV_HAS_BUG(rkv_conf_of(self), RKV_IGNORES_PROMISED_ENTRIES) ? -ENOLINK : 0;

	for (const struct rkv_entry *entry;
	     !err && (entry = rkv_take_entry(&entries)) && entry->mark.slot == peer->next;) {
		if (peer->next > paxos->log.last ||
		    entry->ballot > rkv_log_at(self, peer->next)->ballot)
			err = rkv_log_store(self, entry, entry->ballot);
		peer->next += !err;
	}
	peer->is_due = !err;
	if (err == -ENOLINK || peer->next > note->last)
		lead(self);
}

void rkv_on_election_note(struct nt_actor *self, const struct nt_message *message,
			  const struct rkv_note *note, struct rkv_span entries)
{
	struct rkv_paxos *paxos = self->state;
	struct rkv_peer *peer = &paxos->peers[message->from_server];

	if (message->type == RKV_PROBE && would_follow(self, note))
		rkv_say(self, message->from_server, RKV_WILLING,
			&(struct rkv_note){.ballot = paxos->promised});
	if (message->type == RKV_WILLING && may_stand(self, paxos))
		stand(self, note->ballot);
	if (message->type == RKV_PREPARE && would_follow(self, note)) {
		if (note->ballot > paxos->promised)
			rkv_promise(self, note->ballot);
		if (note->ballot == paxos->promised && !paxos->has_leader) {
			paxos->asked = *note;
			paxos->owes_answer = true;
		}
	}
	if (message->type == RKV_PROMISE && paxos->role == RKV_CANDIDATE &&
	    note->ballot == paxos->promised && note->slot == peer->next)
		merge(self, peer, note, entries);
}

static void send_promise(struct nt_actor *self, struct rkv_paxos *paxos)
{
	const struct rkv_note note = {paxos->promised, .last = paxos->log.last,
				      .slot = paxos->asked.slot};
	uint64_t slot = note.slot - 1;

	paxos->owes_answer = note.slot > paxos->log.base.slot &&
			     !rkv_send(self,
				       rkv_log_pack(self, rkv_owner(note.ballot), RKV_CONSENSUS,
						    sizeof(note), &slot, note.last),
				       RKV_PROMISE, &note, sizeof(note));
}

/* Nothing is said of a ballot until the disk has it, so that none is ever used twice. */
void rkv_election_send(struct nt_actor *self)
{
	struct rkv_paxos *paxos = self->state;

	if (paxos->has_leader || paxos->synced_votes != paxos->votes)
		return;
	if (paxos->owes_answer)
		send_promise(self, paxos);
	for (unsigned server = 0; paxos->role == RKV_CANDIDATE && server < RKV_SERVERS; server++) {
		struct rkv_peer *peer = &paxos->peers[server];

		if (server != self->server && peer->is_due)
			peer->is_due = !rkv_say(self, server, RKV_PREPARE,
						&(struct rkv_note){paxos->promised, paxos->chosen,
								   .slot = peer->next});
	}
}

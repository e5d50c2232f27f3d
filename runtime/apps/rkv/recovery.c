/* What a replica keeps on disk, and how it comes back: from its own files, or without any. */
#include "paxos.h"

void rkv_write_journal(struct nt_actor *self)
{
	struct rkv_paxos *paxos = self->state;
	const struct rkv_conf *conf = rkv_conf_of(self);
	bool has_voted = paxos->synced_votes != paxos->votes;

	if (paxos->is_writing || (!has_voted && paxos->written >= paxos->matched))
		return;

	struct nt_message *message =
		rkv_log_pack(self, self->server, RKV_JOURNAL, sizeof(struct rkv_vote),
			     &paxos->written, paxos->matched);

	if (!message)
		return;

	const struct rkv_vote vote = {
		.promised = paxos->promised,
		.chosen = NT_MIN(paxos->chosen, paxos->written),
		.stored = paxos->stored,
		.entry_bytes = message->len - (uint32_t)sizeof(vote),
		.is_voter = paxos->is_voter,
		.must_sync = has_voted || (conf->syncs && !RKV_HAS_BUG(conf, RKV_ACKS_BEFORE_SYNC)),
	};

	paxos->is_writing = rkv_send(self, message, RKV_WRITE, &vote, sizeof(vote));
	paxos->writing_votes = paxos->votes;
	paxos->writing_slot = paxos->written;
}

void rkv_on_written(struct nt_actor *self)
{
	struct rkv_paxos *paxos = self->state;

	paxos->is_writing = false;
	paxos->synced_votes = paxos->writing_votes;
	if (paxos->writing_slot > paxos->durable) {
		paxos->durable = paxos->writing_slot;
		paxos->owes_answer |= paxos->role == RKV_FOLLOWING && paxos->has_leader;
	}
	if (!paxos->has_started)
		paxos->beat_ns = self->now_ns;
	paxos->has_started = true;
}

void rkv_on_stored(struct nt_actor *self, const struct rkv_mark *mark)
{
	struct rkv_paxos *paxos = self->state;

	paxos->stored = NT_MAX(paxos->stored, mark->slot);
	if (mark->slot <= paxos->applied)
		return;
	/* The tables were just opened, or are a copy of another's. */
	if (paxos->role > RKV_FOLLOWING)
		rkv_step_down(self);
	if (paxos->answered < mark->slot)
		rkv_requests_lose_track(self);
	rkv_log_skip(self, mark);
	paxos->owes_skip = true;
	paxos->applied = mark->slot;
	paxos->answered = NT_MAX(paxos->answered, mark->slot);
	paxos->chosen = NT_MAX(paxos->chosen, mark->slot);
	paxos->matched = NT_MIN(NT_MAX(paxos->matched, mark->slot), paxos->log.last);
	paxos->written = NT_MIN(NT_MAX(paxos->written, mark->slot), paxos->log.last);
	paxos->durable = NT_MIN(NT_MAX(paxos->durable, mark->slot), paxos->log.last);
	paxos->owes_answer |= paxos->has_leader;
}

void rkv_ask_for_replay(struct nt_actor *self)
{
	struct rkv_paxos *paxos = self->state;
	struct nt_message *message =
		paxos->is_replaying ? NULL : rkv_reserve(self, self->server, RKV_JOURNAL, 0);

	if (message) {
		message->tag = paxos->replayed_bytes;
		paxos->is_replaying = rkv_send(self, message, RKV_REPLAY, NULL, 0);
	}
}

/* An entry that breaks the chain followed one that was replaced, and that the tables now hold. */
static int replay_record(struct nt_actor *self, const struct rkv_vote *vote,
			 struct rkv_span entries)
{
	struct rkv_paxos *paxos = self->state;

	for (const struct rkv_entry *entry; (entry = rkv_take_entry(&entries));)
		if (entry->mark.slot > paxos->chosen &&
		    rkv_log_store(self, entry, entry->ballot) == -ENOSPC) {
			paxos->chosen =
				NT_MAX(paxos->chosen, NT_MIN(vote->chosen, paxos->log.last));
			return -ENOSPC;
		}
	if (vote->chosen > paxos->log.last)
		return nt_fail(
			&self->fabric->error, -EBADMSG,
			"a file is missing from server%u/shard%u/log, which lacks entry %llu",
			self->server + 1, rkv_shard_of(self),
			(unsigned long long)paxos->log.last + 1);
	paxos->promised = vote->promised;
	paxos->is_voter = vote->is_voter;
	paxos->chosen = NT_MAX(paxos->chosen, vote->chosen);
	paxos->replayed_bytes += sizeof(*vote) + vote->entry_bytes;
	return 0;
}

static void end_replay(struct nt_actor *self, struct rkv_paxos *paxos)
{
	paxos->role = RKV_FOLLOWING;
	paxos->matched = paxos->written = paxos->durable = paxos->chosen;
	paxos->is_voter |= RKV_HAS_BUG(rkv_conf_of(self), RKV_VOTES_WHEN_EMPTY);
	paxos->knows_others = paxos->is_voter;
	paxos->votes++;
}

/* If the log is full, the rest is asked for again while the memtable makes room. */
int rkv_on_replay(struct nt_actor *self, struct rkv_span page)
{
	struct rkv_paxos *paxos = self->state;
	const struct rkv_mark *mark = rkv_take(&page, sizeof(*mark));
	int err = 0;

	if (!mark)
		return -EBADMSG;
	rkv_on_stored(self, mark);
	paxos->is_replaying = false;
	if (page.at == page.end)
		end_replay(self, paxos);
	for (const struct rkv_vote *vote; !err && (vote = rkv_take(&page, sizeof(*vote)));) {
		const uint8_t *entries = rkv_take(&page, vote->entry_bytes);

		err = entries ? replay_record(self, vote, (struct rkv_span){entries, page.at})
			      : -EBADMSG;
	}
	return err == -ENOSPC ? 0 : err;
}

void rkv_ask_others(struct nt_actor *self)
{
	const struct rkv_paxos *paxos = self->state;

	for (unsigned server = 0; server < RKV_SERVERS; server++)
		if (server != self->server && !paxos->peers[server].has_told)
			rkv_say(self, server, RKV_ASK, &(struct rkv_note){.serial = paxos->life});
}

void rkv_on_ask(struct nt_actor *self, unsigned from, const struct rkv_note *note)
{
	const struct rkv_paxos *paxos = self->state;

	rkv_say(self, from, RKV_TELL,
		&(struct rkv_note){paxos->promised, paxos->chosen,
				   paxos->role == RKV_LEADING ? paxos->log.last : 0,

				   .serial = note->serial});
}

/*
 * Whatever this replica once promised, that ballot's owner still has. Whatever it once accepted,
 * and may yet be counted, is in the leader's log by now. If nobody has a ballot, the store is new.
 */
void rkv_on_tell(struct nt_actor *self, unsigned from, const struct rkv_note *note)
{
	struct rkv_paxos *paxos = self->state;
	unsigned third = RKV_SERVERS - self->server - from;

	if (paxos->knows_others || note->serial != paxos->life || from == self->server)
		return;
	if (note->ballot > paxos->promised)
		rkv_promise(self, note->ballot);
	if (note->ballot == paxos->promised)
		paxos->vote_slot = NT_MAX(paxos->vote_slot, note->last);
	paxos->peers[from].has_told = true;
	paxos->peers[from].told_chosen = note->chosen;
	paxos->knows_others = paxos->peers[third].has_told;
	if (!paxos->knows_others)
		return;
	paxos->votes++;
	if (!paxos->promised) {
		paxos->is_voter = true;
		paxos->quiet_ns[0] = paxos->quiet_ns[1] = 0;
		paxos->elect_ns = self->now_ns + self->server * rkv_conf_of(self)->lease_ns;
		paxos->beat_ns = self->now_ns;
		paxos->beat_gap_ns = 0;
	} else if (NT_MAX(note->chosen, paxos->peers[third].told_chosen) > 1 &&
		   rkv_conf_of(self)->serves) {
		nt_run_announce(self->local,
				"shard %u has no files, and votes once a leader has caught it up",
				rkv_shard_of(self));
	}
}

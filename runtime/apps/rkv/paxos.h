/*
 * The consensus actor: Multi-Paxos for one shard.
 *
 * An entry is an outcome, so it makes sense only after the entries that its leader had before it.
 * Hence each names its predecessor's term, a replica accepts them in order, and a log is always one
 * unbroken chain: an entry that replaces another takes that one's successors away. None of those
 * can have been chosen, or their predecessor would have been too.
 *
 * Handlers only change this state. What that makes due is sent afterwards, and again by the timer
 * if messages are short, so that the actor never has to put a message off.
 */
#ifndef NICTUNE_RKV_PAXOS_H
#define NICTUNE_RKV_PAXOS_H

#include <nictune/rng.h>

#include "rkv.h"

#define RKV_BEATS_PER_LEASE 8
#define RKV_LIVES_PER_BALLOT 12
#define RKV_MAX_HELD_BYTES (32 * NT_MIB) /* of requests that wait */

/* The log's size, in memtables, from which a leader stops waiting for a follower, or for writes. */
#define RKV_LOG_TRIMS_AT 3
#define RKV_LOG_FULL_AT 4

/* The entries after `base`, as objects. */
struct rkv_log {
	nt_object ring;
	uint64_t ring_size;
	struct rkv_mark base;
	uint64_t last, bytes;
};

/* What replicas say to each other, but for RKV_FORWARD. Entries may follow. */
struct rkv_note {
	uint64_t ballot, chosen, last;
	/* PREPARE, PROMISE: the first asked for. ACCEPT: the leader's base. ACCEPTED: the matched.
	 */
	uint64_t slot;
	/* ACCEPTED: by the sender. ACCEPT: the least of all replicas'.  */
	uint64_t durable;
	uint64_t serial, stamp; /* which an answer repeats */
};

/* A request on its way to the leader of that ballot. The key and the value follow. */
struct rkv_command {
	uint64_t life; /* drawn at each start of its origin */
	uint64_t id, ballot;
	struct kv_header header;
};

struct rkv_peer {
	uint64_t next, durable;
	uint64_t serial;      /* of the last note to it */
	uint64_t sent_serial; /* of entries that it has not yet answered, or 0 */
	uint64_t sent_first;
	uint64_t told_chosen, own_slot; /* the last entry for one of its clients */
	bool is_due, is_paused;		/* until the next beat */
	bool has_told;			/* its answer to RKV_ASK */
};

/* The ids of one life's requests that this ballot has proposed. Older ones count as such. */
struct rkv_window {
	uint64_t life, highest;
	uint64_t bits[RKV_MAX_BACKLOG / 64];
};

/* The requests of this server's clients, as objects, by their number. */
struct rkv_requests {
	nt_object ring;
	uint64_t oldest, unsent, next;
	uint64_t term; /* of the last entry that was answered */
};

enum rkv_role {
	RKV_RECOVERING,
	RKV_FOLLOWING,
	RKV_CANDIDATE,
	RKV_LEADING
};

struct rkv_paxos {
	enum rkv_role role;
	uint64_t promised; /* a ballot is a round times four, plus its server */
	bool has_leader;   /* in that ballot */
	struct rkv_log log;

	/* Slots. Up to `matched`, each is chosen or was accepted in the promised ballot. */
	uint64_t matched, written, durable, chosen, applied, answered;
	uint64_t stored; /* in the tables */
	uint64_t floor;	 /* durable on every replica */
	bool owes_skip;

	/* The journal takes one write at a time, so that all that comes meanwhile shares a sync. */
	bool is_writing, is_replaying, has_started;
	uint64_t replayed_bytes;
	uint64_t votes, writing_votes, synced_votes, writing_slot;

	/* A replica without a past must hear from both others, and catch up, before it votes. */
	bool is_voter, knows_others;
	uint64_t life, vote_slot;

	/* By side, on that side's own clock: the actor's stands still while it moves. */
	uint64_t lease_ns[2], quiet_ns[2];
	uint64_t beat_ns, beat_gap_ns, timer_ns, elect_ns, heard_ns;
	bool is_short; /* of messages or memory */

	struct rkv_note asked; /* the leader's or the candidate's last */
	bool owes_answer;

	uint64_t ready_slot; /* the leader's first own */
	struct rkv_peer peers[RKV_SERVERS];
	struct rkv_window windows[RKV_LIVES_PER_BALLOT];
	unsigned window_count;
	nt_object outcomes; /* of forwarded commands, or 0 before the first */
	uint64_t lookups, held_bytes;

	struct rkv_requests requests;
	struct nt_rng rng;
	uint64_t elections, timeouts;
};

static inline unsigned rkv_owner(uint64_t ballot)
{
	return ballot % 4;
}

static inline uint64_t rkv_beat_ns(const struct nt_actor *self)
{
	return rkv_conf_of(self)->lease_ns / RKV_BEATS_PER_LEASE;
}

/* The most entries that may be under way. */
static inline uint64_t rkv_window_of(const struct nt_actor *self)
{
	return NT_MIN(rkv_conf_of(self)->backlog, 1024);
}

/* entries.c */
int rkv_log_open(struct nt_actor *self);

/* For a slot after the base, up to the last. A mark is also known of the base itself. */
const struct rkv_entry *rkv_log_at(struct nt_actor *self, uint64_t slot);
const struct rkv_mark *rkv_log_mark(struct nt_actor *self, uint64_t slot);
void rkv_log_set_ballot(struct nt_actor *self, uint64_t slot, uint64_t ballot);

/* A new last entry to fill, with an item of that shape, or NULL if there is no room. */
struct rkv_entry *rkv_log_append(struct nt_actor *self, const struct rkv_item *shape);

/* For a slot after the base. -ENOLINK: it does not continue the chain. -ENOSPC: try later. */
int rkv_log_store(struct nt_actor *self, const struct rkv_entry *entry, uint64_t ballot);
void rkv_log_drop_first(struct nt_actor *self);

/* Makes a later mark, which is chosen, the base. */
void rkv_log_skip(struct nt_actor *self, const struct rkv_mark *mark);

/*
 * Reserves a message with room for a head, and then the entries after `*slot` up to `last`, or the
 * first of them. It advances `*slot` past those, unless it gives NULL.
 */
struct nt_message *rkv_log_pack(struct nt_actor *self, unsigned server, enum rkv_kind to,
				size_t head_bytes, uint64_t *slot, uint64_t last);

/* consensus.c: as nt_message_new_to(), and has the timer try again if it gives NULL. */
struct nt_message *rkv_reserve(struct nt_actor *self, unsigned server, enum rkv_kind to,
			       size_t len);

/* Fills in the head of a reserved message, or of NULL, and returns whether there was one. */
bool rkv_send(struct nt_actor *self, struct nt_message *message, enum rkv_type type,
	      const void *head, size_t len);
bool rkv_say(struct nt_actor *self, unsigned server, enum rkv_type type,
	     const struct rkv_note *note);

/* recovery.c */
void rkv_ask_for_replay(struct nt_actor *self);
int rkv_on_replay(struct nt_actor *self, struct rkv_span page);
void rkv_on_stored(struct nt_actor *self, const struct rkv_mark *mark);
void rkv_write_journal(struct nt_actor *self);
void rkv_on_written(struct nt_actor *self);
void rkv_ask_others(struct nt_actor *self);
void rkv_on_ask(struct nt_actor *self, unsigned from, const struct rkv_note *note);
void rkv_on_tell(struct nt_actor *self, unsigned from, const struct rkv_note *note);

/* election.c */
uint64_t rkv_lease_stamp(const struct nt_actor *self);
void rkv_extend_lease(struct nt_actor *self, uint64_t stamp);
bool rkv_has_lease(const struct nt_actor *self);

/* Lets no other leader in for the length of a lease. */
void rkv_keep_quiet(struct nt_actor *self);

/* Becomes a follower in a higher ballot. */
void rkv_promise(struct nt_actor *self, uint64_t ballot);
void rkv_step_down(struct nt_actor *self);
void rkv_election_beat(struct nt_actor *self);
void rkv_election_send(struct nt_actor *self);
void rkv_on_election_note(struct nt_actor *self, const struct nt_message *message,
			  const struct rkv_note *note, struct rkv_span entries);

/* replication.c */
void rkv_on_accept(struct nt_actor *self, const struct rkv_note *note, struct rkv_span entries);
void rkv_on_accepted(struct nt_actor *self, unsigned from, const struct rkv_note *note);
void rkv_choose(struct nt_actor *self);
void rkv_replicate(struct nt_actor *self);

/* commands.c, on the leader. Those that return false have done nothing, and may work later. */
bool rkv_propose_nothing(struct nt_actor *self);
bool rkv_read(struct nt_actor *self, const struct kv_header *header, const char *key,
	      unsigned server, unsigned to, uint64_t tag);
bool rkv_execute(struct nt_actor *self, const struct rkv_command *command, unsigned origin);
void rkv_on_found(struct nt_actor *self, const struct nt_message *message);

/* outcomes.c. The second answers a command that came again, if its entry is chosen. */
void rkv_outcome_keep(struct nt_actor *self, const struct rkv_command *command,
		      const struct rkv_entry *entry);
void rkv_outcome_repeat(struct nt_actor *self, const struct rkv_command *command, unsigned origin);

static inline bool rkv_is_plain_read(const struct kv_header *header)
{
	return header->verb == KV_GET && !(header->options & RKV_LOGGED);
}

static inline size_t rkv_command_bytes(const struct kv_header *header)
{
	return sizeof(struct rkv_command) + header->key_len + header->value_len;
}

/* requests.c, where the client is. The first returns NT_BUSY if it has left something to send. */
int rkv_on_request(struct nt_actor *self, const struct nt_message *message);
void rkv_on_answer(struct nt_actor *self, const struct nt_message *message);
void rkv_answer_chosen(struct nt_actor *self);
void rkv_dispatch(struct nt_actor *self);
void rkv_requests_beat(struct nt_actor *self);

/* Entries were skipped, so only its leader can tell whether a write that was sent is among them. */
void rkv_requests_lose_track(struct nt_actor *self);

#endif

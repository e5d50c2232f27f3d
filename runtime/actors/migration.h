/*
 * Moves one actor at a time from its source side to the target, in iPipe's four phases (3.2.5).
 *
 *            source                                  target
 *            BEGIN, PAGES ...                   ->   while the actor serves, if the move is live
 *   prepare  HOLD                               ->   stops sending the actor's messages on
 *                                               <-   HELD (messages sent)
 *   drain    the actor serves all that the target's actors have sent it. It pauses,
 *            and what it has sent to the other side goes into the channel.
 *   objects  PAGES ..., COMMIT (messages sent)  ->   has all those, and starts the actor
 *                                               <-   STARTED
 *   forward  its mailbox, CLEAN (messages sent) ->   lets it have its messages to itself
 *
 * So from its start on the target, no other sender has messages for it on both sides, and their
 * order cannot change. These notes have a channel of their own, so that pages never delay messages.
 * Until STARTED, either side may give up with ABORT, and the actor stays where it was.
 */
#ifndef NICTUNE_ACTORS_MIGRATION_H
#define NICTUNE_ACTORS_MIGRATION_H

#include "side.h"

#define SLICE_BYTES (16 * NT_KIB)
#define PATIENCE_NS (100 * NT_MS) /* for a wait that the actor's requests share */
#define ANY_ACTOR UINT32_MAX

enum note_type {
	NOTE_PULL, /* from the soc, which starts every move */
	NOTE_BEGIN,
	NOTE_PAGES,
	NOTE_HOLD,
	NOTE_HELD,
	NOTE_COMMIT,
	NOTE_STARTED,
	NOTE_CLEAN,
	NOTE_ABORT
};

struct note {
	uint32_t type, actor;
	uint64_t serial; /* of the move, so that a late answer to an earlier one is ignored */
	uint64_t messages;
	uint64_t clock_ns, timer_ns; /* the actor's time, and what its timer has left */
	double figure; /* the cores that a pull may take, or the actor's cost on the soc */
	uint8_t runs[SLICE_BYTES]; /* of pages, each after its struct run */
};

struct run {
	uint32_t page, pages;
};

#define NOTE_HEADER_BYTES ((uint32_t)offsetof(struct note, runs))

enum stage {
	RESTING,
	/* The source's. */
	COPYING,
	PREPARING,
	DRAINING,
	FLUSHING,
	TRANSFERRING,
	COMMITTED,
	STAYING,
	FORWARDING,
	/* The target's. */
	PULLING,
	RECEIVING,
	HOLDING,
	STARTING,
	STARTED,
	CLEANING
};

enum phase {
	PHASE_COPY,
	PHASE_PREPARE,
	PHASE_DRAIN,
	PHASE_OBJECTS,
	PHASE_FORWARD,
	PHASES
};

/* That actor to the other side, or else any from the host that fits in that many cores. */
struct wish {
	uint32_t actor;
	double spare_cores;
};

struct migration {
	struct side *side;
	struct nt_channel *channel;
	bool is_live;
	struct wish wish;
	atomic_bool is_asked; /* from the manager's wish until the move is over */

	enum stage stage;
	struct actor *actor;
	bool holds_actor;
	uint64_t serial, now_ns, deadline_ns;
	struct note in, out;
	uint32_t in_bytes, out_bytes; /* the second is 0 unless a note waits to leave */
	uint64_t awaited;	      /* messages through the other channel, or NT_NEVER */
	uint64_t marks[ALL_ACTORS];   /* by mailbox: what must have been taken from it */
	uint64_t taken;		      /* from the actor's, at the last look */

	size_t next_page, round_pages, former_round_pages;
	unsigned rounds;

	/* Of the moves of which this side was the source. */
	uint64_t phase_began_ns, spent_ns[PHASES], total_ns[PHASES], longest_pause_ns;
	uint64_t moves, aborts, bytes;
};

struct bridge;

int nt_migration_open(struct bridge *bridge, struct nt_run *run);
int nt_migration_step(struct bridge *bridge, struct worker *worker);
void nt_migration_report(const struct migration *migration, struct nt_run *run);

/* The manager may wish again once the last wish is no longer asked. */
void nt_migration_ask(struct migration *migration, struct wish wish);

static inline bool nt_migration_is_asked(const struct migration *migration)
{
	return atomic_load(&migration->is_asked);
}

/* placement.c: the host's lightest movable actor that fits, or NULL. */
struct actor *nt_placement_offer(struct side *side, double spare_cores);

/* For the two roles. No earlier note may be waiting to leave. */
struct note *nt_migration_say(struct migration *migration, enum note_type type);
void nt_migration_enter(struct migration *migration, enum stage stage);
/* False while a worker still has it. None gets it again before it is let go. */
bool nt_migration_hold(struct migration *migration);
void nt_migration_let_go(struct migration *migration);

/* Each `hear` returns 0 or -EBADMSG, and each `advance` whether it did anything. */
void nt_source_begin(struct migration *migration, struct actor *actor);
int nt_source_hear(struct migration *migration);
bool nt_source_advance(struct bridge *bridge);
int nt_target_hear(struct bridge *bridge);
bool nt_target_advance(struct bridge *bridge, struct worker *worker);

#endif

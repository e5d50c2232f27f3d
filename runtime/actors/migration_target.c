/* The side to which an actor comes. Its memory here is the bridge's alone until it starts. */
#include <string.h>

#include "bridge.h"

static int take_pages(struct migration *migration)
{
	const struct heap *heap = &migration->actor->heap;
	const uint8_t *at = migration->in.runs;

	for (size_t left = migration->in_bytes - NOTE_HEADER_BYTES; left;) {
		struct run run;

		if (left < sizeof(run))
			return -EBADMSG;
		memcpy(&run, at, sizeof(run));

		size_t offset = (size_t)run.page * HEAP_PAGE_BYTES;
		size_t len = (size_t)run.pages * HEAP_PAGE_BYTES;

		if (len > left - sizeof(run) || offset + len > heap->bytes)
			return -EBADMSG;
		memcpy(heap->memory + offset, at + sizeof(run), len);
		nt_work(migration->side->fabric, NT_WORK_COPY, len);
		at += sizeof(run) + len;
		left -= sizeof(run) + len;
	}
	return 0;
}

static void forget(struct migration *migration)
{
	struct actor *actor = migration->actor;

	if (migration->stage != PULLING) {
		nt_memory_discard(actor->heap.memory, actor->heap.bytes);
		atomic_store(&actor->place, AWAY);
		nt_tickets_renew(actor);
	}
	nt_migration_enter(migration, RESTING);
}

int nt_target_hear(struct bridge *bridge)
{
	struct migration *migration = &bridge->migration;
	enum note_type type = migration->in.type;
	enum stage stage = migration->stage;

	if (type == NOTE_PAGES && stage == RECEIVING)
		return take_pages(migration);
	if (type == NOTE_ABORT && stage >= PULLING && stage <= HOLDING) {
		forget(migration);
	} else if (type == NOTE_HOLD && stage == RECEIVING) {
		atomic_store(&migration->actor->place, HELD);
		nt_migration_enter(migration, HOLDING);
	} else if (type == NOTE_COMMIT && stage == RECEIVING) {
		nt_migration_enter(migration, STARTING);
	} else if (type == NOTE_CLEAN && stage == STARTED) {
		nt_migration_enter(migration, CLEANING);
	} else {
		return -EBADMSG;
	}
	return 0;
}

static bool confirm_hold(struct bridge *bridge)
{
	struct migration *migration = &bridge->migration;

	if (bridge->sending == migration->actor)
		return false;
	nt_migration_say(migration, NOTE_HELD)->messages = bridge->sent;
	nt_migration_enter(migration, RECEIVING);
	return true;
}

static void start(struct migration *migration)
{
	const struct note *commit = &migration->in;
	struct actor *actor = migration->actor;

	actor->clock_ns = migration->now_ns;
	actor->clock_offset_ns = commit->clock_ns - migration->now_ns;
	POST(actor->parks, !actor->def->concurrent);
	POST(actor->stats.soc_cost_ns, commit->figure);
	RAISE(actor->stats.moves, 1);
	atomic_store(&actor->place, HERE);
	if (commit->timer_ns != NT_NEVER)
		nt_timer_set(actor, migration->now_ns + commit->timer_ns);
	nt_tickets_renew(actor);
	nt_migration_say(migration, NOTE_STARTED);
	nt_migration_enter(migration, STARTED);
}

/* What the actor sent before it paused must be in the mailboxes before it can send again. */
static bool try_to_start(struct bridge *bridge)
{
	struct migration *migration = &bridge->migration;

	if (bridge->received >= migration->in.messages) {
		start(migration);
	} else if (migration->now_ns > migration->deadline_ns) {
		nt_migration_say(migration, NOTE_ABORT);
		forget(migration);
	}
	return migration->stage != STARTING;
}

static bool clean(struct bridge *bridge, struct worker *worker)
{
	struct migration *migration = &bridge->migration;
	struct actor *actor = migration->actor;

	if (bridge->received < migration->in.messages || !nt_migration_hold(migration))
		return false;
	POST(actor->parks, false);
	nt_deliver(worker, &actor->parked);
	nt_migration_let_go(migration);
	nt_migration_enter(migration, RESTING);
	return true;
}

bool nt_target_advance(struct bridge *bridge, struct worker *worker)
{
	switch (bridge->migration.stage) {
	case HOLDING:
		return confirm_hold(bridge);
	case STARTING:
		return try_to_start(bridge);
	case CLEANING:
		return clean(bridge, worker);
	default:
		return false;
	}
}

/* The side that an actor leaves. */
#include <string.h>

#include "bridge.h"

/* Copying beside the actor ends when a round is this small, or gains too little on the last. */
#define FEW_PAGES 64
#define MAX_ROUNDS 12

static void end_phase(struct migration *migration, enum phase phase, enum stage next)
{
	migration->spent_ns[phase] = migration->now_ns - migration->phase_began_ns;
	migration->phase_began_ns = migration->now_ns;
	nt_migration_enter(migration, next);
}

void nt_source_begin(struct migration *migration, struct actor *actor)
{
	migration->actor = actor;
	migration->phase_began_ns = migration->now_ns;
	migration->next_page = migration->round_pages = migration->rounds = 0;
	migration->former_round_pages = SIZE_MAX;
	nt_migration_say(migration, NOTE_BEGIN);
	nt_migration_enter(migration, COPYING);
}

/* Holding the actor, as this needs, may take until its turn is over. */
static bool stay(struct migration *migration)
{
	if (!nt_migration_hold(migration))
		return false;
	migration->actor->heap.tracks = false;
	atomic_store(&migration->actor->place, HERE);
	nt_tickets_renew(migration->actor);
	nt_migration_let_go(migration);
	migration->aborts++;
	nt_migration_enter(migration, RESTING);
	return true;
}

static bool give_up(struct migration *migration)
{
	nt_migration_say(migration, NOTE_ABORT);
	nt_migration_enter(migration, STAYING);
	return true;
}

static bool has_changed(const struct heap *heap, size_t page)
{
	return page < heap->bytes / HEAP_PAGE_BYTES && heap->changed[page / 64] >> page % 64 & 1;
}

static size_t next_changed(const struct heap *heap, size_t page)
{
	size_t end = heap->bytes / HEAP_PAGE_BYTES;

	while (page < end && !has_changed(heap, page))
		page = heap->changed[page / 64] >> page % 64 ? page + 1 : NT_ROUND_UP(page + 1, 64);
	return NT_MIN(page, end);
}

/* Fills a note with the next changed pages. Returns false, without one, at the heap's end. */
static bool copy_slice(struct migration *migration)
{
	struct heap *heap = &migration->actor->heap;
	uint8_t *runs = migration->out.runs;
	size_t used = 0, page = migration->next_page;

	while (used + sizeof(struct run) + HEAP_PAGE_BYTES <= SLICE_BYTES &&
	       has_changed(heap, page = next_changed(heap, page))) {
		size_t room = (SLICE_BYTES - used - sizeof(struct run)) / HEAP_PAGE_BYTES;
		struct run run = {(uint32_t)page, 0};

		for (; run.pages < room && has_changed(heap, page); run.pages++, page++)
			heap->changed[page / 64] &= ~(UINT64_C(1) << page % 64);
		memcpy(mempcpy(runs + used, &run, sizeof(run)),
		       heap->memory + (size_t)run.page * HEAP_PAGE_BYTES,
		       (size_t)run.pages * HEAP_PAGE_BYTES);
		used += sizeof(run) + (size_t)run.pages * HEAP_PAGE_BYTES;
		migration->round_pages += run.pages;
	}
	nt_work(migration->side->fabric, NT_WORK_INSTRUCTIONS, (page - migration->next_page) / 16);
	nt_work(migration->side->fabric, NT_WORK_COPY, used);
	migration->next_page = used ? page : 0;
	migration->bytes += used;
	if (used) {
		nt_migration_say(migration, NOTE_PAGES);
		migration->out_bytes += (uint32_t)used;
	}
	return used;
}

static bool is_worth_another_round(struct migration *migration)
{
	size_t pages = migration->round_pages, former = migration->former_round_pages;

	migration->former_round_pages = pages;
	migration->round_pages = 0;
	return pages > FEW_PAGES && pages < former - former / 8 && ++migration->rounds < MAX_ROUNDS;
}

static bool copy(struct migration *migration)
{
	if (!nt_migration_hold(migration))
		return false;
	if (!migration->actor->heap.tracks)
		nt_heap_track(&migration->actor->heap);
	if (migration->is_live && (copy_slice(migration) || is_worth_another_round(migration)))
		return true;
	nt_migration_let_go(migration);
	nt_migration_say(migration, NOTE_HOLD);
	migration->awaited = NT_NEVER;
	end_phase(migration, PHASE_COPY, PREPARING);
	return true;
}

/* The count of its mailbox up to the last message whose sender will send its next on the target. */
static uint64_t drain_mark(struct actor *actor)
{
	const struct side *side = actor->side;
	uint64_t count = GLANCE(actor->mailbox.taken), mark = 0;

	nt_mailbox_gather(&actor->mailbox);
	for (struct envelope *one = actor->mailbox.oldest.first; one; one = one->next) {
		const struct nt_message *message = message_in(one);

		count++;
		if (message->from_server == side->server &&
		    GLANCE(side->actors[message->from].place) == AWAY)
			mark = count;
	}
	return mark;
}

static bool prepare(struct bridge *bridge)
{
	struct migration *migration = &bridge->migration;
	struct actor *actor = migration->actor;

	if (bridge->received < migration->awaited || !nt_migration_hold(migration))
		return false;
	migration->marks[actor->id] = actor->def->concurrent ? 0 : drain_mark(actor);
	migration->taken = GLANCE(actor->mailbox.taken);
	if (migration->marks[actor->id])
		nt_migration_let_go(migration);
	end_phase(migration, PHASE_PREPARE, DRAINING);
	return true;
}

/* It may take long, so long as it gets on. */
static bool drain(struct migration *migration)
{
	struct actor *actor = migration->actor;
	struct side *side = actor->side;
	uint64_t taken = GLANCE(actor->mailbox.taken);

	if (taken != migration->taken)
		nt_migration_enter(migration, DRAINING);
	migration->taken = taken;
	if (taken < migration->marks[actor->id] || !nt_migration_hold(migration) ||
	    atomic_load(&actor->running))
		return false;
	/* Replies may have passed some of those that it had to serve. */
	if (!actor->def->concurrent && (migration->marks[actor->id] = drain_mark(actor))) {
		nt_migration_let_go(migration);
		return true;
	}
	atomic_store(&actor->place, HELD);
	for (unsigned id = 0; id < side->actor_count; id++)
		migration->marks[id] = atomic_load(&side->actors[id].mailbox.put);
	nt_migration_enter(migration, FLUSHING);
	return true;
}

static bool flush(struct migration *migration)
{
	const struct side *side = migration->side;

	for (unsigned id = 0; id < side->actor_count; id++)
		if (GLANCE(side->actors[id].place) == AWAY &&
		    GLANCE(side->actors[id].mailbox.taken) < migration->marks[id])
			return false;
	nt_heap_note_state(&migration->actor->heap);
	end_phase(migration, PHASE_DRAIN, TRANSFERRING);
	return true;
}

static bool transfer(struct bridge *bridge)
{
	struct migration *migration = &bridge->migration;
	const struct actor *actor = migration->actor;
	uint64_t now_ns = NT_MAX(migration->now_ns, actor->clock_ns);

	if (copy_slice(migration))
		return true;

	struct note *commit = nt_migration_say(migration, NOTE_COMMIT);

	commit->messages = bridge->sent;
	commit->clock_ns = now_ns + actor->clock_offset_ns;
	commit->timer_ns = atomic_load(&actor->timer_ns) == NT_NEVER
				   ? NT_NEVER
				   : actor->due_ns - NT_MIN(actor->due_ns, now_ns);
	commit->figure = GLANCE(actor->stats.cost.mean_ns);
	nt_migration_enter(migration, COMMITTED);
	return true;
}

static void leave(struct migration *migration)
{
	struct actor *actor = migration->actor;

	actor->heap.tracks = false;
	atomic_store(&actor->timer_ns, NT_NEVER);
	atomic_store(&actor->is_put_off, false);
	atomic_store(&actor->place, AWAY);
	RAISE(actor->stats.moves, 1);
	POST(actor->stats.object_bytes, 0);
	migration->marks[actor->id] = atomic_load(&actor->mailbox.put);
	nt_migration_let_go(migration);
	nt_tickets_renew(actor);
	end_phase(migration, PHASE_OBJECTS, FORWARDING);
}

static bool forward(struct bridge *bridge)
{
	struct migration *migration = &bridge->migration;
	const struct actor *actor = migration->actor;
	const uint64_t *spent_ns = migration->spent_ns;

	if (GLANCE(actor->mailbox.taken) < migration->marks[actor->id])
		return false;
	nt_memory_discard(actor->heap.memory, actor->heap.bytes);
	nt_migration_say(migration, NOTE_CLEAN)->messages = bridge->sent;
	end_phase(migration, PHASE_FORWARD, RESTING);
	for (int phase = 0; phase < PHASES; phase++)
		migration->total_ns[phase] += spent_ns[phase];
	migration->longest_pause_ns =
		NT_MAX(migration->longest_pause_ns,
		       spent_ns[PHASE_PREPARE] + spent_ns[PHASE_DRAIN] + spent_ns[PHASE_OBJECTS]);
	migration->moves++;
	return true;
}

int nt_source_hear(struct migration *migration)
{
	enum note_type type = migration->in.type;

	if (type == NOTE_HELD && migration->stage == PREPARING)
		migration->awaited = migration->in.messages;
	else if (type == NOTE_STARTED && migration->stage == COMMITTED)
		leave(migration);
	else if (type == NOTE_ABORT && migration->stage == COMMITTED)
		nt_migration_enter(migration, STAYING);
	else
		return -EBADMSG;
	return 0;
}

bool nt_source_advance(struct bridge *bridge)
{
	struct migration *migration = &bridge->migration;
	enum stage stage = migration->stage;
	bool may_wait_for_ever = stage >= PREPARING && stage <= FLUSHING;

	if (stage <= TRANSFERRING &&
	    (GLANCE(migration->actor->is_removed) ||
	     (may_wait_for_ever && migration->now_ns > migration->deadline_ns)))
		return give_up(migration);
	switch (stage) {
	case COPYING:
		return copy(migration);
	case PREPARING:
		return prepare(bridge);
	case DRAINING:
		return drain(migration);
	case FLUSHING:
		return flush(migration);
	case TRANSFERRING:
		return transfer(bridge);
	case STAYING:
		return stay(migration);
	case FORWARDING:
		return forward(bridge);
	default:
		return false;
	}
}

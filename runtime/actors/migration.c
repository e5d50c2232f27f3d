/* What a move's source and target have in common: the notes, and holding the actor. */
#include <string.h>

#include "bridge.h"

#define NOTES_PER_STEP 4
#define LOOK_NS NT_US /* for what other workers do, of which nobody tells a simulated bridge */

int nt_migration_open(struct bridge *bridge, struct nt_run *run)
{
	int choice =
		nt_run_choice(run, "migration", (const char *[]){"live", "stop-and-copy", NULL});

	bridge->migration.side = bridge->side;
	bridge->migration.is_live = choice == 0;
	if (choice < 0 || !bridge->side->moves_actors)
		return NT_MIN(choice, 0);
	return nt_run_channel_beside(run, 0, bridge->dma, &bridge->migration.channel);
}

void nt_migration_ask(struct migration *migration, struct wish wish)
{
	const struct side *side = migration->side;

	migration->wish = wish;
	atomic_store(&migration->is_asked, true);
	nt_wake_core(side->fabric, GLANCE(side->bridge->poller));
}

struct note *nt_migration_say(struct migration *migration, enum note_type type)
{
	memset(&migration->out, 0, NOTE_HEADER_BYTES);
	migration->out.type = type;
	migration->out.actor = migration->actor ? migration->actor->id : ANY_ACTOR;
	migration->out.serial = migration->serial;
	migration->out_bytes = NOTE_HEADER_BYTES;
	return &migration->out;
}

void nt_migration_enter(struct migration *migration, enum stage stage)
{
	migration->stage = stage;
	migration->deadline_ns = migration->now_ns + PATIENCE_NS;
	if (stage == RESTING) {
		migration->actor = NULL;
		atomic_store(&migration->is_asked, false);
	}
}

bool nt_migration_hold(struct migration *migration)
{
	struct actor *actor = migration->actor;

	atomic_store(&actor->is_wanted, true);
	if (!migration->holds_actor)
		migration->holds_actor = try_claim(actor);
	return migration->holds_actor;
}

void nt_migration_let_go(struct migration *migration)
{
	struct actor *actor = migration->actor;

	atomic_store(&actor->is_wanted, false);
	if (migration->holds_actor)
		nt_release(actor);
	else
		nt_tickets_renew(actor);
	migration->holds_actor = false;
}

static bool is_source(const struct migration *migration)
{
	return migration->stage >= COPYING && migration->stage <= FORWARDING;
}

static struct actor *movable(struct side *side, uint32_t id)
{
	return id < side->app_actor_count && side->actors[id].def->movable ? &side->actors[id]
									   : NULL;
}

static void answer_pull(struct side *side, struct migration *migration)
{
	const struct note *pull = &migration->in;
	struct actor *actor = pull->actor == ANY_ACTOR ? nt_placement_offer(side, pull->figure)
						       : movable(side, pull->actor);

	migration->serial = pull->serial;
	if (actor && GLANCE(actor->place) == HERE)
		nt_source_begin(migration, actor);
	else
		nt_migration_say(migration, NOTE_ABORT);
}

static int hear(struct bridge *bridge)
{
	struct migration *migration = &bridge->migration;
	const struct note *note = &migration->in;
	bool is_new = migration->stage == RESTING && note->serial > migration->serial;

	if (is_new && note->type == NOTE_PULL) {
		answer_pull(bridge->side, migration);
		return 0;
	}
	if (!is_new && (migration->stage == RESTING || note->serial != migration->serial))
		return 0;
	if (note->type == NOTE_BEGIN && (is_new || migration->stage == PULLING)) {
		migration->serial = note->serial;
		migration->actor = movable(bridge->side, note->actor);
		nt_migration_enter(migration, RECEIVING);
		return migration->actor && GLANCE(migration->actor->place) == AWAY ? 0 : -EBADMSG;
	}
	return is_source(migration) ? nt_source_hear(migration) : nt_target_hear(bridge);
}

/* 0 once a whole note is in, or -EAGAIN. */
static int read_note(struct migration *migration, struct nt_fabric *fabric)
{
	struct nt_fragment fragment = {0};

	do {
		int err = nt_channel_peek(migration->channel, &fragment);

		if (err)
			return err;
		if (fragment.total < NOTE_HEADER_BYTES || fragment.total > sizeof(struct note))
			return -EBADMSG;
		memcpy((uint8_t *)&migration->in + fragment.offset, fragment.data, fragment.len);
		nt_work(fabric, NT_WORK_COPY, fragment.len);
		nt_channel_consume(migration->channel);
	} while (fragment.offset + fragment.len < fragment.total);
	migration->in_bytes = fragment.total;
	return 0;
}

/*
 * The soc's every look is a DMA, and no note comes unless it has asked. In a move's last stages,
 * the next note is the next move's, and must wait.
 */
static bool listens(const struct bridge *bridge)
{
	const struct migration *migration = &bridge->migration;

	return !migration->out_bytes && migration->stage != CLEANING &&
	       migration->stage != STAYING && (migration->stage != RESTING || !bridge->dma);
}

static int hear_notes(struct bridge *bridge)
{
	int count = 0, err = 0;

	for (; !err && count < NOTES_PER_STEP && listens(bridge); count += !err)
		if (!(err = read_note(&bridge->migration, bridge->side->fabric)))
			err = hear(bridge);
	if (err && err != -EAGAIN)
		return nt_fail(bridge->side->run->error, err, "a migration's note is malformed");
	return count > 0;
}

static bool grant_wish(struct side *side, struct migration *migration)
{
	if (migration->stage != RESTING || !nt_migration_is_asked(migration))
		return false;

	struct actor *actor = movable(side, migration->wish.actor);

	migration->serial++;
	if (actor && GLANCE(actor->place) == HERE) {
		nt_source_begin(migration, actor);
	} else {
		migration->actor = actor;
		nt_migration_say(migration, NOTE_PULL)->figure = migration->wish.spare_cores;
		nt_migration_enter(migration, PULLING);
	}
	return true;
}

static bool speak(struct migration *migration)
{
	/* Pages were copied in an earlier step, and the actor serves again while they leave. */
	if (migration->stage == COPYING && migration->holds_actor)
		nt_migration_let_go(migration);
	if (!migration->out_bytes ||
	    nt_channel_send(migration->channel, &migration->out, migration->out_bytes))
		return false;
	nt_channel_flush(migration->channel);
	migration->out_bytes = 0;
	return true;
}

int nt_migration_step(struct bridge *bridge, struct worker *worker)
{
	struct migration *migration = &bridge->migration;

	migration->now_ns = worker->now_ns;
	if (migration->stage != RESTING)
		nt_wake_at(bridge->side->fabric, migration->now_ns + LOOK_NS);

	int progress = nt_channel_step(migration->channel);

	if (progress < 0 || speak(migration))
		return merge(progress, NT_BUSY);
	progress = hear_notes(bridge);
	if (progress < 0 || migration->out_bytes)
		return progress;
	if (is_source(migration))
		return merge(progress, nt_source_advance(bridge));
	return merge(progress,
		     grant_wish(bridge->side, migration) || nt_target_advance(bridge, worker));
}

void nt_migration_report(const struct migration *migration, struct nt_run *run)
{
	static const char *const names[PHASES] = {
		"migration_copy_us",	"migration_prepare_us", "migration_drain_us",
		"migration_objects_us", "migration_forward_us",
	};

	nt_run_metric(run, "migrations", (double)migration->moves);
	nt_run_metric(run, "migrations_aborted", (double)migration->aborts);
	if (!migration->moves)
		return;
	for (int phase = 0; phase < PHASES; phase++)
		nt_run_metric(run, names[phase], (double)migration->total_ns[phase] / NT_US);
	nt_run_metric(run, "migration_bytes", (double)migration->bytes);
	nt_run_metric(run, "longest_pause_us", (double)migration->longest_pause_ns / NT_US);
}

/* Removes an actor whose handler crashes or does not return (iPipe 3.4). */
#include <stdio.h>
#include <string.h>

#include "../fabric/posix/watch.h"
#include "side.h"

/* The workers go on emptying its mailbox, so that its senders are never held back. */
static void remove_actor(struct worker *worker, struct actor *actor)
{
	if (worker->in_hand)
		nt_message_discard(message_in(worker->in_hand));
	worker->in_hand = NULL;
	atomic_store(&actor->timer_ns, NT_NEVER);
	atomic_store(&actor->is_put_off, false);
	for (unsigned i = 0; i < actor->accel_count; i++)
		nt_accel_halt(actor->accels[i]);
	nt_memory_discard(actor->heap.memory, actor->heap.bytes);
	POST(actor->stats.object_bytes, 0);
	if (actor->def->ends_run && !actor->is_done)
		atomic_fetch_sub(&actor->side->run_enders, 1);
	nt_tickets_renew(actor);
}

int nt_watched_step(void *arg)
{
	struct worker *worker = arg;
	const struct side *side = worker->side;
	int verdict = 0;
	int progress = nt_watch_step(nt_actor_worker_step, worker,
				     side->tuning->watchdog_ms * NT_MS, &verdict);
	char why[80];

	if (!verdict)
		return progress;

	struct actor *actor = worker->held;

	if (verdict == SIGALRM)
		snprintf(why, sizeof(why), "did not return within %llu ms",
			 (unsigned long long)side->tuning->watchdog_ms);
	else
		snprintf(why, sizeof(why), "crashed with SIG%s", sigabbrev_np(verdict));
	/* The bridge's DMA queue, which it shares, may still hold its operations. */
	if (actor->def->vital || actor->claim != &actor->own_claim)
		return nt_fail(side->run->error, -EOWNERDEAD, "the actor %s %s", actor->def->name,
			       why);
	if (!atomic_exchange(&actor->is_removed, true))
		nt_run_announce(side->run, "the actor %s %s, and was removed", actor->def->name,
				why);
	remove_actor(worker, actor);
	return NT_BUSY;
}

/* The run queues of the FCFS group: one in hardware, or one for each worker (iPipe 3.2.6). */
#include <rte_ring.h>

#include "side.h"

#define RING_ENTRIES 8192
#define STOLEN_LINES 2 /* of another core's cache: the ring's head and its entry */

static int open_ring(struct side *side, struct rte_ring **out)
{
	*out = nt_run_alloc(side->run, NT_MEMORY_PLAIN,
			    (size_t)rte_ring_get_memsize_elem(sizeof(uint32_t), RING_ENTRIES));
	if (!*out)
		return -ENOMEM;
	return rte_ring_init(*out, "tickets", RING_ENTRIES,
			     side->worker_count > 1 ? 0 : RING_F_SP_ENQ | RING_F_SC_DEQ);
}

int nt_tickets_open(struct side *side)
{
	int err = open_ring(side, &side->urgent);

	if (!err)
		err = open_ring(side, &side->reminders);
	for (unsigned i = 0; !err && i < side->worker_count; i++)
		if (i && side->fabric->has_shared_queue)
			side->workers[i].tickets = side->workers[0].tickets;
		else
			err = open_ring(side, &side->workers[i].tickets);
	return err;
}

unsigned nt_actor_set_take(struct actor_set *set, unsigned id)
{
	for (unsigned word = id / 64; word < NT_COUNT(set->words); word++) {
		uint64_t bits = atomic_load(&set->words[word]);

		bits &= word == id / 64 ? ~0UL << id % 64 : ~0UL;
		if (bits) {
			atomic_fetch_and(&set->words[word], ~(bits & -bits));
			return 64 * word + (unsigned)__builtin_ctzl(bits);
		}
	}
	return ALL_ACTORS;
}

/* A turn for which the queue has no room loses its place, and nothing else. */
static void enqueue(struct rte_ring *ring, struct actor *actor, uint32_t ticket)
{
	if (rte_ring_enqueue_elem(ring, &ticket, sizeof(ticket))) {
		atomic_fetch_add(&actor->owed, !(ticket & IS_REMINDER));
		actor_set_add(&actor->side->put_off, actor->id);
	}
	nt_wake_pool(actor->side->fabric, POOL_FCFS);
}

static void call_bridge(struct actor *actor)
{
	actor_set_add(&actor->side->outgoing, actor->id);
	nt_wake_core(actor->side->fabric, GLANCE(actor->side->bridge->poller));
}

void nt_ticket_issue(struct worker *worker, struct actor *actor)
{
	struct side *side = worker->side;
	enum place place = atomic_load(&actor->place);

	if (place == AWAY)
		call_bridge(actor);
	else if (place == HERE && atomic_load(&actor->in_drr))
		nt_wake_pool(side->fabric, POOL_DRR);
	else if (place == HERE)
		enqueue(actor->drives ? side->urgent
				      : side->workers[worker->index % fcfs_cores(side)].tickets,
			actor, actor->id);
}

void nt_ticket_remind(struct actor *actor)
{
	enqueue(actor->drives ? actor->side->urgent : actor->side->reminders, actor,
		actor->id | IS_REMINDER);
}

void nt_tickets_renew(struct actor *actor)
{
	if (atomic_load(&actor->place) == AWAY) {
		call_bridge(actor);
	} else if (atomic_load(&actor->in_drr)) {
		nt_wake_workers(actor->side->fabric);
	} else {
		/* One more for its timer. */
		atomic_fetch_add(&actor->owed, (unsigned)mailbox_len(&actor->mailbox) + 1);
		nt_ticket_remind(actor);
	}
}

struct actor *nt_ticket_take(struct side *side, struct rte_ring *ring)
{
	uint32_t ticket;

	if (rte_ring_dequeue_elem(ring, &ticket, sizeof(ticket)))
		return NULL;

	struct actor *actor = &side->actors[ticket & ~IS_REMINDER];

	if (!(ticket & IS_REMINDER))
		atomic_fetch_add(&actor->owed, 1);
	return actor;
}

/* From the longest queue, which most likely has the oldest ticket. */
struct actor *nt_ticket_steal(struct worker *worker)
{
	struct side *side = worker->side;
	struct rte_ring *longest = worker->tickets;
	struct actor *actor = nt_ticket_take(side, side->reminders);

	if (actor)
		return actor;
	for (unsigned i = 0; !side->fabric->has_shared_queue && i < side->worker_count; i++)
		if (rte_ring_count(side->workers[i].tickets) > rte_ring_count(longest))
			longest = side->workers[i].tickets;
	actor = nt_ticket_take(side, longest);
	if (actor && longest != worker->tickets) {
		nt_touch(side->fabric, NT_MIB, STOLEN_LINES);
		worker->stats.steals++;
	}
	return actor;
}

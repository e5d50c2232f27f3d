/*
 * One node's actors and their workers. docs/scheduler.md describes the whole.
 *
 * Every message for an actor waits in that actor's mailbox on the sender's node, wherever the actor
 * is. So a move changes only who empties the mailbox: the workers here, or the bridge to the other
 * side. A worker holds an actor for one turn at a time, and the run queues carry only tickets for
 * turns. A ticket too many finds nothing to do, so whatever is in doubt gets another.
 */
#ifndef NICTUNE_ACTORS_SIDE_H
#define NICTUNE_ACTORS_SIDE_H

#include "../fabric/posix/watch.h"
#include "heap.h"
#include "mailbox.h"

#define MAX_ACCELS 4
#define MAX_LANES 16
#define ALL_ACTORS (NT_MAX_ACTORS + MAX_LANES + 2) /* with the couriers, manager and bridge */
#define TIMER_DUE 0
#define IS_REMINDER (1U << 31) /* in a ticket: for a turn that is owed already */
#define LONG_TURN_BRIEFS 40    /* a turn that takes so many times `brief_ns` stops streaks ... */
#define TIMED_TURNS 1024       /* ... for this many turns */
#define OWN_INSTRUCTIONS (NT_WORK_INSTRUCTIONS | NT_WORK_OF_RUNTIME)

/* For figures that one thread writes and others glance at. */
#define GLANCE(figure) atomic_load_explicit(&(figure), memory_order_relaxed)
#define POST(figure, value) atomic_store_explicit(&(figure), value, memory_order_relaxed)
#define RAISE(figure, amount) POST(figure, GLANCE(figure) + (amount))

/* Beside NT_POOL_DEVICES. */
#define POOL_FCFS 2U
#define POOL_DRR 4U

struct actor_set {
	atomic_ulong words[NT_ROUND_UP(ALL_ACTORS, 64) / 64];
};

static inline void actor_set_add(struct actor_set *set, unsigned id)
{
	atomic_fetch_or(&set->words[id / 64], 1UL << id % 64);
}

/* Takes out the first from `id` on, or returns ALL_ACTORS. */
unsigned nt_actor_set_take(struct actor_set *set, unsigned id);

/* Moving averages of a time and of its square. */
struct moments {
	_Atomic double mean_ns, square_ns2;
};

void nt_moments_fold(struct moments *moments, double mean_ns, double square_ns2, double weight);

/* The mean and three standard deviations (iPipe 3.2.3). */
double nt_moments_tail_ns(const struct moments *moments);

/* What a handler's `self` really is. A concurrent actor has one for each worker. */
struct context {
	struct nt_actor self;
	struct actor *actor;
	struct worker *worker;
	struct pool pool;
};

static inline struct context *context_of(const struct nt_actor *self)
{
	return (struct context *)self;
}

enum place {
	ABSENT, /* it is on a node to which no channel leads */
	HERE,
	AWAY, /* the bridge sends its messages on */
	HELD  /* it is moving, and its messages wait */
};

struct actor_stats {
	atomic_ulong served; /* on this side */
	struct moments cost, latency;
	_Atomic double request_bytes, rate_per_ns;
	double served_at_tick;
	uint64_t stuck_since_ns;    /* 0 unless it has put off a message, and served none since */
	_Atomic double soc_cost_ns; /* as of when it last left the soc, or 0 */
	atomic_ulong moves, object_bytes;
};

struct actor {
	struct mailbox mailbox;
	const struct nt_actor_def *def;
	struct side *side;
	unsigned id;
	struct context *contexts;
	struct heap heap;
	bool drives;   /* a device, so it is polled */
	bool is_brief; /* so it may take part in streaks */

	atomic_bool *claim, own_claim; /* who has set it may touch all that is not atomic */
	atomic_bool is_wanted;	       /* by a migration, so the workers leave it alone */
	atomic_uint owed;	       /* turns whose tickets have come up */
	atomic_uint running;	       /* turns of a concurrent one, which has no claim on them */
	_Atomic enum place place;
	atomic_bool in_drr, is_put_off, is_removed;
	atomic_ulong
		timer_ns; /* by the node's clock; NT_NEVER, or TIMER_DUE once it has a ticket */
	/* A worker's last look at the clock may be older than the actor's last turn, or its timer.
	 */
	uint64_t clock_ns, due_ns;
	uint64_t clock_offset_ns; /* of its own clock from the node's */
	_Atomic double drr_round; /* in which its deficit was last zero */

	/* Messages to itself wait here while older ones are on their way from its former side. */
	atomic_bool parks;
	struct envelope_list parked;

	atomic_uint poller; /* the worker that had its last turn */
	bool is_done, ran_timer;
	struct actor_port *port;
	struct nt_accel *accels[MAX_ACCELS];
	unsigned accel_count;

	struct actor_stats stats;
};

enum group {
	FCFS,
	DRR,
	GROUPS
};

/* Running sums, from which the manager makes its averages. */
struct worker_stats {
	atomic_ulong busy_ns[GROUPS];
	atomic_ulong requests; /* of the FCFS group, like the next two */
	_Atomic double latency_ns, latency_ns2;
	uint64_t messages, in_streaks, steals;
};

struct worker {
	struct side *side;
	unsigned index;
	struct rte_ring *tickets; /* the first worker's, where the node has a shared queue */
	atomic_bool is_busy;	  /* its last step found work */

	/* The turn that ended last, whose effects are still its own. */
	struct actor *held;
	struct envelope_list sent;
	bool holds_claim;
	struct envelope *in_hand; /* a concurrent actor's message */
	struct actor *again;	  /* is owed more turns */

	/* Where it is in its round of run queues and polls. */
	unsigned part, next_retry, queue_turns, next_poll;
	bool has_found_work, has_served_any;
	uint64_t now_ns, step_end_ns, queue_end_ns;

	unsigned timed_turns; /* before the next streak */
	double sampled_ns;    /* the latency of the last brief request that was timed */
	int err;	      /* from a call that cannot return it */
	struct worker_stats stats;
} __attribute__((aligned(128)));

enum policy {
	HYBRID,
	ONLY_FCFS,
	ONLY_DRR
};

struct side {
	struct worker workers[NT_MAX_CORES];
	unsigned worker_count;
	struct nt_run *run;
	struct nt_fabric *fabric;
	const struct nt_tuning *tuning;
	enum policy policy;
	uint64_t brief_ns; /* under which an actor's mean turn is brief; 0 without streaks */
	unsigned server, servers, lanes;

	/* The app's, then a courier for each lane, the manager and the bridge. */
	struct actor actors[ALL_ACTORS];
	unsigned app_actor_count, actor_count;
	struct actor *drivers[ALL_ACTORS], *manager, *bridge;
	unsigned driver_count;

	struct rte_ring *urgent;    /* tickets of drivers */
	struct rte_ring *reminders; /* of actors that were held when their turn came */
	struct actor_set put_off;   /* are owed turns, but were not ready */
	struct actor_set outgoing;
	atomic_uint drr_actors, drr_cores; /* the last workers are the DRR group */
	_Atomic double drr_round;
	atomic_ulong next_timer_ns;
	atomic_uint run_enders; /* with `ends_run` that are not done */
	bool is_finite, moves_actors;
};

static inline bool is_behind(const struct actor *actor)
{
	return mailbox_len(&actor->mailbox) >= NT_MAILBOX_LIMIT;
}

/* It needs no locked instruction, each of which costs as much as a brief handler. */
static inline bool has_lone_worker(const struct side *side)
{
	return side->worker_count == 1;
}

static inline bool try_claim(struct actor *actor)
{
	if (atomic_load(actor->claim))
		return false;
	if (!has_lone_worker(actor->side))
		return !atomic_exchange(actor->claim, true);
	POST(*actor->claim, true);
	return true;
}

static inline void drop_claim(struct actor *actor)
{
	if (has_lone_worker(actor->side))
		POST(*actor->claim, false);
	else
		atomic_store(actor->claim, false);
}

static inline unsigned fcfs_cores(const struct side *side)
{
	return side->worker_count - GLANCE(side->drr_cores);
}

/* The state of one of the runtime's own actors. */
static inline void *state_of(const struct actor *actor)
{
	return actor->heap.memory;
}

/* Folds one part of a step into the whole: an error outranks done, done busy, and busy idle. */
static inline int merge(int so_far, int part)
{
	return so_far < 0 ? so_far : part < 0 ? part : NT_MAX(so_far, part);
}

/* side.c: the index of the task's text among `choices`, 0 without one, or -EINVAL. */
int nt_run_choice(struct nt_run *run, const char *name, const char *const *choices);

bool nt_can_take_object(const struct actor *actor, size_t len);

/* The actor in whose mailbox such a message waits, or NULL if there can be none. */
static inline struct actor *receiver_of(struct side *side, unsigned server, unsigned to,
					uint32_t len)
{
	if (to >= side->app_actor_count || len > NT_MAX_MESSAGE_BYTES || server >= side->servers)
		return NULL;

	struct actor *actor =
		&side->actors[server == side->server ? to
						     : side->app_actor_count + to % side->lanes];

	return GLANCE(actor->place) == ABSENT ? NULL : actor;
}

/* The same for one that may be malformed. */
static inline struct actor *nt_message_route(struct side *side, const struct nt_message *message)
{
	struct actor *actor = receiver_of(side, message->to_server, message->to, message->len);

	if (message->from >= side->app_actor_count || message->from_server >= side->servers ||
	    message->kind >= CREDIT)
		return NULL;
	return actor && message->kind == OBJECT && !nt_can_take_object(actor, message->len) ? NULL
											    : actor;
}

/* message.c */
void nt_deliver(struct worker *worker, struct envelope_list *messages);
void nt_timer_set(struct actor *actor, uint64_t due_ns);
/* Gives a ticket to each actor whose timer is due. Returns as a step function does. */
int nt_timers_expire(struct worker *worker);

/* tickets.c */
int nt_tickets_open(struct side *side);
/* The actor has one more thing to do. */
void nt_ticket_issue(struct worker *worker, struct actor *actor);
/* It is owed turns that nobody is about to give it. */
void nt_ticket_remind(struct actor *actor);
/* Its place or group has changed, so the tickets that it had may be void. */
void nt_tickets_renew(struct actor *actor);
/* The actor whose turn it is, or NULL. The second looks in all the workers' queues. */
struct actor *nt_ticket_take(struct side *side, struct rte_ring *ring);
struct actor *nt_ticket_steal(struct worker *worker);

/*
 * turn.c. Each first ends the worker's last turn, and returns as a step function does: NT_IDLE if
 * another holds the actor.
 */
int nt_turn_owed(struct worker *worker, struct actor *actor);
int nt_turn_drr(struct worker *worker, struct actor *actor);
int nt_turn_poll(struct worker *worker, struct actor *actor);
void nt_turn_end(struct worker *worker);
void nt_release(struct actor *actor);

/* streak.c: up to `room` turns. It ends the last one too, and returns likewise. */
int nt_streak(struct worker *worker, unsigned room);

/* drr.c: gives a turn to the actor whose deficit is the first to be enough. */
int nt_drr_serve(struct worker *worker);

/* port.c */
int nt_actor_port_open(struct nt_run *run, struct actor *actor);
int nt_actor_port_receive(struct context *context);
int nt_actor_port_transmit(struct actor *actor);

/* object.c */
int nt_object_receive(struct nt_actor *self, const struct nt_message *message);

/* watchdog.c */
int nt_watched_step(void *worker);

static inline void nt_handler_begins(const struct actor *actor)
{
	nt_watch_set(actor->def->unhurried ? NT_WATCH_CRASHES : NT_WATCH_TIME_TOO);
}

static inline void nt_handler_ends(void)
{
	nt_watch_set(NT_WATCH_OFF);
}

int nt_actor_worker_step(void *worker);
int nt_telemetry_offer(struct side *side);

/* Adds the workers' and actors' figures to the run's metrics, and calls the actors' `report`. */
int nt_side_report(struct nt_run *run, void *side);

extern const struct nt_actor_def nt_courier_actor, nt_manager_actor, nt_bridge_actor;

#endif

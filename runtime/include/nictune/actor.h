/*
 * Actors: private state, and handlers that run to completion, one at a time for each actor.
 *
 * An app is a table of actors, the same on every node, and an actor's id is its index. Any worker
 * of its side may run it (docs/scheduler.md). Messages from one actor to another on the same server
 * arrive once and in order, also between host and soc, and also while either of them moves.
 *
 * Handlers never block. A negative errno from one fails the run, except as stated. An actor whose
 * handler crashes, or overruns `watchdog.timeout_ms`, is removed.
 */
#ifndef NICTUNE_ACTOR_H
#define NICTUNE_ACTOR_H

#include <nictune/port.h>
#include <nictune/run.h>

#define NT_MAX_ACTORS 256
#define NT_MAX_MESSAGE_BYTES (NT_MIB + NT_KIB)

/* Messages that wait for an actor, before its senders are refused. */
#define NT_MAILBOX_LIMIT 1024

struct nt_message {
	uint16_t to, from;
	uint32_t len;
	uint64_t tag; /* the sender's to choose, like `type` */
	uint8_t type;
	uint8_t from_server, to_server;
	uint8_t kind; /* the runtime's */
	uint32_t unused;
	uint8_t data[];
};

/* A memory object's id (nictune/object.h). 0 is none. */
typedef uint64_t nt_object;

struct nt_actor {
	void *state;	 /* `state_bytes`, zeroed at first */
	void *local;	 /* for `attach` to set; each side has its own */
	const void *arg; /* its definition's */
	struct nt_fabric *fabric;
	const struct nt_tuning *tuning;
	/*
	 * When the handler began, or in a streak (docs/scheduler.md) up to 15 turns before. It is
	 * the actor's own clock, which runs on when that moves.
	 */
	uint64_t now_ns;
	unsigned id;
	unsigned server, servers; /* which of how many, from 0 */
};

struct nt_actor_def {
	const char *name;
	enum nt_role side; /* where it starts */
	size_t state_bytes;
	size_t object_bytes; /* the bound of its region */
	const void *arg;

	/*
	 * All handlers are optional. First comes `attach`, on each side where it may ever run, and
	 * there for each worker if it is concurrent.
	 */
	int (*attach)(struct nt_actor *self, struct nt_run *run);
	/* Then once, where it starts. It may make objects and set the timer, but not send. */
	int (*init)(struct nt_actor *self, struct nt_run *run);
	/* -EAGAIN keeps the message, and those behind it, in the mailbox for a later try. */
	int (*on_message)(struct nt_actor *self, const struct nt_message *message);
	/* For nt_object_give(). The object is now this actor's, and the message has no data. */
	int (*on_object)(struct nt_actor *self, const struct nt_message *message, nt_object object);
	int (*on_timer)(struct nt_actor *self);
	/* After the run, where it then is, unless it is just changing sides. */
	int (*report)(struct nt_actor *self, struct nt_run *run);

	/*
	 * An actor with any of these three, or with an accelerator, drives a device. It never
	 * moves, and its messages go before those of other actors.
	 */
	/* The packet is freed afterwards, unless forwarded. -EAGAIN keeps it for a later try. */
	int (*on_packet)(struct nt_actor *self, const struct nt_packet *packet);
	/* Instead of that: returns how many from the front it has dealt with. */
	int (*on_burst)(struct nt_actor *self, const struct nt_packet *packets, unsigned count);
	/* Called again and again until it returns NT_DONE, and returns as a step function does. */
	int (*poll)(struct nt_actor *self);

	/* For packets: it has that queue of the port to this peer to itself. 0 queues means 1.
	 * Of the servers in one job, only the first gets any. */
	enum nt_role peer;
	unsigned queue, queues;

	/* It may move between soc and host. So its state and objects must hold no pointer. */
	bool movable;
	/*
	 * `on_message` may run on several cores at once, and in any order. It only reads its state,
	 * and has no objects, timer or device.
	 */
	bool concurrent;
	bool vital;	 /* the app cannot do without it, so its removal fails the run */
	bool unhurried;	 /* it waits for a disk, or the like, so the watchdog does not time it */
	bool ends_run;	 /* the run lasts until `poll` returns NT_DONE */
	unsigned worker; /* from 1: no other calls its `poll`. 0: any may. */
	uint8_t *memory; /* the runtime's own: where its state and objects lie, or NULL */
};

/*
 * Sets up this node's actors on its nt_run_threads() workers. `defs` must outlive the run.
 * docs/actors.md lists what else the task may say.
 */
int nt_actors_prepare(struct nt_run *run, const struct nt_actor_def *defs, unsigned count);

/*
 * Reserves a message to fill, and then to send or discard before the handler returns. NULL: its
 * receiver is behind or memory is short, so try again later. `to` must be on this node, or across
 * the channel, and `len` at most NT_MAX_MESSAGE_BYTES; otherwise the run fails.
 */
struct nt_message *nt_message_new(struct nt_actor *self, unsigned to, uint32_t len);

/* The same, for an actor of any server. To another, it may be lost, repeated or overtaken. */
struct nt_message *nt_message_new_to(struct nt_actor *self, unsigned server, unsigned to,
				     uint32_t len);

/* Cannot fail. The sender may have shortened `len`. It leaves when the handler has returned. */
void nt_message_send(struct nt_actor *self, struct nt_message *message);
void nt_message_discard(struct nt_message *message);

/*
 * Sends `data` back to where `request` came from, with its tag and type. 0 or -EAGAIN. A reply
 * enters a full mailbox, and passes other senders' messages that are put off, so that an actor
 * that waits to send more requests still gets the answers to its last.
 */
int nt_reply(struct nt_actor *self, const struct nt_message *request, const void *data,
	     uint32_t len);

/* Calls `on_timer` once, that long after `now_ns`. It replaces any earlier; NT_NEVER sets none. */
void nt_actor_set_timer(struct nt_actor *self, uint64_t delay_ns);

/* The actor's port, for its addresses, or NULL. Without one, the next two always fail. */
const struct nt_port *nt_actor_port(const struct nt_actor *self);

/* Queues a frame to fill before the next call. NULL: the port is behind, so try again later. */
uint8_t *nt_actor_frame(struct nt_actor *self, uint32_t len);

/* Queues one of the handler's own packets, without a copy. -EAGAIN: the port is behind. */
int nt_actor_forward(struct nt_actor *self, const struct nt_packet *packet);

/*
 * From `init`: an accelerator that is stepped after the actor's `poll`, which watches `op->busy`.
 * Take the operations' buffers first, so that they outlive it.
 */
int nt_actor_accel(struct nt_actor *self, struct nt_run *run, const struct nt_queue_conf *conf,
		   struct nt_accel **out);

#endif

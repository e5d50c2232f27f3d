/* Messages' memory, and the queues in which they wait. None of it takes a lock. */
#ifndef NICTUNE_ACTORS_MAILBOX_H
#define NICTUNE_ACTORS_MAILBOX_H

#include <nictune/actor.h>

#define SIZE_CLASSES 4
#define SHORT_MESSAGE_BYTES 208 /* the most of the first class */

/* A message's `kind`. */
enum kind {
	PLAIN,
	REPLY,
	OBJECT,
	CREDIT /* from one bridge to the other */
};

/* Many push onto it, and one takes all that it holds. */
typedef _Atomic(struct envelope *) envelope_stack;

/* Comes just before each message. */
struct envelope {
	struct envelope *next;
	envelope_stack *home;
	uint64_t arrived_ns;
};

static inline struct envelope *envelope_of(struct nt_message *message)
{
	return (struct envelope *)message - 1;
}

static inline struct nt_message *message_in(struct envelope *envelope)
{
	return (struct nt_message *)(envelope + 1);
}

/* For one thread. All zeros is an empty one. */
struct envelope_list {
	struct envelope *first, *last;
};

static inline void list_append(struct envelope_list *list, struct envelope *envelope)
{
	envelope->next = NULL;
	*(list->first ? &list->last->next : &list->first) = envelope;
	list->last = envelope;
}

/* NULL if it is empty. */
static inline struct envelope *list_take(struct envelope_list *list)
{
	struct envelope *first = list->first;

	if (first)
		list->first = first->next;
	return first;
}

/* Each sender has its own, or one could take all and leave its receiver unable to answer. */
struct pool {
	struct {
		uint8_t *fresh, *end;
		struct envelope *free;
		uint64_t reclaimed; /* in all, where the pool counts */
	} classes[SIZE_CLASSES];
	bool counts;
	bool is_alone; /* one thread takes and returns all its messages */
	envelope_stack returned[SIZE_CLASSES] __attribute__((aligned(64)));
};

/*
 * As nt_run_alloc(), at a place in its page that differs with `id`. Otherwise all actors' hottest
 * lines would share a few sets of the first cache.
 */
void *nt_alloc_staggered(struct nt_run *run, enum nt_memory_kind kind, size_t len, unsigned id);

int nt_pool_open(struct nt_run *run, struct pool *pool, unsigned id);
struct nt_message *nt_pool_search(struct pool *pool, uint32_t len);

/* NULL if none is left. */
static inline struct nt_message *nt_pool_take(struct pool *pool, uint32_t len)
{
	struct envelope *envelope = pool->classes[0].free;

	if (len > SHORT_MESSAGE_BYTES)
		return nt_pool_search(pool, len);
	if (!envelope && pool->is_alone) {
		envelope = atomic_load_explicit(&pool->returned[0], memory_order_relaxed);
		atomic_store_explicit(&pool->returned[0], NULL, memory_order_relaxed);
	}
	if (!envelope)
		return nt_pool_search(pool, len);
	pool->classes[0].free = envelope->next;
	return message_in(envelope);
}

/* As nt_message_discard(), where no other thread takes part. */
static inline void discard_alone(struct envelope *envelope)
{
	envelope->next = atomic_load_explicit(envelope->home, memory_order_relaxed);
	atomic_store_explicit(envelope->home, envelope, memory_order_relaxed);
}

/* A message's class, and how many of that a pool has. */
unsigned nt_size_class(uint32_t len);
unsigned nt_class_count(unsigned class);

/* For a pool that counts: brings `reclaimed` up to date. */
void nt_pool_reclaim(struct pool *pool, unsigned class);

/* Anyone may put, and whoever holds the actor may do the rest. */
struct mailbox {
	envelope_stack newest;
	/* Counted before it is put, so that `put` is never short of a message's place in the queue.
	 */
	atomic_ulong put;
	struct envelope_list oldest __attribute__((aligned(64)));
	atomic_ulong taken;
	unsigned replies; /* in `oldest` */
};

void nt_mailbox_put(struct mailbox *mailbox, struct envelope *envelope);

/* Brings all that was put into `oldest`. */
void nt_mailbox_gather(struct mailbox *mailbox);

/* As nt_mailbox_put(), where no other thread takes part. */
static inline void mailbox_put_alone(struct mailbox *mailbox, struct envelope *envelope)
{
	if (atomic_load_explicit(&mailbox->newest, memory_order_relaxed))
		nt_mailbox_gather(mailbox);
	atomic_store_explicit(&mailbox->put,
			      atomic_load_explicit(&mailbox->put, memory_order_relaxed) + 1,
			      memory_order_relaxed);
	mailbox->replies += message_in(envelope)->kind == REPLY;
	list_append(&mailbox->oldest, envelope);
}

/* Unless the first is a reply: brings forward one that is the first of another sender's. */
bool nt_mailbox_prefer_reply(struct mailbox *mailbox);

/* The first, or NULL. */
static inline struct envelope *mailbox_peek(struct mailbox *mailbox)
{
	if (!mailbox->oldest.first)
		nt_mailbox_gather(mailbox);
	return mailbox->oldest.first;
}

/* The one that a peek has shown. */
static inline struct envelope *mailbox_take(struct mailbox *mailbox)
{
	atomic_store_explicit(&mailbox->taken,
			      atomic_load_explicit(&mailbox->taken, memory_order_relaxed) + 1,
			      memory_order_release);
	mailbox->replies -= message_in(mailbox->oldest.first)->kind == REPLY;
	return list_take(&mailbox->oldest);
}

static inline uint64_t mailbox_len(const struct mailbox *mailbox)
{
	/* Pairs with the release in mailbox_take(), so that `put` is read second. */
	uint64_t taken = atomic_load_explicit(&mailbox->taken, memory_order_acquire);

	return atomic_load(&mailbox->put) - taken;
}

#endif

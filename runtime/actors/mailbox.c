#include "mailbox.h"

#define WAY_BYTES (4 * NT_KIB)
#define STAGGER_BYTES (21 * 64) /* an odd number of lines reaches every set */

static const struct {
	uint32_t max_len, count;
} classes[SIZE_CLASSES] = {
	{SHORT_MESSAGE_BYTES, 4096},
	{4 * NT_KIB, 1024},
	{64 * NT_KIB, 64},
	{NT_MAX_MESSAGE_BYTES, 4},
};

static size_t slot_bytes(unsigned class)
{
	return NT_ROUND_UP(
		sizeof(struct envelope) + sizeof(struct nt_message) + classes[class].max_len, 64);
}

void *nt_alloc_staggered(struct nt_run *run, enum nt_memory_kind kind, size_t len, unsigned id)
{
	size_t offset = id * STAGGER_BYTES % WAY_BYTES;
	uint8_t *memory = nt_run_alloc(run, kind, offset + len);

	return memory ? memory + offset : NULL;
}

int nt_pool_open(struct nt_run *run, struct pool *pool, unsigned id)
{
	size_t bytes = 0;

	for (unsigned i = 0; i < SIZE_CLASSES; i++)
		bytes += classes[i].count * slot_bytes(i);

	uint8_t *memory = nt_alloc_staggered(run, NT_MEMORY_SPARSE, bytes, id);

	for (unsigned i = 0; memory && i < SIZE_CLASSES; i++) {
		pool->classes[i].fresh = memory;
		pool->classes[i].end = memory += classes[i].count * slot_bytes(i);
	}
	return memory ? 0 : -ENOMEM;
}

static void push(envelope_stack *stack, struct envelope *envelope)
{
	envelope->next = atomic_load_explicit(stack, memory_order_relaxed);
	while (!atomic_compare_exchange_weak(stack, &envelope->next, envelope))
		continue;
}

static struct envelope *take_all(envelope_stack *stack)
{
	return atomic_load(stack) ? atomic_exchange(stack, NULL) : NULL;
}

unsigned nt_size_class(uint32_t len)
{
	unsigned i = 0;

	while (len > classes[i].max_len)
		i++;
	return i;
}

unsigned nt_class_count(unsigned class)
{
	return classes[class].count;
}

void nt_pool_reclaim(struct pool *pool, unsigned class)
{
	for (struct envelope *one = take_all(&pool->returned[class]), *next; one; one = next) {
		next = one->next;
		one->next = pool->classes[class].free;
		pool->classes[class].free = one;
		pool->classes[class].reclaimed++;
	}
}

/* What came back is used first: it is in the cache, and fresh memory costs nothing until used. */
struct nt_message *nt_pool_search(struct pool *pool, uint32_t len)
{
	unsigned i = nt_size_class(len);

	if (!pool->classes[i].free && pool->counts)
		nt_pool_reclaim(pool, i);
	else if (!pool->classes[i].free)
		pool->classes[i].free = take_all(&pool->returned[i]);

	struct envelope *envelope = pool->classes[i].free;

	if (envelope) {
		pool->classes[i].free = envelope->next;
	} else if (pool->classes[i].fresh < pool->classes[i].end) {
		envelope = (struct envelope *)pool->classes[i].fresh;
		envelope->home = &pool->returned[i];
		pool->classes[i].fresh += slot_bytes(i);
	}
	return envelope ? message_in(envelope) : NULL;
}

void nt_message_discard(struct nt_message *message)
{
	push(envelope_of(message)->home, envelope_of(message));
}

void nt_mailbox_put(struct mailbox *mailbox, struct envelope *envelope)
{
	atomic_fetch_add(&mailbox->put, 1);
	push(&mailbox->newest, envelope);
}

void nt_mailbox_gather(struct mailbox *mailbox)
{
	struct envelope *newest = take_all(&mailbox->newest), *reversed = NULL;
	struct envelope_list *list = &mailbox->oldest;

	if (!newest)
		return;
	for (struct envelope *one = newest, *older; one; one = older) {
		older = one->next;
		one->next = reversed;
		reversed = one;
		mailbox->replies += message_in(one)->kind == REPLY;
	}
	*(list->first ? &list->last->next : &list->first) = reversed;
	list->last = newest;
}

bool nt_mailbox_prefer_reply(struct mailbox *mailbox)
{
	struct envelope_list *list = &mailbox->oldest;

	nt_mailbox_gather(mailbox);
	if (!mailbox->replies || message_in(list->first)->kind == REPLY)
		return false;

	bool has_earlier[NT_MAX_ACTORS] = {0};

	for (struct envelope *before = list->first, *one; (one = before->next); before = one) {
		has_earlier[message_in(before)->from] = true;
		if (message_in(one)->kind != REPLY || has_earlier[message_in(one)->from])
			continue;
		before->next = one->next;
		list->last = list->last == one ? before : list->last;
		one->next = list->first;
		list->first = one;
		return true;
	}
	return false;
}

/* Messages: their memory, and sending them. */
#include <stdio.h>

#include <rte_mempool.h>
#include <rte_ring.h>

#include "side.h"

#define RING_ENTRIES 32768
#define MESSAGE_INSTRUCTIONS 100 /* to take, pass, dispatch and free one */

static const struct {
	uint32_t max_len, count, cache;
} classes[SIZE_CLASSES] = {
	{216, 4095, 128},
	{4 * NT_KIB, 1023, 32},
	{64 * NT_KIB, 63, 0},
	{NT_MAX_MESSAGE_BYTES, 4, 0},
};

static void release_pool(void *pool)
{
	rte_mempool_free(pool);
}

static struct rte_mempool *make_pool(const char *name, unsigned class, unsigned count)
{
	size_t bytes = sizeof(struct envelope) + sizeof(struct nt_message) + classes[class].max_len;

	return rte_mempool_create(name, count, (unsigned)bytes, classes[class].cache, 0, NULL, NULL,
				  NULL, NULL, SOCKET_ID_ANY, RTE_MEMPOOL_F_NO_IOVA_CONTIG);
}

int nt_pools_open(struct side *side, const char *name, unsigned senders, struct pools *pools)
{
	struct nt_run *run = side->run;
	int err = 0;

	for (unsigned i = 0; !err && i < SIZE_CLASSES; i++) {
		/* What idles in the workers' caches is nobody's share. */
		unsigned cached = 2 * classes[i].cache * side->worker_count;
		char unique[RTE_MEMPOOL_NAMESIZE];

		snprintf(unique, sizeof(unique), "%s.%s%u", nt_role_name(run->role), name, i);
		pools->shares[i] = NT_MAX(1, classes[i].count / senders);
		pools->classes[i] = make_pool(unique, i, pools->shares[i] * senders + cached);
		if (!pools->classes[i])
			return nt_fail(run->error, -ENOMEM,
				       "DPDK has too little memory for messages");
		err = nt_run_defer(run, release_pool, pools->classes[i]);
	}
	return err;
}

int nt_message_ring_open(struct nt_run *run, bool many_senders, struct rte_ring **out)
{
	*out = nt_run_alloc(run, NT_MEMORY_PLAIN, (size_t)rte_ring_get_memsize(RING_ENTRIES));
	if (!*out)
		return -ENOMEM;
	return rte_ring_init(*out, "messages", RING_ENTRIES,
			     RING_F_SC_DEQ | (many_senders ? 0 : RING_F_SP_ENQ));
}

struct nt_message *nt_pools_take(const struct pools *pools, uint32_t len, atomic_uint *counts)
{
	unsigned class = 0;
	void *memory;

	while (len > classes[class].max_len)
		class ++;

	atomic_uint *count = counts ? &counts[class] : NULL;

	if ((count && atomic_load_explicit(count, memory_order_relaxed) >= pools->shares[class]) ||
	    rte_mempool_get(pools->classes[class], &memory))
		return NULL;
	if (count)
		atomic_fetch_add_explicit(count, 1, memory_order_relaxed);

	struct envelope *envelope = memory;

	*envelope = (struct envelope){NULL, pools->classes[class], count};
	return (struct nt_message *)(envelope + 1);
}

void nt_message_free(struct nt_message *message)
{
	struct envelope *envelope = envelope_of(message);

	if (envelope->sender_count)
		atomic_fetch_sub_explicit(envelope->sender_count, 1, memory_order_relaxed);
	rte_mempool_put(envelope->pool, envelope);
}

static bool can_reach(const struct side *side, unsigned to)
{
	return to < side->actor_count &&
	       (side->actors[to].worker ||
		(side->bridge.channel && side->actors[to].def->side != NT_CLIENT));
}

struct nt_message *nt_message_new(struct nt_actor *self, unsigned to, uint32_t len)
{
	struct actor *actor = (struct actor *)self;
	struct side *side = actor->worker->side;

	if (!can_reach(side, to) || len > NT_MAX_MESSAGE_BYTES) {
		actor->worker->err =
			nt_fail(side->run->error, -EINVAL, "%s cannot send %u bytes to actor %u",
				actor->def->name, len, to);
		return NULL;
	}

	atomic_uint *counts = side->local_actor_count > 1 ? actor->messages_out : NULL;
	struct nt_message *message =
		is_behind(&side->actors[to]) ? NULL : nt_pools_take(&side->local, len, counts);

	if (message)
		*message =
			(struct nt_message){(uint16_t)to, (uint16_t)(actor - side->actors), len, 0};
	return message;
}

void nt_message_send(struct nt_actor *self, struct nt_message *message)
{
	struct side *side = ((struct actor *)self)->worker->side;
	struct worker *home = side->actors[message->to].worker;

	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, MESSAGE_INSTRUCTIONS);
	nt_work(self->fabric, NT_WORK_COPY, message->len);
	rte_ring_enqueue(home ? home->inbox : side->bridge.outbox, message);
	if (side->worker_count > 1)
		nt_wake_workers(self->fabric);
}

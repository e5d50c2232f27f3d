/*
 * All that one core of a tenant shares with the dispatcher. Each starts as zeros and is never
 * another tenant's, so no buffer can show what was in it before.
 *
 * The tenant may write anything here at any time. So the dispatcher keeps its own counters, reads
 * each length once, and works on copies.
 */
#ifndef NICTUNE_TENANT_ARENA_H
#define NICTUNE_TENANT_ARENA_H

#include <stdalign.h>
#include <string.h>

#include <nictune/tenant.h>

#define RING_SLOTS 256U
#define CALL_ROOM_BYTES NT_ACCEL_ROOM(NT_ACCEL_MAX_BYTES)

/* An odd number of cache lines, so that the starts of packets do not all compete for a few sets. */
struct slot {
	volatile uint32_t len;
	alignas(8) uint8_t data[NT_TENANT_PACKET_BYTES];
};

struct ring {
	alignas(128) atomic_uint written;
	alignas(128) atomic_uint read;
	alignas(128) struct slot slots[RING_SLOTS];
};

/* With NT_OP_NULL, the tenant has done it itself, and it only keeps its place in the order. */
struct job {
	volatile uint32_t code, len, produced;
	volatile int status;
	uint8_t input[NT_ACCEL_MAX_BYTES], output[CALL_ROOM_BYTES];
};

struct arena {
	struct ring from_wire, from_peer, to_peer, to_wire[NT_TENANT_CLASSES];
	alignas(128) atomic_uint submitted;
	alignas(128) atomic_uint finished;
	struct job jobs[NT_TENANT_CALLS];
};

/* A writer's or a reader's place. The other end sees it move only when it is published. */
struct ring_end {
	struct ring *ring;
	unsigned at, limit;
};

/* For the writer: looks again, and returns the slots that are free. */
static inline unsigned ring_room(struct ring_end *end)
{
	unsigned used = end->at - atomic_load_explicit(&end->ring->read, memory_order_acquire);

	end->limit = end->at + RING_SLOTS - NT_MIN(used, RING_SLOTS);
	return end->limit - end->at;
}

/* For the reader: looks again, and returns the packets that wait. */
static inline unsigned ring_count(struct ring_end *end)
{
	unsigned count = atomic_load_explicit(&end->ring->written, memory_order_acquire) - end->at;

	end->limit = end->at + NT_MIN(count, RING_SLOTS);
	return end->limit - end->at;
}

/* False if it is full. `len` must fit a slot. */
static inline bool ring_put(struct ring_end *end, const void *data, uint32_t len)
{
	if (end->at == end->limit && !ring_room(end))
		return false;

	struct slot *slot = &end->ring->slots[end->at++ % RING_SLOTS];

	slot->len = len;
	memcpy(slot->data, data, len);
	return true;
}

/* False if it is empty. The packet stays the first until `at` moves on. */
static inline bool ring_peek(struct ring_end *end, struct nt_packet *out)
{
	if (end->at == end->limit && !ring_count(end))
		return false;

	struct slot *slot = &end->ring->slots[end->at % RING_SLOTS];
	uint32_t len = slot->len;

	*out = (struct nt_packet){slot->data, NT_MIN(len, NT_TENANT_PACKET_BYTES), NULL};
	return true;
}

/* Returns whether that was news. The release pairs with the other end's acquire. */
static inline bool publish(atomic_uint *counter, unsigned value)
{
	if (atomic_load_explicit(counter, memory_order_relaxed) == value)
		return false;
	atomic_store_explicit(counter, value, memory_order_release);
	return true;
}

static inline bool ring_publish_written(struct ring_end *end)
{
	return publish(&end->ring->written, end->at);
}

static inline bool ring_publish_read(struct ring_end *end)
{
	return publish(&end->ring->read, end->at);
}

/* One side's ends of an arena's rings. */
struct arena_ends {
	struct arena *arena;
	struct ring_end from_wire, from_peer, to_peer, to_wire[NT_TENANT_CLASSES];
};

static inline void arena_attach(struct arena_ends *ends, struct arena *arena)
{
	*ends = (struct arena_ends){arena, .from_wire.ring = &arena->from_wire,
				    .from_peer.ring = &arena->from_peer,
				    .to_peer.ring = &arena->to_peer};
	for (unsigned i = 0; i < NT_TENANT_CLASSES; i++)
		ends->to_wire[i].ring = &arena->to_wire[i];
}

#endif

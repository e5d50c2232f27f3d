/*
 * Exact counts by key over a sliding window, in the memory objects of any actor.
 *
 * Time is cut into panes of a tenth of the window. The counts are those of the current pane and the
 * ten before it, so a tuple stays for the whole window and at most a tenth longer.
 */
#ifndef NICTUNE_ANALYTICS_WINDOW_H
#define NICTUNE_ANALYTICS_WINDOW_H

#include <nictune/object.h>

#include "tally.h"

#define ANALYTICS_WINDOW_PANES 10
#define ANALYTICS_MAX_KEYS (1U << 20)

/* For an actor's state: it holds no pointer. Entries are numbered from 1, and 0 is none. */
struct analytics_window {
	nt_object buckets, entries, panes;
	uint64_t pane_ns, pane, seed;
	uint32_t capacity, keys;
	uint32_t used, first_free; /* no entry past `used` holds a key */
};

/* What a window for that many keys needs of its actor's `object_bytes`. */
size_t analytics_window_bytes(uint32_t capacity);

/* 0, -EINVAL or -ENOMEM. Whoever knows `seed` can choose keys that are slow to find. */
int analytics_window_open(struct nt_actor *self, struct analytics_window *window, uint32_t capacity,
			  uint64_t window_ns, uint64_t seed);

/* Moves on to the actor's `now_ns`, and returns whether any count fell. Call it before the rest. */
bool analytics_window_slide(struct nt_actor *self, struct analytics_window *window);

/* `count` is above 0. -ENOSPC: the key is new and the window is full, so nothing has changed. */
int analytics_window_add(struct nt_actor *self, struct analytics_window *window,
			 const struct analytics_key *key, uint64_t count);

/* Writes the first `most` keys, at least 1, in the order of their rank. Returns how many. */
unsigned analytics_window_top(struct nt_actor *self, const struct analytics_window *window,
			      struct analytics_tally *top, unsigned most);

#endif

/* A chained hash table of sums, and for each pane an array of what it has added to them. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "window.h"

#define KEPT_PANES (ANALYTICS_WINDOW_PANES + 1)
#define OBJECT_OVERHEAD_BYTES 64

#define ADD_INSTRUCTIONS 45
#define VISIT_INSTRUCTIONS 10 /* to compare an entry, or to expire its count */
#define SHIFT_INSTRUCTIONS 18

struct entry {
	struct analytics_tally tally; /* a free one has the count 0 */
	uint32_t bucket, next;
};

size_t analytics_window_bytes(uint32_t capacity)
{
	return capacity *
		       (sizeof(uint32_t) + sizeof(struct entry) + KEPT_PANES * sizeof(uint64_t)) +
	       3 * OBJECT_OVERHEAD_BYTES;
}

int analytics_window_open(struct nt_actor *self, struct analytics_window *window, uint32_t capacity,
			  uint64_t window_ns, uint64_t seed)
{
	if (!capacity || capacity > ANALYTICS_MAX_KEYS || !window_ns)
		return -EINVAL;
	*window = (struct analytics_window){
		.pane_ns = (window_ns - 1) / ANALYTICS_WINDOW_PANES + 1,
		.seed = seed,
		.capacity = capacity,
	};
	window->buckets = nt_object_new(self, capacity * sizeof(uint32_t));
	window->entries = nt_object_new(self, capacity * sizeof(struct entry));
	window->panes = nt_object_new(self, sizeof(uint64_t) * KEPT_PANES * capacity);
	return window->buckets && window->entries && window->panes ? 0 : -ENOMEM;
}

static uint32_t *change_bucket(struct nt_actor *self, const struct analytics_window *window,
			       uint32_t bucket)
{
	return nt_object_write(self, window->buckets, bucket * sizeof(uint32_t), sizeof(uint32_t));
}

/* The current pane's counts, for that many entries from `number` on. */
static uint64_t *change_pane(struct nt_actor *self, const struct analytics_window *window,
			     uint32_t number, uint32_t count)
{
	size_t index = window->pane % KEPT_PANES * window->capacity + number - 1;

	return nt_object_write(self, window->panes, index * sizeof(uint64_t),
			       count * sizeof(uint64_t));
}

/* Actors take turns on all cores, so even the used part of a window seldom stays in a cache. */
static void touch(struct nt_actor *self, const struct analytics_window *window, unsigned loads)
{
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, (uint64_t)loads * VISIT_INSTRUCTIONS);
	nt_touch(self->fabric, analytics_window_bytes(window->capacity), loads);
}

/* A pass over the entries in order reads memory about as fast as a copy does. */
static void scan(struct nt_actor *self, const struct analytics_window *window)
{
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, (uint64_t)window->used * VISIT_INSTRUCTIONS);
	nt_work(self->fabric, NT_WORK_COPY, window->used * sizeof(struct entry));
}

static void forget(struct nt_actor *self, struct analytics_window *window, struct entry *entries,
		   uint32_t number)
{
	struct entry *entry = &entries[number - 1];
	uint32_t *link = change_bucket(self, window, entry->bucket);
	unsigned loads = 1;

	for (; *link != number; loads++)
		link = &entries[*link - 1].next;
	*link = entry->next;
	entry->next = window->first_free;
	window->first_free = number;
	window->keys--;
	touch(self, window, loads);
}

/* The current pane takes the place of the oldest. */
static bool expire(struct nt_actor *self, struct analytics_window *window)
{
	struct entry *entries =
		nt_object_write(self, window->entries, 0, window->used * sizeof(*entries));
	uint64_t *counts = change_pane(self, window, 1, window->used);
	bool has_changed = false;

	scan(self, window);
	for (uint32_t i = 0; i < window->used; i++) {
		if (!counts[i])
			continue;
		entries[i].tally.count -= counts[i];
		counts[i] = 0;
		has_changed = true;
		if (!entries[i].tally.count)
			forget(self, window, entries, i + 1);
	}
	if (!window->keys)
		window->used = window->first_free = 0;
	return has_changed;
}

bool analytics_window_slide(struct nt_actor *self, struct analytics_window *window)
{
	uint64_t pane = NT_MAX(window->pane, self->now_ns / window->pane_ns);
	bool has_changed = false;

	/* However long it has been, no key outlasts KEPT_PANES rounds. */
	while (window->pane < pane && window->keys) {
		window->pane++;
		has_changed |= expire(self, window);
	}
	window->pane = pane;
	return has_changed;
}

static struct entry *change_entry(struct nt_actor *self, const struct analytics_window *window,
				  uint32_t number)
{
	return nt_object_write(self, window->entries, (number - 1) * sizeof(struct entry),
			       sizeof(struct entry));
}

static uint32_t find(struct nt_actor *self, const struct analytics_window *window,
		     const struct analytics_key *key, uint32_t bucket)
{
	const struct entry *entries = nt_object_read(self, window->entries);
	uint32_t number = ((const uint32_t *)nt_object_read(self, window->buckets))[bucket];
	unsigned loads = 2;

	for (; number && memcmp(&entries[number - 1].tally.key, key, sizeof(*key)) != 0; loads++)
		number = entries[number - 1].next;
	touch(self, window, loads);
	return number;
}

static uint32_t insert(struct nt_actor *self, struct analytics_window *window,
		       const struct analytics_key *key, uint32_t bucket)
{
	uint32_t number = window->first_free ? window->first_free : ++window->used;
	uint32_t *first = change_bucket(self, window, bucket);
	struct entry *entry = change_entry(self, window, number);

	if (window->first_free)
		window->first_free = entry->next;
	*entry = (struct entry){{*key, 0}, bucket, *first};
	*first = number;
	window->keys++;
	return number;
}

int analytics_window_add(struct nt_actor *self, struct analytics_window *window,
			 const struct analytics_key *key, uint64_t count)
{
	uint64_t hash = (uint32_t)XXH3_64bits_withSeed(key, sizeof(*key), window->seed);
	uint32_t bucket = (uint32_t)(hash * window->capacity >> 32);
	uint32_t number = find(self, window, key, bucket);

	nt_work(self->fabric, NT_WORK_HASH, sizeof(*key));
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, ADD_INSTRUCTIONS);
	if (!number && window->keys == window->capacity)
		return -ENOSPC;
	if (!number)
		number = insert(self, window, key, bucket);
	change_entry(self, window, number)->tally.count += count;
	*change_pane(self, window, number, 1) += count;
	return 0;
}

unsigned analytics_window_top(struct nt_actor *self, const struct analytics_window *window,
			      struct analytics_tally *top, unsigned most)
{
	const struct entry *entries = nt_object_read(self, window->entries);
	unsigned len = 0;
	uint64_t shifts = 0;

	for (uint32_t i = 0; i < window->used; i++) {
		const struct analytics_tally *tally = &entries[i].tally;

		if (!tally->count || (len == most && !analytics_outranks(tally, &top[most - 1])))
			continue;

		unsigned place = len < most ? len++ : most - 1;

		for (; place && analytics_outranks(tally, &top[place - 1]); place--, shifts++)
			top[place] = top[place - 1];
		top[place] = *tally;
	}
	scan(self, window);
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, (shifts + len) * SHIFT_INSTRUCTIONS);
	return len;
}

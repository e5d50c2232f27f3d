/* Wing and Gong's search, with Lowe's memory of the states met. It shares no code with the app. */
#include <stdlib.h>
#include <string.h>

#include <nictune/rng.h>

#include "history.h"

#define MAX_STATES (1U << 16)
#define PLACES (2 * MAX_STATES)

struct state {
	uint64_t done[HISTORY_MAX_EVENTS / 64];
	int64_t values[HISTORY_KEYS];
};

struct search {
	const struct history *history;
	unsigned state_count, open_count;
	uint32_t places[PLACES]; /* a hash table of indexes, from 1 */
	uint32_t open[MAX_STATES];
	struct state states[MAX_STATES];
};

/* False if it is a condition that does not hold. */
static bool take_step(const struct step *step, int64_t *value)
{
	int64_t number = *value == MISSING ? 0 : *value;

	if (step->verb == PUT || step->verb == ADD)
		*value = step->number + (step->verb == ADD ? number : 0);
	if (step->verb == DELETE)
		*value = MISSING;
	return step->verb == IF_AT_LEAST ? number >= step->number
					 : step->verb != IF_MISSING || *value == MISSING;
}

/* Whether its client would have seen what it did see, had it run now. */
static bool run(const struct event *event, struct state *state)
{
	struct state after = *state;

	for (unsigned i = 0; i < event->step_count; i++) {
		const struct step *step = &event->steps[i];
		bool has_result =
			event->outcome == COMMITTED && (step->verb == GET || step->verb == ADD);

		if (!take_step(step, &after.values[step->key]))
			return event->outcome == REFUSED && event->false_step == i;
		if (has_result && step->result != after.values[step->key])
			return false;
	}
	*state = after;
	return event->outcome != REFUSED;
}

static void reach(struct search *search, const struct state *state)
{
	uint64_t words[sizeof(*state) / sizeof(uint64_t)], hash = 0;

	memcpy(words, state, sizeof(words));
	for (size_t i = 0; i < NT_COUNT(words); i++)
		hash = nt_rng_next(&(struct nt_rng){hash ^ words[i]});
	for (; search->places[hash % PLACES]; hash++)
		if (memcmp(&search->states[search->places[hash % PLACES] - 1], state,
			   sizeof(*state)) == 0)
			return;
	if (search->state_count == MAX_STATES)
		return;
	search->open[search->open_count++] = search->state_count;
	search->states[search->state_count++] = *state;
	search->places[hash % PLACES] = search->state_count;
}

static bool is_done(const struct state *state, unsigned index)
{
	return state->done[index / 64] >> index % 64 & 1;
}

static struct state with_done(struct state state, unsigned index)
{
	state.done[index / 64] |= UINT64_C(1) << index % 64;
	return state;
}

/* Returns true if nothing is left that must have happened. */
static bool expand(struct search *search, const struct state *state)
{
	const struct event *events = search->history->events, *soonest = NULL;
	unsigned count = search->history->count;

	for (unsigned i = 0; i < count; i++)
		if (!is_done(state, i) && (!soonest || events[i].end < soonest->end))
			soonest = &events[i];
	if (!soonest)
		return true;
	for (unsigned i = count; i-- > 0;) {
		if (is_done(state, i) || events[i].start > soonest->end)
			continue;

		struct state next = with_done(*state, i);

		if (&events[i] == soonest && soonest->outcome == UNKNOWN)
			reach(search, &next);
		if (run(&events[i], &next))
			reach(search, &next);
	}
	return false;
}

enum finding history_check(const struct history *history)
{
	struct search *search = calloc(1, sizeof(*search));
	struct state first = {0};
	bool is_explained = false;

	if (!search)
		return TOO_HARD;
	search->history = history;
	for (unsigned key = 0; key < HISTORY_KEYS; key++)
		first.values[key] = MISSING;
	reach(search, &first);
	while (!is_explained && search->open_count)
		is_explained = expand(search, &search->states[search->open[--search->open_count]]);

	bool gave_up = search->state_count == MAX_STATES;

	free(search);
	return is_explained ? SERIALIZABLE : gave_up ? TOO_HARD : NOT_SERIALIZABLE;
}

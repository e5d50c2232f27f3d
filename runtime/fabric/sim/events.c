/* The events to come, in a heap of four children, which is shallower than one of two. */
#include <stdlib.h>

#include "sim.h"

#define CHILDREN 4
#define FIRST_ROOM 1024

static inline bool is_before(const struct sim_event *one, const struct sim_event *other)
{
	/* As one number, so that no branch has to guess. */
	return ((unsigned __int128)one->time_ps << 64 | one->order) <
	       ((unsigned __int128)other->time_ps << 64 | other->order);
}

static bool grow(struct nt_sim *sim)
{
	size_t room = NT_MAX(FIRST_ROOM, 2 * sim->heap_room);
	struct sim_event *heap = realloc(sim->heap, room * sizeof(*heap));

	sim->out_of_memory |= !heap;
	if (heap) {
		sim->heap = heap;
		sim->heap_room = room;
	}
	return heap;
}

void sim_schedule(struct nt_sim *sim, uint64_t time_ps, sim_event_fn happen, void *object,
		  uint64_t arg)
{
	const struct sim_event event = {NT_MAX(time_ps, sim->now_ps), sim->scheduled++, happen,
					object, arg};

	if (sim->heap_count == sim->heap_room && !grow(sim))
		return;

	size_t at = sim->heap_count++;

	for (; at > 0 && is_before(&event, &sim->heap[(at - 1) / CHILDREN]);
	     at = (at - 1) / CHILDREN)
		sim->heap[at] = sim->heap[(at - 1) / CHILDREN];
	sim->heap[at] = event;
}

static struct sim_event take_first(struct nt_sim *sim)
{
	struct sim_event *heap = sim->heap, first = heap[0], last = heap[--sim->heap_count];
	size_t at = 0;

	for (size_t child; (child = CHILDREN * at + 1) < sim->heap_count; at = child) {
		size_t end = NT_MIN(child + CHILDREN, sim->heap_count);

		for (size_t other = child + 1; other < end; other++)
			child = is_before(&heap[other], &heap[child]) ? other : child;
		if (!is_before(&heap[child], &last))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return first;
}

void sim_run_until(struct nt_sim *sim, uint64_t time_ps)
{
	sim->worker_ended = false;
	while (sim->heap_count && sim->heap[0].time_ps <= time_ps) {
		struct sim_event event = take_first(sim);

		sim->now_ps = event.time_ps;
		sim->happened++;
		event.happen(event.object, event.arg);
		if (sim->worker_ended)
			return;
	}
	sim->now_ps = NT_MAX(sim->now_ps, time_ps);
}

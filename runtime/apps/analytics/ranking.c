#include "ranking.h"

#define OBJECT_OVERHEAD_BYTES 64
#define LIST_INSTRUCTIONS 4
#define COMPARE_INSTRUCTIONS 16 /* with its share of the swaps */

typedef const struct analytics_tally *candidate;

struct range {
	unsigned first, end;
};

static size_t bytes_of(size_t tallies)
{
	return tallies * sizeof(struct analytics_tally);
}

size_t analytics_ranking_bytes(unsigned sources, unsigned top)
{
	return bytes_of((sources + 1) * top) + OBJECT_OVERHEAD_BYTES;
}

int analytics_ranking_open(struct nt_actor *self, struct analytics_ranking *ranking,
			   unsigned sources, unsigned top)
{
	if (sources > ANALYTICS_MAX_SOURCES || !top || top > ANALYTICS_MAX_TOP)
		return -EINVAL;
	*ranking = (struct analytics_ranking){
		.tallies = nt_object_new(self, bytes_of((sources + 1) * top)),
		.sources = sources,
		.top = top,
	};
	return ranking->tallies ? 0 : -ENOMEM;
}

int analytics_ranking_replace(struct nt_actor *self, struct analytics_ranking *ranking,
			      unsigned source, const struct analytics_tally *tallies, unsigned len)
{
	if (source >= ranking->sources || len > ranking->top)
		return -EINVAL;
	ranking->source_lens[source] = len;
	if (len)
		memcpy(nt_object_write(self, ranking->tallies,
				       bytes_of((source + 1) * ranking->top), bytes_of(len)),
		       tallies, bytes_of(len));
	nt_work(self->fabric, NT_WORK_COPY, bytes_of(len));
	return 0;
}

static void swap(candidate *one, candidate *other)
{
	candidate kept = *one;

	*one = *other;
	*other = kept;
}

/* Returns where the pivot ends up. */
static unsigned partition(candidate *all, struct range range)
{
	unsigned last = range.end - 1, place = range.first;

	swap(&all[(range.first + last) / 2], &all[last]);
	for (unsigned i = range.first; i < last; i++)
		if (analytics_outranks(all[i], all[last]))
			swap(&all[i], &all[place++]);
	swap(&all[place], &all[last]);
	return place;
}

/* Leaves alone what lies behind the first `top`. Returns the number of comparisons. */
static uint64_t quicksort(candidate *all, unsigned len, unsigned top)
{
	/* They do not overlap, and each starts before `top`. */
	struct range unsorted[ANALYTICS_MAX_TOP] = {{0, len}};
	uint64_t comparisons = 0;

	for (unsigned ranges = len > 1; ranges;) {
		struct range range = unsorted[--ranges];
		unsigned pivot = partition(all, range);

		comparisons += range.end - range.first - 1;
		if (pivot + 1 < top && pivot + 2 < range.end)
			unsorted[ranges++] = (struct range){pivot + 1, range.end};
		if (range.first + 1 < pivot)
			unsorted[ranges++] = (struct range){range.first, pivot};
	}
	return comparisons;
}

void analytics_ranking_sort(struct nt_actor *self, struct analytics_ranking *ranking)
{
	struct analytics_tally *tallies =
		nt_object_write(self, ranking->tallies, 0, bytes_of(ranking->top));
	candidate all[ANALYTICS_MAX_SOURCES * ANALYTICS_MAX_TOP];
	unsigned len = 0;

	for (unsigned source = 0; source < ranking->sources; source++)
		for (unsigned i = 0; i < ranking->source_lens[source]; i++)
			all[len++] = &tallies[(source + 1) * ranking->top + i];

	uint64_t comparisons = quicksort(all, len, ranking->top);

	ranking->len = NT_MIN(len, ranking->top);
	for (unsigned i = 0; i < ranking->len; i++)
		tallies[i] = *all[i];
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS,
		(uint64_t)len * LIST_INSTRUCTIONS + comparisons * COMPARE_INSTRUCTIONS);
	nt_work(self->fabric, NT_WORK_COPY, bytes_of(len + ranking->len));
}

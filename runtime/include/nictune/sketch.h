/* A count-min sketch. All zeros is an empty one. */
#ifndef NICTUNE_SKETCH_H
#define NICTUNE_SKETCH_H

#include <nictune/base.h>

#define NT_SKETCH_ROWS 4
#define NT_SKETCH_WIDTH 65536
#define NT_SKETCH_INSTRUCTIONS (25 + 8 * NT_SKETCH_ROWS) /* of a count, for nt_work() */

struct nt_sketch {
	uint32_t counters[NT_SKETCH_ROWS][NT_SKETCH_WIDTH];
};

/* Counts the item with that hash, and returns no less than how often it has been counted. */
static inline uint32_t nt_sketch_count(struct nt_sketch *sketch, uint64_t hash)
{
	uint32_t least = UINT32_MAX;

	for (int row = 0; row < NT_SKETCH_ROWS; row++, hash /= NT_SKETCH_WIDTH) {
		uint32_t count = ++sketch->counters[row][hash % NT_SKETCH_WIDTH];

		least = NT_MIN(least, count);
	}
	return least;
}

#endif

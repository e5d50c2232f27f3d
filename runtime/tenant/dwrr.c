#include "dwrr.h"

/* A queue of small packets must hold more than its quantum, or it would forfeit part of each. */
#define LARGEST_QUANTUM_BYTES 1024

void nt_dwrr_init(struct dwrr *dwrr, const unsigned *weights, unsigned count)
{
	unsigned heaviest = 1;

	*dwrr = (struct dwrr){.count = count};
	for (unsigned i = 0; i < count; i++)
		heaviest = NT_MAX(heaviest, weights[i]);
	for (unsigned i = 0; i < count; i++)
		dwrr->quanta_bytes[i] = (int)(weights[i] * (LARGEST_QUANTUM_BYTES / heaviest));
}

unsigned nt_dwrr_next(struct dwrr *dwrr, unsigned backlogged)
{
	int *deficits = dwrr->deficits_bytes;

	/* One that has run empty keeps its debt, but saves nothing up. */
	if (!(backlogged >> dwrr->turn & 1))
		deficits[dwrr->turn] = NT_MIN(deficits[dwrr->turn], 0);
	while (deficits[dwrr->turn] <= 0) {
		unsigned later = backlogged & ~1U << dwrr->turn;

		dwrr->turn = (unsigned)__builtin_ctz(later ? later : backlogged);
		deficits[dwrr->turn] += dwrr->quanta_bytes[dwrr->turn];
	}
	return dwrr->turn;
}

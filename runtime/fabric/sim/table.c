#include <stdlib.h>

#include "sim.h"

uint64_t sim_table_add(struct sim_table *table, void *entry)
{
	if (table->count == table->room) {
		size_t room = NT_MAX(64, 2 * table->room);
		void **entries = realloc(table->entries, room * sizeof(*entries));

		if (!entries)
			return 0;
		table->entries = entries;
		table->room = room;
	}
	table->entries[table->count++] = entry;
	table->live++;
	return table->first + table->count;
}

void *sim_table_get(const struct sim_table *table, uint64_t number)
{
	uint64_t index = number - 1 - table->first;

	return index < table->count ? table->entries[index] : NULL;
}

/* It empties between runs, which keeps it short. */
void sim_table_remove(struct sim_table *table, uint64_t number)
{
	if (!sim_table_get(table, number))
		return;
	table->entries[number - 1 - table->first] = NULL;
	if (--table->live == 0) {
		table->first += table->count;
		table->count = 0;
	}
}

void sim_table_free(struct sim_table *table)
{
	free(table->entries);
}

/* A node's last cache, which its cores share: sets of lines, of which the least recently used goes.
 */
#include <stdlib.h>
#include <string.h>

#include "sim.h"

static int last_level(const struct sim_side *side)
{
	int level = SIM_CACHE_LEVELS - 1;

	while (level > 0 && side->cache_bytes[level] == 0)
		level--;
	return level;
}

/* A set lists its lines from the most recent, each as its number plus one. */
static bool use_line(uint64_t *set, size_t ways, uint64_t line)
{
	size_t way = 0;

	while (way < ways - 1 && set[way] != line + 1)
		way++;

	bool is_hit = set[way] == line + 1;

	memmove(set + 1, set, way * sizeof(*set));
	set[0] = line + 1;
	return is_hit;
}

void sim_touch_at(struct nt_fabric *fabric, uint64_t address, size_t len)
{
	struct sim_node *node = sim_node_of(fabric);
	const struct sim_side *side = node->side;
	int level = last_level(side);
	size_t ways = (size_t)side->cache_ways, line_bytes = (size_t)side->cache_line_bytes;
	size_t sets = NT_MAX((size_t)side->cache_bytes[level] / line_bytes / ways, 1);
	double total_ns = 0;

	if (!node->cache && !(node->cache = calloc(sets * ways, sizeof(*node->cache)))) {
		node->sim->out_of_memory = true;
		return;
	}
	for (uint64_t line = address / line_bytes; line * line_bytes < address + len; line++)
		total_ns += use_line(node->cache + line % sets * ways, ways, line)
				    ? side->cache_ns[level]
				    : side->memory_ns;
	sim_spend(node, ps_of_ns(total_ns));
}

void sim_cache_clear(struct sim_node *node)
{
	free(node->cache);
	node->cache = NULL;
}

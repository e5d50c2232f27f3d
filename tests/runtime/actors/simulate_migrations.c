/* simulate_migrations CARD_JSON FIRST_SEED COUNT: forced moves under load, on a simulated card. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../cluster.h"
#include "gossip.h"

static json_t *task_for(uint64_t seed)
{
	static const char *const schedulers[] = {"hybrid", "hybrid", "fcfs", "drr"};
	struct nt_rng rng = {seed};
	int draws[6];

	for (size_t i = 0; i < NT_COUNT(draws); i++)
		draws[i] = (int)nt_rng_below(&rng, 4);
	return json_pack("{s:i, s:i, s:i, s:i, s:s, s:s, s:i, s:i, s:i, s:{s:i, s:i}}", "brief_ns",
			 seed % 5 ? 1000000 : 0, "large_one_in", seed % 4 ? 200 : 2, "soc_threads",
			 1 + draws[0], "host_threads", 1 + draws[1], "scheduler",
			 schedulers[draws[2]], "migration", draws[3] ? "live" : "stop-and-copy",
			 "move_every_us", 1, "tick_us", 100 << 2 * draws[4], "burst",
			 2 << (draws[4] * 2 + seed % 3), "settings",
			 "chunk_bytes.soc-host.dma_write", 256 << 3 * draws[5],
			 "scheduler.tail_thresh_us", 1);
}

static void simulate(uint64_t seed)
{
	uint64_t timers[GOSSIPS];

	memset(&gossip, 0, sizeof(gossip));
	cluster_begin(seed, 1, task_for(seed), gossip_prepare);
	cluster_advance(10 * NT_MS);
	gossip.falls_silent = true;
	for (unsigned id = 0; id < GOSSIPS; id++)
		timers[id] = gossip.timers[id];
	for (unsigned id = 0, waited_ms = 0; id < GOSSIPS; waited_ms++) {
		while (id < GOSSIPS && gossip.heard == gossip.sent &&
		       gossip.timers[id] > timers[id])
			id++;
		if (waited_ms == 500)
			cluster_fail("%lu of %lu messages came, or a timer is lost", gossip.heard,
				     gossip.sent);
		cluster_advance(NT_MS);
	}
	if (gossip.heard != gossip.sent)
		cluster_fail("a message came twice");
	cluster_end();
}

int main(int argc, char **argv)
{
	unsigned long long messages = 0;

	if (argc != 4)
		return 2;
	cluster_open(argv[1]);
	for (uint64_t n = 0; n < strtoull(argv[3], NULL, 10); n++) {
		simulate(strtoull(argv[2], NULL, 10) + n);
		messages += gossip.heard;
	}
	printf("{\"migrations\": %u, \"messages\": %llu}\n", cluster.counts.migrations, messages);
	cluster_close();
	return 0;
}

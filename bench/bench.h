/* The C sides of `nictune bench` (docs/performance.md). Each is a lone node's prepare function. */
#ifndef NICTUNE_BENCH_H
#define NICTUNE_BENCH_H

#include <nictune/port.h>
#include <nictune/run.h>

int bench_replay(struct nt_run *run);
int bench_echo(struct nt_run *run);
int bench_bare_acl(struct nt_run *run);
int bench_channel(struct nt_run *run);
int bench_ring(struct nt_run *run);
int bench_actors(struct nt_run *run);
int bench_engine(struct nt_run *run);

/*
 * Counts over the task's `window_us`, after a quarter of that, and reports `mops`. It times no
 * single request as nictune/load.h does, because the peers do not either.
 */
struct stopwatch {
	struct nt_fabric *fabric;
	uint64_t window_ns, began_ns, opened_ns, closed_ns;
	uint64_t count, count_at_opening, count_at_look;
};

int stopwatch_open(struct stopwatch *self, struct nt_run *run);

/* Returns NT_DONE when the window is over, and else whether there was anything to count. */
int stopwatch_add(struct stopwatch *self, uint64_t count);

/* For a loop without actors: the replay has fewer under way than a port holds, so none is refused.
 */
static inline void send_all(struct nt_port *port, const struct nt_packet *packets, unsigned count)
{
	unsigned sent = count ? port->send(port, packets, count) : 0;

	port->free(port, packets + sent, count - sent);
}

#endif

/* Builds a node's side of an app. */
#include "side.h"

static bool spans_channel(const struct nt_actor_def *defs, unsigned count)
{
	bool present[NT_ROLES] = {0};

	for (unsigned i = 0; i < count; i++)
		present[defs[i].side] = true;
	return present[NT_HOST] && present[NT_SOC];
}

/* Deals this side's actors out to at most `threads` workers, in the table's order. */
static void place_actors(struct side *side, const struct nt_actor_def *defs, unsigned threads)
{
	unsigned placed = 0;

	for (unsigned id = 0; id < side->actor_count; id++) {
		struct actor *actor = &side->actors[id];

		actor->def = &defs[id];
		if (defs[id].side != side->run->role)
			continue;
		actor->worker = &side->workers[placed++ % threads];
		actor->worker->side = side;

		struct actor **last = &actor->worker->actors;

		while (*last)
			last = &(*last)->next;
		*last = actor;
	}
	side->local_actor_count = placed;
	side->worker_count = NT_MIN(placed, threads);
}

static int open_messaging(struct side *side)
{
	bool many_senders = side->worker_count > 1;
	int err = nt_pools_open(side, "local", side->local_actor_count, &side->local);

	if (!err)
		err = nt_pools_open(side, "inbound", 1, &side->inbound);
	if (!err)
		err = nt_message_ring_open(side->run, many_senders, &side->bridge.outbox);
	for (unsigned i = 0; !err && i < side->worker_count; i++)
		err = nt_message_ring_open(side->run, many_senders, &side->workers[i].inbox);
	return err;
}

static void release_backlog(void *arg)
{
	struct actor *actor = arg;

	actor->port->free(actor->port, actor->tx, actor->tx_count);
}

static int open_port(struct nt_run *run, struct actor *actor)
{
	int err = nt_run_port(run, actor->def->peer, 0, 1, &actor->port);

	if (err)
		return err;
	actor->tx = nt_run_alloc(run, NT_MEMORY_PLAIN, TX_BACKLOG * sizeof(*actor->tx));
	return actor->tx ? nt_run_defer(run, release_backlog, actor) : -ENOMEM;
}

static int init_actor(struct nt_run *run, struct actor *actor)
{
	void *state = nt_run_alloc(run, NT_MEMORY_PLAIN, actor->def->state_bytes);
	int err = !state ? -ENOMEM : actor->def->on_packet ? open_port(run, actor) : 0;

	actor->self = (struct nt_actor){state, run->fabric, &run->tuning, nt_now_ns(run->fabric)};
	return err || !actor->def->init ? err : actor->def->init(&actor->self, run);
}

int nt_actor_accel(struct nt_actor *self, struct nt_run *run, const struct nt_queue_conf *conf,
		   struct nt_accel **out)
{
	struct worker *worker = ((struct actor *)self)->worker;
	struct side *side = worker->side;

	/* The channel holds the DMA device, so the actors beside it share its queue. */
	if (nt_opcode_is_dma(conf->code) && worker == side->workers && side->bridge.dma) {
		*out = side->bridge.dma;
		return 0;
	}
	if (worker->accel_count == MAX_ACCELS)
		return nt_fail(run->error, -ENOSPC, "a worker has at most %d accelerators",
			       MAX_ACCELS);

	int err = nt_run_accel(run, conf, out);

	if (!err)
		worker->accels[worker->accel_count++] = *out;
	return err;
}

/* The shared DMA queue is older than the actors' buffers, and must stop before they are freed. */
static void halt_shared_dma(void *dma)
{
	nt_accel_halt(dma);
}

static int report(struct nt_run *run, void *arg)
{
	struct side *side = arg;
	int err = 0;

	for (struct worker *worker = side->workers; worker < side->workers + side->worker_count;
	     worker++) {
		nt_run_metric(run, "messages", (double)worker->messages);
		nt_run_metric(run, "rx_packets", (double)worker->rx_packets);
		nt_run_metric(run, "rx_bursts", (double)worker->rx_bursts);
		for (struct actor *actor = worker->actors; !err && actor; actor = actor->next)
			err = actor->def->report ? actor->def->report(&actor->self, run) : 0;
	}
	return err;
}

static int add_worker(struct nt_run *run, struct worker *worker)
{
	for (const struct actor *actor = worker->actors; actor; actor = actor->next)
		worker->run_enders += actor->def->ends_run;
	return nt_run_worker(run, nt_actor_worker_step, worker, worker->run_enders > 0);
}

int nt_actors_prepare(struct nt_run *run, const struct nt_actor_def *defs, unsigned count)
{
	if (count > NT_MAX_ACTORS)
		return nt_fail(run->error, -EINVAL, "an app has at most %d actors", NT_MAX_ACTORS);

	struct side *side = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*side));

	if (!side)
		return -ENOMEM;
	side->run = run;
	side->actor_count = count;
	place_actors(side, defs, nt_run_threads(run));
	if (!side->worker_count)
		return 0;

	int err = open_messaging(side);

	if (!err && run->role != NT_CLIENT && spans_channel(defs, count))
		err = nt_run_channel(run, 0, &side->bridge.channel, &side->bridge.dma);
	for (unsigned id = 0; !err && id < count; id++)
		if (side->actors[id].worker)
			err = init_actor(run, &side->actors[id]);
	if (!err && side->bridge.dma)
		err = nt_run_defer(run, halt_shared_dma, side->bridge.dma);
	for (unsigned i = 0; !err && i < side->worker_count; i++)
		err = add_worker(run, &side->workers[i]);
	return err ? err : nt_run_on_finish(run, report, side);
}

#include "replica.h"

#define PACKET_INSTRUCTIONS 40 /* to take it from a ring, call the handlers and pass it on */
#define ENOUGH_CALLS 16

_Static_assert(ENOUGH_CALLS + REPLICA_BURST <= REPLICA_CALLS, "a burst finds free calls");

static int open_ring(struct nt_run *run, struct rte_ring **out)
{
	*out = nt_run_alloc(run, NT_MEMORY_SPARSE, (size_t)rte_ring_get_memsize(POOL_PARCELS + 1));
	return *out ? rte_ring_init(*out, "parcels", POOL_PARCELS + 1,
				    RING_F_SP_ENQ | RING_F_SC_DEQ)
		    : -ENOMEM;
}

static int open_rings(struct pool_replica *replica, struct nt_run *run)
{
	struct pool_hop place = replica->place;
	int err = open_ring(run, &replica->output);

	for (unsigned from = 0; !err && from < INPUTS; from++)
		if (from >= FROM_AFAR || (place.stage && place.core != POOL_SPARE &&
					  replica->app->replicas[from][place.stage - 1]))
			err = open_ring(run, &replica->inputs[from]);
	for (unsigned from = 0; from <= FROM_AFAR; from++)
		if (replica->inputs[from])
			replica->sources[replica->source_count++] = replica->inputs[from];
	return err;
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	struct pool_replica *replica = (struct pool_replica *)self->arg;
	const struct nt_stage *stage = replica->stage;
	struct nt_queue_conf conf = {.code = stage->engine};
	int err = open_rings(replica, run);

	replica->actor = self;
	replica->shelves = nt_run_alloc(run, NT_MEMORY_SPARSE, POOL_LANES * sizeof(struct shelf));
	if (err || !replica->shelves || replica->place.core == POOL_SPARE)
		return replica->shelves ? err : -ENOMEM;
	if (stage->init)
		err = stage->init(&replica->self, run, &conf);
	if (!err && stage->on_result)
		err = calls_open(replica, run, &conf);
	explicit_bzero(&conf, sizeof(conf));
	return err;
}

bool replica_admits(struct pool_replica *replica, struct pool_parcel *parcel)
{
	struct shelf *shelf = &replica->shelves[parcel->label.lane];
	struct pool_label *label = &parcel->label;
	bool is_errand = label->kind != POOL_DATA;

	if (label->epoch < shelf->epoch || (is_errand && label->serial < shelf->errand_serial)) {
		replica->fenced++;
		label->hop = label->hops - 1;
		parcel->body.len = 0;
		return false;
	}
	shelf->epoch = label->epoch;
	if (is_errand)
		shelf->errand_serial = label->serial;
	return true;
}

static unsigned handle(struct pool_replica *replica, struct nt_parcel *parcel)
{
	const struct nt_stage *stage = replica->stage;
	uint64_t extra_ns = replica->app->extra_ns[replica->place.stage];
	unsigned verdict = stage->filter ? stage->filter(&replica->self, parcel) : NT_PASS;

	nt_work(replica->self.fabric, NT_WORK_INSTRUCTIONS, PACKET_INSTRUCTIONS);
	if (extra_ns)
		nt_spin_ns(replica->self.fabric, extra_ns);
	if (!verdict && stage->transform)
		stage->transform(&replica->self, parcel);
	if (!verdict && stage->extract)
		verdict = replica_serve_flow(replica, parcel);
	if (!verdict && stage->on_socket)
		replica_serve_socket(replica, parcel);
	return verdict;
}

static void serve_packet(struct pool_replica *replica, struct pool_parcel *parcel)
{
	bool is_admitted = replica_admits(replica, parcel);
	bool may_call = is_admitted && replica->stage->on_result;

	replica->parcel = parcel;
	if (may_call)
		calls_begin(replica);
	if (is_admitted)
		parcel->label.verdict = as_verdict(handle(replica, &parcel->body));
	replica_seal(replica, parcel);
	if (may_call)
		calls_end(replica);
	else
		pool_queue_add(&replica->done, parcel);
}

static void serve_errand(struct pool_replica *replica, struct pool_parcel *parcel)
{
	replica_run_errand(replica, parcel);
	replica_seal(replica, parcel);
	pool_queue_add(&replica->done, parcel);
}

/* Each input in turn, and at most one burst. While an engine has enough to do, a batch gathers. */
static unsigned serve_packets(struct pool_replica *replica)
{
	unsigned room = replica->called - replica->finished < ENOUGH_CALLS ? REPLICA_BURST : 0;
	struct pool_parcel *burst[REPLICA_BURST];
	unsigned count = 0;

	for (unsigned i = 0; i < replica->source_count && count < room; i++) {
		if (++replica->next_source == replica->source_count)
			replica->next_source = 0;
		count += rte_ring_sc_dequeue_burst(replica->sources[replica->next_source],
						   (void **)burst + count, room - count, NULL);
	}
	for (unsigned i = 0; i < count; i++)
		(burst[i]->label.kind == POOL_DATA ? serve_packet : serve_errand)(replica,
										  burst[i]);
	return count;
}

static bool run_errands(struct pool_replica *replica)
{
	struct pool_parcel *burst[REPLICA_BURST];
	unsigned count = rte_ring_sc_dequeue_burst(replica->inputs[ERRANDS], (void **)burst,
						   REPLICA_BURST, NULL);

	for (unsigned i = 0; i < count; i++)
		serve_errand(replica, burst[i]);
	return count;
}

static struct pool_replica *next_here(const struct pool_replica *replica,
				      const struct pool_label *label)
{
	const struct pool_hop *hop = &label->route[label->hop];

	if (label->kind != POOL_DATA || label->hop == label->hops ||
	    hop->card != replica->place.card || hop->core == POOL_SPARE ||
	    hop->stage != replica->place.stage + 1)
		return NULL;
	return replica->app->replicas[hop->core][hop->stage];
}

static bool is_in_bounds(const struct pool_replica *replica, const struct pool_parcel *parcel)
{
	const char *const *names = replica->app->pipeline.verdicts;
	unsigned verdict = parcel->label.verdict, remark = parcel->body.remark;

	return parcel->body.len <= NT_PARCEL_BYTES && verdict < NT_MAX_VERDICTS && names[verdict] &&
	       remark < NT_MAX_VERDICTS && names[remark];
}

static int pass_on(struct pool_replica *replica)
{
	int progress = NT_IDLE;

	for (struct pool_parcel *parcel; (parcel = pool_queue_take(&replica->done));) {
		struct pool_label *label = &parcel->label;

		if (!is_in_bounds(replica, parcel))
			return nt_fail(
				&replica->self.fabric->error, -EINVAL,
				"the stage %s gave a verdict without a name, or over %d bytes",
				replica->stage->name, NT_PARCEL_BYTES);
		label->hop = label->verdict ? label->hops : label->hop + 1;
		parcel->body.len = label->verdict ? 0 : parcel->body.len;

		struct pool_replica *next = next_here(replica, label);

		rte_ring_sp_enqueue(next ? next->inputs[replica->place.core] : replica->output,
				    parcel);
		nt_wake_core(replica->self.fabric, next ? replica_worker(next) : 0);
		progress = NT_BUSY;
	}
	return progress;
}

static int poll_inputs(struct nt_actor *self)
{
	struct pool_replica *replica = (struct pool_replica *)self->arg;
	uint64_t began_ns = nt_now_ns(self->fabric);
	int progress = pass_on(replica);
	unsigned finished = calls_finish(replica), served = serve_packets(replica);
	/* Here and not after the poll, so that the stage's cost includes it. */
	int stepped = served && replica->accel ? nt_accel_step(replica->accel) : NT_IDLE;
	int err = NT_MIN(NT_MIN(progress, stepped), replica->err);

	if (err < 0)
		return err;
	if (progress || finished || served)
		pool_meter_add(&replica->meter, served, nt_now_ns(self->fabric) - began_ns);
	return run_errands(replica) || progress || finished || served;
}

const struct nt_actor_def pool_replica_actor = {
	.side = NT_SOC,
	.init = init,
	.poll = poll_inputs,
	.vital = true,
};

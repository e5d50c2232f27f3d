/* A card's traffic orchestrator: it alone owns parcels, and carries them to and from the replicas.
 */
#include <stdio.h>
#include <string.h>

#include "peek.h"
#include "replica.h"

#define ROUTE_INSTRUCTIONS 30

/* Returns whether it has done with the parcel. */
static bool intercept(struct pool_app *app, struct pool_parcel *parcel)
{
	struct pool_label *label = &parcel->label;

	if (label->kind == POOL_OFFER && app->peeks) {
		tie_hear(&app->peeks->ties, parcel);
		return true;
	}
	bool is_answer = label->hop == 1 && label->route[1].card == app->wire.self &&
			 !(label->flags & POOL_AGAIN);

	/* An answer for an earlier life has that one's serial and time. */
	if (label->kind == POOL_OFFER || (label->hops && (label->hops != 2 || label->hop == 2)) ||
	    (is_answer && parcel->body.meta[1] != app->wire.life)) {
		pool_stock_return(&app->wire.stock, parcel);
		return true;
	}
	app->fetches.asked += !label->hops;
	if (label->flags & POOL_AGAIN)
		label->flags = label->hop = label->hops = 0;
	if (is_answer)
		peeks_learn(app, parcel);
	return false;
}

static int route(struct pool_app *app, struct pool_parcel *parcel)
{
	const struct pool_label *label = &parcel->label;
	struct wire *wire = &app->wire;

	nt_work(wire->fabric, NT_WORK_INSTRUCTIONS, ROUTE_INSTRUCTIONS);
	if ((label->kind == POOL_QUESTION || label->kind == POOL_OFFER) && intercept(app, parcel))
		return 0;
	if (label->hop == label->hops || label->route[label->hop].card != wire->self) {
		wire_put(wire,
			 label->hop < label->hops ? label->route[label->hop].card : app->cards,
			 parcel);
		return 0;
	}

	const struct pool_hop *hop = &label->route[label->hop];
	struct pool_replica *replica = app->replicas[hop->core][hop->stage];

	if (!replica || (label->kind == POOL_DATA && hop->core == POOL_SPARE))
		return nt_fail(&wire->fabric->error, -EINVAL,
			       "this card has no replica of stage %u on core %u", hop->stage + 1,
			       hop->core);
	/* A question keeps behind the packets before it, unless those may be waiting for questions.
	 */
	bool waits = label->kind == POOL_DATA ||
		     (label->kind == POOL_QUESTION && !replica->stage->on_result);

	rte_ring_sp_enqueue(replica->inputs[waits ? FROM_AFAR : ERRANDS], parcel);
	nt_wake_core(wire->fabric, replica_worker(replica));
	return 0;
}

static void collect(struct pool_app *app, struct pool_queue *parcels)
{
	for (unsigned i = 0; i < app->replica_count; i++) {
		struct pool_parcel *burst[REPLICA_BURST];
		unsigned count = rte_ring_sc_dequeue_burst(app->listed[i]->output, (void **)burst,
							   REPLICA_BURST, NULL);

		for (unsigned k = 0; k < count; k++)
			pool_queue_add(parcels, burst[k]);
	}
}

static int carry(struct pool_app *app, uint64_t now_ns)
{
	struct pool_queue parcels = {0};
	uint64_t began_ns = nt_now_ns(app->wire.fabric);
	int progress = wire_poll(&app->wire, now_ns, &parcels), err = NT_MIN(progress, 0);
	unsigned arrived = 0;

	for (const struct pool_parcel *one = parcels.first; one; one = one->next)
		arrived++;
	collect(app, &parcels);
	peeks_poll(app, &parcels);
	progress |= parcels.first != NULL;
	for (struct pool_parcel *parcel; !err && (parcel = pool_queue_take(&parcels));)
		err = route(app, parcel);
	wire_flush(&app->wire);
	if (progress)
		pool_meter_add(&app->meter, arrived, nt_now_ns(app->wire.fabric) - began_ns);
	return err ? err : progress;
}

static int poll_card(struct nt_actor *self)
{
	struct pool_app *app = (struct pool_app *)self->arg;
	uint64_t *began_ns = self->state;

	if (!*began_ns)
		*began_ns = self->now_ns;
	if (self->now_ns - *began_ns >= app->cut_ns && self->now_ns - *began_ns < app->heal_ns) {
		nt_wake_at(self->fabric, *began_ns + app->heal_ns);
		return NT_IDLE;
	}

	int err = app->door ? pool_steward_step(app, self->now_ns) : 0;

	return err < 0 ? err : carry(app, self->now_ns);
}

/* Without a parcel, the question times out. */
static int on_question(struct nt_actor *self, const struct nt_message *message)
{
	struct pool_app *app = (struct pool_app *)self->arg;
	const struct question *question = (const struct question *)message->data;
	struct pool_parcel *parcel = pool_stock_take(&app->wire.stock);
	struct pool_queue ready = {0};

	if (!parcel)
		return 0;
	pool_parcel_clear(parcel);
	parcel->label = (struct pool_label){.serial = question->serial,
					    .lane = question->lane,
					    .kind = POOL_QUESTION,
					    .route = {{.stage = question->stage}, question->asker}};
	parcel->body.time_ns = question->time_ns;
	parcel->body.meta[0] = self->now_ns; /* from when its answer's view lasts */
	parcel->body.meta[1] = app->wire.life;
	parcel->body.len = sizeof(question->key);
	memcpy(parcel->body.data, &question->key, sizeof(question->key));
	peek(app, parcel, self->now_ns, &ready);

	int err = ready.first ? route(app, parcel) : 0;

	wire_flush(&app->wire);
	return err;
}

static void report_meter(struct nt_run *run, const char *owner, const struct pool_meter *meter)
{
	char name[96];

	snprintf(name, sizeof(name), "%s_packets", owner);
	nt_run_metric(run, name, (double)meter->parcels);
	snprintf(name, sizeof(name), "%s_busy_us", owner);
	nt_run_metric(run, name, (double)meter->busy_ns / NT_US);
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	const struct pool_app *app = self->arg;

	report_meter(run, "orchestrator", &app->meter);
	nt_run_metric(run, "resent", (double)app->wire.resent);
	nt_run_metric(run, "direct_fetches", (double)app->fetches.direct);
	nt_run_metric(run, "one_sided_fetches", (double)app->fetches.one_sided);
	nt_run_metric(run, "asked_fetches", (double)app->fetches.asked);
	for (unsigned i = 0; i < app->replica_count; i++) {
		const struct pool_replica *replica = app->listed[i];

		report_meter(run, replica->stage->name, &replica->meter);
		nt_run_metric(run, "fenced", (double)replica->fenced);
	}
	return 0;
}

const struct nt_actor_def pool_orchestrator_actor = {
	.name = "orchestrator",
	.side = NT_SOC,
	.state_bytes = sizeof(uint64_t),
	.on_message = on_question,
	.poll = poll_card,
	.report = report,
	.vital = true,
	.unhurried = true,
	.worker = 1,
};

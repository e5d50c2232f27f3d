#include <string.h>

#include "../actors/heap.h"
#include "peek.h"
#include "replica.h"

#define LOOK_INSTRUCTIONS 150
#define SPARED_PARCELS 512 /* reads of cards that are gone must not take them all */

/* A question's data while its search lasts. */
struct reading {
	struct nt_key key;
	struct search search;
	struct nt_op op;
	uint8_t copy[SEARCH_BYTES] __attribute__((aligned(8)));
};

_Static_assert(sizeof(struct reading) <= NT_PARCEL_BYTES, "a parcel holds its own search");

static struct lead *lead_for(struct pool_app *app, const struct pool_label *label)
{
	return &app->peeks->leads[label->route[0].stage][label->lane];
}

static void make_answer(struct pool_app *app, struct pool_parcel *parcel,
			const struct table_slot *slot, unsigned card)
{
	parcel->label.hop = 1;
	parcel->label.hops = 2;
	pool_answer(app, parcel, slot, (struct table_view){0});
	*(card == app->wire.self ? &app->fetches.direct : &app->fetches.one_sided) += 1;
}

/* False: it needs the next window. */
static bool look(struct pool_app *app, struct pool_parcel *parcel, unsigned card)
{
	struct reading *reading = (struct reading *)parcel->body.data;
	struct lead *lead = lead_for(app, &parcel->label);
	const struct table_slot *slot = NULL;
	enum search_end end = reading->op.status
				      ? SEARCH_UNSURE
				      : search_look(&reading->search, reading->copy, &slot);

	nt_work(app->wire.fabric, NT_WORK_INSTRUCTIONS, LOOK_INSTRUCTIONS);
	if (end == SEARCH_UNSURE && lead->view.showing == reading->search.view.showing)
		lead->until_ns = 0;
	if (end == SEARCH_FOUND || end == SEARCH_ABSENT)
		make_answer(app, parcel, end == SEARCH_FOUND ? slot : NULL, card);
	return end != SEARCH_GOES_ON;
}

static void read_here(struct pool_app *app, struct pool_parcel *parcel)
{
	const struct nt_region *region = &app->peeks->ties.region;
	struct reading *reading = (struct reading *)parcel->body.data;

	if (!search_is_sound(&reading->search, region->len))
		return;
	do {
		struct search_window window = search_next(&reading->search);

		memcpy(reading->copy, region->base + window.offset, window.len);
	} while (!look(app, parcel, app->wire.self));
}

static bool read_afar(struct pool_peeks *peeks, struct pool_parcel *parcel, unsigned card)
{
	struct reading *reading = (struct reading *)parcel->body.data;
	const struct tie *tie = &peeks->ties.to[card];

	if (!search_is_sound(&reading->search, tie->region.len))
		return false;

	struct search_window window = search_next(&reading->search);

	reading->op = (struct nt_op){NT_OP_READ,
				     window.len,
				     .dst = reading->copy,
				     .region = &tie->region,
				     .offset = window.offset,
				     .user = parcel};
	if (nt_queue_enqueue(&tie->conn->requests, &reading->op))
		return false;
	tie->conn->requests.submit(&tie->conn->requests);
	pool_queue_add(&peeks->reading[card], parcel);
	return true;
}

/* Returns whether the parcel is now with a connection. */
static bool begin(struct pool_app *app, struct pool_parcel *parcel, uint64_t now_ns)
{
	const struct table_shape *shape = &app->shapes[parcel->label.route[0].stage];
	struct reading *reading = (struct reading *)parcel->body.data;
	const struct lead *lead = lead_for(app, &parcel->label);

	if (now_ns >= lead->until_ns)
		return false;
	reading->op.status = 0;
	reading->search = (struct search){
		shape,	     lead->view, parcel->body.time_ns, 0, table_hash(shape, &reading->key),
		reading->key};
	if (lead->card == app->wire.self) {
		read_here(app, parcel);
		return false;
	}
	if (app->wire.stock.left < SPARED_PARCELS || !tie_reach(&app->peeks->ties, lead->card) ||
	    !read_afar(app->peeks, parcel, lead->card))
		return false;
	if (!(app->peeks->with_reads >> lead->card & 1))
		app->peeks->answered_ns[lead->card] = app->wire.polled_ns;
	app->peeks->with_reads |= 1U << lead->card;
	return true;
}

void peek(struct pool_app *app, struct pool_parcel *question, uint64_t now_ns,
	  struct pool_queue *out)
{
	if (!app->peeks || !begin(app, question, now_ns))
		pool_queue_add(out, question);
}

/* A device takes seconds to give up, and by then the askers would have timed out. */
static const char *trouble_with(const struct pool_app *app, unsigned card)
{
	const struct tie *tie = &app->peeks->ties.to[card];

	if (tie->broken.set)
		return tie->broken.text;
	if (tie->life != app->wire.peers[card].life)
		return "it has started again";
	return app->wire.polled_ns - app->peeks->answered_ns[card] > app->wire.silence_ns / 2
		       ? "a read got no answer; does the network carry RDMA?"
		       : NULL;
}

static void poll_reads(struct pool_app *app, unsigned card, struct pool_queue *out)
{
	struct pool_peeks *peeks = app->peeks;
	struct tie *tie = &peeks->ties.to[card];
	struct nt_op *done[REPLICA_BURST];
	unsigned count = tie->conn->requests.poll(&tie->conn->requests, done, REPLICA_BURST);

	if (count && !done[0]->status) {
		peeks->answered_ns[card] = app->wire.polled_ns;
		tie->failures = 0;
	}
	for (unsigned i = 0; i < count; i++) {
		struct pool_parcel *parcel = done[i]->user;

		pool_queue_take(&peeks->reading[card]);
		if (look(app, parcel, card) || !read_afar(peeks, parcel, card))
			pool_queue_add(out, parcel);
	}
	if (!trouble_with(app, card))
		return;
	tie_fail(&peeks->ties, card, trouble_with(app, card));
	while (peeks->reading[card].first)
		pool_queue_add(out, pool_queue_take(&peeks->reading[card]));
}

void peeks_poll(struct pool_app *app, struct pool_queue *out)
{
	for (uint32_t left = app->peeks ? app->peeks->with_reads : 0; left; left &= left - 1) {
		unsigned card = (unsigned)__builtin_ctz(left);

		poll_reads(app, card, out);
		if (!app->peeks->reading[card].first)
			app->peeks->with_reads &= ~(1U << card);
	}
}

void peeks_learn(struct pool_app *app, const struct pool_parcel *answer)
{
	const struct table_view *view = &((const struct pool_answer *)answer->body.data)->view;
	const struct pool_hop *owner = &answer->label.route[0];

	if (app->peeks && answer->body.len >= sizeof(*view) && view->showing &&
	    app->shapes[owner->stage].seal_bytes && owner->card < app->cards)
		*lead_for(app, &answer->label) = (struct lead){
			*view, answer->body.meta[0] + app->wire.silence_ns / 2, owner->card};
}

static size_t shared_bytes(const struct nt_actor_def *def)
{
	const struct pool_replica *replica = def->arg;
	struct heap heap = {0};

	if (replica->stage->is_shared && replica->place.core != POOL_SPARE)
		nt_heap_size(&heap, def->state_bytes, def->object_bytes);
	return heap.bytes;
}

int peeks_open(struct pool_app *app, struct nt_run *run, struct nt_actor_def *defs, unsigned count)
{
	size_t bytes = HEAP_PAGE_BYTES; /* a card without such a replica still reads */
	bool is_wanted = false;

	for (unsigned stage = 0; stage < app->stage_count; stage++)
		is_wanted |= app->pipeline.stages[stage].is_shared;
	if (!is_wanted)
		return 0;
	if (!(app->peeks = nt_run_alloc(run, NT_MEMORY_SPARSE, sizeof(*app->peeks))))
		return -ENOMEM;
	for (unsigned i = 0; i < count; i++)
		bytes += shared_bytes(&defs[i]);
	app->peeks->ties.wire = &app->wire;
	app->peeks->ties.app = app->number;

	int err = ties_open(&app->peeks->ties, run, bytes);

	for (unsigned i = 0; !err && i < count; i++)
		if (shared_bytes(&defs[i]))
			defs[i].memory =
				app->peeks->ties.region.base + (bytes -= shared_bytes(&defs[i]));
	return err;
}

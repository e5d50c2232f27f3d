/* The entry's actor, and the way of packets through it. */
#include "entry.h"

#define PACKETS_PER_POLL 64
#define MAX_BACKLOG_NS (50 * NT_MS) /* that paced traffic makes up for */
#define BITS_PER_BYTE 8

static void send_packet(struct pool_entry *entry, struct lane *lane, struct pool_parcel *parcel)
{
	struct pool_app *app = entry->app;
	struct pool_label *label = &parcel->label;

	label->epoch = lane->epoch;
	label->serial = ++lane->entered;
	label->hops = (uint8_t)app->stage_count;
	for (uint8_t stage = 0; stage < label->hops; stage++)
		label->route[stage] = (struct pool_hop){lane->posts[stage].owner.card,
							lane->posts[stage].owner.core, stage};
	if (!lane->under_way++)
		lane->moved_ns = app->wire.polled_ns;
	entry->tickets[label->ticket].is_under_way = true;
	wire_put(&app->wire, label->route[0].card, parcel);
}

/* A state that has no replica does not exist, and the asker hears that at once. */
static void direct_question(struct pool_entry *entry, struct pool_parcel *parcel)
{
	struct pool_label *label = &parcel->label;
	const struct lane *lane = &entry->lanes[label->lane];
	struct place owner = lane->posts[label->route[0].stage].owner;
	bool exists = lane->is_used && label->route[0].stage < entry->app->stage_count &&
		      is_up(entry, owner.card);

	label->epoch = entry->clock;
	label->hops = 2;
	label->hop = !exists;
	parcel->body.len = exists ? parcel->body.len : 0;
	label->route[0].card = exists ? owner.card : 0;
	label->route[0].core = exists ? owner.core : 0;
	wire_put(&entry->app->wire, label->route[label->hop].card, parcel);
}

void entry_send_held(struct pool_entry *entry, struct lane *lane)
{
	while (lane->held.first && lane_is_open(entry, lane))
		send_packet(entry, lane, pool_queue_take(&lane->held));
	while (lane->questions.first && lane_is_open(entry, lane))
		direct_question(entry, pool_queue_take(&lane->questions));
}

/* Returns 1 if a packet entered. */
static int let_in(struct pool_entry *entry)
{
	struct pool_app *app = entry->app;
	struct ticket *ticket = &entry->tickets[entry->free_ticket];
	struct pool_parcel *parcel = pool_stock_take(&app->wire.stock);
	struct nt_key steering = {{0}};

	if (!parcel)
		return 0;
	pool_parcel_clear(parcel);
	parcel->body.time_ns = entry->now_ns;

	int made = app->traffic->make(app->traffic, &parcel->body, &steering, &ticket->tag);

	if (made <= 0) {
		pool_stock_return(&app->wire.stock, parcel);
		return made;
	}

	struct lane *lane = &entry->lanes[parcel->label.lane = pool_lane_of(app, &steering)];

	ticket->made_ns = entry->now_ns;
	ticket->lane = parcel->label.lane;
	parcel->label.ticket = entry->free_ticket;
	entry->free_ticket = ticket->next_free;
	entry->tickets_out++;
	entry->time_ns = NT_MAX(entry->time_ns, parcel->body.time_ns);
	entry->counts.entered++;
	entry->counts.entered_bytes += parcel->body.original_bytes;
	if (entry->plan.gbps > 0)
		entry->paced_ns += BITS_PER_BYTE * parcel->body.original_bytes / entry->plan.gbps;
	if (!lane->is_used)
		entry_assign(entry, lane);
	lane->packets++;
	pool_queue_add(&lane->held, parcel);
	entry_send_held(entry, lane);
	return 1;
}

static bool is_due(struct pool_entry *entry)
{
	double now_ns = (double)entry->now_ns;

	if (!entry->app->traffic->is_paced || entry->plan.gbps == 0 || entry->paced_ns == 0)
		entry->paced_ns = now_ns;
	if (entry->paced_ns < now_ns - MAX_BACKLOG_NS) {
		entry->counts.unsent_bytes +=
			(uint64_t)((now_ns - MAX_BACKLOG_NS - entry->paced_ns) * entry->plan.gbps /
				   BITS_PER_BYTE);
		entry->paced_ns = now_ns - MAX_BACKLOG_NS;
	}
	if (entry->paced_ns > now_ns)
		nt_wake_at(entry->app->wire.fabric, (uint64_t)entry->paced_ns + 1);
	return entry->paced_ns <= now_ns;
}

static int let_in_some(struct pool_entry *entry)
{
	int count = 0, made = 1;

	while (made > 0 && count < PACKETS_PER_POLL && entry->plan.number && !entry->is_closed &&
	       is_due(entry) && entry->tickets_out < entry->depth)
		count += made = let_in(entry);
	return made < 0 ? made : count;
}

static void settle(struct pool_entry *entry, uint32_t number, const struct nt_parcel *parcel,
		   unsigned verdict)
{
	struct pool_traffic *traffic = entry->app->traffic;
	struct ticket *ticket = &entry->tickets[number];
	struct lane *lane = &entry->lanes[ticket->lane];
	int err = traffic->take ? traffic->take(traffic, parcel, verdict, ticket->tag) : 0;

	entry->err = entry->err ? entry->err : NT_MIN(err, 0);
	ticket->is_under_way = false;
	ticket->next_free = entry->free_ticket;
	entry->free_ticket = number;
	entry->tickets_out--;
	lane->moved_ns = entry->app->wire.polled_ns;
	for (unsigned stage = 0; stage < entry->app->stage_count; stage++)
		lane->posts[stage].has_changes = true;
	if (!--lane->under_way && !lane_is_open(entry, lane))
		attend(entry, lane);
}

void entry_give_up(struct pool_entry *entry, struct lane *lane)
{
	lane->epoch = ++entry->clock;
	for (uint32_t number = 0; lane->under_way && number < POOL_WINDOW; number++) {
		const struct ticket *ticket = &entry->tickets[number];

		if (ticket->is_under_way && &entry->lanes[ticket->lane] == lane) {
			entry->counts.lost++;
			settle(entry, number, NULL, TRAFFIC_LOST);
		}
	}
}

/* A dropped packet takes a short cut, so only those that pass have an order. */
static void let_out(struct pool_entry *entry, const struct pool_parcel *parcel)
{
	const struct pool_label *label = &parcel->label;
	const struct ticket *ticket = &entry->tickets[label->ticket % POOL_WINDOW];
	struct lane *lane = &entry->lanes[label->lane];
	struct entry_counts *counts = &entry->counts;

	if (label->epoch != lane->epoch || !ticket->is_under_way || ticket->lane != label->lane) {
		counts->late++;
		return;
	}
	if (!label->verdict) {
		counts->reordered += label->serial <= lane->left;
		lane->left = label->serial;
		counts->verdicts[parcel->body.remark] += parcel->body.remark != NT_PASS;
	}
	counts->verdicts[label->verdict]++;
	counts->left++;
	counts->left_bytes += parcel->body.original_bytes;
	nt_hist_add(&entry->latency, entry->now_ns - ticket->made_ns);
	settle(entry, label->ticket % POOL_WINDOW, &parcel->body, label->verdict);
}

/* It waits for a lane that waits for its states. One that drains may be waiting for the question.
 */
static void take_question(struct pool_entry *entry, struct pool_parcel *parcel)
{
	struct lane *lane = &entry->lanes[parcel->label.lane];

	if (lane->is_used && !lane->under_way && !lane_is_open(entry, lane))
		pool_queue_add(&lane->questions, parcel);
	else
		direct_question(entry, parcel);
}

static void receive(struct pool_entry *entry, struct pool_queue *arrivals)
{
	for (struct pool_parcel *parcel; (parcel = pool_queue_take(arrivals));) {
		if (parcel->label.kind == POOL_QUESTION) {
			take_question(entry, parcel);
			continue;
		}
		if (parcel->label.kind == POOL_DATA)
			let_out(entry, parcel);
		else
			entry_errand_returns(entry, parcel);
		pool_stock_return(&entry->app->wire.stock, parcel);
	}
}

static void keep_time(struct pool_entry *entry)
{
	if (!entry->app->traffic->has_own_time)
		entry->time_ns = entry->now_ns;
	entry_watch_cards(entry);
	if (entry->now_ns >= entry->next_tick_ns) {
		entry->next_tick_ns = entry->now_ns + entry->backup_ns;
		entry_weigh(entry);
		entry_watch_lanes(entry);
	}
	nt_wake_at(entry->app->wire.fabric, entry->next_tick_ns);
}

static int carry(struct pool_entry *entry)
{
	struct pool_app *app = entry->app;
	struct pool_traffic *traffic = app->traffic;
	struct pool_queue arrivals = {0};
	uint64_t began_ns = nt_now_ns(app->wire.fabric);
	int heard = wire_poll(&app->wire, entry->now_ns, &arrivals);

	receive(entry, &arrivals);
	keep_time(entry);
	survey_step(entry);

	bool has_tended = entry_tend(entry);
	int stepped = traffic->step ? traffic->step(traffic, entry->now_ns) : NT_IDLE;
	int made = let_in_some(entry),
	    err = NT_MIN(NT_MIN(heard, stepped), NT_MIN(made, entry->err));

	wire_flush(&app->wire);
	if (err < 0 || !(heard || has_tended || stepped || made))
		return NT_MIN(err, 0);
	pool_meter_add(&app->meter, (unsigned)made, nt_now_ns(app->wire.fabric) - began_ns);
	return NT_BUSY;
}

/* In a simulation it stands for the rack's switch and for the traffic's senders. */
static int poll_entry(struct nt_actor *self)
{
	struct pool_app *app = (struct pool_app *)self->arg;

	nt_take_no_time(self->fabric);
	app->entry->now_ns = self->now_ns;

	int led = app->script ? script_step(app) : pool_steward_step(app, self->now_ns);

	if (led < 0 || led == NT_DONE)
		return led;

	int carried = carry(app->entry);

	return carried ? carried : led;
}

json_t *entry_describe(const struct pool_entry *entry)
{
	const struct entry_counts *counts = &entry->counts;
	const char *const *names = entry->app->pipeline.verdicts;
	const struct {
		const char *name;
		uint64_t value;
	} figures[] = {
		{"entered", counts->entered},
		{"entered_bytes", counts->entered_bytes},
		{"frames", counts->left},
		{"frame_bytes", counts->left_bytes},
		{"lost", counts->lost},
		{"late", counts->late},
		{"reordered", counts->reordered},
		{"moves", counts->moves},
		{"recoveries", counts->recoveries},
		{"fresh_starts", counts->fresh_starts},
		{"unsent_bytes", counts->unsent_bytes},
		{"stays", counts->stays},
		{"short_copies", counts->short_copies},
	};
	json_t *all = json_object();

	for (unsigned verdict = 0; verdict < NT_MAX_VERDICTS; verdict++)
		if (names[verdict])
			json_object_set_new(all, names[verdict],
					    json_integer((json_int_t)counts->verdicts[verdict]));
	for (size_t i = 0; i < NT_COUNT(figures); i++)
		json_object_set_new(all, figures[i].name,
				    json_integer((json_int_t)figures[i].value));
	return all;
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	return script_report((struct pool_app *)self->arg, run);
}

const struct nt_actor_def pool_entry_actor = {
	.name = "entry",
	.side = NT_CLIENT,
	.poll = poll_entry,
	.report = report,
	.vital = true,
	.unhurried = true,
	.ends_run = true,
};

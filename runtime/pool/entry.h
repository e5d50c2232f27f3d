/*
 * An app's entry: it takes the traffic in and out, and keeps the flow table.
 *
 * To move a lane, it holds the lane's packets back until none is under way, has the states copied,
 * and sends the packets on the new route. To fail over, it gives up on those under way and begins a
 * new epoch, and the states come from the backup.
 */
#ifndef NICTUNE_POOL_ENTRY_H
#define NICTUNE_POOL_ENTRY_H

#include <nictune/hist.h>

#include "app.h"
#include "traffic.h"

#define POOL_MAX_REPLICAS 256 /* of a stage */

struct place {
	uint8_t card, core;
};

#define NO_PLACE ((struct place){POOL_NOWHERE, 0})

static inline bool is_same_place(struct place a, struct place b)
{
	return a.card == b.card && a.core == b.core;
}

/* One stage of one lane. */
struct post {
	struct place owner, wanted;
	struct place litter; /* still has states that are of no more use */
	uint8_t backup;	     /* a card, whose copy was once whole */
	bool has_changes, needs_whole_copy;
};

enum purpose {
	NO_ERRAND,
	HANDS_OVER,
	BACKS_UP,
	TIDIES,
	SURVEYS
};

struct lane {
	bool is_used;
	unsigned backups_due;	       /* a bit for each stage */
	uint64_t epoch, entered, left; /* the last two are serials */
	unsigned under_way;
	uint64_t moved_ns; /* by the wire's time */
	uint32_t packets, weight;
	struct pool_queue held, questions;
	struct post posts[NT_MAX_STAGES];

	enum purpose purpose;
	struct pool_label errand;
};

struct plan {
	uint64_t number;
	double gbps;   /* 0: as fast as it goes */
	uint32_t down; /* a bit for each card */
	struct {
		struct place places[POOL_MAX_REPLICAS];
		unsigned count;
	} stages[NT_MAX_STAGES];
};

/* One pass over all states, a lane at a time. */
struct survey {
	bool is_running, lists;
	bool is_asking;	 /* of `lane` */
	bool is_spoiled; /* by a failure, which ends it */
	unsigned stage, lane;
	uint32_t cursor, generation;
	json_t *page;	/* of states. The survey goes on when its user has taken them. */
	json_t *totals; /* by stage */
	uint8_t sum[NT_MAX_INPUT_BYTES] __attribute__((aligned(8)));
};

struct ticket {
	uint64_t tag, made_ns;
	uint32_t next_free;
	uint16_t lane;
	bool is_under_way;
};

struct entry_counts {
	uint64_t entered, entered_bytes, left,
		left_bytes; /* as they came; `left` has no lost one */
	uint64_t verdicts[NT_MAX_VERDICTS];
	uint64_t lost, reordered, late, moves, recoveries, fresh_starts, unsent_bytes;
	uint64_t stays,
		short_copies; /* for want of room: moves that were called off, and other copies */
};

struct pool_entry {
	struct pool_app *app;
	struct plan plan;
	uint64_t lives[POOL_MAX_CARDS];
	uint64_t clock;		  /* gives epochs and the errands' serials */
	uint64_t now_ns, time_ns; /* the second is the parcels' latest */

	struct lane lanes[POOL_LANES];
	uint64_t loads[NT_MAX_STAGES][POOL_MAX_REPLICAS]; /* the weights of their lanes */
	uint32_t mean_weight;
	uint64_t attention[POOL_LANES / 64]; /* lanes that may have an errand to run */
	unsigned errands;
	uint64_t backup_ns, next_tick_ns;
	struct survey survey;

	struct ticket tickets[POOL_WINDOW];
	uint32_t free_ticket, tickets_out, depth;
	double paced_ns; /* when the next packet is due */
	bool is_closed;	 /* no more enter */

	struct entry_counts counts;
	struct nt_hist latency;
	int err;
};

static inline bool is_up(const struct pool_entry *entry, unsigned card)
{
	return card < entry->app->cards && !(entry->plan.down >> card & 1);
}

static inline void attend(struct pool_entry *entry, const struct lane *lane)
{
	size_t number = (size_t)(lane - entry->lanes);

	entry->attention[number / 64] |= UINT64_C(1) << number % 64;
}

/* entry.c */
void entry_send_held(struct pool_entry *entry, struct lane *lane);
void entry_give_up(struct pool_entry *entry, struct lane *lane);
json_t *entry_describe(const struct pool_entry *entry);

/* plan.c: {number, gbps, down, stages: [[[card, core], ...], ...]}. -EINVAL changes nothing. */
int entry_follow(struct pool_entry *entry, json_t *plan);

/* Chooses the replicas of a lane that gets its first packet. */
void entry_assign(struct pool_entry *entry, struct lane *lane);

/* Gives new replicas to lanes that have lost theirs, and to more if those stages' bits say so. */
void entry_balance(struct pool_entry *entry, unsigned changed_stages);
void entry_weigh(struct pool_entry *entry);

/* moves.c */
bool lane_is_open(const struct pool_entry *entry, const struct lane *lane);
bool entry_tend(struct pool_entry *entry);
void entry_errand_returns(struct pool_entry *entry, struct pool_parcel *parcel);
void entry_cancel_errand(struct pool_entry *entry, struct lane *lane);

/* failover.c */
void entry_lose_cards(struct pool_entry *entry, uint32_t cards);
void entry_watch_cards(struct pool_entry *entry);
void entry_watch_lanes(struct pool_entry *entry);

/* survey.c. A new one ends any other. */
void survey_begin(struct pool_entry *entry, bool lists);
void survey_step(struct pool_entry *entry);
bool survey_wants(const struct pool_entry *entry, const struct lane *lane);
void survey_fill(const struct pool_entry *entry, struct pool_parcel *parcel);
void survey_hear(struct pool_entry *entry, const struct pool_parcel *parcel);
void survey_close(void *survey);

/* script.c: stands for the controller in a job. The step returns NT_DONE at its end. */
int script_open(struct pool_app *app, struct nt_run *run);
int script_step(struct pool_app *app);
int script_report(struct pool_app *app, struct nt_run *run);

#endif

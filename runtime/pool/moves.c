/* The errands that bring each lane's states where they are wanted, and keep their backups. */
#include "entry.h"

static bool is_settled(const struct post *post)
{
	return post->wanted.card != POOL_NOWHERE && is_same_place(post->owner, post->wanted);
}

bool lane_is_open(const struct pool_entry *entry, const struct lane *lane)
{
	for (unsigned stage = 0; stage < entry->app->stage_count; stage++)
		if (!is_settled(&lane->posts[stage]))
			return false;
	/* A list takes several pages, between which the table must stay as it is. */
	return lane->purpose != HANDS_OVER && !(entry->survey.lists && survey_wants(entry, lane));
}

static struct pool_hop hop_at(struct place place, unsigned stage)
{
	return (struct pool_hop){place.card, place.core, (uint8_t)stage};
}

static struct place spare_of(unsigned card)
{
	return (struct place){(uint8_t)card, POOL_SPARE};
}

/* The stock has a parcel for every errand beside the window, and arrivals are returned at once. */
static void send_errand(struct pool_entry *entry, struct lane *lane)
{
	struct wire *wire = &entry->app->wire;
	struct pool_parcel *parcel = pool_stock_take(&wire->stock);

	if (!parcel)
		return;
	lane->errand.serial = ++entry->clock;
	lane->errand.epoch = lane->epoch;
	lane->errand.lane = (uint16_t)(lane - entry->lanes);
	lane->moved_ns = wire->polled_ns;
	pool_parcel_clear(parcel);
	parcel->label = lane->errand;
	parcel->body.time_ns = entry->time_ns;
	if (lane->purpose == SURVEYS)
		survey_fill(entry, parcel);
	wire_put(wire, parcel->label.route[0].card, parcel);
}

/* A copy's target may be nowhere. */
static void begin(struct pool_entry *entry, struct lane *lane, enum purpose purpose,
		  struct pool_label errand)
{
	errand.hops = errand.kind == POOL_COPY && errand.route[1].card != POOL_NOWHERE ? 2 : 1;
	if (errand.hops == 1)
		errand.route[1] = (struct pool_hop){0};
	lane->purpose = purpose;
	lane->errand = errand;
	entry->errands++;
}

static struct pool_label copy(unsigned stage, struct place from, struct place to, unsigned flags)
{
	return (struct pool_label){.kind = POOL_COPY,
				   .flags = (uint8_t)flags,
				   .route = {hop_at(from, stage), hop_at(to, stage)}};
}

static struct pool_label at(enum pool_kind kind, unsigned stage, struct place place)
{
	return (struct pool_label){.kind = kind, .route = {hop_at(place, stage)}};
}

/* A replica may have states from long ago, so one that starts afresh is emptied. */
static bool hand_over(struct pool_entry *entry, struct lane *lane, unsigned stage)
{
	struct post *post = &lane->posts[stage];
	struct place from = post->owner.card != POOL_NOWHERE ? post->owner : spare_of(post->backup);

	if (is_settled(post) || post->wanted.card == POOL_NOWHERE || lane->under_way)
		return false;
	/* A move between two pages of a list would shuffle the rest. */
	if (survey_wants(entry, lane) && entry->survey.cursor) {
		entry->survey.is_spoiled |= post->owner.card == POOL_NOWHERE;
		return false;
	}
	if (!pool_has_states(&entry->app->pipeline.stages[stage])) {
		post->owner = post->wanted;
		return false;
	}
	begin(entry, lane, HANDS_OVER,
	      from.card == POOL_NOWHERE
		      ? at(POOL_CLEAR, stage, post->wanted)
		      : copy(stage, from, post->wanted, POOL_WHOLE | POOL_ADOPTS));
	return true;
}

/* Lanes take the other cards in turn, so that no one card has all of another's backups. */
static unsigned backup_for(const struct pool_entry *entry, const struct lane *lane,
			   const struct post *post)
{
	unsigned cards = entry->app->cards, first = (unsigned)(lane - entry->lanes);

	if (post->backup != POOL_NOWHERE && post->backup != post->owner.card)
		return post->backup;
	for (unsigned i = 0; i < cards; i++)
		if ((first + i) % cards != post->owner.card && is_up(entry, (first + i) % cards))
			return (first + i) % cards;
	return POOL_NOWHERE;
}

static bool back_up(struct pool_entry *entry, struct lane *lane, unsigned stage)
{
	struct post *post = &lane->posts[stage];

	if (!pool_has_states(&entry->app->pipeline.stages[stage]) ||
	    post->owner.card == POOL_NOWHERE)
		return false;

	unsigned card = backup_for(entry, lane, post);
	bool is_whole = card != POOL_NOWHERE && (card != post->backup || post->needs_whole_copy);

	if (!is_whole && !(post->has_changes && lane->backups_due >> stage & 1))
		return false;
	post->has_changes = false;
	lane->backups_due &= ~(1U << stage);
	begin(entry, lane, BACKS_UP,
	      copy(stage, post->owner, spare_of(card), is_whole ? POOL_WHOLE : 0));
	return true;
}

static bool tidy(struct pool_entry *entry, struct lane *lane, unsigned stage)
{
	struct post *post = &lane->posts[stage];

	if (!is_up(entry, post->litter.card))
		return false;
	begin(entry, lane, TIDIES, at(POOL_CLEAR, stage, post->litter));
	post->litter = NO_PLACE;
	return true;
}

static bool take_survey(struct pool_entry *entry, struct lane *lane, unsigned stage)
{
	const struct survey *survey = &entry->survey;

	if (!survey_wants(entry, lane) || survey->stage != stage || survey->page ||
	    lane->posts[stage].owner.card == POOL_NOWHERE || (survey->lists && lane->under_way))
		return false;
	begin(entry, lane, SURVEYS,
	      at(survey->lists ? POOL_LIST : POOL_FOLD, stage, lane->posts[stage].owner));
	return true;
}

/* In order of urgency, but that each place is tidied before another can become litter. */
static bool choose_errand(struct pool_entry *entry, struct lane *lane)
{
	static bool (*const kinds[])(struct pool_entry *, struct lane *,
				     unsigned) = {hand_over, take_survey, back_up};

	for (size_t kind = 0; kind < NT_COUNT(kinds); kind++)
		for (unsigned stage = 0; stage < entry->app->stage_count; stage++) {
			bool is_moving = !is_settled(&lane->posts[stage]);

			if (((kind || is_moving) && tidy(entry, lane, stage)) ||
			    kinds[kind](entry, lane, stage))
				return true;
		}
	return false;
}

bool entry_tend(struct pool_entry *entry)
{
	bool has_tended = false;

	for (unsigned word = 0; word < NT_COUNT(entry->attention); word++) {
		uint64_t *bits = &entry->attention[word];

		while (*bits && entry->errands < POOL_ERRANDS) {
			struct lane *lane = &entry->lanes[64 * word + __builtin_ctzll(*bits)];

			*bits &= *bits - 1;
			if (!lane->purpose && choose_errand(entry, lane))
				send_errand(entry, lane);
			entry_send_held(entry, lane);
			has_tended = true;
		}
	}
	return has_tended;
}

static void end_errand(struct pool_entry *entry, struct lane *lane)
{
	lane->purpose = NO_ERRAND;
	entry->errands--;
	attend(entry, lane);
}

/* The changes that it carried are lost to the backup. */
void entry_cancel_errand(struct pool_entry *entry, struct lane *lane)
{
	if (!lane->purpose)
		return;
	lane->posts[lane->errand.route[0].stage].needs_whole_copy |= lane->errand.kind == POOL_COPY;
	entry->survey.is_spoiled |= lane->purpose == SURVEYS;
	end_errand(entry, lane);
}

static void note_success(struct pool_entry *entry, struct lane *lane)
{
	const struct pool_hop *last = &lane->errand.route[lane->errand.hops - 1];
	struct post *post = &lane->posts[last->stage];

	if (lane->purpose == HANDS_OVER) {
		entry->counts.moves += post->owner.card != POOL_NOWHERE;
		entry->counts.recoveries += lane->errand.route[0].core == POOL_SPARE;
		post->litter = post->owner;
		post->owner = (struct place){last->card, last->core};
	} else if (lane->purpose == BACKS_UP && lane->errand.hops == 2) {
		if (post->backup != last->card)
			post->litter = spare_of(post->backup);
		post->backup = last->card;
		post->needs_whole_copy = false;
	} else if (lane->purpose == BACKS_UP) {
		post->needs_whole_copy = true;
	}
}

/* Until the next plan, since the old replica is still there. */
static bool stay(struct pool_entry *entry, struct lane *lane)
{
	const struct pool_hop *target = &lane->errand.route[1];
	struct post *post = &lane->posts[target->stage];

	if (lane->purpose != HANDS_OVER || post->owner.card == POOL_NOWHERE) {
		entry->counts.short_copies++;
		return false;
	}
	entry->counts.stays++;
	post->wanted = post->owner;
	post->litter = (struct place){target->card, target->core};
	entry_cancel_errand(entry, lane);
	return true;
}

void entry_errand_returns(struct pool_entry *entry, struct pool_parcel *parcel)
{
	const struct pool_label *label = &parcel->label;
	struct lane *lane = &entry->lanes[label->lane];

	if (!lane->purpose || label->serial != lane->errand.serial)
		return;
	if (label->flags & POOL_FULL && stay(entry, lane))
		return;
	if (lane->purpose == SURVEYS) {
		survey_hear(entry, parcel);
	} else if (label->flags & POOL_MORE) {
		lane->errand.flags &= (uint8_t)~POOL_WHOLE;
		lane->errand.cursor = label->cursor;
		lane->errand.generation = label->generation;
		send_errand(entry, lane);
		return;
	}
	note_success(entry, lane);
	end_errand(entry, lane);
}

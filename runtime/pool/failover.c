/* The entry notices a lost card itself, so its lanes go on while the controller is away. */
#include "entry.h"

#define SILENCES_OF_PATIENCE 25 /* for a lane that gets no answer, though all cards are heard */

static bool is_among(uint32_t cards, unsigned card)
{
	return card < POOL_MAX_CARDS && cards >> card & 1;
}

/* Returns whether the lane's packets passed there. */
static bool forget_cards(struct post *post, uint32_t cards)
{
	if (is_among(cards, post->backup))
		post->backup = POOL_NOWHERE;
	if (is_among(cards, post->litter.card))
		post->litter = NO_PLACE;
	if (!is_among(cards, post->owner.card))
		return false;
	post->owner = NO_PLACE;
	return true;
}

static void fail_over(struct pool_entry *entry, struct lane *lane, uint32_t cards)
{
	const struct pool_label *errand = &lane->errand;
	bool is_broken = false;

	for (unsigned stage = 0; stage < entry->app->stage_count; stage++) {
		struct post *post = &lane->posts[stage];
		bool had_states =
			pool_has_states(&entry->app->pipeline.stages[stage]) &&
			(post->owner.card != POOL_NOWHERE || post->backup != POOL_NOWHERE);

		is_broken |= forget_cards(post, cards);
		entry->counts.fresh_starts += had_states && post->owner.card == POOL_NOWHERE &&
					      post->backup == POOL_NOWHERE;
	}
	if (is_broken || is_among(cards, errand->route[0].card) ||
	    (errand->hops == 2 && is_among(cards, errand->route[1].card)))
		entry_cancel_errand(entry, lane);
	if (is_broken)
		entry_give_up(entry, lane);
	attend(entry, lane);
}

void entry_lose_cards(struct pool_entry *entry, uint32_t cards)
{
	entry->plan.down |= cards;
	for (struct lane *lane = entry->lanes; cards && lane < entry->lanes + POOL_LANES; lane++)
		if (lane->is_used)
			fail_over(entry, lane, cards);
}

/* If all fall silent, the entry itself may be cut off, and their states are worth waiting for. */
void entry_watch_cards(struct pool_entry *entry)
{
	const struct wire *wire = &entry->app->wire;
	uint32_t silent = 0, restarted = 0;
	bool hears_any = false;

	for (unsigned card = 0; card < entry->app->cards; card++) {
		const struct wire_peer *peer = &wire->peers[card];

		hears_any |= peer->life && peer->silent_ns < wire->silence_ns / 2;
		silent |= (uint32_t)!wire_hears(wire, card) << card;
		restarted |= (uint32_t)(entry->lives[card] && entry->lives[card] != peer->life)
			     << card;
		entry->lives[card] = peer->life;
	}

	uint32_t lost = (restarted | (hears_any ? silent : 0)) & ~entry->plan.down;

	if (lost && entry->plan.number) {
		entry_lose_cards(entry, lost);
		entry_balance(entry, 0);
	}
}

void entry_watch_lanes(struct pool_entry *entry)
{
	const struct wire *wire = &entry->app->wire;

	for (struct lane *lane = entry->lanes; lane < entry->lanes + POOL_LANES; lane++) {
		if ((lane->under_way || lane->purpose) &&
		    wire->polled_ns - lane->moved_ns > SILENCES_OF_PATIENCE * wire->silence_ns) {
			entry_cancel_errand(entry, lane);
			entry_give_up(entry, lane);
		}
		for (unsigned stage = 0; lane->is_used && stage < entry->app->stage_count; stage++)
			if (lane->posts[stage].has_changes &&
			    pool_has_states(&entry->app->pipeline.stages[stage])) {
				lane->backups_due |= 1U << stage;
				attend(entry, lane);
			}
	}
}

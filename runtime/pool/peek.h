/*
 * An orchestrator's one-sided answers to its replicas' questions.
 *
 * Only the entry knows a lane's replica, so a first question goes that way. Its answer brings a
 * view of the table, by which later ones are answered from that card's memory (seal.h). A card that
 * has failed withdraws nothing, so a view lapses before the entry would miss that card.
 */
#ifndef NICTUNE_POOL_PEEK_H
#define NICTUNE_POOL_PEEK_H

#include "app.h"
#include "seal.h"
#include "tie.h"

/* An answer's data. POOL_MORE says that it has a value. */
struct pool_answer {
	struct table_view view;
	uint8_t value[];
};

struct lead {
	struct table_view view;
	uint64_t until_ns;
	uint8_t card;
};

struct pool_peeks {
	struct ties ties;
	struct lead leads[NT_MAX_STAGES][POOL_LANES];
	struct pool_queue reading[POOL_MAX_CARDS];
	uint64_t answered_ns[POOL_MAX_CARDS]; /* by the wire's time: its last read, or its first */
	uint32_t with_reads;		      /* a bit for each card */
};

/* Puts the states of the shared ones among a card's actors into its region. */
int peeks_open(struct pool_app *app, struct nt_run *run, struct nt_actor_def *defs, unsigned count);

/* Takes a new question, and adds it to `out` now or later: answered, or as it was. */
void peek(struct pool_app *app, struct pool_parcel *question, uint64_t now_ns,
	  struct pool_queue *out);
void peeks_poll(struct pool_app *app, struct pool_queue *out);

/* From an answer to one of this card's replicas, whose `meta` has when it was asked. */
void peeks_learn(struct pool_app *app, const struct pool_parcel *answer);

#endif

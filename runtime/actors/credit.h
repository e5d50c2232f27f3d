/*
 * The channel never waits for an actor, or one that is behind would hold up the messages of those
 * that it waits for. So each actor has a pool on its side for what comes over the channel, and the
 * other bridge sends only as many of each size as it has credit for.
 */
#ifndef NICTUNE_ACTORS_CREDIT_H
#define NICTUNE_ACTORS_CREDIT_H

#include "side.h"

struct account {
	uint64_t sent[SIZE_CLASSES], repaid[SIZE_CLASSES];	/* to the actor on the other side */
	uint64_t received[SIZE_CLASSES], granted[SIZE_CLASSES]; /* for it on this side */
	struct pool pool;
};

/* A CREDIT's data: how many of each size that actor has ever freed. */
struct grant {
	uint64_t freed[SIZE_CLASSES];
};

struct credits {
	struct account *accounts;  /* by actor */
	struct actor_set indebted; /* have used half of some credit */
	uint64_t notice[(sizeof(struct nt_message) + sizeof(struct grant)) / sizeof(uint64_t)];
	bool is_sending; /* the notice is partly in the channel */
};

int nt_credits_open(struct credits *credits, struct side *side);

/* Whether the message may go, and then that it has gone. */
bool nt_credit_allows(const struct credits *credits, const struct actor *actor, uint32_t len);
void nt_credit_spend(struct credits *credits, const struct actor *actor, uint32_t len);

/* Room for a message that comes. NULL: the other side had no credit for it. */
struct nt_message *nt_credit_redeem(struct credits *credits, const struct actor *actor,
				    uint32_t len);

/* Tells the other side what has been freed. Returns how many notices went into the channel. */
int nt_credits_grant(struct credits *credits, struct side *side, struct nt_channel *channel);

/* False if the notice is malformed. */
bool nt_credits_hear(struct credits *credits, struct side *side, const struct nt_fragment *notice);

#endif

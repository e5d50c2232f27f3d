/* What a participant's two halves share: serving transactions, and recovery and checkpoints. */
#ifndef NICTUNE_TXN_PARTICIPANT_H
#define NICTUNE_TXN_PARTICIPANT_H

#include "store.h"

/* The last transaction that has written, or wanted to, from one slot of one coordinator. */
struct txn_hold {
	uint64_t serial, version;
	nt_object chain; /* of the entries that it has locked; 0 once it is over */
};

enum txn_stage {
	TXN_LOADING, /* its checkpoint */
	TXN_JOINING,
	TXN_ERASING, /* each key that the log names */
	TXN_REPLAYING,
	TXN_SERVING,
};

struct participant {
	struct txn_store store;
	enum txn_stage stage;
	unsigned part;
	uint64_t nonce, identity, session;
	uint64_t clock, clock_at_tick; /* the last version that it gave out */
	nt_object holds;
	unsigned held; /* those with a chain */

	uint64_t saved;
	uint64_t segment, last_segment, pull_due_ns, pull_wait_ns;
	bool awaits_checkpointer;

	/* A checkpoint first waits for the transactions that held locks when it was asked for. */
	struct {
		uint64_t number, segment; /* no segment: none is under way */
		uint64_t clock, cursor;
		unsigned awaited_holds;
	} dump;

	uint64_t recoveries, loaded_keys, replayed_writes;
};

/* participant.c */
void txn_release_all(struct nt_actor *self);

/* recovery.c. The first asks the checkpointer for the next step, if one is due. */
void txn_pursue_checkpoint(struct nt_actor *self);
void txn_recovery_tick(struct nt_actor *self);
int txn_recovery_message(struct nt_actor *self, const struct nt_message *message);

#endif

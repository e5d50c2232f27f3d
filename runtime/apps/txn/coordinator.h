/* What the files of a coordinator share. */
#ifndef NICTUNE_TXN_COORDINATOR_H
#define NICTUNE_TXN_COORDINATOR_H

#include "language.h"
#include "txn.h"

enum txn_phase {
	TXN_READING, /* and locking */
	TXN_VALIDATING,
	TXN_LOGGING, /* from here on, nothing but a crash can abort it */
	TXN_COMMITTING,
	TXN_OVER, /* but for its answer */
};

/* Why a transaction has no answer of its own making. */
enum txn_failure {
	TXN_FAILS_CONFLICT,
	TXN_FAILS_STORE_FULL,
	TXN_FAILS_LOG_FULL,
	TXN_FAILS_BUSY,
	TXN_FAILS_RESTART,
	TXN_FAILS_SERVER_2,
	TXN_FAILS_SERVER_3,
	TXN_FAILS_SLOW_LOG,
};

struct txn_read {
	uint64_t version, new_version;
	nt_object value;
	uint8_t part, flags;
};

/* An object. Sets of parts are bits. */
struct transaction {
	uint64_t serial, tag, batch;
	uint64_t deadline_ns, resend_ns, resend_wait_ns;
	uint16_t slot, gate;
	enum txn_phase phase;
	enum txn_failure failure;
	bool is_answered;
	uint32_t readers, writers; /* with keys that it only reads, and with keys that it locks */
	uint32_t awaited;
	nt_object answer, writes;
	struct txn_read reads[TXN_MAX_COMMANDS];
	struct txn_program program;
	uint8_t bytes[];
};

struct coordinator {
	nt_object slots[TXN_SLOTS];
	uint64_t used_slots[TXN_SLOTS / 64];
	uint64_t serial;
	struct txn_notice notice; /* the logger's last */

	/* The log object fills with one batch after another. */
	nt_object log;
	size_t log_len;
	uint64_t given_batch;
	uint16_t logging[TXN_SLOTS]; /* a ring of the slots that wait for the logger */
	unsigned logging_first, logging_end;
};

/* transaction.c. NULL for a free slot. Any of the others may end the transaction, and free it. */
struct transaction *txn_at(struct nt_actor *self, unsigned slot);
const char *txn_failure_text(enum txn_failure failure);
void txn_begin(struct nt_actor *self, struct transaction *txn);
void txn_call_part(struct nt_actor *self, const struct transaction *txn, unsigned part);
void txn_take_answer(struct nt_actor *self, struct transaction *txn, unsigned part,
		     const struct nt_message *message);
void txn_commit(struct nt_actor *self, struct transaction *txn);
void txn_lose_session(struct nt_actor *self, struct transaction *txn, unsigned part);
void txn_tick(struct nt_actor *self, struct transaction *txn);

/* coordinator_log.c. False: the logger is behind, and there is no room for its writes. */
bool txn_log_append(struct nt_actor *self, struct transaction *txn);
/* Gives the logger what the log object holds. 0 or -EAGAIN. */
int txn_log_give(struct nt_actor *self);
int txn_on_notice(struct nt_actor *self, const struct nt_message *message);

#endif

/*
 * Distributed transactions (iPipe 4). docs/txn.md describes the protocol and why it is safe.
 *
 * Every server has the same table: `shards` coordinators, as many participants, the logger and the
 * checkpointer. On the first, the coordinators and the logger work, and on the two others the rest.
 * The keys are divided into parts, one for each working participant.
 */
#ifndef NICTUNE_TXN_H
#define NICTUNE_TXN_H

#include <nictune/service.h>

#include "items.h"

#define TXN_SERVERS 3
#define TXN_MAX_SHARDS 16
#define TXN_MAX_PARTS (2 * TXN_MAX_SHARDS)
#define TXN_SLOTS 256		      /* transactions that a coordinator has under way */
#define TXN_BATCH_BYTES (48 * NT_KIB) /* of a coordinator's log object */
#define TXN_CHUNK_BYTES (60 * NT_KIB) /* of a checkpoint, in one message */
#define TXN_FIRST_SEGMENT UINT64_C(1) /* of the log */

/* Only the tests' build has these, to show that its checker finds them. */
enum txn_bug {
	TXN_NO_BUG,
	TXN_SKIPS_VALIDATION,
	TXN_ANSWERS_BEFORE_SYNC,
	TXN_IGNORES_LOST_LOCKS,
	TXN_CHECKPOINTS_TOO_SOON,
	TXN_BUGS
};

#ifdef TXN_PLANTS_BUGS
#define TXN_HAS_BUG(conf, which) ((conf)->bug == (which))
#else
#define TXN_HAS_BUG(conf, which) ((void)(conf), false)
#endif

/* Every actor's `arg`. */
struct txn_conf {
	unsigned shards, parts;
	bool syncs;
	bool awaits_logger; /* else a transaction commits once it is in the coordinator's object */
	uint64_t store_bytes; /* of each part */
	uint64_t log_bytes;
	uint64_t retry_ns, timeout_ns;
	uint32_t max_answer_bytes;
	uint32_t keys, key_digits, value_bytes; /* of the built-in load; no keys without it */
	bool cuts_reads;
	enum txn_bug bug;
};

enum txn_message_type {
	TXN_REQUEST, /* from a gate */

	/* struct txn_call. A participant answers the first three with the same type. */
	TXN_LOCK,
	TXN_VALIDATE,
	TXN_COMMIT,
	TXN_RELEASE,
	TXN_QUERY, /* to the coordinator: these locks are old */
	TXN_READY, /* to the coordinator: the participant has recovered */

	TXN_NOTICE, /* logger to coordinator */
	TXN_FENCED, /* its answer: it has handed over all from sessions before the tag */
	TXN_SYNC,   /* logger to itself */

	TXN_REPORT, /* participant to logger, again and again */
	TXN_STATUS, /* its answer */
	TXN_PULL,   /* participant to logger, and back with items */

	/* Participant to checkpointer. */
	TXN_LOAD, /* the answer is a struct txn_chunk */
	TXN_DUMP, /* a struct txn_chunk; the answer is empty */
};

enum txn_verdict {
	TXN_AGREED,
	TXN_CONFLICT,
	TXN_STORE_FULL,
};

/* Then come items. */
struct txn_call {
	uint64_t session, serial;
	uint64_t version; /* in the answer to TXN_LOCK: that of the new values */
	uint32_t slot, verdict;
};

struct txn_notice {
	uint64_t logged_batch, newest_session;
	bool is_full;
	uint64_t sessions[TXN_MAX_PARTS]; /* 0 until that part has reported. Only `parts` are sent.
					   */
};

struct txn_report {
	uint64_t nonce;	   /* new each time that the participant's server starts */
	uint64_t identity; /* of the log that it follows, or 0 */
	uint64_t saved;	   /* its checkpoint covers the segments before this one */
	uint64_t store_bytes;
};

struct txn_status {
	uint64_t nonce, identity, session;
	uint64_t first, last; /* segments that the log has */
	uint64_t wanted;      /* checkpoints should cover those before this one */
};

struct txn_pull {
	uint64_t session, segment;
};

/* The first record of every file. */
struct txn_file_head {
	uint64_t identity; /* drawn when the log was first made */
	uint64_t segment;  /* a log file's number, or the first that a checkpoint does not cover */
	uint64_t clock;	   /* a checkpoint's: no version in what it covers is greater */
	uint32_t shards, part;
};

/* Then come items. */
struct txn_chunk {
	struct txn_file_head head;
	uint32_t is_first, is_last;
};

static inline size_t txn_notice_bytes(const struct txn_conf *conf)
{
	return offsetof(struct txn_notice, sessions) + conf->parts * sizeof(uint64_t);
}

static inline unsigned txn_logger_id(const struct txn_conf *conf)
{
	return 2 * conf->shards;
}

static inline unsigned txn_checkpointer_id(const struct txn_conf *conf)
{
	return 2 * conf->shards + 1;
}

static inline unsigned txn_server_of(unsigned part)
{
	return 1 + part % 2;
}

/* The part of that actor, or `parts` or more if it is no working participant. */
static inline unsigned txn_part_at(const struct txn_conf *conf, unsigned server, unsigned id)
{
	return server && id >= conf->shards ? 2 * (id - conf->shards) + server - 1 : conf->parts;
}

/* The items after a head of that size, which the message must hold. */
static inline struct txn_items txn_items_after(const struct nt_message *message, size_t head_bytes)
{
	return (struct txn_items){message->data + head_bytes, message->len - head_bytes};
}

uint64_t txn_hash(const void *data, size_t len, uint64_t seed) __attribute__((nonnull));

/* Data folders depend on this, so it must never change. */
unsigned txn_part_of(const struct txn_conf *conf, const void *key, size_t len);

/* A message that starts with `head` and has room for `body_bytes` more, or NULL. */
struct nt_message *txn_message(struct nt_actor *self, unsigned server, unsigned to,
			       enum txn_message_type type, const void *head, size_t head_bytes,
			       size_t body_bytes);
struct nt_message *txn_message_to_part(struct nt_actor *self, unsigned part,
				       enum txn_message_type type, const void *head,
				       size_t head_bytes, size_t body_bytes);

/* Takes NULL too, for a message whose loss a retry makes good. Returns whether it sent one. */
bool txn_send(struct nt_actor *self, struct nt_message *message);

/* load.c */
void txn_load_configure(struct nt_run *run, struct txn_conf *conf);
void txn_load_key(const struct txn_conf *conf, uint32_t number, uint8_t *key);
void txn_load_value(const struct txn_conf *conf, uint32_t number, uint16_t stamp, uint8_t *value);

extern const struct nt_client_def txn_client;
extern const struct nt_actor_def txn_coordinator, txn_participant, txn_logger, txn_checkpointer;

int txn_prepare(struct nt_run *run);

#endif

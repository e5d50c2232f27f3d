/*
 * rkv: a replicated key-value store (iPipe, section 4). docs/rkv.md describes it.
 *
 * Each shard has four actors on each server. `consensus` orders writes, and `journal` keeps its
 * votes on disk. `memtable` applies what is chosen, and `tables` keeps what no longer fits there.
 *
 * The log holds outcomes, which may be applied again. So the tables need only promise that each key
 * is as of their mark or later, and replaying the log from that mark makes them exact.
 */
#ifndef NICTUNE_RKV_H
#define NICTUNE_RKV_H

#include <nictune/object.h>

#include "../kv/kv.h"
#include "item.h"

#define RKV_SERVERS 3
#define RKV_MAX_SHARDS 32
#define RKV_MAX_BACKLOG 16384
#define RKV_SAMPLE_KEY_BYTES 16

/* An option of a read, which then goes through the log. */
#define RKV_LOGGED 0x80

/* An actor's id is its kind times the shards, plus its shard. The fronts come last. */
enum rkv_kind {
	RKV_CONSENSUS,
	RKV_MEMTABLE,
	RKV_TABLES,
	RKV_JOURNAL,
	RKV_KINDS
};

enum rkv_type {
	RKV_REQUEST, /* and the answer to the front, both as kv_unpack() reads them */

	/* To consensus, from its like. */
	RKV_FORWARD,
	RKV_ASK,
	RKV_TELL,
	RKV_PROBE,
	RKV_WILLING,
	RKV_PREPARE,
	RKV_PROMISE,
	RKV_ACCEPT,
	RKV_ACCEPTED,

	RKV_LOOKUP, /* to the memtable, and on to the tables */
	RKV_ANSWER, /* to a forwarded read, or to a write that came again */
	RKV_FOUND,  /* an item, or nothing */

	RKV_APPLY,  /* entries, to the memtable */
	RKV_SKIP,   /* a mark, to the memtable: the tables have all up to there */
	RKV_STORED, /* their mark, from the tables */

	RKV_WRITE,  /* a vote and entries, to the journal, which answers when it has them */
	RKV_REPLAY, /* the tag is an offset. The answer is the tables' mark, and then records. */

	RKV_FETCH, /* to the tables: copy those of the server in the tag */
	RKV_PULL,
	RKV_PIECE,
};

/* Only a build with RKV_PLANTS_BUGS has them, to show that the tests would notice. */
enum rkv_bug {
	RKV_NO_BUG,
	RKV_ACKS_BEFORE_SYNC,
	RKV_READS_WITHOUT_LEASE,
	RKV_APPLIES_REPEATS,
	RKV_IGNORES_PROMISED_ENTRIES,
	RKV_VOTES_WHEN_EMPTY,
	RKV_BUGS
};

#ifdef RKV_PLANTS_BUGS
#define RKV_HAS_BUG(conf, which) ((conf)->bug == (which))
#else
#define RKV_HAS_BUG(conf, which) false
#endif

/* Every actor's `arg`. */
struct rkv_conf {
	struct kv_backend front;
	unsigned shards, backlog, bug;
	bool syncs, serves;
	size_t memtable_bytes; /* of one shard */
	size_t batch_bytes, block_bytes;
	uint64_t lease_ns, deadline_ns;
	uint32_t keys, hot_keys, value_bytes; /* to preload */
	struct rkv_mark *opened; /* by shard: from the tables' `init`, for the journal's */
};

struct rkv_lookup {
	struct kv_header header;
	struct rkv_mark mark; /* of the last entry that went to the memtable before it */
	uint64_t unix_ns;
	uint64_t tag; /* from here on, of the answer */
	uint16_t to;
	uint8_t server, type, unused[4];
	char key[];
};

/* Starts each of the journal's records, and the last one holds. Entries follow. */
struct rkv_vote {
	uint64_t promised;
	uint64_t chosen, stored; /* slots */
	uint32_t entry_bytes;
	uint8_t is_voter, must_sync, unused[2];
};

/* Starts a part of a memtable, or of another server's tables. Items follow, in order. */
struct rkv_piece {
	struct rkv_mark mark;
	uint64_t is_last;
};

static inline const struct rkv_conf *rkv_conf_of(const struct nt_actor *self)
{
	return self->arg;
}

static inline unsigned rkv_shard_of(const struct nt_actor *self)
{
	return self->id % rkv_conf_of(self)->shards;
}

/* The actor of that kind in the same shard. */
static inline unsigned rkv_actor(const struct nt_actor *self, enum rkv_kind kind)
{
	return kind * rkv_conf_of(self)->shards + rkv_shard_of(self);
}

static inline struct rkv_span rkv_span_of(const struct nt_message *message)
{
	return (struct rkv_span){message->data, message->data + message->len};
}

static inline int rkv_malformed(struct nt_actor *self, const struct nt_message *message)
{
	return nt_fail(&self->fabric->error, -EBADMSG,
		       "actor %u got a malformed message of type %u", self->id, message->type);
}

extern const struct nt_actor_def rkv_consensus_actor, rkv_memtable_actor, rkv_tables_actor,
	rkv_journal_actor;

/* app.c */
int rkv_prepare(struct nt_run *run);

/* The servers' table of actors, or NULL. */
struct nt_actor_def *rkv_list_actors(struct nt_run *run, unsigned *count);

/* The folder of a shard's `part`. */
int rkv_open_disk(struct nt_actor *self, struct nt_run *run, const char *part,
		  struct nt_disk **out);

/* Gives `each` the shard's items of the built-in load with numbers in that range, in order. */
int rkv_preload(struct nt_actor *self, uint32_t first, uint32_t end,
		int (*each)(struct nt_actor *self, const struct rkv_item *item));

/* lookup.c: NULL if the message is none. */
const struct rkv_lookup *rkv_lookup_in(const struct nt_message *message);

/* `item` is the key's newest, or NULL. Both return 0 or -EAGAIN. */
int rkv_lookup_answer(struct nt_actor *self, const struct rkv_lookup *lookup,
		      const struct rkv_item *item);
int rkv_lookup_refuse(struct nt_actor *self, const struct rkv_lookup *lookup);

/* Reserves a message that kv_unpack() reads, and fills it. */
struct nt_message *rkv_pack(struct nt_actor *self, unsigned server, unsigned to,
			    const struct kv_header *header, const char *key, const char *value);

#endif

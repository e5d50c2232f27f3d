/* What is stored, in the same form in memory, in messages and in files. */
#ifndef NICTUNE_RKV_ITEM_H
#define NICTUNE_RKV_ITEM_H

#include <string.h>

#include <nictune/base.h>

/* Of every file. A change to a structure that is written needs a new one, and a reader of this. */
#define RKV_FORMAT 1

struct rkv_key {
	const char *text;
	uint8_t len;
};

/* The key and the value follow, padded to eight bytes. Times are the log's, since 1970. */
struct rkv_item {
	uint64_t written_ns; /* unique in its shard, so also the CAS value */
	uint64_t expires_ns; /* 0 makes it a marker of deletion */
	uint32_t flags, value_len;
	uint8_t key_len, unused[7];
};

/* A place in a shard's log, with all of the shard's state that is not in items. */
struct rkv_mark {
	uint64_t slot;
	uint64_t term; /* the ballot that first proposed the entry */
	uint64_t now_ns;
	/* What was written before these is gone: the last flush_all's time, once that has come. */
	uint64_t cleared_ns, clears_ns;
};

/* The outcome of a command, which the leader has worked out. Applying it twice does no harm. */
struct rkv_entry {
	struct rkv_mark mark;
	uint64_t previous_term;
	uint64_t ballot;     /* in which this replica accepted it */
	uint64_t request_id; /* its origin's life, plus its number there */
	uint64_t number;
	uint8_t origin, status, unused[6];
	struct rkv_item item; /* without a key, it changes none */
};

static inline struct rkv_key rkv_key_of(const struct rkv_item *item)
{
	return (struct rkv_key){(const char *)(item + 1), item->key_len};
}

static inline const char *rkv_value_of(const struct rkv_item *item)
{
	return (const char *)(item + 1) + item->key_len;
}

static inline int rkv_compare(struct rkv_key a, struct rkv_key b)
{
	int order = memcmp(a.text, b.text, NT_MIN(a.len, b.len));

	return order ? order : a.len - b.len;
}

static inline size_t rkv_item_bytes(const struct rkv_item *item)
{
	return sizeof(*item) + NT_ROUND_UP((size_t)item->key_len + item->value_len, 8);
}

static inline size_t rkv_entry_bytes(const struct rkv_entry *entry)
{
	return offsetof(struct rkv_entry, item) + rkv_item_bytes(&entry->item);
}

static inline bool rkv_is_live(const struct rkv_item *item, const struct rkv_mark *mark,
			       uint64_t now_ns)
{
	return item && now_ns < item->expires_ns && item->written_ns >= mark->cleared_ns &&
	       (now_ns < mark->clears_ns || item->written_ns >= mark->clears_ns);
}

/* Bytes from a file or a message, aligned to eight. */
struct rkv_span {
	const uint8_t *at, *end;
};

/* Each takes one from the front. NULL: no whole one is left. */
static inline const void *rkv_take(struct rkv_span *span, size_t len)
{
	if ((size_t)(span->end - span->at) < len)
		return NULL;
	span->at += len;
	return span->at - len;
}

static inline const struct rkv_item *rkv_take_item(struct rkv_span *span)
{
	const struct rkv_item *item =
		rkv_take(&(struct rkv_span){span->at, span->end}, sizeof(*item));

	return item ? rkv_take(span, rkv_item_bytes(item)) : NULL;
}

static inline const struct rkv_entry *rkv_take_entry(struct rkv_span *span)
{
	const struct rkv_entry *entry =
		rkv_take(&(struct rkv_span){span->at, span->end}, sizeof(*entry));

	return entry ? rkv_take(span, rkv_entry_bytes(entry)) : NULL;
}

/* Room for an item without a value. */
struct rkv_bare_item {
	struct rkv_item item;
	char key[UINT8_MAX + 1];
};

static inline const struct rkv_item *rkv_make_marker(struct rkv_bare_item *room, struct rkv_key key)
{
	*room = (struct rkv_bare_item){.item.key_len = key.len};
	memcpy(room->key, key.text, key.len);
	return &room->item;
}

/* It decides shards and Bloom filters, so it is part of the format. */
uint64_t rkv_hash(const void *data, size_t len, uint64_t seed);

#endif

/* Keys with their versions and values, one after another: the body of messages and of files. */
#ifndef NICTUNE_TXN_ITEMS_H
#define NICTUNE_TXN_ITEMS_H

#include <string.h>

#include <nictune/base.h>

#define TXN_MAX_KEY_BYTES 128
#define TXN_MAX_VALUE_BYTES 4096

enum txn_item_flags {
	ITEM_ABSENT = 1, /* the key is missing, or is to be deleted */
	ITEM_LOCKS = 2,
	ITEM_WANTS_VALUE = 4,
};

/* Then come the key and the value, and zeros up to a multiple of eight bytes. */
struct txn_item {
	uint64_t version;
	uint16_t value_len;
	uint16_t room; /* with ITEM_LOCKS: the most that the new value will take */
	uint8_t key_len, flags;
	uint16_t unused;
	uint8_t key[];
};

struct txn_items {
	const uint8_t *next;
	size_t left; /* if any are when txn_items_next() gives NULL, they are malformed */
};

static inline size_t txn_item_bytes(size_t key_len, size_t value_len)
{
	return sizeof(struct txn_item) + NT_ROUND_UP(key_len + value_len, 8);
}

static inline size_t txn_item_size(const struct txn_item *item)
{
	return txn_item_bytes(item->key_len, item->value_len);
}

static inline const uint8_t *txn_item_value(const struct txn_item *item)
{
	return item->key + item->key_len;
}

static inline const struct txn_item *txn_items_next(struct txn_items *items)
{
	const struct txn_item *item = (const struct txn_item *)items->next;

	if (items->left < sizeof(*item) || item->key_len > TXN_MAX_KEY_BYTES ||
	    item->value_len > TXN_MAX_VALUE_BYTES || items->left < txn_item_size(item))
		return NULL;
	items->next += txn_item_size(item);
	items->left -= txn_item_size(item);
	return item;
}

/* Returns the end of what it wrote. */
static inline uint8_t *txn_item_put(uint8_t *out, struct txn_item head, const void *key,
				    const void *value)
{
	uint8_t *end = out + txn_item_size(&head);

	memset(end - 8, 0, 8);
	out = mempcpy(out, &head, sizeof(head));
	if (key)
		memcpy(out, key, head.key_len);
	if (value)
		memcpy(out + head.key_len, value, head.value_len);
	return end;
}

#endif

/* Keys with their counts, and the order in which they rank. */
#ifndef NICTUNE_ANALYTICS_TALLY_H
#define NICTUNE_ANALYTICS_TALLY_H

#include <string.h>

#include <nictune/base.h>

#define ANALYTICS_MAX_KEY_BYTES 31
#define ANALYTICS_MAX_TOP 100

/* Any bytes. Zeros follow them, so two keys compare as two structs. */
struct analytics_key {
	uint8_t bytes[ANALYTICS_MAX_KEY_BYTES];
	uint8_t len;
};

struct analytics_tally {
	struct analytics_key key;
	uint64_t count;
};

/* `len` is at most ANALYTICS_MAX_KEY_BYTES. */
static inline struct analytics_key analytics_key_of(const void *bytes, size_t len)
{
	struct analytics_key key = {.len = (uint8_t)len};

	memcpy(key.bytes, bytes, len);
	return key;
}

/* The higher count comes first. Equal counts go by their keys' bytes, as in a dictionary. */
static inline bool analytics_outranks(const struct analytics_tally *one,
				      const struct analytics_tally *other)
{
	return one->count != other->count ? one->count > other->count
					  : memcmp(&one->key, &other->key, sizeof(one->key)) < 0;
}

#endif

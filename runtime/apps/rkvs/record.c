#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <nictune/rng.h>

#include "record.h"

#define WORD_BYTES sizeof(uint64_t)
#define WORD_STEP UINT64_C(0x9e3779b97f4a7c15)

static uint64_t load_word(const uint8_t *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return word;
}

static void store_word(uint8_t *at, uint64_t word)
{
	memcpy(at, &word, sizeof(word));
}

static uint64_t checksum(const uint8_t *record, uint32_t len, uint64_t key)
{
	return XXH3_64bits_withSeed(record + WORD_BYTES, len - WORD_BYTES, key);
}

void rkvs_seal(uint8_t *record, uint32_t len, uint64_t key, uint64_t version)
{
	store_word(record + offsetof(struct rkvs_seal, version), version);
	store_word(record, checksum(record, len, key));
}

bool rkvs_is_sealed(const uint8_t *record, uint32_t len, uint64_t key)
{
	return load_word(record) == checksum(record, len, key);
}

void rkvs_break_seal(uint8_t *record)
{
	store_word(record, ~load_word(record));
}

uint64_t rkvs_version(const uint8_t *record)
{
	return load_word(record + offsetof(struct rkvs_seal, version));
}

/* SplitMix64's output is a permutation of its state. */
uint64_t rkvs_sample_key(uint32_t rank)
{
	return nt_rng_next(&(struct nt_rng){rank});
}

void rkvs_sample_value(uint8_t *value, uint32_t len, uint64_t key, uint64_t stamp)
{
	uint64_t word = key ^ stamp;
	size_t at = WORD_BYTES;

	store_word(value, stamp);
	for (; at + WORD_BYTES <= len; at += WORD_BYTES, word += WORD_STEP)
		store_word(value + at, word);
	memcpy(value + at, &word, len - at);
}

bool rkvs_is_sample(const uint8_t *value, uint32_t len, uint64_t key, uint64_t stamp)
{
	uint64_t word = key ^ stamp, difference = rkvs_stamp(value) ^ stamp;
	size_t at = WORD_BYTES;

	for (; at + WORD_BYTES <= len; at += WORD_BYTES, word += WORD_STEP)
		difference |= load_word(value + at) ^ word;
	return !difference && memcmp(value + at, &word, len - at) == 0;
}

uint64_t rkvs_stamp(const uint8_t *value)
{
	return load_word(value);
}

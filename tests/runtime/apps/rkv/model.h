/* A plain array for the stores to agree with. Keys are in order of their numbers. */
#ifndef NICTUNE_TEST_RKV_MODEL_H
#define NICTUNE_TEST_RKV_MODEL_H

#include <stdio.h>

#include "../../support.h"
#include "apps/rkv/item.h"

#define MODEL_KEYS 600
#define MODEL_VALUE_BYTES 300

/* All zeros is an absent one. */
struct modelled {
	struct rkv_item item;
	char data[UINT8_MAX + 1 + MODEL_VALUE_BYTES + 4];
};

/* Every other key is the one before it and more, up to the longest. */
static inline struct rkv_key model_key(unsigned number, char text[UINT8_MAX + 1])
{
	memset(text, 0xfe, UINT8_MAX);
	text[0] = (char)(number / 2 / 200);
	text[1] = (char)(number / 2 % 200);
	return (struct rkv_key){text, number % 2 ? 3 + number % 248 : 2};
}

static inline void model_draw(struct modelled *one, unsigned number, uint64_t now_ns,
			      struct nt_rng *rng)
{
	char text[UINT8_MAX + 1];
	struct rkv_key key = model_key(number, text);

	*one = (struct modelled){
		.item = {now_ns,
			 UINT64_MAX,
			 (uint32_t)nt_rng_next(rng),
			 (uint32_t)nt_rng_below(rng, 1 + nt_rng_below(rng, MODEL_VALUE_BYTES)),
			 key.len,
			 {0}}};
	nt_fill_pattern(mempcpy(one->data, text, key.len), one->item.value_len, nt_rng_next(rng));
}

static inline void assert_same_item(const struct rkv_item *item, const struct modelled *expected)
{
	assert_int_equal(item != NULL, expected->item.key_len != 0);
	if (item)
		assert_memory_equal(item, expected, rkv_item_bytes(&expected->item));
}

#endif

/* The skip list against a plain array, in a real actor's region. */
#include "apps/rkv/skiplist.h"
#include "model.h"

#define REGION_BYTES (96 * NT_KIB) /* too small for all keys */

static struct nt_actor *actor;
static struct modelled model[MODEL_KEYS];

static int attach(struct nt_actor *self, struct nt_run *run)
{
	actor = self;
	return 0;
}

static int prepare(struct nt_run *run)
{
	static const struct nt_actor_def def = {"list", NT_SOC, .object_bytes = REGION_BYTES,
						.attach = attach};

	return nt_actors_prepare(run, &def, 1);
}

static void assert_in_order(const struct rkv_skiplist *list)
{
	nt_object node = list->heads[0];
	uint64_t count = 0;

	for (unsigned number = 0; number < MODEL_KEYS; number++)
		if (model[number].item.key_len) {
			assert_same_item(rkv_skiplist_next(actor, &node), &model[number]);
			count++;
		}
	assert_int_equal(node, 0);
	assert_int_equal(list->count, count);
}

static void pop(struct rkv_skiplist *list)
{
	struct modelled *first = model;

	while (!first->item.key_len)
		first++;
	first->item.key_len = 0;
	rkv_skiplist_pop(actor, list);
}

/* Returns how often the region was full. */
static unsigned exercise(uint64_t seed)
{
	struct rkv_skiplist list = {.rng = {~seed}};
	struct nt_rng rng = {seed};
	unsigned refusals = 0;

	for (unsigned step = 1; step <= 4000; step++) {
		unsigned number = (unsigned)nt_rng_below(&rng, MODEL_KEYS);
		char text[UINT8_MAX + 1];
		struct modelled fresh;

		assert_same_item(rkv_skiplist_find(actor, &list, model_key(number, text)),
				 &model[number]);
		model_draw(&fresh, number, step, &rng);
		if (list.count && !nt_rng_below(&rng, 16))
			pop(&list);
		else if (rkv_skiplist_put(actor, &list, &fresh.item))
			model[number] = fresh;
		else
			refusals++;
		if (step % 200 == 0)
			assert_in_order(&list);
	}
	assert_in_range(list.bytes, nt_object_bytes_used(actor) * 9 / 10,
			nt_object_bytes_used(actor));
	while (list.count)
		pop(&list);
	assert_int_equal(list.bytes, 0);
	assert_true(nt_object_bytes_used(actor) <= (MODEL_KEYS + 1) * sizeof(nt_object));
	return refusals;
}

static void it_agrees_with_an_array_also_when_its_region_is_full(void **state)
{
	struct nt_run_state *side =
		prepare_side(NT_SOC, "{\"threads\": 1, \"shared_cores\": true}", prepare);

	for (uint64_t seed = 0; seed < 20; seed++)
		assert_in_range(exercise(seed), 50, 3000);
	release_side(side);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(it_agrees_with_an_array_also_when_its_region_is_full)};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

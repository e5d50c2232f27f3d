/* Memory objects, called as from their owners' handlers. */
#include <stdlib.h>

#include <nictune/object.h>

#include "../support.h"
#include "actors/side.h"

#define REGION_BYTES (256 * NT_KIB)
#define GIFT_BYTES 60000
#define SLOTS 400

enum {
	OWNER,
	NEIGHBOUR,
	FAR,
	ACTORS
};

static struct nt_run_state *host, *soc;
static struct nt_actor *selves[ACTORS];
static struct {
	unsigned to_give, given, count;
	nt_object taken[64];
} gifts;

static int remember(struct nt_actor *self, struct nt_run *run)
{
	selves[self->id] = self;
	return 0;
}

static int give(struct nt_actor *self)
{
	for (; gifts.given < gifts.to_give; gifts.given++) {
		nt_object object = nt_object_new(self, GIFT_BYTES);

		nt_object_set(self, object, 0, (int)gifts.given, GIFT_BYTES);
		assert_int_equal(nt_object_give(self, object, NEIGHBOUR, 0), -EMSGSIZE);
		assert_int_equal(nt_object_give(self, object, FAR, gifts.given), 0);
		assert_null(nt_object_read(self, object));
	}
	return NT_IDLE;
}

static int take(struct nt_actor *self, const struct nt_message *message, nt_object object)
{
	const uint8_t *data = nt_object_read(self, object);

	assert_true(message->tag == gifts.count && message->from == OWNER);
	assert_true(data[0] == gifts.count && data[GIFT_BYTES - 1] == gifts.count);
	gifts.taken[gifts.count++] = object;
	return 0;
}

static int prepare(struct nt_run *run)
{
	static const struct nt_actor_def defs[] = {
		{"owner", NT_SOC, 0, REGION_BYTES, .init = remember, .poll = give},
		{"neighbour", NT_SOC, 0, REGION_BYTES, .init = remember, .movable = true},
		{"far", NT_HOST, 0, REGION_BYTES, .init = remember, .on_object = take},
	};

	return nt_actors_prepare(run, defs, ACTORS);
}

static int begin(void **state)
{
	memset(&gifts, 0, sizeof(gifts));
	host = prepare_side(NT_HOST, "{\"threads\": 1}", prepare);
	soc = prepare_side(NT_SOC, "{\"threads\": 1}", prepare);
	return 0;
}

static int end(void **state)
{
	release_side(soc);
	release_side(host);
	return reset_fabric(state);
}

static struct {
	nt_object id;
	size_t len;
	uint8_t content[8 * NT_KIB];
} model[SLOTS];

static void change_at_random(struct nt_actor *self, struct nt_rng *rng)
{
	typeof(*model) *one = &model[nt_rng_below(rng, SLOTS)],
		       *other = &model[nt_rng_below(rng, SLOTS)];
	size_t len = nt_rng_below(rng, NT_MIN(one->len, other->len) + 1);
	size_t to = nt_rng_below(rng, one->len - len + 1),
	       from = nt_rng_below(rng, other->len - len + 1);
	int byte = (int)nt_rng_below(rng, 256);

	if (!one->id) {
		len = nt_rng_below(
			rng, 1 + nt_rng_below(rng, 1 + nt_rng_below(rng, sizeof(one->content))));
		one->id = nt_object_new(self, len);
		one->len = one->id ? len : 0;
		memset(one->content, 0, one->len);
		return;
	}
	assert_int_equal(nt_object_len(self, one->id), one->len);
	assert_true(memcmp(nt_object_read(self, one->id), one->content, one->len) == 0);
	if (byte % 4 == 0) {
		assert_int_equal(nt_object_free(self, one->id), 0);
		one->id = one->len = 0;
	} else if (byte % 4 == 1 && other->id) {
		assert_int_equal(nt_object_copy(self, one->id, to, other->id, from, len), 0);
		memmove(one->content + to, other->content + from, len);
	} else {
		assert_int_equal(nt_object_set(self, one->id, to, byte, len), 0);
		memset(one->content + to, byte, len);
	}
}

static void they_match_a_model_and_freeing_all_leaves_one_space(void **state)
{
	struct nt_rng rng = {1};

	memset(model, 0, sizeof(model));
	for (int i = 0; i < 200000; i++)
		change_at_random(selves[OWNER], &rng);
	assert_in_range(nt_object_bytes_used(selves[OWNER]), REGION_BYTES * 3 / 4,
			REGION_BYTES + 256);
	for (size_t i = 0; i < SLOTS; i++)
		nt_object_free(selves[OWNER], model[i].id);
	assert_true(nt_object_new(selves[OWNER], REGION_BYTES - 8 * SLOTS - 16));
}

static void copy_changed_pages(struct heap *heap, uint8_t *copy)
{
	nt_heap_note_state(heap);
	for (size_t page = 0; page < heap->bytes / HEAP_PAGE_BYTES; page++)
		if (heap->changed[page / 64] >> page % 64 & 1)
			memcpy(copy + page * HEAP_PAGE_BYTES, heap->memory + page * HEAP_PAGE_BYTES,
			       HEAP_PAGE_BYTES);
	memset(heap->changed, 0, heap_changed_words(heap) * sizeof(uint64_t));
}

static void every_change_is_tracked(void **state)
{
	struct heap *heap = &context_of(selves[NEIGHBOUR])->actor->heap;
	uint8_t *copy = calloc(1, heap->bytes);
	struct nt_rng rng = {2};

	memset(model, 0, sizeof(model));
	nt_heap_track(heap);
	for (int i = 0; i < 5000; i++) {
		change_at_random(selves[NEIGHBOUR], &rng);
		copy_changed_pages(heap, copy);
		assert_true(memcmp(copy, heap->memory, heap->bytes) == 0);
	}
	free(copy);
}

static void an_id_works_only_for_its_owner_and_while_it_lives(void **state)
{
	nt_object own = nt_object_new(selves[OWNER], 100),
		  twin = nt_object_new(selves[NEIGHBOUR], 100);
	struct nt_rng rng = {3};

	assert_true(own && twin && own != twin);
	assert_null(nt_object_read(selves[NEIGHBOUR], own));
	assert_null(nt_object_write(selves[NEIGHBOUR], own, 0, 1));
	assert_int_equal(nt_object_copy(selves[NEIGHBOUR], twin, 0, own, 0, 1), -EINVAL);
	assert_int_equal(nt_object_free(selves[NEIGHBOUR], own), -EINVAL);
	assert_int_equal(nt_object_give(selves[NEIGHBOUR], own, FAR, 0), -EINVAL);
	for (int i = 0; i < 10000; i++)
		assert_null(nt_object_read(selves[OWNER],
					   own ^ (1 + nt_rng_below(&rng, UINT64_MAX >> i % 64))));
	assert_int_equal(nt_object_free(selves[OWNER], own), 0);
	assert_true(nt_object_new(selves[OWNER], 100) != own);
	assert_int_equal(nt_object_free(selves[OWNER], own), -EINVAL);
	assert_null(nt_object_read(selves[OWNER], 0));
}

static void ranges_and_the_region_are_bounded(void **state)
{
	struct nt_actor *self = selves[OWNER];
	nt_object object = nt_object_new(self, 100);
	size_t count = 0;

	assert_non_null(nt_object_write(self, object, 100, 0));
	assert_null(nt_object_write(self, object, 100, 1));
	assert_null(nt_object_write(self, object, SIZE_MAX, 2));
	assert_int_equal(nt_object_set(self, object, 1, 0, SIZE_MAX), -EINVAL);
	assert_int_equal(nt_object_copy(self, object, 0, object, 51, 50), -EINVAL);
	assert_true(!nt_object_new(self, REGION_BYTES + 256) && !nt_object_new(self, SIZE_MAX));
	while (nt_object_new(self, 1000))
		count++;
	assert_in_range(count, REGION_BYTES / 1032 - 1, REGION_BYTES / 1032);
	assert_true(nt_object_new(selves[NEIGHBOUR], 1000));
}

static void step_until_taken(unsigned count)
{
	uint64_t deadline_ns = nt_now_ns(fabric) + 60 * NT_S;

	for (int more = 0; more < 1000; more += gifts.count >= count) {
		assert_true(step_side(soc) >= 0 && step_side(host) >= 0);
		assert_true(nt_now_ns(fabric) < deadline_ns);
	}
	assert_int_equal(gifts.count, count);
}

static void a_gift_crosses_to_the_host_and_waits_there_for_room(void **state)
{
	gifts.to_give = 6;
	step_until_taken(4);
	nt_object_free(selves[FAR], gifts.taken[0]);
	nt_object_free(selves[FAR], gifts.taken[2]);
	step_until_taken(6);
}

#define OBJECT_TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		OBJECT_TEST(they_match_a_model_and_freeing_all_leaves_one_space),
		OBJECT_TEST(every_change_is_tracked),
		OBJECT_TEST(an_id_works_only_for_its_owner_and_while_it_lives),
		OBJECT_TEST(ranges_and_the_region_are_bounded),
		OBJECT_TEST(a_gift_crosses_to_the_host_and_waits_there_for_room),
	};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

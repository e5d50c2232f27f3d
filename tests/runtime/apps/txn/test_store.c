/* txn's hash table and store against plain arrays, in a real actor's region. */
#include <stdio.h>
#include <stdlib.h>

#include "../../support.h"
#include "apps/txn/store.h"

#define KEYS 3000
#define REGION_BYTES (512 * NT_KIB)
#define STORE_BYTES (128 * NT_KIB)
#define MAX_LEN 600

static const struct txn_conf conf = {.store_bytes = STORE_BYTES};
static struct nt_run_state *side;
static struct nt_actor *self;
static struct txn_store store;
static struct nt_rng rng;
static struct {
	nt_object entry;
	uint64_t version;
	uint16_t len;
	bool has_changed, was_met;
} model[KEYS];

static int remember(struct nt_actor *actor, struct nt_run *run)
{
	self = actor;
	return 0;
}

static int prepare(struct nt_run *run)
{
	static const struct nt_actor_def def = {"owner",      NT_SOC, 0,
						REGION_BYTES, &conf,  .init = remember};

	return nt_actors_prepare(run, &def, 1);
}

static int begin(void **state)
{
	side = prepare_side(NT_SOC, "{\"threads\": 1}", prepare);
	memset(model, 0, sizeof(model));
	store = (struct txn_store){0};
	return txn_table_init(self, &store.table, nt_rng_next(&rng));
}

static int end(void **state)
{
	release_side(side);
	return 0;
}

/* Its value follows from its version. It lasts until the next call. */
static struct txn_item *item_of(unsigned number, uint64_t version, uint16_t len)
{
	static uint64_t room[(sizeof(struct txn_item) + TXN_MAX_KEY_BYTES + MAX_LEN) / 8 + 1];
	struct txn_item *item = (struct txn_item *)room;

	*item = (struct txn_item){version, len, len, .flags = version ? 0 : ITEM_ABSENT};
	item->key_len =
		(uint8_t)sprintf((char *)item->key, "%u%.*s", number, (int)number % 9, "........");
	nt_fill_pattern(item->key + item->key_len, len, version);
	return item;
}

static unsigned number_of(const uint8_t *key, size_t len)
{
	char text[TXN_MAX_KEY_BYTES + 1] = {0};

	return (unsigned)strtoul(memcpy(text, key, len), NULL, 10);
}

static void toggle(unsigned number)
{
	const struct txn_item *item = item_of(number, 0, 0);

	assert_int_equal(txn_table_find(self, &store.table, item->key, item->key_len),
			 model[number].entry);
	if (model[number].entry)
		txn_table_remove(self, &store.table, model[number].entry);
	model[number].entry = model[number].entry ? 0
						  : txn_table_insert(self, &store.table, item->key,
								     item->key_len);
	model[number].has_changed = true;
}

static void a_scan_meets_each_steady_key_once_while_the_table_grows(void **state)
{
	unsigned steady = 0;

	for (unsigned scan = 0; scan < 12; scan++) {
		for (unsigned n = 0; n < KEYS; n++)
			model[n].has_changed = model[n].was_met = false;
		for (uint64_t cursor = 0; cursor < TXN_TABLE_END;) {
			const struct txn_bucket *bucket =
				txn_table_scan(self, &store.table, &cursor);

			for (unsigned i = 0; i < bucket->count; i++) {
				const struct txn_entry *entry =
					nt_object_read(self, bucket->entries[i]);
				unsigned n = number_of(entry->key, entry->key_len);

				assert_true(model[n].entry == bucket->entries[i] &&
					    !model[n].was_met);
				model[n].was_met = true;
			}
			for (unsigned i = 0; i < 20; i++)
				toggle((unsigned)nt_rng_below(&rng, KEYS));
		}
		for (unsigned n = 0; n < KEYS; n++) {
			assert_true(model[n].has_changed ||
				    model[n].was_met == (model[n].entry != 0));
			steady += model[n].was_met && !model[n].has_changed;
		}
	}
	assert_true(steady > 1000 && store.table.depth >= 7);
}

static void a_table_in_a_full_region_loses_nothing(void **state)
{
	unsigned held = 0;

	assert_true(nt_object_new(self, REGION_BYTES - 40 * NT_KIB));
	for (unsigned round = 0; round < 5 * KEYS; round++)
		toggle((unsigned)nt_rng_below(&rng, KEYS));
	for (unsigned n = 0; n < KEYS; n++)
		held += model[n].entry != 0;
	assert_in_range(held, 200, 500);
}

static size_t model_bytes(unsigned n)
{
	return model[n].version ? TXN_KEY_OVERHEAD_BYTES + item_of(n, 0, 0)->key_len + model[n].len
				: 0;
}

static void assert_key_is_right(unsigned n)
{
	const struct txn_item *item = item_of(n, model[n].version, model[n].len);
	struct txn_item found;
	const struct txn_entry *entry = txn_store_look(self, &store, item, &found);

	assert_int_equal(found.flags, item->flags);
	assert_int_equal(entry != NULL, model[n].version != 0);
	if (!entry)
		return;
	assert_true(found.version == item->version && entry->value_len == item->value_len);
	assert_false(entry->is_locked);
	assert_memory_equal(nt_object_read(self, entry->value), txn_item_value(item),
			    item->value_len);
}

/* Locks a key, and then mostly writes or deletes it. Returns whether there was room. */
static bool try_one(unsigned n, uint64_t version)
{
	bool deletes = !nt_rng_below(&rng, 4);
	uint16_t len = deletes ? 0 : (uint16_t)(nt_rng_below(&rng, 4) * MAX_LEN / 3);
	size_t old_bytes = model_bytes(n), used_bytes = store.used_bytes;
	const struct txn_item *item = item_of(n, deletes ? 0 : version, len);
	size_t new_bytes = deletes ? 0 : TXN_KEY_OVERHEAD_BYTES + item->key_len + len;
	bool fits = new_bytes <= old_bytes ||
		    used_bytes + store.withheld_bytes + new_bytes - old_bytes <= STORE_BYTES;
	nt_object chain = 0;

	assert_int_equal(txn_store_lock(self, &store, item, &chain),
			 fits ? TXN_AGREED : TXN_STORE_FULL);
	if (fits)
		assert_int_equal(txn_store_lock(self, &store, item, &chain), TXN_CONFLICT);
	if (fits && nt_rng_below(&rng, 4)) {
		assert_true(txn_store_write(self, &store, chain, item));
		model[n].version = item->version;
		model[n].len = len;
	}
	txn_store_unlock(self, &store, chain);
	assert_int_equal(store.used_bytes, used_bytes - old_bytes + model_bytes(n));
	assert_key_is_right(n);
	return fits;
}

static void a_full_store_refuses_at_the_lock_and_leaks_nothing(void **state)
{
	unsigned refused = 0;

	for (uint64_t version = 1; version <= 20000; version++)
		refused += !try_one((unsigned)nt_rng_below(&rng, 600), version);
	assert_in_range(refused, 1000, 10000);
	for (unsigned n = 0; n < KEYS; n++) {
		assert_key_is_right(n);
		txn_store_erase(self, &store, item_of(n, 0, 0));
	}
	assert_int_equal(store.used_bytes, 0);
	/* The buckets stay, and the region's table of ids. */
	assert_true(nt_object_bytes_used(self) < 32 * NT_KIB);
}

static void a_dump_fits_the_store_whatever_happens_meanwhile(void **state)
{
	static uint64_t chunk[TXN_CHUNK_BYTES / 8];
	uint64_t version = 0;
	size_t dumped_bytes = 0;

	while (version < 5000)
		try_one((unsigned)nt_rng_below(&rng, 600), ++version);
	store.is_dumping = true;
	for (uint64_t cursor = 0; cursor < TXN_TABLE_END;) {
		struct txn_items items = {(uint8_t *)chunk,
					  txn_store_dump(self, &store, &cursor, (uint8_t *)chunk)};

		for (const struct txn_item *item; (item = txn_items_next(&items));) {
			unsigned n = number_of(item->key, item->key_len);

			assert_int_equal(item->version, model[n].version);
			dumped_bytes += model_bytes(n);
			txn_store_lock(self, &store, item_of(n, 0, 0), &model[n].entry);
			txn_store_write(self, &store, model[n].entry, item_of(n, 0, 0));
			txn_store_unlock(self, &store, model[n].entry);
			model[n].entry = model[n].version = model[n].len = 0;
		}
		for (unsigned i = 0; i < 200; i++)
			try_one((unsigned)nt_rng_below(&rng, 600), ++version);
	}
	assert_in_range(dumped_bytes, STORE_BYTES / 10, STORE_BYTES);
}

static void a_key_that_came_and_went_looks_changed(void **state)
{
	struct txn_item before, after;
	nt_object chain = 0;

	txn_store_look(self, &store, item_of(1, 0, 0), &before);
	assert_int_equal(txn_store_restore(self, &store, item_of(1, 5, 10)), 0);
	assert_int_equal(txn_store_lock(self, &store, item_of(1, 0, 0), &chain), TXN_AGREED);
	assert_false(txn_store_write(self, &store, chain, item_of(2, 0, 0)));
	assert_true(txn_store_write(self, &store, chain, item_of(1, 0, 0)));
	txn_store_unlock(self, &store, chain);
	assert_null(txn_store_look(self, &store, item_of(1, 0, 0), &after));
	assert_int_not_equal(before.version, after.version);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(
			a_scan_meets_each_steady_key_once_while_the_table_grows, begin, end),
		cmocka_unit_test_setup_teardown(a_table_in_a_full_region_loses_nothing, begin, end),
		cmocka_unit_test_setup_teardown(a_full_store_refuses_at_the_lock_and_leaks_nothing,
						begin, end),
		cmocka_unit_test_setup_teardown(a_dump_fits_the_store_whatever_happens_meanwhile,
						begin, end),
		cmocka_unit_test_setup_teardown(a_key_that_came_and_went_looks_changed, begin, end),
	};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

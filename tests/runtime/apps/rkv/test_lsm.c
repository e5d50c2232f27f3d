/* The SSTables and their levels against a plain array, in a real folder. */
#include "apps/rkv/lsm.h"
#include "model.h"

static struct nt_disk *disk;
static struct rkv_lsm lsm;
static struct modelled model[MODEL_KEYS];
static struct nt_rng rng;
static unsigned reads;
static ssize_t (*real_read)(struct nt_disk *disk, int file, uint64_t offset, void *data,
			    size_t len);

static ssize_t counted_read(struct nt_disk *self, int file, uint64_t offset, void *data, size_t len)
{
	reads++;
	return real_read(self, file, offset, data, len);
}

/* The simulations test what a crash leaves. Here syncs would only take time. */
static int skip_sync(struct nt_disk *self, int file)
{
	return 0;
}

static int skip_sync_names(struct nt_disk *self)
{
	return 0;
}

static int reopen_as(uint32_t shards)
{
	rkv_lsm_close(&lsm);
	memset(&lsm, 0, sizeof(lsm));
	nt_error_clear(&fabric->error);
	return rkv_lsm_open(&lsm, &(struct rkv_lsm_conf){disk, 0, 0, shards, NT_KIB, 512, false});
}

static void begin(uint64_t seed)
{
	assert_int_equal(nt_disk_open(fabric, NULL, &disk), 0);
	real_read = disk->read;
	disk->read = counted_read;
	disk->sync = skip_sync;
	disk->sync_names = skip_sync_names;
	memset(model, 0, sizeof(model));
	rng.state = seed;
	assert_int_equal(reopen_as(1), 0);
}

static void end(void)
{
	rkv_lsm_close(&lsm);
	disk->close(disk);
}

/* Some keys get a value, for ever or for a while, or are deleted. */
static void flush(unsigned one_in, bool only_lasting)
{
	struct rkv_output output = {0};
	struct rkv_mark mark = lsm.mark;

	mark.now_ns = ++mark.slot;
	if (!only_lasting && !nt_rng_below(&rng, 150))
		mark.cleared_ns = mark.now_ns;
	for (unsigned number = 0; number < MODEL_KEYS; number++) {
		if (nt_rng_below(&rng, one_in))
			continue;
		model_draw(&model[number], number, mark.now_ns, &rng);
		if (!only_lasting && !nt_rng_below(&rng, 3))
			model[number].item.expires_ns = nt_rng_below(&rng, 2) * (mark.now_ns + 20);
		assert_int_equal(rkv_output_add(&lsm, &output, &model[number].item), 0);
	}
	assert_int_equal(rkv_lsm_add(&lsm, &output, &mark), 0);
}

static const struct rkv_item *if_live(const struct rkv_item *item)
{
	return rkv_is_live(item, &lsm.mark, lsm.mark.now_ns) ? item : NULL;
}

static int check_key(unsigned number)
{
	static const struct modelled absent;
	const struct rkv_item *item;
	char text[UINT8_MAX + 1];
	int err = rkv_lsm_get(&lsm, model_key(number, text), &item);

	if (!err)
		assert_same_item(if_live(item),
				 if_live(&model[number].item) ? &model[number] : &absent);
	return err;
}

/* Reads all that follows a key, and copies it to `output`. */
static void check_scan(unsigned first, struct rkv_output *output)
{
	struct rkv_merge merge = {0};
	const struct rkv_item *item;
	char text[UINT8_MAX + 1];

	assert_int_equal(
		rkv_merge_add_all(&lsm, &merge,
				  first ? model_key(first - 1, text) : (struct rkv_key){"", 0}),
		0);
	for (unsigned number = first; number <= MODEL_KEYS; number++) {
		if (number < MODEL_KEYS && !if_live(&model[number].item))
			continue;
		do
			assert_int_equal(rkv_merge_next(disk, &merge, &item), 0);
		while (item && !if_live(item));
		assert_same_item(item,
				 number < MODEL_KEYS ? &model[number] : &(struct modelled){0});
		if (item)
			assert_int_equal(rkv_output_add(&lsm, output, item), 0);
	}
	rkv_merge_close(&merge);
}

static int count_file(void *count, const char *name)
{
	++*(unsigned *)count;
	return 0;
}

static void assert_no_stray_files(void)
{
	unsigned files = 0, tables = 0;

	disk->list(disk, count_file, &files);
	for (unsigned level = 0; level < RKV_LEVELS; level++)
		tables += lsm.levels[level].count;
	assert_int_equal(files, tables + 1);
}

static void take_a_turn(void)
{
	struct rkv_output copy = {.level = 2};
	uint64_t draw = nt_rng_below(&rng, 100);

	if (draw < 35) {
		flush(20 << nt_rng_below(&rng, 6), false);
	} else if (draw < 95) {
		assert_true(rkv_lsm_compact(&lsm) >= 0);
	} else if (draw < 97) {
		assert_int_equal(reopen_as(1), 0);
		assert_no_stray_files();
	} else if (draw < 99 || nt_rng_below(&rng, 3)) {
		check_scan((unsigned)nt_rng_below(&rng, MODEL_KEYS), &copy);
		assert_int_equal(rkv_output_abandon(&lsm, &copy), 0);
	} else {
		check_scan(0, &copy);
		assert_int_equal(rkv_lsm_replace(&lsm, &copy, &lsm.mark), 0);
		assert_no_stray_files();
	}
}

static void the_levels_agree_with_an_array(void **state)
{
	unsigned deep_turns = 0;

	for (uint64_t seed = 0; seed < 6; seed++) {
		begin(seed);
		for (unsigned turn = 0; turn < 600; turn++) {
			take_a_turn();
			deep_turns +=
				lsm.levels[1].count && lsm.levels[2].count && lsm.levels[3].count;
			for (unsigned i = 0; i < 10; i++)
				assert_int_equal(
					check_key((unsigned)nt_rng_below(&rng, MODEL_KEYS)), 0);
		}
		end();
	}
	assert_true(deep_turns > 100);
}

static void writes_that_outrun_compaction_wait_and_it_ends_within_the_limits(void **state)
{
	begin(1);
	for (unsigned i = 0; i < 100; i++)
		flush(30, true);
	assert_true(lsm.compactions > 5);
	while (rkv_lsm_compact(&lsm) == NT_BUSY)
		continue;
	for (unsigned level = 1; level < RKV_LEVELS; level++)
		assert_true(rkv_level_bytes(&lsm.levels[level]) <=
			    rkv_level_limit_bytes(&lsm, level));
	for (unsigned number = 0; number < MODEL_KEYS; number++)
		assert_int_equal(check_key(number), 0);
	assert_no_stray_files();
	end();
}

static void an_absent_key_seldom_reads_a_block(void **state)
{
	unsigned absent = 0;

	begin(2);
	flush(2, true);
	reads = 0;
	for (unsigned number = 0; number < MODEL_KEYS; number++)
		absent += !model[number].item.key_len && check_key(number) == 0;
	assert_true(absent > 200 && reads < absent / 25);
	end();
}

static void flip(int file, uint64_t offset, uint8_t bits)
{
	uint8_t byte;

	disk->read(disk, file, offset, &byte, 1);
	byte ^= bits;
	disk->write(disk, file, offset, &byte, 1);
}

static void any_changed_byte_is_named_and_never_served(void **state)
{
	static const char *const names[] = {"manifest", "table-1"};

	begin(3);
	flush(60, true);
	for (size_t i = 0; i < NT_COUNT(names); i++) {
		int file = disk->open_file(disk, names[i], false);

		for (uint64_t offset = 0; offset < (uint64_t)disk->size(disk, file); offset++) {
			flip(file, offset, 1U << offset % 8);

			int err = reopen_as(1);

			for (unsigned number = 0; !err && number < MODEL_KEYS; number++)
				err = model[number].item.key_len ? check_key(number) : 0;
			assert_true(err == -EBADMSG || err == -EPROTO);
			assert_error(names[i]);
			flip(file, offset, 1U << offset % 8);
		}
		flip(file, offsetof(struct rkv_file_header, format), 3);
		assert_int_equal(reopen_as(1), -EPROTO);
		assert_error("has format 2, and this version reads format 1");
		flip(file, offsetof(struct rkv_file_header, format), 3);
		disk->close_file(disk, file);
	}
	assert_int_equal(reopen_as(1), 0);
	end();
}

static void missing_files_and_other_shards_are_refused(void **state)
{
	begin(4);
	flush(60, true);
	assert_int_equal(reopen_as(2), -EPROTO);
	assert_error("shard 0 of 1, and not of server 1, shard 0 of 2");
	disk->rename(disk, "table-1", "aside");
	assert_int_equal(reopen_as(1), -EBADMSG);
	assert_error("table-1 is missing");
	disk->rename(disk, "aside", "table-1");
	disk->remove(disk, "manifest");
	assert_int_equal(reopen_as(1), -EBADMSG);
	assert_error("manifest is missing");
	end();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_levels_agree_with_an_array),
		TEST(writes_that_outrun_compaction_wait_and_it_ends_within_the_limits),
		TEST(an_absent_key_seldom_reads_a_block),
		TEST(any_changed_byte_is_named_and_never_served),
		TEST(missing_files_and_other_shards_are_refused),
	};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

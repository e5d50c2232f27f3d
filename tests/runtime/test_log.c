/* test_log [CARD_JSON]: logs on a real disk, or on the simulated one, which can also crash. */
#include <stdio.h>
#include <stdlib.h>

#include <nictune/log.h>
#include <nictune/series.h>

#include "fabric/sim/simulator.h"
#include "support.h"

#define SEEDS 25
#define MAX_RECORDS 40
#define MAX_FILE_BYTES (64 * NT_KIB)
#define HEADER_BYTES 32
#define OWNER_AND_FORMAT_BYTES 12

static const struct nt_log_kind kind = {"test.log", 3};
static const char *card_path;
static char path[64];
static struct nt_disk *disk;
static struct nt_log journal;
static struct nt_rng rng;
static uint8_t payload[NT_LOG_MAX_RECORD_BYTES + 1];

/* What was appended. Each record's bytes follow from its seed. */
static struct {
	uint32_t lens[MAX_RECORDS];
	uint64_t seeds[MAX_RECORDS], ends[MAX_RECORDS];
	unsigned count, synced, read;
} model;

struct image {
	size_t len;
	uint8_t bytes[MAX_FILE_BYTES];
};

static void append(uint32_t len)
{
	uint32_t head_len = (uint32_t)nt_rng_below(&rng, len + 1);

	nt_fill_pattern(payload, len, model.seeds[model.count] = nt_rng_next(&rng));
	assert_int_equal(
		nt_log_append(&journal, payload, head_len, payload + head_len, len - head_len), 0);
	model.lens[model.count] = len;
	model.ends[model.count++] = journal.bytes;
}

static void append_some(void)
{
	for (uint64_t left = 1 + nt_rng_below(&rng, 6); left; left--)
		append((uint32_t)nt_rng_below(&rng, nt_rng_below(&rng, 2) ? 20 : 1200));
}

static void sync_all(void)
{
	assert_int_equal(nt_log_sync(&journal), 0);
	model.synced = model.count;
}

/* Some records that are synced, and then some that are only flushed. */
static void write_log(uint64_t seed)
{
	rng.state = seed;
	model.count = 0;
	nt_log_close(&journal);
	assert_int_equal(nt_log_create(&journal, disk, "log", &kind), 0);
	append_some();
	sync_all();
	append_some();
	assert_int_equal(nt_log_flush(&journal), 0);
}

static int compare(void *arg, const void *data, uint32_t len)
{
	assert_true(model.read < model.count && (uintptr_t)data % 8 == 0);
	assert_int_equal(len, model.lens[model.read]);
	nt_fill_pattern(payload, len, model.seeds[model.read++]);
	assert_memory_equal(data, payload, len);
	return 0;
}

static int reopen_as(const struct nt_log_kind *as)
{
	nt_log_close(&journal);
	nt_error_clear(&fabric->error);
	model.read = 0;
	return nt_log_open(&journal, disk, "log", as, compare, NULL);
}

static void assert_synced_records_stay_and_more_can_follow(void)
{
	assert_int_equal(reopen_as(&kind), 0);
	assert_true(model.read >= model.synced);
	model.count = model.read;
	append_some();
	sync_all();
	assert_int_equal(reopen_as(&kind), 0);
	assert_int_equal(model.read, model.count);
}

static void read_image(struct image *image)
{
	int file = disk->open_file(disk, "log", false);

	assert_true(file >= 0);
	image->len = (size_t)disk->read(disk, file, 0, image->bytes, MAX_FILE_BYTES);
	disk->close_file(disk, file);
}

static void write_image(const struct image *image)
{
	int file = disk->open_file(disk, "log", true);

	assert_int_equal(disk->write(disk, file, 0, image->bytes, image->len), 0);
	disk->close_file(disk, file);
}

static void assert_file_is(const struct image *expected)
{
	static struct image image;

	read_image(&image);
	assert_int_equal(image.len, expected->len);
	assert_memory_equal(image.bytes, expected->bytes, image.len);
}

static void records_of_every_size_come_back(void **state)
{
	write_log(0);
	append(0);
	append(NT_LOG_MAX_RECORD_BYTES);
	append(NT_LOG_MAX_RECORD_BYTES - 1);
	assert_int_equal(nt_log_append(&journal, payload, 1, payload, NT_LOG_MAX_RECORD_BYTES),
			 -EMSGSIZE);
	sync_all();
	assert_synced_records_stay_and_more_can_follow();
}

static void a_torn_end_is_dropped_from_its_first_flaw(void **state)
{
	static struct image image;

	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		write_log(seed);
		read_image(&image);

		unsigned torn =
			model.synced + (unsigned)nt_rng_below(&rng, model.count - model.synced);
		uint64_t start = model.ends[torn - 1];

		if (seed % 2)
			image.len = start + nt_rng_below(&rng, model.ends[torn] - start);
		else
			image.bytes[start + nt_rng_below(&rng, 24 + model.lens[torn])] ^= 0x10;
		write_image(&image);
		assert_int_equal(reopen_as(&kind), 0);
		assert_int_equal(model.read, torn);
		assert_synced_records_stay_and_more_can_follow();
	}
}

static void damage_to_what_was_synced_is_named_and_left_alone(void **state)
{
	static struct image image;
	char words[128];

	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		write_log(seed);
		read_image(&image);

		unsigned hit = (unsigned)nt_rng_below(&rng, model.synced);
		uint64_t start = hit ? model.ends[hit - 1] : HEADER_BYTES;

		image.bytes[start + nt_rng_below(&rng, 24 + model.lens[hit])] ^=
			1U << nt_rng_below(&rng, 8);
		write_image(&image);
		assert_int_equal(reopen_as(&kind), -EBADMSG);
		snprintf(words, sizeof(words), "%s/log is damaged at byte %u", path,
			 (unsigned)start);
		assert_string_equal(fabric->error.text, words);
		assert_file_is(&image);
	}
}

static void every_byte_of_the_header_is_checked(void **state)
{
	static struct image image;

	write_log(1);
	read_image(&image);
	for (unsigned at = 0; at < HEADER_BYTES; at++) {
		image.bytes[at] ^= 1;
		write_image(&image);
		assert_int_equal(reopen_as(&kind),
				 at < OWNER_AND_FORMAT_BYTES ? -EPROTO : -EBADMSG);
		assert_file_is(&image);
		image.bytes[at] ^= 1;
	}
}

static void another_owner_and_a_newer_format_are_refused(void **state)
{
	static struct image image;

	write_log(2);
	read_image(&image);
	assert_int_equal(reopen_as(&(struct nt_log_kind){"other", 3}), -EPROTO);
	assert_error("log is not a file of other");
	assert_int_equal(reopen_as(&(struct nt_log_kind){"test.log", 2}), -EPROTO);
	assert_error("log has format 3, and this version reads format 2");
	assert_file_is(&image);
	nt_error_clear(&fabric->error);
	assert_int_equal(nt_log_open(&journal, disk, "absent", &kind, compare, NULL), -ENOENT);
	assert_false(fabric->error.set);
}

static void a_series_has_only_the_names_that_it_would_write(void **state)
{
	const struct nt_series series = {"part.", 3};
	const char *names[] = {"part.1000", "part.007",	 "part.020",
			       "part.000",  "part.2",	 "part.0003",
			       "part.+04",  "part.-01",	 "part.005.bak",
			       "part.",	    "other.006", "part.99999999999999999999"};
	uint64_t first, last;

	assert_int_equal(nt_series_span(&series, disk, &first, &last), 0);
	assert_true(!first && !last);
	for (size_t i = 0; i < NT_COUNT(names); i++)
		disk->close_file(disk, disk->open_file(disk, names[i], true));
	assert_int_equal(nt_series_span(&series, disk, &first, &last), 0);
	assert_int_equal(first, 7);
	assert_int_equal(last, 1000);
}

static void a_folder_has_one_user_at_a_time(void **state)
{
	struct nt_disk *second;

	write_log(3);
	assert_int_equal(nt_disk_open(fabric, path, &second), -EBUSY);
	assert_error("another process is using");
	nt_log_close(&journal);
	disk->close(disk);
	assert_int_equal(nt_disk_open(fabric, path, &disk), 0);
	assert_synced_records_stay_and_more_can_follow();
}

static void crash(void)
{
	nt_log_close(&journal);
	disk->close(disk);
	nt_sim_crash_disks(fabric);
	assert_int_equal(nt_disk_open(fabric, path, &disk), 0);
}

static void a_crash_loses_and_garbles_only_what_was_not_synced(void **state)
{
	static struct image before, after;
	unsigned shortened = 0, garbled = 0, lost = 0, kept = 0;

	for (uint64_t seed = 0; seed < 8 * SEEDS; seed++) {
		write_log(seed);
		read_image(&before);
		crash();
		read_image(&after);
		assert_memory_equal(before.bytes, after.bytes, model.ends[model.synced - 1]);
		shortened += after.len < before.len;
		garbled += memcmp(before.bytes, after.bytes, after.len) != 0;
		assert_int_equal(reopen_as(&kind), 0);
		lost += model.read < model.count;
		kept += model.read > model.synced;
		assert_synced_records_stay_and_more_can_follow();
	}
	assert_true(shortened > SEEDS && garbled > SEEDS && lost > SEEDS && kept > SEEDS / 2);
}

static void a_power_failure_leaves_the_old_log_or_the_new(void **state)
{
	unsigned old = 0, new_though_failed = 0;

	for (unsigned seed = 0; seed < 4 * SEEDS; seed++) {
		write_log(seed);
		sync_all();
		nt_log_close(&journal);
		nt_sim_fail_power_after(fabric, 1 + seed % 6);

		int err = nt_log_create(&journal, disk, "log", &kind);

		assert_int_equal(err, nt_sim_has_lost_power(fabric) ? -EIO : 0);
		crash();
		assert_int_equal(reopen_as(&kind), 0);
		assert_true(model.read == 0 || (err && model.read == model.count));
		old += model.read > 0;
		new_though_failed += err && !model.read;
	}
	assert_true(old > SEEDS && new_though_failed > 0);
}

static int open_disk(void **state)
{
	if (card_path ? open_simulated_fabric(card_path) : open_fabric(state))
		return -1;
	snprintf(path, sizeof(path), "%s/data/inner", scratch_dir);
	return nt_disk_open(fabric, path, &disk);
}

static int close_disk(void **state)
{
	nt_log_close(&journal);
	disk->close(disk);
	return close_fabric(state);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(records_of_every_size_come_back),
		TEST(a_torn_end_is_dropped_from_its_first_flaw),
		TEST(damage_to_what_was_synced_is_named_and_left_alone),
		TEST(every_byte_of_the_header_is_checked),
		TEST(another_owner_and_a_newer_format_are_refused),
		TEST(a_series_has_only_the_names_that_it_would_write),
		TEST(a_folder_has_one_user_at_a_time),
		TEST(a_crash_loses_and_garbles_only_what_was_not_synced),
		TEST(a_power_failure_leaves_the_old_log_or_the_new),
	};

	card_path = argc > 1 ? argv[1] : NULL;
	/* The last two need a disk that can crash. */
	return _cmocka_run_group_tests("log", tests, NT_COUNT(tests) - (card_path ? 0 : 2),
				       open_disk, close_disk);
}

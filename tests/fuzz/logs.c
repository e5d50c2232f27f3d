/* Log files, and the records that rkv and txn keep in them. */
#include "apps/rkv/rkv.h"
#include "apps/txn/files.h"
#include "fuzz.h"

#define RECORDS 12
#define RECORD_WORDS 512

static const struct nt_log_kind rkv_kind = {"rkv.log", RKV_FORMAT};
static struct nt_log log_file;
static struct nt_disk *disk;

static uint32_t make_record(unsigned number, uint8_t *out)
{
	nt_fill_pattern(out, (size_t)7 * number, number);
	return 7 * number;
}

static int expect_record(void *count, const void *data, uint32_t len)
{
	uint8_t expected[7 * RECORDS];

	CHECK(*(unsigned *)count < RECORDS && len == make_record((*(unsigned *)count)++, expected));
	CHECK(memcmp(data, expected, len) == 0);
	return 0;
}

/* Whatever happens to the file, it gives its first records as they were, or is refused. */
static int damage_file(struct input *input)
{
	uint64_t syncs = take_number(input, 2);
	uint8_t record[7 * RECORDS];
	unsigned count = 0;

	CHECK(nt_log_create(&log_file, disk, "log", &rkv_kind) == 0);
	for (unsigned i = 0; i < RECORDS; i++) {
		CHECK(nt_log_append(&log_file, record, make_record(i, record), NULL, 0) == 0);
		CHECK((syncs >> i & 1 ? nt_log_sync : nt_log_flush)(&log_file) == 0);
	}
	nt_log_close(&log_file);
	edit_file(input, disk, "log");
	return nt_log_open(&log_file, disk, "log", &rkv_kind, expect_record, &count);
}

static void append_edited(struct input *input, const void *sample, size_t len)
{
	uint64_t record[RECORD_WORDS];

	len = take_edits(input, memcpy(record, sample, len), len, sizeof(record));
	CHECK(nt_log_append(&log_file, record, (uint32_t)len, NULL, 0) == 0);
	CHECK(nt_log_flush(&log_file) == 0);
}

static int read_txn_records(struct input *input)
{
	const struct txn_conf conf = {.shards = 1, .parts = 2};
	struct txn_reading reading = {&conf, .room = take_number(input, 1)};
	struct {
		uint64_t type;
		struct txn_file_head head;
	} head = {1, {.shards = 1}};
	uint64_t items[8] = {2}, seal = 3;
	uint8_t *end = txn_item_put((uint8_t *)(items + 1), (struct txn_item){1, 5, .key_len = 3},
				    "key", "value");

	reading.part = (unsigned)take_number(input, 1) % 3;
	CHECK(nt_log_create(&log_file, disk, "log", &txn_segment_kind) == 0);
	append_edited(input, &head, sizeof(head));
	while (take_number(input, 1) % 4)
		append_edited(input, items, (size_t)(end - (uint8_t *)items));
	append_edited(input, &seal, sizeof(seal));
	nt_log_close(&log_file);
	reading.out = malloc(reading.room + 1);

	int err = txn_file_read(&log_file, disk, "log", &txn_segment_kind, &reading);

	CHECK(reading.len <= reading.room);
	free(reading.out);
	return err;
}

static int journal_result;

static int start_journal(struct nt_run *run)
{
	struct rkv_mark opened = {.slot = 1};
	const struct rkv_conf conf = {.shards = 1, .opened = &opened};
	struct nt_actor self = {nt_run_alloc(run, NT_MEMORY_SPARSE, rkv_journal_actor.state_bytes),
				.arg = &conf, .fabric = fabric};

	journal_result = rkv_journal_actor.init(&self, run);
	return 0;
}

static int read_rkv_records(struct input *input)
{
	struct {
		struct rkv_vote vote;
		struct rkv_entry entry;
		char key_and_value[8];
	} sample = {{.entry_bytes = sizeof(sample) - sizeof(sample.vote)},
		    {.mark.slot = 2, .item = {.key_len = 3, .value_len = 5}},
		    "keyvalue"};
	struct nt_disk *folder;
	char text[200];

	snprintf(text, sizeof(text), "%s/server1/shard0/log", scratch_dir);
	CHECK(nt_disk_open(fabric, text, &folder) == 0);
	for (int segment = 1; segment <= 2; segment++) {
		snprintf(text, sizeof(text), "log-%d", segment);
		CHECK(nt_log_create(&log_file, folder, text, &rkv_kind) == 0);
		while (take_number(input, 1) % 4)
			append_edited(input, &sample, sizeof(sample));
		nt_log_close(&log_file);
	}
	folder->close(folder);
	snprintf(text, sizeof(text), "{\"data\": \"%s\"}", scratch_dir);
	release_side(prepare_side(NT_HOST, text, start_journal));
	return journal_result;
}

void fuzz_begin(void)
{
}

void fuzz_one(struct input *input)
{
	int (*const ways[])(struct input *) = {damage_file, read_txn_records, read_rkv_records};

	CHECK(nt_disk_open(fabric, NULL, &disk) == 0);

	int err = ways[take_number(input, 1) % NT_COUNT(ways)](input);

	CHECK(!err || err == -EBADMSG || err == -EPROTO);
	nt_log_close(&log_file);
	disk->close(disk);
}

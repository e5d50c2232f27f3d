/* rkv's SSTables and their manifest: damage is refused, or does no harm. */
#include "../runtime/apps/rkv/model.h"
#include "apps/rkv/lsm.h"
#include "fuzz.h"

#define TABLES 3
#define KEYS 24

static struct rkv_lsm lsm;
static struct modelled model[KEYS];

/* With every checksum 0, the edits reach the code behind them. */
static bool is_blind;

/* NOLINTBEGIN(*-reserved-identifier, cert-dcl*) */
uint64_t __real_rkv_hash(const void *data, size_t len, uint64_t seed);

uint64_t __wrap_rkv_hash(const void *data, size_t len, uint64_t seed)
{
	touch(data, len);
	return is_blind ? 0 : __real_rkv_hash(data, len, seed);
}
/* NOLINTEND(*-reserved-identifier, cert-dcl*) */

static int open_lsm(struct nt_disk *disk)
{
	memset(&lsm, 0, sizeof(lsm));
	return rkv_lsm_open(&lsm, &(struct rkv_lsm_conf){disk, 0, 0, 1, NT_KIB, 256, false});
}

static void add_table(unsigned stride)
{
	static struct rkv_output output;
	struct rkv_mark mark = {lsm.mark.slot + 1, .now_ns = lsm.mark.slot + 1};
	struct nt_rng rng = {stride};

	for (unsigned number = 0; number < KEYS; number += stride) {
		model_draw(&model[number], number, mark.now_ns, &rng);
		CHECK(rkv_output_add(&lsm, &output, &model[number].item) == 0);
	}
	CHECK(rkv_lsm_add(&lsm, &output, &mark) == 0);
}

static int get_all(void)
{
	char text[UINT8_MAX + 1];
	const struct rkv_item *item;
	int err = 0;

	for (unsigned number = 0; number < KEYS; number++) {
		if ((err = rkv_lsm_get(&lsm, model_key(number, text), &item)))
			break;
		touch(item, item ? rkv_item_bytes(item) : 0);
		CHECK(is_blind ||
		      (item && memcmp(item, &model[number], rkv_item_bytes(item)) == 0));
	}
	return err;
}

static int compact(struct nt_disk *disk)
{
	static struct rkv_output output;
	struct rkv_merge merge = {0};
	const struct rkv_item *item;
	int err = rkv_merge_add_all(&lsm, &merge, (struct rkv_key){"", 0});

	while (!err && !(err = rkv_merge_next(disk, &merge, &item)) && item)
		err = rkv_output_add(&lsm, &output, item);
	rkv_merge_close(&merge);
	if (!err)
		err = rkv_lsm_replace(&lsm, &output, &lsm.mark);
	rkv_output_close(&lsm, &output);
	return err;
}

void fuzz_begin(void)
{
}

void fuzz_one(struct input *input)
{
	const char *const names[] = {"manifest", "table-1", "table-2", "table-3"};
	struct nt_disk *disk;

	is_blind = take_number(input, 1) % 4;
	CHECK(nt_disk_open(fabric, NULL, &disk) == 0 && open_lsm(disk) == 0);
	for (unsigned stride = 1; stride <= TABLES; stride++)
		add_table(stride);
	rkv_lsm_close(&lsm);
	while (input->left)
		edit_file(input, disk, names[take_number(input, 1) % NT_COUNT(names)]);

	int err = open_lsm(disk);

	err = err ? err : get_all();
	err = err ? err : compact(disk);
	err = err ? err : get_all();
	CHECK(!err || ((err == -EBADMSG || err == -EPROTO) && fabric->error.set));
	rkv_lsm_close(&lsm);
	disk->close(disk);
}

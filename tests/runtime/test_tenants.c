/* The dispatcher's schedulers, the stripes, and a switch whose rings the test fills and empties. */
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <isa-l/igzip_lib.h>

#include <nictune/udp.h>

#include "apps/tenants/apps.h"
#include "apps/tenants/ipv4.h"
#include "tenant/dwrr.h"
#include "tenant/half.h"
#include "tenant/tokens.h"

#include "support.h"

static struct tenancy random_tenancy(struct nt_rng *rng, unsigned count)
{
	struct tenancy tenancy = {.count = count};

	for (unsigned i = 0; i < count; i++) {
		tenancy.tenants[i].weight = 1 + (unsigned)nt_rng_below(rng, 10);
		tenancy.tenants[i].cores = 1 + (unsigned)nt_rng_below(rng, 8);
		tenancy.total_weight += tenancy.tenants[i].weight;
	}
	return tenancy;
}

static void backlogged_queues_get_bytes_by_weight_for_any_sizes(void **state)
{
	for (uint64_t seed = 0; seed < 100; seed++) {
		struct nt_rng rng = {seed};
		unsigned count = 2 + (unsigned)nt_rng_below(&rng, DWRR_MAX_QUEUES - 1);
		unsigned backlogged = 1 | (unsigned)nt_rng_below(&rng, 1U << count);
		unsigned weights[DWRR_MAX_QUEUES], spreads[DWRR_MAX_QUEUES];
		double bytes[DWRR_MAX_QUEUES] = {0};
		struct dwrr dwrr;

		for (unsigned i = 0; i < count; i++) {
			weights[i] = 1 + (unsigned)nt_rng_below(&rng, MAX_WEIGHT);
			spreads[i] = 1 + (unsigned)nt_rng_below(&rng, 1455);
		}
		nt_dwrr_init(&dwrr, weights, count);
		for (int sent = 0; sent < 5000; sent++) {
			unsigned next = nt_dwrr_next(&dwrr, backlogged);
			uint32_t len = 60 + (uint32_t)nt_rng_below(&rng, spreads[next]);

			assert_true(backlogged >> next & 1);
			nt_dwrr_charge(&dwrr, len);
			bytes[next] += len;
		}
		/* Each is at most a packet and a quantum from its due. */
		for (unsigned i = 1; i < count; i++)
			assert_true(!(backlogged >> i & 1) ||
				    fabs(bytes[i] / weights[i] - bytes[0] / weights[0]) <=
					    2538.0 / weights[i] + 2538.0 / weights[0]);
	}
}

/* Those in `busy` always have a request on every core. Gives each tenant's part of the time. */
static void compete(const struct tenancy *tenancy, unsigned busy, const double *prices_ns,
		    double *parts)
{
	const uint64_t warmup_ns = 20 * NT_MS, end_ns = 120 * NT_MS;
	struct tokens tokens;

	nt_tokens_init(&tokens, tenancy, 100.0 * NT_US);
	for (uint64_t now_ns = 1; now_ns < end_ns; now_ns += 10 * NT_US) {
		nt_tokens_refill(&tokens, now_ns);
		for (unsigned i = 0; i < tenancy->count; i++)
			for (unsigned core = 0; busy >> i & 1 && core < tenancy->tenants[i].cores;
			     core++)
				if (nt_tokens_take(&tokens, i, core, prices_ns[i]) &&
				    now_ns > warmup_ns)
					parts[i] += prices_ns[i] / (double)(end_ns - warmup_ns);
	}
}

static void busy_tenants_get_their_share_and_all_that_is_spare(void **state)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		struct nt_rng rng = {seed};
		struct tenancy tenancy = random_tenancy(&rng, 2 + (unsigned)nt_rng_below(&rng, 4));
		unsigned busy = seed % 4 ? 1 | (unsigned)nt_rng_next(&rng) : 1;
		double prices_ns[MAX_TENANTS], parts[MAX_TENANTS] = {0}, total = 0;

		for (unsigned i = 0; i < tenancy.count; i++)
			prices_ns[i] = 12e3 + (double)nt_rng_below(&rng, 88 * NT_US);
		compete(&tenancy, busy, prices_ns, parts);
		for (unsigned i = 0; i < tenancy.count; i++) {
			double share = (double)tenancy.tenants[i].weight / tenancy.total_weight;

			assert_true(!(busy >> i & 1) || parts[i] > 0.98 * share);
			total += parts[i];
		}
		assert_true(total > 0.97 && total < 1.02);
	}
}

static void stripes_cover_the_sets_once(void **state)
{
	const size_t way_bytes = 256 * NT_KIB;
	struct tenancy equal = {.count = 16, .total_weight = 16};
	struct stripes own;

	for (uint64_t seed = 0; seed < 50; seed++) {
		struct nt_rng rng = {seed};
		struct tenancy tenancy = random_tenancy(&rng, 2 + (unsigned)nt_rng_below(&rng, 15));
		size_t end = 0;

		for (unsigned i = 0; i < tenancy.count; i++, end += own.bytes) {
			assert_null(nt_stripes_plan(&tenancy, i, way_bytes, 4096, &own));
			assert_true(own.first_byte == end && own.bytes >= 4096);
			assert_in_range(nt_stripes_address(&own, nt_rng_below(&rng, 1U << 30)) %
						way_bytes,
					end, end + own.bytes - 1);
		}
		assert_int_equal(end, way_bytes);
	}
	for (unsigned i = 0; i < equal.count; i++)
		equal.tenants[i].weight = 1;
	assert_null(nt_stripes_plan(&equal, 5, way_bytes, 4096, &own));
	assert_int_equal(own.bytes, 16 * NT_KIB);
	assert_non_null(nt_stripes_plan(&equal, 5, 32 * NT_KIB, 4096, &own));
	assert_non_null(nt_stripes_plan(&equal, 5, NT_NEVER, 4096, &own));
}

/* It needs transparent huge pages, and the right to see physical addresses. */
static void striped_memory_has_only_its_own_colours(void **state)
{
	const struct stripes own = {256 * NT_KIB, 64 * NT_KIB, 64 * NT_KIB};
	const size_t len = 2 * NT_MIB, page_bytes = (size_t)getpagesize();
	uint8_t *memory =
		mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	bool is_mapped = page_bytes == 4096 && !nt_stripes_map(&own, memory, len);
	int pagemap = open("/proc/self/pagemap", O_RDONLY);
	size_t seen = 0, right = 0;

	for (size_t at = 0; is_mapped && at < len; at += page_bytes) {
		uint64_t entry = 0;

		assert_int_equal(memory[at]++, 0);
		if (pread(pagemap, &entry, 8, (off_t)((uintptr_t)(memory + at) / page_bytes * 8)) !=
			    8 ||
		    !(entry << 9))
			break;
		seen++;
		right += entry * page_bytes % own.way_bytes - own.first_byte < own.bytes;
	}
	close(pagemap);
	munmap(memory, len);
	if (!seen)
		skip();
	/* The kernel may have moved a few to make room. */
	assert_true(right >= seen - seen / 8);
}

static void write_file(const char *folder, const char *name, const char *text)
{
	char path[256];

	snprintf(path, sizeof(path), "%s/%s", folder, name);

	FILE *file = text ? fopen(path, "w") : NULL;

	assert_int_equal(file ? fputs(text, file) < 0 || fclose(file) : mkdir(path, 0700), 0);
}

static void assert_file(const char *name, const char *expected)
{
	char path[256], text[64] = "";

	snprintf(path, sizeof(path), "%s/%s", scratch_dir, name);

	int fd = open(path, O_RDONLY);

	assert_true(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	assert_string_equal(text, expected);
}

static int join_resctrl(struct nt_run *run)
{
	const struct tenancy tenancy = {
		{{.weight = 1}, {.weight = 4}}, .count = 2, .total_weight = 5};

	assert_int_equal(nt_resctrl_join(run, scratch_dir, &tenancy, 1, 77), -ENOTSUP);
	write_file(scratch_dir, "info", NULL);
	write_file(scratch_dir, "info/L3", NULL);
	write_file(scratch_dir, "info/L3/cbm_mask", "fff\n");
	write_file(scratch_dir, "schemata", "    MB:0=100;2=100\n    L3:0=fff;2=fff\n");
	return nt_resctrl_join(run, scratch_dir, &tenancy, 1, 77);
}

static void a_resctrl_group_gets_its_ways_in_every_cache(void **state)
{
	release_side(prepare_side(NT_SOC, "{}", join_resctrl));
	assert_file("nictune-1/schemata", "L3:0=ff8;2=ff8\n");
	assert_file("nictune-1/tasks", "77\n");
}

/* A switch on one core, whose calls run in software. The test is its dispatcher. */
static struct half half;
static struct arena_ends ends;
static struct shift shift;

static void start_switch(const char *rules)
{
	json_t *options =
		json_pack("{s:o, s:b}", "rules", json_loads(rules, 0, NULL), "blocking", 0);

	half = (struct half){.fabric = fabric, .app = &vswitch_app, .brief.role = NT_SOC};
	half.brief.tenant =
		(struct tenant){"switch", .cores = 1, .classes = 1, .memory_bytes = NT_MIB,
				.engines = 1U << NT_OP_DEFLATE | 1U << NT_OP_INFLATE};
	nt_tuning_defaults(&half.brief.tuning);
	arena_attach(&ends, nt_memory_alloc(fabric, NT_MEMORY_SPARSE, sizeof(struct arena)));
	assert_int_equal(nt_half_reserve(&half), 0);
	assert_int_equal(nt_half_open(&half, options, ends.arena), 0);
	shift = (struct shift){fabric, {half.cells}, .count = 1};
	json_decref(options);
}

static int stop_switch(void **state)
{
	nt_half_close(&half);
	nt_memory_free(fabric, NT_MEMORY_SPARSE, ends.arena, sizeof(struct arena));
	return reset_fabric(state);
}

/* What comes out lasts until the next call, and has no length if it was dropped. */
static struct nt_packet pass(const uint8_t *frame, uint32_t len)
{
	struct nt_packet out = {0};

	ring_publish_read(&ends.to_wire[0]);
	assert_true(ring_put(&ends.from_wire, frame, len));
	ring_publish_written(&ends.from_wire);
	while (nt_shift_step(&shift) == NT_BUSY)
		ends.arena->finished = ends.arena->submitted;
	assert_false(half.is_down);
	ends.to_wire[0].at += ring_peek(&ends.to_wire[0], &out);
	return out;
}

#define ANY "[-1, 4294967296]"
#define RULE(protocol, port, actions)                                                              \
	"{\"ranges\": [" ANY "," ANY "," ANY "," protocol "," ANY "," port                         \
	"], \"actions\": " actions "}"

static uint32_t build_text(uint8_t *frame, uint32_t len, uint64_t seed)
{
	const struct nt_endpoint from = nt_link_endpoint(NT_CLIENT, 0),
				 to = nt_link_endpoint(NT_SOC, 1);

	nt_fill_text(nt_udp_build(frame, &from, &to, len), len, seed);
	return NT_UDP_HEADER_BYTES + len;
}

static void the_first_matching_rule_acts(void **state)
{
	uint8_t frame[100], other[100];
	uint32_t len = build_text(frame, 50, 1);

	start_switch("[" RULE("[17, 17]", "[49153, 49153]",
			      "[0, 1, 2, 6]") "," RULE("[17, 17]", ANY, "[6]") "]");
	memcpy(other, frame, len);
	nt_udp_reverse(other);
	assert_memory_equal(pass(frame, len).data, other, len);
	assert_memory_equal(pass(other, len).data, other, len);
	frame[12] = 0x86;
	assert_int_equal(pass(frame, len).len, 0);
}

static void assert_is_ipcomp_of(const struct nt_packet *packed, const uint8_t *frame, uint32_t len)
{
	static struct inflate_state stream;
	uint8_t plain[NT_MAX_FRAME_BYTES];

	assert_int_equal(packed->data[23], 108);
	assert_int_equal(packed->data[16] << 8 | packed->data[17], packed->len - 14);
	assert_int_equal(rte_raw_cksum(packed->data + 14, 20), UINT16_MAX);
	assert_memory_equal(packed->data + 34, "\x11\0\0\x02", 4);
	isal_inflate_init(&stream);
	stream.next_in = packed->data + 38;
	stream.avail_in = packed->len - 38;
	stream.next_out = plain;
	stream.avail_out = sizeof(plain);
	assert_int_equal(isal_inflate_stateless(&stream), ISAL_DECOMP_OK);
	assert_int_equal(stream.total_out, len - 34);
	assert_memory_equal(plain, frame + 34, len - 34);
}

static void decompressing_undoes_compressing_and_damage_does_no_harm(void **state)
{
	struct nt_rng rng = {1};
	unsigned shrunk = 0;

	start_switch("[" RULE("[108, 108]", ANY, "[4, 6]") "," RULE(ANY, ANY, "[3, 6]") "]");
	for (int round = 0; round < 300; round++) {
		uint8_t frame[NT_MAX_FRAME_BYTES], copy[NT_MAX_FRAME_BYTES];
		uint32_t len = build_text(frame, 1 + (uint32_t)nt_rng_below(&rng, 1472), rng.state);
		struct nt_packet packed = pass(frame, len);

		assert_in_range(packed.len, 1, len);
		memcpy(copy, packed.data, packed.len);
		if (packed.len < len && ++shrunk)
			assert_is_ipcomp_of(&packed, frame, len);

		struct nt_packet back = pass(copy, packed.len);

		assert_int_equal(back.len, len);
		assert_memory_equal(back.data, frame, len);
		copy[nt_rng_below(&rng, NT_MIN(packed.len, 60))] = (uint8_t)nt_rng_next(&rng);
		assert_in_range(pass(copy, packed.len).len, 0, NT_MAX_FRAME_BYTES);
	}
	assert_in_range(shrunk, 200, 299);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(backlogged_queues_get_bytes_by_weight_for_any_sizes),
		TEST(busy_tenants_get_their_share_and_all_that_is_spare),
		TEST(stripes_cover_the_sets_once),
		TEST(striped_memory_has_only_its_own_colours),
		TEST(a_resctrl_group_gets_its_ways_in_every_cache),
		cmocka_unit_test_teardown(the_first_matching_rule_acts, stop_switch),
		cmocka_unit_test_teardown(decompressing_undoes_compressing_and_damage_does_no_harm,
					  stop_switch),
	};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

/* The `doca` provider on the test double, where the conformance suite does not reach. */
#include <pthread.h>
#include <stdlib.h>

#include <nictune/accel.h>

#include "../doca/double.h"
#include "fabric/provider.h"
#include "support.h"

#define BUFFER_BYTES (64 * NT_KIB)
#define OP_BYTES 128
#define OP_COUNT 100

static uint8_t *input, *output;
static struct nt_region own, region;
static struct nt_op ops[OP_COUNT];

static void close_node(void)
{
	nt_region_close(fabric, &region);
	nt_region_close(fabric, &own);
	nt_memory_free(fabric, NT_MEMORY_DEVICE, input, 2 * BUFFER_BYTES);
	input = NULL;
	nt_providers_close(fabric);
	fabric->providers = NULL;
}

/* DPDK starts once in a process, so only the providers are opened anew. */
static void open_node(const char *profile, enum nt_role role, const char *pci)
{
	json_t *conf = json_pack("{s:{s:s*}}", "doca", "pci", pci);

	close_node();
	setenv("NICTUNE_DOCA_PROFILE", profile, true);
	fabric->role = role;
	assert_int_equal(nt_providers_open(fabric, conf), 0);
	json_decref(conf);
	input = nt_memory_alloc(fabric, NT_MEMORY_DEVICE, 2 * BUFFER_BYTES);
	assert_non_null(input);
	output = input + BUFFER_BYTES;
	assert_int_equal(nt_region_export(fabric, "r", BUFFER_BYTES, &own), 0);
	assert_int_equal(nt_region_import(fabric, "r", BUFFER_BYTES, &region), 0);
	nt_fill_pattern(own.base, BUFFER_BYTES, 1);
	nt_fill_text(input, BUFFER_BYTES, 2);
}

static void open_soc_with(const char *profile, const char *variable, const char *value)
{
	setenv(variable, value, true);
	open_node(profile, NT_SOC, NULL);
	unsetenv(variable);
	doca_double.fail_call = NULL;
}

static struct nt_queue *open_queue(enum nt_opcode code, enum nt_site site)
{
	struct nt_queue *queue = NULL;

	assert_int_equal(
		nt_queue_open(fabric, &(struct nt_queue_conf){code, site, .key = {7}}, &queue), 0);
	return queue;
}

/* Operation n has the nth OP_BYTES of the region and the input, and twice that of the output. */
static void enqueue_all(struct nt_queue *queue)
{
	memset(output, 0, BUFFER_BYTES);
	for (size_t n = 0; n < OP_COUNT; n++) {
		ops[n] = (struct nt_op){queue->code,
					OP_BYTES,
					2 * OP_BYTES,
					input + n * OP_BYTES,
					output + 2 * n * OP_BYTES,
					&region,
					n * OP_BYTES,
					.iv = {(uint8_t)n},
					.status = 1};
		assert_int_equal(nt_queue_enqueue(queue, &ops[n]), 0);
	}
}

/* NULL if it never comes. The double works only when polled, so polls measure its time. */
static struct nt_op *await_op(struct nt_queue *queue)
{
	struct nt_op *done = NULL;

	for (int polls = 0; !done && polls < 10000; polls++)
		queue->poll(queue, &done, 1);
	return done;
}

static int run(struct nt_queue *queue, struct nt_op *op)
{
	int err = nt_queue_enqueue(queue, op);

	if (err)
		return err;
	queue->submit(queue);
	return await_op(queue) == op ? op->status : -ETIMEDOUT;
}

static void run_on_core(struct nt_op *op)
{
	struct nt_queue *core = open_queue(op->code, NT_ON_CORE);

	assert_int_equal(run(core, op), 0);
	core->close(core);
}

/* Two compressors need not agree on the bytes, only on what they inflate to. */
static void assert_right(const struct nt_op *op)
{
	uint8_t bytes[2 * OP_BYTES];
	struct nt_op check = *op;

	check.dst = bytes;
	if (op->code == NT_OP_DMA_READ) {
		assert_memory_equal(op->dst, own.base + op->offset, op->len);
	} else if (op->code == NT_OP_DEFLATE) {
		check = (struct nt_op){NT_OP_INFLATE, op->produced, sizeof(bytes), op->dst,
				       .dst = bytes};
		run_on_core(&check);
		assert_int_equal(check.produced, op->len);
		assert_memory_equal(bytes, op->src, op->len);
	} else {
		run_on_core(&check);
		assert_int_equal(op->produced, check.produced);
		assert_memory_equal(op->dst, bytes, op->produced);
	}
}

/* All must come back in order, and be right unless they failed. Returns how many did. */
static unsigned count_failures(struct nt_queue *queue)
{
	unsigned failures = 0;

	enqueue_all(queue);
	queue->submit(queue);
	for (size_t n = 0; n < OP_COUNT; n++) {
		assert_ptr_equal(await_op(queue), &ops[n]);
		assert_true(ops[n].status <= 0);
		if (ops[n].status)
			failures++;
		else
			assert_right(&ops[n]);
	}
	return failures;
}

static void assert_described(const char *expected)
{
	json_t *facts = json_object();

	nt_providers_describe(fabric, facts);

	char *text = json_dumps(json_object_get(facts, "doca"), 0);

	if (!strstr(text, expected))
		fail_msg("%s lacks %s", text, expected);
	free(text);
	json_decref(facts);
}

static void assert_no_engine(enum nt_opcode code)
{
	struct nt_queue *queue;

	assert_int_equal(nt_queue_open(fabric, &(struct nt_queue_conf){.code = code}, &queue),
			 -ENODEV);
}

static json_t *doca_offer(void)
{
	return json_object_get(nt_offered(fabric, "region r"), "doca");
}

static void each_card_has_its_engines_and_admits_to_being_a_double(void **state)
{
	open_node("bluefield2", NT_SOC, NULL);
	assert_described(
		"{\"version\": \"test double\", \"device\": \"0000:03:00.0\", \"engines\": "
		"[\"dma_read\", \"dma_write\", \"sha256\", \"deflate\", \"inflate\"], "
		"\"dma_max_bytes\": 2097152, \"test_double\": true}");
	assert_no_engine(NT_OP_AES_GCM);
	open_node("bluefield3", NT_SOC, "03:00.0");
	assert_described("[\"dma_read\", \"dma_write\", \"aes_gcm\", \"inflate\"]");
	assert_no_engine(NT_OP_SHA256);
	assert_no_engine(NT_OP_DEFLATE);

	struct nt_queue *queue = open_queue(NT_OP_DMA_WRITE, NT_ON_DEVICE);

	assert_string_equal(queue->driver, "doca_dma_test_double");
	assert_int_equal(queue->max_pieces, NT_MAX_GATHER);
	queue->close(queue);
}

static void a_host_only_exports(void **state)
{
	open_node("bluefield2", NT_HOST, DOCA_DOUBLE_PCI);
	assert_non_null(doca_offer());
	assert_null(nt_provider_handle(fabric, NT_DOCA, input, 1, &(unsigned){0}));
	assert_described("\"engines\": [], \"dma_max_bytes\": null");
	assert_no_engine(NT_OP_DMA_READ);
}

static void a_node_goes_on_without_a_usable_device(void **state)
{
	const struct {
		const char *profile, *pci, *reason;
		enum nt_role role;
	} cases[] = {
		{"none", NULL, "finds no device", NT_SOC},
		{"no-dma", NULL, "no DOCA device can do DMA", NT_SOC},
		{"no-dma", DOCA_DOUBLE_PCI, "at 0000:03:00.0 can export", NT_HOST},
		{"bluefield2", "0000:01:00.0", "at 0000:01:00.0 can do DMA", NT_SOC},
		{"bluefield2", "0000:99:00.0", "finds no device at 0000:99:00.0", NT_HOST},
	};

	for (size_t i = 0; i < NT_COUNT(cases); i++) {
		open_node(cases[i].profile, cases[i].role, cases[i].pci);
		assert_described(cases[i].reason);
		assert_null(doca_offer());
	}
	open_soc_with("bluefield2", "NICTUNE_DOCA_FAIL_CALL", "doca_devinfo_create_list");
	assert_described("\"missing\": \"DOCA cannot list");
	open_soc_with("bluefield2", "NICTUNE_DOCA_FAIL_CALL", "doca_dev_open");
	assert_described("\"missing\": \"DOCA cannot open");
}

static void refused_memory_is_only_out_of_reach(void **state)
{
	const char *cases[][2] = {{"doca_mmap_export_pci", "cannot export 64 KiB"},
				  {"doca_mmap_create_from_export", "cannot import 64 KiB"},
				  {"doca_mmap_start:2", "cannot register 64 KiB"},
				  {"doca_mmap_start:1", "cannot register 128 KiB"}};

	for (size_t i = 0; i < NT_COUNT(cases); i++) {
		open_soc_with("bluefield2", "NICTUNE_DOCA_FAIL_CALL", cases[i][0]);

		struct nt_queue *queue = open_queue(NT_OP_DMA_READ, NT_ON_DEVICE);
		struct nt_op op = {NT_OP_DMA_READ, 8, .dst = output, .region = &region};

		assert_false(fabric->error.set);
		assert_described(cases[i][1]);
		assert_int_equal(run(queue, &op), -EINVAL);
		queue->close(queue);
	}
	assert_error("cannot reach a buffer: DOCA cannot register");
}

static void a_bad_offer_is_only_out_of_reach(void **state)
{
	struct nt_region other;

	open_node("bluefield2", NT_SOC, NULL);
	assert_int_equal(nt_region_export(fabric, "other", BUFFER_BYTES, &other), 0);

	json_t *offers = json_pack("[s, s, s, s, i, O]", "", "abc", "zz", "00ff", 5,
				   json_object_get(nt_offered(fabric, "region other"), "doca"));

	for (size_t i = 0; i < json_array_size(offers); i++) {
		nt_region_close(fabric, &region);
		json_object_set(nt_offered(fabric, "region r"), "doca", json_array_get(offers, i));
		assert_int_equal(nt_region_import(fabric, "r", BUFFER_BYTES, &region), 0);
		assert_null(region.handles[NT_DOCA]);
	}
	json_decref(offers);
	nt_region_close(fabric, &other);
}

static void a_batch_rings_once_and_returns_in_order(void **state)
{
	open_node("bluefield2", NT_SOC, NULL);

	struct nt_queue *queue = open_queue(NT_OP_DMA_READ, NT_ON_DEVICE);

	assert_int_equal(count_failures(queue), 0);
	assert_int_equal(doca_double.doorbells, 1);
	assert_true(doca_double.overtakes > OP_COUNT / 2);
	queue->close(queue);
}

static void on_every_engine(void (*check)(enum nt_opcode code))
{
	const enum nt_opcode codes[] = {NT_OP_DMA_READ, NT_OP_AES_GCM, NT_OP_SHA256, NT_OP_DEFLATE};

	for (size_t i = 0; i < NT_COUNT(codes); i++) {
		open_node(codes[i] == NT_OP_AES_GCM ? "bluefield3" : "bluefield2", NT_SOC, NULL);
		check(codes[i]);
	}
}

static void fail_one_task(enum nt_opcode code)
{
	const unsigned positions[] = {1, 37, OP_COUNT};

	for (unsigned variant = 0; variant < 4; variant++) {
		doca_double.survives_failures = variant == 1;
		doca_double.starts_slowly = variant == 2;
		doca_double.max_tasks = variant == 3 ? 5 : 1024;

		struct nt_queue *queue = open_queue(code, NT_ON_DEVICE);

		for (size_t i = 0; i < NT_COUNT(positions); i++) {
			doca_double.tasks_run = 0;
			doca_double.fail_task = positions[i];
			assert_int_equal(count_failures(queue), 1);
			assert_int_equal(doca_double.tasks_run, OP_COUNT);
		}
		assert_int_equal(count_failures(queue), 0);
		queue->close(queue);
	}
}

static void a_failed_task_costs_only_its_operation(void **state)
{
	on_every_engine(fail_one_task);
}

/* If the last is refused, the others have had no doorbell. */
static void refuse_one_task(enum nt_opcode code)
{
	const char *calls[] = {"doca_task_submit_ex:1", "doca_task_submit_ex:37",
			       "doca_task_submit_ex:100", "doca_task_submit_ex"};
	struct nt_queue *queue = open_queue(code, NT_ON_DEVICE);

	for (size_t i = 0; i < NT_COUNT(calls); i++) {
		doca_double.matched_calls = 0;
		doca_double.fail_call = calls[i];
		assert_int_equal(count_failures(queue), strchr(calls[i], ':') ? 1 : OP_COUNT);
	}
	queue->close(queue);
}

static void a_refused_task_costs_only_its_operation(void **state)
{
	on_every_engine(refuse_one_task);
}

static void bad_input_fails_its_own_operation(void **state)
{
	for (int survives = 0; survives < 2; survives++) {
		open_node("bluefield3", NT_SOC, NULL);
		doca_double.survives_failures = survives;

		struct nt_queue *queue = open_queue(NT_OP_INFLATE, NT_ON_DEVICE);

		/* 3 begins an empty stream, and 7 a block of the reserved type. */
		memset(input, 0, BUFFER_BYTES);
		for (size_t n = 0; n < OP_COUNT; n++)
			input[n * OP_BYTES] = n % 4 ? 3 : 7;
		assert_int_equal(count_failures(queue), OP_COUNT / 4);
		for (size_t n = 0; n < OP_COUNT; n++)
			assert_int_equal(ops[n].status, n % 4 ? 0 : -EIO);
		queue->close(queue);
	}
}

static void a_context_that_will_not_restart_fails_the_rest(void **state)
{
	open_soc_with("bluefield2", "NICTUNE_DOCA_FAIL_TASK", "10");

	struct nt_queue *queue = open_queue(NT_OP_DMA_READ, NT_ON_DEVICE);

	doca_double.fail_call = "doca_ctx_start";
	assert_int_equal(count_failures(queue), OP_COUNT - 9);
	assert_int_equal(count_failures(queue), OP_COUNT);
	queue->close(queue);
}

static void dma_fails_once_the_owner_has_closed_the_region(void **state)
{
	open_node("bluefield2", NT_SOC, NULL);

	struct nt_queue *queue = open_queue(NT_OP_DMA_READ, NT_ON_DEVICE);

	nt_region_close(fabric, &own);
	assert_int_equal(count_failures(queue), OP_COUNT);
	queue->close(queue);
}

static void a_queue_that_cannot_start_says_why_and_leaves_nothing(void **state)
{
	const char *calls[] = {"doca_pe_create", "doca_ctx_start", "doca_aes_gcm_key_create"};
	const struct nt_queue_conf conf = {.code = NT_OP_AES_GCM};
	struct nt_queue *queue;

	for (size_t i = 0; i < NT_COUNT(calls); i++) {
		open_node("bluefield3", NT_SOC, NULL);
		doca_double.fail_call = calls[i];
		assert_int_equal(nt_queue_open(fabric, &conf, &queue), -EIO);
		assert_error("cannot start on 0000:03:00.0: a fault of the test double");
		nt_error_clear(&fabric->error);
	}
}

static void the_size_limit_is_the_cards_and_counts_the_output(void **state)
{
	const enum nt_opcode codes[] = {NT_OP_DMA_WRITE, NT_OP_DEFLATE, NT_OP_AES_GCM};

	for (size_t i = 0; i < NT_COUNT(codes); i++) {
		bool is_aes = codes[i] == NT_OP_AES_GCM;

		open_soc_with(is_aes ? "bluefield3" : "bluefield2", "NICTUNE_DOCA_MAX_BYTES",
			      "4096");

		struct nt_queue *queue = open_queue(codes[i], NT_ON_DEVICE);
		struct nt_op op = {codes[i], is_aes ? 4080 : 4096, 9000, input,
				   output,   .region = &region};

		assert_int_equal(queue->max_bytes, op.len);
		assert_int_equal(run(queue, &op), 0);
		op.len++;
		assert_int_equal(run(queue, &op), -EINVAL);
		queue->close(queue);
	}
}

static void dma_gathers_and_scatters(void **state)
{
	open_node("bluefield2", NT_SOC, NULL);

	struct nt_queue *queue = open_queue(NT_OP_DMA_READ, NT_ON_DEVICE);
	struct nt_op op = {NT_OP_DMA_WRITE, 80, 0, input, output, &region, 5, 8, .stride = 30};

	assert_int_equal(queue->max_pieces, 8);
	doca_double.fail_call = "doca_buf_chain_list:3";
	assert_int_equal(run(queue, &op), -EIO);
	assert_int_equal(run(queue, &op), 0);
	op.code = NT_OP_DMA_READ;
	assert_int_equal(run(queue, &op), 0);
	assert_int_equal(op.produced, 80);
	for (size_t i = 0; i < 8; i++) {
		assert_memory_equal(own.base + 5 + 10 * i, input + 30 * i, 10);
		assert_memory_equal(output + 30 * i, input + 30 * i, 10);
		assert_int_equal(output[30 * i + 10], 0);
	}
	op.dst = output + BUFFER_BYTES - 219;
	assert_int_equal(run(queue, &op), -EINVAL);
	assert_error("it is not device memory");
	queue->close(queue);
}

static void close_with_work(enum nt_opcode code)
{
	for (int variant = 0; variant < 3; variant++) {
		struct nt_queue *queue = open_queue(code, NT_ON_DEVICE);
		int failures = 0;

		doca_double.fail_task = variant == 2 ? doca_double.tasks_run + 20 : 0;
		enqueue_all(queue);
		if (variant)
			queue->submit(queue);
		queue->close(queue);
		for (size_t n = 0; n < OP_COUNT; n++)
			if (ops[n].status)
				failures++;
			else
				assert_right(&ops[n]);
		assert_int_equal(failures, variant == 2);
		assert_false(fabric->wedged);
	}
}

static void closing_finishes_the_work_in_flight(void **state)
{
	on_every_engine(close_with_work);
}

static uint64_t hurried_now_ns(const struct nt_fabric *unused)
{
	return virtual_ns += 10 * NT_MS;
}

static void closing_a_stalled_device_wedges_the_fabric(void **state)
{
	open_soc_with("bluefield2", "NICTUNE_DOCA_STALL", "1");

	struct nt_queue *queue = open_queue(NT_OP_DMA_READ, NT_ON_DEVICE);

	fabric->now_ns = hurried_now_ns;
	enqueue_all(queue);
	queue->close(queue);
	assert_true(fabric->wedged);
	assert_error("doca_dma_test_double has stalled");

	/* Nothing was freed, so it can still be closed. */
	fabric->wedged = doca_double.stalls = false;
	queue->close(queue);
	assert_false(fabric->wedged);
}

static void accel_routes_by_size_and_by_the_cards_limit(void **state)
{
	const uint32_t sizes[] = {255, 256, 4096, 4097};
	struct nt_tuning tuning;
	struct nt_accel *accel;

	open_soc_with("bluefield2", "NICTUNE_DOCA_MAX_BYTES", "4096");
	nt_tuning_defaults(&tuning);
	tuning.device_min_bytes[NT_OP_SHA256] = 256;
	assert_int_equal(nt_accel_open(fabric, &tuning,
				       &(struct nt_queue_conf){.code = NT_OP_SHA256}, &accel),
			 0);
	for (size_t i = 0; i < NT_COUNT(sizes); i++) {
		struct nt_op op = {NT_OP_SHA256, sizes[i], NT_SHA256_BYTES, input, .dst = output};

		assert_int_equal(nt_accel_start(accel, &op), 0);
		assert_int_equal(op.busy, i == 1 || i == 2);
		while (op.busy)
			assert_true(nt_accel_step(accel) >= 0);
		assert_right(&op);
	}
	assert_int_equal(doca_double.tasks_run, 2);
	nt_accel_close(accel);
}

/* Its pages are never touched but for the last. */
static void dma_reaches_the_end_of_a_gibibyte(void **state)
{
	const size_t len = 1024 * NT_MIB;
	struct nt_region large, imported;

	open_node("bluefield2", NT_SOC, NULL);
	assert_int_equal(nt_region_export(fabric, "large", len, &large), 0);
	assert_int_equal(nt_region_import(fabric, "large", len, &imported), 0);

	struct nt_queue *queue = open_queue(NT_OP_DMA_WRITE, NT_ON_DEVICE);
	struct nt_op op = {NT_OP_DMA_WRITE, 64, .src = input, .region = &imported,
			   .offset = len - 64};

	assert_int_equal(run(queue, &op), 0);
	assert_memory_equal(large.base + len - 64, input, 64);
	queue->close(queue);
	nt_region_close(fabric, &imported);
	nt_region_close(fabric, &large);
}

struct reader {
	pthread_t thread;
	struct nt_queue *queue;
	struct nt_op op;
	int err;
};

static void *keep_reading(void *arg)
{
	struct reader *reader = arg;

	for (int round = 0; !reader->err && round < 300; round++)
		reader->err = run(reader->queue, &reader->op);
	return NULL;
}

static void read_on_threads(void)
{
	struct reader readers[3];

	for (size_t i = 0; i < NT_COUNT(readers); i++)
		readers[i] = (struct reader){.queue = open_queue(NT_OP_DMA_READ, NT_ON_DEVICE),
					     .op = {NT_OP_DMA_READ, 64, .dst = output + 64 * i,
						    .region = &region, .offset = i}};
	for (size_t i = 0; i < NT_COUNT(readers); i++)
		assert_int_equal(
			pthread_create(&readers[i].thread, NULL, keep_reading, &readers[i]), 0);
	for (size_t i = 0; i < NT_COUNT(readers); i++)
		pthread_join(readers[i].thread, NULL);
	for (size_t i = 0; i < NT_COUNT(readers); i++) {
		assert_int_equal(readers[i].err, 0);
		assert_right(&readers[i].op);
		readers[i].queue->close(readers[i].queue);
	}
}

static void threads_share_memory_with_or_without_docas_help(void **state)
{
	open_node("bluefield2", NT_SOC, NULL);
	read_on_threads();
	open_soc_with("bluefield2", "NICTUNE_DOCA_FAIL_CALL", "doca_mmap_enable_thread_safety");
	read_on_threads();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_card_has_its_engines_and_admits_to_being_a_double),
		TEST(a_host_only_exports),
		TEST(a_node_goes_on_without_a_usable_device),
		TEST(refused_memory_is_only_out_of_reach),
		TEST(a_bad_offer_is_only_out_of_reach),
		TEST(a_batch_rings_once_and_returns_in_order),
		TEST(a_failed_task_costs_only_its_operation),
		TEST(a_refused_task_costs_only_its_operation),
		TEST(bad_input_fails_its_own_operation),
		TEST(a_context_that_will_not_restart_fails_the_rest),
		TEST(dma_fails_once_the_owner_has_closed_the_region),
		TEST(a_queue_that_cannot_start_says_why_and_leaves_nothing),
		TEST(the_size_limit_is_the_cards_and_counts_the_output),
		TEST(dma_gathers_and_scatters),
		TEST(closing_finishes_the_work_in_flight),
		TEST(closing_a_stalled_device_wedges_the_fabric),
		TEST(accel_routes_by_size_and_by_the_cards_limit),
		TEST(dma_reaches_the_end_of_a_gibibyte),
		TEST(threads_share_memory_with_or_without_docas_help),
	};

	if (open_fabric_with("{\"vdevs\": [], \"ports\": {}, \"shares_memory\": false}"))
		return 1;

	int failed = cmocka_run_group_tests(tests, NULL, NULL);

	close_node();
	return close_fabric(NULL) || failed;
}

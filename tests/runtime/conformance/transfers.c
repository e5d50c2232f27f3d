/* Reads and writes of a peer's region, by whatever the back end has for them. */
#include "conformance.h"

static struct nt_region own, region;
static struct nt_conn *ends[2];
static struct nt_queue *queue;
static bool over_conn, has_pair;

static int set_up(void **state)
{
	memset(input, 0, 3 * BUFFER_BYTES);
	open_region(BUFFER_BYTES, &own, &region);
	queue = over_conn ? NULL : open_engine((struct nt_queue_conf){.code = NT_OP_DMA_READ});
	has_pair = open_pair((struct nt_conn_conf){.doorbell_batch = 5}, ends);
	if (over_conn)
		queue = has_pair ? &ends[0]->requests : NULL;
	return 0;
}

static int tear_down(void **state)
{
	if (has_pair)
		close_pair(ends);
	if (queue && !over_conn)
		queue->close(queue);
	nt_region_close(fabric, &region);
	nt_region_close(fabric, &own);
	return reset_fabric(state);
}

static void a_region_is_zeroed_and_only_imported_as_offered(void **state)
{
	struct nt_region other, imported;

	json_object_del(fabric->offers, "region other");
	assert_memory_equal(own.base, input, BUFFER_BYTES);
	assert_int_equal(region.base != NULL, fabric->shares_memory);
	assert_int_equal(nt_region_import(fabric, "other", 64, &imported), -EINVAL);
	assert_error("no peer offers 64 bytes");
	assert_int_equal(nt_region_export(fabric, "other", 64, &other), 0);
	assert_int_equal(nt_region_import(fabric, "other", 65, &imported), -EINVAL);
	assert_int_equal(nt_region_import(fabric, "other", 64, &imported), 0);
	nt_region_close(fabric, &imported);
	nt_region_close(fabric, &other);
}

/* Against a copy that the test keeps. Short ones are inlined, and long ones span packets. */
static void random_transfers_move_exactly_the_bytes_asked(void **state)
{
	struct nt_rng rng = {3};

	for (unsigned round = 0; queue && round < 200; round++) {
		uint32_t len = 1 + (uint32_t)nt_rng_below(&rng, round % 2 ? 300 : 9000);
		uint64_t offset = nt_rng_below(&rng, BUFFER_BYTES - len + 1);
		struct nt_op op = {NT_OP_DMA_WRITE,	 len,
				   .src = input + round, .dst = output + 1,
				   .region = &region,	 .offset = offset};

		nt_fill_pattern(input + round, len, round);
		memcpy(spare + offset, op.src, len);
		finish(queue, &op);
		assert_int_equal(op.status, 0);

		op.code = NT_OP_DMA_READ;
		op.offset = nt_rng_below(&rng, BUFFER_BYTES - len + 1);
		memset(output, 0xee, len + 2);
		finish(queue, &op);
		assert_true(op.status == 0 && op.produced == len);
		assert_memory_equal(output + 1, spare + op.offset, len);
		assert_true(output[0] == 0xee && output[len + 1] == 0xee);
	}
	assert_memory_equal(own.base, spare, BUFFER_BYTES);
}

static void bad_operations_are_refused(void **state)
{
	struct nt_op bad[] = {
		{NT_OP_DMA_READ, 2, .dst = output, .region = &region, .offset = BUFFER_BYTES - 1},
		{NT_OP_DMA_READ, 2, .dst = output, .region = &region, .offset = UINT64_MAX},
		{NT_OP_DMA_READ, 0, .dst = output, .region = &region},
		{NT_OP_DMA_READ, 8, .dst = output},
		{NT_OP_DMA_READ, 8, .dst = output, .region = &(struct nt_region){.len = 8}},
		{NT_OP_DMA_READ, 8, .dst = output, .region = &region, .pieces = 3},
		{NT_OP_SHA256, 8, 32, input, .dst = output},
		{NT_OP_RECEIVE, 8, .dst = output},
	};

	for (size_t i = 0; queue && i < NT_COUNT(bad); i++)
		assert_int_equal(nt_queue_enqueue(queue, &bad[i]), -EINVAL);
}

static void a_full_queue_refuses_and_then_finishes_in_order(void **state)
{
	static struct nt_op ops[NT_QUEUE_DEPTH + 1];
	struct nt_op *done;

	nt_fill_pattern(own.base, BUFFER_BYTES, 1);
	for (int lap = 0; queue && lap < 3; lap++) {
		for (size_t n = 0; n <= NT_QUEUE_DEPTH; n++) {
			ops[n] = (struct nt_op){NT_OP_DMA_READ, 100, .dst = output + 100 * n,
						.region = &region, .offset = 100 * n + lap};
			assert_int_equal(nt_queue_enqueue(queue, &ops[n]),
					 n < NT_QUEUE_DEPTH ? 0 : -EAGAIN);
		}
		assert_int_equal(queue->poll(queue, &done, 1), 0);
		queue->submit(queue);
		for (size_t n = 0; n < NT_QUEUE_DEPTH; n++)
			assert_ptr_equal(await_op(queue), &ops[n]);
		assert_memory_equal(output, own.base + lap, 100 * NT_QUEUE_DEPTH);
	}
}

int run_transfer_tests(void)
{
#define WITH_REGION(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest transfers[] = {
		WITH_REGION(a_region_is_zeroed_and_only_imported_as_offered),
		WITH_REGION(random_transfers_move_exactly_the_bytes_asked),
		WITH_REGION(bad_operations_are_refused),
		WITH_REGION(a_full_queue_refuses_and_then_finishes_in_order),
	};

	int failed = cmocka_run_group_tests_name("transfers by DMA", transfers, NULL, NULL);

	over_conn = true;
	return failed + cmocka_run_group_tests_name("transfers by RDMA", transfers, NULL, NULL);
}

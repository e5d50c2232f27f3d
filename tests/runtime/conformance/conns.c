/* What only connections have: atomics, sends, doorbells and their failures. */
#include "conformance.h"

static struct nt_conn *ends[2];

static void atomics_return_the_old_word(void **state)
{
	struct nt_region own, region;
	const struct {
		enum nt_opcode code;
		uint64_t operand, expected, old;
	} steps[] = {
		{NT_OP_ATOMIC, 5, 0, 0},
		{NT_OP_ATOMIC, UINT64_C(1) << 40, 0, 5},
		{NT_OP_SWAP, 9, 5, (UINT64_C(1) << 40) + 5},
		{NT_OP_SWAP, 7, (UINT64_C(1) << 40) + 5, (UINT64_C(1) << 40) + 5},
		{NT_OP_ATOMIC, 0, 0, 7},
	};

	if (!open_pair((struct nt_conn_conf){0}, ends))
		return;
	open_region(64, &own, &region);

	struct nt_op op = {.len = NT_ATOMIC_BYTES, .dst = output, .region = &region, .offset = 8};

	for (size_t i = 0; i < NT_COUNT(steps); i++) {
		op.code = steps[i].code;
		op.operand = steps[i].operand;
		op.expected = steps[i].expected;
		finish(&ends[0]->requests, &op);
		assert_int_equal(op.status, 0);
		assert_memory_equal(output, &steps[i].old, NT_ATOMIC_BYTES);
	}
	op.offset = 4;
	assert_int_equal(nt_queue_enqueue(&ends[0]->requests, &op), -EINVAL);
	close_pair(ends);
	nt_region_close(fabric, &region);
	nt_region_close(fabric, &own);
}

static void empty_reads_and_writes_finish_and_move_nothing(void **state)
{
	struct nt_region own, region;

	if (!open_pair((struct nt_conn_conf){0}, ends))
		return;
	open_region(64, &own, &region);
	input[0] = output[0] = 1;
	for (int code = NT_OP_READ; code <= NT_OP_WRITE; code++) {
		struct nt_op op = {code, 0, .src = input, .dst = output, .region = &region};

		finish(&ends[0]->requests, &op);
		assert_true(!op.status && !op.produced && output[0] == 1 && !own.base[0]);
	}
	assert_int_equal(
		nt_queue_enqueue(&ends[0]->requests, &(struct nt_op){NT_OP_SEND, 0, .src = input}),
		-EINVAL);
	close_pair(ends);
	nt_region_close(fabric, &region);
	nt_region_close(fabric, &own);
}

static void send_each_size(enum nt_transport transport, const uint32_t *sizes, size_t count)
{
	if (!open_pair((struct nt_conn_conf){.transport = transport, .receives = 1}, ends))
		return;
	for (size_t i = 0; i < count; i++) {
		struct nt_op send = {NT_OP_SEND, sizes[i], .src = input};
		struct nt_op receive = {NT_OP_RECEIVE, BUFFER_BYTES, .dst = output};
		struct nt_queue *receives = &ends[i % 2]->receives;

		nt_fill_pattern(input, sizes[i], i);
		assert_int_equal(nt_queue_enqueue(receives, &receive), 0);
		assert_int_equal(nt_queue_enqueue(receives, &receive), -EAGAIN);
		receives->submit(receives);
		finish(&ends[1 - i % 2]->requests, &send);
		assert_ptr_equal(await_op(receives), &receive);
		assert_true(!send.status && !receive.status && receive.produced == sizes[i]);
		assert_memory_equal(output, input, sizes[i]);
	}
	if (transport == NT_DATAGRAM)
		assert_int_equal(
			nt_queue_enqueue(
				&ends[0]->requests,
				&(struct nt_op){NT_OP_SEND, ends[0]->mtu_bytes + 1, .src = input}),
			-EINVAL);
	assert_true(ends[0]->stats.inlined > 0 && ends[0]->stats.inlined < ends[0]->stats.requests);
	close_pair(ends);
}

static void sends_arrive_whole_on_both_transports(void **state)
{
	const uint32_t sizes[] = {1, 16, 255, 256, 1023, 1024, 1025, BUFFER_BYTES};

	send_each_size(NT_RELIABLE, sizes, NT_COUNT(sizes));
	send_each_size(NT_DATAGRAM, sizes, 6);
}

static void a_reliable_send_waits_for_its_receive(void **state)
{
	struct nt_op send = {NT_OP_SEND, 8, .src = input},
		     receive = {NT_OP_RECEIVE, 8, .dst = output};
	struct nt_op *done;

	if (!open_pair((struct nt_conn_conf){.receives = 1}, ends))
		return;
	assert_int_equal(nt_queue_enqueue(&ends[0]->requests, &send), 0);
	ends[0]->requests.submit(&ends[0]->requests);
	nt_spin_ns(fabric, 50 * NT_MS);
	assert_int_equal(ends[0]->requests.poll(&ends[0]->requests, &done, 1), 0);
	finish(&ends[1]->receives, &receive);
	assert_int_equal(await_op(&ends[0]->requests)->status, 0);
	close_pair(ends);
}

static void a_submit_follows_the_depth_and_the_doorbell_batch(void **state)
{
	struct nt_region own, region;
	struct nt_op ops[11];

	if (!open_pair((struct nt_conn_conf){.depth = 10, .doorbell_batch = 4}, ends))
		return;
	open_region(64, &own, &region);
	for (size_t i = 0; i < NT_COUNT(ops); i++) {
		ops[i] = (struct nt_op){NT_OP_WRITE, 8, .src = input, .region = &region};
		assert_int_equal(nt_queue_enqueue(&ends[0]->requests, &ops[i]),
				 i < 10 ? 0 : -EAGAIN);
	}
	ends[0]->requests.submit(&ends[0]->requests);
	for (size_t i = 0; i < 10; i++)
		assert_ptr_equal(await_op(&ends[0]->requests), &ops[i]);
	assert_int_equal(ends[0]->stats.doorbells, 3);
	assert_int_equal(ends[0]->stats.signalled, 1);

	uint8_t unregistered[8];

	ops[0].src = unregistered;
	assert_int_equal(nt_queue_enqueue(&ends[0]->requests, &ops[0]), -EINVAL);
	close_pair(ends);
	nt_region_close(fabric, &region);
	nt_region_close(fabric, &own);
}

static void a_closed_region_fails_its_request_and_cancels_the_rest(void **state)
{
	struct nt_region own[2], regions[2];
	struct nt_op ops[3];
	const int expected[] = {0, -EACCES, -ECANCELED};

	if (!open_pair((struct nt_conn_conf){.doorbell_batch = 3}, ends))
		return;
	open_region(64, &own[0], &regions[0]);
	open_region(64, &own[1], &regions[1]);
	nt_region_close(fabric, &own[1]);
	for (size_t i = 0; i < NT_COUNT(ops); i++) {
		ops[i] = (struct nt_op){NT_OP_READ, 8, .dst = output, .region = &regions[i % 2]};
		assert_int_equal(nt_queue_enqueue(&ends[0]->requests, &ops[i]), 0);
	}
	ends[0]->requests.submit(&ends[0]->requests);
	for (size_t i = 0; i < NT_COUNT(ops); i++)
		assert_int_equal(await_op(&ends[0]->requests)->status, expected[i]);
	assert_int_equal(fabric->fault, -EACCES);
	assert_error("read of 8 B with the host");
	assert_error("does not know the memory key");
	close_pair(ends);
	nt_region_close(fabric, &regions[0]);
	nt_region_close(fabric, &regions[1]);
	nt_region_close(fabric, &own[0]);
}

static void a_peer_that_is_gone_fails_the_request(void **state)
{
	struct nt_op send = {NT_OP_SEND, 8, .src = input};

	if (!open_pair((struct nt_conn_conf){0}, ends))
		return;
	ends[1]->close(ends[1]);
	finish(&ends[0]->requests, &send);
	assert_int_equal(send.status, -ETIMEDOUT);
	assert_error("the peer acknowledged nothing");
	ends[0]->close(ends[0]);
}

static void a_missing_or_malformed_offer_is_refused(void **state)
{
	const struct nt_conn_conf conf = {"lone", .depth = 1, .doorbell_batch = 1};
	struct nt_conn *conn;

	assert_int_equal(nt_conn_open(fabric, &conf, &conn), backend->has_conns ? 0 : -ENODEV);
	if (!backend->has_conns)
		return;
	assert_int_equal(conn->connect(conn), -EPROTO);
	nt_offer(fabric, "conn lone 1", json_pack("[is]", 1, "nonsense"));
	assert_int_equal(conn->connect(conn), -EPROTO);
	assert_int_equal(
		nt_queue_enqueue(&conn->requests, &(struct nt_op){NT_OP_SEND, 8, .src = input}),
		-EINVAL);
	conn->close(conn);
}

int run_conn_tests(void)
{
	const struct CMUnitTest conns[] = {
		TEST(atomics_return_the_old_word),
		TEST(empty_reads_and_writes_finish_and_move_nothing),
		TEST(sends_arrive_whole_on_both_transports),
		TEST(a_reliable_send_waits_for_its_receive),
		TEST(a_submit_follows_the_depth_and_the_doorbell_batch),
		TEST(a_closed_region_fails_its_request_and_cancels_the_rest),
		TEST(a_peer_that_is_gone_fails_the_request),
		TEST(a_missing_or_malformed_offer_is_refused),
	};

	return cmocka_run_group_tests(conns, NULL, NULL);
}

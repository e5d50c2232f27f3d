/* What the conformance suite leaves out: gathered DMA, and the accelerator API. */
#include <sched.h>
#include <stdlib.h>

#include <infiniband/verbs.h>
#include <rte_dmadev.h>

#include "support.h"

#define BUFFER_BYTES (64 * NT_KIB)

static uint8_t *input, *output, *host_memory;
static const enum nt_site sites[] = {NT_ON_DEVICE, NT_ON_CORE};

static int set_up(void **state)
{
	if (open_fabric(state))
		return -1;
	input = nt_memory_alloc(fabric, NT_MEMORY_DEVICE, 3 * BUFFER_BYTES);
	output = input + BUFFER_BYTES;
	host_memory = output + BUFFER_BYTES;
	return 0;
}

static void finish(struct nt_queue *queue, struct nt_op *op)
{
	struct nt_op *done = NULL;

	assert_int_equal(nt_queue_enqueue(queue, op), 0);
	queue->submit(queue);
	while (!queue->poll(queue, &done, 1))
		sched_yield();
	assert_ptr_equal(done, op);
}

static struct nt_op run_once(struct nt_queue_conf conf, struct nt_op op)
{
	struct nt_queue *queue;

	op.code = conf.code;
	assert_int_equal(nt_queue_open(fabric, &conf, &queue), 0);
	finish(queue, &op);
	queue->close(queue);
	return op;
}

static void a_bad_pattern_is_named(void **state)
{
	const char *patterns[] = {"a", "("};
	struct nt_queue *queue;

	assert_int_equal(nt_queue_open(fabric,
				       &(struct nt_queue_conf){NT_OP_REGEX, NT_ON_CORE,
							       .patterns = patterns, 2},
				       &queue),
			 -EINVAL);
	assert_error("bad regular expression");
}

static void dpdk_does_not_make_verbs_slow_by_fork_safety(void **state)
{
	assert_int_not_equal(ibv_is_fork_initialized(), IBV_FORK_ENABLED);
}

/* No software dmadev gathers in DPDK 22.11, so the skeleton is made to claim that it does. */
static bool skeleton_gathers;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,performance-no-int-to-ptr)
 */
int __real_rte_dma_info_get(int16_t id, struct rte_dma_info *info);

int __wrap_rte_dma_info_get(int16_t id, struct rte_dma_info *info)
{
	int err = __real_rte_dma_info_get(id, info);

	info->dev_capa = skeleton_gathers ? info->dev_capa | RTE_DMA_CAPA_OPS_COPY_SG
					  : info->dev_capa & ~RTE_DMA_CAPA_OPS_COPY_SG;
	info->max_sges = 4;
	return err;
}

static int copy_lists(void *device, uint16_t channel, const struct rte_dma_sge *src,
		      const struct rte_dma_sge *dst, uint16_t src_count, uint16_t dst_count,
		      uint64_t flags)
{
	uint8_t joined[1024], *at = joined;

	for (uint16_t i = 0; i < src_count; at += src[i++].length)
		memcpy(at, (const void *)src[i].addr, src[i].length);
	at = joined;
	for (uint16_t i = 0; i < dst_count; at += dst[i++].length)
		memcpy((void *)dst[i].addr, at, dst[i].length);
	return rte_dma_fp_objs[0].copy(device, channel, dst->addr, dst->addr, 0, flags);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,performance-no-int-to-ptr) */

static void gathered_dma_joins_and_splits_pieces(void **state)
{
	const struct nt_region region = {host_memory, .len = BUFFER_BYTES};
	struct nt_op op = {
		.src = input, .dst = output, .len = 6, .region = &region, .pieces = 3, .stride = 4};

	skeleton_gathers = true;
	rte_dma_fp_objs[0].copy_sg = copy_lists;
	for (size_t i = 0; i < NT_COUNT(sites); i++) {
		memset(input, '.', 3 * BUFFER_BYTES);
		stpcpy((char *)input, "ab__cd__ef");
		run_once((struct nt_queue_conf){.code = NT_OP_DMA_WRITE, .site = sites[i]}, op);
		assert_memory_equal(host_memory, "abcdef.", 7);
		run_once((struct nt_queue_conf){.code = NT_OP_DMA_READ, .site = sites[i]}, op);
		assert_memory_equal(output, "ab..cd..ef.", 11);
	}
	skeleton_gathers = false;
}

static void a_device_serves_one_queue_and_gathers_only_if_it_can(void **state)
{
	const struct nt_region region = {host_memory, .len = 100};
	const struct nt_queue_conf conf = {.code = NT_OP_DMA_READ};
	struct nt_op op = {NT_OP_DMA_READ, 8, .region = &region, .pieces = 2};
	struct nt_queue *queue, *second;

	assert_int_equal(nt_queue_open(fabric, &conf, &queue), 0);
	assert_int_equal(nt_queue_enqueue(queue, &op), -EINVAL);
	assert_int_equal(nt_queue_open(fabric, &conf, &second), -ENODEV);
	assert_error("no free device offers dma_read");
	queue->close(queue);
}

/* Sixteen small operations and sixteen large ones. */
static struct nt_accel_stats run_mixed_sizes(enum nt_opcode code, uint64_t min_bytes,
					     uint64_t batch)
{
	static const char *const patterns[] = {"x"};
	struct nt_op ops[32];
	struct nt_tuning tuning;
	struct nt_accel *accel;

	nt_tuning_defaults(&tuning);
	tuning.device_min_bytes[code] = min_bytes;
	tuning.batch[code] = batch;
	assert_int_equal(nt_accel_open(fabric, &tuning,
				       &(struct nt_queue_conf){code, .patterns = patterns, 1},
				       &accel),
			 0);
	memset(input, 0, BUFFER_BYTES);
	input[0] = 3; /* also an empty deflate stream */
	for (size_t i = 0; i < NT_COUNT(ops); i++) {
		ops[i] = (struct nt_op){code, i % 2 ? 3 : 2, 1024, input, .dst = output + 1024 * i};
		assert_int_equal(nt_accel_start(accel, &ops[i]), 0);
	}
	for (size_t i = 0; i < NT_COUNT(ops); i++)
		while (ops[i].busy)
			assert_true(nt_accel_step(accel) >= 0);

	struct nt_accel_stats stats = *nt_accel_stats(accel);

	nt_accel_close(accel);
	return stats;
}

static void each_accelerator_follows_its_batch_and_break_even_size(void **state)
{
	for (enum nt_opcode code = NT_OP_AES_GCM; code <= NT_OP_REGEX; code++) {
		struct nt_accel_stats stats = run_mixed_sizes(code, 3, 4);

		assert_true(stats.device_ops == 16 && stats.core_ops == 16 && stats.submits == 4);
		stats = run_mixed_sizes(code, 0, 32);
		assert_true(stats.device_ops == 32 && stats.core_ops == 0 && stats.submits == 1);
		stats = run_mixed_sizes(code, NT_NEVER, 32);
		assert_true(stats.device_ops == 0 && stats.core_ops == 32 && stats.submits == 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_bad_pattern_is_named),
		TEST(dpdk_does_not_make_verbs_slow_by_fork_safety),
		TEST(gathered_dma_joins_and_splits_pieces),
		TEST(a_device_serves_one_queue_and_gathers_only_if_it_can),
		TEST(each_accelerator_follows_its_batch_and_break_even_size),
	};

	return cmocka_run_group_tests(tests, set_up, close_fabric);
}

/* Breaks DOCA's rules one by one, to show that the test double would catch a provider that did. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <doca_aes_gcm.h>
#include <doca_buf_inventory.h>
#include <doca_dma.h>
#include <doca_sha.h>

#include "../doca/double.h"
#include "support.h"

#define POOL_TASKS 3
#define MAX_HELD 80
#define LOCAL DOCA_ACCESS_FLAG_LOCAL_READ_WRITE

#define OK(call) assert_int_equal(call, DOCA_SUCCESS)
#define BREAKS(call, rule)                                                                         \
	do {                                                                                       \
		assert_null(doca_double.violation);                                                \
		call;                                                                              \
		assert_non_null(doca_double.violation);                                            \
		assert_non_null(strstr(doca_double.violation, rule));                              \
		doca_double.violation = NULL;                                                      \
	} while (0)

static uint8_t memory[256];

/* A running DMA context, with `memory` mapped. It keeps what a test takes, to give it back. */
static struct rig {
	struct doca_dev *dev;
	struct doca_mmap *mmap, *mmaps[MAX_HELD];
	struct doca_buf_inventory *inventory;
	struct doca_buf *bufs[MAX_HELD];
	struct doca_pe *pe;
	struct doca_dma *dma;
	struct doca_ctx *ctx;
	unsigned mmap_count, buf_count, successes, failures;
	bool reenters;
} rig;

static void on_success(struct doca_dma_task_memcpy *task, union doca_data a, union doca_data b)
{
	rig.successes++;
	if (rig.reenters)
		doca_pe_progress(rig.pe);
	doca_task_free(doca_dma_task_memcpy_as_task(task));
}

static void on_error(struct doca_dma_task_memcpy *task, union doca_data a, union doca_data b)
{
	rig.failures++;
	doca_task_free(doca_dma_task_memcpy_as_task(task));
}

static struct doca_mmap *map(uint32_t access)
{
	struct doca_mmap **mmap = &rig.mmaps[rig.mmap_count++];

	OK(doca_mmap_create(mmap));
	OK(doca_mmap_add_dev(*mmap, rig.dev));
	OK(doca_mmap_set_permissions(*mmap, access));
	OK(doca_mmap_set_memrange(*mmap, memory, sizeof(memory)));
	OK(doca_mmap_start(*mmap));
	return *mmap;
}

static struct doca_mmap *import(uint32_t access)
{
	const void *descriptor;
	size_t len;

	OK(doca_mmap_export_pci(map(access), rig.dev, &descriptor, &len));
	OK(doca_mmap_create_from_export(NULL, descriptor, len, rig.dev,
					&rig.mmaps[rig.mmap_count]));
	return rig.mmaps[rig.mmap_count++];
}

static struct doca_buf *full(struct doca_mmap *mmap, size_t offset, size_t len)
{
	OK(doca_buf_inventory_buf_get_by_data(rig.inventory, mmap, memory + offset, len,
					      &rig.bufs[rig.buf_count]));
	return rig.bufs[rig.buf_count++];
}

static struct doca_buf *empty(struct doca_mmap *mmap, size_t offset, size_t len)
{
	OK(doca_buf_inventory_buf_get_by_addr(rig.inventory, mmap, memory + offset, len,
					      &rig.bufs[rig.buf_count]));
	return rig.bufs[rig.buf_count++];
}

static doca_error_t allocate(struct doca_buf *src, struct doca_buf *dst, struct doca_task **out)
{
	struct doca_dma_task_memcpy *task = NULL;
	doca_error_t result =
		doca_dma_task_memcpy_alloc_init(rig.dma, src, dst, (union doca_data){0}, &task);

	*out = doca_dma_task_memcpy_as_task(task);
	return result;
}

static struct doca_task *small_task(void)
{
	struct doca_task *task;

	OK(allocate(full(rig.mmap, 0, 8), empty(rig.mmap, 128, 8), &task));
	return task;
}

static doca_error_t copy(struct doca_buf *src, struct doca_buf *dst)
{
	struct doca_task *task;

	OK(allocate(src, dst, &task));

	doca_error_t result = doca_task_submit_ex(task, DOCA_TASK_SUBMIT_FLAG_FLUSH);

	if (result)
		doca_task_free(task);
	return result;
}

static enum doca_ctx_states settle(void)
{
	enum doca_ctx_states state;

	for (int i = 0; i < 100; i++)
		doca_pe_progress(rig.pe);
	OK(doca_ctx_get_state(rig.ctx, &state));
	return state;
}

static int set_up(void **state)
{
	struct doca_devinfo **devices;
	uint32_t count;

	rig = (struct rig){0};
	nt_fill_pattern(memory, sizeof(memory), 1);
	setenv("NICTUNE_DOCA_PROFILE", "bluefield3", true);
	OK(doca_devinfo_create_list(&devices, &count));
	OK(doca_dev_open(devices[count - 1], &rig.dev));
	OK(doca_devinfo_destroy_list(devices));
	rig.mmap = map(LOCAL);
	OK(doca_buf_inventory_create(MAX_HELD, &rig.inventory));
	OK(doca_buf_inventory_start(rig.inventory));
	OK(doca_pe_create(&rig.pe));
	OK(doca_dma_create(rig.dev, &rig.dma));
	rig.ctx = doca_dma_as_ctx(rig.dma);
	OK(doca_dma_task_memcpy_set_conf(rig.dma, on_success, on_error, POOL_TASKS));
	OK(doca_pe_connect_ctx(rig.pe, rig.ctx));
	OK(doca_ctx_start(rig.ctx));
	doca_double.forgives = true;
	return 0;
}

static int tear_down(void **state)
{
	if (settle() != DOCA_CTX_STATE_IDLE)
		OK(doca_ctx_stop(rig.ctx));
	while (rig.buf_count)
		OK(doca_buf_dec_refcount(rig.bufs[--rig.buf_count], NULL));
	while (rig.mmap_count)
		OK(doca_mmap_destroy(rig.mmaps[--rig.mmap_count]));
	OK(doca_dma_destroy(rig.dma));
	OK(doca_pe_destroy(rig.pe));
	OK(doca_buf_inventory_destroy(rig.inventory));
	OK(doca_dev_close(rig.dev));
	assert_null(doca_double.violation);
	return 0;
}

static void a_broken_rule_aborts_unless_forgiven(void **state)
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){0});
		signal(SIGABRT, SIG_DFL);
		doca_double.forgives = false;
		doca_ctx_start(rig.ctx);
		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

static void mmaps_are_configured_then_started_then_exported(void **state)
{
	const uint32_t both = DOCA_ACCESS_FLAG_PCI_READ_ONLY | DOCA_ACCESS_FLAG_PCI_READ_WRITE;
	struct doca_mmap *fresh, *imported = import(DOCA_ACCESS_FLAG_PCI_READ_ONLY);
	const void *descriptor;
	size_t len;

	OK(doca_mmap_create(&fresh));
	BREAKS(doca_mmap_start(fresh), "needs a device and a range");
	BREAKS(doca_mmap_set_permissions(fresh, both), "exclude each other");
	OK(doca_mmap_set_memrange(fresh, memory, 8));
	BREAKS(doca_mmap_set_memrange(fresh, memory, 8), "one range");
	BREAKS(doca_mmap_export_pci(fresh, rig.dev, &descriptor, &len), "only a started");
	BREAKS(doca_buf_inventory_buf_get_by_addr(rig.inventory, fresh, memory, 8, rig.bufs),
	       "a started inventory and mmap");
	OK(doca_mmap_destroy(fresh));

	BREAKS(doca_mmap_add_dev(rig.mmap, rig.dev), "before it starts");
	BREAKS(doca_mmap_set_memrange(rig.mmap, memory, 8), "before it starts");
	BREAKS(doca_mmap_enable_thread_safety(rig.mmap), "before an mmap is used");
	BREAKS(doca_mmap_export_pci(rig.mmap, rig.dev, &descriptor, &len), "a PCI permission");
	BREAKS(doca_mmap_start(imported), "an import never");
	BREAKS(doca_mmap_set_permissions(imported, LOCAL), "an import never");
	BREAKS(doca_mmap_export_pci(imported, rig.dev, &descriptor, &len), "local mmap");
}

static void contexts_keep_to_their_states(void **state)
{
	struct doca_task *task = small_task(), *other;
	struct doca_dma *fresh;
	struct doca_sha *sha;

	BREAKS(doca_ctx_start(rig.ctx), "starts from idle");
	BREAKS(doca_pe_connect_ctx(rig.pe, rig.ctx), "connected once");
	BREAKS(doca_dma_task_memcpy_set_conf(rig.dma, on_success, on_error, 1), "while idle");
	assert_int_equal(doca_ctx_stop(rig.ctx), DOCA_ERROR_IN_PROGRESS);
	assert_int_equal(settle(), DOCA_CTX_STATE_STOPPING);
	BREAKS(doca_task_submit_ex(task, 0), "submitted while running");
	BREAKS(allocate(rig.bufs[0], rig.bufs[1], &other), "allocated while running");
	doca_task_free(task);
	assert_int_equal(settle(), DOCA_CTX_STATE_IDLE);
	BREAKS(doca_ctx_stop(rig.ctx), "an idle context");

	OK(doca_dma_create(rig.dev, &fresh));
	BREAKS(doca_ctx_start(doca_dma_as_ctx(fresh)), "a progress engine and a pool");
	OK(doca_dma_destroy(fresh));
	OK(doca_sha_create(rig.dev, &sha));
	BREAKS(doca_sha_task_hash_set_conf(sha, NULL, NULL, 0), "must have the engine");
	OK(doca_sha_destroy(sha));
}

static void nothing_is_destroyed_while_in_use(void **state)
{
	full(rig.mmap, 0, 8);
	BREAKS(doca_mmap_destroy(rig.mmap), "mmap must outlive");
	BREAKS(doca_buf_inventory_destroy(rig.inventory), "inventory must outlive");
	BREAKS(doca_dma_destroy(rig.dma), "destroyed while idle");
	BREAKS(doca_pe_destroy(rig.pe), "engine must outlive");
	BREAKS(doca_dev_close(rig.dev), "device must outlive");
}

static void a_submitted_task_and_its_buffers_are_docas(void **state)
{
	struct doca_task *task = small_task();
	size_t len;

	OK(doca_task_submit_ex(task, DOCA_TASK_SUBMIT_FLAG_FLUSH));
	BREAKS(doca_task_submit_ex(task, 0), "task is DOCA's");
	BREAKS(doca_task_get_status(task), "task is DOCA's");
	BREAKS(doca_task_free(task), "task is DOCA's");
	BREAKS(doca_buf_dec_refcount(rig.bufs[0], NULL), "buffers are DOCA's");
	BREAKS(doca_buf_get_data_len(rig.bufs[1], &len), "buffers are DOCA's");
	rig.reenters = true;
	BREAKS(settle(), "a callback may not");
	BREAKS(doca_task_free(task), "a freed task");
	OK(doca_buf_dec_refcount(rig.bufs[--rig.buf_count], NULL));
	BREAKS(doca_buf_dec_refcount(rig.bufs[1], NULL), "a released buffer");
	BREAKS(copy(rig.bufs[0], rig.bufs[1]), "a released buffer");
}

static void buffers_need_data_bounds_and_permissions(void **state)
{
	struct doca_buf *src = full(rig.mmap, 0, 8), *list = empty(rig.mmap, 128, 1), *last = NULL;

	BREAKS(doca_buf_inventory_buf_get_by_data(rig.inventory, rig.mmap, memory + 1,
						  sizeof(memory), &last),
	       "inside its mmap");
	BREAKS(copy(empty(rig.mmap, 0, 8), list), "needs a data length");
	BREAKS(copy(src, empty(map(DOCA_ACCESS_FLAG_LOCAL_READ_ONLY), 8, 8)), "writable");
	BREAKS(copy(src, empty(import(LOCAL | DOCA_ACCESS_FLAG_PCI_READ_ONLY), 8, 8)), "writable");
	for (size_t i = 1; i <= 64; i++) {
		last = empty(rig.mmap, 128 + i, 1);
		OK(doca_buf_chain_list(list, last));
		rig.buf_count--;
	}
	BREAKS(copy(src, list), "no longer than");
	BREAKS(doca_buf_dec_refcount(last, NULL), "by its head");
}

static void output_appends_until_there_is_no_room(void **state)
{
	struct doca_buf *src = full(rig.mmap, 0, 8), *dst = empty(rig.mmap, 128, 16);

	for (int i = 0; i < 3; i++) {
		OK(copy(src, dst));
		settle();
	}
	assert_true(rig.successes == 2 && rig.failures == 1);
	assert_memory_equal(memory + 136, memory, 8);
}

static void tasks_come_from_a_pool_and_wait_for_a_flush_and_progress(void **state)
{
	struct doca_task *task;

	for (int i = 1; i < POOL_TASKS; i++)
		OK(doca_task_submit_ex(small_task(), DOCA_TASK_SUBMIT_FLAG_NONE));
	settle();
	OK(doca_task_submit_ex(small_task(), DOCA_TASK_SUBMIT_FLAG_FLUSH));
	assert_int_equal(allocate(rig.bufs[0], rig.bufs[1], &task), DOCA_ERROR_NO_MEMORY);
	assert_memory_not_equal(memory + 128, memory, 8);
	settle();
	assert_int_equal(rig.successes, POOL_TASKS);
	assert_memory_equal(memory + 128, memory, 8);
}

static void a_task_over_the_limit_fails_late_and_stops_the_context(void **state)
{
	doca_double.max_bytes = 8;
	OK(copy(full(rig.mmap, 0, 9), empty(rig.mmap, 128, 9)));
	OK(doca_task_submit_ex(small_task(), DOCA_TASK_SUBMIT_FLAG_NONE));
	assert_int_equal(settle(), DOCA_CTX_STATE_IDLE);
	assert_true(rig.successes == 0 && rig.failures == 2);
}

static void keys_belong_to_one_run_of_their_context(void **state)
{
	struct doca_aes_gcm_task_encrypt *task;
	struct doca_aes_gcm_key *key;
	struct doca_aes_gcm *aes;
	struct doca_pe *pe;

	OK(doca_pe_create(&pe));
	OK(doca_aes_gcm_create(rig.dev, &aes));
	OK(doca_aes_gcm_task_encrypt_set_conf(aes, NULL, NULL, 1));
	OK(doca_pe_connect_ctx(pe, doca_aes_gcm_as_ctx(aes)));
	BREAKS(doca_aes_gcm_key_create(aes, memory, DOCA_AES_GCM_KEY_128, &key), "a running");
	OK(doca_ctx_start(doca_aes_gcm_as_ctx(aes)));
	OK(doca_aes_gcm_key_create(aes, memory, DOCA_AES_GCM_KEY_128, &key));
	OK(doca_ctx_stop(doca_aes_gcm_as_ctx(aes)));
	OK(doca_ctx_start(doca_aes_gcm_as_ctx(aes)));
	BREAKS(doca_aes_gcm_task_encrypt_alloc_init(aes, NULL, NULL, key, memory, 12, 16, 0,
						    (union doca_data){0}, &task),
	       "outlive a restart");
	OK(doca_ctx_stop(doca_aes_gcm_as_ctx(aes)));
	BREAKS(doca_aes_gcm_destroy(aes), "outlive its keys");
	OK(doca_aes_gcm_key_destroy(key));
	OK(doca_aes_gcm_destroy(aes));
	OK(doca_pe_destroy(pe));
}

static void *take_buffers_until_caught(void *unused)
{
	time_t deadline_s = time(NULL) + 30;
	struct doca_buf_inventory *inventory;
	struct doca_buf *buf;

	doca_buf_inventory_create(1, &inventory);
	doca_buf_inventory_start(inventory);
	while (!doca_double.violation && time(NULL) < deadline_s)
		if (!doca_buf_inventory_buf_get_by_addr(inventory, rig.mmap, memory, 8, &buf))
			doca_buf_dec_refcount(buf, NULL);
	doca_buf_inventory_destroy(inventory);
	return NULL;
}

static void race(void)
{
	pthread_t other;

	assert_int_equal(pthread_create(&other, NULL, take_buffers_until_caught, NULL), 0);
	take_buffers_until_caught(NULL);
	pthread_join(other, NULL);
}

static void threads_may_not_race_on_a_plain_mmap(void **state)
{
	BREAKS(race(), "only a thread-safe mmap");
}

/* The child's own copy of the memory is wiped, so only the parent's can supply the bytes. */
static void an_import_reaches_another_process(void **state)
{
	struct doca_mmap *imported = import(DOCA_ACCESS_FLAG_PCI_READ_WRITE);
	int status;

	/* qemu-user lacks the call. */
	if (process_vm_readv(getpid(), NULL, 0, NULL, 0, 0))
		skip();

	pid_t child = fork();

	if (child == 0) {
		memset(memory, 0, sizeof(memory));
		copy(full(imported, 0, 64), empty(imported, 128, 64));
		settle();
		_exit(rig.successes != 1);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	assert_memory_equal(memory + 128, memory, 64);
}

int main(void)
{
#define WITH_RIG(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		WITH_RIG(a_broken_rule_aborts_unless_forgiven),
		WITH_RIG(mmaps_are_configured_then_started_then_exported),
		WITH_RIG(contexts_keep_to_their_states),
		WITH_RIG(nothing_is_destroyed_while_in_use),
		WITH_RIG(a_submitted_task_and_its_buffers_are_docas),
		WITH_RIG(buffers_need_data_bounds_and_permissions),
		WITH_RIG(output_appends_until_there_is_no_room),
		WITH_RIG(tasks_come_from_a_pool_and_wait_for_a_flush_and_progress),
		WITH_RIG(a_task_over_the_limit_fails_late_and_stops_the_context),
		WITH_RIG(keys_belong_to_one_run_of_their_context),
		WITH_RIG(threads_may_not_race_on_a_plain_mmap),
		WITH_RIG(an_import_reaches_another_process),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

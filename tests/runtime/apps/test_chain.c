/* What a chain's ends do when the other misbehaves. The connections are the test's own. */
#include <stdio.h>
#include <unistd.h>

#include "../support.h"
#include "apps/replicate/chain/hop.h"

/* Takes every request and finishes none. A receive gets `note`, once it has `note_bytes`. */
struct fake_conn {
	struct nt_conn conn;
	struct note note;
	uint32_t note_bytes;
};

static struct fake_conn conns[2];
static unsigned conn_count;
static uint8_t slots[4 * NT_MIB];
static const struct nt_region region = {slots, .len = sizeof(slots)};

static int accept_op(struct nt_queue *queue, struct nt_op *op)
{
	return 0;
}

static void submit_nothing(struct nt_queue *queue)
{
}

static unsigned finish_nothing(struct nt_queue *queue, struct nt_op **done, unsigned max)
{
	return 0;
}

static unsigned hand_over_note(struct nt_queue *queue, struct nt_op **done, unsigned max)
{
	static struct nt_op receive;
	struct fake_conn *fake = &conns[queue == &conns[1].conn.receives];

	receive = (struct nt_op){NT_OP_RECEIVE, sizeof(fake->note), .dst = (uint8_t *)&fake->note,
				 .produced = fake->note_bytes};
	fake->note_bytes = 0;
	*done = &receive;
	return receive.produced > 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's names */
int __wrap_nt_run_conn(struct nt_run *run, const struct nt_conn_conf *conf, struct nt_conn **out)
{
	assert_true(conn_count < NT_COUNT(conns));
	conns[conn_count] = (struct fake_conn){
		.conn = {{accept_op, submit_nothing, finish_nothing, .code = NT_OP_READ},
			 .receives = {accept_op, submit_nothing, hand_over_note,
				      .code = NT_OP_RECEIVE}}};
	*out = &conns[conn_count++].conn;
	return 0;
}

int __wrap_nt_run_export(struct nt_run *run, const char *name, size_t len,
			 const struct nt_region **out)
{
	*out = &region;
	return 0;
}

int __wrap_nt_run_import(struct nt_run *run, const char *name, size_t len,
			 const struct nt_region **out)
{
	return __wrap_nt_run_export(run, name, len, out);
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

static struct nt_run_state *start(enum nt_role role, const char *more)
{
	char task[512];

	snprintf(task, sizeof(task),
		 "{\"alternative\": \"a3\", \"writers\": 1, \"clients\": 1, \"compress\": false, "
		 "\"busy_percent\": 0, %s}",
		 more);
	conn_count = 0;
	nt_error_clear(&fabric->error);
	return prepare_side(role, task, chain_prepare);
}

static int deliver(struct nt_run_state *side, unsigned conn, struct note note)
{
	conns[conn].note = note;
	conns[conn].note_bytes = sizeof(note);
	return step_side(side);
}

/* Sends "hello", and the digest of `original`. */
static int replicate(const char *files, const char *original)
{
	struct nt_run_state *backup = start(NT_CLIENT, files);
	struct note end = {.number = 1};

	XXH128_canonicalFromHash(&end.digest, XXH3_128bits(original, strlen(original)));
	memcpy(slots, "hello", sizeof("hello"));
	/* The end may overtake a chunk that goes through the soc. */
	assert_true(deliver(backup, 0, end) >= 0);

	int progress = deliver(backup, 0, (struct note){.plain_len = 5, .stored_len = 5});

	release_side(backup);
	return progress;
}

static void a_backup_keeps_only_a_verified_replica(void **state)
{
	char files[256], path[128];

	snprintf(files, sizeof(files), "\"input\": \"\", \"output\": \"%s/copy\"", scratch_dir);
	snprintf(path, sizeof(path), "%s/copy.1", scratch_dir);
	assert_int_equal(replicate(files, "hellO"), -EBADMSG);
	assert_error("its digest is not the original's");
	assert_int_not_equal(access(path, F_OK), 0);
	assert_int_equal(replicate(files, "hello"), NT_BUSY);
	assert_int_equal(access(path, F_OK), 0);
}

static void a_backup_checks_every_length(void **state)
{
	static const struct {
		struct note note;
		struct block_header header;
		const char *words;
	} cases[] = {
		{{.number = 32, .plain_len = 1, .stored_len = 1}, .words = "impossible note"},
		{{.plain_len = 65537, .stored_len = 65537}, .words = "impossible note"},
		{{.plain_len = 1, .stored_len = UINT32_MAX}, .words = "impossible note"},
		{{.plain_len = 1, .stored_len = 65601, .has_blocks = 1},
		 .words = "impossible note"},
		{{.plain_len = 1, .stored_len = 7, .has_blocks = 1}, .words = "cut short"},
		{{.plain_len = 9, .stored_len = 16, .has_blocks = 1}, {9, 9}, "impossible length"},
		{{.plain_len = 9, .stored_len = 8, .has_blocks = 1}, {9, 0}, "impossible length"},
		{{.plain_len = 9, .stored_len = 12, .has_blocks = 1}, {9, 4}, "does not inflate"},
	};

	for (size_t i = 0; i < NT_COUNT(cases); i++) {
		struct nt_run_state *backup = start(NT_CLIENT, "\"window_us\": 1");

		memcpy(slots, &cases[i].header, sizeof(cases[i].header));
		assert_int_equal(deliver(backup, 0, cases[i].note), -EBADMSG);
		assert_error(cases[i].words);
		release_side(backup);
	}
}

static void a_writer_gives_up_on_a_silent_or_lying_backup(void **state)
{
	struct nt_run_state *writer = start(NT_HOST, "\"window_us\": 1000");

	hold_clock();
	while (step_side(writer) == NT_BUSY)
		;
	virtual_ns += 29 * NT_S;
	assert_int_equal(step_side(writer), NT_IDLE);
	virtual_ns += 2 * NT_S;
	assert_int_equal(step_side(writer), -ETIMEDOUT);
	assert_int_equal(deliver(writer, 1, (struct note){.number = 33}), -EBADMSG);
	release_side(writer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_backup_keeps_only_a_verified_replica),
		TEST(a_backup_checks_every_length),
		TEST(a_writer_gives_up_on_a_silent_or_lying_backup),
	};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

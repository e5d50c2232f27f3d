/* Accelerators. */
#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include "conformance.h"

/* False where the back end has no such engine. */
static bool run_once(struct nt_queue_conf conf, struct nt_op *op)
{
	struct nt_queue *queue = open_engine(conf);

	op->code = conf.code;
	if (queue) {
		finish(queue, op);
		queue->close(queue);
	}
	return queue;
}

static void run_on_core(struct nt_queue_conf conf, struct nt_op *op)
{
	struct nt_queue *queue;

	op->code = conf.code;
	conf.site = NT_ON_CORE;
	assert_int_equal(nt_queue_open(fabric, &conf, &queue), 0);
	finish(queue, op);
	queue->close(queue);
	assert_int_equal(op->status, 0);
}

static void assert_output_is(const struct nt_op *op, const char *hex)
{
	long len;
	uint8_t *expected = OPENSSL_hexstr2buf(hex, &len);

	assert_int_equal(op->status, 0);
	assert_int_equal(op->produced, len);
	assert_memory_equal(op->dst, expected, (size_t)len);
	OPENSSL_free(expected);
}

/* Test case 2 of the GCM specification, and FIPS 180's "abc". */
static void crypto_gives_the_published_answers(void **state)
{
	struct nt_op op = {.src = input, .len = 16, .dst = output, .room = 64};

	memset(input, 0, 2 * BUFFER_BYTES);
	if (run_once((struct nt_queue_conf){.code = NT_OP_AES_GCM}, &op))
		assert_output_is(&op, "0388dace60b6a392f328c2b971b2fe78"
				      "ab6e47d42cec13bdf53a67b21257bddf");
	op.len = (uint32_t)(stpcpy((char *)input, "abc") - (char *)input);
	if (run_once((struct nt_queue_conf){.code = NT_OP_SHA256}, &op))
		assert_output_is(&op, "ba7816bf8f01cfea414140de5dae2223"
				      "b00361a396177a9cb410ff61f20015ad");
}

/* Test vector 1 of RFC 3686, and OpenSSL's own HMAC. */
static void the_counter_cipher_gives_the_published_answer(void **state)
{
	struct nt_queue_conf conf = {NT_OP_AES_CTR_SHA1, .cipher.mac_key = "a key for the digest"};
	struct nt_op op = {.src = output, .len = 16, .dst = output, .room = 64, .iv = {[3] = 0x30}};
	uint8_t expected[16 + NT_SHA1_BYTES];

	OPENSSL_hexstr2buf_ex(conf.key, 16, NULL, "ae6852f8121067cc4bf7a5765577f39e", 0);
	OPENSSL_hexstr2buf_ex(expected, 16, NULL, "e4095d4fb7a7b3792d6175a3261311b8", 0);
	HMAC(EVP_sha1(), conf.cipher.mac_key, NT_SHA1_BYTES, expected, 16, expected + 16, NULL);
	stpcpy((char *)output, "Single block msg");
	if (!run_once(conf, &op))
		return;
	assert_int_equal(op.status, 0);
	assert_int_equal(op.produced, 16 + NT_HMAC_TAG_BYTES);
	assert_memory_equal(output, expected, op.produced);
}

/* `op` is in place at `output`, and `input` has its plain text. */
static void check_cipher(struct nt_queue_conf conf, struct nt_op op, struct nt_rng *rng)
{
	struct nt_op sealed = op;

	sealed.src = sealed.dst = memcpy(spare, input, op.len);
	run_on_core(conf, &sealed);
	assert_memory_equal(spare, input, conf.cipher.header_bytes);
	memcpy(output, input, op.len);
	if (!run_once(conf, &op))
		return;
	assert_int_equal(op.produced, op.room);
	assert_memory_equal(output, spare, op.room);
	conf.cipher.decrypts = true;
	assert_true(run_once(conf, &op));
	assert_int_equal(op.status, 0);
	assert_int_equal(op.produced, op.len);
	assert_memory_equal(output, input, op.len);

	const size_t places[] = {nt_rng_below(rng, conf.cipher.aad_bytes), op.len - 1, op.room - 1};

	for (size_t i = 0; i < NT_COUNT(places); i++) {
		memcpy(output, spare, op.room);
		output[places[i]] ^= 1;
		run_once(conf, &op);
		assert_int_equal(op.status, -EBADMSG);
	}
}

static void ciphers_agree_with_the_core_and_notice_a_changed_bit(void **state)
{
	struct nt_rng rng = {7};

	for (unsigned round = 0; round < 8; round++) {
		struct nt_queue_conf conf = {
			round % 2 ? NT_OP_AES_GCM : NT_OP_AES_CTR_SHA1,
			.cipher = {round / 2 % 2 ? 16 : 32, 16, .aad_bytes = 8}};
		uint32_t len = 17 + (round < 4 ? 0 : (uint32_t)nt_rng_below(&rng, 9000));
		struct nt_op op = {conf.code, len, len + nt_tag_bytes(conf.code), output,
				   .dst = output};

		nt_fill_pattern(conf.key, sizeof(conf.key), nt_rng_next(&rng));
		nt_fill_pattern(conf.cipher.mac_key, NT_SHA1_BYTES, nt_rng_next(&rng));
		nt_fill_pattern(op.iv, sizeof(op.iv), nt_rng_next(&rng));
		nt_fill_pattern(input, len, round);
		check_cipher(conf, op, &rng);
	}
}

static void a_cipher_with_a_header_works_only_in_place_and_past_it(void **state)
{
	struct nt_queue *queue =
		open_engine((struct nt_queue_conf){NT_OP_AES_GCM, .cipher.header_bytes = 16});
	struct nt_op apart = {NT_OP_AES_GCM, 32, 64, input, .dst = output};
	struct nt_op empty = {NT_OP_AES_GCM, 16, 64, output, .dst = output};

	if (!queue)
		return;
	assert_int_equal(nt_queue_enqueue(queue, &apart), -EINVAL);
	assert_int_equal(nt_queue_enqueue(queue, &empty), -EINVAL);
	queue->close(queue);
}

static void assert_inflated(const struct nt_op *op, uint32_t len)
{
	assert_int_equal(op->status, 0);
	assert_int_equal(op->produced, len);
	assert_memory_equal(spare, input, len);
	memset(spare, 0, len);
}

static void it_inflates_what_the_core_deflated_and_back(void **state)
{
	struct nt_rng rng = {5};

	for (unsigned round = 0; round < 20; round++) {
		uint32_t len = round < 2 ? NT_ACCEL_MAX_BYTES
					 : 1 + (uint32_t)nt_rng_below(&rng, NT_ACCEL_MAX_BYTES);
		struct nt_op deflate = {
			.src = input, .len = len, .dst = output, .room = NT_ACCEL_ROOM(len)};
		struct nt_op inflate = {.src = output, .dst = spare, .room = len};

		(round % 2 ? nt_fill_pattern : nt_fill_text)(input, len, round);
		if (run_once((struct nt_queue_conf){.code = NT_OP_DEFLATE}, &deflate)) {
			assert_int_equal(deflate.status, 0);
			assert_true(round % 2 || len < 2000 || deflate.produced < len / 2);
			inflate.len = deflate.produced;
			run_on_core((struct nt_queue_conf){.code = NT_OP_INFLATE}, &inflate);
			assert_inflated(&inflate, len);
		}
		run_on_core((struct nt_queue_conf){.code = NT_OP_DEFLATE}, &deflate);
		inflate.len = deflate.produced;
		if (run_once((struct nt_queue_conf){.code = NT_OP_INFLATE}, &inflate))
			assert_inflated(&inflate, len);
	}
}

static void failures_show_in_the_status(void **state)
{
	struct nt_op op = {.src = input, .len = 4096, .dst = output, .room = 100};

	nt_fill_pattern(input, op.len, 1);
	if (run_once((struct nt_queue_conf){.code = NT_OP_DEFLATE}, &op))
		assert_int_equal(op.status, -ENOSPC);
	memset(input, 0xff, op.len);
	if (run_once((struct nt_queue_conf){.code = NT_OP_INFLATE}, &op))
		assert_int_equal(op.status, -EIO);
}

static void regex_counts_the_matches_of_every_pattern(void **state)
{
	const char *patterns[] = {"a[0-9]", "[0-9]"};
	struct nt_op op = {.src = input};

	op.len = (uint32_t)(stpcpy((char *)input, "a1 b2 a3") - (char *)input);
	/* The same patterns need not be compiled again, but others must. */
	for (unsigned turn = 0; turn < 4; turn++) {
		unsigned count = turn < 2 ? 2 : 1;

		if (run_once((struct nt_queue_conf){NT_OP_REGEX, .patterns = patterns, count}, &op))
			assert_int_equal(op.produced, count == 2 ? 5 : 2);
	}
}

/* Some devices need a transform for each operation in flight. */
static void a_full_queue_refuses_and_keeps_each_operation_apart(void **state)
{
	enum {
		ROOM = BUFFER_BYTES / NT_QUEUE_DEPTH
	};
	static struct nt_op ops[NT_QUEUE_DEPTH + 1];
	struct nt_queue *queue = open_engine((struct nt_queue_conf){.code = NT_OP_DEFLATE});
	struct nt_op *done;

	if (!queue)
		return;
	nt_fill_text(input, BUFFER_BYTES, 1);
	for (size_t n = 0; n <= NT_QUEUE_DEPTH; n++) {
		ops[n] = (struct nt_op){NT_OP_DEFLATE, 64, ROOM, input + n,
					.dst = output + n * ROOM};
		assert_int_equal(nt_queue_enqueue(queue, &ops[n]),
				 n < NT_QUEUE_DEPTH ? 0 : -EAGAIN);
	}
	assert_int_equal(queue->poll(queue, &done, 1), 0);
	queue->submit(queue);
	for (size_t n = 0; n < NT_QUEUE_DEPTH; n++) {
		assert_ptr_equal(await_op(queue), &ops[n]);
		assert_int_equal(ops[n].status, 0);
		run_on_core((struct nt_queue_conf){.code = NT_OP_INFLATE},
			    &(struct nt_op){.src = ops[n].dst,
					    .len = ops[n].produced,
					    .dst = spare,
					    .room = 64});
		assert_memory_equal(spare, input + n, 64);
	}
	queue->close(queue);
}

int run_engine_tests(void)
{
	const struct CMUnitTest engines[] = {
		TEST(crypto_gives_the_published_answers),
		TEST(the_counter_cipher_gives_the_published_answer),
		TEST(ciphers_agree_with_the_core_and_notice_a_changed_bit),
		TEST(a_cipher_with_a_header_works_only_in_place_and_past_it),
		TEST(it_inflates_what_the_core_deflated_and_back),
		TEST(failures_show_in_the_status),
		TEST(regex_counts_the_matches_of_every_pattern),
		TEST(a_full_queue_refuses_and_keeps_each_operation_apart),
	};

	return cmocka_run_group_tests(engines, NULL, NULL);
}

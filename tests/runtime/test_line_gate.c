/* The line gate on real sockets, in front of an actor that echoes. */
#include <stdio.h>
#include <sys/socket.h>
#include <time.h>

#include <nictune/service.h>
#include <nictune/stream.h>

#include "support.h"

#define CONNECTIONS 256
#define PATIENCE_S 60
#define TOO_LONG "ERROR the line is longer than 16384 bytes\n"

static struct nt_run_state *side;
static time_t deadline_s;
static unsigned requests;
static bool holds_back;
static char text[4 * NT_MAX_LINE_BYTES];

static int echo(struct nt_actor *self, const struct nt_message *request)
{
	bool grows = request->len == 4 && memcmp(request->data, "grow", 4) == 0;
	int err = holds_back ? -EAGAIN
		  : grows    ? nt_reply(self, request, text, NT_MAX_LINE_BYTES + 1)
			     : nt_reply(self, request, request->data, request->len);

	requests += !err;
	return err;
}

static int prepare(struct nt_run *run)
{
	static const struct nt_actor_def actor = {"echo", NT_SOC, .on_message = echo};

	return nt_service_prepare(run, &(struct nt_service){&actor, .actor_count = 1});
}

static int begin(void **state)
{
	deadline_s = time(NULL) + PATIENCE_S;
	requests = holds_back = 0;
	hold_clock();
	side = prepare_side(NT_SOC, "{\"threads\": 1, \"listen\": \"127.0.0.1:0\"}", prepare);
	return 0;
}

static int end(void **state)
{
	release_side(side);
	return reset_fabric(state);
}

static void step(void)
{
	assert_true(time(NULL) < deadline_s);
	virtual_ns += NT_US;
	assert_true(step_side(side) >= 0);
}

static int dial(void)
{
	const char *address = json_string_value(json_object_get(side->notes, "listening"));
	int stream = nt_stream_connect(fabric, address);

	assert_true(stream >= 0);
	step();
	return stream;
}

static void say_bytes(int stream, const char *data, size_t len)
{
	for (size_t done = 0; done < len; step()) {
		ssize_t count = nt_stream_write(fabric, stream, data + done, len - done);

		assert_true(count > 0 || count == -EAGAIN);
		done += count > 0 ? (size_t)count : 0;
	}
}

static void say(int stream, const char *words)
{
	say_bytes(stream, words, strlen(words));
}

static void expect(int stream, const char *words)
{
	static char heard[sizeof(text)];
	size_t len = strlen(words);

	for (size_t done = 0; done < len; step()) {
		ssize_t count = nt_stream_read(fabric, stream, heard + done, len - done);

		assert_true(count > 0 || count == -EAGAIN);
		done += count > 0 ? (size_t)count : 0;
	}
	assert_memory_equal(heard, words, len);
}

static void expect_end(int stream)
{
	ssize_t count;

	while ((count = nt_stream_read(fabric, stream, &(char){0}, 1)) == -EAGAIN)
		step();
	assert_int_equal(count, 0);
	nt_stream_close(fabric, stream);
}

static const char *line_of(size_t len, const char *ending)
{
	memset(text, 'x', len);
	memcpy(text + len, ending, strlen(ending) + 1);
	return text;
}

static void lines_are_the_same_however_they_end_and_are_cut(void **state)
{
	static const char lines[] = "one\r\n\n\r\ntwo \na\rb\nlast\r";
	struct nt_rng rng = {1};

	for (unsigned round = 0; round < 20; round++) {
		int stream = dial();

		for (size_t at = 0, len; at < strlen(lines); at += len) {
			len = 1 + nt_rng_below(&rng, NT_MIN(strlen(lines) - at, round + 1));
			say_bytes(stream, lines + at, len);
		}
		shutdown(stream, SHUT_WR);
		expect(stream, "one\n\n\ntwo \na\rb\nlast\n");
		expect_end(stream);
	}
}

static void a_long_line_gets_one_refusal_and_none_of_it_is_run(void **state)
{
	static const size_t excesses[] = {1, 2, 3, NT_MAX_LINE_BYTES + 4, 2 * NT_MAX_LINE_BYTES};
	int stream = dial();

	for (unsigned i = 0; i < 2 * NT_COUNT(excesses); i++) {
		say(stream, line_of(NT_MAX_LINE_BYTES + excesses[i / 2], i % 2 ? "\r\n" : "\n"));
		say(stream, line_of(NT_MAX_LINE_BYTES, i % 2 ? "\r\n" : "\n"));
		expect(stream, TOO_LONG);
		expect(stream, line_of(NT_MAX_LINE_BYTES, "\n"));
	}
	say(stream, "grow\n");
	expect(stream, "ERROR the answer is longer than 16384 bytes\n");
	say(stream, line_of(NT_MAX_LINE_BYTES + 100, ""));
	shutdown(stream, SHUT_WR);
	expect(stream, TOO_LONG);
	expect_end(stream);
	assert_int_equal(requests, 2 * NT_COUNT(excesses) + 1);
}

static void a_line_that_a_reset_cuts_short_is_not_run(void **state)
{
	int stream = dial(), other = dial();

	say(stream, "whole\nhal");
	expect(stream, "whole\n");
	assert_int_equal(setsockopt(stream, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
				    sizeof(struct linger)),
			 0);
	nt_stream_close(fabric, stream);
	for (unsigned i = 0; i < 10; i++) {
		say(other, "other\n");
		expect(other, "other\n");
	}
	assert_int_equal(requests, 1 + 10);
	nt_stream_close(fabric, other);
}

static void each_of_many_connections_gets_its_own_answers(void **state)
{
	int streams[CONNECTIONS], extra;

	for (unsigned i = 0; i < CONNECTIONS; i++)
		streams[i] = dial();
	expect(extra = dial(), "ERROR too many connections\n");
	expect_end(extra);
	for (unsigned i = 0; i < 2 * CONNECTIONS; i++) {
		sprintf(text, "%u\n%u again\n", i % CONNECTIONS, i % CONNECTIONS);
		(i < CONNECTIONS ? say : expect)(streams[i % CONNECTIONS], text);
	}
	shutdown(streams[7], SHUT_WR);
	expect_end(streams[7]);
	say(streams[7] = dial(), "room\n");
	expect(streams[7], "room\n");
	for (unsigned i = 0; i < CONNECTIONS; i++)
		nt_stream_close(fabric, streams[i]);
}

static void a_late_answer_is_not_taken_for_the_next(void **state)
{
	int stream = dial();
	char byte;

	holds_back = true;
	say(stream, "slow\n");
	while (recv(stream, &byte, 1, MSG_PEEK) < 1) {
		virtual_ns += 100 * NT_MS;
		step();
	}
	assert_true(virtual_ns > 6 * NT_S);
	expect(stream, "ERROR no answer came within 5 s\n");
	say(stream, "next\n");
	for (unsigned i = 0; i < 10; i++)
		step();
	holds_back = false;
	expect(stream, "next\n");
	assert_int_equal(requests, 2);
	nt_stream_close(fabric, stream);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(lines_are_the_same_however_they_end_and_are_cut,
						begin, end),
		cmocka_unit_test_setup_teardown(a_long_line_gets_one_refusal_and_none_of_it_is_run,
						begin, end),
		cmocka_unit_test_setup_teardown(a_line_that_a_reset_cuts_short_is_not_run, begin,
						end),
		cmocka_unit_test_setup_teardown(each_of_many_connections_gets_its_own_answers,
						begin, end),
		cmocka_unit_test_setup_teardown(a_late_answer_is_not_taken_for_the_next, begin,
						end),
	};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

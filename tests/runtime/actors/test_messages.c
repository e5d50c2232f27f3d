/* Actors on both sides of a channel. */
#include <sched.h>

#include <nictune/actor.h>

#include "../support.h"

enum {
	SOC_TALKER,
	SOC_LISTENER,
	HOST_TALKER,
	HOST_LISTENER,
	ACTORS
};

/* Each talker sends numbered messages to both listeners in turn. Listeners check their order. */
static struct {
	uint64_t to_send, sent[ACTORS];
	_Atomic uint64_t heard[ACTORS][ACTORS]; /* by listener and talker */
	uint32_t big_every;
	atomic_bool deaf[ACTORS];
	unsigned bad_receiver;
	uint64_t soc_order[16], soc_heard;
} script;

static uint32_t length_of(uint64_t number)
{
	return script.big_every && number % script.big_every == 0
		       ? NT_MAX_MESSAGE_BYTES
		       : 1 + (uint32_t)(number * 37 % 200);
}

static int talk(struct nt_actor *self)
{
	unsigned id = *(unsigned *)self->state;
	uint64_t *sent = &script.sent[id], before = *sent;

	for (; *sent < script.to_send && *sent < before + 100; ++*sent) {
		unsigned to = *sent % 2 ? HOST_LISTENER : SOC_LISTENER;
		struct nt_message *message = nt_message_new(
			self, script.bad_receiver ? script.bad_receiver : to, length_of(*sent));

		if (!message)
			break;
		message->tag = *sent;
		memset(message->data, (uint8_t)*sent, message->len);
		nt_message_send(self, message);
	}
	return *sent > before;
}

static int listen_to(struct nt_actor *self, const struct nt_message *message)
{
	_Atomic uint64_t *heard = &script.heard[message->to][message->from];
	uint64_t expected = 2 * *heard + (message->to == HOST_LISTENER);

	if (script.deaf[message->to])
		return -EAGAIN;
	if (message->tag != expected || message->len != length_of(expected) ||
	    message->data[0] != (uint8_t)expected ||
	    message->data[message->len - 1] != (uint8_t)expected)
		return -EBADMSG;
	if (message->to == SOC_LISTENER && script.soc_heard < NT_COUNT(script.soc_order))
		script.soc_order[script.soc_heard++] = message->from;
	++*heard;
	return 0;
}

static int init_talker(struct nt_actor *self, struct nt_run *run)
{
	*(unsigned *)self->state = run->role == NT_SOC ? SOC_TALKER : HOST_TALKER;
	return 0;
}

static int prepare(struct nt_run *run)
{
	static const struct nt_actor_def defs[ACTORS] = {
		{"talker", NT_SOC, sizeof(unsigned), .init = init_talker, .poll = talk},
		{"listener", NT_SOC, .on_message = listen_to},
		{"talker", NT_HOST, sizeof(unsigned), .init = init_talker, .poll = talk},
		{"listener", NT_HOST, .on_message = listen_to},
	};

	return nt_actors_prepare(run, defs, ACTORS);
}

static struct nt_run_state *host, *soc;

static void begin(const char *task, uint64_t to_send)
{
	memset(&script, 0, sizeof(script));
	script.to_send = to_send;
	host = prepare_side(NT_HOST, task, prepare);
	soc = prepare_side(NT_SOC, task, prepare);
}

static void end(void)
{
	release_side(soc);
	release_side(host);
}

static bool all_heard(void)
{
	return script.heard[SOC_LISTENER][SOC_TALKER] + script.heard[SOC_LISTENER][HOST_TALKER] +
		       script.heard[HOST_LISTENER][SOC_TALKER] +
		       script.heard[HOST_LISTENER][HOST_TALKER] ==
	       2 * script.to_send;
}

static void step_until_all_heard(void)
{
	for (uint64_t deadline_ns = nt_now_ns(fabric) + 120 * NT_S; !all_heard();) {
		assert_true(step_side(soc) >= 0 && step_side(host) >= 0);
		assert_true(nt_now_ns(fabric) < deadline_ns);
	}
}

static void messages_keep_their_order_on_a_side_and_across(void **state)
{
	begin("{\"threads\": 1}", 20000);
	script.big_every = 999;
	step_until_all_heard();
	assert_int_equal(side_metric(soc, "messages"), 20000);
	end();
}

static void a_worker_serves_first_come_first(void **state)
{
	static const uint64_t expected[] = {SOC_TALKER, SOC_TALKER, HOST_TALKER, HOST_TALKER};

	begin("{\"threads\": 1}", 4);
	step_side(host);
	step_side(soc);
	step_until_all_heard();
	assert_memory_equal(script.soc_order, expected, sizeof(expected));
	end();
}

static void a_full_mailbox_holds_senders_back_and_loses_nothing(void **state)
{
	begin("{\"threads\": 1}", 200000);
	script.deaf[SOC_LISTENER] = script.deaf[HOST_LISTENER] = true;
	for (int i = 0; i < 3000; i++)
		assert_true(step_side(soc) >= 0 && step_side(host) >= 0);
	assert_in_range(script.sent[SOC_TALKER], NT_MAILBOX_LIMIT / 2, 4 * NT_MAILBOX_LIMIT);
	script.deaf[SOC_LISTENER] = script.deaf[HOST_LISTENER] = false;
	step_until_all_heard();
	end();
}

static void workers_on_threads_agree(void **state)
{
	uint64_t deadline_ns = nt_now_ns(fabric) + 120 * NT_S;

	begin("{\"threads\": 2}", 50000);
	assert_int_equal(soc->worker_count, 2);
	assert_true(nt_run_start(host) == 0 && nt_run_start(soc) == 0);
	while (!all_heard() && nt_now_ns(fabric) < deadline_ns && nt_run_poll(soc) >= 0)
		sched_yield();
	assert_true(nt_run_stop(host) == 0 && nt_run_stop(soc) == 0 && all_heard());
	end();
}

static void a_message_to_nobody_fails_the_run(void **state)
{
	begin("{\"threads\": 1}", 1);
	script.bad_receiver = ACTORS;
	assert_int_equal(step_side(soc), -EINVAL);
	assert_error("talker cannot send");
	end();
}

/* One floods the other, which can take a message only by sending one of the same size. */
static unsigned floods, answers;

static int flood(struct nt_actor *self)
{
	for (struct nt_message *message; floods < 5000 && (message = nt_message_new(self, 1, 1000));
	     floods++)
		nt_message_send(self, message);
	return floods == 5000 ? NT_DONE : NT_BUSY;
}

static int answer(struct nt_actor *self, const struct nt_message *request)
{
	struct nt_message *message = nt_message_new(self, 2, request->len);

	if (message)
		nt_message_send(self, message);
	return message ? 0 : -EAGAIN;
}

static int count_answer(struct nt_actor *self, const struct nt_message *message)
{
	answers++;
	return 0;
}

static int await_answers(struct nt_actor *self)
{
	return answers == 5000 ? NT_DONE : NT_IDLE;
}

static int prepare_chain(struct nt_run *run)
{
	static const struct nt_actor_def defs[] = {
		{"flooder", NT_SOC, .poll = flood, .ends_run = true},
		{"answerer", NT_SOC, .on_message = answer},
		{"counter", NT_SOC, .on_message = count_answer, .poll = await_answers,
		 .ends_run = true},
	};

	return nt_actors_prepare(run, defs, NT_COUNT(defs));
}

static void a_flood_leaves_room_for_answers_and_the_run_waits_for_all(void **state)
{
	soc = prepare_side(NT_SOC, "{\"threads\": 1}", prepare_chain);
	for (int steps = 0; step_side(soc) != NT_DONE; steps++)
		assert_true(steps < 10000);
	assert_int_equal(answers, 5000);
	release_side(soc);
}

/* Large messages, of which a sender has only four, along a line of actors. */
#define LARGE_BYTES 100000
#define LAPS 200

static struct {
	unsigned started, finished, turns;
} line;

static int start_lap(struct nt_actor *self)
{
	struct nt_message *message = line.started < LAPS ? nt_message_new(self, 1, 8) : NULL;

	if (message)
		nt_message_send(self, message);
	line.started += message != NULL;
	return message != NULL;
}

static int pass_on(struct nt_actor *self, const struct nt_message *request)
{
	struct nt_message *message = NULL;

	if (request->from > self->id || !self->arg) {
		line.finished++;
		return 0;
	}
	if (!(message = nt_message_new(self, self->id + 1, LARGE_BYTES)))
		return -EAGAIN;
	nt_message_send(self, message);
	return 0;
}

static int pass_on_slowly(struct nt_actor *self, const struct nt_message *request)
{
	return ++line.turns % 20 ? -EAGAIN : pass_on(self, request);
}

static int send_back(struct nt_actor *self, const struct nt_message *request)
{
	return nt_reply(self, request, request->data, request->len);
}

static int prepare_call(struct nt_run *run)
{
	static const struct nt_actor_def defs[] = {
		{"starter", NT_SOC, .poll = start_lap},
		{"caller", NT_SOC, .arg = "passes", .on_message = pass_on},
		{"callee", NT_HOST, .on_message = send_back},
	};

	return nt_actors_prepare(run, defs, NT_COUNT(defs));
}

static int prepare_zigzag(struct nt_run *run)
{
	static const struct nt_actor_def defs[] = {
		{"starter", NT_SOC, .poll = start_lap},
		{"a", NT_SOC, .arg = "passes", .on_message = pass_on},
		{"b", NT_HOST, .arg = "passes", .on_message = pass_on},
		{"c", NT_SOC, .arg = "passes", .on_message = pass_on_slowly},
		{"d", NT_HOST, .on_message = pass_on},
	};

	return nt_actors_prepare(run, defs, NT_COUNT(defs));
}

static void finish_laps(nt_prepare_fn prepare_line)
{
	static const char task[] =
		"{\"threads\": 1, \"settings\": {\"dma_min_bytes.soc-host.dma_read\":"
		" null, \"dma_min_bytes.soc-host.dma_write\": null}}";

	memset(&line, 0, sizeof(line));
	host = prepare_side(NT_HOST, task, prepare_line);
	soc = prepare_side(NT_SOC, task, prepare_line);
	for (int steps = 0; line.finished < LAPS; steps++)
		assert_true(steps < 200000 && step_side(soc) >= 0 && step_side(host) >= 0);
	end();
}

static void replies_reach_a_caller_that_waits_to_call_again(void **state)
{
	finish_laps(prepare_call);
}

static void an_actor_that_is_behind_does_not_block_the_channel(void **state)
{
	finish_laps(prepare_zigzag);
}

/* Neither a timer that is always due nor a driver that keeps itself busy may starve the rest. */
static int set_timer_again(struct nt_actor *self)
{
	nt_actor_set_timer(self, 0);
	return 0;
}

static int set_timer_first(struct nt_actor *self, struct nt_run *run)
{
	return set_timer_again(self);
}

static int nudge_itself(struct nt_actor *self, const struct nt_message *unused)
{
	nt_message_send(self, nt_message_new(self, self->id, 0));
	return 0;
}

static int nudge_once(struct nt_actor *self)
{
	return nudge_itself(self, NULL) + NT_DONE;
}

static int prepare_hogs(struct nt_run *run)
{
	static const struct nt_actor_def defs[] = {
		{"starter", NT_SOC, .poll = start_lap},
		{"ticker", NT_SOC, .init = set_timer_first, .on_timer = set_timer_again,
		 .on_message = pass_on},
		{"nudger", NT_SOC, .poll = nudge_once, .on_message = nudge_itself},
	};

	return nt_actors_prepare(run, defs, NT_COUNT(defs));
}

static void timers_and_drivers_leave_turns_for_messages(void **state)
{
	finish_laps(prepare_hogs);
}

static void an_actor_that_stays_stuck_is_named_once(void **state)
{
	hold_clock();
	begin("{\"threads\": 1}", 2);
	script.deaf[SOC_LISTENER] = true;
	for (int i = 0; i < 500; i++, virtual_ns += 10 * NT_MS)
		assert_true(step_side(soc) >= 0);

	json_t *news = nt_run_news(soc);

	assert_non_null(
		strstr(json_string_value(news), "listener has put off one message for 2000 ms"));
	assert_null(nt_run_news(soc));
	json_decref(news);
	end();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(messages_keep_their_order_on_a_side_and_across),
		TEST(a_worker_serves_first_come_first),
		TEST(a_full_mailbox_holds_senders_back_and_loses_nothing),
		TEST(workers_on_threads_agree),
		TEST(a_flood_leaves_room_for_answers_and_the_run_waits_for_all),
		TEST(replies_reach_a_caller_that_waits_to_call_again),
		TEST(an_actor_that_is_behind_does_not_block_the_channel),
		TEST(timers_and_drivers_leave_turns_for_messages),
		TEST(an_actor_that_stays_stuck_is_named_once),
		TEST(a_message_to_nobody_fails_the_run),
	};

	return cmocka_run_group_tests(tests, open_fabric, close_fabric);
}

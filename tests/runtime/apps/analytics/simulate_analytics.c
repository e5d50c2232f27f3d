/*
 * simulate_analytics CARD_JSON FIRST_SEED COUNT: clients send words to a simulated server whose
 * actors move and find their receivers behind. Its answers must equal the clients' own count.
 */
#include <stdio.h>
#include <stdlib.h>

#include <nictune/stream.h>

#include "../../cluster.h"
#include "apps/analytics/analytics.h"

#define CLIENTS 12
#define LINES 400
#define WORDS 200 /* "w" and a number */
#define PATTERN "[02468]$"
#define WINDOW_NS (40 * NT_MS)
#define STEP_NS (20 * NT_US)
#define TEXT_BYTES 4096

struct client {
	int stream;
	size_t len;
	char answer[TEXT_BYTES];
	char expected[TEXT_BYTES]; /* "TOP" for any ranking, and empty while it awaits nothing */
};

static struct {
	struct nt_rng rng;
	unsigned actors, top;
	struct client clients[CLIENTS];
	struct tally {
		char word[8];
		unsigned count;
	} tallies[WORDS];
} trial;

static unsigned long long refusals, tuples;

static bool refuses(const struct nt_actor *self)
{
	bool is_refused = self->id < trial.actors && nt_rng_below(&trial.rng, 8) == 0;

	refusals += is_refused;
	return is_refused;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
typeof(nt_message_new) __real_nt_message_new;
typeof(nt_reply) __real_nt_reply;

struct nt_message *__wrap_nt_message_new(struct nt_actor *self, unsigned to, uint32_t len)
{
	return refuses(self) ? NULL : __real_nt_message_new(self, to, len);
}

int __wrap_nt_reply(struct nt_actor *self, const struct nt_message *request, const void *data,
		    uint32_t len)
{
	return refuses(self) ? -EAGAIN : __real_nt_reply(self, request, data, len);
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

static int draw(unsigned bound)
{
	return (int)nt_rng_below(&trial.rng, bound);
}

static void begin(uint64_t seed)
{
	static const char *const schedulers[] = {"hybrid", "fcfs", "drr"};

	memset(&trial, 0, sizeof(trial));
	trial.rng.state = seed;

	int counters = 1 + draw(6), soc_threads = 1 + draw(4), host_threads = 1 + draw(4);

	trial.actors = ANALYTICS_FIRST_COUNTER + counters;
	trial.top = seed % 2 ? ANALYTICS_MAX_TOP : 1 + draw(20);
	cluster_begin(seed, 1,
		      json_pack("{s:i, s:i, s:s, s:s, s:i, s:i, s:s, s:i, s:i, s:i, s:i}",
				"soc_threads", soc_threads, "host_threads", host_threads,
				"scheduler", schedulers[seed % 3], "migration",
				seed % 5 ? "live" : "stop-and-copy", "move_every_us", 1, "moves",
				30, "pattern", PATTERN, "top", trial.top, "counters", counters,
				"counter_keys", WORDS / 2, "sliding_window_us",
				(int)(WINDOW_NS / NT_US)),
		      analytics_prepare);
	for (unsigned i = 0; i < WORDS; i++)
		snprintf(trial.tallies[i].word, sizeof(trial.tallies[i].word), "w%u", i);
	for (unsigned i = 0; i < CLIENTS; i++)
		if ((trial.clients[i].stream = cluster_connect(0)) < 0)
			cluster_fail("cannot connect");
}

static void send_line(struct client *client, const char *line, const char *expected)
{
	snprintf(client->expected, sizeof(client->expected), "%s", expected);
	if (!cluster_write(0, client->stream, line, strlen(line)))
		cluster_fail("cannot write");
}

/* Questions in between race with the counters' emissions. */
static void send_any(struct client *client)
{
	char line[TEXT_BYTES], *end = line, receipt[16];
	unsigned kept = 0;

	if (!draw(16)) {
		send_line(client, draw(2) ? "?\n" : "?cached\n", "TOP");
		return;
	}
	for (int left = draw(draw(4) ? 8 : 400); left; left--) {
		int number = draw(1 + draw(WORDS));

		end = stpcpy(stpcpy(end, trial.tallies[number].word), " ");
		trial.tallies[number].count += number % 2 == 0;
		kept += number % 2 == 0;
	}
	stpcpy(end, "\n");
	tuples += kept;
	snprintf(receipt, sizeof(receipt), "OK %u\n", kept);
	send_line(client, line, receipt);
}

static bool is_waiting(struct client *client)
{
	ssize_t count = nt_stream_read(cluster.client, client->stream, client->answer + client->len,
				       sizeof(client->answer) - 1 - client->len);

	client->len += count > 0 ? (size_t)count : 0;
	client->answer[client->len] = 0;
	if (!strchr(client->answer, '\n'))
		return client->expected[0];
	if (!client->expected[0] ||
	    strncmp(client->answer, client->expected, strlen(client->expected)) != 0)
		cluster_fail("the answer is %sinstead of %s", client->answer, client->expected);
	client->len = 0;
	client->expected[0] = 0;
	return false;
}

static void converse(unsigned lines)
{
	for (unsigned steps = 0, waiting = 1; waiting; steps++) {
		if (steps * STEP_NS > WINDOW_NS / 2)
			cluster_fail("%u clients get no answer", waiting);
		cluster_advance(STEP_NS);
		waiting = 0;
		for (struct client *one = trial.clients; one < trial.clients + CLIENTS; one++) {
			if (!is_waiting(one) && lines) {
				send_any(one);
				lines--;
			}
			waiting += one->expected[0] != 0;
		}
	}
}

static int by_rank(const void *first, const void *second)
{
	const struct tally *one = first, *other = second;

	return one->count != other->count ? (int)other->count - (int)one->count
					  : strcmp(one->word, other->word);
}

static void expect_ranking(const char *question)
{
	char expected[TEXT_BYTES], *end = stpcpy(expected, "TOP");
	struct tally sorted[WORDS];

	memcpy(sorted, trial.tallies, sizeof(sorted));
	qsort(sorted, WORDS, sizeof(*sorted), by_rank);
	for (unsigned i = 0; i < trial.top && sorted[i].count; i++)
		end += sprintf(end, " %s %u", sorted[i].word, sorted[i].count);
	stpcpy(end, "\n");
	send_line(trial.clients, question, expected);
	converse(0);
}

static void simulate(uint64_t seed)
{
	begin(seed);
	converse(LINES);
	cluster_advance(seed % 4 == 1 ? WINDOW_NS / 4 : 0);
	expect_ranking(seed % 4 == 1 ? "?cached\n" : "?\n");

	/* The ranker must also learn, unasked, that the traffic has stopped. */
	cluster_advance(seed % 4 ? 0 : 2 * WINDOW_NS);
	for (unsigned i = 0; seed % 4 == 0 && i < WORDS; i++)
		trial.tallies[i].count = 0;
	expect_ranking("?cached\n");
	for (unsigned i = 0; i < CLIENTS; i++)
		nt_stream_close(cluster.client, trial.clients[i].stream);
	cluster_end();
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	cluster_open(argv[1]);
	for (uint64_t n = 0; n < strtoull(argv[3], NULL, 10); n++)
		simulate(strtoull(argv[2], NULL, 10) + n);
	printf("{\"migrations\": %u, \"refusals\": %llu, \"tuples\": %llu}\n",
	       cluster.counts.migrations, refusals, tuples);
	cluster_close();
	return 0;
}

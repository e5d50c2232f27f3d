#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../cluster.h"
#include "clients.h"

#define LINE_BYTES 8192

struct history history;
struct tally tally;

/* The order in which clients act is all that the checker needs of time. */
static uint64_t moment;

static int write_step(char *out, const struct step *step, unsigned zeros)
{
	switch (step->verb) {
	case GET:
		return sprintf(out, "get k%u;", step->key);
	case PUT:
		return sprintf(out, "put k%u %0*" PRId64 ";", step->key, (int)zeros, step->number);
	case DELETE:
		return sprintf(out, "delete k%u;", step->key);
	case ADD:
		return sprintf(out, "add k%u %" PRId64 ";", step->key, step->number);
	case IF_AT_LEAST:
		return sprintf(out, "if k%u >= %" PRId64 ";", step->key, step->number);
	default:
		return sprintf(out, "if k%u missing;", step->key);
	}
}

void client_send(struct client *client, const struct event *event, unsigned zeros)
{
	char line[LINE_BYTES];
	int len = 0;

	client->has_committed = false;
	if (!cluster.servers[0].is_up)
		return;
	if (!client->stream && (client->stream = cluster_connect(0)) <= 0)
		cluster_fail("the gate takes no connection");
	for (unsigned i = 0; i < event->step_count; i++)
		len += write_step(line + len, &event->steps[i], zeros);
	line[len++] = '\n';
	if (!cluster_write(0, client->stream, line, (size_t)len))
		cluster_fail("the gate has hung up");
	client->event = *event;
	client->event.start = ++moment;
	client->is_waiting = true;
}

static void record(struct client *client, enum outcome outcome, uint64_t end)
{
	if (history.count == HISTORY_MAX_EVENTS)
		cluster_fail("the history is too long");
	client->event.outcome = outcome;
	client->event.end = end;
	history.events[history.count++] = client->event;
	tally.unknowns += outcome == UNKNOWN;
}

static void read_results(struct event *event, char *text)
{
	for (struct step *step = event->steps; step < event->steps + event->step_count; step++) {
		char *start = text;

		if (step->verb != GET && step->verb != ADD)
			continue;
		step->result = strtoll(start, &text, 10);
		if (strncmp(start, " nil", 4) == 0) {
			step->result = MISSING;
			text = start + 4;
		}
		if (text == start)
			cluster_fail("an answer lacks a result");
	}
	if (strcmp(text, "\n") != 0)
		cluster_fail("an answer ends with %s", text);
}

static char *after(char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

static void take_answer(struct client *client, char *text)
{
	char *rest;

	if ((rest = after(text, "COMMITTED"))) {
		read_results(&client->event, rest);
		record(client, COMMITTED, ++moment);
		client->has_committed = true;
		tally.commits++;
	} else if ((rest = after(text, "ABORTED condition: command "))) {
		client->event.false_step = (unsigned)strtoul(rest, NULL, 10) - 1;
		record(client, REFUSED, ++moment);
		tally.false_conditions++;
	} else if (after(text, "UNKNOWN")) {
		record(client, UNKNOWN, NEVER);
	} else if (after(text, "ABORTED conflict")) {
		tally.conflicts++;
	} else if (after(text, "ABORTED full")) {
		tally.full_stores++;
	} else if (after(text, "ABORTED unavailable: the log")) {
		tally.full_logs++;
	} else if (after(text, "ABORTED unavailable")) {
		tally.unavailable++;
	} else {
		cluster_fail("an answer was %s", text);
	}
	client->is_waiting = false;
}

void client_poll(struct client *client)
{
	char line[LINE_BYTES];
	ssize_t len = client->is_waiting ? nt_stream_read(cluster.client, client->stream, line,
							  sizeof(line) - 1)
					 : 0;

	if (len > 0) {
		line[len] = '\0';
		take_answer(client, line);
	}
	if (cluster.servers[0].is_up)
		return;
	/* What is not in the log when its server crashes can never commit. */
	if (client->is_waiting)
		record(client, UNKNOWN, ++moment);
	client_close(client);
}

void client_close(struct client *client)
{
	if (client->stream)
		nt_stream_close(cluster.client, client->stream);
	client->stream = client->is_waiting = 0;
}

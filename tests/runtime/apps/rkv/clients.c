#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "clients.h"

#define KEPT_OPERATIONS 32 /* of each history, for the test's last reads */
#define MAX_VALUE_BYTES 120

struct clients clients;

void clients_begin(uint64_t seed, uint64_t deadline_ns)
{
	for (unsigned key = 0; key < KEYS; key++)
		clients.histories[key].count = 0;
	for (unsigned i = 0; i < CLIENTS; i++)
		clients.all[i] = (struct client){i % CLUSTER_SERVERS, .stream = -1};
	clients.clock = 0;
	clients.rng.state = seed;
	clients.deadline_ns = deadline_ns;
}

static void finish(struct client *client, enum outcome outcome)
{
	client->operation->outcome = outcome;
	client->operation->returned = ++clients.clock;
	clients.outcomes[outcome]++;
	clients.swaps += client->operation->verb == CAS && outcome == DONE;
	client->operation = NULL;
	client->len = 0;
}

static void hang_up(struct client *client)
{
	if (client->operation)
		finish(client, UNKNOWN);
	if (client->stream >= 0)
		nt_stream_close(cluster.client, client->stream);
	client->stream = -1;
}

void clients_end(void)
{
	for (unsigned i = 0; i < CLIENTS; i++)
		hang_up(&clients.all[i]);
}

void key_name(unsigned key, char name[8])
{
	snprintf(name, 8, "key%u", key % KEYS);
}

/* Each value is new. Some are long and no numbers, so that items change their size. */
static int write_command(struct client *client, struct operation *operation, char *line,
			 size_t room)
{
	static const char *const verbs[] = {"gets", "set", "cas", "incr", "append", "delete"};
	bool is_long = operation->verb != APPEND && !nt_rng_below(&clients.rng, 4);
	char key[8];

	key_name(client->key, key);

	int len = snprintf(line, room, "%s %s", verbs[operation->verb], key);

	if (operation->verb == INCR) {
		operation->number = operation->called;
		len += snprintf(line + len, room - len, " %llu",
				(unsigned long long)operation->number);
	} else if (operation->verb != GETS && operation->verb != DELETE) {
		int bytes = snprintf(operation->text, sizeof(operation->text), "%*llu",
				     is_long ? (int)nt_rng_below(&clients.rng, MAX_VALUE_BYTES) : 0,
				     (unsigned long long)operation->called);

		operation->number = client->tokens[client->key];
		len += snprintf(line + len, room - len, " 0 0 %d", bytes);
		if (operation->verb == CAS)
			len += snprintf(line + len, room - len, " %llu",
					(unsigned long long)operation->number);
		len += snprintf(line + len, room - len, "\r\n%s", operation->text);
	}
	return len + snprintf(line + len, room - len, "\r\n");
}

const struct operation *client_call(struct client *client, enum verb verb, unsigned key)
{
	struct history *history = &clients.histories[key];
	char line[256];

	if (client->stream < 0 && cluster.servers[client->server].is_up)
		client->stream = cluster_connect(client->server);
	if (client->stream < 0 || history->count == MAX_OPERATIONS)
		return NULL;

	struct operation *operation = client->operation = &history->operations[history->count++];

	*operation = (struct operation){verb, UNKNOWN, .called = ++clients.clock};
	client->key = key;
	client->sent_ns = nt_now_ns(cluster.client);

	int len = write_command(client, operation, line, sizeof(line));

	if (!cluster_write(client->server, client->stream, line, (size_t)len)) {
		client->operation = NULL;
		history->count--;
		hang_up(client);
	}
	return client->operation;
}

/* Low keys are hot, and a read is often followed by a swap. */
void client_call_any(struct client *client)
{
	static const enum verb verbs[] = {GETS, GETS, GETS, GETS, SET,	  SET,	 SET,
					  CAS,	CAS,  INCR, INCR, APPEND, DELETE};
	enum verb verb =
		client->only_reads ? GETS : verbs[nt_rng_below(&clients.rng, NT_COUNT(verbs))];
	unsigned key = verb == CAS ? client->key
				   : (unsigned)nt_rng_below(&clients.rng,
							    1 + nt_rng_below(&clients.rng, KEYS));

	if (clients.histories[key].count < MAX_OPERATIONS - KEPT_OPERATIONS)
		client_call(client, verb, key);
}

static void take_value(struct client *client, const char *value)
{
	struct operation *operation = client->operation;
	char *end = strchr(client->input + strlen("VALUE "), ' ');
	unsigned long flags = strtoul(end, &end, 10), len = strtoul(end, &end, 10);

	operation->number = client->tokens[client->key] = strtoull(end, NULL, 10);
	if (flags || len >= sizeof(operation->text) || strlen(value) != len + strlen("\r\nEND\r\n"))
		cluster_fail("a malformed value: %s", client->input);
	memcpy(operation->text, value, len);
	finish(client, DONE);
}

static void take_answer(struct client *client)
{
	static const struct {
		const char *start;
		unsigned verbs;
		enum outcome outcome;
	} answers[] = {
		{"STORED\r\n", 1 << SET | 1 << CAS | 1 << APPEND, DONE},
		{"DELETED\r\n", 1 << DELETE, DONE},
		{"END\r\n", 1 << GETS, ABSENT},
		{"NOT_STORED\r\n", 1 << APPEND, ABSENT},
		{"NOT_FOUND\r\n", 1 << CAS | 1 << INCR | 1 << DELETE, ABSENT},
		{"EXISTS\r\n", 1 << CAS, REFUSED},
		{"CLIENT_ERROR cannot increment", 1 << INCR, REFUSED},
		{"SERVER_ERROR no majority", ~0U, UNKNOWN},
	};
	const char *input = client->input, *line_end = strstr(input, "\r\n");
	enum verb verb = client->operation->verb;

	if (!line_end)
		return;
	if (verb == GETS && strncmp(input, "VALUE ", 6) == 0) {
		if (strstr(line_end, "\r\nEND\r\n"))
			take_value(client, line_end + 2);
		return;
	}
	if (verb == INCR && input + strspn(input, "0123456789") == line_end) {
		client->operation->result = strtoull(input, NULL, 10);
		finish(client, DONE);
		return;
	}
	for (size_t i = 0; i < NT_COUNT(answers); i++)
		if (!line_end[2] && answers[i].verbs >> verb & 1 &&
		    strncmp(input, answers[i].start, strlen(answers[i].start)) == 0) {
			finish(client, answers[i].outcome);
			return;
		}
	cluster_fail("an answer that does not fit verb %d: %s", verb, input);
}

unsigned clients_listen(void)
{
	unsigned waiting = 0;

	for (struct client *client = clients.all; client < clients.all + CLIENTS; client++) {
		if (!client->operation)
			continue;

		ssize_t count =
			nt_stream_read(cluster.client, client->stream, client->input + client->len,
				       sizeof(client->input) - 1 - client->len);

		if (count > 0) {
			client->input[client->len += (size_t)count] = '\0';
			take_answer(client);
		} else if (count != -EAGAIN || !cluster.servers[client->server].is_up) {
			hang_up(client);
		} else if (nt_now_ns(cluster.client) - client->sent_ns > clients.deadline_ns) {
			clients.late_answers++;
			hang_up(client);
		}
		waiting += client->operation != NULL;
	}
	return waiting;
}

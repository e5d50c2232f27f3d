/* memcached clients of the simulated servers, which record what they see. */
#ifndef NICTUNE_TEST_RKV_CLIENTS_H
#define NICTUNE_TEST_RKV_CLIENTS_H

#include "../../cluster.h"
#include "history.h"

#define CLIENTS 6
#define KEYS 16

struct client {
	unsigned server;
	int stream; /* negative for none */
	struct operation *operation;
	unsigned key;
	bool only_reads;
	uint64_t sent_ns, tokens[KEYS];
	size_t len;
	char input[512];
};

struct clients {
	struct client all[CLIENTS];
	struct history histories[KEYS];
	uint64_t clock, deadline_ns;
	struct nt_rng rng;
	/* Over all seeds. */
	unsigned outcomes[REFUSED + 1], swaps, late_answers;
};

extern struct clients clients;

void clients_begin(uint64_t seed, uint64_t deadline_ns);
void clients_end(void);
void key_name(unsigned key, char name[8]);

/* For a client without an operation. NULL: its server is down, or the history is full. */
const struct operation *client_call(struct client *client, enum verb verb, unsigned key);
void client_call_any(struct client *client);

/* Takes the answers that have come, and returns how many clients still wait. */
unsigned clients_listen(void);

#endif

/* Clients of a simulated cluster's line gate, which keep a history of their transactions. */
#ifndef NICTUNE_TEST_TXN_CLIENTS_H
#define NICTUNE_TEST_TXN_CLIENTS_H

#include "history.h"

struct client {
	int stream; /* 0 for none */
	bool is_waiting, has_committed;
	struct event event;
};

/* How the answers began, over all seeds. */
struct tally {
	unsigned commits, false_conditions, conflicts, full_stores, full_logs, unavailable,
		unknowns;
};

extern struct history history;
extern struct tally tally;

/* Values are numbers, with that many zeros in front. It does nothing while the gate is down. */
void client_send(struct client *client, const struct event *event, unsigned zeros);

/* Takes any answer. Call it after everything that may have crashed the first server. */
void client_poll(struct client *client);
void client_close(struct client *client);

#endif

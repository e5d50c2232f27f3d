/*
 * One suite for every back end: test_conformance NAME. A back end declares what it offers. The
 * suite holds it to the public headers' contracts for that, and checks that it refuses the rest.
 */
#ifndef NICTUNE_TEST_CONFORMANCE_H
#define NICTUNE_TEST_CONFORMANCE_H

#include "../support.h"

#define BUFFER_BYTES (64 * NT_KIB)
#define OFFERS(code) (1U << (code))

struct backend {
	const char *name;
	const char *node; /* JSON, over the members of the usual node; NULL for a simulated one */
	enum nt_site site;
	unsigned engines; /* OFFERS() of each opcode that nt_queue_open() takes */
	bool has_conns, has_port;
	const char *doca_profile; /* of the test double */
};

extern const struct backend *backend;

/* Device memory of BUFFER_BYTES each. */
extern uint8_t *input, *output, *spare;

/* Polls until the next operation is over, and fails the test if that takes a minute. */
struct nt_op *await_op(struct nt_queue *queue);

/* Enqueues, submits and awaits one. */
void finish(struct nt_queue *queue, struct nt_op *op);

/* NULL, after checking that it is refused, where the back end does not offer that engine. */
struct nt_queue *open_engine(struct nt_queue_conf conf);

/* Both ends of a connection from this node to itself. False, likewise, where there are none. */
bool open_pair(struct nt_conn_conf conf, struct nt_conn *ends[2]);
void close_pair(struct nt_conn *ends[2]);

/* A new region as its owner and as a peer see it. */
void open_region(size_t len, struct nt_region *own, struct nt_region *imported);

int run_engine_tests(void);
int run_transfer_tests(void);
int run_conn_tests(void);
int run_link_tests(void);

#endif

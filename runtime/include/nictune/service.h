/*
 * A whole app from a table of actors that answer requests. docs/actors.md has an example.
 *
 * The runtime adds gates on the soc, which turn each request into a message and each nt_reply() to
 * that into its answer, wherever the actor then is. Every request must get one reply. On the packet
 * port a request is a UDP datagram, whose first four bytes come back with the answer. If the task
 * has `listen`, it is a line over TCP instead, and the client makes no load.
 */
#ifndef NICTUNE_SERVICE_H
#define NICTUNE_SERVICE_H

#include <nictune/object.h>
#include <nictune/rng.h>
#include <nictune/udp.h>

#define NT_SERVICE_UDP_PORT 18591
#define NT_REQUEST_ID_BYTES 4
#define NT_REQUEST_HEADER_BYTES (NT_UDP_HEADER_BYTES + NT_REQUEST_ID_BYTES)
#define NT_MAX_REQUEST_BYTES (NT_MAX_FRAME_BYTES - NT_REQUEST_HEADER_BYTES) /* or answer's */
#define NT_MAX_LINE_BYTES (16 * NT_KIB)					    /* likewise, over TCP */
#define NT_REQUEST_KINDS 4

/* One thread of the built-in load. The task's `queues` says how many there are. */
struct nt_client {
	void *state;
	const void *arg; /* the service's */
	struct nt_run *run;
	struct nt_rng rng;
	unsigned queue, queues;
	uint32_t request_bytes; /* what a frame of the task's `size` has room for */
	unsigned kind;		/* for `request` to set */
};

/* All is optional. `slot`, below NT_LOAD_MAX_DEPTH, is a request's own until it is answered or
 * lost. */
struct nt_client_def {
	size_t state_bytes;
	int (*init)(struct nt_client *self, struct nt_run *run);
	/* Writes a request and returns its length. Without it, they are lines of a web server's
	 * log. */
	uint32_t (*request)(struct nt_client *self, unsigned slot, uint8_t *data);
	/* A negative errno fails the run. */
	int (*check)(struct nt_client *self, unsigned slot, const uint8_t *answer, uint32_t len);
	int (*report)(struct nt_client *self, struct nt_run *run);
	/* Each that has a name gets the metrics NAME_latency_mean_us and NAME_latency_p99_us. */
	const char *kinds[NT_REQUEST_KINDS];
};

/*
 * Code that runs in the gates, which spares a request its first message and its last. A gate's
 * `local` is this code's, and its id is the service's `actor_count` plus the number of its queue.
 */
struct nt_front {
	size_t object_bytes;
	int (*init)(struct nt_actor *gate, struct nt_run *run);
	/* Each of these two answers at most one request, and may return -EAGAIN. */
	int (*on_request)(struct nt_actor *gate, uint64_t tag, const uint8_t *request,
			  uint32_t len);
	int (*on_message)(struct nt_actor *gate, const struct nt_message *message);
	int (*report)(struct nt_actor *gate, struct nt_run *run);
};

/* For a front: answers the request that came to this gate with that tag. */
void nt_gate_answer(struct nt_actor *gate, uint64_t tag, const void *data, uint32_t len);

struct nt_service {
	const struct nt_actor_def *actors;
	unsigned actor_count;
	/* The actor for a request, which may be anyone's bytes. Without it, all go to the first. */
	unsigned (*route)(const void *arg, const uint8_t *request, uint32_t len);
	const void *arg;
	struct nt_client_def client;
	uint16_t udp_port;	      /* 0 for NT_SERVICE_UDP_PORT */
	const struct nt_front *front; /* in place of `route`; it must outlive the run */
};

/* How many gates the task asks for. */
unsigned nt_service_gates(struct nt_run *run);

/* For a `prepare` function, on every node. It copies `service` and its table, but not `arg`. */
int nt_service_prepare(struct nt_run *run, const struct nt_service *service);

/* Defines main() from a table of actors and, after it, any further members of the service. */
#define NT_APP(table, ...)                                                                         \
	static int nt_app_prepare(struct nt_run *run)                                              \
	{                                                                                          \
		return nt_service_prepare(run,                                                     \
					  &(struct nt_service){.actors = (table),                  \
							       .actor_count = NT_COUNT(table),     \
							       __VA_ARGS__});                      \
	}                                                                                          \
	int main(int argc, char **argv)                                                            \
	{                                                                                          \
		return nt_node_main(argc, argv, nt_app_prepare);                                   \
	}

#endif

/* The soc's actor. A session is a TCP connection or one UDP request. */
#ifndef NICTUNE_KV_FRONT_H
#define NICTUNE_KV_FRONT_H

#include "chain.h"
#include "hot.h"
#include "protocol.h"

#define KV_MAX_CONNECTIONS 1024
#define KV_MAX_UDP_REQUESTS 1280 /* more than a load generator keeps in flight */
#define KV_SESSIONS (KV_MAX_CONNECTIONS + KV_MAX_UDP_REQUESTS)

/* A session with more than this unsent gets no further answers until its client reads. */
#define KV_OUTPUT_LIMIT_BYTES (64 * NT_KIB)

enum kv_expecting {
	KV_EXPECT_LINE,
	KV_EXPECT_KEY,
	KV_EXPECT_VALUE,
	KV_EXPECT_REFUSED_VALUE,
	KV_EXPECT_LINE_END, /* of a line that was refused */
	KV_EXPECT_NOTHING,  /* after `quit` */
};

/* Why a session cannot go on. */
enum kv_pause {
	KV_GO_ON,
	KV_NEEDS_INPUT,
	KV_NEEDS_ANSWERS,
	KV_NEEDS_READER,
	KV_NEEDS_MESSAGE, /* the runtime is short of them: try in the next step */
	KV_FINISHED,
};

struct kv_session {
	struct kv_session *next; /* in the list of ready or of free sessions */
	uint32_t generation;	 /* tells answers for this session from those for its predecessor */
	bool open, ready, is_udp;
	bool muted;  /* its client is gone, and output is discarded */
	bool doomed; /* its output took memory that others needed */

	char *input;
	uint32_t input_room, input_start, input_end;
	enum kv_expecting expecting;
	struct kv_header command; /* of the keys or value expected */
	uint32_t value_left;
	struct kv_chain upload; /* the value so far */
	char *key;		/* of that value, just after the input */

	unsigned forwarded, forward_limit;
	struct kv_chain output;

	int stream;
	bool readable, at_end;
	uint8_t holds; /* turns for which its output has waited for more */

	struct nt_endpoint peer;
	uint16_t request_id, datagrams_sent, datagram_count;
};

struct kv_front {
	struct nt_actor *actor;
	const struct kv_backend *backend; /* NULL for kv's own store */
	struct kv_hot hot;
	/* Optional: tells a simulation where a hot value lies. */
	void (*touch)(struct nt_actor *actor, const void *data, size_t len);
	uint16_t udp_port; /* in network order */
	struct kv_block_pool blocks;
	size_t block_count;
	struct kv_session sessions[KV_SESSIONS];
	struct kv_session *free_sessions[2]; /* by is_udp */
	struct kv_session *first_ready, *last_ready;

	int listener, poller; /* negative without TCP */
	bool listener_ready;
	uint64_t started_ns, hits, connections, refused_connections, dropped_datagrams;
};

/* front.c: NULL when all are in use. A session that is ready is served in the actor's poll. */
struct kv_session *kv_session_open(struct kv_front *front, bool is_udp);
void kv_session_close(struct kv_front *front, struct kv_session *session);
void kv_session_wake(struct kv_front *front, struct kv_session *session);

/* request.c: works through the session's input as far as it can. */
enum kv_pause kv_session_advance(struct kv_front *front, struct kv_session *session);

/* reply.c: drops the session with the most unsent, if that is more than `over_bytes`. */
bool kv_drop_slowest_reader(struct kv_front *front, size_t over_bytes);
void kv_reply_text(struct kv_front *front, struct kv_session *session, const char *text);
void kv_reply(struct kv_front *front, struct kv_session *session, const struct kv_header *answer,
	      const char *key_and_value);

/* tcp.c */
int kv_tcp_open(struct kv_front *front, struct nt_run *run, const char *address);
int kv_tcp_poll(struct kv_front *front);
void kv_tcp_serve(struct kv_front *front, struct kv_session *session);

/* udp.c */
int kv_udp_receive(struct nt_actor *actor, const struct nt_packet *packet);
void kv_udp_serve(struct kv_front *front, struct kv_session *session);

#endif

/*
 * kv: a memcached-compatible cache. The front, on the soc, speaks the protocol and answers reads
 * of hot keys. The store, on the host, holds everything and decides every write.
 *
 * All requests pass the one front and reach the store in that order. The front drops its copy of a
 * key before it forwards a write, and keeps a fetched value only if no write was forwarded in the
 * meantime. So no read that follows an acknowledged write can see the value before it.
 */
#ifndef NICTUNE_KV_H
#define NICTUNE_KV_H

#include <nictune/actor.h>

#define KV_MAX_KEY_BYTES 250
#define KV_MAX_VALUE_BYTES NT_MIB
#define KV_UDP_PORT 11211

enum kv_actor {
	KV_FRONT,
	KV_STORE
};

enum kv_verb {
	KV_GET,
	KV_GAT,
	KV_SET, /* from here to KV_CAS, a value follows the line */
	KV_ADD,
	KV_REPLACE,
	KV_APPEND,
	KV_PREPEND,
	KV_CAS,
	KV_DELETE,
	KV_INCR,
	KV_DECR,
	KV_TOUCH,
	KV_FLUSH,
	KV_STATS,
	KV_REPLY, /* the front answers these two itself */
	KV_QUIT,
};

enum kv_status {
	KV_UNDECIDED,
	KV_HIT,
	KV_MISS,
	KV_NUMBER,
	KV_STORED,
	KV_NOT_STORED,
	KV_EXISTS,
	KV_NOT_FOUND,
	KV_DELETED,
	KV_TOUCHED,
	KV_OK,
	KV_VERSION,
	KV_UNKNOWN_COMMAND,
	KV_BAD_LINE,
	KV_LONG_LINE,
	KV_BAD_CHUNK,
	KV_BAD_DELTA,
	KV_NOT_NUMERIC,
	KV_TOO_LARGE,
	KV_NO_MEMORY,
	KV_TEXT,      /* from here on, only of a backend. The value is lines for `stats`. */
	KV_TIMED_OUT, /* these two end a read of several keys */
	KV_BUSY,
	KV_STATUSES
};

enum kv_option {
	KV_NOREPLY = 1,
	KV_WITH_CAS = 2,
	KV_LAST_KEY = 4,
};

/* A request, which its answer repeats with the outcome filled in. The key and value follow. */
struct kv_header {
	uint8_t verb, options, key_len;
	uint8_t status; /* in a request: the front has refused the value for this reason */
	uint32_t flags, value_len;
	uint32_t stamp;	  /* the front's count of writes near this key, or for a backend its id */
	uint64_t sent_ns; /* by the front's clock */
	union {
		int64_t exptime; /* as the client gave it */
		uint64_t ttl_ns; /* in the answer to a read */
	};
	uint64_t number; /* a CAS value or a delta, then the CAS value or the result */
};

/* Copies out a message's header and returns its key, or NULL if the lengths do not add up. */
static inline const char *kv_unpack(const struct nt_message *message, struct kv_header *header)
{
	if (message->len < sizeof(*header))
		return NULL;
	*header = *(const struct kv_header *)message->data;
	if (header->value_len > KV_MAX_VALUE_BYTES ||
	    message->len != sizeof(*header) + header->key_len + header->value_len)
		return NULL;
	return (const char *)message->data + sizeof(*header);
}

/* The value of the answer to KV_STATS. */
struct kv_store_stats {
	uint64_t items, bytes, limit_bytes, evictions, hits, misses, writes;
};

/*
 * As the front's `arg`, it puts other actors in the store's place. The front then keeps no copies,
 * and a session has one request under way at a time, since nothing else would keep their order.
 */
struct kv_backend {
	unsigned (*route)(const struct kv_backend *backend, const char *key, uint8_t key_len);
	unsigned connections, udp_requests; /* at most those of front.h */
};

/* When a command's `exptime` is over, on a clock that now shows `now_ns`. UINT64_MAX is never. */
uint64_t kv_expiry_ns(int64_t exptime, uint64_t now_ns, uint64_t unix_ns);

extern const struct nt_actor_def kv_front_actor, kv_store_actor;

/* The benchmark's data set: key number `index`, and its value as of write number `version`. */
#define KV_SAMPLE_KEY_BYTES 12
#define KV_SAMPLE_MIN_VALUE_BYTES 8
#define KV_SAMPLE_MAX_VALUE_BYTES 1354 /* the answer still fits one datagram */
#define KV_SAMPLE_MAX_KEYS (1 << 20)
uint8_t kv_sample_key_bytes(struct nt_run *run); /* the task's `key_bytes`, or the above */
void kv_sample_key(uint32_t index, char *key, size_t len);
void kv_sample_value(uint32_t index, uint32_t version, char *value, uint32_t len);

/* The benchmark's load generator, on the client, with a thread for each queue. */
int kv_client_prepare(struct nt_run *run, uint8_t key_bytes, unsigned queues);

#endif

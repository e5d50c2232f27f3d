/* memcached's text protocol. */
#ifndef NICTUNE_KV_PROTOCOL_H
#define NICTUNE_KV_PROTOCOL_H

#include "digits.h"
#include "kv.h"

/* Each UDP datagram starts with this, in network byte order. */
struct kv_udp_header {
	uint16_t request_id, index, count, reserved;
};

struct kv_command {
	struct kv_header header; /* a line that is wrong is a KV_REPLY with the error's status */
	const char *key;	 /* within the text parsed */
};

static inline bool kv_has_value(enum kv_verb verb)
{
	return verb >= KV_SET && verb <= KV_CAS;
}

/*
 * Returns the bytes used, or 0 if the line is incomplete. A read uses only what comes before its
 * keys, of which it may have any number. `full` says that no more text will fit after this.
 */
size_t kv_parse_command(const char *text, size_t len, bool full, struct kv_command *out);

/*
 * A read's next key. Returns the bytes used, 0 if incomplete or -EINVAL for a key that is too long.
 * The last key has KV_LAST_KEY, and uses the rest of its line.
 */
long kv_parse_key(const char *text, size_t len, struct kv_command *command);

bool kv_parse_number(const char *text, size_t len, uint64_t *out);

/* The whole line of a status, or "" for those that have none. */
const char *kv_status_line(enum kv_status status);

#endif

/* Writes answers into a session's output. */
#include <stdio.h>
#include <string.h>

#include "front.h"

bool kv_drop_slowest_reader(struct kv_front *front, size_t over_bytes)
{
	struct kv_session *slowest = front->sessions;

	for (size_t i = 1; i < KV_SESSIONS; i++)
		if (front->sessions[i].output.len > slowest->output.len)
			slowest = &front->sessions[i];
	if (slowest->output.len <= over_bytes)
		return false;
	kv_chain_take(&slowest->output, &front->blocks, NULL, slowest->output.len);
	slowest->doomed = slowest->muted = true;
	kv_session_wake(front, slowest);
	return true;
}

/* Uploads never take all the blocks, so some session's output has them. */
static void write_bytes(struct kv_front *front, struct kv_session *session, const void *data,
			size_t len)
{
	while (!session->muted && !kv_chain_append(&session->output, &front->blocks, data, len))
		if (!kv_drop_slowest_reader(front, 0))
			session->doomed = session->muted = true;
}

void kv_reply_text(struct kv_front *front, struct kv_session *session, const char *text)
{
	write_bytes(front, session, text, strlen(text));
}

static char *put(char *at, const void *data, size_t len)
{
	return (char *)memcpy(at, data, len) + len;
}

static char *put_number(char *at, uint64_t number)
{
	*at++ = ' ';
	return at + kv_format_number(at, number);
}

static void write_value(struct kv_front *front, struct kv_session *session,
			const struct kv_header *answer, const char *key_and_value)
{
	char line[sizeof("VALUE \r\n") + UINT8_MAX + 3 * (size_t)(1 + KV_MAX_DIGITS)];
	char *at = put(put(line, "VALUE ", 6), key_and_value, answer->key_len);

	at = put_number(put_number(at, answer->flags), answer->value_len);
	if (answer->options & KV_WITH_CAS)
		at = put_number(at, answer->number);
	at = put(at, "\r\n", 2);
	write_bytes(front, session, line, (size_t)(at - line));
	write_bytes(front, session, key_and_value + answer->key_len, answer->value_len);
	kv_reply_text(front, session, "\r\n");
}

struct figure {
	const char *name;
	unsigned long long value;
};

static void write_figures(struct kv_front *front, struct kv_session *session,
			  const struct figure *figures, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		char line[64];

		snprintf(line, sizeof(line), "STAT %s %llu\r\n", figures[i].name, figures[i].value);
		kv_reply_text(front, session, line);
	}
}

static void write_store_stats(struct kv_front *front, struct kv_session *session, const char *value)
{
	struct kv_store_stats store;

	memcpy(&store, value, sizeof(store));

	const struct figure figures[] = {
		{"cmd_get", front->hits + store.hits + store.misses},
		{"get_hits", front->hits + store.hits},
		{"get_misses", store.misses},
		{"soc_hits", front->hits},
		{"host_hits", store.hits},
		{"curr_items", store.items},
		{"total_items", store.writes},
		{"bytes", store.bytes},
		{"limit_maxbytes", store.limit_bytes},
		{"evictions", store.evictions},
		{"udp_dropped", front->dropped_datagrams},
	};

	write_figures(front, session, figures, NT_COUNT(figures));
}

static void write_stats(struct kv_front *front, struct kv_session *session,
			const struct kv_header *answer, const char *value)
{
	const struct figure figures[] = {
		{"uptime", (front->actor->now_ns - front->started_ns) / NT_S},
		{"time", nt_unix_time_ns(front->actor->fabric) / NT_S},
		{"curr_connections", front->connections},
		{"max_connections",
		 front->backend ? front->backend->connections : KV_MAX_CONNECTIONS},
		{"rejected_connections", front->refused_connections},
	};

	write_figures(front, session, figures, NT_COUNT(figures));
	if (answer->status == KV_TEXT)
		write_bytes(front, session, value, answer->value_len);
	else
		write_store_stats(front, session, value);
	kv_reply_text(front, session, "END\r\n");
}

void kv_reply(struct kv_front *front, struct kv_session *session, const struct kv_header *answer,
	      const char *key_and_value)
{
	char number[KV_MAX_DIGITS];

	if (answer->options & KV_NOREPLY)
		return;
	if (answer->status == KV_TEXT ||
	    (answer->verb == KV_STATS && answer->value_len == sizeof(struct kv_store_stats))) {
		write_stats(front, session, answer, key_and_value + answer->key_len);
	} else if (answer->status == KV_HIT) {
		write_value(front, session, answer, key_and_value);
	} else if (answer->status == KV_NUMBER) {
		write_bytes(front, session, number, kv_format_number(number, answer->number));
		kv_reply_text(front, session, "\r\n");
	} else {
		kv_reply_text(front, session, kv_status_line(answer->status));
	}
	if (answer->options & KV_LAST_KEY && answer->status < KV_TIMED_OUT)
		kv_reply_text(front, session, "END\r\n");
}

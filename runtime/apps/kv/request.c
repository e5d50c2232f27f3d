/*
 * Turns a session's input into answers from the hot keys and requests to the store.
 *
 * Answers must keep their order, so the front answers only while the store owes the session
 * nothing. Input is consumed only once its command is dealt with: a pause repeats the parsing.
 */
#include <string.h>

#include "front.h"

#define LINE_END_BYTES 2

static const char *unread(const struct kv_session *session)
{
	return session->input + session->input_start;
}

static uint32_t unread_len(const struct kv_session *session)
{
	return session->input_end - session->input_start;
}

static bool input_is_full(const struct kv_session *session)
{
	return unread_len(session) == session->input_room;
}

/* Returns where the key and value go, or NULL. */
static char *reserve(struct kv_front *front, const struct kv_header *header, const char *key,
		     struct nt_message **message)
{
	const struct kv_backend *backend = front->backend;

	*message = nt_message_new(
		front->actor, backend ? backend->route(backend, key, header->key_len) : KV_STORE,
		(uint32_t)sizeof(*header) + header->key_len + header->value_len);
	if (!*message)
		return NULL;
	memcpy((*message)->data, header, sizeof(*header));
	return (char *)(*message)->data + sizeof(*header);
}

/* Returns the request's stamp. */
static uint32_t drop_copies(struct kv_front *front, const struct kv_header *header)
{
	struct kv_key key =
		kv_table_key(&front->hot.table, (const char *)(header + 1), header->key_len);

	if (header->verb == KV_FLUSH)
		kv_hot_drop_all(&front->hot);
	else if (header->verb != KV_GET)
		kv_hot_drop(&front->hot, &key);
	return kv_hot_stamp(&front->hot, &key);
}

static void forward(struct kv_front *front, struct kv_session *session, struct nt_message *message)
{
	struct kv_header *header = (struct kv_header *)message->data;

	if (front->backend)
		nt_work(front->actor->fabric, NT_WORK_INSTRUCTIONS, KV_REQUEST_INSTRUCTIONS);
	header->stamp = front->backend ? front->actor->id : drop_copies(front, header);
	header->sent_ns = front->actor->now_ns;
	message->tag = (uint64_t)session->generation << 32 | (uint64_t)(session - front->sessions);
	nt_message_send(front->actor, message);
	session->forwarded++;
}

static enum kv_pause forward_command(struct kv_front *front, struct kv_session *session,
				     const struct kv_command *command, const char *value)
{
	const struct kv_header *header = &command->header;
	struct nt_message *message;
	char *body = reserve(front, header, command->key, &message);

	if (!body)
		return KV_NEEDS_MESSAGE;
	memcpy(body, command->key, header->key_len);
	if (value)
		memcpy(body + header->key_len, value, header->value_len);
	forward(front, session, message);
	return KV_GO_ON;
}

static enum kv_pause answer_now(struct kv_front *front, struct kv_session *session,
				const struct kv_header *header, enum kv_expecting next)
{
	if (session->forwarded)
		return KV_NEEDS_ANSWERS;
	kv_reply(front, session, header, "");
	session->expecting = next;
	return KV_GO_ON;
}

static bool answer_from_hot(struct kv_front *front, struct kv_session *session,
			    struct kv_command *command)
{
	struct kv_header answer = command->header;
	struct kv_key key = kv_table_key(&front->hot.table, command->key, answer.key_len);
	struct kv_item *item = kv_table_find(&front->hot.table, &key, front->actor->now_ns);

	kv_table_charge(&front->hot.table, front->actor->fabric);
	if (!item)
		return false;
	if (front->touch)
		front->touch(front->actor, kv_item_value(item), item->value_len);
	answer.status = KV_HIT;
	answer.flags = item->flags;
	answer.value_len = item->value_len;
	answer.number = item->cas;
	kv_reply(front, session, &answer, item->data);
	front->hits++;
	return true;
}

static enum kv_pause take_key(struct kv_front *front, struct kv_session *session)
{
	struct kv_command command = {session->command, NULL};
	long used = kv_parse_key(unread(session), unread_len(session), &command);

	if (used == 0 && !input_is_full(session))
		return KV_NEEDS_INPUT;
	if (used <= 0)
		return answer_now(front, session,
				  &(struct kv_header){.verb = KV_REPLY, .status = KV_BAD_LINE},
				  KV_EXPECT_LINE_END);

	bool hit = !front->backend && command.header.verb == KV_GET && !session->forwarded &&
		   answer_from_hot(front, session, &command);

	if (!hit && forward_command(front, session, &command, NULL))
		return KV_NEEDS_MESSAGE;
	session->input_start += (uint32_t)used;
	if (command.header.options & KV_LAST_KEY)
		session->expecting = KV_EXPECT_LINE;
	return KV_GO_ON;
}

/* The store gives the error, in its turn, and drops the old value. The rest of the new is skipped.
 */
static enum kv_pause refuse_value(struct kv_front *front, struct kv_session *session,
				  enum kv_status why)
{
	struct kv_command refusal = {session->command, session->key};

	refusal.header.status = why;
	refusal.header.value_len = 0;
	if (forward_command(front, session, &refusal, NULL))
		return KV_NEEDS_MESSAGE;
	kv_chain_take(&session->upload, &front->blocks, NULL, session->upload.len);
	session->value_left += LINE_END_BYTES;
	session->expecting = KV_EXPECT_REFUSED_VALUE;
	return KV_GO_ON;
}

static enum kv_pause skip_value(struct kv_session *session)
{
	uint32_t part = NT_MIN(session->value_left, unread_len(session));

	session->input_start += part;
	session->value_left -= part;
	if (session->value_left)
		return KV_NEEDS_INPUT;
	session->expecting = KV_EXPECT_LINE;
	return KV_GO_ON;
}

static enum kv_pause forward_upload(struct kv_front *front, struct kv_session *session)
{
	const struct kv_header *header = &session->command;
	struct nt_message *message;

	if (memcmp(unread(session), "\r\n", LINE_END_BYTES) != 0)
		return refuse_value(front, session, KV_BAD_CHUNK);

	char *body = reserve(front, header, session->key, &message);

	if (!body)
		return KV_NEEDS_MESSAGE;
	memcpy(body, session->key, header->key_len);
	kv_chain_take(&session->upload, &front->blocks, body + header->key_len, header->value_len);
	forward(front, session, message);
	session->input_start += LINE_END_BYTES;
	session->expecting = KV_EXPECT_LINE;
	return KV_GO_ON;
}

/* Uploads leave half of the blocks for answers, but come before clients that do not read. */
static bool may_upload(struct kv_front *front)
{
	while (front->blocks.available < front->block_count / 2)
		if (!kv_drop_slowest_reader(front, KV_OUTPUT_LIMIT_BYTES))
			return false;
	return true;
}

static enum kv_pause take_value(struct kv_front *front, struct kv_session *session)
{
	uint32_t part = NT_MIN(session->value_left, unread_len(session));

	if (session->command.status)
		return refuse_value(front, session, session->command.status);
	if (session->command.value_len > KV_MAX_VALUE_BYTES)
		return refuse_value(front, session, KV_TOO_LARGE);
	if (part && !(may_upload(front) &&
		      kv_chain_append(&session->upload, &front->blocks, unread(session), part)))
		return refuse_value(front, session, KV_NO_MEMORY);
	session->input_start += part;
	session->value_left -= part;
	if (session->value_left || unread_len(session) < LINE_END_BYTES)
		return KV_NEEDS_INPUT;
	return forward_upload(front, session);
}

/* A value that has arrived with its line goes straight into its message. */
static enum kv_pause begin_value(struct kv_front *front, struct kv_session *session,
				 const struct kv_command *command, size_t *used)
{
	const struct kv_header *header = &command->header;
	const char *value = unread(session) + *used;
	size_t whole = *used + header->value_len + LINE_END_BYTES;

	if (!header->status && whole <= unread_len(session) &&
	    memcmp(value + header->value_len, "\r\n", LINE_END_BYTES) == 0) {
		*used = whole;
		return forward_command(front, session, command, value);
	}
	session->command = *header;
	memcpy(session->key, command->key, header->key_len);
	session->value_left = header->value_len;
	session->expecting = KV_EXPECT_VALUE;
	return KV_GO_ON;
}

static enum kv_pause take_line(struct kv_front *front, struct kv_session *session)
{
	struct kv_command command;
	size_t used = kv_parse_command(unread(session), unread_len(session), input_is_full(session),
				       &command);
	enum kv_pause pause = KV_GO_ON;

	if (!used)
		return KV_NEEDS_INPUT;

	enum kv_verb verb = command.header.verb;

	if (verb == KV_GET || verb == KV_GAT) {
		session->command = command.header;
		session->expecting = KV_EXPECT_KEY;
	} else if (kv_has_value(verb)) {
		pause = begin_value(front, session, &command, &used);
	} else if (verb == KV_REPLY || verb == KV_QUIT) {
		pause = answer_now(front, session, &command.header,
				   verb == KV_QUIT ? KV_EXPECT_NOTHING : KV_EXPECT_LINE);
	} else {
		pause = forward_command(front, session, &command, NULL);
	}
	if (!pause)
		session->input_start += (uint32_t)used;
	return pause;
}

static enum kv_pause skip_line(struct kv_session *session)
{
	const char *newline = memchr(unread(session), '\n', unread_len(session));

	session->input_start =
		newline ? (uint32_t)(newline + 1 - session->input) : session->input_end;
	if (!newline)
		return KV_NEEDS_INPUT;
	session->expecting = KV_EXPECT_LINE;
	return KV_GO_ON;
}

enum kv_pause kv_session_advance(struct kv_front *front, struct kv_session *session)
{
	enum kv_pause pause = KV_GO_ON;

	while (!pause) {
		if (session->expecting == KV_EXPECT_NOTHING)
			pause = KV_FINISHED;
		else if (session->output.len > KV_OUTPUT_LIMIT_BYTES)
			pause = KV_NEEDS_READER;
		else if (session->forwarded >= session->forward_limit)
			pause = KV_NEEDS_ANSWERS;
		else if (session->expecting == KV_EXPECT_LINE)
			pause = take_line(front, session);
		else if (session->expecting == KV_EXPECT_KEY)
			pause = take_key(front, session);
		else if (session->expecting == KV_EXPECT_VALUE)
			pause = take_value(front, session);
		else if (session->expecting == KV_EXPECT_REFUSED_VALUE)
			pause = skip_value(session);
		else
			pause = skip_line(session);
	}
	return pause;
}

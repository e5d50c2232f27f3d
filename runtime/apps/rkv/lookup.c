/* Answers to lookups, from the memtable or the tables. */
#include "rkv.h"

struct nt_message *rkv_pack(struct nt_actor *self, unsigned server, unsigned to,
			    const struct kv_header *header, const char *key, const char *value)
{
	struct nt_message *message = nt_message_new_to(
		self, server, to, (uint32_t)sizeof(*header) + header->key_len + header->value_len);

	if (message)
		memcpy(mempcpy(mempcpy(message->data, header, sizeof(*header)), key,
			       header->key_len),
		       value, header->value_len);
	return message;
}

const struct rkv_lookup *rkv_lookup_in(const struct nt_message *message)
{
	const struct rkv_lookup *lookup = (const struct rkv_lookup *)message->data;

	return message->type == RKV_LOOKUP && message->len >= sizeof(*lookup) &&
			       message->len == sizeof(*lookup) + lookup->header.key_len
		       ? lookup
		       : NULL;
}

static int send_back(struct nt_actor *self, const struct rkv_lookup *lookup,
		     struct nt_message *message)
{
	if (!message)
		return -EAGAIN;
	message->tag = lookup->tag;
	message->type = lookup->type;
	nt_message_send(self, message);
	return 0;
}

static int send_item(struct nt_actor *self, const struct rkv_lookup *lookup,
		     const struct rkv_item *item)
{
	struct nt_message *message =
		nt_message_new(self, lookup->to, item ? (uint32_t)rkv_item_bytes(item) : 0);

	if (message && item)
		memcpy(message->data, item, message->len);
	return send_back(self, lookup, message);
}

int rkv_lookup_answer(struct nt_actor *self, const struct rkv_lookup *lookup,
		      const struct rkv_item *item)
{
	const struct rkv_mark *mark = &lookup->mark;
	struct kv_header answer = lookup->header;
	const char *value = "";
	unsigned to = lookup->to;

	if (lookup->type == RKV_FOUND)
		return send_item(self, lookup, item);
	if (!item || !rkv_is_live(item, mark, mark->now_ns)) {
		answer.status = KV_MISS;
	} else if (!rkv_is_live(item, mark, lookup->unix_ns)) {
		/* The next leader's clock may be behind, so only the log can say that it expired.
		 */
		answer.options |= RKV_LOGGED;
		to = rkv_actor(self, RKV_CONSENSUS);
	} else {
		answer.status = KV_HIT;
		answer.flags = item->flags;
		answer.number = item->written_ns;
		answer.value_len = item->value_len;
		value = rkv_value_of(item);
	}
	return send_back(self, lookup,
			 rkv_pack(self, lookup->server, to, &answer, lookup->key, value));
}

int rkv_lookup_refuse(struct nt_actor *self, const struct rkv_lookup *lookup)
{
	struct kv_header answer = lookup->header;

	answer.status = KV_BUSY;
	/* What is shorter than an item says that none was looked for. */
	if (lookup->type == RKV_FOUND)
		return send_back(self, lookup, nt_message_new(self, lookup->to, 1));
	return send_back(self, lookup,
			 rkv_pack(self, lookup->server, lookup->to, &answer, lookup->key, ""));
}

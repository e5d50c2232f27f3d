/* The host's actor: the whole store. */
#include <string.h>

#include "protocol.h"
#include "table.h"

struct store {
	struct kv_table table;
	uint64_t last_cas, flush_ns;
	uint64_t hits, misses, writes;
	uint64_t max_joined_bytes; /* of a value that is appended or prepended to */
	char *scratch;		   /* for a value that is built from the one that it replaces */
};

/* One request, whose header becomes the answer's. */
struct request {
	struct nt_actor *actor;
	struct store *store;
	struct kv_header header;
	struct kv_key key;
	const char *value;
	struct kv_item *item;
};

static uint64_t expiry_ns(const struct nt_actor *actor, int64_t exptime)
{
	return kv_expiry_ns(exptime, actor->now_ns,
			    exptime > 0 ? nt_unix_time_ns(actor->fabric) : 0);
}

static enum kv_status put(struct request *r, const char *value, uint32_t len, uint32_t flags,
			  uint64_t expires_ns)
{
	struct kv_item *item = kv_table_insert(&r->store->table, &r->key, len, r->actor->now_ns);

	if (!item)
		return KV_NO_MEMORY;
	memcpy(kv_item_value(item), value, len);
	item->flags = flags;
	item->expires_ns = expires_ns;
	item->cas = ++r->store->last_cas;
	r->store->writes++;
	return KV_STORED;
}

static enum kv_status set(struct request *r)
{
	return put(r, r->value, r->header.value_len, r->header.flags,
		   expiry_ns(r->actor, r->header.exptime));
}

static enum kv_status concatenate(struct request *r)
{
	uint32_t old_len = r->item->value_len, new_len = r->header.value_len;
	bool after = r->header.verb == KV_APPEND;
	char *both = r->store->scratch;

	if (old_len + new_len > r->store->max_joined_bytes)
		return KV_TOO_LARGE;
	memcpy(both + (after ? 0 : new_len), kv_item_value(r->item), old_len);
	memcpy(both + (after ? old_len : 0), r->value, new_len);
	return put(r, both, old_len + new_len, r->item->flags, r->item->expires_ns);
}

/* As in memcached, an increment wraps and a decrement stops at zero. */
static enum kv_status count(struct request *r)
{
	uint64_t number, delta = r->header.number;
	char text[KV_MAX_DIGITS];

	if (!kv_parse_number(kv_item_value(r->item), r->item->value_len, &number))
		return KV_NOT_NUMERIC;
	r->header.number =
		r->header.verb == KV_INCR ? number + delta : number - NT_MIN(number, delta);
	put(r, text, (uint32_t)kv_format_number(text, r->header.number), r->item->flags,
	    r->item->expires_ns);
	return KV_NUMBER;
}

static enum kv_status change_existing(struct request *r)
{
	switch (r->header.verb) {
	case KV_ADD:
		return KV_NOT_STORED;
	case KV_CAS:
		return r->item->cas == r->header.number ? set(r) : KV_EXISTS;
	case KV_APPEND:
	case KV_PREPEND:
		return concatenate(r);
	case KV_INCR:
	case KV_DECR:
		return count(r);
	case KV_TOUCH:
		r->item->expires_ns = expiry_ns(r->actor, r->header.exptime);
		return KV_TOUCHED;
	case KV_DELETE:
		kv_table_remove(&r->store->table, &r->key);
		return KV_DELETED;
	default:
		return set(r);
	}
}

static enum kv_status change(struct request *r)
{
	enum kv_verb verb = r->header.verb;

	if (r->header.status) {
		/* The client meant to replace the value, so the old one must not be served. */
		if (verb == KV_SET)
			kv_table_remove(&r->store->table, &r->key);
		return r->header.status;
	}
	if (verb == KV_FLUSH) {
		r->store->flush_ns = r->header.exptime ? expiry_ns(r->actor, r->header.exptime) : 0;
		return KV_OK;
	}
	if (r->item)
		return change_existing(r);
	if (verb == KV_SET || verb == KV_ADD)
		return set(r);
	return kv_has_value(verb) && verb != KV_CAS ? KV_NOT_STORED : KV_NOT_FOUND;
}

static enum kv_status fetch(struct request *r, char *value)
{
	struct kv_item *item = r->item;

	r->store->hits += item != NULL;
	r->store->misses += item == NULL;
	if (!item)
		return KV_MISS;
	if (r->header.verb == KV_GAT)
		item->expires_ns = expiry_ns(r->actor, r->header.exptime);

	uint64_t until_ns = NT_MIN(item->expires_ns, r->store->flush_ns);

	memcpy(value, kv_item_value(item), item->value_len);
	r->header.flags = item->flags;
	r->header.number = item->cas;
	r->header.ttl_ns = until_ns - NT_MIN(until_ns, r->actor->now_ns);
	return KV_HIT;
}

static enum kv_status describe(const struct store *store, char *value)
{
	const struct kv_table *table = &store->table;
	const struct kv_store_stats stats = {
		table->items, table->live_bytes, table->log_bytes, table->evictions,
		store->hits,  store->misses,	 store->writes,
	};

	memcpy(value, &stats, sizeof(stats));
	return KV_OK;
}

/* The answer is reserved first, so that a request that must wait has changed nothing. */
static int answer(struct request *r, const struct nt_message *message)
{
	bool reads = r->header.verb == KV_GET || r->header.verb == KV_GAT;
	uint32_t value_len = reads && r->item		  ? r->item->value_len
			     : r->header.verb == KV_STATS ? sizeof(struct kv_store_stats)
							  : 0;
	struct nt_message *reply = nt_message_new(
		r->actor, message->from, (uint32_t)sizeof(r->header) + r->key.len + value_len);

	if (!reply)
		return -EAGAIN;

	char *key = (char *)reply->data + sizeof(r->header), *value = key + r->key.len;

	r->header.status = reads			? fetch(r, value)
			   : r->header.verb == KV_STATS ? describe(r->store, value)
							: change(r);
	r->header.value_len = value_len;
	memcpy(reply->data, &r->header, sizeof(r->header));
	memcpy(key, r->key.text, r->key.len);
	reply->tag = message->tag;
	nt_message_send(r->actor, reply);
	return 0;
}

static int on_message(struct nt_actor *self, const struct nt_message *message)
{
	struct store *store = self->state;
	struct request r = {.actor = self, .store = store};
	const char *key = kv_unpack(message, &r.header);

	if (!key)
		return nt_fail(&self->fabric->error, -EBADMSG, "the store got a malformed request");
	if (self->now_ns >= store->flush_ns) {
		kv_table_clear(&store->table);
		store->flush_ns = KV_FOREVER;
	}
	r.key = kv_table_key(&store->table, key, r.header.key_len);
	r.value = key + r.key.len;
	kv_table_charge(&store->table, self->fabric);
	r.item = kv_table_find(&store->table, &r.key, self->now_ns);
	return answer(&r, message);
}

static void preload(struct nt_actor *self, struct nt_run *run)
{
	struct request r = {.actor = self, .store = self->state};
	uint32_t keys = (uint32_t)nt_run_number(run, "keys", 0, KV_SAMPLE_MAX_KEYS);
	uint32_t len = (uint32_t)nt_run_number(run, "value_bytes", KV_SAMPLE_MIN_VALUE_BYTES,
					       KV_SAMPLE_MAX_VALUE_BYTES);
	uint8_t key_len = kv_sample_key_bytes(run);

	for (uint32_t index = 0; index < keys; index++) {
		char key[KV_MAX_KEY_BYTES];

		kv_sample_key(index, key, key_len);
		kv_sample_value(index, 0, r.store->scratch, len);
		r.key = kv_table_key(&r.store->table, key, key_len);
		put(&r, r.store->scratch, len, 0, KV_FOREVER);
	}
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	struct store *store = self->state;
	size_t bytes = nt_run_number(run, "store_mib", 4, 16 * NT_KIB) * NT_MIB;
	void *memory = nt_run_alloc(run, NT_MEMORY_PLAIN, bytes);

	store->scratch = nt_run_alloc(run, NT_MEMORY_PLAIN, KV_MAX_VALUE_BYTES);
	if (!memory || !store->scratch)
		return -ENOMEM;
	kv_table_init(&store->table, memory, bytes, run->nonce);
	store->max_joined_bytes = nt_run_number_or(run, "max_joined_bytes", 1, KV_MAX_VALUE_BYTES,
						   KV_MAX_VALUE_BYTES);
	store->flush_ns = KV_FOREVER;
	if (!nt_run_text(run, "listen"))
		preload(self, run);
	return 0;
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	nt_run_metric(run, "hits", (double)((struct store *)self->state)->hits);
	return 0;
}

const struct nt_actor_def kv_store_actor = {
	.name = "store",
	.side = NT_HOST,
	.state_bytes = sizeof(struct store),
	.init = init,
	.on_message = on_message,
	.report = report,
	.vital = true,
	.unhurried = true, /* a sweep of the largest store takes seconds */
};

/* The log in memory. */
#include "paxos.h"

/* A follower may have this many memtables of entries, if its own memtable is slow. */
#define MAX_MEMTABLES 6
#define SPARE_BYTES (4 * NT_MIB)

static struct rkv_log *log_of(const struct nt_actor *self)
{
	return &((struct rkv_paxos *)self->state)->log;
}

int rkv_log_open(struct nt_actor *self)
{
	struct rkv_log *log = log_of(self);

	log->ring_size =
		MAX_MEMTABLES * rkv_conf_of(self)->memtable_bytes / sizeof(struct rkv_entry) +
		4 * rkv_window_of(self);
	log->ring = nt_object_new(self, log->ring_size * sizeof(nt_object));
	return log->ring ? 0 : -ENOMEM;
}

static nt_object object_at(struct nt_actor *self, uint64_t slot)
{
	const struct rkv_log *log = log_of(self);

	return ((const nt_object *)nt_object_read(self, log->ring))[slot % log->ring_size];
}

const struct rkv_entry *rkv_log_at(struct nt_actor *self, uint64_t slot)
{
	return nt_object_read(self, object_at(self, slot));
}

const struct rkv_mark *rkv_log_mark(struct nt_actor *self, uint64_t slot)
{
	return slot == log_of(self)->base.slot ? &log_of(self)->base
					       : &rkv_log_at(self, slot)->mark;
}

void rkv_log_set_ballot(struct nt_actor *self, uint64_t slot, uint64_t ballot)
{
	memcpy(nt_object_write(self, object_at(self, slot), offsetof(struct rkv_entry, ballot),
			       sizeof(ballot)),
	       &ballot, sizeof(ballot));
}

struct rkv_entry *rkv_log_append(struct nt_actor *self, const struct rkv_item *shape)
{
	struct rkv_log *log = log_of(self);
	size_t len = offsetof(struct rkv_entry, item) + rkv_item_bytes(shape);
	bool has_room =
		log->last - log->base.slot < log->ring_size &&
		log->bytes < MAX_MEMTABLES * rkv_conf_of(self)->memtable_bytes + SPARE_BYTES;
	nt_object object = has_room ? nt_object_new(self, len) : 0;

	if (!object)
		return NULL;
	memcpy(nt_object_write(self, log->ring, ++log->last % log->ring_size * sizeof(object),
			       sizeof(object)),
	       &object, sizeof(object));
	log->bytes += len;
	nt_work(self->fabric, NT_WORK_COPY, len);
	return nt_object_write(self, object, 0, len);
}

static void release(struct nt_actor *self, uint64_t slot)
{
	log_of(self)->bytes -= rkv_entry_bytes(rkv_log_at(self, slot));
	nt_object_free(self, object_at(self, slot));
}

int rkv_log_store(struct nt_actor *self, const struct rkv_entry *entry, uint64_t ballot)
{
	struct rkv_log *log = log_of(self);
	uint64_t slot = entry->mark.slot;

	if (slot > log->last + 1 || rkv_log_mark(self, slot - 1)->term != entry->previous_term)
		return -ENOLINK;
	if (slot > log->last || rkv_log_mark(self, slot)->term != entry->mark.term) {
		while (log->last >= slot)
			release(self, log->last--);

		struct rkv_entry *copy = rkv_log_append(self, &entry->item);

		if (!copy)
			return -ENOSPC;
		memcpy(copy, entry, rkv_entry_bytes(entry));
	}
	rkv_log_set_ballot(self, slot, ballot);
	return 0;
}

void rkv_log_drop_first(struct nt_actor *self)
{
	struct rkv_log *log = log_of(self);

	log->base = *rkv_log_mark(self, log->base.slot + 1);
	release(self, log->base.slot);
}

void rkv_log_skip(struct nt_actor *self, const struct rkv_mark *mark)
{
	struct rkv_log *log = log_of(self);
	bool continues =
		mark->slot <= log->last && rkv_log_mark(self, mark->slot)->term == mark->term;

	while (log->base.slot < (continues ? mark->slot : log->last))
		rkv_log_drop_first(self);
	log->base = *mark;
	log->last = continues ? log->last : mark->slot;
}

struct nt_message *rkv_log_pack(struct nt_actor *self, unsigned server, enum rkv_kind to,
				size_t head_bytes, uint64_t *slot, uint64_t last)
{
	size_t max_bytes = to == RKV_JOURNAL ? NT_MIB : rkv_conf_of(self)->batch_bytes, len = 0;
	uint64_t end = *slot;

	for (; end < last; end++) {
		size_t more = rkv_entry_bytes(rkv_log_at(self, end + 1));

		if (len && len + more > max_bytes)
			break;
		len += more;
	}

	struct nt_message *message = rkv_reserve(self, server, to, head_bytes + len);

	for (size_t at = head_bytes; message && *slot < end;) {
		const struct rkv_entry *entry = rkv_log_at(self, ++*slot);

		memcpy(message->data + at, entry, rkv_entry_bytes(entry));
		at += rkv_entry_bytes(entry);
	}
	return message;
}

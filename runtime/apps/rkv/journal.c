/*
 * The host's actor that keeps a shard's votes and accepted entries on disk, in numbered segments.
 * One is removed when the tables hold all of its entries. An empty record says that another
 * follows.
 */
#include <nictune/log.h>
#include <nictune/series.h>

#include "rkv.h"
#include "sstable.h"

#define MAX_SEGMENTS 256

static const struct nt_series segments = {.prefix = "log-"};
static const struct nt_log_kind kind = {"rkv.log", RKV_FORMAT};

struct journal {
	struct nt_disk *disk;
	struct rkv_mark opened; /* the tables' */
	uint64_t first, last;	/* segments, from 1 */
	uint64_t last_slots[MAX_SEGMENTS];
	bool is_sealed;
	struct rkv_buffer recovered;
	uint64_t writes;
	struct nt_log log;
};

/* Takes a whole record from the front, or gives NULL. */
static const struct rkv_vote *take_record(struct rkv_span *span, uint64_t *last_slot)
{
	const struct rkv_vote *vote = rkv_take(span, sizeof(*vote));
	const uint8_t *start = vote ? rkv_take(span, vote->entry_bytes) : NULL;
	struct rkv_span entries = {start, span->at};

	for (const struct rkv_entry *entry; start && (entry = rkv_take_entry(&entries));)
		*last_slot = NT_MAX(*last_slot, entry->mark.slot);
	return start && entries.at == entries.end ? vote : NULL;
}

/* The old one is sealed only once the new one exists, so that a crash leaves none missing. */
static int begin_segment(struct journal *journal)
{
	struct nt_log *log = &journal->log;
	char name[NT_DISK_NAME_BYTES];
	struct nt_log *next = malloc(sizeof(*next));
	int err = next ? nt_log_sync(log) : -ENOMEM;

	if (!err)
		err = nt_log_create(next, journal->disk,
				    nt_series_name(&segments, journal->last + 1, name), &kind);
	if (!err) {
		err = nt_log_append(log, NULL, 0, NULL, 0);
		err = err ? err : nt_log_sync(log);
		nt_log_close(log);
		memcpy(log, next, offsetof(struct nt_log, buffer));
		journal->last_slots[++journal->last % MAX_SEGMENTS] = 0;
	}
	free(next);
	return err;
}

/* The newest segment must hold the vote, durably, before those go that held it until now. */
static int remove_stored(struct journal *journal, uint64_t stored_slot)
{
	char name[NT_DISK_NAME_BYTES];
	int err = 0;

	while (!err && journal->first < journal->last &&
	       journal->last_slots[journal->first % MAX_SEGMENTS] <= stored_slot) {
		err = nt_log_sync(&journal->log);
		if (!err)
			err = journal->disk->remove(
				journal->disk, nt_series_name(&segments, journal->first++, name));
		if (!err)
			err = journal->disk->sync_names(journal->disk);
	}
	return err;
}

static int write_record(struct nt_actor *self, const struct nt_message *message)
{
	struct journal *journal = self->state;
	struct rkv_span span = rkv_span_of(message);
	bool is_full = journal->log.bytes > rkv_conf_of(self)->memtable_bytes &&
		       journal->last - journal->first + 1 < MAX_SEGMENTS;
	int err = is_full ? begin_segment(journal) : 0;
	const struct rkv_vote *vote =
		take_record(&span, &journal->last_slots[journal->last % MAX_SEGMENTS]);

	if (err || !vote)
		return err ? err : rkv_malformed(self, message);
	rkv_buffer_free(&journal->recovered);
	journal->writes++;
	err = nt_log_append(&journal->log, message->data, message->len, NULL, 0);
	if (!err)
		err = vote->must_sync ? nt_log_sync(&journal->log) : nt_log_flush(&journal->log);
	return err ? err : remove_stored(journal, vote->stored);
}

static int replay(struct nt_actor *self, const struct nt_message *request)
{
	struct journal *journal = self->state;
	size_t offset = NT_MIN(request->tag, journal->recovered.len), len = 0;

	while (offset + len < journal->recovered.len) {
		const struct rkv_vote *vote =
			(const void *)(journal->recovered.data + offset + len);

		if (len && len + sizeof(*vote) + vote->entry_bytes > NT_MIB)
			break;
		len += sizeof(*vote) + vote->entry_bytes;
	}

	struct nt_message *page =
		nt_message_new(self, request->from, (uint32_t)(sizeof(journal->opened) + len));

	if (!page)
		return -EAGAIN;
	page->type = RKV_REPLAY;
	memcpy(page->data, &journal->opened, sizeof(journal->opened));
	if (len)
		memcpy(page->data + sizeof(journal->opened), journal->recovered.data + offset, len);
	nt_message_send(self, page);
	return 0;
}

static int on_message(struct nt_actor *self, const struct nt_message *message)
{
	if (message->type == RKV_REPLAY)
		return replay(self, message);

	struct nt_message *answer = nt_message_new(self, message->from, 0);
	int err = answer ? write_record(self, message) : -EAGAIN;

	if (!err) {
		answer->type = RKV_WRITE;
		nt_message_send(self, answer);
	} else if (answer) {
		nt_message_discard(answer);
	}
	return err;
}

static int recover_record(void *arg, const void *data, uint32_t len)
{
	struct journal *journal = arg;
	struct rkv_span span = {data, (const uint8_t *)data + len};
	struct nt_disk *disk = journal->disk;

	journal->is_sealed = !len;
	if (!len)
		return 0;

	const struct rkv_vote *vote =
		take_record(&span, &journal->last_slots[journal->last % MAX_SEGMENTS]);

	if (!vote || span.at != span.end || len > NT_MAX_MESSAGE_BYTES - sizeof(journal->opened))
		return nt_fail(&disk->fabric->error, -EBADMSG, "%s/%s has a malformed record",
			       disk->path, journal->log.name);
	if (vote->stored > journal->opened.slot)
		return nt_fail(&disk->fabric->error, -EBADMSG,
			       "the tables beside %s are missing, or older than it", disk->path);
	return rkv_buffer_add(&journal->recovered, data, len);
}

static int recover(struct journal *journal)
{
	struct nt_disk *disk = journal->disk;
	char name[NT_DISK_NAME_BYTES];
	uint64_t newest = journal->last;
	int err = 0;

	for (uint64_t segment = journal->first; !err && (segment <= newest || journal->is_sealed);
	     segment++) {
		nt_log_close(&journal->log);
		journal->last = segment;
		journal->is_sealed = false;
		err = nt_log_open(&journal->log, disk, nt_series_name(&segments, segment, name),
				  &kind, recover_record, journal);
	}
	if (err == -ENOENT)
		return nt_fail(&disk->fabric->error, -EBADMSG, "%s/%s is missing", disk->path,
			       name);
	return err ? err : disk->sync_names(disk);
}

static void release(void *arg)
{
	struct journal *journal = arg;

	nt_log_close(&journal->log);
	rkv_buffer_free(&journal->recovered);
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	struct journal *journal = self->state;
	char name[NT_DISK_NAME_BYTES];
	int err = rkv_open_disk(self, run, "log", &journal->disk);

	journal->opened = rkv_conf_of(self)->opened[rkv_shard_of(self)];
	if (!err)
		err = nt_run_defer(run, release, journal);
	if (!err)
		err = nt_series_span(&segments, journal->disk, &journal->first, &journal->last);
	if (err || journal->first)
		return err ? err : recover(journal);
	if (journal->opened.slot)
		return nt_fail(run->error, -EBADMSG, "%s has lost its files", journal->disk->path);
	journal->first = journal->last = 1;
	return nt_log_create(&journal->log, journal->disk, nt_series_name(&segments, 1, name),
			     &kind);
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	const struct journal *journal = self->state;

	nt_run_metric(run, "log_writes", (double)journal->writes);
	nt_run_metric(run, "log_segments", (double)(journal->last - journal->first + 1));
	return 0;
}

const struct nt_actor_def rkv_journal_actor = {
	.name = "journal",
	.side = NT_HOST,
	.state_bytes = sizeof(struct journal),
	.init = init,
	.on_message = on_message,
	.report = report,
	.vital = true,
	.unhurried = true,
};

#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <nictune/log.h>
#include <nictune/work.h>

#define ALIGN_BYTES 8

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the files are little-endian");

struct header {
	char owner[8];
	uint32_t format, unused;
	uint64_t salt; /* in every checksum, so that no stored value can pose as a record */
	uint64_t checksum;
};

struct record {
	uint64_t checksum; /* of the rest and the data, and of its place */
	uint64_t synced_bytes;
	uint32_t len, not_len;
};

static size_t record_bytes(uint32_t len)
{
	return sizeof(struct record) + NT_ROUND_UP((size_t)len, ALIGN_BYTES);
}

static uint64_t header_checksum(const struct header *header)
{
	return XXH3_64bits(header, offsetof(struct header, checksum));
}

static uint64_t record_checksum(const struct nt_log *log, const struct record *record, uint64_t at)
{
	size_t len = sizeof(*record) - sizeof(record->checksum) + record->len;

	nt_work(log->disk->fabric, NT_WORK_HASH, len);
	return XXH3_64bits_withSeed(&record->synced_bytes, len, log->salt + at);
}

static int begin(struct nt_log *log, struct nt_disk *disk, const char *name, bool creates)
{
	log->file = disk->open_file(disk, name, creates);
	log->disk = log->file < 0 ? NULL : disk;
	log->bytes = log->synced_bytes = sizeof(struct header);
	log->buffered = 0;
	snprintf(log->name, sizeof(log->name), "%s", name);
	return NT_MIN(log->file, 0);
}

static int close_on(struct nt_log *log, int err)
{
	if (err)
		nt_log_close(log);
	return err;
}

int nt_log_create(struct nt_log *log, struct nt_disk *disk, const char *name,
		  const struct nt_log_kind *kind)
{
	struct header header = {.format = kind->format};
	int err = begin(log, disk, NT_LOG_NEW_NAME, true);

	memcpy(header.owner, kind->owner, sizeof(header.owner));
	if (!err)
		err = nt_entropy(disk->fabric, &header.salt, sizeof(header.salt));
	header.checksum = header_checksum(&header);
	log->salt = header.salt;
	if (!err)
		err = disk->write(disk, log->file, 0, &header, sizeof(header));
	if (!err)
		err = disk->sync(disk, log->file);
	return close_on(log, err ? err : nt_log_rename(log, name));
}

int nt_log_rename(struct nt_log *log, const char *name)
{
	int err = nt_log_sync(log);

	if (!err)
		err = log->disk->rename(log->disk, log->name, name);
	snprintf(log->name, sizeof(log->name), "%s", name);
	return err ? err : log->disk->sync_names(log->disk);
}

static int read_header(struct nt_log *log, const struct nt_log_kind *kind)
{
	struct nt_disk *disk = log->disk;
	struct nt_error *error = &disk->fabric->error;
	struct header header = {0};
	ssize_t count = disk->read(disk, log->file, 0, &header, sizeof(header));

	if (count < 0)
		return (int)count;
	if (memcmp(header.owner, kind->owner, sizeof(header.owner)) != 0)
		return nt_fail(error, -EPROTO, "%s/%s is not a file of %.8s", disk->path, log->name,
			       kind->owner);
	if (header.format != kind->format)
		return nt_fail(error, -EPROTO,
			       "%s/%s has format %u, and this version reads format %u", disk->path,
			       log->name, header.format, kind->format);
	if (header.checksum != header_checksum(&header))
		return nt_fail(error, -EBADMSG, "%s/%s is damaged at byte 0", disk->path,
			       log->name);
	log->salt = header.salt;
	return 0;
}

/* The part of the file that is in the log's buffer. */
struct window {
	uint64_t start, end, file_bytes;
	int err;
};

/* NULL past the file's end, or after a failure. */
static const void *look(struct nt_log *log, struct window *window, uint64_t at, size_t len)
{
	if (window->err || at + len > window->file_bytes)
		return NULL;
	if (at + len > window->end) {
		ssize_t count =
			log->disk->read(log->disk, log->file, at, log->buffer, sizeof(log->buffer));

		window->err = (int)NT_MIN(count, 0);
		window->start = at;
		window->end = at + (size_t)NT_MAX(count, 0);
	}
	return at + len <= window->end ? log->buffer + (at - window->start) : NULL;
}

static const struct record *record_at(struct nt_log *log, struct window *window, uint64_t at)
{
	const struct record *record = look(log, window, at, sizeof(*record));

	if (!record || record->len != ~record->not_len || record->len > NT_LOG_MAX_RECORD_BYTES)
		return NULL;
	record = look(log, window, at, record_bytes(record->len));
	return record && record->checksum == record_checksum(log, record, at) ? record : NULL;
}

static int drop_torn_end(struct nt_log *log, struct window *window)
{
	struct nt_disk *disk = log->disk;

	for (uint64_t at = log->bytes; at < window->file_bytes && !window->err; at += ALIGN_BYTES) {
		const struct record *later = record_at(log, window, at);

		if (later && later->synced_bytes > log->bytes)
			return nt_fail(&disk->fabric->error, -EBADMSG,
				       "%s/%s is damaged at byte %llu", disk->path, log->name,
				       (unsigned long long)log->bytes);
	}
	if (window->err || log->bytes == window->file_bytes)
		return window->err;
	return disk->truncate(disk, log->file, log->bytes);
}

int nt_log_open(struct nt_log *log, struct nt_disk *disk, const char *name,
		const struct nt_log_kind *kind,
		int (*each)(void *arg, const void *data, uint32_t len), void *arg)
{
	int err = begin(log, disk, name, false);
	int64_t size = err ? err : disk->size(disk, log->file);
	struct window window = {.file_bytes = (uint64_t)size};
	const struct record *record;

	err = size < 0 ? (int)size : read_header(log, kind);
	for (; !err && (record = record_at(log, &window, log->bytes));
	     log->bytes += record_bytes(record->len))
		err = each(arg, record + 1, record->len);
	if (!err)
		err = drop_torn_end(log, &window);
	/* A killed process may have left records unsynced, on which its successor now relies. */
	if (!err)
		err = disk->sync(disk, log->file);
	log->synced_bytes = log->bytes;
	return close_on(log, err);
}

int nt_log_flush(struct nt_log *log)
{
	size_t len = log->buffered;

	log->buffered = 0;
	return len ? log->disk->write(log->disk, log->file, log->bytes - len, log->buffer, len) : 0;
}

int nt_log_append(struct nt_log *log, const void *head, uint32_t head_len, const void *body,
		  uint32_t body_len)
{
	if ((uint64_t)head_len + body_len > NT_LOG_MAX_RECORD_BYTES)
		return nt_fail(&log->disk->fabric->error, -EMSGSIZE, "a log's record is too long");

	uint32_t len = head_len + body_len;
	int err = log->buffered + record_bytes(len) > sizeof(log->buffer) ? nt_log_flush(log) : 0;
	struct record *record = (struct record *)(log->buffer + log->buffered);
	uint8_t *data = (uint8_t *)(record + 1);

	if (err)
		return err;
	*record = (struct record){0, log->synced_bytes, len, ~len};
	if (head_len)
		memcpy(data, head, head_len);
	if (body_len)
		memcpy(data + head_len, body, body_len);
	memset(data + len, 0, record_bytes(len) - sizeof(*record) - len);
	nt_work(log->disk->fabric, NT_WORK_COPY, len);
	record->checksum = record_checksum(log, record, log->bytes);
	log->buffered += record_bytes(len);
	log->bytes += record_bytes(len);
	return 0;
}

int nt_log_sync(struct nt_log *log)
{
	int err = nt_log_flush(log);

	if (!err && log->synced_bytes < log->bytes)
		err = log->disk->sync(log->disk, log->file);
	if (!err)
		log->synced_bytes = log->bytes;
	return err;
}

void nt_log_close(struct nt_log *log)
{
	if (log->disk)
		log->disk->close_file(log->disk, log->file);
	log->disk = NULL;
}

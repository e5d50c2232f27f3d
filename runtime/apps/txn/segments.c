#include <inttypes.h>

#include <nictune/series.h>

#include "segments.h"

static const struct nt_series files = {"log.", 8};

static int begin_next(struct txn_segments *segments)
{
	const struct txn_file_head head = {segments->identity, segments->last + 1,
					   .shards = segments->conf->shards};
	char name[NT_DISK_NAME_BYTES];
	int err = txn_file_create(&segments->writer, segments->disk, "draft", &txn_segment_kind,
				  &head);

	if (!err)
		err = nt_log_rename(&segments->writer, nt_series_name(&files, head.segment, name));
	segments->last += !err;
	segments->is_last_empty = true;
	return err;
}

int txn_segments_append(struct txn_segments *segments, const void *items, size_t len)
{
	int err = txn_file_append(&segments->writer, items, len);

	segments->is_last_empty = false;
	if (err || segments->writer.bytes < txn_segment_bytes(segments->conf))
		return err;
	err = txn_file_seal(&segments->writer);
	return err ? err : begin_next(segments);
}

/* Leaves `reader` open, unless the file itself is refused. */
static int read_file(struct txn_segments *segments, uint64_t number, struct txn_reading *reading)
{
	char name[NT_DISK_NAME_BYTES];

	reading->conf = segments->conf;
	reading->may_lack_seal = number == segments->last;

	int err = txn_file_read(&segments->reader, segments->disk,
				nt_series_name(&files, number, name), &txn_segment_kind, reading);

	if (err)
		return err == -ENOENT ? txn_file_refuse(segments->disk, name, "is missing") : err;
	if (!segments->identity)
		segments->identity = reading->head.identity;
	if (reading->head.identity != segments->identity || reading->head.segment != number)
		return txn_file_refuse(segments->disk, name, "belongs to another log");
	return 0;
}

int txn_segments_read(struct txn_segments *segments, uint64_t number, struct txn_reading *reading)
{
	if (number == segments->last && segments->is_last_empty)
		return 0;

	int err = number == segments->last ? nt_log_sync(&segments->writer) : 0;

	if (!err)
		err = read_file(segments, number, reading);
	nt_log_close(&segments->reader);
	return err;
}

/* A crash keeps the first so many removals, so it leaves no gap. */
int txn_segments_drop_before(struct txn_segments *segments, uint64_t number)
{
	char name[NT_DISK_NAME_BYTES];
	int err = 0;

	while (!err && segments->first < number)
		err = segments->disk->remove(segments->disk,
					     nt_series_name(&files, segments->first++, name));
	return err;
}

int txn_segments_open(struct txn_segments *segments, const struct txn_conf *conf,
		      struct nt_disk *disk)
{
	segments->conf = conf;
	segments->disk = disk;

	int err = nt_series_span(&files, disk, &segments->first, &segments->last);

	if (!err && !segments->last) {
		segments->first = TXN_FIRST_SEGMENT;
		err = nt_entropy(disk->fabric, &segments->identity, sizeof(segments->identity));
	}
	for (uint64_t number = segments->first; !err && number <= segments->last; number++) {
		struct txn_reading reading = {0};

		err = read_file(segments, number, &reading);
		if (!err && !reading.is_sealed)
			err = txn_file_seal(&segments->reader);
		nt_log_close(&segments->reader);
	}
	return err ? err : begin_next(segments);
}

void txn_segments_close(void *segments)
{
	nt_log_close(&((struct txn_segments *)segments)->writer);
}

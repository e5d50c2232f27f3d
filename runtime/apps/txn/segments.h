/* The coordinators' log on the disk: files with consecutive numbers, of which the last grows. */
#ifndef NICTUNE_TXN_SEGMENTS_H
#define NICTUNE_TXN_SEGMENTS_H

#include "files.h"

/* A segment ends with the batch that passes this, so one message holds any. */
#define TXN_MAX_SEGMENT_BYTES (512 * NT_KIB)

struct txn_segments {
	const struct txn_conf *conf;
	struct nt_disk *disk;
	uint64_t identity, first, last;
	bool is_last_empty;
	struct nt_log writer, reader;
};

static inline uint64_t txn_segment_bytes(const struct txn_conf *conf)
{
	return NT_MAX(NT_MIN(conf->log_bytes / 4, TXN_MAX_SEGMENT_BYTES), 1);
}

/* Checks every file, and begins a new one, whose number no earlier start has had. */
int txn_segments_open(struct txn_segments *segments, const struct txn_conf *conf,
		      struct nt_disk *disk);
void txn_segments_close(void *segments);

/* The items are one record, so a crash keeps all of them or none. */
int txn_segments_append(struct txn_segments *segments, const void *items, size_t len);

/* Gives `reading` the items of that segment, all of which is then durable. */
int txn_segments_read(struct txn_segments *segments, uint64_t number, struct txn_reading *reading);
int txn_segments_drop_before(struct txn_segments *segments, uint64_t number);

#endif

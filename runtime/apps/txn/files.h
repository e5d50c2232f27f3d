/*
 * The files, which are logs (nictune/log.h) with a head, records of items, and a seal once they are
 * complete. Each is written under a draft's name until it has its head, or for a checkpoint its
 * seal.
 */
#ifndef NICTUNE_TXN_FILES_H
#define NICTUNE_TXN_FILES_H

#include <nictune/log.h>

#include "txn.h"

extern const struct nt_log_kind txn_segment_kind, txn_checkpoint_kind;

/* This server's folder. */
int txn_disk_open(struct nt_actor *self, struct nt_run *run, struct nt_disk **out);

int txn_file_create(struct nt_log *log, struct nt_disk *disk, const char *name,
		    const struct nt_log_kind *kind, const struct txn_file_head *head);
int txn_file_append(struct nt_log *log, const void *items, size_t len);

/* It is durable on return, and any later damage to its items is told from a torn end. */
int txn_file_seal(struct nt_log *log);

struct txn_reading {
	const struct txn_conf *conf;
	bool may_lack_seal;
	/* Optional: gets the items of that part, or of every part if it is `parts`. */
	uint8_t *out;
	size_t room;
	unsigned part;

	size_t len;
	struct txn_file_head head;
	bool is_sealed;
};

/* As nt_log_open(), but it closes the file after any failure of its own too. */
int txn_file_read(struct nt_log *log, struct nt_disk *disk, const char *name,
		  const struct nt_log_kind *kind, struct txn_reading *reading);

/* Names the file, and yields -EBADMSG. */
int txn_file_refuse(struct nt_disk *disk, const char *name, const char *why);

#endif

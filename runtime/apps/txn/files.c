#include <stdio.h>

#include "files.h"

#define FORMAT 1

/* A record's first eight bytes. */
enum record_type {
	HEAD = 1,
	ITEMS,
	SEAL
};

const struct nt_log_kind txn_segment_kind = {"txn.log", FORMAT};
const struct nt_log_kind txn_checkpoint_kind = {"txn.chk", FORMAT};

int txn_disk_open(struct nt_actor *self, struct nt_run *run, struct nt_disk **out)
{
	char name[24];

	snprintf(name, sizeof(name), "server%u", self->server + 1);
	return nt_run_disk(run, name, out);
}

static int append(struct nt_log *log, uint64_t type, const void *body, size_t len)
{
	return nt_log_append(log, &type, sizeof(type), body, (uint32_t)len);
}

int txn_file_create(struct nt_log *log, struct nt_disk *disk, const char *name,
		    const struct nt_log_kind *kind, const struct txn_file_head *head)
{
	nt_log_close(log);

	int err = nt_log_create(log, disk, name, kind);

	return err ? err : append(log, HEAD, head, sizeof(*head));
}

int txn_file_append(struct nt_log *log, const void *items, size_t len)
{
	return len ? append(log, ITEMS, items, len) : 0;
}

int txn_file_seal(struct nt_log *log)
{
	int err = nt_log_sync(log);

	if (!err)
		err = append(log, SEAL, NULL, 0);
	return err ? err : nt_log_sync(log);
}

int txn_file_refuse(struct nt_disk *disk, const char *name, const char *why)
{
	return nt_fail(&disk->fabric->error, -EBADMSG, "%s/%s %s", disk->path, name, why);
}

static int take_items(struct txn_reading *reading, struct txn_items items)
{
	const struct txn_conf *conf = reading->conf;

	for (const struct txn_item *item; (item = txn_items_next(&items));) {
		if (!item->version)
			return -EILSEQ;
		if (!reading->out || (reading->part < conf->parts &&
				      txn_part_of(conf, item->key, item->key_len) != reading->part))
			continue;
		if (txn_item_size(item) > reading->room - reading->len)
			return -EILSEQ;
		memcpy(reading->out + reading->len, item, txn_item_size(item));
		reading->len += txn_item_size(item);
	}
	return items.left ? -EILSEQ : 0;
}

static int take_record(void *arg, const void *data, uint32_t len)
{
	struct txn_reading *reading = arg;
	const uint64_t *type = data;

	if (len < sizeof(*type) || reading->is_sealed || (*type == HEAD) != !reading->head.shards)
		return -EILSEQ;

	struct txn_items body = {(const uint8_t *)(type + 1), len - sizeof(*type)};

	if (*type == HEAD && body.left == sizeof(reading->head)) {
		memcpy(&reading->head, body.next, body.left);
		return 0;
	}
	reading->is_sealed = *type == SEAL;
	return *type == ITEMS ? take_items(reading, body) : reading->is_sealed ? 0 : -EILSEQ;
}

int txn_file_read(struct nt_log *log, struct nt_disk *disk, const char *name,
		  const struct nt_log_kind *kind, struct txn_reading *reading)
{
	int err = nt_log_open(log, disk, name, kind, take_record, reading);

	if (err)
		return err == -EILSEQ
			       ? txn_file_refuse(disk, name, "is damaged: a record is malformed")
			       : err;
	if (!reading->head.shards || !(reading->is_sealed || reading->may_lack_seal))
		err = txn_file_refuse(disk, name, "is damaged: its end is missing");
	else if (reading->head.shards != reading->conf->shards)
		err = nt_fail(&disk->fabric->error, -EPROTO, "%s/%s is for %u shards, not %u",
			      disk->path, name, reading->head.shards, reading->conf->shards);
	if (err)
		nt_log_close(log);
	return err;
}

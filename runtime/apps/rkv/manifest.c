/* The file that names a folder's tables. */
#include <stdlib.h>

#include "lsm.h"

#define NAME "manifest"
#define NEW_NAME "manifest.new"
#define OWNER "rkv.lsm"

struct listed {
	uint64_t number, checksum, level;
};

struct manifest {
	struct rkv_file_header file; /* its checksum is of all the rest */
	uint32_t server, shard, shards, count;
	struct rkv_mark mark;
	struct listed tables[];
};

#define MAX_BYTES (sizeof(struct manifest) + sizeof(struct listed) * RKV_LEVELS * RKV_LEVEL_TABLES)

static uint64_t checksum_of(const struct manifest *manifest, size_t len)
{
	return rkv_hash(&manifest->server, len - sizeof(manifest->file), 0);
}

/* The tables' names must last before it does. */
static int replace_file(struct nt_disk *disk, const void *data, size_t len)
{
	int file = disk->open_file(disk, NEW_NAME, true);

	if (file < 0)
		return file;

	int err = disk->write(disk, file, 0, data, len);

	if (!err)
		err = disk->sync(disk, file);
	disk->close_file(disk, file);
	if (!err)
		err = disk->sync_names(disk);
	if (!err)
		err = disk->rename(disk, NEW_NAME, NAME);
	return err ? err : disk->sync_names(disk);
}

int rkv_lsm_save(struct rkv_lsm *lsm)
{
	const struct rkv_lsm_conf *conf = &lsm->conf;

	lsm->buffer.len = 0;

	struct manifest *manifest = rkv_buffer_grow(&lsm->buffer, MAX_BYTES);

	if (!manifest)
		return -ENOMEM;
	*manifest = (struct manifest){
		{OWNER, RKV_FORMAT, 0, 0}, conf->server, conf->shard, conf->shards, 0, lsm->mark};
	for (unsigned level = 0; level < RKV_LEVELS; level++)
		for (unsigned i = 0; i < lsm->levels[level].count; i++) {
			const struct rkv_table *table = lsm->levels[level].tables[i];

			manifest->tables[manifest->count++] =
				(struct listed){table->number, table->header.file.checksum, level};
		}

	size_t len = sizeof(*manifest) + manifest->count * sizeof(struct listed);

	manifest->file.checksum = checksum_of(manifest, len);
	return replace_file(conf->disk, manifest, len);
}

static int damaged(struct nt_disk *disk)
{
	return nt_fail(&disk->fabric->error, -EBADMSG, "%s/" NAME " is damaged", disk->path);
}

static bool has_table(const struct rkv_lsm *lsm, uint64_t number)
{
	for (const struct rkv_level *level = lsm->levels; level < lsm->levels + RKV_LEVELS; level++)
		for (unsigned i = 0; i < level->count; i++)
			if (level->tables[i]->number == number)
				return true;
	return false;
}

static int open_listed(struct rkv_lsm *lsm, const struct listed *listed)
{
	struct nt_disk *disk = lsm->conf.disk;

	if (listed->level >= RKV_LEVELS || has_table(lsm, listed->number) ||
	    lsm->levels[listed->level].count ==
		    (listed->level ? RKV_LEVEL_TABLES : RKV_MAX_YOUNG_TABLES))
		return damaged(disk);

	struct rkv_level *level = &lsm->levels[listed->level];
	int err = rkv_table_open(disk, listed->number, &level->tables[level->count]);

	if (err)
		return err;
	lsm->last_number = NT_MAX(lsm->last_number, listed->number);
	if (level->tables[level->count++]->header.file.checksum != listed->checksum)
		return nt_fail(&disk->fabric->error, -EBADMSG,
			       "%s/" RKV_TABLE_PREFIX "%llu belongs to another folder", disk->path,
			       (unsigned long long)listed->number);
	return 0;
}

static int load(struct rkv_lsm *lsm, int file)
{
	const struct rkv_lsm_conf *conf = &lsm->conf;
	struct nt_disk *disk = conf->disk;
	struct manifest *manifest = rkv_buffer_grow(&lsm->buffer, MAX_BYTES);
	ssize_t len = manifest ? disk->read(disk, file, 0, manifest, MAX_BYTES) : -ENOMEM;

	if (len < (ssize_t)sizeof(*manifest))
		return len < 0 ? (int)len : damaged(disk);

	int err = rkv_check_header(disk, NAME, &manifest->file, OWNER);

	if (err)
		return err;
	if ((size_t)len != sizeof(*manifest) + manifest->count * sizeof(struct listed) ||
	    manifest->file.checksum != checksum_of(manifest, (size_t)len))
		return damaged(disk);
	if (manifest->server != conf->server || manifest->shard != conf->shard ||
	    manifest->shards != conf->shards)
		return nt_fail(
			&disk->fabric->error, -EPROTO,
			"%s is of server %u, shard %u of %u, and not of server %u, shard %u of %u",
			disk->path, manifest->server + 1, manifest->shard, manifest->shards,
			conf->server + 1, conf->shard, conf->shards);
	lsm->mark = manifest->mark;
	for (uint32_t i = 0; !err && i < manifest->count; i++)
		err = open_listed(lsm, &manifest->tables[i]);
	return err;
}

static int is_table(void *unused, const char *name)
{
	return strncmp(name, RKV_TABLE_PREFIX, strlen(RKV_TABLE_PREFIX)) == 0;
}

/* A crash leaves tables that were not yet listed, or no longer. */
static int remove_if_unlisted(void *arg, const char *name)
{
	struct rkv_lsm *lsm = arg;
	uint64_t number;

	if (!nt_series_parse(&rkv_table_files, name, &number) || has_table(lsm, number))
		return 0;
	return lsm->conf.disk->remove(lsm->conf.disk, name);
}

int rkv_lsm_open(struct rkv_lsm *lsm, const struct rkv_lsm_conf *conf)
{
	struct nt_disk *disk = conf->disk;
	int file = disk->open_file(disk, NAME, false), err = file;

	lsm->conf = *conf;
	if (file == -ENOENT) {
		err = disk->list(disk, is_table, NULL);
		if (err > 0)
			return nt_fail(&disk->fabric->error, -EBADMSG, "%s/" NAME " is missing",
				       disk->path);
		return err ? err : rkv_lsm_save(lsm);
	}
	if (file >= 0) {
		err = load(lsm, file);
		disk->close_file(disk, file);
	}
	/* A killed process may have left the manifest's name unsynced. */
	if (!err)
		err = disk->sync_names(disk);
	return err ? err : disk->list(disk, remove_if_unlisted, lsm);
}

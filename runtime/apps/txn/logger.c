/*
 * On the coordinators' host: keeps their log, asks for checkpoints, and gives out sessions.
 *
 * A participant learns of its new session only when every coordinator has confirmed it. By then the
 * log has each transaction that will ever commit on locks from an earlier one.
 */
#include "segments.h"

#define FULL_LOGS 4 /* times the size at which a checkpoint is asked for */

struct part {
	struct txn_report report;
	uint64_t told_session;
};

struct logger {
	struct txn_notice notice;
	struct {
		uint64_t appended_batch, logged_batch, fenced_session;
	} coordinators[TXN_MAX_SHARDS];
	uint32_t owed_notices; /* a bit for each coordinator */
	bool will_sync;
	struct part parts[TXN_MAX_PARTS];
	uint64_t wanted;
	uint64_t batches;
	struct txn_segments segments;
	uint64_t pulled[(TXN_MAX_SEGMENT_BYTES + TXN_BATCH_BYTES) / sizeof(uint64_t)];
};

/* It never waits for a coordinator, which may be waiting for it. */
static int send_notices(struct nt_actor *self)
{
	const struct txn_conf *conf = self->arg;
	struct logger *own = self->state;

	for (unsigned shard = 0; shard < conf->shards; shard++) {
		own->notice.logged_batch = own->coordinators[shard].logged_batch;
		if (own->owed_notices >> shard & 1 &&
		    txn_send(self, txn_message(self, 0, shard, TXN_NOTICE, &own->notice,
					       txn_notice_bytes(conf), 0)))
			own->owed_notices &= ~(1U << shard);
	}
	if (own->owed_notices)
		nt_actor_set_timer(self, conf->retry_ns / 8);
	return 0;
}

static void notify_all(struct nt_actor *self)
{
	struct logger *own = self->state;

	own->owed_notices = (1U << ((const struct txn_conf *)self->arg)->shards) - 1;
	send_notices(self);
}

static void send_status(struct nt_actor *self, unsigned part)
{
	const struct txn_conf *conf = self->arg;
	struct logger *own = self->state;
	const struct txn_segments *segments = &own->segments;
	const struct txn_status status = {own->parts[part].report.nonce,
					  segments->identity,
					  own->notice.sessions[part],
					  segments->first,
					  segments->last,
					  own->wanted};

	for (unsigned shard = 0; shard < conf->shards; shard++)
		if (!status.session || own->coordinators[shard].fenced_session < status.session)
			return;
	own->parts[part].told_session = status.session;
	txn_send(self, txn_message_to_part(self, part, TXN_STATUS, &status, sizeof(status), 0));
}

/* Checkpoints write the whole stores, so the log may first grow as large as those. */
static int bound_log(struct nt_actor *self)
{
	const struct txn_conf *conf = self->arg;
	struct logger *own = self->state;
	uint64_t saved = own->wanted, store_bytes = 0;

	for (const struct part *part = own->parts; part < own->parts + conf->parts; part++) {
		saved = NT_MIN(saved, part->report.saved);
		store_bytes += part->report.store_bytes;
	}

	int err = txn_segments_drop_before(&own->segments, saved);
	uint64_t limit = NT_MAX(conf->log_bytes, store_bytes) / txn_segment_bytes(conf);
	uint64_t sealed = own->segments.last - own->segments.first;

	if (sealed >= limit && own->wanted == own->segments.first) {
		own->wanted = own->segments.last;
		for (unsigned part = 0; part < conf->parts; part++)
			send_status(self, part);
	}
	if (own->notice.is_full != (sealed >= FULL_LOGS * limit)) {
		own->notice.is_full = !own->notice.is_full;
		notify_all(self);
	}
	return err;
}

static int sync_log(struct nt_actor *self)
{
	const struct txn_conf *conf = self->arg;
	struct logger *own = self->state;
	int err = conf->syncs && !TXN_HAS_BUG(conf, TXN_ANSWERS_BEFORE_SYNC)
			  ? nt_log_sync(&own->segments.writer)
			  : nt_log_flush(&own->segments.writer);

	own->will_sync = false;
	if (err || !conf->awaits_logger)
		return err;
	for (unsigned shard = 0; shard < conf->shards; shard++) {
		uint64_t batch = own->coordinators[shard].appended_batch;

		own->owed_notices |= (unsigned)(own->coordinators[shard].logged_batch < batch)
				     << shard;
		own->coordinators[shard].logged_batch = batch;
	}
	return send_notices(self);
}

static int on_batch(struct nt_actor *self, const struct nt_message *message, nt_object batch)
{
	struct logger *own = self->state;
	uint64_t last = own->segments.last;
	int err = txn_segments_append(&own->segments, nt_object_read(self, batch),
				      (size_t)nt_object_len(self, batch));

	nt_object_free(self, batch);
	own->coordinators[message->from].appended_batch = message->tag;
	own->batches++;
	if (!err && own->segments.last != last)
		err = bound_log(self);
	if (err || own->will_sync)
		return err;
	/* The batches that are waiting come before this message, and share the sync. */
	own->will_sync = txn_send(self, txn_message(self, 0, self->id, TXN_SYNC, NULL, 0, 0));
	return own->will_sync ? 0 : sync_log(self);
}

/* A late report from a participant that is gone only costs its successor another recovery. */
static int on_report(struct nt_actor *self, unsigned part, const struct txn_report *report)
{
	struct logger *own = self->state;
	bool is_new = !own->notice.sessions[part] || report->nonce != own->parts[part].report.nonce;

	own->parts[part].report = *report;
	/* One that has another log's checkpoint must not make this log drop anything. */
	if (report->identity != own->segments.identity)
		own->parts[part].report.saved = 0;
	if (is_new) {
		own->notice.sessions[part] = ++own->notice.newest_session;
		notify_all(self);
	}

	int err = bound_log(self);

	send_status(self, part);
	return err;
}

static void on_fenced(struct nt_actor *self, const struct nt_message *message)
{
	struct logger *own = self->state;

	own->coordinators[message->from].fenced_session = message->tag;
	for (unsigned part = 0; part < ((const struct txn_conf *)self->arg)->parts; part++)
		if (own->parts[part].told_session != own->notice.sessions[part])
			send_status(self, part);
}

static int on_pull(struct nt_actor *self, unsigned part, const struct txn_pull *pull)
{
	struct logger *own = self->state;
	struct txn_reading reading = {
		.out = (uint8_t *)own->pulled, .room = sizeof(own->pulled), .part = part};

	if (pull->session != own->notice.sessions[part] || pull->segment < own->segments.first ||
	    pull->segment > own->segments.last)
		return 0;

	int err = txn_segments_read(&own->segments, pull->segment, &reading);
	struct nt_message *answer =
		err ? NULL
		    : txn_message_to_part(self, part, TXN_PULL, pull, sizeof(*pull), reading.len);

	if (answer)
		memcpy(answer->data + sizeof(*pull), reading.out, reading.len);
	txn_send(self, answer);
	return err;
}

static int on_message(struct nt_actor *self, const struct nt_message *message)
{
	const struct txn_conf *conf = self->arg;
	unsigned part = txn_part_at(conf, message->from_server, message->from);

	if (self->server)
		return 0;
	if (part < conf->parts && message->type == TXN_REPORT &&
	    message->len == sizeof(struct txn_report))
		return on_report(self, part, (const struct txn_report *)message->data);
	if (part < conf->parts && message->type == TXN_PULL &&
	    message->len == sizeof(struct txn_pull))
		return on_pull(self, part, (const struct txn_pull *)message->data);
	if (message->type == TXN_FENCED && message->from < conf->shards)
		on_fenced(self, message);
	return message->type == TXN_SYNC ? sync_log(self) : 0;
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	struct logger *own = self->state;
	struct nt_disk *disk;

	if (self->server)
		return 0;

	int err = txn_disk_open(self, run, &disk);

	if (!err)
		err = nt_run_defer(run, txn_segments_close, &own->segments);
	if (!err)
		err = txn_segments_open(&own->segments, self->arg, disk);
	own->wanted = own->segments.first;
	/* So they rise from one start to the next. */
	own->notice.newest_session = own->segments.last << 24;
	return err;
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	const struct logger *own = self->state;

	if (self->server)
		return 0;
	nt_run_metric(run, "log_batches", (double)own->batches);
	nt_run_metric(run, "log_segments", (double)(own->segments.last - own->segments.first + 1));
	return 0;
}

const struct nt_actor_def txn_logger = {
	.name = "logger",
	.side = NT_HOST,
	.state_bytes = sizeof(struct logger),
	.object_bytes = 2 * TXN_BATCH_BYTES,
	.init = init,
	.on_message = on_message,
	.on_object = on_batch,
	.on_timer = send_notices,
	.report = report,
	.vital = true,
	.unhurried = true,
};

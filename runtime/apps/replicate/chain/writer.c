/* The host's part: puts a file into slots, and starts each chunk on its way. */
#include "crew.h"
#include "hop.h"

#define SILENCE_NS (30 * NT_S)
#define COMMIT_NS (600 * NT_S) /* for every backup in turn to flush its file to disk */
#define MAX_BUSY_PERCENT 90
#define CHUNK_INSTRUCTIONS 150 /* the choice, the note, and later its acknowledgement */

struct writer {
	struct original original;
	struct nt_fabric *fabric;
	const struct chain *chain;
	const struct nt_region *first_backup;
	unsigned index;
	struct mix mix;
	struct hop offload, direct, answers;
	uint64_t issued, acknowledged; /* notes, of which the end is the last */
	bool ended;
	uint64_t issued_ns[MAX_SLOTS];
	uint64_t started_ns, heard_ns, waited_ns;
};

static void send_chunk(struct writer *self, struct note *note, const uint8_t *data, uint64_t now_ns)
{
	const struct chain *chain = self->chain;

	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, CHUNK_INSTRUCTIONS);
	nt_work(self->fabric, NT_WORK_HASH, note->plain_len);
	note->alternative = mix_choose(&self->mix, now_ns, note->plain_len);
	if (note->alternative == A3)
		hop_write(&self->direct, data, note->plain_len, self->first_backup,
			  chain_offset(chain, self->index, note->number, chain->backup_slot_bytes));
	hop_send(note->alternative == A3 ? &self->direct : &self->offload, note);
}

static int issue_one(struct writer *self)
{
	const struct slots *slots = &self->chain->slots;
	uint8_t *data = slots->region->base +
			chain_offset(self->chain, self->index, self->issued, slots->bytes);
	uint64_t now_ns = nt_now_ns(self->fabric);
	ssize_t len = original_read(&self->original, now_ns, data, slots->bytes);

	if (len < 0)
		return (int)len;

	struct note note = {self->issued, (uint32_t)len, .stored_len = (uint32_t)len};

	self->issued_ns[self->issued++ % slots->count] = now_ns;
	self->ended = len == 0;
	if (self->ended) {
		note.digest = original_digest(&self->original);
		hop_send(&self->direct, &note);
	} else {
		send_chunk(self, &note, data, now_ns);
	}
	return 1;
}

static int issue(struct writer *self)
{
	uint64_t until_bytes = self->original.bytes + CHAIN_BYTES_PER_STEP;
	int count = 0;

	while (count >= 0 && !self->ended && self->original.bytes < until_bytes &&
	       self->issued - self->acknowledged < self->chain->slots.count &&
	       line_room(&self->direct.line) >= 2 && line_room(&self->offload.line))
		count = add_progress(count, issue_one(self));
	return count;
}

static int take_answer(struct writer *self, uint64_t now_ns)
{
	struct note note;
	int got = hop_receive(&self->answers, &note);

	if (got <= 0)
		return got;
	if (note.number <= self->acknowledged || note.number > self->issued)
		return nt_fail(&self->fabric->error, -EBADMSG,
			       "the last backup acknowledged what it cannot have");
	for (; self->acknowledged < note.number; self->acknowledged++)
		self->waited_ns +=
			now_ns - self->issued_ns[self->acknowledged % self->chain->slots.count];
	self->heard_ns = now_ns;
	return 1;
}

/* Each note says that one chunk has left the soc. */
static int hear_from_soc(struct writer *self)
{
	struct note note;
	int count = 0, got = 0;

	while (self->mix.at_soc && (got = hop_receive(&self->offload, &note)) > 0) {
		self->mix.at_soc--;
		count++;
	}
	return add_progress(count, NT_MIN(got, 0));
}

static int check_deadline(struct writer *self, uint64_t now_ns)
{
	bool commits = self->ended && self->acknowledged + 1 == self->issued;
	uint64_t limit_ns = commits && self->chain->has_file ? COMMIT_NS : SILENCE_NS;

	if (now_ns - self->heard_ns <= limit_ns)
		return NT_IDLE;
	return nt_fail(&self->fabric->error, -ETIMEDOUT,
		       "the last backup acknowledged nothing for %d s", (int)(limit_ns / NT_S));
}

static int step(void *arg)
{
	struct writer *self = arg;
	uint64_t now_ns = nt_now_ns(self->fabric);

	if (!self->issued)
		self->started_ns = self->heard_ns = now_ns;

	int progress = take_answer(self, now_ns);

	progress = add_progress(progress, hear_from_soc(self));
	progress = add_progress(progress, issue(self));
	progress = add_progress(progress, line_step(&self->offload.line));
	progress = add_progress(progress, line_step(&self->direct.line));
	if (progress < 0)
		return progress;
	if (self->ended && self->acknowledged == self->issued)
		return NT_DONE;
	return progress ? NT_BUSY : check_deadline(self, now_ns);
}

/* The rate is over the whole run: from the first chunk until every replica is verified. */
static int report(struct nt_run *run, void *arg)
{
	static const char *const names[ALTERNATIVES] = {"a1_bytes", "a2_bytes", "a3_bytes"};
	const struct writer *all = arg;
	uint64_t first_ns = UINT64_MAX, last_ns = 0, bytes = 0, notes = 0, waited_ns = 0;

	for (const struct writer *one = all; one < all + all->chain->writers; one++) {
		first_ns = NT_MIN(first_ns, one->started_ns);
		last_ns = NT_MAX(last_ns, one->heard_ns);
		bytes += one->original.bytes;
		notes += one->issued;
		waited_ns += one->waited_ns;
		for (int i = 0; i < ALTERNATIVES; i++)
			nt_run_metric(run, names[i], (double)one->mix.bytes[i]);
	}
	nt_run_metric(run, "bytes", (double)bytes);
	nt_run_metric(run, "chunks", (double)(notes - all->chain->writers));
	nt_run_metric(run, "elapsed_us", (double)(last_ns - first_ns) / NT_US);
	nt_run_metric(run, "gbps", 8.0 * (double)bytes / (double)NT_MAX(last_ns - first_ns, 1));
	nt_run_metric(run, "latency_mean_us", (double)waited_ns / (double)NT_MAX(notes, 1) / NT_US);
	return 0;
}

static int open_writer(struct writer *self, struct nt_run *run)
{
	const struct chain *chain = self->chain;
	int err = original_open(&self->original, run, run->seed + self->index);

	self->fabric = run->fabric;
	self->mix = mix_new(&chain->mix, chain->writers, chain->slots.count, chain->slots.bytes);
	if (!err && chain_uses_soc(chain))
		err = hop_open(&self->offload, run, chain,
			       (struct hop_conf){HOP_OFFLOAD, self->index, .peer = NT_SOC});
	if (!err)
		err = hop_open(&self->direct, run, chain,
			       (struct hop_conf){HOP_CHAIN, self->index, .peer = NT_CLIENT});
	if (!err)
		err = hop_open(&self->answers, run, chain,
			       (struct hop_conf){HOP_ANSWER, self->index, .peer = NT_CLIENT,
						 .accepts = true});
	return err;
}

int writers_prepare(struct nt_run *run, const struct chain *chain)
{
	struct writer *all = nt_run_alloc(run, NT_MEMORY_PLAIN, chain->writers * sizeof(*all));
	unsigned busy_percent = (unsigned)nt_run_number(run, "busy_percent", 0, MAX_BUSY_PERCENT);
	const struct nt_region *first_backup;
	int err = all ? chain_backup_region(run, chain, 0, &first_backup) : -ENOMEM;

	for (unsigned i = 0; !err && i < chain->writers; i++) {
		all[i].chain = chain;
		all[i].first_backup = first_backup;
		all[i].index = i;
		err = open_writer(&all[i], run);
	}
	if (!err)
		err = crew_start(run,
				 &(struct crew_conf){step, all, sizeof(*all), chain->writers,
						     .finite = true, .busy_percent = busy_percent});
	return err ? err : nt_run_on_finish(run, report, all);
}

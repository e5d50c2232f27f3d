/* Sends a capture through the app, and writes what passes. */
#include "files.h"
#include "line.h"

/* Few enough for any port's queues. Nothing is sent twice, as a gateway would see a replay. */
#define WINDOW_PIECES 32
#define SILENCE_S 30

struct pending {
	struct pcap_pkthdr header;
	struct link_header link;
	uint32_t len; /* as Ethernet */
};

struct replay {
	struct nt_run *run;
	struct capture_files files;
	struct pending pending[WINDOW_PIECES];
	uint64_t sent, answered; /* frames */
	unsigned pieces_in_flight;
	bool holds_frame, is_read;
	uint64_t deadline_ns;
	uint8_t frame[CARRIER_MAX_FRAME_BYTES]; /* read, and not yet sent */
	uint8_t restored[CARRIER_MAX_FRAME_BYTES + LINK_MAX_HEADER_BYTES];
	struct line line;
};

static bool read_frame(struct replay *self, struct pending *pending)
{
	const uint8_t *frame;

	self->is_read = !files_read(&self->files, &pending->header, &frame);
	if (self->is_read)
		return false;
	pending->len = link_to_ethernet(self->files.link, frame, pending->header.caplen,
					&pending->link, self->frame);
	self->holds_frame = true;
	return true;
}

static bool send_frames(struct replay *self)
{
	while (!self->is_read && self->pieces_in_flight < WINDOW_PIECES) {
		struct pending *pending = &self->pending[self->sent % WINDOW_PIECES];
		const struct pcap_pkthdr *header = &pending->header;

		if (!self->holds_frame && !read_frame(self, pending))
			break;

		uint64_t cut_bytes = header->len - NT_MIN(header->len, header->caplen);

		if (!line_put(&self->line, (uint32_t)self->sent, self->frame, pending->len,
			      (uint32_t)NT_MIN(pending->len + cut_bytes, UINT32_MAX)))
			break;
		self->holds_frame = false;
		self->pieces_in_flight += carrier_pieces(pending->len);
		self->sent++;
	}
	return line_flush(&self->line);
}

static int fail_as_lost(struct replay *self)
{
	return nt_fail(self->run->error, -ETIMEDOUT,
		       "frame %llu or its answer was lost between the client and the %s",
		       (unsigned long long)self->answered + 1,
		       nt_role_name(nt_run_front(self->run)));
}

static int take_answer(struct replay *self, const struct capture_answer *answer)
{
	if (self->answered == self->sent || answer->ticket != (uint32_t)self->answered)
		return fail_as_lost(self);

	const struct pending *pending = &self->pending[self->answered++ % WINDOW_PIECES];
	struct pcap_pkthdr header = pending->header;

	self->pieces_in_flight -= carrier_pieces(pending->len);
	if (answer->verdict != CARRIER_PASSED)
		return 0;
	if (!self->line.app->keeps_frames) {
		header.len = header.caplen = answer->len;
		return files_write(&self->files, header, answer->frame);
	}
	header.caplen =
		link_from_ethernet(&pending->link, answer->frame, answer->len, self->restored);
	return files_write(&self->files, header, self->restored);
}

static int step(void *arg)
{
	struct replay *self = arg;
	struct capture_answer answer;
	uint64_t now_ns = nt_now_ns(self->run->fabric);

	line_receive(&self->line, NT_MAX_BURST);
	while (line_take(&self->line, &answer)) {
		int err = take_answer(self, &answer);

		if (err)
			return err;
	}

	bool has_moved = send_frames(self) || self->line.piece_count;

	if (self->is_read && self->answered == self->sent)
		return NT_DONE;
	if (has_moved || !self->deadline_ns)
		self->deadline_ns = now_ns + SILENCE_S * NT_S;
	return now_ns > self->deadline_ns ? fail_as_lost(self) : has_moved;
}

static int finish(struct nt_run *run, void *arg)
{
	struct replay *self = arg;

	if (self->files.flaw[0]) {
		nt_run_note(run, "bad_capture", self->files.flaw);
		return 0;
	}
	return self->is_read && self->answered == self->sent ? files_commit(&self->files) : 0;
}

int replay_prepare(struct nt_run *run, const struct capture_app *app)
{
	struct replay *self = nt_run_alloc(run, NT_MEMORY_SPARSE, sizeof(*self));

	if (!self)
		return -ENOMEM;
	self->run = run;

	int err = files_open(&self->files, run, app->keeps_frames);

	if (!err)
		err = line_open(&self->line, run, app, 0, 1);
	if (!err)
		err = nt_run_on_finish(run, finish, self);
	return err ? err : nt_run_worker(run, step, self, true);
}

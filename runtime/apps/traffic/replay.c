#include "../capture/carrier.h"
#include "../capture/files.h"
#include "../capture/frame.h"
#include "sources.h"

#define PENDING 1024

struct pending {
	struct pcap_pkthdr header;
	struct link_header link;
	uint32_t len, cut_bytes; /* as Ethernet, and what the capture lacked of it */
	bool is_back, passes;
	uint8_t frame[CARRIER_MAX_FRAME_BYTES + LINK_MAX_HEADER_BYTES];
};

struct replay {
	struct pool_traffic traffic;
	const struct nt_pipeline *pipeline;
	struct capture_files files;
	uint64_t made, written;
	bool is_read;
	uint8_t restored[CARRIER_MAX_FRAME_BYTES + 2 * LINK_MAX_HEADER_BYTES];
	struct pending pending[PENDING];
};

static int make(struct pool_traffic *traffic, struct nt_parcel *parcel, struct nt_key *steering,
		uint64_t *tag)
{
	struct replay *self = (struct replay *)traffic;
	struct pending *one = &self->pending[self->made % PENDING];
	const struct pcap_pkthdr *header = &one->header;
	const uint8_t *frame;

	if (self->is_read || self->made - self->written == PENDING ||
	    (self->is_read = !files_read(&self->files, &one->header, &frame)))
		return 0;
	one->is_back = false;
	one->len =
		link_to_ethernet(self->files.link, frame, header->caplen, &one->link, one->frame);
	one->cut_bytes = NT_MIN(header->len - NT_MIN(header->len, header->caplen), INT32_MAX);
	parcel->time_ns = (uint64_t)header->ts.tv_sec * NT_S + (uint64_t)header->ts.tv_usec;
	parcel->original_bytes = header->len;
	parcel->len = NT_MIN(one->len, NT_MAX_INPUT_BYTES);
	parcel->missing_bytes = one->len - parcel->len + one->cut_bytes;
	memcpy(parcel->data, one->frame, parcel->len);
	traffic_steer(self->pipeline, parcel, steering);
	*tag = self->made++;
	return 1;
}

/* What the stages did not see of a long frame follows what they made of the rest. */
static int take(struct pool_traffic *traffic, const struct nt_parcel *parcel, unsigned verdict,
		uint64_t tag)
{
	struct replay *self = (struct replay *)traffic;
	struct pending *one = &self->pending[tag % PENDING];
	uint32_t seen = NT_MIN(one->len, NT_MAX_INPUT_BYTES);

	one->is_back = true;
	one->passes = verdict == NT_PASS;
	if (!one->passes || !self->files.writer)
		return 0;

	uint32_t rest = NT_MIN(one->len - seen, (uint32_t)CARRIER_MAX_FRAME_BYTES - parcel->len);

	one->cut_bytes += one->len - seen - rest;
	memmove(one->frame + parcel->len, one->frame + seen, rest);
	memcpy(one->frame, parcel->data, parcel->len);
	one->len = parcel->len + rest;
	if (!parcel->missing_bytes)
		one->cut_bytes = 0;
	return 0;
}

static int write_frame(struct replay *self, const struct pending *one)
{
	struct pcap_pkthdr header = one->header;
	bool keeps_link = self->pipeline->keeps_frames;

	header.caplen =
		keeps_link ? link_from_ethernet(&one->link, one->frame, one->len, self->restored)
			   : one->len;
	header.len = header.caplen + one->cut_bytes;
	return files_write(&self->files, header, keeps_link ? self->restored : one->frame);
}

static int step(struct pool_traffic *traffic, uint64_t now_ns)
{
	struct replay *self = (struct replay *)traffic;
	int err = 0;

	for (; !err && self->written < self->made; self->written++) {
		const struct pending *one = &self->pending[self->written % PENDING];

		if (!one->is_back)
			return NT_IDLE;
		if (one->passes && self->files.writer)
			err = write_frame(self, one);
	}
	if (err || !self->is_read || traffic->is_over)
		return err;
	traffic->is_over = true;
	traffic->flaw = self->files.flaw[0] ? self->files.flaw : NULL;
	err = traffic->flaw ? 0 : files_commit(&self->files);
	return err ? err : NT_BUSY;
}

int traffic_replay_open(struct nt_run *run, const struct nt_pipeline *pipeline,
			struct pool_traffic **out)
{
	struct replay *self = nt_run_alloc(run, NT_MEMORY_SPARSE, sizeof(*self));

	if (!self)
		return -ENOMEM;
	self->traffic =
		(struct pool_traffic){make, take, step, .is_paced = true, .has_own_time = true};
	self->pipeline = pipeline;
	*out = &self->traffic;

	int err = files_open(&self->files, run, pipeline->keeps_frames);

	self->traffic.flaw = self->files.flaw[0] ? self->files.flaw : NULL;
	return err;
}

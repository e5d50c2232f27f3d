/* Lets a packet from outside pass only to an address in 10.0.0.0/8 that has sent one lately. */
#include <apps/capture/frame.h>
#include <nictune/pipeline.h>

#define UNASKED 1

/* 0 for the source, and 1 for the destination. False unless it is IPv4. */
static bool read_address(const struct nt_parcel *parcel, unsigned end, struct nt_key *key)
{
	struct frame frame = {parcel->data, parcel->len, parcel->len + parcel->missing_bytes};

	if (frame_read_ip(&frame) || frame.flow.version != 4)
		return false;
	memcpy(key->bytes, frame.flow.addresses[end], 4);
	return true;
}

static void by_source(const struct nt_parcel *parcel, struct nt_key *key)
{
	read_address(parcel, 0, key);
}

static bool inside_source(struct nt_replica *self, struct nt_parcel *parcel, struct nt_key *key)
{
	return read_address(parcel, 0, key) && key->bytes[0] == 10;
}

static unsigned note_start(struct nt_replica *self, struct nt_parcel *parcel,
			   const struct nt_state *source)
{
	if (source->packets == 1)
		*(uint64_t *)source->value = parcel->time_ns;
	return NT_PASS;
}

/* The destination's state may be on any card, and may be from a packet that came later. */
static void ask(struct nt_replica *self, struct nt_parcel *parcel)
{
	struct nt_key key = {0};

	if (!inside_source(self, parcel, &key) && read_address(parcel, 1, &key))
		nt_state_fetch(self, 0, &key, key.bytes);
}

static unsigned judge(struct nt_replica *self, struct nt_parcel *parcel,
		      const struct nt_result *result)
{
	return result->status || *(const uint64_t *)result->data > parcel->time_ns ? UNASKED
										   : NT_PASS;
}

static int define(struct nt_run *run, struct nt_pipeline *out)
{
	*out = (struct nt_pipeline){
		.stages = {{"note", .extract = inside_source, .on_flow = note_start, .key_bytes = 4,
			    .value_bytes = sizeof(uint64_t), .lifespan_ns = 60 * NT_S,
			    .is_shared = true},
			   {"judge", .transform = ask, .on_result = judge}},
		.verdicts = {[UNASKED] = "unasked"},
		.steer = by_source,
		.keeps_frames = true,
	};
	return 0;
}

NT_PIPELINE(define)

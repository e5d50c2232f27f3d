/*
 * What packet apps share. The app has one actor on each of the task's `queues`, which answers every
 * frame (carrier.h). The client sends it the capture `pcap_in` and writes what passes to any
 * `pcap_out`. Without a capture, it sends a load of frames of `size` bytes and checks the answers.
 *
 * A capture that cannot be read does not fail the run. The client notes why as `bad_capture`, and
 * writes nothing.
 */
#ifndef NICTUNE_CAPTURE_H
#define NICTUNE_CAPTURE_H

#include "carrier.h"
#include "frame.h"

#define CAPTURE_MAX_VERDICTS 16
#define CAPTURE_LOAD_ROOM_BYTES (2 * CARRIER_PIECE_BYTES)

/* One thread of the built-in load. */
struct capture_client {
	void *state;
	const void *arg; /* the app's */
	struct nt_run *run;
	unsigned queue;
	uint32_t frame_bytes;
};

struct capture_answer {
	uint32_t ticket;
	unsigned verdict;
	const uint8_t *frame;
	uint32_t len;
};

struct capture_app {
	/* On the soc. Its `arg`, port and queue are filled in. */
	struct nt_actor_def actor;
	const void *arg;
	/* The client counts each under its name, after all `frames`. The first is CARRIER_PASSED.
	 */
	const char *verdicts[CAPTURE_MAX_VERDICTS];
	/* Frames pass unchanged, so the output has the input's link type. Otherwise it is Ethernet.
	 */
	bool keeps_frames;

	size_t client_bytes;
	int (*init)(struct capture_client *self); /* optional */
	/* Returns the length of the frame that it wrote, at most CAPTURE_LOAD_ROOM_BYTES. */
	int (*make)(struct capture_client *self, uint32_t ticket, uint8_t *frame);
	/* False fails the run. Nothing is being timed while it is `thorough`. */
	bool (*check)(struct capture_client *self, const struct capture_answer *answer,
		      bool thorough);
};

/* For a `prepare` function, on every node. `app` is copied, and its `arg` must outlive the run. */
int capture_prepare(struct nt_run *run, const struct capture_app *app);

/* Whether this node makes the built-in load, and the size of its frames. */
bool capture_makes_load(struct nt_run *run);
uint32_t capture_frame_bytes(struct nt_run *run);

/* The queue of the actor that capture_prepare() made. */
static inline unsigned capture_queue(const struct nt_actor *self)
{
	return self->id;
}

/* Reads a file that the harness sent, which must have exactly `len` bytes. */
int capture_read_sent(struct nt_run *run, const char *name, void *data, size_t len);

#endif

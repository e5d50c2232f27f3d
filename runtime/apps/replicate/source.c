/* The host's actor. Without an `input` file, it sends generated text for `window_us`. */
#include <string.h>

#include "replicate.h"

#define BYTES_PER_STEP (256 * NT_KIB)

struct source {
	struct original original;
	struct slots slots;
	uint64_t filled, freed;
	bool ended;
};

static int send_chunk(struct nt_actor *self, struct nt_message *message)
{
	struct source *source = self->state;
	const struct slots *slots = &source->slots;
	uint8_t *slot = slots->region->base + source->filled % slots->count * slots->bytes;
	ssize_t len = original_read(&source->original, self->now_ns, slot, slots->bytes);

	if (len < 0)
		return (int)len;

	struct announcement announcement = {.len = (uint32_t)len};

	nt_work(self->fabric, NT_WORK_HASH, (size_t)len);
	source->filled++;
	source->ended = len == 0;
	if (source->ended)
		announcement.digest = original_digest(&source->original);
	memcpy(message->data, &announcement, sizeof(announcement));
	nt_message_send(self, message);
	return 0;
}

static int fill_slots(struct nt_actor *self)
{
	struct source *source = self->state;
	uint64_t filled = source->filled, bytes = source->original.bytes;

	while (!source->ended && source->filled - source->freed < source->slots.count &&
	       source->original.bytes - bytes < BYTES_PER_STEP) {
		struct nt_message *message =
			nt_message_new(self, RELAY, sizeof(struct announcement));

		if (!message)
			break;

		int err = send_chunk(self, message);

		if (err)
			return err;
	}
	return source->filled > filled;
}

static int on_slot_freed(struct nt_actor *self, const struct nt_message *message)
{
	((struct source *)self->state)->freed++;
	return 0;
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	struct source *source = self->state;
	int err = slots_open(run, &source->slots);

	return err ? err : original_open(&source->original, run, run->seed);
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	nt_run_metric(run, "chunks", (double)(((struct source *)self->state)->filled - 1));
	return 0;
}

const struct nt_actor_def replicate_source = {
	.name = "source",
	.side = NT_HOST,
	.state_bytes = sizeof(struct source),
	.init = init,
	.on_message = on_slot_freed,
	.poll = fill_slots,
	.report = report,
	.vital = true,
	.unhurried = true,
};

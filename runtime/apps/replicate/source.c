/* The host's actor. Without an `input` file, it sends generated text for `window_us`. */
#include <string.h>

#include <nictune/file.h>
#include <nictune/rng.h>

#include "replicate.h"

#define TEXT_BYTES (256 * NT_KIB)
#define BYTES_PER_STEP (256 * NT_KIB)

struct source {
	XXH3_state_t digest;
	struct nt_fabric *fabric;
	struct nt_file *file;
	uint8_t *text;
	uint64_t window_ns, until_ns;
	struct slots slots;
	uint64_t filled, freed, bytes;
	bool ended;
};

static ssize_t generate(struct source *source, uint64_t now_ns, uint8_t *slot)
{
	if (!source->until_ns)
		source->until_ns = now_ns + source->window_ns;
	if (now_ns >= source->until_ns)
		return 0;
	for (size_t done = 0; done < source->slots.bytes;) {
		size_t at = (source->bytes + done) % TEXT_BYTES;
		size_t part = NT_MIN(source->slots.bytes - done, TEXT_BYTES - at);

		memcpy(slot + done, source->text + at, part);
		done += part;
	}
	return source->slots.bytes;
}

static int send_chunk(struct nt_actor *self, struct nt_message *message)
{
	struct source *source = self->state;
	const struct slots *slots = &source->slots;
	uint8_t *slot = slots->region->base + source->filled % slots->count * slots->bytes;
	ssize_t len = source->file ? nt_file_read(self->fabric, source->file, slot, slots->bytes)
				   : generate(source, self->now_ns, slot);

	if (len < 0)
		return (int)len;

	struct announcement announcement = {.len = (uint32_t)len};

	nt_work(self->fabric, NT_WORK_COPY, (size_t)len);
	nt_work(self->fabric, NT_WORK_HASH, (size_t)len);
	XXH3_128bits_update(&source->digest, slot, (size_t)len);
	source->bytes += (size_t)len;
	source->filled++;
	source->ended = len == 0;
	if (source->ended)
		XXH128_canonicalFromHash(&announcement.digest,
					 XXH3_128bits_digest(&source->digest));
	memcpy(message->data, &announcement, sizeof(announcement));
	nt_message_send(self, message);
	return 0;
}

static int fill_slots(struct nt_actor *self)
{
	struct source *source = self->state;
	uint64_t filled = source->filled, bytes = source->bytes;

	while (!source->ended && source->filled - source->freed < source->slots.count &&
	       source->bytes - bytes < BYTES_PER_STEP) {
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

static void close_file(void *arg)
{
	struct source *source = arg;

	nt_file_close(source->fabric, source->file);
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	struct source *source = self->state;
	const char *path = nt_run_text(run, "input");
	int err = slots_open(run, &source->slots);

	source->fabric = run->fabric;
	XXH3_128bits_reset(&source->digest);
	if (!err && path)
		err = nt_file_open(run->fabric, path, &source->file);
	if (err || path)
		return err ? err : nt_run_defer(run, close_file, source);
	source->window_ns = nt_run_number(run, "window_us", 1, UINT64_MAX / NT_S) * NT_US;
	source->text = nt_run_alloc(run, NT_MEMORY_PLAIN, TEXT_BYTES);
	if (!source->text)
		return -ENOMEM;
	nt_fill_text(source->text, TEXT_BYTES, run->seed);
	return 0;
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
};

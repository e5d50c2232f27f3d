#include <string.h>

#include <nictune/rng.h>

#include "original.h"

/* A prime, so that a slot never gets the same bytes twice in a row, and stale ones are found. */
#define TEXT_BYTES 262139

static void close_file(void *arg)
{
	struct original *original = arg;

	nt_file_close(original->fabric, original->file);
}

int original_open(struct original *original, struct nt_run *run, uint64_t seed)
{
	const char *path = nt_run_text(run, "input");

	original->fabric = run->fabric;
	XXH3_128bits_reset(&original->digest);
	if (path) {
		int err = nt_file_open(run->fabric, path, &original->file);

		return err ? err : nt_run_defer(run, close_file, original);
	}
	original->window_ns = nt_run_number(run, "window_us", 1, UINT64_MAX / NT_S) * NT_US;
	original->text = nt_run_alloc(run, NT_MEMORY_PLAIN, TEXT_BYTES);
	if (!original->text)
		return -ENOMEM;
	nt_fill_text(original->text, TEXT_BYTES, seed);
	return 0;
}

static ssize_t generate(struct original *original, uint64_t now_ns, uint8_t *data, size_t len)
{
	if (!original->until_ns)
		original->until_ns = now_ns + original->window_ns;
	if (now_ns >= original->until_ns)
		return 0;
	for (size_t done = 0; done < len;) {
		size_t at = (original->bytes + done) % TEXT_BYTES;
		size_t part = NT_MIN(len - done, TEXT_BYTES - at);

		memcpy(data + done, original->text + at, part);
		done += part;
	}
	return (ssize_t)len;
}

ssize_t original_read(struct original *original, uint64_t now_ns, uint8_t *data, size_t len)
{
	ssize_t got = original->file ? nt_file_read(original->fabric, original->file, data, len)
				     : generate(original, now_ns, data, len);

	if (got < 0)
		return got;
	nt_work(original->fabric, NT_WORK_COPY, (size_t)got);
	XXH3_128bits_update(&original->digest, data, (size_t)got);
	original->bytes += (size_t)got;
	return got;
}

XXH128_canonical_t original_digest(const struct original *original)
{
	XXH128_canonical_t digest;

	XXH128_canonicalFromHash(&digest, XXH3_128bits_digest(&original->digest));
	return digest;
}

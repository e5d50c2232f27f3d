/* The data to replicate: the task's `input` file, or else generated text for its `window_us`. */
#ifndef NICTUNE_REPLICATE_ORIGINAL_H
#define NICTUNE_REPLICATE_ORIGINAL_H

#include <nictune/file.h>
#include <nictune/run.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct original {
	XXH3_state_t digest;
	struct nt_fabric *fabric;
	struct nt_file *file;
	uint8_t *text;
	uint64_t window_ns, until_ns;
	uint64_t bytes; /* read so far */
};

/* `original` is zeroed, and lasts as long as the run. */
int original_open(struct original *original, struct nt_run *run, uint64_t seed);

/* Returns less than `len` only at the end. It reports its copy as work, but not its digest. */
ssize_t original_read(struct original *original, uint64_t now_ns, uint8_t *data, size_t len);

/* Of all that was read. */
XXH128_canonical_t original_digest(const struct original *original);

#endif

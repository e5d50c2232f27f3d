/* The benchmark's data set, which the store preloads and the client checks. */
#include <string.h>

#include "kv.h"

/* The client's frames have room for a key of this length beside the longest value. */
#define MAX_KEY_BYTES 64

uint8_t kv_sample_key_bytes(struct nt_run *run)
{
	return (uint8_t)nt_run_number_or(run, "key_bytes", KV_SAMPLE_KEY_BYTES, MAX_KEY_BYTES,
					 KV_SAMPLE_KEY_BYTES);
}

void kv_sample_key(uint32_t index, char *key, size_t len)
{
	static const char prefix[] = {'k', 'e', 'y', ':'};

	memcpy(key, prefix, sizeof(prefix));
	for (size_t at = len; at-- > sizeof(prefix); index >>= 4)
		key[at] = "0123456789abcdef"[index & 15];
}

void kv_sample_value(uint32_t index, uint32_t version, char *value, uint32_t len)
{
	memset(value, 'a' + (int)((index + version) % 26), len);
	memcpy(value, &version, sizeof(version));
	memcpy(value + sizeof(version), &index, sizeof(index));
}

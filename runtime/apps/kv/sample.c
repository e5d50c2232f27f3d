/* The benchmark's data set, which the store preloads and the client checks. */
#include <string.h>

#include "kv.h"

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

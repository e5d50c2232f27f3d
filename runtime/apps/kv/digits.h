/* Numbers as text on the data path, where snprintf() would cost more than a small request. */
#ifndef NICTUNE_KV_DIGITS_H
#define NICTUNE_KV_DIGITS_H

#include <stdint.h>
#include <string.h>

#define KV_MAX_DIGITS 20

/* Writes at most KV_MAX_DIGITS, and returns how many. */
static inline size_t kv_format_number(char *text, uint64_t number)
{
	char digits[KV_MAX_DIGITS];
	size_t first = sizeof(digits);

	do
		digits[--first] = (char)('0' + number % 10);
	while (number /= 10);
	memcpy(text, digits + first, sizeof(digits) - first);
	return sizeof(digits) - first;
}

#endif

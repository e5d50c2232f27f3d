/* The answers, as text. */
#include "../kv/digits.h"
#include "analytics.h"

#define BYTE_INSTRUCTIONS 8

/* After a space. */
static uint8_t *write_number(uint8_t *to, uint64_t number)
{
	*to = ' ';
	return to + 1 + kv_format_number((char *)to + 1, number);
}

static uint32_t finish(struct nt_fabric *fabric, const uint8_t *start, const uint8_t *end)
{
	nt_work(fabric, NT_WORK_INSTRUCTIONS, (uint64_t)(end - start) * BYTE_INSTRUCTIONS);
	return (uint32_t)(end - start);
}

uint32_t analytics_write_receipt(struct nt_fabric *fabric, uint8_t *to, uint16_t counted,
				 uint16_t dropped)
{
	uint8_t *end = write_number(mempcpy(to, "OK", strlen("OK")), counted);

	if (dropped)
		end = write_number(mempcpy(end, " DROPPED", strlen(" DROPPED")), dropped);
	return finish(fabric, to, end);
}

uint32_t analytics_write_ranking(struct nt_fabric *fabric, uint8_t *to,
				 const struct analytics_tally *tallies, unsigned len)
{
	uint8_t *end = mempcpy(to, "TOP", strlen("TOP"));

	for (const struct analytics_tally *tally = tallies; tally < tallies + len; tally++) {
		*end++ = ' ';
		end = write_number(mempcpy(end, tally->key.bytes, tally->key.len), tally->count);
	}
	return finish(fabric, to, end);
}

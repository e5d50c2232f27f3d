/*
 * The built-in load: two reads and one write (iPipe 5.1). A value is a stamp, and then letters that
 * follow from it and the key, so every answer can be checked.
 */
#include <stdio.h>

#include "txn.h"

#define READS 2
#define STAMP_LETTERS 4
#define MIN_VALUE_BYTES (2 * STAMP_LETTERS)
#define DEFAULT_FRAME_BYTES 128
#define COMMITTED "COMMITTED"
#define MAX_SHOWN_BYTES ((NT_MAX_REQUEST_BYTES - (sizeof(COMMITTED) - 1)) / READS - 1)

struct client {
	uint32_t read_keys[NT_LOAD_MAX_DEPTH][READS];
	uint64_t commits, conflicts, other_aborts, unknowns;
};

static size_t write_request(const struct txn_conf *conf, const uint32_t *keys, bool is_cut,
			    uint8_t *data)
{
	uint8_t *out = data;

	for (unsigned i = 0; i <= READS; i++) {
		out = mempcpy(out, i < READS ? "get " : "put ", 4);
		txn_load_key(conf, keys[i], out);
		out += conf->key_digits;
		if (i < READS && is_cut)
			out += sprintf((char *)out, " %d", (int)MAX_SHOWN_BYTES);
		*out++ = i < READS ? ';' : ' ';
	}
	return (size_t)(out - data);
}

/* Where two values would not fit the answer's frame, the reads ask for their first bytes. */
void txn_load_configure(struct nt_run *run, struct txn_conf *conf)
{
	size_t room = nt_run_number_or(run, "size", 60, NT_MAX_FRAME_BYTES, DEFAULT_FRAME_BYTES) -
		      NT_REQUEST_HEADER_BYTES;
	const uint32_t keys[READS + 1] = {0};
	uint8_t text[128];

	conf->keys = (uint32_t)nt_run_number_or(run, "keys", READS + 1, 100000000, 100000);
	conf->key_digits = (uint32_t)snprintf(NULL, 0, "%u", conf->keys - 1);
	conf->cuts_reads = room > write_request(conf, keys, false, text) + MAX_SHOWN_BYTES;

	size_t used = write_request(conf, keys, conf->cuts_reads, text);

	conf->value_bytes = (uint32_t)(NT_MAX(room, used + MIN_VALUE_BYTES) - used);
}

void txn_load_key(const struct txn_conf *conf, uint32_t number, uint8_t *key)
{
	for (unsigned i = conf->key_digits; i-- > 0; number /= 10)
		key[i] = (uint8_t)('0' + number % 10);
}

void txn_load_value(const struct txn_conf *conf, uint32_t number, uint16_t stamp, uint8_t *value)
{
	uint64_t bits = nt_rng_next(&(struct nt_rng){(uint64_t)number << 16 | stamp}) << 16 | stamp;

	for (unsigned i = 0; i < conf->value_bytes; i++)
		value[i] = (uint8_t)('a' + (bits >> 4 * (i % 16) & 15));
}

static uint32_t request(struct nt_client *self, unsigned slot, uint8_t *data)
{
	const struct txn_conf *conf = self->arg;
	struct client *own = self->state;
	uint32_t keys[READS + 1];

	do {
		for (unsigned i = 0; i <= READS; i++)
			keys[i] = (uint32_t)nt_rng_below(&self->rng, conf->keys);
	} while (keys[0] == keys[1] || keys[0] == keys[2] || keys[1] == keys[2]);
	memcpy(own->read_keys[slot], keys, sizeof(own->read_keys[slot]));

	size_t len = write_request(conf, keys, conf->cuts_reads, data);

	txn_load_value(conf, keys[READS], (uint16_t)nt_rng_next(&self->rng), data + len);
	return (uint32_t)len + conf->value_bytes;
}

static bool is_value_of(const struct txn_conf *conf, uint32_t number, const uint8_t *shown,
			size_t len)
{
	uint8_t value[NT_MAX_REQUEST_BYTES];
	unsigned stamp = 0;

	for (unsigned i = 0; i < STAMP_LETTERS; i++)
		stamp |= ((shown[i] - 'a') & 15U) << 4 * i;
	txn_load_value(conf, number, (uint16_t)stamp, value);
	return memcmp(shown, value, len) == 0;
}

static bool starts_with(const uint8_t *answer, uint32_t len, const char *start)
{
	return len >= strlen(start) && memcmp(answer, start, strlen(start)) == 0;
}

static bool is_right_commit(const struct txn_conf *conf, const uint32_t *keys,
			    const uint8_t *answer, uint32_t len)
{
	size_t shown = NT_MIN(conf->value_bytes, MAX_SHOWN_BYTES);
	bool is_right = starts_with(answer, len, COMMITTED) &&
			len == strlen(COMMITTED) + READS * (1 + shown);

	for (unsigned i = 0; is_right && i < READS; i++)
		is_right = is_value_of(conf, keys[i],
				       answer + strlen(COMMITTED) + i * (1 + shown) + 1, shown);
	return is_right;
}

static int check(struct nt_client *self, unsigned slot, const uint8_t *answer, uint32_t len)
{
	struct client *own = self->state;

	if (is_right_commit(self->arg, own->read_keys[slot], answer, len))
		own->commits++;
	else if (starts_with(answer, len, "ABORTED conflict"))
		own->conflicts++;
	else if (starts_with(answer, len, "ABORTED busy") ||
		 starts_with(answer, len, "ABORTED unavailable"))
		own->other_aborts++;
	else if (starts_with(answer, len, "UNKNOWN"))
		own->unknowns++;
	else
		return nt_fail(self->run->error, -EBADMSG, "a wrong answer came: %.*s",
			       (int)NT_MIN(len, 80), answer);
	return 0;
}

static int report(struct nt_client *self, struct nt_run *run)
{
	const struct client *own = self->state;

	nt_run_metric(run, "commits", (double)own->commits);
	nt_run_metric(run, "aborts", (double)(own->conflicts + own->other_aborts));
	nt_run_metric(run, "conflicts", (double)own->conflicts);
	nt_run_metric(run, "unknowns", (double)own->unknowns);
	return 0;
}

const struct nt_client_def txn_client = {
	.state_bytes = sizeof(struct client),
	.request = request,
	.check = check,
	.report = report,
};

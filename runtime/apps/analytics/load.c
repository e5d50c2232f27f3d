/* The built-in load: made-up words with a Zipf distribution, of which every other is a #tag. */
#include <math.h>

#include "analytics.h"
#include "pattern.h"

#define SYLLABLES 64
#define WORDS (SYLLABLES * SYLLABLES)
#define SKEW 0.99
#define WORD_INSTRUCTIONS 45 /* to draw and write one */

struct word {
	uint8_t bytes[9], len;
	bool is_kept, is_dropped;
	double share_up_to; /* of the draws, with those of all more frequent words */
};

struct load {
	struct word words[WORDS];
	uint16_t guide[WORDS + 1]; /* the word for a draw of index / WORDS */
	const struct word *next;   /* did not fit into the last request */
	struct {
		uint16_t tuples, kept, dropped;
	} requests[NT_LOAD_MAX_DEPTH];
	uint64_t tuples, kept;
};

/* Of two to four syllables, and no two words start with the same two. */
static void spell(struct word *word, unsigned rank)
{
	uint64_t syllables = nt_rng_next(&(struct nt_rng){rank}) * WORDS + rank * 2531 % WORDS;

	if (rank % 2 == 0)
		word->bytes[word->len++] = '#';
	for (unsigned i = 0; i < 2 + rank % 3; i++, syllables /= SYLLABLES) {
		word->bytes[word->len++] = (uint8_t) "bdfghjklmnprstvz"[syllables % 16];
		word->bytes[word->len++] = (uint8_t) "aeio"[syllables / 16 % 4];
	}
}

static void weigh(struct load *load)
{
	double sum = 0;

	for (unsigned rank = 0; rank < WORDS; rank++)
		load->words[rank].share_up_to = sum += pow(rank + 1, -SKEW);
	for (unsigned rank = 0, index = 0; rank < WORDS; rank++) {
		load->words[rank].share_up_to /= sum;
		while (index <= load->words[rank].share_up_to * WORDS)
			load->guide[index++] = (uint16_t)rank;
	}
}

static const struct word *draw(const struct load *load, struct nt_rng *rng)
{
	double unit = nt_rng_unit(rng);
	const struct word *word = &load->words[load->guide[(unsigned)(unit * WORDS)]];

	while (word->share_up_to < unit)
		word++;
	return word;
}

static int init(struct nt_client *self, struct nt_run *run)
{
	const struct analytics_conf *conf = self->arg;
	struct load *load = self->state;
	struct analytics_pattern *pattern;
	int err = analytics_pattern_open(run, conf->pattern, &pattern);

	if (err)
		return err;
	for (unsigned rank = 0; rank < WORDS; rank++) {
		struct word *word = &load->words[rank];

		spell(word, rank);

		int match = analytics_pattern_match(pattern, word->bytes, word->len);

		word->is_kept = match > 0;
		word->is_dropped = match < 0;
	}
	weigh(load);
	load->next = draw(load, &self->rng);
	return 0;
}

static uint32_t request(struct nt_client *self, unsigned slot, uint8_t *data)
{
	struct load *load = self->state;
	uint16_t tuples = 0, kept = 0, dropped = 0;

	memset(data, ' ', self->request_bytes);
	for (uint32_t len = 0; len + load->next->len <= self->request_bytes; tuples++) {
		memcpy(data + len, load->next->bytes, load->next->len);
		len += load->next->len + 1U;
		kept += load->next->is_kept;
		dropped += load->next->is_dropped;
		load->next = draw(load, &self->rng);
	}
	load->requests[slot].tuples = tuples;
	load->requests[slot].kept = kept;
	load->requests[slot].dropped = dropped;
	nt_work(self->run->fabric, NT_WORK_INSTRUCTIONS, (uint64_t)tuples * WORD_INSTRUCTIONS);
	return self->request_bytes;
}

static int check(struct nt_client *self, unsigned slot, const uint8_t *answer, uint32_t len)
{
	struct load *load = self->state;
	uint8_t right[ANALYTICS_MAX_RECEIPT_BYTES];
	uint32_t right_len = analytics_write_receipt(
		self->run->fabric, right, load->requests[slot].kept, load->requests[slot].dropped);

	if (len != right_len || memcmp(answer, right, len) != 0)
		return nt_fail(self->run->error, -EBADMSG,
			       "an answer is \"%.*s\" instead of \"%.*s\"",
			       (int)NT_MIN(len, sizeof(right)), (const char *)answer,
			       (int)right_len, (const char *)right);
	load->tuples += load->requests[slot].tuples;
	load->kept += load->requests[slot].kept;
	return 0;
}

static int report(struct nt_client *self, struct nt_run *run)
{
	const struct load *load = self->state;

	nt_run_metric(run, "tuples", (double)load->tuples);
	nt_run_metric(run, "tuples_kept", (double)load->kept);
	return 0;
}

const struct nt_client_def analytics_load = {
	.state_bytes = sizeof(struct load),
	.init = init,
	.request = request,
	.check = check,
	.report = report,
};

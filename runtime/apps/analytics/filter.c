/*
 * The filter reads a request, and passes on the words that match. It joins a request's repeats into
 * one tuple, or the counter of the most frequent word would hold up all others.
 */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "analytics.h"
#include "pattern.h"

#define MAX_WORDS (NT_MAX_LINE_BYTES / 2)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

#define BYTE_INSTRUCTIONS 5
#define WORD_INSTRUCTIONS 40 /* to find it among the others */
#define TUPLE_INSTRUCTIONS 25

struct text {
	const uint8_t *start, *end;
};

struct word {
	const uint8_t *bytes;
	struct analytics_tuple tuple;
};

/* A worker's own, and nothing in it outlasts a request. */
struct scratch {
	struct analytics_pattern *pattern;
	unsigned word_count;
	uint16_t dropped;
	uint32_t bytes_for[ANALYTICS_MAX_SOURCES];
	struct word words[MAX_WORDS];
	uint16_t seen[NT_MAX_LINE_BYTES + 1]; /* by hash: numbers of words, from 1 */
};

static bool is_blank(uint8_t byte)
{
	return byte <= ' ';
}

/* Of the blank at `at`, or 0. Pasted text also has no-break, typographic and ideographic spaces. */
static size_t blank_len(const uint8_t *at, size_t left)
{
	if (at[0] < 0xc2)
		return is_blank(at[0]);
	if (left >= 2 && at[0] == 0xc2 && at[1] == 0xa0)
		return 2;
	if (left < 3 || at[1] != 0x80)
		return 0;

	bool is_typographic = at[0] == 0xe2 && ((at[2] >= 0x80 && at[2] <= 0x8a) || at[2] == 0xaf);

	return is_typographic || (at[0] == 0xe3 && at[2] == 0x80) ? 3 : 0;
}

static void note_word(const struct analytics_conf *conf, struct scratch *scratch, size_t places,
		      const uint8_t *bytes, size_t len)
{
	uint64_t hash = XXH3_64bits_withSeed(bytes, len, conf->hash_seed);
	size_t place = (hash >> 32) * places >> 32;

	for (; scratch->seen[place]; place = place + 1 < places ? place + 1 : 0) {
		struct word *word = &scratch->words[scratch->seen[place] - 1];

		if (word->tuple.len == len && memcmp(word->bytes, bytes, len) == 0) {
			word->tuple.count++;
			return;
		}
	}

	uint8_t counter = (uint8_t)((hash & UINT32_MAX) * conf->counters >> 32);

	scratch->words[scratch->word_count++] = (struct word){bytes, {1, counter, (uint8_t)len}};
	scratch->seen[place] = (uint16_t)scratch->word_count;
}

static void split(struct nt_actor *self, struct text text)
{
	struct scratch *scratch = self->local;
	size_t len = (size_t)(text.end - text.start), words = 0;
	size_t places = len + 1; /* twice the most words that it can have */

	scratch->word_count = scratch->dropped = 0;
	memset(scratch->seen, 0, places * sizeof(*scratch->seen));
	for (size_t first = 0, end = 0, gap = 0; first < len; first = end += gap) {
		while (end < len && !(gap = blank_len(text.start + end, len - end)))
			end++;
		words += end > first;
		if (end - first > ANALYTICS_MAX_KEY_BYTES)
			scratch->dropped++;
		else if (end > first)
			note_word(self->arg, scratch, places, text.start + first, end - first);
	}
	nt_work(self->fabric, NT_WORK_COPY, places * sizeof(*scratch->seen));
	nt_work(self->fabric, NT_WORK_HASH, len);
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS,
		len * BYTE_INSTRUCTIONS + words * WORD_INSTRUCTIONS);
}

static void keep_matches(struct scratch *scratch)
{
	unsigned kept = 0;

	memset(scratch->bytes_for, 0, sizeof(scratch->bytes_for));
	for (unsigned i = 0; i < scratch->word_count; i++) {
		const struct word word = scratch->words[i];
		int match = analytics_pattern_match(scratch->pattern, word.bytes, word.tuple.len);

		if (match < 0)
			scratch->dropped += word.tuple.count;
		if (match <= 0)
			continue;
		scratch->bytes_for[word.tuple.counter] += sizeof(word.tuple) + word.tuple.len;
		scratch->words[kept++] = word;
	}
	scratch->word_count = kept;
}

static int send_tuples(struct nt_actor *self, const struct nt_message *request)
{
	const struct analytics_conf *conf = self->arg;
	const struct scratch *scratch = self->local;
	uint32_t offsets[ANALYTICS_MAX_SOURCES], len = 0;
	unsigned first = 0;

	for (unsigned counter = 0; counter < conf->counters; counter++) {
		offsets[counter] = len;
		len += scratch->bytes_for[counter];
		first += !len;
	}

	struct nt_message *message = nt_message_new(self, ANALYTICS_FIRST_COUNTER + first,
						    sizeof(struct analytics_batch) + len);

	if (!message)
		return -EAGAIN;

	struct analytics_batch *batch = (struct analytics_batch *)message->data;

	*batch = (struct analytics_batch){request->from, 0, scratch->dropped};
	for (unsigned i = 0; i < scratch->word_count; i++) {
		const struct word *word = &scratch->words[i];
		uint32_t *offset = &offsets[word->tuple.counter];

		memcpy(mempcpy(batch->tuples + *offset, &word->tuple, sizeof(word->tuple)),
		       word->bytes, word->tuple.len);
		*offset += sizeof(word->tuple) + word->tuple.len;
	}
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS,
		(uint64_t)scratch->word_count * TUPLE_INSTRUCTIONS);
	message->type = ANALYTICS_TUPLES;
	message->tag = request->tag;
	nt_message_send(self, message);
	return 0;
}

static bool starts_with(struct text text, const char *start)
{
	return (size_t)(text.end - text.start) >= strlen(start) &&
	       memcmp(text.start, start, strlen(start)) == 0;
}

static bool equals(struct text text, const char *other)
{
	return text.start + strlen(other) == text.end && starts_with(text, other);
}

static int ask(struct nt_actor *self, const struct nt_message *request, struct text text)
{
	static const char refusal[] = "ERROR ask ? or ?cached; put a space before words that "
				      "start with ?";

	while (is_blank(text.end[-1]))
		text.end--;
	if (!equals(text, "?") && !equals(text, "?cached"))
		return nt_reply(self, request, refusal, sizeof(refusal) - 1);

	struct nt_message *question =
		nt_message_new(self, equals(text, "?") ? ANALYTICS_FIRST_COUNTER : ANALYTICS_RANKER,
			       sizeof(struct analytics_digest));

	if (!question)
		return -EAGAIN;
	((struct analytics_digest *)question->data)->gate = request->from;
	question->type = ANALYTICS_QUESTION;
	question->tag = request->tag;
	nt_message_send(self, question);
	return 0;
}

static int on_request(struct nt_actor *self, const struct nt_message *request)
{
	static const char refusal[] = "ERROR the line has a zero byte; send UTF-8, not UTF-16";
	struct scratch *scratch = self->local;
	struct text text = {request->data, request->data + request->len};
	uint8_t receipt[ANALYTICS_MAX_RECEIPT_BYTES];

	if (request->len > NT_MAX_LINE_BYTES)
		return -EMSGSIZE; /* no gate passes such a one */
	if (memchr(request->data, 0, request->len))
		return nt_reply(self, request, refusal, sizeof(refusal) - 1);
	if (starts_with(text, BYTE_ORDER_MARK))
		text.start += strlen(BYTE_ORDER_MARK);
	if (starts_with(text, "?"))
		return ask(self, request, text);
	split(self, text);
	keep_matches(scratch);
	if (scratch->word_count)
		return send_tuples(self, request);
	return nt_reply(self, request, receipt,
			analytics_write_receipt(self->fabric, receipt, 0, scratch->dropped));
}

static int attach(struct nt_actor *self, struct nt_run *run)
{
	const struct analytics_conf *conf = self->arg;
	struct scratch *scratch = nt_run_alloc(run, NT_MEMORY_SPARSE, sizeof(*scratch));

	self->local = scratch;
	return scratch ? analytics_pattern_open(run, conf->pattern, &scratch->pattern) : -ENOMEM;
}

struct nt_actor_def analytics_filter(const struct analytics_conf *conf)
{
	return (struct nt_actor_def){
		.name = "filter",
		.side = NT_SOC,
		.arg = conf,
		.attach = attach,
		.on_message = on_request,
		.movable = true,
		.concurrent = true,
		.vital = true,
	};
}

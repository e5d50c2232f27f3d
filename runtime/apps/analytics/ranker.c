/* The ranker sorts what the counters tell it, and answers questions. */
#include "analytics.h"

struct ranker {
	struct analytics_ranking ranking;
	uint64_t serials[ANALYTICS_MAX_SOURCES];
	uint64_t sorts;
};

static int take_summaries(struct nt_actor *self, const struct nt_message *message)
{
	struct ranker *ranker = self->state;
	bool has_news = false;

	for (uint32_t offset = sizeof(struct analytics_digest); offset < message->len;) {
		const struct analytics_summary *summary = (const void *)(message->data + offset);

		offset += analytics_summary_bytes(summary->len);
		if (offset > message->len || summary->counter >= ranker->ranking.sources)
			return -EPROTO;
		if (summary->serial <= ranker->serials[summary->counter])
			continue;
		if (analytics_ranking_replace(self, &ranker->ranking, summary->counter,
					      summary->tallies, summary->len))
			return -EPROTO;
		ranker->serials[summary->counter] = summary->serial;
		has_news = true;
	}
	if (has_news)
		analytics_ranking_sort(self, &ranker->ranking);
	ranker->sorts += has_news;
	return 0;
}

static uint32_t write_ranking(struct nt_actor *self, uint8_t *to)
{
	const struct analytics_ranking *ranking = &((struct ranker *)self->state)->ranking;

	return analytics_write_ranking(self->fabric, to, analytics_ranking_read(self, ranking),
				       ranking->len);
}

static int answer(struct nt_actor *self, const struct nt_message *question)
{
	static const char refusal[] = "ERROR the ranking does not fit into a datagram";
	const struct analytics_conf *conf = self->arg;
	const struct analytics_digest *digest = (const void *)question->data;
	uint8_t text[ANALYTICS_MAX_RANKING_BYTES];
	uint32_t len = write_ranking(self, text);
	struct nt_message request = *question;

	request.from = (uint16_t)digest->gate;
	return len <= conf->max_answer_bytes
		       ? nt_reply(self, &request, text, len)
		       : nt_reply(self, &request, refusal, sizeof(refusal) - 1);
}

/* In a retry the summaries are no news, and change nothing. */
static int on_digest(struct nt_actor *self, const struct nt_message *message)
{
	int err = take_summaries(self, message);

	return err || message->type != ANALYTICS_QUESTION ? err : answer(self, message);
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	const struct analytics_conf *conf = self->arg;
	struct ranker *ranker = self->state;

	return analytics_ranking_open(self, &ranker->ranking, conf->counters, conf->top);
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	uint8_t text[ANALYTICS_MAX_RANKING_BYTES];

	text[write_ranking(self, text)] = 0;
	nt_run_note(run, "ranking", (const char *)text);
	nt_run_metric(run, "sorts", (double)((struct ranker *)self->state)->sorts);
	return 0;
}

struct nt_actor_def analytics_ranker(const struct analytics_conf *conf)
{
	return (struct nt_actor_def){
		.name = "ranker",
		.side = NT_SOC,
		.state_bytes = sizeof(struct ranker),
		.object_bytes = analytics_ranking_bytes(conf->counters, conf->top),
		.arg = conf,
		.init = init,
		.on_message = on_digest,
		.report = report,
		.movable = true,
		.vital = true,
	};
}

/* A counter keeps the window of its share of the keys, and tells the ranker of the first ones. */
#include "analytics.h"
#include "window.h"

#define TUPLE_INSTRUCTIONS 30 /* to pass over it, and to make its key */
#define TRIES_PER_PERIOD 8    /* to emit to a ranker that is behind */

struct counter {
	struct analytics_window window;
	uint64_t serial, counted, dropped;
	bool has_news; /* since its last emission */
};

static unsigned number_of(const struct nt_actor *self)
{
	return self->id - ANALYTICS_FIRST_COUNTER;
}

static const struct analytics_tuple *after(const struct analytics_tuple *tuple)
{
	return (const struct analytics_tuple *)((const uint8_t *)(tuple + 1) + tuple->len);
}

static void count(struct nt_actor *self, const struct analytics_tuple *tuple,
		  struct analytics_batch *batch)
{
	struct counter *counter = self->state;
	struct analytics_key key = analytics_key_of(tuple + 1, tuple->len);

	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, TUPLE_INSTRUCTIONS);
	if (analytics_window_add(self, &counter->window, &key, tuple->count)) {
		counter->dropped += tuple->count;
		batch->dropped += tuple->count;
	} else {
		counter->counted += tuple->count;
		batch->counted += tuple->count;
		counter->has_news = true;
	}
}

static int on_tuples(struct nt_actor *self, const struct nt_message *message)
{
	struct analytics_batch batch = *(const struct analytics_batch *)message->data;
	const struct analytics_tuple *own = (const void *)(message->data + sizeof(batch));
	const struct analytics_tuple *end = (const void *)(message->data + message->len);
	const struct analytics_tuple *rest = own;

	while (rest < end && rest->counter == number_of(self))
		rest = after(rest);

	uint32_t rest_len = (uint32_t)((const uint8_t *)end - (const uint8_t *)rest);
	struct nt_message *next =
		rest_len ? nt_message_new(self, ANALYTICS_FIRST_COUNTER + rest->counter,
					  sizeof(batch) + rest_len)
			 : nt_message_new(self, batch.gate, ANALYTICS_MAX_RECEIPT_BYTES);

	if (!next)
		return -EAGAIN;
	for (; own < rest; own = after(own))
		count(self, own, &batch);
	if (rest_len)
		memcpy(mempcpy(next->data, &batch, sizeof(batch)), rest, rest_len);
	else
		next->len = analytics_write_receipt(self->fabric, next->data, batch.counted,
						    batch.dropped);
	next->type = ANALYTICS_TUPLES;
	next->tag = message->tag;
	nt_message_send(self, next);
	return 0;
}

/* Sends on the digest of `len` bytes, with this counter's summary added. */
static int summarize(struct nt_actor *self, unsigned to, uint8_t type, uint64_t tag,
		     const void *digest, uint32_t len)
{
	const struct analytics_conf *conf = self->arg;
	struct counter *counter = self->state;
	struct nt_message *next =
		nt_message_new(self, to, len + analytics_summary_bytes(conf->top));

	if (!next)
		return -EAGAIN;

	struct analytics_summary *summary = mempcpy(next->data, digest, len);

	summary->serial = ++counter->serial;
	summary->counter = number_of(self);
	summary->len = analytics_window_top(self, &counter->window, summary->tallies, conf->top);
	next->len = len + analytics_summary_bytes(summary->len);
	next->type = type;
	next->tag = tag;
	nt_message_send(self, next);
	return 0;
}

static int on_message(struct nt_actor *self, const struct nt_message *message)
{
	const struct analytics_conf *conf = self->arg;
	struct counter *counter = self->state;

	counter->has_news |= analytics_window_slide(self, &counter->window);
	if (message->type == ANALYTICS_TUPLES)
		return on_tuples(self, message);
	return summarize(self,
			 number_of(self) + 1 < conf->counters ? self->id + 1 : ANALYTICS_RANKER,
			 ANALYTICS_QUESTION, message->tag, message->data, message->len);
}

/* On the clock's multiples, as the panes are, so that one pass over the keys follows the other. */
static void set_timer(struct nt_actor *self)
{
	const struct analytics_conf *conf = self->arg;
	bool was_refused = ((const struct counter *)self->state)->has_news;

	nt_actor_set_timer(self, was_refused ? conf->emit_ns / TRIES_PER_PERIOD
					     : conf->emit_ns - self->now_ns % conf->emit_ns);
}

static int emit(struct nt_actor *self)
{
	struct counter *counter = self->state;
	const struct analytics_digest empty = {0};

	counter->has_news |= analytics_window_slide(self, &counter->window);
	if (counter->has_news &&
	    !summarize(self, ANALYTICS_RANKER, ANALYTICS_EMISSION, 0, &empty, sizeof(empty)))
		counter->has_news = false;
	set_timer(self);
	return 0;
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	const struct analytics_conf *conf = self->arg;
	struct counter *counter = self->state;

	set_timer(self);
	return analytics_window_open(self, &counter->window, conf->counter_keys, conf->window_ns,
				     ~conf->hash_seed);
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	const struct counter *counter = self->state;

	nt_run_metric(run, "tuples_counted", (double)counter->counted);
	nt_run_metric(run, "tuples_dropped", (double)counter->dropped);
	nt_run_metric(run, "keys", counter->window.keys);
	nt_run_metric(run, "counters", 1);
	return 0;
}

struct nt_actor_def analytics_counter(const struct analytics_conf *conf)
{
	return (struct nt_actor_def){
		.name = "counter",
		.side = NT_SOC,
		.state_bytes = sizeof(struct counter),
		.object_bytes = analytics_window_bytes(conf->counter_keys),
		.arg = conf,
		.init = init,
		.on_message = on_message,
		.on_timer = emit,
		.report = report,
		.movable = true,
		.vital = true,
	};
}

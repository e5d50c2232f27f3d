/* The built-in load: a thread for each queue. */
#include "line.h"

struct thread {
	struct capture_client self;
	/* A frame is made once, even if the port is behind, since the app may count on that. */
	uint8_t frame[CAPTURE_LOAD_ROOM_BYTES];
	uint32_t made_bytes;
	struct line line;
};

static int issue(void *context, const uint32_t *tickets, unsigned count)
{
	struct thread *thread = context;
	unsigned taken = 0;

	for (; taken < count; taken++) {
		int len = thread->made_bytes ? (int)thread->made_bytes
					     : thread->line.app->make(&thread->self, tickets[taken],
								      thread->frame);

		if (len < 0)
			return len;
		thread->made_bytes = (uint32_t)len;
		if (!line_put(&thread->line, tickets[taken], thread->frame, thread->made_bytes,
			      thread->made_bytes))
			break;
		thread->made_bytes = 0;
	}
	line_flush(&thread->line);
	return (int)taken;
}

static int check(void *context, const uint32_t *tickets, unsigned count, bool thorough)
{
	struct thread *thread = context;
	const struct capture_app *app = thread->line.app;
	struct capture_answer answer;

	while (line_take(&thread->line, &answer))
		if (!app->check(&thread->self, &answer, thorough))
			return nt_fail(thread->self.run->error, -EBADMSG,
				       "an answer is wrong: it is `%s`, with %u bytes",
				       app->verdicts[answer.verdict], answer.len);
	return 0;
}

static int reap(void *context, uint32_t *tickets, unsigned max)
{
	struct line *line = &((struct thread *)context)->line;
	int count = 0;

	line_receive(line, max);
	line_flush(line);
	for (unsigned i = 0; i < line->piece_count; i++)
		if (line->pieces[i].is_last)
			tickets[count++] = line->pieces[i].ticket;
	/* Without an answer no check follows, but a first piece must be kept. */
	return count ? count : check(context, tickets, 0, false);
}

static int add_thread(struct nt_run *run, const struct capture_app *app, unsigned queue,
		      unsigned queues)
{
	struct thread *thread = nt_run_alloc(run, NT_MEMORY_SPARSE, sizeof(*thread));
	void *state = nt_run_alloc(run, NT_MEMORY_PLAIN, app->client_bytes);
	struct nt_load_conf conf = nt_run_load_conf(run);

	if (!thread || !state)
		return -ENOMEM;
	thread->self =
		(struct capture_client){state, app->arg, run, queue, capture_frame_bytes(run)};

	int err = line_open(&thread->line, run, app, queue, queues);

	if (!err && app->init)
		err = app->init(&thread->self);
	if (err)
		return err;
	conf.lossy = conf.in_order = thread->line.port->lossy;
	conf.rate_per_s = NT_ROUND_UP(conf.rate_per_s, queues) / queues;
	return nt_run_load(run, &conf, &(struct nt_load_target){thread, issue, reap, check},
			   (struct nt_load_units){.bytes = thread->self.frame_bytes});
}

int load_prepare(struct nt_run *run, const struct capture_app *app, unsigned queues)
{
	int err = 0;

	for (unsigned queue = 0; !err && queue < queues; queue++)
		err = add_thread(run, app, queue, queues);
	return err;
}

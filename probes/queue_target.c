#include <string.h>

#include "probes.h"

int queue_target_open(struct queue_target *self, struct nt_run *run, struct nt_queue_conf conf)
{
	const char *engine = nt_run_text(run, "engine");

	if (!engine || (strcmp(engine, "device") != 0 && strcmp(engine, "core") != 0))
		return nt_fail(run->error, -EINVAL, "the task's engine must be device or core");
	conf.site = strcmp(engine, "device") == 0 ? NT_ON_DEVICE : NT_ON_CORE;
	self->run = run;

	int err = nt_run_queue(run, &conf, &self->queue);

	if (!err)
		nt_run_note(run, "driver", self->queue->driver);
	return err;
}

int queue_target_issue(void *context, const uint32_t *tickets, unsigned count)
{
	struct queue_target *self = context;
	unsigned taken = 0;

	for (; taken < count; taken++) {
		unsigned slot = nt_ticket_slot(tickets[taken]);
		int err = nt_queue_enqueue(self->queue, &self->ops[slot]);

		if (err == -EAGAIN)
			break;
		if (err)
			return nt_fail(self->run->error, err, "%s refused an operation",
				       self->queue->driver);
		self->tickets[slot] = tickets[taken];
	}
	self->queue->submit(self->queue);
	return (int)taken;
}

int queue_target_reap(void *context, uint32_t *tickets, unsigned max)
{
	struct queue_target *self = context;
	struct nt_op *done[NT_LOAD_MAX_BATCH];
	unsigned count = self->queue->poll(self->queue, done, max);

	for (unsigned i = 0; i < count; i++) {
		if (done[i]->status)
			return nt_fail(self->run->error, -EIO, "%s failed a %s: %s",
				       self->queue->driver, nt_opcode_name(done[i]->code),
				       strerror(-done[i]->status));
		tickets[i] = self->tickets[done[i] - self->ops];
	}
	return (int)count;
}

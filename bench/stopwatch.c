#include "bench.h"

#define COUNTS_PER_LOOK 256

static int report(struct nt_run *run, void *arg)
{
	const struct stopwatch *self = arg;

	nt_run_metric(run, "mops",
		      1e3 * (double)(self->count_at_look - self->count_at_opening) /
			      (double)NT_MAX(self->closed_ns - self->opened_ns, 1));
	return 0;
}

int stopwatch_open(struct stopwatch *self, struct nt_run *run)
{
	self->fabric = run->fabric;
	self->window_ns = nt_run_number(run, "window_us", 1, 600000000) * NT_US;
	return nt_run_on_finish(run, report, self);
}

int stopwatch_add(struct stopwatch *self, uint64_t count)
{
	self->count += count;
	if (self->count - self->count_at_look < COUNTS_PER_LOOK)
		return count > 0;
	self->closed_ns = nt_now_ns(self->fabric);
	self->count_at_look = self->count;
	if (!self->began_ns)
		self->began_ns = self->closed_ns;
	if (!self->opened_ns && self->closed_ns - self->began_ns >= self->window_ns / 4) {
		self->opened_ns = self->closed_ns;
		self->count_at_opening = self->count;
	}
	return self->opened_ns && self->closed_ns - self->opened_ns >= self->window_ns ? NT_DONE
										       : NT_BUSY;
}

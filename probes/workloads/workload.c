/*
 * One core's time for a request of 1 KB to the kernel that the task's `op` names. The requests
 * are already in memory, so nothing is forwarded.
 */
#include <string.h>

#include "../probes.h"
#include "kernel.h"

#define PAYLOADS 64
#define TIMED_TOGETHER 32
#define CHECKED_ANSWERS 64
#define REQUEST_INSTRUCTIONS 45 /* to make one, call the kernel and keep its answer */

static const struct kernel *const kernels[] = {
	&sketch_kernel,	    &cache_kernel,	 &ranker_kernel,	&rate_limiter_kernel,
	&firewall_kernel,   &router_kernel,	 &load_balancer_kernel, &packet_scheduler_kernel,
	&classifier_kernel, &replication_kernel,
};

struct workload {
	struct nt_run *run;
	const struct kernel *kernel;
	void *state;
	uint64_t served, answers[CHECKED_ANSWERS];
	uint32_t ticket;
	bool finished;
	_Alignas(uint64_t) uint32_t payloads[PAYLOADS][PAYLOAD_WORDS];
};

static inline struct request request_at(const struct workload *self, uint64_t number)
{
	uint64_t random = scramble(self->run->seed + number);
	uint32_t flow = (uint32_t)(random >> 40) & (self->kernel->flows - 1);

	return (struct request){number, random, flow, tuple_of(flow),
				self->payloads[number % PAYLOADS]};
}

static struct cost serve(struct workload *self, unsigned count)
{
	struct cost cost = {.instructions = (uint64_t)count * REQUEST_INSTRUCTIONS};

	for (unsigned i = 0; i < count; i++, self->served++) {
		const struct request request = request_at(self, self->served);

		self->answers[self->served % CHECKED_ANSWERS] =
			self->kernel->serve(self->state, &request, &cost);
	}
	return cost;
}

static int issue(void *context, const uint32_t *tickets, unsigned count)
{
	struct workload *self = context;
	struct nt_fabric *fabric = self->run->fabric;
	const struct cost cost = serve(self, TIMED_TOGETHER);

	nt_work(fabric, NT_WORK_INSTRUCTIONS, cost.instructions);
	nt_work(fabric, NT_WORK_COPY, cost.copied_bytes);
	nt_work(fabric, NT_WORK_HASH, cost.hashed_bytes);
	nt_touch(fabric, self->kernel->span_bytes, cost.loads);
	self->ticket = tickets[0];
	self->finished = true;
	return 1;
}

static int reap(void *context, uint32_t *tickets, unsigned max)
{
	struct workload *self = context;
	int count = self->finished;

	tickets[0] = self->ticket;
	self->finished = false;
	return count;
}

/* The task's `spoil` alters one answer, to show that the model notices. */
static int check_answers(struct nt_run *run, void *context)
{
	struct workload *self = context;

	self->answers[0] += nt_run_number_or(run, "spoil", 0, UINT32_MAX, 0);
	for (uint64_t number = 0; number < self->served; number++) {
		const struct request request = request_at(self, number);
		bool is_kept = self->served - number <= CHECKED_ANSWERS;

		if (!self->kernel->agrees(self->state, &request,
					  is_kept ? &self->answers[number % CHECKED_ANSWERS]
						  : NULL))
			return nt_fail(run->error, -EBADMSG, "the %s gave a wrong answer",
				       self->kernel->name);
	}
	return 0;
}

static const struct kernel *find_kernel(const char *name)
{
	for (size_t i = 0; name && i < NT_COUNT(kernels); i++)
		if (strcmp(name, kernels[i]->name) == 0)
			return kernels[i];
	return NULL;
}

int probe_workload(struct nt_run *run)
{
	const struct kernel *kernel = find_kernel(nt_run_text(run, "op"));

	if (!kernel)
		return nt_fail(run->error, -EINVAL, "the task's op names no workload");

	struct nt_load_conf conf = nt_run_load_conf(run);
	struct workload *self = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*self));

	if (!self || !(self->state = nt_run_alloc(run, NT_MEMORY_PLAIN, kernel->state_bytes)))
		return -ENOMEM;
	self->run = run;
	self->kernel = kernel;
	nt_run_number(run, "size", REQUEST_BYTES, REQUEST_BYTES);
	nt_fill_pattern(self->payloads, sizeof(self->payloads), run->seed);

	int err = kernel->prepare ? kernel->prepare(self->state, run) : 0;

	if (!err)
		err = nt_run_on_finish(run, check_answers, self);
	if (err)
		return err;
	serve(self, kernel->fillers);
	conf.depth = conf.batch = 1;
	return nt_run_load(run, &conf, &(struct nt_load_target){self, issue, reap, NULL},
			   (struct nt_load_units){.operations = TIMED_TOGETHER});
}

/*
 * The scheduler under requests that only take time (iPipe 5.4). Each says how long, and is short or
 * long. The two kinds have half of the actors each, or, if `mixed`, all go to any.
 */
#include <math.h>
#include <string.h>

#include <nictune/service.h>

#include "probes.h"

#define ACTORS 8
#define PARTS 1000000 /* of `long_ppm` */

struct request {
	uint32_t actor, work_ns;
};

struct mix {
	uint64_t work_ns[2], long_ppm;
	bool is_exponential, is_mixed;
};

static int work(struct nt_actor *self, const struct nt_message *message)
{
	struct nt_message *answer = nt_message_new(self, message->from, 0);
	struct request request = {0};

	if (!answer)
		return -EAGAIN;
	memcpy(&request, message->data, NT_MIN(message->len, sizeof(request)));
	nt_spin_ns(self->fabric, NT_MIN(request.work_ns, 100 * NT_MS));
	answer->tag = message->tag;
	nt_message_send(self, answer);
	return 0;
}

static unsigned route(const void *arg, const uint8_t *request, uint32_t len)
{
	return len ? request[0] % ACTORS : 0;
}

static uint32_t make_request(struct nt_client *self, unsigned slot, uint8_t *data)
{
	const struct mix *mix = self->arg;
	bool is_long = nt_rng_below(&self->rng, PARTS) < mix->long_ppm;
	double factor = mix->is_exponential ? -log(nt_rng_unit(&self->rng)) : 1;
	uint32_t actor = (uint32_t)nt_rng_below(&self->rng, ACTORS);
	const struct request request = {
		mix->is_mixed ? actor : actor / 2 + is_long * ACTORS / 2,
		(uint32_t)(factor * (double)mix->work_ns[is_long]),
	};

	self->kind = is_long;
	memset(data, 0, self->request_bytes);
	memcpy(data, &request, sizeof(request));
	return self->request_bytes;
}

int probe_scheduler(struct nt_run *run)
{
	struct mix *mix = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*mix));
	struct nt_actor_def actors[ACTORS];

	if (!mix)
		return -ENOMEM;
	*mix = (struct mix){
		{nt_run_number(run, "short_ns", 0, NT_MS),
		 nt_run_number(run, "long_ns", 0, 10 * NT_MS)},
		nt_run_number(run, "long_ppm", 0, PARTS),
		nt_run_number(run, "exponential", 0, 1),
		nt_run_number(run, "mixed", 0, 1),
	};
	for (unsigned id = 0; id < ACTORS; id++)
		actors[id] =
			(struct nt_actor_def){id < ACTORS / 2 ? "short" : "long",
					      NT_SOC,
					      .on_message = work,
					      .movable = nt_run_number_or(run, "movable", 0, 1, 0),
					      .concurrent = true,
					      .vital = true};
	return nt_service_prepare(run,
				  &(struct nt_service){actors, ACTORS, route, mix,
						       .client = {.request = make_request,
								  .kinds = {"short", "long"}}});
}

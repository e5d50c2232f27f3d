/* Echo between host and soc, over the channel that the runtime's messages cross. */
#include <string.h>

#include <nictune/rng.h>

#include "probes.h"

#define MAX_MESSAGE_BYTES (16 * NT_KIB)

struct echo {
	struct nt_run *run;
	struct nt_channel *channel;
	struct nt_accel *dma;
	uint32_t size;
	uint8_t message[MAX_MESSAGE_BYTES]; /* a ticket, then the pattern */
};

static int step_channel(struct echo *echo)
{
	int err = echo->dma ? nt_accel_step(echo->dma) : 0;

	return err < 0 ? err : nt_channel_step(echo->channel);
}

static int issue(void *context, const uint32_t *tickets, unsigned count)
{
	struct echo *echo = context;
	unsigned sent = 0;

	for (; sent < count; sent++) {
		memcpy(echo->message, &tickets[sent], sizeof(*tickets));
		if (nt_channel_send(echo->channel, echo->message, echo->size))
			break;
	}
	nt_channel_flush(echo->channel);
	return (int)sent;
}

static int take_answers(struct echo *echo, uint32_t *tickets, unsigned max)
{
	struct nt_fragment answers[NT_LOAD_MAX_BATCH];
	int count = nt_channel_receive_burst(echo->channel, answers, max);

	for (int i = 0; i < count; i++) {
		if (answers[i].len != echo->size ||
		    memcmp(answers[i].data + sizeof(*tickets), echo->message + sizeof(*tickets),
			   echo->size - sizeof(*tickets)) != 0)
			return nt_fail(echo->run->error, -EBADMSG, "an echo came back altered");
		memcpy(&tickets[i], answers[i].data, sizeof(*tickets));
	}
	return count;
}

/* A fragment is gone once consumed, so it is verified here, within the time measured. */
static int reap(void *context, uint32_t *tickets, unsigned max)
{
	struct echo *echo = context;
	unsigned count = 0;
	int taken = step_channel(echo);

	while (taken >= 0 && (taken = take_answers(echo, tickets + count, max - count)) > 0)
		count += (unsigned)taken;
	return taken != -EAGAIN ? taken : (int)count;
}

static int respond(void *context)
{
	struct echo *echo = context;
	struct nt_fragment request;
	unsigned count = 0;
	int err = step_channel(echo);

	while (!err && count < echo->run->tuning.channel_batch &&
	       !(err = nt_channel_peek(echo->channel, &request)) &&
	       !(err = nt_channel_send(echo->channel, request.data, request.len))) {
		nt_channel_consume(echo->channel);
		count++;
	}
	nt_channel_flush(echo->channel);
	return err && err != -EAGAIN ? err : count > 0;
}

static int add_thread(struct nt_run *run, unsigned index)
{
	struct nt_load_conf conf = nt_run_load_conf(run);
	struct echo *echo = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*echo));

	if (!echo)
		return -ENOMEM;
	echo->run = run;
	echo->size = (uint32_t)nt_run_number(run, "size", sizeof(uint32_t), MAX_MESSAGE_BYTES);
	run->tuning.channel_batch = conf.batch;

	int err = nt_run_channel(run, index, &echo->channel, &echo->dma);

	if (err || (int)run->role != probe_role(run, "requester"))
		return err ? err : nt_run_worker(run, respond, echo, false);
	nt_fill_pattern(echo->message, echo->size, run->seed);
	return nt_run_load(run, &conf, &(struct nt_load_target){echo, issue, reap, NULL},
			   (struct nt_load_units){.bytes = echo->size});
}

int probe_channel_echo(struct nt_run *run)
{
	unsigned threads = nt_run_threads(run);
	int err = 0;

	/* The DMA probe measures the engine. Here the soc's own core, or else RDMA, moves the
	 * frames. */
	run->tuning.device_min_bytes[NT_OP_DMA_READ] = NT_NEVER;
	run->tuning.device_min_bytes[NT_OP_DMA_WRITE] = NT_NEVER;
	for (unsigned index = 0; !err && index < threads; index++)
		err = add_thread(run, index);
	return err;
}

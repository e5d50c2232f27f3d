/* Messages from one core to another, by the host-soc channel or by rte_ring. Each is numbered. */
#include <string.h>

#include <rte_ring_elem.h>

#include "bench.h"

#define MESSAGE_BYTES 64
#define MAX_BURST 128
#define RING_BYTES NT_MIB /* as the runtime's */

struct message {
	uint64_t number;
	uint8_t rest[MESSAGE_BYTES - sizeof(uint64_t)];
};

struct end {
	struct nt_channel *channel;
	struct rte_ring *ring;
	struct nt_error *error;
	struct stopwatch stopwatch;
	unsigned burst;
	uint64_t next;
	struct message messages[MAX_BURST] __attribute__((aligned(64)));
};

static void number(struct end *self)
{
	for (unsigned i = 0; i < self->burst; i++)
		self->messages[i].number = self->next + i;
}

static int count_received(struct end *self, unsigned count, uint64_t differences)
{
	self->next += count;
	return differences ? nt_fail(self->error, -EBADMSG, "a message was lost or altered")
			   : stopwatch_add(&self->stopwatch, count);
}

static int enqueue(void *arg)
{
	struct end *self = arg;

	number(self);
	self->next += rte_ring_sp_enqueue_burst_elem(self->ring, self->messages, MESSAGE_BYTES,
						     self->burst, NULL);
	return NT_BUSY;
}

static int dequeue(void *arg)
{
	struct end *self = arg;
	unsigned count = rte_ring_sc_dequeue_burst_elem(self->ring, self->messages, MESSAGE_BYTES,
							self->burst, NULL);
	uint64_t differences = 0;

	for (unsigned i = 0; i < count; i++)
		differences |= self->messages[i].number ^ (self->next + i);
	return count_received(self, count, differences);
}

static int send_messages(void *arg)
{
	struct end *self = arg;

	number(self);
	self->next +=
		nt_channel_send_burst(self->channel, self->messages, MESSAGE_BYTES, self->burst);
	return NT_BUSY;
}

static int receive_messages(void *arg)
{
	struct end *self = arg;
	struct nt_fragment all[MAX_BURST];
	uint64_t differences = 0;
	int count = nt_channel_step(self->channel);

	if (count >= 0)
		count = nt_channel_receive_burst(self->channel, all, self->burst);
	if (count < 0)
		return count == -EAGAIN ? NT_IDLE : count;
	for (int i = 0; i < count; i++)
		differences |= ((const struct message *)all[i].data)->number ^ (self->next + i);
	return count_received(self, (unsigned)count, differences);
}

static int start(struct nt_run *run, struct end *ends, nt_step_fn send, nt_step_fn receive)
{
	ends[0].burst = ends[1].burst = (unsigned)run->tuning.channel_batch;
	ends[1].error = run->error;

	int err = stopwatch_open(&ends[1].stopwatch, run);

	if (!err)
		err = nt_run_worker(run, send, &ends[0], false);
	return err ? err : nt_run_worker(run, receive, &ends[1], true);
}

int bench_ring(struct nt_run *run)
{
	unsigned entries = (unsigned)nt_run_number(run, "entries", 256, 65536);
	ssize_t bytes = rte_ring_get_memsize_elem(MESSAGE_BYTES, entries);
	struct end *ends = nt_run_alloc(run, NT_MEMORY_PLAIN, 2 * sizeof(*ends));

	if (!ends || bytes < 0 ||
	    !(ends[0].ring = ends[1].ring = nt_run_alloc(run, NT_MEMORY_DEVICE, (size_t)bytes)))
		return -ENOMEM;

	int err = rte_ring_init(ends->ring, "bench", entries, RING_F_SP_ENQ | RING_F_SC_DEQ);

	return err ? err : start(run, ends, enqueue, dequeue);
}

static void release(void *channel)
{
	nt_channel_close(channel);
}

/* The host writes in place. The soc's core fetches each frame, as where there is no DMA engine. */
int bench_channel(struct nt_run *run)
{
	struct end *ends = nt_run_alloc(run, NT_MEMORY_PLAIN, 2 * sizeof(*ends));
	struct nt_region *region = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*region));
	struct nt_channel_conf conf = {RING_BYTES, run->nonce, &run->tuning, region, NULL};

	if (!ends || !region)
		return -ENOMEM;
	region->len = nt_channel_region_bytes(RING_BYTES);
	region->base = nt_run_alloc(run, NT_MEMORY_DEVICE, region->len);

	int err = region->base ? 0 : -ENOMEM;

	for (unsigned side = 0; !err && side < 2; side++) {
		if (side)
			err = nt_run_accel(run, &(struct nt_queue_conf){.code = NT_OP_DMA_READ},
					   &conf.dma);
		if (!err)
			err = nt_channel_open(run->fabric, &conf, &ends[side].channel);
		if (!err)
			err = nt_run_defer(run, release, ends[side].channel);
	}
	return err ? err : start(run, ends, send_messages, receive_messages);
}

/*
 * The peer of kv on actors: the same front and store, called by a plain loop. This file stands in
 * for the four calls that they make of the runtime, so there is no scheduler, mailbox or statistic.
 */
#include "../runtime/apps/kv/kv.h"
#include "bench.h"

#define MESSAGES 256
#define MESSAGE_BYTES 512

struct batch {
	unsigned count;
	uint8_t messages[MESSAGES][MESSAGE_BYTES] __attribute__((aligned(64)));
};

struct loop {
	struct nt_actor actors[2];
	struct batch batches[2]; /* for each */
	struct nt_port *port;
	struct nt_packet out[NT_MAX_BURST];
	unsigned out_count, burst;
};

struct nt_message *nt_message_new(struct nt_actor *self, unsigned to, uint32_t len)
{
	struct batch *batch = &((struct loop *)self->local)->batches[to];

	if (batch->count == MESSAGES || sizeof(struct nt_message) + len > MESSAGE_BYTES)
		return NULL;

	struct nt_message *message = (struct nt_message *)batch->messages[batch->count];

	*message = (struct nt_message){(uint16_t)to, (uint16_t)self->id, .len = len};
	return message;
}

void nt_message_send(struct nt_actor *self, struct nt_message *message)
{
	((struct loop *)self->local)->batches[message->to].count++;
}

const struct nt_port *nt_actor_port(const struct nt_actor *self)
{
	return ((const struct loop *)self->local)->port;
}

uint8_t *nt_actor_frame(struct nt_actor *self, uint32_t len)
{
	struct loop *loop = self->local;

	if (loop->out_count == NT_MAX_BURST ||
	    loop->port->alloc(loop->port, &loop->out[loop->out_count], 1, len))
		return NULL;
	return loop->out[loop->out_count++].data;
}

static int deliver(struct loop *loop, enum kv_actor to, const struct nt_actor_def *def)
{
	struct batch *batch = &loop->batches[to];
	int err = 0;

	for (unsigned i = 0; !err && i < batch->count; i++)
		err = def->on_message(&loop->actors[to], (struct nt_message *)batch->messages[i]);
	batch->count = 0;
	return err;
}

static int step(void *arg)
{
	struct loop *loop = arg;
	struct nt_actor *front = &loop->actors[KV_FRONT];
	struct nt_packet packets[NT_MAX_BURST];
	unsigned count = loop->port->receive(loop->port, packets, loop->burst);

	front->now_ns = loop->actors[KV_STORE].now_ns = nt_now_ns(front->fabric);
	for (unsigned i = 0; i < count; i++)
		kv_front_actor.on_packet(front, &packets[i]);
	loop->port->free(loop->port, packets, count);

	int progress = kv_front_actor.poll(front), err = deliver(loop, KV_STORE, &kv_store_actor);

	if (!err)
		err = deliver(loop, KV_FRONT, &kv_front_actor);
	send_all(loop->port, loop->out, loop->out_count);
	loop->out_count = 0;
	return err ? err : progress || count;
}

static int open_part(struct loop *loop, struct nt_run *run, enum kv_actor id,
		     const struct nt_actor_def *def)
{
	loop->actors[id] = (struct nt_actor){nt_run_alloc(run, NT_MEMORY_SPARSE, def->state_bytes),
					     loop, .fabric = run->fabric, .id = id};
	return loop->actors[id].state ? def->init(&loop->actors[id], run) : -ENOMEM;
}

static int prepare(struct nt_run *run)
{
	struct loop *loop = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*loop));
	int err = loop ? open_part(loop, run, KV_FRONT, &kv_front_actor) : -ENOMEM;

	if (!err)
		err = open_part(loop, run, KV_STORE, &kv_store_actor);
	if (!err)
		err = nt_run_port(run, NT_CLIENT, 0, 1, &loop->port);
	if (err)
		return err;
	loop->burst = (unsigned)run->tuning.port_burst;
	return nt_run_worker(run, step, loop, false);
}

int main(int argc, char **argv)
{
	return nt_node_main(argc, argv, prepare);
}

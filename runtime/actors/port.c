/* An actor's own queue of a packet port. */
#include <string.h>

#include "side.h"

#define TX_BACKLOG 256

struct actor_port {
	struct nt_port *port;
	unsigned burst;
	struct nt_packet rx[NT_MAX_BURST], tx[TX_BACKLOG];
	bool is_forwarded[NT_MAX_BURST];
	unsigned rx_first, rx_end, tx_count;
	uint64_t rx_packets, rx_bursts;
};

/* Frees those before `end` that are still the runtime's. */
static void retire(struct actor_port *own, unsigned end)
{
	struct nt_packet *spent = own->rx + own->rx_first;
	unsigned count = 0;

	for (; own->rx_first < end; own->rx_first++)
		if (!own->is_forwarded[own->rx_first])
			spent[count++] = own->rx[own->rx_first];
	own->port->free(own->port, spent, count);
}

static void release_packets(void *arg)
{
	struct actor_port *own = arg;

	retire(own, own->rx_end);
	own->port->free(own->port, own->tx, own->tx_count);
}

static int report(struct nt_run *run, void *arg)
{
	const struct actor_port *own = arg;

	nt_run_metric(run, "rx_packets", (double)own->rx_packets);
	nt_run_metric(run, "rx_bursts", (double)own->rx_bursts);
	return 0;
}

int nt_actor_port_open(struct nt_run *run, struct actor *actor)
{
	const struct nt_actor_def *def = actor->def;
	struct actor_port *own = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*own));
	enum nt_role peer = def->peer == NT_SOC ? nt_run_front(run) : def->peer;
	int err = own ? nt_run_port(run, peer, def->queue, NT_MAX(def->queues, 1), &own->port)
		      : -ENOMEM;

	if (!err)
		err = nt_run_defer(run, release_packets, own);
	if (err)
		return err;
	own->burst = (unsigned)run->tuning.port_burst;
	actor->port = own;
	return nt_run_on_finish(run, report, own);
}

/* Returns how many it dealt with. */
static int call_handler(struct context *context, const struct nt_packet *packets, unsigned count)
{
	const struct nt_actor_def *def = context->actor->def;
	int done = 0, err = 0;

	if (def->on_burst)
		return def->on_burst(&context->self, packets, count);
	while (done < (int)count && !(err = def->on_packet(&context->self, &packets[done])))
		done++;
	return err < 0 && err != -EAGAIN ? err : done;
}

int nt_actor_port_receive(struct context *context)
{
	struct actor_port *own = context->actor->port;

	if (own->rx_first == own->rx_end) {
		own->rx_first = 0;
		own->rx_end = own->port->receive(own->port, own->rx, own->burst);
		if (!own->rx_end)
			return NT_IDLE;
		memset(own->is_forwarded, 0, own->rx_end);
		own->rx_packets += own->rx_end;
		own->rx_bursts++;
	}
	nt_handler_begins(context->actor);

	int done = call_handler(context, own->rx + own->rx_first, own->rx_end - own->rx_first);

	nt_handler_ends();
	if (done <= 0)
		return done;
	retire(own, NT_MIN(own->rx_first + (unsigned)done, own->rx_end));
	return NT_BUSY;
}

int nt_actor_port_transmit(struct actor *actor)
{
	struct actor_port *own = actor->port;
	unsigned sent = 0;

	while (sent < own->tx_count) {
		unsigned count = NT_MIN(own->burst, own->tx_count - sent);
		unsigned taken = own->port->send(own->port, own->tx + sent, count);

		sent += taken;
		if (taken < count)
			break;
	}
	own->tx_count -= sent;
	if (sent && own->tx_count)
		memmove(own->tx, own->tx + sent, own->tx_count * sizeof(*own->tx));
	return sent > 0;
}

/* The next place in the backlog, or NULL. */
static struct nt_packet *make_room(struct actor *actor)
{
	struct actor_port *own = actor->port;

	if (!own)
		return NULL;
	if (own->tx_count >= own->burst)
		nt_actor_port_transmit(actor);
	return own->tx_count < TX_BACKLOG ? &own->tx[own->tx_count] : NULL;
}

uint8_t *nt_actor_frame(struct nt_actor *self, uint32_t len)
{
	struct actor_port *own = context_of(self)->actor->port;
	struct nt_packet *packet = make_room(context_of(self)->actor);

	if (!packet || own->port->alloc(own->port, packet, 1, len))
		return NULL;
	own->tx_count++;
	return packet->data;
}

int nt_actor_forward(struct nt_actor *self, const struct nt_packet *packet)
{
	struct actor_port *own = context_of(self)->actor->port;
	size_t index = own ? ((uintptr_t)packet - (uintptr_t)own->rx) / sizeof(*packet) : 0;

	if (!own || index < own->rx_first || index >= own->rx_end || own->is_forwarded[index])
		return -EINVAL;

	struct nt_packet *place = make_room(context_of(self)->actor);

	if (!place)
		return -EAGAIN;
	*place = *packet;
	own->tx_count++;
	own->is_forwarded[index] = true;
	return 0;
}

const struct nt_port *nt_actor_port(const struct nt_actor *self)
{
	const struct actor_port *own = context_of(self)->actor->port;

	return own ? own->port : NULL;
}

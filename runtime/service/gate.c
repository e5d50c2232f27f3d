/* The gate on one queue of the packet port. */
#include <arpa/inet.h>
#include <string.h>

#include <rte_hash_crc.h>

#include "parts.h"

#define PEERS 4096
#define HEADER_INSTRUCTIONS 60 /* to parse them, or to build them */

/* A tag is the hash of the client's address, and then the request's id. */
struct gate {
	struct nt_endpoint peers[PEERS]; /* by hash. One that is pushed out loses its answer. */
	uint64_t dropped;
	/* An answer for which the port had no room. The gate takes nothing new before it has left.
	 */
	bool is_behind;
	uint64_t unsent_tag;
	uint32_t unsent_len;
	uint8_t unsent[NT_MAX_REQUEST_BYTES];
};

static uint32_t hash_of(const struct nt_endpoint *peer)
{
	return rte_hash_crc(peer, sizeof(*peer), 0);
}

static uint16_t udp_port_of(const struct nt_actor *self)
{
	return htons(((const struct nt_service *)self->arg)->udp_port);
}

/* False: the port is behind. */
static bool send_answer(struct nt_actor *self, uint64_t tag, const void *data, uint32_t len)
{
	struct gate *gate = self->state;
	uint32_t id = (uint32_t)tag, hash = (uint32_t)(tag >> 32);
	const struct nt_endpoint *peer = &gate->peers[hash % PEERS];

	if (hash_of(peer) != hash || len > NT_MAX_REQUEST_BYTES) {
		gate->dropped++;
		return true;
	}

	struct nt_endpoint local = nt_actor_port(self)->local;
	uint8_t *frame = nt_actor_frame(self, NT_REQUEST_HEADER_BYTES + len);

	if (!frame)
		return false;
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, HEADER_INSTRUCTIONS);
	nt_work(self->fabric, NT_WORK_COPY, len);
	local.udp_port = udp_port_of(self);
	frame = mempcpy(nt_udp_build(frame, &local, peer, NT_REQUEST_ID_BYTES + len), &id,
			sizeof(id));
	if (len)
		memcpy(frame, data, len);
	return true;
}

void nt_udp_gate_answer(struct nt_actor *self, uint64_t tag, const void *data, uint32_t len)
{
	struct gate *gate = self->state;

	if (send_answer(self, tag, data, len))
		return;
	gate->is_behind = true;
	gate->unsent_tag = tag;
	gate->unsent_len = len;
	if (len)
		memcpy(gate->unsent, data, len);
}

static bool send_unsent(struct nt_actor *self)
{
	struct gate *gate = self->state;

	if (gate->is_behind)
		gate->is_behind =
			!send_answer(self, gate->unsent_tag, gate->unsent, gate->unsent_len);
	return !gate->is_behind;
}

static int on_request(struct nt_actor *self, const struct nt_packet *packet)
{
	struct gate *gate = self->state;
	struct nt_datagram datagram;
	uint32_t id;

	if (!send_unsent(self))
		return -EAGAIN;
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, HEADER_INSTRUCTIONS);
	if (nt_udp_parse(packet, &datagram) || datagram.len < sizeof(id) ||
	    datagram.to.udp_port != udp_port_of(self) ||
	    datagram.to.ipv4 != nt_actor_port(self)->local.ipv4) {
		gate->dropped++;
		return 0;
	}

	uint32_t hash = hash_of(&datagram.from);

	memcpy(&id, datagram.payload, sizeof(id));
	gate->peers[hash % PEERS] = datagram.from;
	return nt_gate_pass(self, (uint64_t)hash << 32 | id, datagram.payload + sizeof(id),
			    datagram.len - (uint32_t)sizeof(id));
}

static int on_message(struct nt_actor *self, const struct nt_message *message)
{
	return send_unsent(self) ? nt_gate_receive(self, message) : -EAGAIN;
}

static int retry(struct nt_actor *self)
{
	return ((struct gate *)self->state)->is_behind && send_unsent(self);
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	nt_run_metric(run, "dropped", (double)((struct gate *)self->state)->dropped);
	return nt_front_report(self, run);
}

const struct nt_actor_def nt_gate_actor = {
	.name = "gate",
	.side = NT_SOC,
	.state_bytes = sizeof(struct gate),
	.on_packet = on_request,
	.init = nt_front_init,
	.on_message = on_message,
	.poll = retry,
	.report = report,
	.peer = NT_CLIENT,
	.vital = true,
};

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
};

static uint32_t hash_of(const struct nt_endpoint *peer)
{
	return rte_hash_crc(peer, sizeof(*peer), 0);
}

static int on_request(struct nt_actor *self, const struct nt_packet *packet)
{
	struct gate *gate = self->state;
	struct nt_datagram datagram;
	uint32_t id;

	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, HEADER_INSTRUCTIONS);
	if (nt_udp_parse(packet, &datagram) || datagram.len < sizeof(id) ||
	    datagram.to.udp_port != htons(NT_SERVICE_UDP_PORT) ||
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

static int on_answer(struct nt_actor *self, const struct nt_message *answer)
{
	struct gate *gate = self->state;
	uint32_t id = (uint32_t)answer->tag, hash = (uint32_t)(answer->tag >> 32);
	const struct nt_endpoint *peer = &gate->peers[hash % PEERS];

	if (hash_of(peer) != hash || answer->len > NT_MAX_REQUEST_BYTES) {
		gate->dropped++;
		return 0;
	}

	struct nt_endpoint local = nt_actor_port(self)->local;
	uint8_t *frame = nt_actor_frame(self, NT_REQUEST_HEADER_BYTES + answer->len);

	if (!frame)
		return -EAGAIN;
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, HEADER_INSTRUCTIONS);
	nt_work(self->fabric, NT_WORK_COPY, answer->len);
	local.udp_port = htons(NT_SERVICE_UDP_PORT);
	memcpy(mempcpy(nt_udp_build(frame, &local, peer, NT_REQUEST_ID_BYTES + answer->len), &id,
		       sizeof(id)),
	       answer->data, answer->len);
	return 0;
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	nt_run_metric(run, "dropped", (double)((struct gate *)self->state)->dropped);
	return 0;
}

const struct nt_actor_def nt_gate_actor = {
	.name = "gate",
	.side = NT_SOC,
	.state_bytes = sizeof(struct gate),
	.on_packet = on_request,
	.on_message = on_answer,
	.report = report,
	.peer = NT_CLIENT,
	.vital = true,
};

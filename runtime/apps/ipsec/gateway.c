/* The actor. Frames leave in the order in which they came, whether the device or the core ran them.
 */
#include "esp.h"

#define SLOTS 64 /* two batches of the default size */

_Static_assert(SLOTS <= NT_QUEUE_DEPTH, "the accelerator takes every slot's operation");

struct slot {
	struct esp_packet packet;
	uint32_t ticket;
	enum esp_verdict verdict;
	bool awaits_finish;
	unsigned pieces_sent;
};

struct gateway {
	struct association *association;
	struct nt_accel *accel;
	struct slot *slots;
	uint64_t begun, answered; /* frames; the slot after the last collects the next one */
	struct piece_order order;
	uint64_t strays;
};

static int init(struct nt_actor *self, struct nt_run *run)
{
	const struct tunnel *tunnel = self->arg;
	struct gateway *gateway = self->state;

	gateway->association = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(struct association));
	gateway->slots = nt_run_alloc(run, NT_MEMORY_DEVICE, SLOTS * sizeof(struct slot));
	if (!gateway->association || !gateway->slots)
		return -ENOMEM;

	int err = association_open(gateway->association, run, tunnel, capture_queue(self),
				   tunnel->is_inbound);

	if (err)
		return err;

	struct nt_queue_conf conf = association_queue_conf(gateway->association);

	err = nt_actor_accel(self, run, &conf, &gateway->accel);
	explicit_bzero(&conf, sizeof(conf));
	return err;
}

static int begin(struct gateway *gateway, struct slot *slot, const struct piece *last)
{
	uint32_t len = NT_MIN(piece_offset(last) + last->len, ESP_MAX_FRAME_BYTES);

	gateway->begun++;
	slot->ticket = last->ticket;
	slot->pieces_sent = 0;
	slot->verdict = esp_begin(gateway->association, &slot->packet, len, last->wire_bytes);
	slot->awaits_finish = slot->verdict == ESP_PASSED || slot->verdict == ESP_REPLAYED;
	return slot->verdict == ESP_PASSED ? nt_accel_start(gateway->accel, &slot->packet.op) : 0;
}

/* A port's buffers are no device's memory, and have no room for the tunnel's headers. */
static int on_packet(struct nt_actor *self, const struct nt_packet *packet)
{
	struct gateway *gateway = self->state;
	struct slot *slot = &gateway->slots[gateway->begun % SLOTS];
	struct piece piece;

	if (gateway->begun - gateway->answered == SLOTS)
		return -EAGAIN;
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, CARRIER_INSTRUCTIONS);
	if (!piece_read(packet, nt_actor_port(self), &piece) ||
	    !piece_follow(&gateway->order, &piece)) {
		gateway->strays++;
		return 0;
	}

	uint32_t offset = NT_MIN(piece_offset(&piece), ESP_MAX_FRAME_BYTES);
	uint32_t len = NT_MIN(piece.len, ESP_MAX_FRAME_BYTES - offset);

	nt_work(self->fabric, NT_WORK_COPY, len);
	memcpy(esp_input(&slot->packet) + offset, piece.data, len);
	return piece.is_last ? begin(gateway, slot, &piece) : 0;
}

/* 0 or -EAGAIN, after which it goes on with the same piece. */
static int answer(struct nt_actor *self, struct slot *slot)
{
	const struct esp_packet *packet = &slot->packet;
	struct piece piece = {.ticket = slot->ticket, .is_last = true, .verdict = slot->verdict};

	if (slot->verdict != ESP_PASSED)
		return carrier_answer(self, &piece);
	piece.wire_bytes = packet->len;
	for (; slot->pieces_sent < carrier_pieces(packet->len); slot->pieces_sent++) {
		piece_cut(&piece, packet->frame, packet->len, slot->pieces_sent);
		if (carrier_answer(self, &piece))
			return -EAGAIN;
	}
	return 0;
}

static int poll_slots(struct nt_actor *self)
{
	struct gateway *gateway = self->state;
	uint64_t before = gateway->answered;

	for (; gateway->answered < gateway->begun; gateway->answered++) {
		struct slot *slot = &gateway->slots[gateway->answered % SLOTS];
		const struct nt_op *op = &slot->packet.op;

		if (op->busy)
			break;
		if (slot->awaits_finish && op->status && op->status != -EBADMSG)
			return nt_fail(&self->fabric->error, op->status, "%s failed on a packet",
				       nt_opcode_name(op->code));
		if (slot->awaits_finish)
			slot->verdict = esp_finish(gateway->association, &slot->packet);
		slot->awaits_finish = false;
		if (answer(self, slot))
			break;
	}
	return gateway->answered > before ? NT_BUSY : NT_IDLE;
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	nt_run_metric(run, "strays", (double)((struct gateway *)self->state)->strays);
	return 0;
}

const struct nt_actor_def gateway_actor = {
	.name = "ipsec",
	.state_bytes = sizeof(struct gateway),
	.init = init,
	.on_packet = on_packet,
	.poll = poll_slots,
	.report = report,
};

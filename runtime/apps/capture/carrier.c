#include "carrier.h"
#include "frame.h"

/* The numbers are in network byte order. */
struct header {
	uint32_t ticket, wire_bytes;
	uint8_t index, is_last, verdict, unused;
};

_Static_assert(sizeof(struct header) == CARRIER_HEADER_BYTES, "the header has no padding");

void piece_cut(struct piece *piece, const uint8_t *frame, uint32_t len, unsigned index)
{
	piece->index = (uint8_t)index;
	piece->is_last = index + 1 == carrier_pieces(len);
	piece->data = frame + piece_offset(piece);
	piece->len = NT_MIN(len - piece_offset(piece), CARRIER_PIECE_BYTES);
}

void piece_write(const struct piece *piece, const struct nt_port *port, uint8_t *packet)
{
	struct header header = {htonl(piece->ticket), htonl(piece->wire_bytes), piece->index,
				piece->is_last, .verdict = piece->verdict};
	uint8_t *payload =
		nt_udp_build(packet, &port->local, &port->peer, CARRIER_HEADER_BYTES + piece->len);

	memcpy(payload, &header, sizeof(header));
	if (piece->len)
		memcpy(payload + sizeof(header), piece->data, piece->len);
}

bool piece_read(const struct nt_packet *packet, const struct nt_port *port, struct piece *out)
{
	struct nt_datagram datagram;

	if (nt_udp_parse(packet, &datagram) || datagram.len < CARRIER_HEADER_BYTES ||
	    datagram.from.ipv4 != port->peer.ipv4 || datagram.to.udp_port != port->local.udp_port)
		return false;

	const uint8_t *header = datagram.payload;

	out->ticket = load_be32(header + offsetof(struct header, ticket));
	out->wire_bytes = load_be32(header + offsetof(struct header, wire_bytes));
	out->index = header[offsetof(struct header, index)];
	out->is_last = header[offsetof(struct header, is_last)];
	out->verdict = header[offsetof(struct header, verdict)];
	out->data = header + CARRIER_HEADER_BYTES;
	out->len = datagram.len - CARRIER_HEADER_BYTES;
	return (out->is_last || out->len == CARRIER_PIECE_BYTES) &&
	       piece_offset(out) + out->len <= CARRIER_MAX_FRAME_BYTES;
}

bool piece_follow(struct piece_order *order, const struct piece *piece)
{
	if (piece->index && (piece->ticket != order->ticket || piece->index != order->next))
		return false;
	*order = (struct piece_order){piece->ticket, piece->is_last ? 0 : piece->index + 1};
	return true;
}

int carrier_answer(struct nt_actor *self, const struct piece *piece)
{
	uint8_t *packet = nt_actor_frame(self, piece_packet_bytes(piece));

	if (!packet)
		return -EAGAIN;
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, CARRIER_INSTRUCTIONS);
	nt_work(self->fabric, NT_WORK_COPY, piece->len);
	piece_write(piece, nt_actor_port(self), packet);
	return 0;
}

/* It is only queued, and one that is refused must stay as it came. */
int carrier_return(struct nt_actor *self, const struct nt_packet *packet)
{
	int err = nt_actor_forward(self, packet);

	if (err)
		return err;
	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, CARRIER_INSTRUCTIONS / 2);
	nt_udp_reverse(packet->data);
	return 0;
}

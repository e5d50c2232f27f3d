/*
 * How frames travel between the client and a packet app.
 *
 * A real port shares its network, and delivers only UDP for its own address. So on every testbed a
 * frame goes as the payload of datagrams: in pieces, in order, if one does not hold it. Each frame
 * gets one answer under its ticket, in order: the app's frame, or an empty piece that says why not.
 */
#ifndef NICTUNE_CAPTURE_CARRIER_H
#define NICTUNE_CAPTURE_CARRIER_H

#include <nictune/actor.h>
#include <nictune/udp.h>

#define CARRIER_HEADER_BYTES 12
#define CARRIER_PIECE_BYTES (NT_UDP_MAX_PAYLOAD_BYTES - CARRIER_HEADER_BYTES)
#define CARRIER_MAX_FRAME_BYTES (256 * NT_KIB) /* libpcap's own limit */
#define CARRIER_INSTRUCTIONS 60		       /* to parse a piece's headers, or to build them */
#define CARRIER_PASSED 0		       /* every other verdict is the app's to define */

struct piece {
	uint32_t ticket;
	uint32_t wire_bytes; /* of the frame, of which a capture may hold less */
	uint8_t index;
	bool is_last;
	uint8_t verdict;
	const uint8_t *data;
	uint32_t len;
};

/* Where a receiver is in a frame of several pieces. It starts as zeros. */
struct piece_order {
	uint32_t ticket;
	uint8_t next;
};

static inline unsigned carrier_pieces(uint32_t len)
{
	return len ? (len - 1) / CARRIER_PIECE_BYTES + 1 : 1;
}

static inline uint32_t piece_offset(const struct piece *piece)
{
	return piece->index * CARRIER_PIECE_BYTES;
}

/* Makes `piece` that one of the frame's. Its ticket, wire bytes and verdict stay. */
void piece_cut(struct piece *piece, const uint8_t *frame, uint32_t len, unsigned index);

static inline uint32_t piece_packet_bytes(const struct piece *piece)
{
	return NT_UDP_HEADER_BYTES + CARRIER_HEADER_BYTES + piece->len;
}

void piece_write(const struct piece *piece, const struct nt_port *port, uint8_t *packet);

/* False unless it is a piece from the port's peer. It then lies within CARRIER_MAX_FRAME_BYTES. */
bool piece_read(const struct nt_packet *packet, const struct nt_port *port, struct piece *out);

/* False if an earlier piece of its frame was lost. Otherwise `order` moves on. */
bool piece_follow(struct piece_order *order, const struct piece *piece);

/* For an actor. Both return 0 or -EAGAIN, and the second sends one of its own packets back. */
int carrier_answer(struct nt_actor *self, const struct piece *piece);
int carrier_return(struct nt_actor *self, const struct nt_packet *packet);

#endif

/*
 * Carries packets between each cell and its partner on the other side. All share one channel, and
 * none can block it: a packet leaves only when its receiver is known to have room.
 */
#include "dispatcher.h"

#define HEADER_BYTES ((uint32_t)offsetof(struct parcel, data))
#define PARCELS_PER_STEP 64
#define CREDIT_BATCH (RING_SLOTS / 4)

static int unpack(struct dispatcher *self, uint32_t len)
{
	const struct parcel *parcel = &self->link.in;

	if (parcel->lane >= self->lane_count || !self->lanes[parcel->lane].owner->tenant->has_host)
		return -EBADMSG;

	struct lane *lane = &self->lanes[parcel->lane];

	lane->credits += parcel->credits;
	/* It is full only for a tenant that has forged its own counters. */
	if (!parcel->credits && ring_put(&lane->ends.from_peer, parcel->data, len - HEADER_BYTES))
		lane->has_news = true;
	return 0;
}

static int receive(struct dispatcher *self)
{
	struct link *link = &self->link;
	struct nt_fragment part;
	int count = 0, err = 0;

	for (; count < PARCELS_PER_STEP && !(err = nt_channel_peek(link->channel, &part));
	     count++) {
		if (part.total < HEADER_BYTES || part.total > sizeof(link->in))
			return -EBADMSG;
		memcpy((uint8_t *)&link->in + part.offset, part.data, part.len);
		nt_work(self->fabric, NT_WORK_COPY, part.len);
		nt_channel_consume(link->channel);
		if (part.offset + part.len == part.total && (err = unpack(self, part.total)))
			return err;
	}
	return err && err != -EAGAIN ? err : count > 0;
}

/* Returns the parcel's length, or 0 if the lane has nothing to send. */
static uint32_t pack(struct lane *lane, struct parcel *parcel)
{
	struct ring_end *in = &lane->ends.from_peer;
	unsigned freed = in->at - (RING_SLOTS - ring_room(in)) - lane->credited;
	struct nt_packet packet;

	parcel->credits = freed >= CREDIT_BATCH && freed <= RING_SLOTS ? (uint16_t)freed : 0;
	lane->credited += parcel->credits;
	if (parcel->credits)
		return HEADER_BYTES;
	if (!lane->credits || !ring_peek(&lane->ends.to_peer, &packet))
		return 0;
	memcpy(parcel->data, packet.data, packet.len);
	lane->ends.to_peer.at++;
	lane->credits--;
	lane->has_news = true;
	return HEADER_BYTES + packet.len;
}

/* A packet from each lane in turn. */
static int send(struct dispatcher *self)
{
	struct link *link = &self->link;
	int count = 0;

	for (unsigned idle = 0; count < PARCELS_PER_STEP && idle++ < self->lane_count;) {
		if (!link->out_bytes) {
			link->next_lane = (link->next_lane + 1) % self->lane_count;
			link->out.lane = (uint16_t)link->next_lane;
			if (self->lanes[link->next_lane].owner->tenant->has_host)
				link->out_bytes = pack(&self->lanes[link->next_lane], &link->out);
		}
		if (!link->out_bytes)
			continue;
		if (nt_channel_send(link->channel, &link->out, link->out_bytes))
			break;
		link->out_bytes = idle = 0;
		count++;
	}
	nt_channel_flush(link->channel);
	return count > 0;
}

int nt_partners_step(struct dispatcher *self)
{
	struct link *link = &self->link;
	int sent = send(self);
	/* Most of what the DMA engine finishes are looks at an empty ring, which are no work. */
	int err = link->dma ? nt_accel_step(link->dma) : 0;
	int moved = err < 0 ? err : nt_channel_step(link->channel);
	int received = moved < 0 ? moved : receive(self);

	if (received == -EBADMSG)
		return nt_fail(self->run->error, -EBADMSG,
			       "the channel carried a malformed packet");
	return received < 0 ? received : sent || moved || received;
}

/*
 * A reliable, ordered message channel between host and soc (iPipe 3.5).
 *
 * Both rings lie in host memory: the host uses them in place, the soc by DMA. Messages travel in
 * frames of up to `channel.batch`, and one of any length is split over as many frames as it needs.
 * DMA may land bytes in any order, so a frame counts only once its checksum holds. The checksum
 * covers a sequence number, so a frame of an earlier lap never does.
 */
#ifndef NICTUNE_CHANNEL_H
#define NICTUNE_CHANNEL_H

#include <nictune/accel.h>

struct nt_channel;

/* Both ends must give the same ring size, nonce and tuning. */
struct nt_channel_conf {
	uint32_t ring_bytes; /* a power of two, at least 1 KiB */
	/* The first sequence number. Kept from outsiders, no payload can pose as a frame. */
	uint64_t nonce;
	const struct nt_tuning *tuning;
	const struct nt_region *region; /* zeroed, of nt_channel_region_bytes() */
	struct nt_accel *dma;		/* the soc's, which the caller steps; NULL on the host */
};

/* Bytes [offset, offset + len) of a message of `total` bytes. */
struct nt_fragment {
	const uint8_t *data;
	uint32_t len, offset, total;
};

struct nt_channel_stats {
	uint64_t messages_sent, frames_sent, head_updates;
};

size_t nt_channel_region_bytes(uint32_t ring_bytes);
int nt_channel_open(struct nt_fabric *fabric, const struct nt_channel_conf *conf,
		    struct nt_channel **out);

/*
 * Copies a message in. -EAGAIN: the ring filled up, and the next call must repeat this message;
 * the channel remembers how much of it is gone.
 */
int nt_channel_send(struct nt_channel *channel, const void *data, uint32_t len);

/* The same for `count` messages of one length that lie side by side. Returns how many it sent. */
unsigned nt_channel_send_burst(struct nt_channel *channel, const void *data, uint32_t len,
			       unsigned count);

/* Sends the open frame without waiting for a full batch. */
void nt_channel_flush(struct nt_channel *channel);

/*
 * Shows the next fragment, which stays valid and next until it is consumed. -EAGAIN: none yet.
 * -EBADMSG: the ring is corrupt.
 */
int nt_channel_peek(struct nt_channel *channel, struct nt_fragment *out);
void nt_channel_consume(struct nt_channel *channel);

/*
 * Peeks at up to `max` fragments of one frame, and consumes them. They stay valid until the next
 * call for this channel's reader, or its next step. Returns their number, or as a peek does.
 */
int nt_channel_receive_burst(struct nt_channel *channel, struct nt_fragment *out, unsigned max);

/* Moves frames and head positions along. Call it in every step. */
int nt_channel_step(struct nt_channel *channel);

const struct nt_channel_stats *nt_channel_stats(const struct nt_channel *channel);

/* Close the DMA accelerator first, since it may still hold the channel's buffers. */
void nt_channel_close(struct nt_channel *channel);

#endif

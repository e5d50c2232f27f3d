/*
 * ESP in tunnel mode. DPDK's IPsec library builds, numbers and strips the packets. The cryptography
 * between its two steps is the caller's to run.
 */
#ifndef NICTUNE_IPSEC_ESP_H
#define NICTUNE_IPSEC_ESP_H

#include <stdalign.h>

#include <rte_ipsec.h>

#include "ipsec.h"

#define ESP_AAD_BYTES 8 /* the SPI and the sequence number */
#define ESP_IV_BYTES 8
#define ESP_HEADER_BYTES (ESP_AAD_BYTES + ESP_IV_BYTES)
#define ESP_REPLAY_WINDOW 64
#define ESP_MAX_FRAME_BYTES (FRAME_MAX_LINK_BYTES + TUNNEL_MAX_MTU_BYTES)
#define ESP_HEADROOM_BYTES 130 /* which aligns an untagged frame's IP header */
#define ESP_TAILROOM_BYTES 62  /* for the trailer, the tag and the library's copy of the AAD */

/* Where the library puts the cipher's IV, after its request. */
#define ESP_REQUEST_IV_OFFSET (sizeof(struct rte_crypto_op) + sizeof(struct rte_crypto_sym_op))

enum esp_verdict {
	ESP_PASSED = CARRIER_PASSED,
	ESP_NOT_IP,
	ESP_MALFORMED,
	ESP_CUT,
	ESP_TOO_LONG,
	ESP_EXHAUSTED,
	ESP_FOREIGN,
	ESP_FRAGMENT,
	ESP_ALTERED,
	ESP_REPLAYED,
	ESP_TOO_OLD,
};

/*
 * Not the library's, which lets replays through: it holds a number's bit in 32 bits, and so never
 * notes one whose remainder by 64 is 32 or more (esn_inb_update_sqn() in DPDK 22.11 to 25.11).
 */
struct replay_window {
	uint32_t highest; /* that was accepted */
	uint64_t seen;	  /* a bit for each, by how far it is behind that */
};

/* One direction of the tunnel on one queue. Each queue has its own SPI and its own IVs. */
struct association {
	struct rte_ipsec_session session;
	uint64_t unused_session[16]; /* the library wants a device's, and only notes itself there */
	struct nt_fabric *fabric;
	const struct tunnel *tunnel;
	struct flow outer;
	bool is_inbound;
	uint32_t spi, outer_bytes, tag_bytes;
	struct replay_window window;
	uint64_t first_iv;
};

int association_open(struct association *self, struct nt_run *run, const struct tunnel *tunnel,
		     unsigned queue, bool is_inbound);

/* For the queue that runs its operations. It holds the keys. */
struct nt_queue_conf association_queue_conf(const struct association *self);

/* In NT_MEMORY_DEVICE, if a device runs its operation. */
struct esp_packet {
	struct rte_mbuf mbuf;
	struct nt_op op;
	uint8_t link[FRAME_MAX_LINK_BYTES];
	uint32_t link_bytes, sequence;
	uint8_t *frame; /* the result */
	uint32_t len;
	alignas(RTE_CACHE_LINE_SIZE)
		uint8_t buffer[ESP_HEADROOM_BYTES + ESP_MAX_FRAME_BYTES + ESP_TAILROOM_BYTES];
};

/* Where a frame goes, up to ESP_MAX_FRAME_BYTES of it. */
static inline uint8_t *esp_input(struct esp_packet *packet)
{
	return packet->buffer + ESP_HEADROOM_BYTES;
}

/* The input is `len` of the frame's `wire_bytes`. If it passes, run `op` and call esp_finish(). */
enum esp_verdict esp_begin(struct association *self, struct esp_packet *packet, uint32_t len,
			   uint32_t wire_bytes);

/*
 * In the order of esp_begin(), with a status of 0 or -EBADMSG. One that passes has its `frame`. It
 * also takes one that began as ESP_REPLAYED, and tells whether that is too old by now.
 */
enum esp_verdict esp_finish(struct association *self, struct esp_packet *packet);

/* The length of the ESP packet, with its outer header, for an IP packet. */
uint32_t esp_outer_bytes(const struct association *self, uint32_t inner_bytes);

#endif

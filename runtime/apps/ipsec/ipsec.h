/* An ESP tunnel gateway (docs/ipsec.md). */
#ifndef NICTUNE_IPSEC_H
#define NICTUNE_IPSEC_H

#include "../capture/capture.h"

#define TUNNEL_MIN_MTU_BYTES 576
#define TUNNEL_MAX_MTU_BYTES 9000

/* As harness/apps/tunnel.py packs it, with numbers in network byte order. */
struct tunnel_file {
	uint8_t version, key_bytes;
	uint16_t mtu_bytes;
	uint32_t spi, first_sequence;
	uint32_t salt;
	uint64_t iv_seed; /* new for each launch, since a simulation has no randomness of its own */
	uint8_t addresses[2][16];
	uint8_t key[NT_AES_MAX_KEY_BYTES];
	uint8_t mac_key[NT_SHA1_BYTES];
	uint8_t unused[4];
};

struct tunnel {
	struct tunnel_file file;
	enum nt_opcode cipher;
	bool is_inbound; /* for the gateway */
	uint64_t first_iv;
};

/* From the file `tunnel` if the task `has_tunnel`. Otherwise its keys are only good for a load. */
int tunnel_open(struct nt_run *run, struct tunnel **out);

/* The actor, whose `arg` is the tunnel. */
extern const struct nt_actor_def gateway_actor;

/* Fills in the app's built-in load, likewise. */
void traffic_describe(struct capture_app *app);

#endif

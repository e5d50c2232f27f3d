#include <nictune/rng.h>

#include "ipsec.h"

#define LOAD_SPI 0x1000

_Static_assert(sizeof(struct tunnel_file) == 112, "the file has no padding");

static void forget(void *tunnel)
{
	explicit_bzero(tunnel, sizeof(struct tunnel));
}

/* Every node derives the same, and they protect nothing but generated frames. */
static void make_up(struct tunnel *tunnel, uint64_t nonce)
{
	struct tunnel_file *file = &tunnel->file;

	*file = (struct tunnel_file){
		.version = 4,
		.key_bytes =
			tunnel->cipher == NT_OP_AES_GCM ? NT_AES_KEY_BYTES : NT_AES_MAX_KEY_BYTES,
		.mtu_bytes = htons(TUNNEL_MAX_MTU_BYTES),
		.spi = htonl(LOAD_SPI),
		.first_sequence = htonl(1),
		.addresses = {{192, 0, 2, 1}, {192, 0, 2, 2}},
	};
	nt_fill_pattern(file->key, sizeof(file->key), nonce);
	nt_fill_pattern(file->mac_key, sizeof(file->mac_key), ~nonce);
}

static bool is_valid(const struct tunnel_file *file)
{
	return (file->version == 4 || file->version == 6) && file->first_sequence &&
	       (file->key_bytes == NT_AES_KEY_BYTES || file->key_bytes == NT_AES_MAX_KEY_BYTES) &&
	       ntohs(file->mtu_bytes) >= TUNNEL_MIN_MTU_BYTES &&
	       ntohs(file->mtu_bytes) <= TUNNEL_MAX_MTU_BYTES;
}

static int read_keys(struct nt_run *run, struct tunnel *tunnel)
{
	if (nt_run_number_or(run, "has_tunnel", 0, 1, 0))
		return capture_read_sent(run, "tunnel", &tunnel->file, sizeof(tunnel->file));
	if (nt_run_text(run, "pcap_in"))
		return nt_fail(run->error, -EINVAL, "a capture needs a tunnel with real keys");
	make_up(tunnel, run->nonce);
	return 0;
}

int tunnel_open(struct nt_run *run, struct tunnel **out)
{
	struct tunnel *tunnel = *out = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*tunnel));
	const char *cipher = nt_run_text(run, "cipher");
	int err = tunnel ? nt_run_defer(run, forget, tunnel) : -ENOMEM;

	if (err)
		return err;
	if (!cipher || strcmp(cipher, "aes-gcm") == 0)
		tunnel->cipher = NT_OP_AES_GCM;
	else if (strcmp(cipher, "aes-ctr-sha1") == 0)
		tunnel->cipher = NT_OP_AES_CTR_SHA1;
	else
		return nt_fail(run->error, -EINVAL, "there is no cipher %s", cipher);
	tunnel->is_inbound = nt_run_number_or(run, "decrypts", 0, 1, 0);
	err = read_keys(run, tunnel);
	if (!err && !is_valid(&tunnel->file))
		err = nt_fail(run->error, -EINVAL, "the tunnel is not valid");
	if (!err)
		err = nt_entropy(run->fabric, &tunnel->first_iv, sizeof(tunnel->first_iv));
	tunnel->first_iv ^= tunnel->file.iv_seed;
	return err;
}

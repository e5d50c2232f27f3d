/* Describes a security association to DPDK's IPsec library and to the accelerator. */
#include "esp.h"

/* The library takes only the algorithms and lengths from these, and never sees a key. */
static struct rte_crypto_sym_xform *describe_cipher(const struct association *self,
						    struct rte_crypto_sym_xform chain[2])
{
	if (self->tunnel->cipher == NT_OP_AES_GCM) {
		chain[0] = (struct rte_crypto_sym_xform){
			.type = RTE_CRYPTO_SYM_XFORM_AEAD,
			.aead = {.algo = RTE_CRYPTO_AEAD_AES_GCM,
				 .iv.offset = ESP_REQUEST_IV_OFFSET,
				 .digest_length = NT_AES_TAG_BYTES},
		};
		return chain;
	}
	chain[self->is_inbound] = (struct rte_crypto_sym_xform){
		.type = RTE_CRYPTO_SYM_XFORM_CIPHER,
		.cipher = {.algo = RTE_CRYPTO_CIPHER_AES_CTR, .iv.offset = ESP_REQUEST_IV_OFFSET},
	};
	chain[!self->is_inbound] = (struct rte_crypto_sym_xform){
		.type = RTE_CRYPTO_SYM_XFORM_AUTH,
		.auth = {.algo = RTE_CRYPTO_AUTH_SHA1_HMAC, .digest_length = NT_HMAC_TAG_BYTES},
	};
	chain[0].next = &chain[1];
	return chain;
}

static struct rte_security_ipsec_xform describe_tunnel(const struct association *self)
{
	return (struct rte_security_ipsec_xform){
		.spi = self->spi,
		.direction = self->is_inbound ? RTE_SECURITY_IPSEC_SA_DIR_INGRESS
					      : RTE_SECURITY_IPSEC_SA_DIR_EGRESS,
		.proto = RTE_SECURITY_IPSEC_SA_PROTO_ESP,
		.mode = RTE_SECURITY_IPSEC_SA_MODE_TUNNEL,
		.tunnel.type = self->outer.version == 4 ? RTE_SECURITY_IPSEC_TUNNEL_IPV4
							: RTE_SECURITY_IPSEC_TUNNEL_IPV6,
		.esn.value = self->is_inbound ? 0 : ntohl(self->tunnel->file.first_sequence),
	};
}

int association_open(struct association *self, struct nt_run *run, const struct tunnel *tunnel,
		     unsigned queue, bool is_inbound)
{
	struct rte_crypto_sym_xform chain[2];
	uint8_t header[FRAME_IPV6_BYTES];

	*self = (struct association){
		.session.type = RTE_SECURITY_ACTION_TYPE_NONE,
		.fabric = run->fabric,
		.tunnel = tunnel,
		.outer = {.protocol = IPPROTO_ESP, .version = tunnel->file.version},
		.is_inbound = is_inbound,
		.spi = ntohl(tunnel->file.spi) + queue,
		.tag_bytes = nt_tag_bytes(tunnel->cipher),
		/* A sequence number is added, which has 32 bits and never wraps. */
		.first_iv = tunnel->first_iv + ((uint64_t)queue << 32),
	};
	memcpy(self->outer.addresses, tunnel->file.addresses, sizeof(self->outer.addresses));
	self->outer_bytes = frame_build_ip(header, &self->outer, sizeof(header));

	struct rte_ipsec_sa_prm parameters = {
		.ipsec_xform = describe_tunnel(self),
		.crypto_xform = describe_cipher(self, chain),
		.tun = {.hdr_len = (uint8_t)self->outer_bytes,
			.next_proto = IPPROTO_IPIP,
			.hdr = header},
	};
	int bytes = rte_ipsec_sa_size(&parameters);

	self->session.crypto.ses = (void *)self->unused_session;
	self->session.sa = bytes > 0 ? nt_run_alloc(run, NT_MEMORY_PLAIN, (size_t)bytes) : NULL;
	if (!self->session.sa ||
	    rte_ipsec_sa_init(self->session.sa, &parameters, (uint32_t)bytes) < 0 ||
	    rte_ipsec_session_prepare(&self->session))
		return nt_fail(run->error, -EINVAL, "DPDK's IPsec library refuses the tunnel");
	return 0;
}

struct nt_queue_conf association_queue_conf(const struct association *self)
{
	const struct tunnel_file *file = &self->tunnel->file;
	struct nt_queue_conf conf = {
		.code = self->tunnel->cipher,
		.cipher = {.key_bytes = file->key_bytes,
			   .header_bytes = ESP_HEADER_BYTES,
			   .aad_bytes = ESP_AAD_BYTES,
			   .decrypts = self->is_inbound},
	};

	memcpy(conf.key, file->key, sizeof(conf.key));
	memcpy(conf.cipher.mac_key, file->mac_key, sizeof(conf.cipher.mac_key));
	return conf;
}

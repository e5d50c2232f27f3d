/* Queues for the ciphers and SHA-256 on cryptodev. */
#include <stdio.h>
#include <string.h>

#include <rte_cryptodev.h>
#include <rte_malloc.h>

#include "lookaside.h"

/* After each request. Some devices want both aligned and padded. */
#define IV_OFFSET                                                                                  \
	RTE_ALIGN_CEIL(sizeof(struct rte_crypto_op) + sizeof(struct rte_crypto_sym_op), 16)
#define COUNTER_BYTES 16
#define AAD_OFFSET (IV_OFFSET + COUNTER_BYTES)
#define REQUEST_ROOM_BYTES (16 + COUNTER_BYTES + NT_MAX_AAD_BYTES)

struct crypto_queue {
	struct nt_lookaside base;
	struct rte_mempool *session_pool;
	void *session;
	uint8_t aad_bytes;
	bool started;
};

static void describe_digest(struct rte_crypto_sym_op *sym, uint32_t len, uint8_t *digest)
{
	sym->auth.data.length = len;
	sym->auth.digest.data = digest;
	sym->auth.digest.phys_addr = (uintptr_t)digest;
}

static void describe_gcm(const struct crypto_queue *self, struct rte_crypto_op *request,
			 const struct nt_op *op)
{
	struct rte_crypto_sym_op *sym = request->sym;

	sym->aead.data.offset = self->base.queue.header_bytes;
	sym->aead.data.length = op->len - self->base.queue.header_bytes;
	sym->aead.digest.data = op->dst + op->len;
	sym->aead.digest.phys_addr = (uintptr_t)op->dst + op->len;
	sym->aead.aad.data = rte_crypto_op_ctod_offset(request, uint8_t *, AAD_OFFSET);
	sym->aead.aad.phys_addr = rte_crypto_op_ctophys_offset(request, AAD_OFFSET);
	if (self->aad_bytes)
		memcpy(sym->aead.aad.data, op->src, self->aad_bytes);
}

static void describe(struct nt_lookaside *base, unsigned slot, const struct nt_op *op)
{
	const struct crypto_queue *self = (struct crypto_queue *)base;
	struct rte_crypto_op *request = base->requests[slot];
	struct rte_crypto_sym_op *sym = request->sym;
	uint8_t *counter = rte_crypto_op_ctod_offset(request, uint8_t *, IV_OFFSET);
	bool is_in_place = op->src == op->dst && op->code != NT_OP_SHA256;

	request->status = RTE_CRYPTO_OP_STATUS_NOT_PROCESSED;
	sym->m_src = is_in_place ? &base->dst[slot] : &base->src[slot];
	if (op->code == NT_OP_SHA256) {
		describe_digest(sym, op->len, op->dst);
		return;
	}
	sym->m_dst = is_in_place ? NULL : &base->dst[slot];
	memcpy(counter, op->iv, sizeof(op->iv));
	memcpy(counter + sizeof(op->iv), &(rte_be32_t){RTE_BE32(1)}, sizeof(rte_be32_t));
	if (op->code == NT_OP_AES_GCM) {
		describe_gcm(self, request, op);
		return;
	}
	sym->cipher.data.offset = base->queue.header_bytes;
	sym->cipher.data.length = op->len - base->queue.header_bytes;
	describe_digest(sym, op->len, op->dst + op->len);
}

static uint16_t push(uint8_t id, void **requests, uint16_t count)
{
	return rte_cryptodev_enqueue_burst(id, 0, (struct rte_crypto_op **)requests, count);
}

static uint16_t pull(uint8_t id, void **requests, uint16_t max)
{
	return rte_cryptodev_dequeue_burst(id, 0, (struct rte_crypto_op **)requests, max);
}

static void conclude(const void *request, struct nt_op *op)
{
	uint8_t status = ((const struct rte_crypto_op *)request)->status;

	op->status = status == RTE_CRYPTO_OP_STATUS_SUCCESS	  ? 0
		     : status == RTE_CRYPTO_OP_STATUS_AUTH_FAILED ? -EBADMSG
								  : -EIO;
	op->produced =
		op->code == NT_OP_SHA256 ? NT_SHA256_BYTES : op->len + nt_tag_bytes(op->code);
}

static void conclude_decryption(const void *request, struct nt_op *op)
{
	conclude(request, op);
	op->produced = op->len;
}

static void crypto_close(struct nt_queue *queue)
{
	struct crypto_queue *self = (struct crypto_queue *)queue;

	if (!nt_dpdk_drain(self->base.fabric, queue, &self->base.ring))
		return;
	if (self->started)
		rte_cryptodev_stop(self->base.id);
	if (self->session)
		rte_cryptodev_sym_session_free(self->base.id, self->session);
	rte_mempool_free(self->session_pool);
	nt_lookaside_free(&self->base);
}

static void chain_ctr_sha1(const struct nt_queue_conf *conf, struct rte_crypto_sym_xform chain[2])
{
	bool decrypts = conf->cipher.decrypts;

	chain[decrypts] = (struct rte_crypto_sym_xform){
		.type = RTE_CRYPTO_SYM_XFORM_CIPHER,
		.cipher = {.op = decrypts ? RTE_CRYPTO_CIPHER_OP_DECRYPT
					  : RTE_CRYPTO_CIPHER_OP_ENCRYPT,
			   .algo = RTE_CRYPTO_CIPHER_AES_CTR,
			   .key = {conf->key, (uint16_t)nt_key_bytes(&conf->cipher)},
			   .iv = {IV_OFFSET, COUNTER_BYTES}},
	};
	chain[!decrypts] = (struct rte_crypto_sym_xform){
		.type = RTE_CRYPTO_SYM_XFORM_AUTH,
		.auth = {.op = decrypts ? RTE_CRYPTO_AUTH_OP_VERIFY : RTE_CRYPTO_AUTH_OP_GENERATE,
			 .algo = RTE_CRYPTO_AUTH_SHA1_HMAC,
			 .key = {conf->cipher.mac_key, NT_SHA1_BYTES},
			 .digest_length = NT_HMAC_TAG_BYTES},
	};
	chain[0].next = &chain[1];
}

static void chain_for(const struct nt_queue_conf *conf, struct rte_crypto_sym_xform chain[2])
{
	if (conf->code == NT_OP_AES_CTR_SHA1)
		chain_ctr_sha1(conf, chain);
	else if (conf->code == NT_OP_SHA256)
		chain[0] = (struct rte_crypto_sym_xform){
			.type = RTE_CRYPTO_SYM_XFORM_AUTH,
			.auth = {.op = RTE_CRYPTO_AUTH_OP_GENERATE,
				 .algo = RTE_CRYPTO_AUTH_SHA256,
				 .digest_length = NT_SHA256_BYTES},
		};
	else
		chain[0] = (struct rte_crypto_sym_xform){
			.type = RTE_CRYPTO_SYM_XFORM_AEAD,
			.aead = {.op = conf->cipher.decrypts ? RTE_CRYPTO_AEAD_OP_DECRYPT
							     : RTE_CRYPTO_AEAD_OP_ENCRYPT,
				 .algo = RTE_CRYPTO_AEAD_AES_GCM,
				 .key = {conf->key, (uint16_t)nt_key_bytes(&conf->cipher)},
				 .iv = {IV_OFFSET, NT_AES_IV_BYTES},
				 .digest_length = NT_AES_TAG_BYTES,
				 .aad_length = conf->cipher.aad_bytes},
		};
}

/* The algorithm, and with these lengths. */
static bool offers(uint8_t id, const struct rte_crypto_sym_xform *one)
{
	struct rte_cryptodev_sym_capability_idx wanted = {.type = one->type};

	if (one->type == RTE_CRYPTO_SYM_XFORM_AEAD)
		wanted.algo.aead = one->aead.algo;
	else if (one->type == RTE_CRYPTO_SYM_XFORM_AUTH)
		wanted.algo.auth = one->auth.algo;
	else
		wanted.algo.cipher = one->cipher.algo;

	const struct rte_cryptodev_symmetric_capability *found =
		rte_cryptodev_sym_capability_get(id, &wanted);

	if (!found)
		return false;
	if (one->type == RTE_CRYPTO_SYM_XFORM_AEAD)
		return !rte_cryptodev_sym_capability_check_aead(
			found, one->aead.key.length, one->aead.digest_length, one->aead.aad_length,
			one->aead.iv.length);
	if (one->type == RTE_CRYPTO_SYM_XFORM_AUTH)
		return !rte_cryptodev_sym_capability_check_auth(found, one->auth.key.length,
								one->auth.digest_length, 0);
	return !rte_cryptodev_sym_capability_check_cipher(found, one->cipher.key.length,
							  one->cipher.iv.length);
}

static bool offers_chain(uint8_t id, const struct rte_crypto_sym_xform *chain)
{
	struct rte_cryptodev_info info;

	rte_cryptodev_info_get(id, &info);
	return offers(id, chain) &&
	       (!chain->next || (info.feature_flags & RTE_CRYPTODEV_FF_SYM_OPERATION_CHAINING &&
				 offers(id, chain->next)));
}

static int find_device(const struct nt_dpdk *dpdk, const struct rte_crypto_sym_xform *chain)
{
	for (uint8_t id = 0; id < rte_cryptodev_count() && id < NT_DPDK_MAX_DEVICES; id++)
		if (!dpdk->crypto_taken[id] && offers_chain(id, chain))
			return id;
	return -ENODEV;
}

static int make_pools(struct crypto_queue *self)
{
	struct nt_lookaside *base = &self->base;
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "sessions%u", base->id);
	self->session_pool = rte_cryptodev_sym_session_pool_create(
		name, 2, rte_cryptodev_sym_get_private_session_size(base->id), 0, 0, SOCKET_ID_ANY);
	snprintf(name, sizeof(name), "crypto%u", base->id);
	base->request_pool =
		rte_crypto_op_pool_create(name, RTE_CRYPTO_OP_TYPE_SYMMETRIC, NT_QUEUE_DEPTH, 0,
					  REQUEST_ROOM_BYTES, SOCKET_ID_ANY);
	if (!self->session_pool || !base->request_pool ||
	    !rte_crypto_op_bulk_alloc(base->request_pool, RTE_CRYPTO_OP_TYPE_SYMMETRIC,
				      (struct rte_crypto_op **)base->requests, NT_QUEUE_DEPTH))
		return -ENOMEM;
	return 0;
}

static int start_device(struct crypto_queue *self, struct rte_crypto_sym_xform *chain)
{
	struct rte_cryptodev_config device = {.socket_id = SOCKET_ID_ANY, .nb_queue_pairs = 1};
	struct rte_cryptodev_qp_conf pair = {.nb_descriptors = 2 * NT_QUEUE_DEPTH,
					     .mp_session = self->session_pool};
	uint8_t id = self->base.id;

	if (rte_cryptodev_configure(id, &device) ||
	    rte_cryptodev_queue_pair_setup(id, 0, &pair, SOCKET_ID_ANY) || rte_cryptodev_start(id))
		return -EIO;
	self->started = true;
	self->session = rte_cryptodev_sym_session_create(id, chain, self->session_pool);
	for (unsigned slot = 0; self->session && slot < NT_QUEUE_DEPTH; slot++)
		rte_crypto_op_attach_sym_session(self->base.requests[slot], self->session);
	return self->session ? 0 : -EIO;
}

int nt_cryptodev_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
		      struct nt_queue **out)
{
	struct nt_dpdk *dpdk = nt_dpdk_of(fabric);
	struct rte_cryptodev_info info;
	struct rte_crypto_sym_xform chain[2];

	chain_for(conf, chain);

	int id = find_device(dpdk, chain);

	if (id < 0)
		return id;

	struct crypto_queue *self = rte_zmalloc(NULL, sizeof(*self), 0);

	if (!self)
		return -ENOMEM;
	rte_cryptodev_info_get((uint8_t)id, &info);
	nt_lookaside_init(&self->base, info.driver_name, (uint8_t)id, &dpdk->crypto_taken[id]);
	self->base.fabric = fabric;
	self->base.queue.close = crypto_close;
	self->base.describe = describe;
	self->base.push = push;
	self->base.pull = pull;
	self->base.conclude = conf->cipher.decrypts ? conclude_decryption : conclude;
	self->aad_bytes = conf->cipher.aad_bytes;

	int err = make_pools(self);

	if (!err)
		err = start_device(self, chain);
	if (err)
		crypto_close(&self->base.queue);
	else
		*out = &self->base.queue;
	return err;
}

/* OpenSSL 3's EVP digests allocate for each message, and the older calls do not. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include <string.h>

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "core.h"

struct cipher {
	EVP_CIPHER_CTX *aes;
	struct nt_cipher_conf conf;
	SHA_CTX inner, outer; /* HMAC's two digests, after their block of the key */
};

static void close_cipher(void *state)
{
	EVP_CIPHER_CTX_free(((struct cipher *)state)->aes);
	OPENSSL_clear_free(state, sizeof(struct cipher));
}

static bool start_digest(SHA_CTX *digest, const uint8_t *key, uint8_t pad)
{
	uint8_t block[SHA_CBLOCK];

	for (size_t i = 0; i < sizeof(block); i++)
		block[i] = (i < NT_SHA1_BYTES ? key[i] : 0) ^ pad;

	bool ok = SHA1_Init(digest) && SHA1_Update(digest, block, sizeof(block));

	OPENSSL_cleanse(block, sizeof(block));
	return ok;
}

static const EVP_CIPHER *algorithm_for(const struct nt_queue_conf *conf)
{
	bool is_short = nt_key_bytes(&conf->cipher) == NT_AES_KEY_BYTES;

	if (conf->code == NT_OP_AES_GCM)
		return is_short ? EVP_aes_128_gcm() : EVP_aes_256_gcm();
	return is_short ? EVP_aes_128_ctr() : EVP_aes_256_ctr();
}

static int open_cipher(const struct nt_queue_conf *conf, struct nt_error *error, void **state)
{
	struct cipher *self = OPENSSL_zalloc(sizeof(*self));

	if (!self)
		return -ENOMEM;
	self->conf = conf->cipher;
	self->aes = EVP_CIPHER_CTX_new();
	if (!self->aes ||
	    !EVP_CipherInit_ex(self->aes, algorithm_for(conf), NULL, conf->key, NULL,
			       !conf->cipher.decrypts) ||
	    !start_digest(&self->inner, conf->cipher.mac_key, 0x36) ||
	    !start_digest(&self->outer, conf->cipher.mac_key, 0x5c)) {
		close_cipher(self);
		return nt_fail(error, -EIO, "OpenSSL offers no %s", nt_opcode_name(conf->code));
	}
	*state = self;
	return 0;
}

static bool transform(struct cipher *self, const struct nt_op *op)
{
	uint32_t skipped = self->conf.header_bytes;
	int len;

	return EVP_CipherUpdate(self->aes, op->dst + skipped, &len, op->src + skipped,
				(int)(op->len - skipped));
}

static int run_aes_gcm(void *state, struct nt_op *op)
{
	struct cipher *self = state;
	uint8_t *tag = op->dst + op->len;
	int len;

	op->produced = op->len + (self->conf.decrypts ? 0 : NT_AES_TAG_BYTES);
	if (!EVP_CipherInit_ex(self->aes, NULL, NULL, NULL, op->iv, -1) ||
	    (self->conf.aad_bytes &&
	     !EVP_CipherUpdate(self->aes, NULL, &len, op->src, self->conf.aad_bytes)) ||
	    !transform(self, op))
		return -EIO;
	if (!self->conf.decrypts)
		return EVP_CipherFinal_ex(self->aes, tag, &len) &&
				       EVP_CIPHER_CTX_ctrl(self->aes, EVP_CTRL_GCM_GET_TAG,
							   NT_AES_TAG_BYTES, tag)
			       ? 0
			       : -EIO;
	if (!EVP_CIPHER_CTX_ctrl(self->aes, EVP_CTRL_GCM_SET_TAG, NT_AES_TAG_BYTES, tag))
		return -EIO;
	return EVP_CipherFinal_ex(self->aes, tag, &len) > 0 ? 0 : -EBADMSG;
}

static bool authenticate(const struct cipher *self, const struct nt_op *op,
			 uint8_t mac[NT_SHA1_BYTES])
{
	SHA_CTX inner = self->inner, outer = self->outer;

	return SHA1_Update(&inner, op->dst, op->len) && SHA1_Final(mac, &inner) &&
	       SHA1_Update(&outer, mac, NT_SHA1_BYTES) && SHA1_Final(mac, &outer);
}

static bool run_counter(struct cipher *self, const struct nt_op *op)
{
	uint8_t counter[16] = {[15] = 1};

	memcpy(counter, op->iv, sizeof(op->iv));
	return EVP_CipherInit_ex(self->aes, NULL, NULL, NULL, counter, -1) && transform(self, op);
}

static int run_aes_ctr_sha1(void *state, struct nt_op *op)
{
	struct cipher *self = state;
	uint8_t mac[NT_SHA1_BYTES], *tag = op->dst + op->len;

	op->produced = op->len + (self->conf.decrypts ? 0 : NT_HMAC_TAG_BYTES);
	if ((!self->conf.decrypts && !run_counter(self, op)) || !authenticate(self, op, mac))
		return -EIO;
	if (!self->conf.decrypts) {
		memcpy(tag, mac, NT_HMAC_TAG_BYTES);
		return 0;
	}
	if (CRYPTO_memcmp(tag, mac, NT_HMAC_TAG_BYTES))
		return -EBADMSG;
	return run_counter(self, op) ? 0 : -EIO;
}

static int run_sha256(void *state, struct nt_op *op)
{
	SHA256_CTX digest;
	bool ok = SHA256_Init(&digest) && SHA256_Update(&digest, op->src, op->len) &&
		  SHA256_Final(op->dst, &digest);

	op->produced = NT_SHA256_BYTES;
	return ok ? 0 : -EIO;
}

const struct nt_kernel nt_kernel_aes_gcm = {"openssl", open_cipher, run_aes_gcm, close_cipher};
const struct nt_kernel nt_kernel_aes_ctr_sha1 = {"openssl", open_cipher, run_aes_ctr_sha1,
						 close_cipher};
const struct nt_kernel nt_kernel_sha256 = {.library = "openssl", .run = run_sha256};

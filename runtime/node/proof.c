#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include "proof.h"

static void to_hex(const uint8_t *bytes, char *text)
{
	OPENSSL_buf2hexstr_ex(text, NT_PROOF_CHARS + 1, NULL, bytes, NT_PROOF_CHARS / 2, '\0');
}

int nt_proof_challenge(struct nt_fabric *fabric, char *challenge)
{
	uint8_t bytes[NT_PROOF_CHARS / 2];
	int err = nt_entropy(fabric, bytes, sizeof(bytes));

	if (!err)
		to_hex(bytes, challenge);
	return err;
}

void nt_proof_make(const char *secret, const char *speaker, const char *challenge, char *proof)
{
	uint8_t digest[EVP_MAX_MD_SIZE];
	char text[2 * NT_PROOF_CHARS];

	snprintf(text, sizeof(text), "%s %s", speaker, challenge);
	HMAC(EVP_sha256(), secret, (int)strlen(secret), (const uint8_t *)text, strlen(text), digest,
	     NULL);
	to_hex(digest, proof);
}

uint64_t nt_proof_nonce(const char *secret, uint64_t seed)
{
	char text[24], proof[NT_PROOF_CHARS + 1];

	snprintf(text, sizeof(text), "%llu", (unsigned long long)seed);
	nt_proof_make(secret, "nonce", text, proof);
	proof[2 * sizeof(uint64_t)] = '\0';
	return strtoull(proof, NULL, 16);
}

bool nt_proof_holds(const char *secret, const char *speaker, const char *challenge,
		    const char *proof)
{
	char expected[NT_PROOF_CHARS + 1];

	nt_proof_make(secret, speaker, challenge, expected);
	return strlen(proof) == NT_PROOF_CHARS &&
	       CRYPTO_memcmp(proof, expected, NT_PROOF_CHARS) == 0;
}

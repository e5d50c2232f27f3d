/* Showing a peer that one knows the run's secret, without telling it. */
#ifndef NICTUNE_NODE_PROOF_H
#define NICTUNE_NODE_PROOF_H

#include <nictune/fabric.h>

#define NT_PROOF_CHARS 64

/* Both write NT_PROOF_CHARS and a NUL. A proof shows that `speaker` knows the secret. */
int nt_proof_challenge(struct nt_fabric *fabric, char *challenge);
void nt_proof_make(const char *secret, const char *speaker, const char *challenge, char *proof);
bool nt_proof_holds(const char *secret, const char *speaker, const char *challenge,
		    const char *proof);

/* What a run under that seed has as its `nonce`. */
uint64_t nt_proof_nonce(const char *secret, uint64_t seed);

#endif

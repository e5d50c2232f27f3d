"""AES-128-CBC. A request is an IV and whole blocks, and its answer that IV and their ciphertext."""

from nictune.flow import Bytes, Flow

flow = Flow(
    r"""
#include <openssl/evp.h>

#define BLOCK 16

/* For the example alone. */
static const uint8_t key[BLOCK] = "not a secret key";

static void close_cipher(void *cipher)
{
    EVP_CIPHER_CTX_free(cipher);
}

static int open_cipher(struct nt_run *run, bool encrypts, EVP_CIPHER_CTX **out)
{
    if (!(*out = EVP_CIPHER_CTX_new()) || nt_run_defer(run, close_cipher, *out))
        return -ENOMEM;
    if (!EVP_CipherInit_ex(*out, EVP_aes_128_cbc(), NULL, key, NULL, encrypts))
        return -EIO;
    return EVP_CIPHER_CTX_set_padding(*out, 0) ? 0 : -EIO;
}

/* Of an IV and its blocks. */
static bool transform(EVP_CIPHER_CTX *cipher, const uint8_t *from, uint32_t len, uint8_t *to)
{
    return EVP_CipherInit_ex(cipher, NULL, NULL, NULL, memcpy(to, from, BLOCK), -1) &&
           EVP_CipherUpdate(cipher, to + BLOCK, &(int){0}, from + BLOCK, len - BLOCK);
}

struct client {
    EVP_CIPHER_CTX *cipher;
    uint64_t seeds[NT_LOAD_MAX_DEPTH];
};
""",
    task={"size": 1086},
)
flow.fields(blocks=Bytes())
flow.state("cipher", "EVP_CIPHER_CTX *", per_core=True, init="return open_cipher(run, 1, cipher);")

check = flow.element(
    "check",
    """
    pkt->blocks = pkt->request;
    if (pkt->blocks.len > BLOCK && pkt->blocks.len % BLOCK == 0)
        whole();
    pkt->answer = nt_bytes("ERROR", 5);
    broken();
""",
    outputs=["whole", "broken"],
)

encrypt = flow.element(
    "encrypt",
    """
    /* Each block waits for the last, so none overlap as in GCM. We assume half its rate. */
    nt_work(self->fabric, NT_WORK_AES, 2 * pkt->blocks.len);
    if (!transform(*cipher, pkt->blocks.data, pkt->blocks.len, scratch))
        drop();
    pkt->answer = nt_bytes(scratch, pkt->blocks.len);
""",
    scratch=1468,
)
check.whole >> encrypt

flow.load(
    state="struct client",
    init="return open_cipher(run, 0, &state->cipher);",
    request="""
    uint32_t len = NT_MAX(self->request_bytes / BLOCK, 2) * BLOCK;

    nt_fill_pattern(data, len, state->seeds[slot] = nt_rng_next(&self->rng));
    return len;
""",
    check="""
    uint8_t sent[NT_MAX_REQUEST_BYTES], plain[NT_MAX_REQUEST_BYTES];

    if (len != NT_MAX(self->request_bytes / BLOCK, 2) * BLOCK)
        return -EBADMSG;
    nt_fill_pattern(sent, len, state->seeds[slot]);
    if (!transform(state->cipher, answer, len, plain) || memcmp(plain, sent, len))
        return -EBADMSG;
""",
)

/* Queues to DMA engines and accelerators, or to the same work on the calling core. */
#ifndef NICTUNE_QUEUE_H
#define NICTUNE_QUEUE_H

#include <nictune/fabric.h>

#define NT_QUEUE_DEPTH 256
#define NT_MAX_GATHER 16
#define NT_HOLLOW_BYTES 8
#define NT_AES_KEY_BYTES 16
#define NT_AES_MAX_KEY_BYTES 32
#define NT_AES_IV_BYTES 12
#define NT_AES_TAG_BYTES 16
#define NT_MAX_AAD_BYTES 16
#define NT_SHA1_BYTES 20
#define NT_HMAC_TAG_BYTES 12
#define NT_SHA256_BYTES 32

/* An accelerator's buffers are one mbuf each, whose length has 16 bits. */
#define NT_ACCEL_MAX_BYTES (32 * NT_KIB)

/* Output room that is enough for every accelerator but inflate. */
#define NT_ACCEL_ROOM(len) ((len) + (len) / 8 + 512)

enum nt_opcode {
	NT_OP_NULL,	 /* nothing, to time the caller */
	NT_OP_DMA_READ,	 /* region + offset to dst */
	NT_OP_DMA_WRITE, /* src to region + offset */
	NT_OP_AES_GCM,	 /* the ciphertext, then the tag; see struct nt_cipher_conf */
	NT_OP_SHA256,
	NT_OP_DEFLATE, /* raw deflate, at the fastest level that builds its own codes */
	NT_OP_INFLATE,
	NT_OP_REGEX, /* writes no output: `produced` is the number of matches */
	/*
	 * Likewise a cipher, and always in place: AES-CTR, whose counter follows the IV and starts
	 * at 1, and HMAC-SHA1-96 of the header and the ciphertext.
	 */
	NT_OP_AES_CTR_SHA1,

	/* The rest are for connections (nictune/conn.h). */
	NT_OP_READ,
	NT_OP_WRITE,
	NT_OP_ATOMIC, /* adds `operand` to the word at region + offset, whose old value goes to dst
		       */
	NT_OP_SWAP,   /* the same, but stores `operand`, and only if the word was `expected` */
	NT_OP_SEND,
	NT_OP_RECEIVE,
	NT_OPCODES
};

const char *nt_opcode_name(enum nt_opcode code);

/* Returns the opcode, or -EINVAL for NULL or an unknown name. */
int nt_opcode_parse(const char *name);

static inline bool nt_opcode_is_dma(enum nt_opcode code)
{
	return code == NT_OP_DMA_READ || code == NT_OP_DMA_WRITE;
}

/* The length of a cipher's tag, and 0 for any other opcode. */
static inline uint32_t nt_tag_bytes(enum nt_opcode code)
{
	return code == NT_OP_AES_GCM	    ? NT_AES_TAG_BYTES
	       : code == NT_OP_AES_CTR_SHA1 ? NT_HMAC_TAG_BYTES
					    : 0;
}

static inline bool nt_opcode_sends_data(enum nt_opcode code)
{
	return code == NT_OP_WRITE || code == NT_OP_DMA_WRITE || code == NT_OP_SEND;
}

/* The queue owns an operation and its buffers (NT_MEMORY_DEVICE) from enqueue until poll. */
struct nt_op {
	enum nt_opcode code;
	uint32_t len;  /* bytes of input; only a connection's read or write may have none */
	uint32_t room; /* bytes at dst, for an accelerator */
	const uint8_t *src;
	uint8_t *dst;
	const struct nt_region *region;
	uint64_t offset;
	/* With two or more, a DMA's local side is that many equal pieces, `stride` bytes apart. */
	uint32_t pieces, stride;
	uint8_t iv[NT_AES_IV_BYTES];
	uint64_t operand, expected;
	bool hollow; /* nobody reads the bytes, so a simulation moves none, or of a send the first
			few */

	int status; /* 0, -ENOSPC for too little room, -EBADMSG for a wrong tag, or the like */
	uint32_t produced; /* bytes of output */
	bool busy;	   /* kept by nictune/accel.h */
	void *user;
};

enum nt_site {
	NT_ON_DEVICE,
	NT_ON_CORE
};

/*
 * All zeros is plain AES-128 encryption. With a header, or to decrypt, `dst` must be `src`. The tag
 * follows the operation's `len` bytes in either direction. After a wrong tag they are undefined.
 */
struct nt_cipher_conf {
	uint8_t key_bytes;    /* 16 or 32; 0 means 16 */
	uint8_t header_bytes; /* at the start of an operation, which stay clear; it must have more
			       */
	uint8_t aad_bytes;    /* of those, which GCM authenticates; at most NT_MAX_AAD_BYTES */
	bool decrypts;
	uint8_t mac_key[NT_SHA1_BYTES];
};

static inline unsigned nt_key_bytes(const struct nt_cipher_conf *cipher)
{
	return cipher->key_bytes ? cipher->key_bytes : NT_AES_KEY_BYTES;
}

struct nt_queue_conf {
	enum nt_opcode code; /* either DMA opcode gives a queue for both */
	enum nt_site site;
	uint8_t key[NT_AES_MAX_KEY_BYTES];
	const char *const *patterns;
	unsigned pattern_count;
	struct nt_cipher_conf cipher;
};

struct nt_queue {
	/* Use nt_queue_enqueue(), which checks the operation first. */
	int (*enqueue)(struct nt_queue *queue, struct nt_op *op);
	/* Starts all that was enqueued. */
	void (*submit)(struct nt_queue *queue);
	/* Returns the number of finished operations, in order. */
	unsigned (*poll)(struct nt_queue *queue, struct nt_op **done, unsigned max);
	/* Finishes what is in flight first. A device that will not leaves the fabric wedged. */
	void (*close)(struct nt_queue *queue);
	const char *driver;
	enum nt_opcode code;
	unsigned max_pieces; /* 1 where the engine cannot gather */
	uint32_t max_bytes;  /* of an operation; 0 where the device has no limit of its own */
	/* A bit for the provider through which it reaches regions. None: they must be mapped. */
	unsigned providers;
	uint32_t header_bytes; /* a cipher's */
	bool is_in_place;
};

static inline bool nt_queue_takes(const struct nt_queue *queue, uint64_t len)
{
	return !queue->max_bytes || len <= queue->max_bytes;
}

static inline bool nt_queue_reaches(const struct nt_queue *queue, const struct nt_region *region)
{
	return queue->providers ? region->handles[__builtin_ctz(queue->providers)] : region->base;
}

/* -ENODEV: the node has no device free that does just this. The core never stands in for one. */
int nt_queue_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
		  struct nt_queue **out);

/* -EAGAIN: full, so poll first. -EINVAL: another opcode, a length out of bounds,
 * or memory that the device cannot reach. */
int nt_queue_enqueue(struct nt_queue *queue, struct nt_op *op);

#endif

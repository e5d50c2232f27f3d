/* Queues to DMA engines and accelerators, or to the same work on the calling core. */
#ifndef NICTUNE_QUEUE_H
#define NICTUNE_QUEUE_H

#include <nictune/fabric.h>

#define NT_QUEUE_DEPTH 256
#define NT_MAX_GATHER 16
#define NT_HOLLOW_BYTES 8
#define NT_AES_KEY_BYTES 16
#define NT_AES_IV_BYTES 12
#define NT_AES_TAG_BYTES 16
#define NT_SHA256_BYTES 32

/* An accelerator's buffers are one mbuf each, whose length has 16 bits. */
#define NT_ACCEL_MAX_BYTES (32 * NT_KIB)

/* Output room that is enough for every accelerator but inflate. */
#define NT_ACCEL_ROOM(len) ((len) + (len) / 8 + 512)

enum nt_opcode {
	NT_OP_NULL,	 /* nothing, to time the caller */
	NT_OP_DMA_READ,	 /* region + offset to dst */
	NT_OP_DMA_WRITE, /* src to region + offset */
	NT_OP_AES_GCM,	 /* AES-128-GCM: the ciphertext, then the tag */
	NT_OP_SHA256,
	NT_OP_DEFLATE, /* raw deflate, at the fastest level that builds its own codes */
	NT_OP_INFLATE,
	NT_OP_REGEX, /* writes no output: `produced` is the number of matches */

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

	int status;	   /* 0, -ENOSPC for too little room, or another negative errno */
	uint32_t produced; /* bytes of output */
	bool busy;	   /* kept by nictune/accel.h */
	void *user;
};

enum nt_site {
	NT_ON_DEVICE,
	NT_ON_CORE
};

struct nt_queue_conf {
	enum nt_opcode code; /* either DMA opcode gives a queue for both */
	enum nt_site site;
	uint8_t key[NT_AES_KEY_BYTES];
	const char *const *patterns;
	unsigned pattern_count;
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
};

static inline bool nt_queue_takes(const struct nt_queue *queue, uint64_t len)
{
	return !queue->max_bytes || len <= queue->max_bytes;
}

static inline bool nt_queue_reaches(const struct nt_queue *queue, const struct nt_region *region)
{
	return queue->providers ? region->handles[__builtin_ctz(queue->providers)] : region->base;
}

/* -ENODEV: the node has no such device free. The core never stands in for one. */
int nt_queue_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
		  struct nt_queue **out);

/* -EAGAIN: full, so poll first. -EINVAL: another opcode, a length out of bounds,
 * or memory that the device cannot reach. */
int nt_queue_enqueue(struct nt_queue *queue, struct nt_op *op);

#endif

/* Opens queues and connections, and checks each operation for every back end. */
#include <string.h>

#include "provider.h"

static const char *const opcode_names[NT_OPCODES] = {
	"null",		"dma_read", "dma_write", "aes_gcm", "sha256", "deflate", "inflate", "regex",
	"aes_ctr_sha1", "read",	    "write",	 "atomic",  "swap",   "send",	 "receive",
};

const char *nt_opcode_name(enum nt_opcode code)
{
	return opcode_names[code];
}

int nt_opcode_parse(const char *name)
{
	for (int code = 0; name && code < NT_OPCODES; code++)
		if (strcmp(name, opcode_names[code]) == 0)
			return code;
	return -EINVAL;
}

static int open_device(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
		       struct nt_queue **out)
{
	nt_queue_open_fn own = fabric->backend->devices[conf->code];
	int err = -ENODEV;

	for (int id = 0; err == -ENODEV && id < NT_PROVIDERS; id++) {
		const struct nt_provider *provider = fabric->providers->open[id];

		if (provider && provider->devices[conf->code])
			err = provider->devices[conf->code](fabric, conf, out);
	}
	return err == -ENODEV && own ? own(fabric, conf, out) : err;
}

static bool cipher_is_valid(const struct nt_cipher_conf *cipher)
{
	return (nt_key_bytes(cipher) == NT_AES_KEY_BYTES ||
		cipher->key_bytes == NT_AES_MAX_KEY_BYTES) &&
	       cipher->aad_bytes <= NT_MIN(cipher->header_bytes, NT_MAX_AAD_BYTES);
}

int nt_queue_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf, struct nt_queue **out)
{
	if (conf->code >= NT_OP_READ)
		return nt_fail(&fabric->error, -EINVAL, "%s needs a connection",
			       nt_opcode_name(conf->code));
	if (conf->code == NT_OP_REGEX && conf->pattern_count == 0)
		return nt_fail(&fabric->error, -EINVAL, "a regex queue needs patterns");
	if (!cipher_is_valid(&conf->cipher))
		return nt_fail(&fabric->error, -EINVAL, "a cipher's key or AAD has a wrong length");

	int err = conf->site == NT_ON_CORE ? fabric->backend->core(fabric, conf, out)
					   : open_device(fabric, conf, out);

	if (err == -ENODEV)
		return nt_fail(&fabric->error, err, "no free device offers %s",
			       nt_opcode_name(conf->code));
	if (err)
		return nt_fail(&fabric->error, err, "cannot open a queue for %s: %s",
			       nt_opcode_name(conf->code), strerror(-err));
	(*out)->code = conf->code;
	(*out)->header_bytes = conf->cipher.header_bytes;
	(*out)->is_in_place = conf->cipher.header_bytes || conf->cipher.decrypts ||
			      conf->code == NT_OP_AES_CTR_SHA1;
	return 0;
}

static const struct nt_provider *provider_of_conns(const struct nt_fabric *fabric)
{
	for (int id = 0; id < NT_PROVIDERS; id++)
		if (fabric->providers->open[id] && fabric->providers->open[id]->conn_open)
			return fabric->providers->open[id];
	return NULL;
}

bool nt_has_conns(const struct nt_fabric *fabric)
{
	return provider_of_conns(fabric);
}

int nt_conn_open(struct nt_fabric *fabric, const struct nt_conn_conf *conf, struct nt_conn **out)
{
	if (!conf->depth || conf->depth > NT_QUEUE_DEPTH || conf->receives > NT_QUEUE_DEPTH ||
	    !conf->doorbell_batch)
		return nt_fail(&fabric->error, -EINVAL,
			       "a connection needs a doorbell batch, and a depth of 1 to %d",
			       NT_QUEUE_DEPTH);
	return nt_has_conns(fabric) ? provider_of_conns(fabric)->conn_open(fabric, conf, out)
				    : nt_fail(&fabric->error, -ENODEV, "there is no RDMA device");
}

static bool is_in_region(const struct nt_queue *queue, const struct nt_op *op)
{
	return op->region && nt_queue_reaches(queue, op->region) && op->offset <= op->region->len &&
	       op->len <= op->region->len - op->offset &&
	       (op->pieces <= 1 || (op->pieces <= queue->max_pieces && op->len % op->pieces == 0));
}

static bool accel_is_valid(const struct nt_queue *queue, const struct nt_op *op)
{
	uint64_t max_len =
		op->code == NT_OP_INFLATE ? NT_ACCEL_ROOM(NT_ACCEL_MAX_BYTES) : NT_ACCEL_MAX_BYTES;
	uint32_t min_room = nt_tag_bytes(op->code)     ? op->len + nt_tag_bytes(op->code)
			    : op->code == NT_OP_SHA256 ? NT_SHA256_BYTES
						       : 0;

	return op->code == queue->code && op->len <= max_len && op->room >= min_room &&
	       op->room <= UINT16_MAX && op->len > queue->header_bytes &&
	       (!queue->is_in_place || op->dst == op->src);
}

/* A reliable connection's requests have the code of a read, and a datagram's that of a send. */
static bool is_valid(const struct nt_queue *queue, const struct nt_op *op)
{
	bool one_sided = queue->code == NT_OP_READ;

	switch (op->code) {
	case NT_OP_DMA_READ:
	case NT_OP_DMA_WRITE:
		return (one_sided || nt_opcode_is_dma(queue->code)) && is_in_region(queue, op);
	case NT_OP_READ:
	case NT_OP_WRITE:
		return one_sided && is_in_region(queue, op);
	case NT_OP_ATOMIC:
	case NT_OP_SWAP:
		return one_sided && is_in_region(queue, op) && op->len == NT_ATOMIC_BYTES &&
		       op->offset % NT_ATOMIC_BYTES == 0;
	case NT_OP_SEND:
		return one_sided || queue->code == NT_OP_SEND;
	case NT_OP_RECEIVE:
		return queue->code == NT_OP_RECEIVE;
	default:
		return accel_is_valid(queue, op);
	}
}

int nt_queue_enqueue(struct nt_queue *queue, struct nt_op *op)
{
	bool may_be_empty = op->code == NT_OP_READ || op->code == NT_OP_WRITE;

	return (op->len > 0 || may_be_empty) && nt_queue_takes(queue, op->len) &&
			       is_valid(queue, op)
		       ? queue->enqueue(queue, op)
		       : -EINVAL;
}

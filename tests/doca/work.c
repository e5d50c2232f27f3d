/* What the engines do. Each reads its source's data, and appends to its destination's. */
#include <string.h>

#include "objects.h"

#define HOP_BYTES (64 * NT_KIB)

const struct nt_kernel *double_kernel(enum nt_opcode code)
{
	static const struct nt_kernel *const kernels[NT_OPCODES] = {
		[NT_OP_SHA256] = &nt_kernel_sha256,
		[NT_OP_DEFLATE] = &nt_kernel_deflate,
		[NT_OP_INFLATE] = &nt_kernel_inflate,
	};

	return kernels[code];
}

static bool fits_limit(const struct doca_buf *buf, bool is_source)
{
	uint64_t len = 0;

	for (; buf; buf = buf->next)
		len += is_source ? buf->data_len : buf->len;
	return len <= doca_double.max_bytes;
}

static bool append(struct doca_buf *dst, uint8_t *data, size_t len)
{
	for (; dst && len; dst = dst->next) {
		size_t part = NT_MIN(len, dst->len - dst->data_len);

		if (part &&
		    !double_write(&dst->mmap->range, dst->address + dst->data_len, data, part))
			return false;
		dst->data_len += part;
		data += part;
		len -= part;
	}
	return !len;
}

static bool copy(const struct doca_buf *src, struct doca_buf *dst)
{
	uint8_t hop[HOP_BYTES];

	for (; src; src = src->next)
		for (size_t done = 0; done < src->data_len; done += HOP_BYTES) {
			size_t len = NT_MIN(src->data_len - done, HOP_BYTES);

			if (!double_read(&src->mmap->range, src->address + done, hop, len) ||
			    !append(dst, hop, len))
				return false;
		}
	return true;
}

static bool accelerate(struct doca_task *task)
{
	struct doca_buf *dst = task->dst;
	struct nt_op op = {.code = task->ctx->pool.code,
			   .len = (uint32_t)task->src->data_len,
			   .room = (uint32_t)(dst->len - dst->data_len),
			   .src = double_pointer(task->src->address),
			   .dst = double_pointer(dst->address + dst->data_len)};
	bool ok;

	if (op.code == NT_OP_AES_GCM) {
		memcpy(op.iv, task->iv, sizeof(op.iv));
		ok = op.room >= op.len + NT_AES_TAG_BYTES &&
		     !nt_kernel_aes_gcm.run(task->key->cipher, &op);
	} else {
		ok = (op.code != NT_OP_SHA256 || op.room >= NT_SHA256_BYTES) &&
		     !double_kernel(op.code)->run(task->ctx->kernel_state, &op);
	}
	dst->data_len += ok ? op.produced : 0;
	return ok;
}

bool double_run(struct doca_task *task)
{
	if (!fits_limit(task->src, true) || !fits_limit(task->dst, false))
		return false;
	return task->ctx->pool.code == NT_OP_DMA_READ ? copy(task->src, task->dst)
						      : accelerate(task);
}

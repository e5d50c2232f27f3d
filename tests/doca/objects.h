/* What DOCA keeps opaque. */
#ifndef NICTUNE_TEST_DOCA_OBJECTS_H
#define NICTUNE_TEST_DOCA_OBJECTS_H

#include <doca_buf_inventory.h>
#include <doca_pe.h>

#include <nictune/rng.h>

#include "double.h"
#include "fabric/core/core.h"

struct double_card {
	const char *profile;
	unsigned engines; /* a bit for each opcode */
	uint32_t dma_pieces;
};

struct doca_devinfo {
	const struct double_card *card;
	const char *pci;
};

struct doca_dev {
	struct doca_devinfo info;
	unsigned user_count;
};

/* Memory in some process. As an export descriptor, it is valid while its owner keeps the token. */
struct double_range {
	uint64_t pid, address, len, access, token_address, token;
};

struct doca_mmap {
	struct doca_dev *dev;
	struct double_range range;
	bool started, imported, thread_safe;
	atomic_uint buf_count, entered;
};

struct doca_buf {
	struct doca_buf_inventory *inventory;
	struct doca_mmap *mmap; /* NULL while it is free */
	struct doca_buf *next;
	uint64_t address;
	size_t len, data_len;
	bool chained; /* behind another */
	unsigned submitted_count;
};

typedef void (*double_callback)(void);

struct double_pool {
	enum nt_opcode code;
	uint32_t size;
	/* Gives a callback its library's type back. */
	void (*call)(double_callback callback, struct doca_task *task);
	double_callback on_success, on_error;
};

struct doca_aes_gcm_key {
	struct doca_ctx *ctx;
	unsigned start_count;
	void *cipher;
};

enum double_owner {
	DOUBLE_POOL,
	DOUBLE_USER,
	DOUBLE_DEVICE
};

struct doca_task {
	struct doca_ctx *ctx;
	enum double_owner owner;
	doca_error_t status;
	struct doca_buf *src, *dst;
	union doca_data user;
	struct doca_aes_gcm_key *key;
	const uint8_t *iv;
};

/* Also each library's object. */
struct doca_ctx {
	struct doca_dev *dev;
	struct doca_pe *pe;
	enum doca_ctx_states state;
	struct double_pool pool;
	struct doca_task *tasks;
	struct doca_task **submitted; /* oldest first; the first `flushed_count` may run */
	uint32_t allocated_count, submitted_count, flushed_count;
	unsigned start_count, key_count;
	void *kernel_state;
};

/* The provider gives each context one of its own, so the double's holds no more. */
struct doca_pe {
	struct doca_ctx *ctx;
	struct nt_rng rng;
	bool in_progress;
};

/* Aborts unless the double forgives. */
doca_error_t double_violate(const char *rule);

#define REQUIRE(condition, rule)                                                                   \
	do {                                                                                       \
		if (!(condition))                                                                  \
			return double_violate(rule);                                               \
	} while (0)

/* Whether the settings fail this call. */
bool double_fails(const char *call);

/* Zeroed. It aborts when memory runs out. */
void *double_alloc(size_t len);

doca_error_t double_supports(const struct doca_devinfo *device, enum nt_opcode code);

struct doca_ctx *double_ctx_create(struct doca_dev *dev);
doca_error_t double_ctx_configure(struct doca_ctx *ctx, const struct double_pool *pool);
doca_error_t double_ctx_destroy(struct doca_ctx *ctx);
doca_error_t double_task_alloc(struct doca_ctx *ctx, enum nt_opcode code,
			       const struct doca_task *wanted, struct doca_task **out);

/* Ends one submitted task, or gives false if none is ready. */
bool double_end_task(struct doca_ctx *ctx);

/* The engines' work. A context opens its kernel with its pool, and NULL is for DMA and AES. */
const struct nt_kernel *double_kernel(enum nt_opcode code);
bool double_run(struct doca_task *task);

/* Copy to or from any process's memory. False: it is gone, or no longer exported. */
bool double_read(const struct double_range *range, uint64_t address, void *data, size_t len);
bool double_write(const struct double_range *range, uint64_t address, void *data, size_t len);

/* Gives the range a token, and takes it back. */
bool double_publish(struct double_range *range);
void double_withdraw(const struct double_range *range);
bool double_is_published(const struct double_range *range);

static inline void *double_pointer(uint64_t address)
{
	return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

#endif

/*
 * The `doca` provider: a BlueField's DMA engine and accelerators.
 *
 * The soc runs all the work. Any other node only exports its regions, and has no engines. Memory
 * that DOCA will not register, export or import is merely out of its reach, because the run may
 * want it for RDMA alone.
 */
#ifndef NICTUNE_FABRIC_DOCA_H
#define NICTUNE_FABRIC_DOCA_H

#include <pthread.h>

#include <doca_buf.h>
#include <doca_ctx.h>
#include <doca_dev.h>
#include <doca_error.h>
#include <doca_mmap.h>
#include <doca_pe.h>
#include <doca_types.h>
#include <doca_version.h>

#include "../provider.h"

/* The test double's headers define it, so that no number from the double passes for a card's. */
#ifdef NT_DOCA_TEST_DOUBLE
#define NT_DOCA_DRIVER(library) "doca_" library "_test_double"
#else
#define NT_DOCA_DRIVER(library) "doca_" library
#endif

struct nt_doca_limits {
	uint64_t max_bytes; /* of an operation's input; 0 where the card lacks the engine */
	uint32_t max_pieces;
};

struct nt_doca {
	struct nt_fabric *fabric;
	struct doca_dev *dev;
	char pci[DOCA_DEVINFO_PCI_ADDR_SIZE];
	bool exports;
	struct nt_doca_limits limits[NT_OPCODES];
	char refusal[160]; /* why memory was last left out of reach */
};

/* A handle: local memory, or a peer's. */
struct nt_doca_memory {
	struct doca_mmap *mmap;
	/* Where DOCA cannot make the mmap thread-safe, queues take turns with its buffers. */
	bool needs_lock;
	pthread_mutex_t lock;
	uint8_t descriptor[]; /* of an import */
};

/* The provider's calls with the same names. */
int nt_doca_attach(void *state, void *data, size_t len, json_t **offer, void **handle);
int nt_doca_import(void *state, json_t *offer, const struct nt_region *region, void **handle);
void nt_doca_detach(void *state, void *handle);

/* One side of an operation: `pieces` of `piece_bytes` each, `stride` bytes apart. */
struct nt_doca_span {
	struct nt_doca_memory *memory;
	uintptr_t address;
	uint32_t piece_bytes, pieces, stride;
	struct doca_buf *list; /* while it is described to DOCA */
};

struct doca_buf_inventory;

/* Sets `list`: full buffers for a source, else empty ones. Release the span also after an error. */
doca_error_t nt_doca_span_describe(struct nt_doca_span *span, struct doca_buf_inventory *inventory,
				   bool is_source);
void nt_doca_span_release(struct nt_doca_span *span);

#endif

/*
 * A tenant's half: what it runs on the card, or on the host. Each of its cores is a cell, which is
 * a run of actors on a fabric of its own, whose only devices are the rings of an arena.
 */
#ifndef NICTUNE_TENANT_HALF_H
#define NICTUNE_TENANT_HALF_H

#include "../fabric/provider.h"
#include "../node/run.h"
#include "arena.h"
#include "stripes.h"

#define PORT_BUFFERS 512 /* more than an actor's port holds */

/* All that a half is told, beside its options. It holds no pointer. */
struct brief {
	struct tenant tenant;
	struct stripes stripes;
	struct nt_tuning tuning;
	enum nt_role role;
	uint64_t seed, nonce;
	unsigned devices; /* a bit for each accelerator that the dispatcher has */
	bool has_library;
	/* For a process: the CPUs that its cells take in turn. */
	unsigned cpus[MAX_TENANT_CORES], cpu_count;
	bool yields;
};

struct cell {
	struct nt_fabric fabric;
	struct half *half;
	struct arena_ends ends;
	bool has_news; /* that the dispatcher has not seen */
	uint8_t *memory;
	size_t memory_left_bytes;

	struct nt_call calls[NT_TENANT_CALLS];
	unsigned submitted, delivered, blocking;
	struct nt_queue *software[NT_OPCODES]; /* for the accelerators that the card lacks */

	struct nt_port port;
	uint8_t (*buffers)[NT_TENANT_PACKET_BYTES], *free_buffers[PORT_BUFFERS];
	unsigned free_count;

	struct nt_providers providers;
	struct nt_run_state state;
};

struct half {
	struct brief brief;
	struct nt_fabric *fabric; /* the node's, or its own process's */
	const struct nt_tenant_app *app;
	void *library;
	uint8_t *memory;
	const char *why_unstriped; /* although its brief has stripes */
	struct cell *cells;
	atomic_bool is_down;
	struct nt_error error;
};

static inline struct cell *cell_of(const struct nt_fabric *fabric)
{
	return (struct cell *)fabric;
}

/*
 * half.c. For one with its brief and its fabric, in this order. The first runs no tenant's code.
 * The second takes the path of the library, if it has one. All leave any message in its `error`.
 */
int nt_half_reserve(struct half *half);
int nt_half_load(struct half *half, nt_catalog_fn catalog, const char *library);
int nt_half_open(struct half *half, json_t *options, struct arena *arenas);
/* As a new reference: any `failure`, and why it is `unstriped`. */
json_t *nt_half_describe(const struct half *half);
/* The same after its cells have stopped, with their `metrics`. */
json_t *nt_half_report(struct half *half);
void nt_half_close(struct half *half);

/* The cells that take turns on one core. */
struct shift {
	struct nt_fabric *fabric;
	struct cell *cells[MAX_TENANTS * MAX_TENANT_CORES], *unpublished;
	atomic_uint count;
	unsigned next;
};

/* Never fails: a cell that does takes its half down. */
int nt_shift_step(void *shift);

/* cell.c */
int nt_cell_open(struct half *half, unsigned index, json_t *options, struct arena *arena);
void nt_cell_publish(struct cell *cell);
/* Takes the first packet of a ring, and charges a simulated core for it. */
void nt_cell_consume(struct cell *cell, struct ring_end *from, uint32_t len);
bool nt_cell_to_wire(struct cell *cell, unsigned class, const void *frame, uint32_t len);

/* gate.c: a `prepare` function for a cell's run. */
int nt_gate_prepare(struct nt_run *run);

#endif

/* The tables actor's state. */
#ifndef NICTUNE_RKV_TABLES_H
#define NICTUNE_RKV_TABLES_H

#include "lsm.h"
#include "rkv.h"

/* The level whose size the tables of a whole copy have. */
#define RKV_COPY_LEVEL 3

struct rkv_transfer {
	bool is_running;
	uint64_t serial; /* of the piece that it waits for */
	uint64_t asked_ns;
	struct rkv_mark mark;	   /* of the first piece */
	struct rkv_bare_item last; /* that came */
	struct rkv_output output;
};

struct rkv_tables {
	struct rkv_lsm lsm;
	struct rkv_output flush;
	struct rkv_transfer transfer;
	struct rkv_buffer piece;
	uint64_t told_slot;
	uint64_t stuck_since_ns; /* with an answer that finds no message, or 0 */
	uint64_t flushes, transfers;
};

/* transfer.c: for RKV_FETCH, RKV_PULL and RKV_PIECE. */
int rkv_transfer_handle(struct nt_actor *self, const struct nt_message *message);

#endif

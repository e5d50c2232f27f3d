/* The test double's doca_pe.h: only what the provider calls. */
#ifndef NICTUNE_DOUBLE_PE_H
#define NICTUNE_DOUBLE_PE_H

#include <doca_ctx.h>

struct doca_pe;
struct doca_task;

enum doca_task_submit_flag {
	DOCA_TASK_SUBMIT_FLAG_NONE,
	DOCA_TASK_SUBMIT_FLAG_FLUSH
};

doca_error_t doca_pe_create(struct doca_pe **);
doca_error_t doca_pe_connect_ctx(struct doca_pe *, struct doca_ctx *);
uint8_t doca_pe_progress(struct doca_pe *);
doca_error_t doca_pe_destroy(struct doca_pe *);

doca_error_t doca_task_submit_ex(struct doca_task *, uint32_t);
doca_error_t doca_task_get_status(const struct doca_task *);
void doca_task_free(struct doca_task *);

#endif

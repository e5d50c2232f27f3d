/* Each accelerator's work in software. */
#ifndef NICTUNE_FABRIC_CORE_H
#define NICTUNE_FABRIC_CORE_H

#include "../backend.h"

struct nt_kernel {
	const char *library;
	/* Optional, with `close`. */
	int (*open)(const struct nt_queue_conf *conf, struct nt_error *error, void **state);
	/* Sets `op->produced` and returns the status. */
	int (*run)(void *state, struct nt_op *op);
	void (*close)(void *state);
};

extern const struct nt_kernel nt_kernel_null, nt_kernel_copy, nt_kernel_aes_gcm,
	nt_kernel_aes_ctr_sha1, nt_kernel_sha256, nt_kernel_deflate, nt_kernel_inflate,
	nt_kernel_regex;

/* A queue whose operations run inside `submit`. */
int nt_core_queue_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
		       struct nt_queue **out);

/* A software device: a queue whose operations run in a thread on the node's engine CPU. */
int nt_thread_queue_open(struct nt_fabric *fabric, const struct nt_queue_conf *conf,
			 struct nt_queue **out);

#endif

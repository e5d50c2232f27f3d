/*
 * A test double for DOCA, written from NVIDIA's public reference. Its timings mean nothing.
 *
 * Tasks run only inside doca_pe_progress(), once flushed, and in a random order. A call that breaks
 * one of DOCA's rules aborts the program. Where the reference is silent, the double is strict.
 *
 * Listing the devices resets `doca_double` from the environment:
 *   NICTUNE_DOCA_PROFILE    bluefield2 (the default), bluefield3, no-dma or none
 *   NICTUNE_DOCA_MAX_BYTES  the size limit of every engine, by default 2 MiB
 *   NICTUNE_DOCA_MAX_TASKS  the most in a context's pool, by default 1024
 *   NICTUNE_DOCA_FAIL_TASK  N: the process's Nth task to run fails
 *   NICTUNE_DOCA_FAIL_CALL  NAME: every such call fails; NAME:N: the Nth does
 *   NICTUNE_DOCA_STALL      1: doca_pe_progress() does nothing
 *
 * The calls that can fail are doca_devinfo_create_list, doca_dev_open, doca_mmap_start,
 * doca_mmap_export_pci, doca_mmap_create_from_export, doca_mmap_enable_thread_safety,
 * doca_buf_chain_list, doca_pe_create, doca_ctx_start, doca_aes_gcm_key_create and
 * doca_task_submit_ex.
 */
#ifndef NICTUNE_TEST_DOCA_DOUBLE_H
#define NICTUNE_TEST_DOCA_DOUBLE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Each profile's card. A plain NIC comes before it in the list. */
#define DOCA_DOUBLE_PCI "0000:03:00.0"

struct doca_double {
	uint64_t max_bytes, fail_task;
	uint32_t max_tasks;
	const char *fail_call;
	bool stalls;
	bool starts_slowly;	/* a context is running only after some progress */
	bool survives_failures; /* a failed task leaves its context running */
	bool forgives;		/* a broken rule only fails the call, and sets `violation` */

	const char *_Atomic violation;
	_Atomic uint64_t tasks_run, overtakes, doorbells, matched_calls;
};

extern struct doca_double doca_double;

/* Reads the settings from the environment, and clears the counts. */
void doca_double_reset(void);

#endif

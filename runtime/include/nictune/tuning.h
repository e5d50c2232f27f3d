/* The runtime's settings, as tuning.json gives them. docs/settings.md describes each. */
#ifndef NICTUNE_TUNING_H
#define NICTUNE_TUNING_H

#include <nictune/queue.h>

#define NT_TUNING_FORMAT 1

/* What a `null` size threshold reads as: no size is large enough. */
#define NT_NEVER UINT64_MAX

struct nt_tuning {
	double mean_thresh_us, tail_thresh_us;
	double drr_quantum_us[4]; /* for requests of 64, 256, 1024 and 1500 bytes */
	double hysteresis, busy_share;
	uint64_t mailbox_thresh;
	uint64_t watchdog_ms;
	uint64_t port_burst;
	uint64_t channel_batch;
	uint64_t frame_bytes;		       /* of bulk data on a packet port */
	uint64_t chunk_bytes[NT_OPCODES];      /* the most in one DMA */
	uint64_t batch[NT_OPCODES];	       /* operations a submit */
	uint64_t device_min_bytes[NT_OPCODES]; /* smaller operations stay off the device */
	uint64_t doorbell_batch[NT_ROLES];
	uint64_t rdma_depth;
	uint64_t min_range_bytes[NT_ROLES];  /* of that side's memory, for a ring to span */
	uint64_t rdma_min_bytes[NT_OPCODES]; /* from here on, a DMA goes by RDMA where it can */
	/* Shares of the work, from A1 on. They need not add up to 1: an app divides by their sum.
	 */
	double replicate_mix[3];
	double rkvs_mix[5];
	double host_soc_budget_gbps; /* negative for none */
	/* What a tenant pays for an accelerator: its time for a request, and for each KiB of that.
	 */
	double request_us[NT_OPCODES], kib_us[NT_OPCODES];
	uint64_t cache_way_bytes; /* after which the sets of the soc's shared cache repeat */
};

/* A ring lies in the host's memory, and its copy in the soc's. */
static inline uint64_t nt_min_range_bytes(const struct nt_tuning *tuning)
{
	return NT_MAX(tuning->min_range_bytes[NT_HOST], tuning->min_range_bytes[NT_SOC]);
}

void nt_tuning_defaults(struct nt_tuning *tuning);

/* Both change only the settings that they name, and nothing if any is unknown or out of range. */
int nt_tuning_load(struct nt_tuning *tuning, const char *path, struct nt_error *error);
int nt_tuning_apply(struct nt_tuning *tuning, json_t *values, struct nt_error *error);

/* Every setting's `value`, `min` and `max` by name, as a new reference. */
json_t *nt_tuning_describe(const struct nt_tuning *tuning);

#endif

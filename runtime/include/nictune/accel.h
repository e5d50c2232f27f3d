/*
 * The accelerator API, for DMA too. It batches operations, and runs each on the device or on the
 * calling core by its size, as the tuning says. Without the device, all run on the core. Where
 * host and soc share no memory, RDMA takes the core's place for a DMA. Every cipher
 * follows the settings of `aes_gcm`, the one that is measured.
 */
#ifndef NICTUNE_ACCEL_H
#define NICTUNE_ACCEL_H

#include <nictune/conn.h>
#include <nictune/tuning.h>

struct nt_accel;

struct nt_accel_stats {
	uint64_t device_ops, core_ops, rdma_ops, submits;
	uint64_t refusals; /* by the device or the connection, as when it is full */
};

/* `conf->site` is ignored. */
int nt_accel_open(struct nt_fabric *fabric, const struct nt_tuning *tuning,
		  const struct nt_queue_conf *conf, struct nt_accel **out);

/* Gives a DMA accelerator the connection to the regions' owner. It closes that when it halts. */
void nt_accel_use_rdma(struct nt_accel *accel, struct nt_conn *conn);

/*
 * The operation is finished, and `op->status` holds, once `op->busy` is false: at once on the
 * core, after some later step on the device. So those
 * of different sizes can finish out of order. -EAGAIN: step and try again.
 */
int nt_accel_start(struct nt_accel *accel, struct nt_op *op);

/* Submits a partial batch and collects what finished. -ETIMEDOUT: the device has stalled. */
int nt_accel_step(struct nt_accel *accel);

const struct nt_accel_stats *nt_accel_stats(const struct nt_accel *accel);

/* Closes the queues to devices, so that none touches a buffer any more. */
void nt_accel_halt(struct nt_accel *accel);
void nt_accel_close(struct nt_accel *accel);

#endif

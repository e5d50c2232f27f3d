#include <string.h>

#include <nictune/accel.h>

#define STALL_NS (10 * NT_S)
#define POLL_BURST 64

/* A queue whose operations finish later: the device's, or the connection's. */
struct lane {
	struct nt_queue *queue;
	unsigned unsubmitted, in_flight;
	uint64_t quiet_since_ns; /* 0 while it is idle or answering */
};

struct nt_accel {
	struct nt_fabric *fabric;
	const struct nt_tuning *tuning;
	struct nt_queue *core;
	struct nt_conn *conn;
	struct lane device, rdma;
	uint64_t batch;
	struct nt_accel_stats stats;
};

static enum nt_opcode tuned_as(enum nt_opcode code)
{
	return nt_tag_bytes(code) ? NT_OP_AES_GCM : code;
}

static bool wants_device(const struct nt_tuning *tuning, enum nt_opcode code)
{
	const uint64_t *min_bytes = tuning->device_min_bytes;

	if (nt_opcode_is_dma(code))
		return min_bytes[NT_OP_DMA_READ] != NT_NEVER ||
		       min_bytes[NT_OP_DMA_WRITE] != NT_NEVER;
	return min_bytes[tuned_as(code)] != NT_NEVER;
}

int nt_accel_open(struct nt_fabric *fabric, const struct nt_tuning *tuning,
		  const struct nt_queue_conf *conf, struct nt_accel **out)
{
	struct nt_accel *accel = nt_memory_alloc(fabric, NT_MEMORY_PLAIN, sizeof(*accel));
	struct nt_queue_conf queue = *conf;

	if (!accel)
		return -ENOMEM;
	accel->fabric = fabric;
	accel->tuning = tuning;
	/* DMA has no batch of its own: a step's transfers are submitted together. */
	accel->batch =
		nt_opcode_is_dma(conf->code) ? NT_QUEUE_DEPTH : tuning->batch[tuned_as(conf->code)];
	queue.site = NT_ON_CORE;

	int err = nt_queue_open(fabric, &queue, &accel->core);

	queue.site = NT_ON_DEVICE;
	if (!err && wants_device(tuning, conf->code))
		err = nt_queue_open(fabric, &queue, &accel->device.queue);
	explicit_bzero(&queue, sizeof(queue));
	if (err == -ENODEV)
		nt_error_clear(&fabric->error);
	else if (err) {
		nt_accel_close(accel);
		return err;
	}
	*out = accel;
	return 0;
}

void nt_accel_use_rdma(struct nt_accel *accel, struct nt_conn *conn)
{
	accel->conn = conn;
	accel->rdma.queue = &conn->requests;
}

/* Batching saves a core nothing, so the operation is finished on return. */
static int run_on_core(struct nt_accel *accel, struct nt_op *op)
{
	int err = nt_queue_enqueue(accel->core, op);

	if (err)
		return err;
	accel->core->submit(accel->core);
	accel->core->poll(accel->core, &op, 1);
	accel->stats.core_ops++;
	return 0;
}

static void submit(struct nt_accel *accel, struct lane *lane)
{
	lane->queue->submit(lane->queue);
	lane->unsubmitted = 0;
	accel->stats.submits++;
}

static bool suits_device(const struct nt_accel *accel, const struct nt_op *op)
{
	const struct nt_queue *device = accel->device.queue;

	if (!device || op->len < accel->tuning->device_min_bytes[tuned_as(op->code)] ||
	    op->pieces > device->max_pieces || !nt_queue_takes(device, op->len))
		return false;
	return !nt_opcode_is_dma(op->code) ||
	       (nt_queue_reaches(device, op->region) &&
		(!accel->conn || op->len < accel->tuning->rdma_min_bytes[op->code]));
}

int nt_accel_start(struct nt_accel *accel, struct nt_op *op)
{
	bool on_device = suits_device(accel, op);
	struct lane *lane = on_device ? &accel->device : &accel->rdma;

	if (!lane->queue)
		return run_on_core(accel, op);

	int err = nt_queue_enqueue(lane->queue, op);

	accel->stats.refusals += err != 0;
	if (err)
		return err;
	op->busy = true;
	lane->in_flight++;
	accel->stats.device_ops += on_device;
	accel->stats.rdma_ops += !on_device;
	if (++lane->unsubmitted == accel->batch)
		submit(accel, lane);
	return 0;
}

static int check_stall(struct nt_accel *accel, struct lane *lane)
{
	uint64_t now_ns = nt_now_ns(accel->fabric);

	if (!lane->quiet_since_ns)
		lane->quiet_since_ns = now_ns;
	if (now_ns < lane->quiet_since_ns + STALL_NS)
		return NT_IDLE;
	return nt_fail(&accel->fabric->error, -ETIMEDOUT, "the device %s finished nothing in %d s",
		       lane->queue->driver, (int)(STALL_NS / NT_S));
}

static int step_lane(struct nt_accel *accel, struct lane *lane)
{
	struct nt_op *done[POLL_BURST];

	if (!lane->in_flight)
		return NT_IDLE;
	if (lane->unsubmitted)
		submit(accel, lane);

	unsigned count = lane->queue->poll(lane->queue, done, POLL_BURST);

	if (!count)
		return check_stall(accel, lane);
	for (unsigned i = 0; i < count; i++)
		done[i]->busy = false;
	lane->in_flight -= count;
	lane->quiet_since_ns = 0;
	return NT_BUSY;
}

int nt_accel_step(struct nt_accel *accel)
{
	int device = step_lane(accel, &accel->device), rdma = step_lane(accel, &accel->rdma);

	return device < 0 || rdma < 0 ? NT_MIN(device, rdma) : NT_MAX(device, rdma);
}

const struct nt_accel_stats *nt_accel_stats(const struct nt_accel *accel)
{
	return &accel->stats;
}

void nt_accel_halt(struct nt_accel *accel)
{
	if (accel->device.queue)
		accel->device.queue->close(accel->device.queue);
	if (accel->conn)
		accel->conn->close(accel->conn);
	accel->conn = NULL;
	accel->device = accel->rdma = (struct lane){0};
}

void nt_accel_close(struct nt_accel *accel)
{
	nt_accel_halt(accel);
	if (accel->core)
		accel->core->close(accel->core);
	nt_memory_free(accel->fabric, NT_MEMORY_PLAIN, accel, sizeof(*accel));
}

/* Batches of one operation through the accelerator API, on the pieces of the file `input`. */
#include "bench.h"

#define MAX_BATCH 128

struct engine {
	struct nt_accel *accel;
	struct nt_error *error;
	struct stopwatch stopwatch;
	const uint8_t *input;
	uint32_t size, pieces, next_piece;
	unsigned batch;
	struct nt_op ops[MAX_BATCH];
};

static int step(void *arg)
{
	struct engine *self = arg;
	unsigned started = 0;
	int err = 0;

	for (struct nt_op *op = self->ops; !err && op < self->ops + self->batch; op++) {
		if (op->busy)
			continue;
		if (op->status)
			return nt_fail(self->error, op->status, "an operation failed");
		/* A cipher works in place, as it does for the peer. */
		op->src = nt_tag_bytes(op->code)
				  ? op->dst
				  : self->input + (size_t)self->next_piece * self->size;
		self->next_piece = self->next_piece + 1 < self->pieces ? self->next_piece + 1 : 0;
		err = nt_accel_start(self->accel, op);
		started++;
	}
	if (!err)
		err = nt_accel_step(self->accel);
	return err < 0 ? err : stopwatch_add(&self->stopwatch, started);
}

static int read_input(struct engine *self, struct nt_run *run)
{
	size_t bytes = (size_t)self->pieces * self->size;
	uint8_t *input = nt_run_alloc(run, NT_MEMORY_DEVICE, bytes);
	struct nt_file *file = NULL;
	int err = input ? nt_run_open(run, "input", &file) : -ENOMEM;

	if (err)
		return err;
	if (nt_file_read(run->fabric, file, input, bytes) != (ssize_t)bytes)
		err = nt_fail(run->error, -EIO, "the input is too short");
	nt_file_close(run->fabric, file);
	self->input = input;
	return err;
}

int bench_engine(struct nt_run *run)
{
	struct engine *self = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*self));
	int code = nt_opcode_parse(nt_run_text(run, "op"));

	if (!self || code < 0)
		return self ? code : -ENOMEM;
	self->error = run->error;
	self->size = (uint32_t)nt_run_number(run, "size", 1, NT_ACCEL_MAX_BYTES);
	self->pieces = (uint32_t)nt_run_number(run, "pieces", 1, 4096);
	self->batch = (unsigned)run->tuning.batch[code];

	uint32_t room = NT_ROUND_UP(NT_ACCEL_ROOM(self->size), 64);
	uint8_t *outputs = nt_run_alloc(run, NT_MEMORY_DEVICE, (size_t)self->batch * room);
	int err = outputs ? read_input(self, run) : -ENOMEM;

	for (size_t i = 0; !err && i < self->batch; i++)
		self->ops[i] = (struct nt_op){code, self->size, room, .dst = outputs + i * room};
	if (!err)
		err = nt_run_accel(run, &(struct nt_queue_conf){.code = code}, &self->accel);
	if (!err)
		err = stopwatch_open(&self->stopwatch, run);
	return err ? err : nt_run_worker(run, step, self, true);
}

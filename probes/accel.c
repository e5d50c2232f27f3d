/*
 * An accelerator, or the same work on the calling core. `size` counts the bytes of text, also for
 * inflate. The `null` operation times the measurement loop itself.
 */
#include <string.h>

#include <nictune/rng.h>

#include "probes.h"

/* Inputs take turns, or the branch predictor would learn the only one. */
#define SAMPLES 16

static const char *const patterns[] = {
	"\"(GET|POST) /admin/[0-9]+",
	"\" 50[0-9] [0-9]+ ",
	"trace=0[0-9a-f]{4}f",
	"192\\.0\\.2\\.1[0-9] ",
	"(?i)union\\s+select",
	"\\.\\./\\.\\./",
	"<script[^>]*>",
	"/api/orders/[0-9]{4} H",
};

struct accel {
	struct queue_target target;
	uint32_t size, room;
	struct nt_op samples[SAMPLES]; /* finished on the core, as the reference */
	unsigned turn;
	struct nt_queue *inflater;
	uint8_t *scratch;
};

static int run_now(struct nt_queue *queue, struct nt_op *op)
{
	int err = nt_queue_enqueue(queue, op);

	if (err)
		return err;
	queue->submit(queue);
	queue->poll(queue, &op, 1);
	return op->status;
}

static int issue(void *context, const uint32_t *tickets, unsigned count)
{
	struct accel *accel = context;

	for (unsigned i = 0; i < count; i++) {
		struct nt_op *op = &accel->target.ops[nt_ticket_slot(tickets[i])];
		struct nt_op *sample = &accel->samples[accel->turn++ % SAMPLES];

		op->src = sample->src;
		op->len = sample->len;
		op->user = sample;
	}
	return queue_target_issue(context, tickets, count);
}

/* Two compressors need not agree on the bytes, only on what they inflate to. */
static bool inflates_to_input(struct accel *accel, const struct nt_op *op)
{
	struct nt_op back = {.code = NT_OP_INFLATE,
			     .src = op->dst,
			     .len = op->produced,
			     .dst = accel->scratch,
			     .room = accel->room};

	return run_now(accel->inflater, &back) == 0 && back.produced == op->len &&
	       memcmp(back.dst, op->src, op->len) == 0;
}

static bool is_right(struct accel *accel, const struct nt_op *op, bool thorough)
{
	const struct nt_op *sample = op->user;

	if (op->code == NT_OP_DEFLATE)
		return thorough ? inflates_to_input(accel, op) : op->produced > 0;
	if (op->produced != sample->produced)
		return false;
	return !thorough || op->code == NT_OP_REGEX ||
	       memcmp(op->dst, sample->dst, op->produced) == 0;
}

static int check(void *context, const uint32_t *tickets, unsigned count, bool thorough)
{
	struct accel *accel = context;

	for (unsigned i = 0; i < count; i++) {
		const struct nt_op *op = &accel->target.ops[nt_ticket_slot(tickets[i])];

		if (!is_right(accel, op, thorough))
			return nt_fail(accel->target.run->error, -EBADMSG, "%s gave a wrong %s",
				       accel->target.queue->driver, nt_opcode_name(op->code));
	}
	return 0;
}

/* Runs each sample on the core. With `feed_back`, its output becomes its input. */
static int run_samples(struct nt_run *run, struct accel *accel, const struct nt_queue_conf *conf,
		       bool feed_back)
{
	uint8_t *outputs = nt_run_alloc(run, NT_MEMORY_DEVICE, (size_t)SAMPLES * accel->room);
	struct nt_queue *queue = NULL;
	int err = outputs ? nt_run_queue(run, conf, &queue) : -ENOMEM;

	for (size_t i = 0; !err && i < SAMPLES; i++) {
		struct nt_op *sample = &accel->samples[i];

		sample->code = conf->code;
		sample->dst = outputs + i * accel->room;
		sample->room = accel->room;
		err = run_now(queue, sample);
		if (feed_back) {
			sample->src = sample->dst;
			sample->len = sample->produced;
		}
	}
	return err;
}

static int make_samples(struct nt_run *run, struct accel *accel, const struct nt_queue_conf *conf)
{
	struct nt_queue_conf helper = {.site = NT_ON_CORE, .code = NT_OP_DEFLATE};
	uint8_t *text = nt_run_alloc(run, NT_MEMORY_DEVICE, (size_t)SAMPLES * accel->size);

	accel->scratch = nt_run_alloc(run, NT_MEMORY_DEVICE, accel->room);
	if (!text || !accel->scratch)
		return -ENOMEM;
	nt_fill_text(text, (size_t)SAMPLES * accel->size, run->seed);
	for (size_t i = 0; i < SAMPLES; i++)
		accel->samples[i] =
			(struct nt_op){.src = text + i * accel->size, .len = accel->size};

	int err = conf->code == NT_OP_INFLATE ? run_samples(run, accel, &helper, true) : 0;

	helper.code = NT_OP_INFLATE;
	if (conf->code == NT_OP_DEFLATE)
		return nt_run_queue(run, &helper, &accel->inflater);
	return err ? err : run_samples(run, accel, conf, false);
}

int probe_accel(struct nt_run *run)
{
	int code = nt_opcode_parse(nt_run_text(run, "op"));
	struct nt_queue_conf conf = {code, NT_ON_CORE, .patterns = patterns, NT_COUNT(patterns)};
	struct nt_load_conf load = nt_run_load_conf(run);
	struct accel *accel = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*accel));

	if (!accel)
		return -ENOMEM;
	if (code < 0 || nt_opcode_is_dma(code) || load.depth > NT_QUEUE_DEPTH)
		return nt_fail(run->error, -EINVAL,
			       "the task needs an accelerator, %d deep at most", NT_QUEUE_DEPTH);
	accel->size = (uint32_t)nt_run_number(run, "size", 1, NT_ACCEL_MAX_BYTES);
	load.peak_percent = (unsigned)nt_run_number_or(run, "load_percent", 1, 1000, 0);
	accel->room = NT_ROUND_UP(NT_ACCEL_ROOM(accel->size), 64);
	nt_fill_pattern(conf.key, sizeof(conf.key), run->seed);

	uint8_t *outputs = nt_run_alloc(run, NT_MEMORY_DEVICE, (size_t)load.depth * accel->room);
	int err = outputs ? make_samples(run, accel, &conf) : -ENOMEM;

	if (!err)
		err = queue_target_open(&accel->target, run, conf);
	if (err)
		return err;
	for (size_t slot = 0; slot < load.depth; slot++)
		accel->target.ops[slot] = (struct nt_op){
			.code = code, .dst = outputs + slot * accel->room, .room = accel->room};
	return nt_run_load(run, &load,
			   &(struct nt_load_target){accel, issue, queue_target_reap, check},
			   (struct nt_load_units){.bytes = code == NT_OP_NULL ? 0 : accel->size});
}

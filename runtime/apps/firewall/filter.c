/* The actor. It judges a frame by its first piece, so no frame is ever copied. */
#include <rte_common.h>

#include "firewall.h"

#define PARSE_INSTRUCTIONS 100
#define AHEAD 4 /* packets, whose headers are fetched meanwhile */

struct arrival {
	bool is_piece;
	struct piece piece;
	struct frame frame;
	enum firewall_verdict verdict; /* of a first piece */
};

/* The flows of one IP version in a burst. */
struct batch {
	struct flow *flows[NT_MAX_BURST];
	unsigned count;
};

struct filter {
	struct piece_order order;
	enum firewall_verdict verdict; /* of the frame that `order` is in */
	uint64_t strays;
	struct arrival arrivals[NT_MAX_BURST];
	struct batch batches[2];
};

/* FIREWALL_UNMATCHED leaves it to the rules. */
static enum firewall_verdict read_headers(const struct rules *rules, struct frame *frame)
{
	enum frame_flaw flaw = frame_read_flow(frame);

	if (flaw == FRAME_NOT_IP)
		return rules->allows_non_ip ? FIREWALL_ALLOWED : FIREWALL_NOT_IP;
	return !flaw ? FIREWALL_UNMATCHED : flaw == FRAME_CUT ? FIREWALL_CUT : FIREWALL_MALFORMED;
}

static void admit(struct nt_actor *self, const struct nt_packet *packet, struct arrival *arrival)
{
	const struct firewall *firewall = self->arg;
	const struct piece *piece = &arrival->piece;
	struct filter *filter = self->state;

	nt_work(self->fabric, NT_WORK_INSTRUCTIONS, CARRIER_INSTRUCTIONS + PARSE_INSTRUCTIONS);
	arrival->is_piece = piece_read(packet, nt_actor_port(self), &arrival->piece);
	if (!arrival->is_piece || piece->index)
		return;
	arrival->frame.data = piece->data;
	arrival->frame.len = piece->len;
	arrival->frame.wire_bytes = piece->wire_bytes;
	arrival->verdict = read_headers(&firewall->rules, &arrival->frame);
	if (arrival->verdict != FIREWALL_UNMATCHED)
		return;

	struct batch *batch = &filter->batches[arrival->frame.flow.version == 6];

	batch->flows[batch->count++] = &arrival->frame.flow;
}

static void judge(struct nt_actor *self, const struct classifier *classifier, struct batch *batch)
{
	const struct rules *rules = &((const struct firewall *)self->arg)->rules;
	uint32_t numbers[NT_MAX_BURST];

	classifier_match(classifier, self->fabric, (const struct flow *const *)batch->flows,
			 batch->count, numbers);
	nt_touch(self->fabric, NT_MAX(rules->count, 1) * sizeof(struct rule), batch->count);
	for (unsigned i = 0; i < batch->count; i++)
		if (numbers[i])
			container_of(batch->flows[i], struct arrival, frame.flow)->verdict =
				rules->all[numbers[i] - 1].allows ? FIREWALL_ALLOWED
								  : FIREWALL_DENIED;
	batch->count = 0;
}

/* After -EAGAIN the piece comes again, so nothing may have changed. */
static int answer(struct nt_actor *self, const struct nt_packet *packet,
		  const struct arrival *arrival)
{
	struct filter *filter = self->state;
	const struct piece *piece = &arrival->piece;
	struct piece_order order = filter->order;
	int err = 0;

	if (!arrival->is_piece || !piece_follow(&order, piece)) {
		filter->strays++;
		return 0;
	}
	if (!piece->index)
		filter->verdict = arrival->verdict;
	if (filter->verdict == FIREWALL_ALLOWED)
		err = carrier_return(self, packet);
	else if (piece->is_last)
		err = carrier_answer(self, &(struct piece){.ticket = piece->ticket,
							   .is_last = true,
							   .verdict = filter->verdict});
	if (!err)
		filter->order = order;
	return err;
}

static int on_burst(struct nt_actor *self, const struct nt_packet *packets, unsigned count)
{
	const struct firewall *firewall = self->arg;
	struct filter *filter = self->state;

	for (unsigned i = 0; i < count; i++) {
		const uint8_t *later = packets[NT_MIN(i + AHEAD, count - 1)].data;

		__builtin_prefetch(later);
		__builtin_prefetch(later + RTE_CACHE_LINE_MIN_SIZE);
		admit(self, &packets[i], &filter->arrivals[i]);
	}
	for (size_t i = 0; i < NT_COUNT(filter->batches); i++)
		judge(self, &firewall->classifiers[i], &filter->batches[i]);
	for (unsigned i = 0; i < count; i++) {
		int err = answer(self, &packets[i], &filter->arrivals[i]);

		if (err)
			return err == -EAGAIN ? (int)i : err;
	}
	return (int)count;
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	nt_run_metric(run, "strays", (double)((struct filter *)self->state)->strays);
	return 0;
}

const struct nt_actor_def firewall_actor = {
	.name = "firewall",
	.state_bytes = sizeof(struct filter),
	.on_burst = on_burst,
	.report = report,
};

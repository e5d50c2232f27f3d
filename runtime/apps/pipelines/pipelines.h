/* The apps of the Meili paper (docs/pipelines.md), and the stages that they share. */
#ifndef NICTUNE_PIPELINES_H
#define NICTUNE_PIPELINES_H

#include <nictune/pipeline.h>

#include "../capture/frame.h"

#define FLOW_LIFESPAN_NS (500 * NT_S) /* Meili, Figure 6 */

/* Each app names those that it gives. */
enum verdict {
	MALFORMED = 1,
	CUT_SHORT,
	NOT_IP,
	ANOMALOUS,
	MATCHED,
	BLOCKED,
	DENIED,
	UNMATCHED,
	TOO_LONG,
	EXHAUSTED,
	COMPRESSED,
	FLOODED,
	NOT_GTP,
};

#define FLAW_NAMES [MALFORMED] = "malformed", [CUT_SHORT] = "cut_short"

/* screen.c. The first reads all headers, and gives NT_PASS or one of the first three verdicts. */
unsigned read_frame(struct nt_fabric *fabric, const struct nt_parcel *parcel, struct frame *out);

/* Where the payload after any TCP or UDP header starts, or 0 if the headers leave no room. */
uint32_t payload_offset(const struct frame *frame);

/* A later stage's part of the frame. */
struct span {
	uint32_t offset, len;
};

static inline struct span *span_in(struct nt_parcel *parcel)
{
	return (struct span *)&parcel->meta[1];
}

/* Drops what cannot be inspected whole, or has headers that no stack sends. Notes the payload. */
extern const struct nt_stage screen_stage;

/* For `extract`: one direction of a 5-tuple, as a struct flow. */
void flow_key(const struct frame *frame, struct nt_key *key);
json_t *describe_flow(const struct flow *flow);
json_t *describe_address(uint8_t version, const uint8_t *address);

/* Never under a capture, whose every flow is wanted at its end. */
uint64_t flow_lifespan_ns(struct nt_run *run);

/* Counts all flows, packets and bytes. */
extern const struct nt_computation flow_totals;

/* detection.c: scans the span, and drops a packet that matches, or only remarks on it. */
struct nt_stage match_stage(bool drops);

/* gateway.c: puts the frame into the tunnel that is the pipeline's `arg`. */
int add_seal_stage(struct nt_run *run, struct nt_pipeline *pipeline, unsigned index);

int define_balancer(struct nt_run *run, struct nt_pipeline *out);
int define_detection(struct nt_run *run, struct nt_pipeline *out);
int define_firewall(struct nt_run *run, struct nt_pipeline *out);
int define_gateway(struct nt_run *run, struct nt_pipeline *out);
int define_ipcomp(struct nt_run *run, struct nt_pipeline *out);
int define_monitor(struct nt_run *run, struct nt_pipeline *out);
int define_usage(struct nt_run *run, struct nt_pipeline *out);
int define_ddos(struct nt_run *run, struct nt_pipeline *out);
int define_inspection(struct nt_run *run, struct nt_pipeline *out);

#endif

/*
 * The IPsec gateway: what is inspected and harmless goes into an ESP tunnel. Each replica has an
 * association of its own, so that no move or failover can repeat a sequence number or an IV.
 */
#include "../ipsec/esp.h"
#include "pipelines.h"

static int open_association(struct nt_replica *self, struct nt_run *run, struct nt_queue_conf *conf)
{
	struct association *association = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*association));
	int err = association ? association_open(association, run, self->arg, self->number, false)
			      : -ENOMEM;

	self->local = association;
	if (!err)
		*conf = association_queue_conf(association);
	return err;
}

static unsigned verdict_of(enum esp_verdict verdict)
{
	static const unsigned verdicts[ESP_TOO_OLD + 1] = {
		[ESP_NOT_IP] = NOT_IP,	   [ESP_MALFORMED] = MALFORMED, [ESP_CUT] = CUT_SHORT,
		[ESP_TOO_LONG] = TOO_LONG, [ESP_EXHAUSTED] = EXHAUSTED,
	};

	return verdict && !verdicts[verdict] ? MALFORMED : verdicts[verdict];
}

static unsigned begin(struct nt_replica *self, struct nt_parcel *parcel)
{
	struct esp_packet *packet = self->scratch;
	uint32_t len = NT_MIN(parcel->len, ESP_MAX_FRAME_BYTES);

	nt_work(self->fabric, NT_WORK_COPY, len);
	memcpy(esp_input(packet), parcel->data, len);

	enum esp_verdict verdict =
		esp_begin(self->local, packet, len, parcel->len + parcel->missing_bytes);

	if (!verdict)
		nt_call(self, &packet->op);
	return verdict_of(verdict);
}

static unsigned finish(struct nt_replica *self, struct nt_parcel *parcel,
		       const struct nt_result *result)
{
	struct esp_packet *packet = self->scratch;
	enum esp_verdict verdict = esp_finish(self->local, packet);

	if (verdict)
		return verdict_of(verdict);
	nt_work(self->fabric, NT_WORK_COPY, packet->len);
	memcpy(parcel->data, packet->frame, packet->len);
	parcel->len = packet->len;
	parcel->missing_bytes = 0;
	return NT_PASS;
}

int add_seal_stage(struct nt_run *run, struct nt_pipeline *pipeline, unsigned index)
{
	struct tunnel *tunnel;
	int err = tunnel_open(run, &tunnel);

	if (err)
		return err;
	pipeline->arg = tunnel;
	pipeline->verdicts[NOT_IP] = "not_ip";
	pipeline->verdicts[TOO_LONG] = "too_long";
	pipeline->verdicts[EXHAUSTED] = "exhausted";
	pipeline->stages[index] = (struct nt_stage){"seal",
						    open_association,
						    begin,
						    .on_result = finish,
						    .engine = tunnel->cipher,
						    .scratch_bytes = sizeof(struct esp_packet)};
	return 0;
}

int define_gateway(struct nt_run *run, struct nt_pipeline *out)
{
	*out = (struct nt_pipeline){
		.stages = {screen_stage, match_stage(true)},
		.verdicts = {FLAW_NAMES, [ANOMALOUS] = "anomalous", [MATCHED] = "matched"},
	};
	return add_seal_stage(run, out, 2);
}

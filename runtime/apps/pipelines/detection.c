/* Intrusion detection: a packet that matches a pattern blocks its direction of the flow. */
#include "../capture/capture.h"
#include "pipelines.h"

#define MAX_PATTERN_BYTES NT_MIB

static const char *const examples[] = {
	"(?i)union\\s+(all\\s+)?select", "(?i)<script[\\s>]", "\\.\\./\\.\\./",
	"/etc/(passwd|shadow)",		 "\\$\\{jndi:",	      "\\x90{32}",
};

/* The file has a NUL after each. */
static int load_patterns(struct nt_replica *self, struct nt_run *run, struct nt_queue_conf *conf)
{
	size_t bytes = nt_run_number_or(run, "pattern_bytes", 0, MAX_PATTERN_BYTES, 0);
	char *text = nt_run_alloc(run, NT_MEMORY_PLAIN, bytes + 1);
	const char **patterns = nt_run_alloc(run, NT_MEMORY_SPARSE, bytes * sizeof(*patterns));

	conf->patterns = bytes ? patterns : examples;
	conf->pattern_count = bytes ? 0 : NT_COUNT(examples);
	if (!text || !patterns)
		return -ENOMEM;

	int err = bytes ? capture_read_sent(run, "patterns", text, bytes) : 0;

	for (size_t at = 0; !err && at < bytes; at += strlen(text + at) + 1)
		patterns[conf->pattern_count++] = text + at;
	return err;
}

static void scan(struct nt_replica *self, struct nt_parcel *parcel)
{
	if (span_in(parcel)->len)
		nt_regex(self, parcel->data + span_in(parcel)->offset, span_in(parcel)->len);
}

/* A scan that failed has proved nothing harmless. */
static unsigned drop_match(struct nt_replica *self, struct nt_parcel *parcel,
			   const struct nt_result *result)
{
	return result->status || result->len ? MATCHED : NT_PASS;
}

static unsigned note_match(struct nt_replica *self, struct nt_parcel *parcel,
			   const struct nt_result *result)
{
	parcel->remark = (uint8_t)drop_match(self, parcel, result);
	return NT_PASS;
}

struct nt_stage match_stage(bool drops)
{
	return (struct nt_stage){"match", load_patterns, .transform = scan,
				 .on_result = drops ? drop_match : note_match,
				 .engine = NT_OP_REGEX};
}

struct alert {
	json_int_t matches, blocked;
};

/* Only flows with an alert have a state. */
static unsigned track(struct nt_replica *self, struct nt_parcel *parcel)
{
	struct nt_key key = {{0}};
	struct frame frame;

	if (read_frame(self->fabric, parcel, &frame))
		return parcel->remark;
	flow_key(&frame, &key);
	if (!parcel->remark && !nt_state_get(self, &key))
		return NT_PASS;

	struct alert *alert = nt_state_add(self, &key);

	if (alert)
		++*(parcel->remark ? &alert->matches : &alert->blocked);
	return parcel->remark ? MATCHED : BLOCKED;
}

static json_t *describe(const struct nt_state *state)
{
	const struct alert *alert = state->value;
	json_t *flow = describe_flow(state->key);

	json_object_set_new(flow, "matches", json_integer(alert->matches));
	json_object_set_new(flow, "blocked", json_integer(alert->blocked));
	return flow;
}

int define_detection(struct nt_run *run, struct nt_pipeline *out)
{
	*out = (struct nt_pipeline){
		{
			screen_stage,
			match_stage(false),
			{"track", .filter = track, .key_bytes = sizeof(struct flow),
			 .value_bytes = sizeof(struct alert), .lifespan_ns = flow_lifespan_ns(run),
			 .describe = describe},
		},
		{FLAW_NAMES, [ANOMALOUS] = "anomalous", [MATCHED] = "matched",
		 [BLOCKED] = "blocked"},
		.keeps_frames = true,
	};
	return 0;
}

/* An app's definition, checked and completed. */
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "../node/run.h"
#include "app.h"

#define MAX_NAME_BYTES 40
#define MAX_SCRATCH_BYTES (64 * NT_KIB)

static bool is_engine(enum nt_opcode code)
{
	return code >= NT_OP_AES_GCM && code <= NT_OP_AES_CTR_SHA1;
}

static const char *flaw_of(const struct nt_stage *stage, unsigned count)
{
	const struct nt_computation *computation = &stage->computation;

	if (strlen(stage->name) > MAX_NAME_BYTES ||
	    stage->name[strspn(stage->name, "abcdefghijklmnopqrstuvwxyz0123456789_-")])
		return "needs a name of up to 40 small letters, digits, - and _";
	if (stage->key_bytes > NT_MAX_KEY_BYTES || stage->value_bytes > NT_MAX_VALUE_BYTES ||
	    stage->scratch_bytes > MAX_SCRATCH_BYTES || computation->bytes > NT_MAX_INPUT_BYTES)
		return "has keys, values, scratch or a computation over the limit";
	if (stage->engine && (!is_engine(stage->engine) || !stage->on_result))
		return "has an `engine`, which must be an accelerator, and needs `on_result`";
	if ((stage->extract && !stage->key_bytes) || (stage->on_flow && !stage->extract))
		return "has flows, which need `extract` and `key_bytes`";
	if (stage->window_ns && (!stage->slide_ns || stage->window_ns % stage->slide_ns ||
				 stage->window_ns / stage->slide_ns > NT_MAX_PANES))
		return "needs a window of 1 to 16 whole slides";
	if (stage->on_socket && (count > 1 || stage->extract || stage->key_bytes))
		return "has `on_socket`, so it must be the only one, and have no keys of its own";
	if ((stage->describe || computation->fold || stage->is_shared) && !pool_has_states(stage))
		return "has no states to describe, to compute on or to share";
	return !computation->fold != !computation->describe
		       ? "needs both `fold` and `describe` for its computation"
		       : NULL;
}

static int complete(struct pool_app *app, struct nt_run *run, unsigned index)
{
	const struct nt_stage *stage = &app->pipeline.stages[index];
	const char *flaw = flaw_of(stage, app->stage_count);
	json_t *extra = json_array_get(nt_run_json(run, "extra_ns"), index);

	for (unsigned earlier = 0; !flaw && earlier < index; earlier++)
		if (strcmp(stage->name, app->pipeline.stages[earlier].name) == 0)
			flaw = "has the name of an earlier one";
	if (flaw)
		return nt_fail(run->error, -EINVAL, "stage %u %s", index + 1, flaw);
	app->shapes[index] = table_shape_of(stage->on_socket ? sizeof(uint64_t) : stage->key_bytes,
					    pool_tally_bytes(stage) + stage->value_bytes,
					    stage->is_shared, stage->lifespan_ns, ~app->seed);
	app->extra_ns[index] = (uint64_t)NT_MAX(json_number_value(extra), 0);
	return 0;
}

int pool_define(struct pool_app *app, struct nt_run *run, nt_pipeline_fn define)
{
	struct nt_pipeline *pipeline = &app->pipeline;
	int err = define(run, pipeline);

	app->seed = run->nonce;
	while (app->stage_count < NT_MAX_STAGES && pipeline->stages[app->stage_count].name)
		app->stage_count++;
	if (!err && (!app->stage_count || pipeline->verdicts[POOL_NO_ROOM]))
		err = nt_fail(run->error, -EINVAL,
			      "a pipeline needs a stage with a name, and has at most %d verdicts",
			      POOL_NO_ROOM - 1);
	for (unsigned index = 0; !err && index < app->stage_count; index++)
		err = complete(app, run, index);
	pipeline->verdicts[NT_PASS] = "passed";
	pipeline->verdicts[POOL_NO_ROOM] = "no_room";
	return err;
}

uint16_t pool_lane_of(const struct pool_app *app, const struct nt_key *steering)
{
	return XXH3_64bits_withSeed(steering, sizeof(*steering), app->seed) % POOL_LANES;
}

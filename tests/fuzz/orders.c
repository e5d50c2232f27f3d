/* The door of a pool's process, and the controller's orders behind it. */
#include "apps/pipelines/pipelines.h"
#include "fuzz.h"
#include "node/proof.h"

#define SECRET "the secret"
#define MAX_STEPS 100000
#define MAX_ORDERS 12

/* Its door is the script's listener. */
static const char task[] =
	"{\"door\": 0, \"secret\": \"" SECRET "\", \"name\": \"node\", \"servers\": 2,"
	"\"threads\": 2, \"state_mib\": 1, \"depth\": 16, \"flows\": 8, \"size\": 64}";
static const char samples_text[] =
	"[{\"type\": \"hello\"}, {\"type\": \"status\"}, {\"type\": \"page\"},"
	"{\"type\": \"peers\", \"addresses\": [\"script:1\", null, \"script:2\"]},"
	"{\"type\": \"survey\", \"lists\": true},"
	"{\"type\": \"plan\", \"number\": 1, \"gbps\": 0.01, \"down\": 0,"
	" \"stages\": [[[0, 1], [1, 1]], [[1, 1]]]}]";
static json_t *samples;

static int prepare(struct nt_run *run)
{
	return nt_pipeline_prepare(run, define_monitor);
}

static void write_hello(FILE *text, const char *secret)
{
	char challenge[NT_PROOF_CHARS + 1], proof[NT_PROOF_CHARS + 1];

	CHECK(nt_proof_challenge(fabric, challenge) == 0);
	nt_proof_make(secret, "to node", challenge, proof);
	fprintf(text, "{\"proof\": \"%s\", \"challenge\": \"\"}\n", proof);
}

static char *take_orders(struct input *input, bool knows_secret, size_t *len)
{
	char *whole;
	FILE *text = open_memstream(&whole, len);

	if (knows_secret || take_number(input, 1) % 2)
		write_hello(text, knows_secret ? SECRET : "a guess");
	for (int count = 0; input->left && count < MAX_ORDERS; count++) {
		json_t *sample =
			json_array_get(samples, take_number(input, 1) % json_array_size(samples));
		json_t *order = take_changed(input, sample);

		json_dumpf(order, text, JSON_COMPACT | JSON_ENCODE_ANY);
		fputc('\n', text);
		json_decref(order);
	}
	fwrite(input->at, 1, input->left, text);
	fclose(text);
	return whole;
}

void fuzz_begin(void)
{
	script_install();
	CHECK(samples = json_loads(samples_text, 0, NULL));
}

void fuzz_one(struct input *input)
{
	unsigned choice = (unsigned)take_number(input, 1);
	bool knows_secret = choice < 224;
	size_t piece_bytes = 64 + 16 * take_number(input, 1), len;
	struct nt_run_state *side = prepare_side(choice % 4 ? NT_CLIENT : NT_SOC, task, prepare);
	char *text = take_orders(input, knows_secret, &len);

	script_call(text, len, piece_bytes);
	for (int steps = 0; !script_is_over(); steps++, virtual_ns += 20 * NT_MS)
		CHECK(steps < MAX_STEPS && step_side(side) >= 0);
	CHECK(knows_secret == (strstr(script_heard(), "proof") != NULL));
	release_side(side);
	free(text);
}

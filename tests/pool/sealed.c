/* For UDP over IPv4: writes the sum of the marks that a flow has had, and encrypts that. */
#include <string.h>

#include <nictune/pipeline.h>

#define PORT_OFFSET 34
#define MARK_OFFSET 42 /* the first byte of the IV */
#define PLAIN_OFFSET (MARK_OFFSET + NT_AES_IV_BYTES)

struct mark {
	uint8_t port[2], value;
};

struct sum {
	struct mark own;
	uint8_t total;
};

/* Other flows may share the lane. */
static void add(void *arg, const struct nt_state *state)
{
	const struct mark *mark = state->key;
	struct sum *sum = arg;

	if (memcmp(mark->port, sum->own.port, sizeof(mark->port)) == 0)
		sum->total += mark->value;
}

static void sum_marks(struct nt_replica *self, struct nt_parcel *parcel)
{
	const uint8_t *data = parcel->data;
	struct sum sum = {{{data[PORT_OFFSET], data[PORT_OFFSET + 1]}, data[MARK_OFFSET]}, 0};

	nt_state_add(self, &sum.own);
	nt_state_traverse(self, add, &sum);
	parcel->data[PLAIN_OFFSET] = sum.total;
}

static int set_key(struct nt_replica *self, struct nt_run *run, struct nt_queue_conf *conf)
{
	for (uint8_t i = 0; i < NT_AES_KEY_BYTES; i++)
		conf->key[i] = i;
	return 0;
}

static void seal(struct nt_replica *self, struct nt_parcel *parcel)
{
	nt_aes(self, parcel->data + PLAIN_OFFSET, parcel->len - PLAIN_OFFSET,
	       parcel->data + MARK_OFFSET);
}

static unsigned on_sealed(struct nt_replica *self, struct nt_parcel *parcel,
			  const struct nt_result *result)
{
	memcpy(parcel->data + PLAIN_OFFSET, result->data, result->len);
	parcel->len = PLAIN_OFFSET + result->len;
	return NT_PASS;
}

static int define(struct nt_run *run, struct nt_pipeline *out)
{
	*out = (struct nt_pipeline){
		.stages = {
			{"sum", .transform = sum_marks, .key_bytes = sizeof(struct mark)},
			{"seal", set_key, .transform = seal, .on_result = on_sealed,
			 .engine = NT_OP_AES_GCM},
		}};
	return 0;
}

NT_PIPELINE(define)

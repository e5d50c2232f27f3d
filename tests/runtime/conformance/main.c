#include <stdio.h>
#include <stdlib.h>

#include "conformance.h"

#define DMA (OFFERS(NT_OP_DMA_READ) | OFFERS(NT_OP_DMA_WRITE))
#define CRYPTO (OFFERS(NT_OP_AES_GCM) | OFFERS(NT_OP_AES_CTR_SHA1) | OFFERS(NT_OP_SHA256))
#define COMPRESSION (OFFERS(NT_OP_DEFLATE) | OFFERS(NT_OP_INFLATE))
#define NO_DEVICES "\"vdevs\": [], \"ports\": {}, \"regex_thread\": false"
#define DOCA_NODE "{" NO_DEVICES ", \"shares_memory\": false, \"doca\": {}}"

/* Every node has the `socket` back end's streams. `verbs` needs the softroce guest, and `sim` a
 * BlueField-2. */
static const struct backend backends[] = {
	{"dpdk", "{}", NT_ON_DEVICE, DMA | CRYPTO | COMPRESSION | OFFERS(NT_OP_REGEX),
	 .has_port = true},
	{"core", "{" NO_DEVICES "}", NT_ON_CORE,
	 .engines = DMA | CRYPTO | COMPRESSION | OFFERS(NT_OP_REGEX)},
	{"socket", "{" NO_DEVICES "}", .site = NT_ON_DEVICE},
	{"verbs",
	 "{" NO_DEVICES ", \"shares_memory\": false, \"verbs\": {\"address\": \"192.0.2.3\"}}",
	 .has_conns = true},
	{"doca-bluefield2", DOCA_NODE, NT_ON_DEVICE, DMA | COMPRESSION | OFFERS(NT_OP_SHA256),
	 .doca_profile = "bluefield2"},
	{"doca-bluefield3", DOCA_NODE, NT_ON_DEVICE,
	 DMA | OFFERS(NT_OP_INFLATE) | OFFERS(NT_OP_AES_GCM), .doca_profile = "bluefield3"},
	{"sim", NULL, NT_ON_DEVICE, DMA | COMPRESSION | OFFERS(NT_OP_SHA256) | OFFERS(NT_OP_REGEX),
	 .has_conns = true},
};

const struct backend *backend;
uint8_t *input, *output, *spare;

struct nt_op *await_op(struct nt_queue *queue)
{
	uint64_t deadline_ns = nt_now_ns(fabric) + 60 * NT_S;
	struct nt_op *done = NULL;

	while (!queue->poll(queue, &done, 1)) {
		assert_true(nt_now_ns(fabric) < deadline_ns);
		let_time_pass();
	}
	return done;
}

void finish(struct nt_queue *queue, struct nt_op *op)
{
	assert_int_equal(nt_queue_enqueue(queue, op), 0);
	queue->submit(queue);
	assert_ptr_equal(await_op(queue), op);
}

struct nt_queue *open_engine(struct nt_queue_conf conf)
{
	bool is_plain = !conf.cipher.header_bytes && !conf.cipher.decrypts &&
			nt_key_bytes(&conf.cipher) == NT_AES_KEY_BYTES;
	bool offered = backend->engines & OFFERS(conf.code) && (is_plain || !backend->doca_profile);
	struct nt_queue *queue = NULL;

	conf.site = backend->site;
	assert_int_equal(nt_queue_open(fabric, &conf, &queue), offered ? 0 : -ENODEV);
	if (!offered)
		assert_error("no free device offers");
	nt_error_clear(&fabric->error);
	return offered ? queue : NULL;
}

bool open_pair(struct nt_conn_conf conf, struct nt_conn *ends[2])
{
	conf.name = "pair";
	conf.peer = NT_HOST;
	conf.depth = conf.depth ? conf.depth : NT_QUEUE_DEPTH;
	conf.doorbell_batch = NT_MAX(conf.doorbell_batch, 1);
	for (int end = 0; end < 2; end++) {
		conf.accepts = end;
		assert_int_equal(nt_conn_open(fabric, &conf, &ends[end]),
				 backend->has_conns ? 0 : -ENODEV);
	}
	for (int end = 0; backend->has_conns && end < 2; end++)
		assert_int_equal(ends[end]->connect(ends[end]), 0);
	nt_error_clear(&fabric->error);
	return backend->has_conns;
}

void close_pair(struct nt_conn *ends[2])
{
	ends[0]->close(ends[0]);
	ends[1]->close(ends[1]);
}

void open_region(size_t len, struct nt_region *own, struct nt_region *imported)
{
	static unsigned count;
	char name[16];

	snprintf(name, sizeof(name), "%u", count++);
	assert_int_equal(nt_region_export(fabric, name, len, own), 0);
	assert_int_equal(nt_region_import(fabric, name, len, imported), 0);
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc >= 2 && i < NT_COUNT(backends); i++)
		backend = strcmp(argv[1], backends[i].name) == 0 ? &backends[i] : backend;
	if (!backend || argc != (backend->node ? 2 : 3)) {
		fprintf(stderr, "usage: %s BACK_END | sim CARD_JSON\n", argv[0]);
		return 2;
	}
	if (backend->doca_profile)
		setenv("NICTUNE_DOCA_PROFILE", backend->doca_profile, true);
	if (backend->node ? open_fabric_with(backend->node) : open_simulated_fabric(argv[2]))
		return 1;
	input = nt_memory_alloc(fabric, NT_MEMORY_DEVICE, 3 * BUFFER_BYTES);
	output = input + BUFFER_BYTES;
	spare = output + BUFFER_BYTES;

	int failed =
		run_engine_tests() + run_transfer_tests() + run_conn_tests() + run_link_tests();

	nt_memory_free(fabric, NT_MEMORY_DEVICE, input, 3 * BUFFER_BYTES);
	return close_fabric(NULL) || failed;
}

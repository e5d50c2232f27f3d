/* Control connections from either end, and the parcels between a pool's nodes. */
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "node/control.h"
#include "pool/wire.h"

#define SECRET "the secret"
#define MAX_STEPS 100000
#define POOL_MEMBERS 3

static const char *const types[] = {
	"prepare", "connect", "start",	   "stop",     "release", "bye",       "ready",
	"news",	   "missing", "connected", "finished", "stopped", "challenge", "hello",
};

/* The script's entropy makes every challenge zeros. */
static void write_handshake(FILE *text, bool as_coordinator)
{
	char challenge[NT_PROOF_CHARS + 1], proof[NT_PROOF_CHARS + 1];

	CHECK(nt_proof_challenge(fabric, challenge) == 0);
	nt_proof_make(SECRET, as_coordinator ? "coordinator" : "soc", challenge, proof);
	fprintf(text, "%s{\"name\": \"soc\", \"proof\": \"%s\", \"facts\": {}}\n",
		as_coordinator ? "{\"type\": \"challenge\"}\n" : "", proof);
}

static char *take_conversation(struct input *input, bool as_coordinator, bool knows_secret)
{
	size_t piece_bytes = 1 + 16 * take_number(input, 1), len;
	char *whole;
	FILE *text = open_memstream(&whole, &len);

	if (knows_secret)
		write_handshake(text, as_coordinator);
	while (input->left) {
		size_t type = take_number(input, 1) % (NT_COUNT(types) + 1);
		struct input raw = type == NT_COUNT(types) ? take_piece(input) : *input;
		json_t *message = type == NT_COUNT(types) ? NULL : take_json(input, 0);

		if (message) {
			json_object_set_new(message, "type", json_string(types[type]));
			json_dumpf(message, text, JSON_COMPACT);
		} else {
			fwrite(raw.at, 1, raw.left, text);
		}
		fputc('\n', text);
		json_decref(message);
	}
	fclose(text);
	script_call(whole, len, piece_bytes);
	return whole;
}

static bool may_prepare;

static int read_task(struct nt_run *run)
{
	CHECK(may_prepare);
	nt_run_threads(run);
	nt_run_front(run);
	nt_run_servers(run);
	if (nt_run_json(run, "depth"))
		nt_run_load_conf(run);
	return run->flow ? 0 : nt_run_beside(run, read_task);
}

static void talk_to_agent(struct input *input, const struct nt_control_conf *conf)
{
	char *text = take_conversation(input, true, may_prepare);
	struct nt_tuning tuning;
	struct nt_agent *agent;
	int progress;

	nt_tuning_defaults(&tuning);
	CHECK(nt_agent_open(conf, &tuning, read_task, &agent) == 0);
	for (int steps = 0; (progress = nt_agent_step(agent)) >= 0 && progress != NT_DONE; steps++)
		CHECK(steps < MAX_STEPS);
	nt_agent_close(agent);
	free(text);
}

static void talk_to_coordinator(struct input *input, const struct nt_control_conf *conf)
{
	json_t *job = json_loads("{\"seed\": 1, \"min_reps\": 2, \"max_reps\": 3, \"budget_s\": 9,"
				 "\"tolerance\": 0.1, \"groups\": [[{\"watch\": \"mops\"}]]}",
				 0, NULL);
	char *text = take_conversation(input, false, may_prepare), path[32];
	int journal = memfd_create("journal", 0), progress = 0;
	struct nt_coordinator *coordinator;
	struct nt_sweep *sweep;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", journal);
	CHECK(nt_sweep_open(job, path, &fabric->error, &sweep) == 0);
	CHECK(nt_coordinator_open(conf, sweep, &coordinator) == 0);
	for (int steps = 0; progress >= 0 && progress != NT_DONE && !script_is_over(); steps++) {
		CHECK(steps < MAX_STEPS);
		progress = nt_coordinator_step(coordinator);
	}
	/* A stranger only loses its connection. */
	CHECK(may_prepare || (progress >= 0 && lseek(journal, 0, SEEK_END) == 0));
	nt_coordinator_close(coordinator);
	nt_sweep_close(sweep);
	close(journal);
	json_decref(job);
	free(text);
}

/* One wire's datagrams are edited on their way to the other. */
static struct wire wires[2];
static struct input *edits;
static uint8_t *datagram;
static uint32_t datagram_bytes;

static void carry(struct nt_mesh *mesh, unsigned server, const void *data, uint32_t len)
{
	static uint8_t edited[20 * NT_KIB];

	if (server != 1 || datagram_bytes)
		return;
	len = (uint32_t)take_edits(edits, memcpy(edited, data, len), len, sizeof(edited));
	free(datagram);
	datagram = exact_copy(edited, datagram_bytes = len);
}

static const void *deliver(struct nt_mesh *mesh, uint32_t *len)
{
	*len = datagram_bytes;
	datagram_bytes = 0;
	return *len ? datagram : NULL;
}

static int open_wires(struct nt_run *run)
{
	int err = 0;

	memset(wires, 0, sizeof(wires));
	for (unsigned i = 0; !err && i < NT_COUNT(wires); i++)
		err = wire_open(&wires[i], run, &(struct nt_mesh_conf){i, .servers = POOL_MEMBERS},
				NT_S);
	wires[0].peers[1].life = wires[1].life;
	return err;
}

static int send_parcels(unsigned count)
{
	struct pool_queue arrivals = {0};
	struct pool_parcel *parcel;

	for (unsigned i = 0; i < count && (parcel = pool_stock_take(&wires[0].stock)); i++) {
		pool_parcel_clear(parcel);
		parcel->body.len = 10 * i;
		wire_put(&wires[0], 1, parcel);
	}
	wire_flush(&wires[0]);

	int progress = wire_poll(&wires[1], virtual_ns += NT_MS, &arrivals);

	for (; (parcel = pool_queue_take(&arrivals)); pool_stock_return(&wires[1].stock, parcel))
		CHECK(parcel->body.len <= NT_PARCEL_BYTES && parcel->label.lane < POOL_LANES &&
		      parcel->label.route[0].card < POOL_MEMBERS);
	return progress;
}

static void talk_to_wire(struct input *input)
{
	struct nt_run_state *side = prepare_side(NT_CLIENT, "{}", open_wires);
	int progress = 0;

	for (edits = input; input->left && progress >= 0;)
		progress = send_parcels(1 + take_number(input, 1) % 4);
	CHECK(progress >= 0 || progress == -EBADMSG);
	datagram_bytes = 0;
	release_side(side);
}

void fuzz_begin(void)
{
	script_install();
	script_mesh.send = carry;
	script_mesh.receive = deliver;
}

void fuzz_one(struct input *input)
{
	json_t *members = json_pack("[s]", "soc");
	const struct nt_control_conf conf = {fabric, "script:1", SECRET, members, .name = "soc"};
	unsigned choice = (unsigned)take_number(input, 1);

	may_prepare = choice < 224;
	if (choice % 3 == 0)
		talk_to_agent(input, &conf);
	else if (choice % 3 == 1)
		talk_to_coordinator(input, &conf);
	else
		talk_to_wire(input);
	json_decref(members);
}

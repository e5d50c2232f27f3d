/*
 * Pipelines: apps that a pool of cards runs (Meili, section 4; docs/pipelines.md).
 *
 * Each stage has replicas, which are actors on any of the cards. The packets of one steering key
 * pass every stage in order and through one replica, which has the states that they wrote. Both
 * move together. Handlers never block, and their pointers last until they return.
 */
#ifndef NICTUNE_PIPELINE_H
#define NICTUNE_PIPELINE_H

#include <nictune/run.h>

#define NT_MAX_STAGES 8
#define NT_MAX_VERDICTS 16
#define NT_MAX_KEY_BYTES 48
#define NT_MAX_VALUE_BYTES 1024
#define NT_MAX_PANES 16
#define NT_MAX_PEERS 16

/* Of a longer frame, stages see only so much. The rest of the room is for them to grow it. */
#define NT_MAX_INPUT_BYTES 9216
#define NT_PARCEL_BYTES (NT_MAX_INPUT_BYTES + 256)

#define NT_PASS 0U /* every other verdict drops the packet, and is counted under its name */
#define NT_CLIENT_PEER 0xff

/* Bytes, or their end, from a connection's client or from one of the servers behind the app. */
struct nt_socket_event {
	uint64_t connection;
	uint32_t number;     /* of the connection's events before it */
	uint16_t peers_down; /* a bit for each server that has lately refused a connection */
	uint8_t peers;
	uint8_t from; /* a server's number, or NT_CLIENT_PEER */
	bool is_end;

	/* The handler's to set: who gets the parcel's bytes, and whether the connection then ends.
	 */
	uint8_t to;
	bool closes;
};

/* An Ethernet frame, or the bytes of a socket event. Handlers may change `len` and what follows. */
struct nt_parcel {
	uint64_t time_ns;	 /* of its arrival, or as its capture has it */
	uint32_t original_bytes; /* as it came, also on another kind of link */
	uint32_t missing_bytes;	 /* of the frame, beyond `len` */
	uint32_t len;
	uint8_t remark; /* a verdict under which it is counted though it passes */
	uint64_t
		meta[2]; /* for later stages. The built-in load numbers its packets in the first. */
	struct nt_socket_event socket;
	uint8_t data[NT_PARCEL_BYTES] __attribute__((aligned(8)));
};

/* A key starts as zeros, so the padding of a struct that is built in it never differs. */
struct nt_key {
	uint8_t bytes[NT_MAX_KEY_BYTES] __attribute__((aligned(8)));
};

struct nt_state {
	const void *key;
	void *value;
	uint64_t packets, bytes; /* of a flow within its window, as of its last packet */
};

struct nt_replica {
	void *local;	 /* for `init` to set. It stays with the replica, and not with a flow. */
	const void *arg; /* the pipeline's */
	struct nt_fabric *fabric;
	unsigned number; /* below 1024, and unique in its stage; 0 under `nictune run` */
	void *scratch;	 /* the packet's own `scratch_bytes`, until its `on_result` */
};

struct nt_result {
	int status;	     /* the operation's. For a fetch also -ENOENT or -ETIMEDOUT. */
	const uint8_t *data; /* the output, or the fetched value */
	uint32_t len;	     /* of that, or the number of matches */
};

/* A figure over all of a stage's states. It travels to them, and starts as zeros. */
struct nt_computation {
	size_t bytes; /* at most NT_MAX_INPUT_BYTES */
	void (*fold)(void *sum, const struct nt_state *state);
	json_t *(*describe)(const void *sum);
};

/* The handlers are optional, and run in this order until one drops the packet. */
struct nt_stage {
	const char *name;

	/* For each replica. It may complete the engine's `conf` with patterns or keys. */
	int (*init)(struct nt_replica *self, struct nt_run *run, struct nt_queue_conf *conf);
	unsigned (*filter)(struct nt_replica *self, struct nt_parcel *parcel);
	void (*transform)(struct nt_replica *self, struct nt_parcel *parcel);
	/* Names the packet's flow, or returns false for none. The flow's state then counts it. */
	bool (*extract)(struct nt_replica *self, struct nt_parcel *parcel, struct nt_key *key);
	unsigned (*on_flow)(struct nt_replica *self, struct nt_parcel *parcel,
			    const struct nt_state *flow);
	/* `value` is the connection's state. Such a stage is its pipeline's only one. */
	void (*on_socket)(struct nt_replica *self, struct nt_parcel *parcel, void *value);
	/* After a call or a fetch by one of the above. Packets keep their order meanwhile. */
	unsigned (*on_result)(struct nt_replica *self, struct nt_parcel *parcel,
			      const struct nt_result *result);

	/* What it calls, if anything. It runs only on cards with that engine. */
	enum nt_opcode engine;
	size_t scratch_bytes;

	/* It has states if it has keys. One that is not used for its lifespan is gone; 0: never. */
	size_t key_bytes, value_bytes;
	uint64_t lifespan_ns;
	/* A flow's window, of up to NT_MAX_PANES slides. Without one, all its packets count. */
	uint64_t window_ns, slide_ns;
	/* For traversing and computing from outside: `nictune pool state`. */
	json_t *(*describe)(const struct nt_state *state);
	struct nt_computation computation;
	/* nt_state_fetch() then reads its states without its cores: one-sided, on another card. */
	bool is_shared;
};

struct nt_pipeline {
	struct nt_stage stages[NT_MAX_STAGES]; /* up to the first without a name */
	const char *verdicts[NT_MAX_VERDICTS]; /* from 1 */
	const void *arg;
	/* Optional. By default the key is the frame's 5-tuple, the same in both directions. */
	void (*steer)(const struct nt_parcel *parcel, struct nt_key *key);
	/* Optional: reshapes a packet of the built-in load, which is UDP with text. */
	void (*sample)(struct nt_parcel *parcel, unsigned flow);
	bool keeps_frames; /* unchanged, so an output capture has the input's link type */
};

/* Fills in a zeroed pipeline, on every node. Stages run on those that are not NT_CLIENT. */
typedef int (*nt_pipeline_fn)(struct nt_run *run, struct nt_pipeline *out);

int nt_pipeline_prepare(struct nt_run *run, nt_pipeline_fn define);

/* Defines main(). */
#define NT_PIPELINE(define)                                                                        \
	static int nt_app_prepare(struct nt_run *run)                                              \
	{                                                                                          \
		return nt_pipeline_prepare(run, define);                                           \
	}                                                                                          \
	int main(int argc, char **argv)                                                            \
	{                                                                                          \
		return nt_node_main(argc, argv, nt_app_prepare);                                   \
	}

/* One of these for each packet at most, of the stage's engine. `data` lies in the parcel. */
void nt_regex(struct nt_replica *self, const uint8_t *data, uint32_t len);
void nt_compress(struct nt_replica *self, const uint8_t *data, uint32_t len);
void nt_aes(struct nt_replica *self, const uint8_t *data, uint32_t len,
	    const uint8_t iv[NT_AES_IV_BYTES]);

/* The same for an operation that the stage has set up in its `scratch`. */
void nt_call(struct nt_replica *self, struct nt_op *op);

/*
 * In their place: reads a state of any stage and steering key, on whichever card it is. Packets of
 * other keys have no order with this one, so it may see a later one's work, or miss an earlier's.
 */
void nt_state_fetch(struct nt_replica *self, unsigned stage, const struct nt_key *steering,
		    const void *key);

/*
 * This stage's states. Those that packets of another steering key wrote may be elsewhere, so keys
 * should name theirs. The first gives a value to change, which is zeros if new, or NULL without
 * room. Adding a state may move the others, so it and nt_state_set() end all earlier pointers to
 * this stage's keys and values.
 */
void *nt_state_add(struct nt_replica *self, const void *key);
int nt_state_set(struct nt_replica *self, const void *key, const void *value);
const void *nt_state_get(struct nt_replica *self, const void *key);
bool nt_state_remove(struct nt_replica *self, const void *key);

/* nt_state_get() for an array of keys. Their cache misses overlap, which suits large tables. */
void nt_state_get_burst(struct nt_replica *self, const void *keys, size_t count,
			const void **values);

/* Those that move with this packet's steering key. `visit` only reads. */
void nt_state_traverse(struct nt_replica *self,
		       void (*visit)(void *arg, const struct nt_state *state), void *arg);

#endif

/* A replica of a stage: an actor that one core polls. */
#ifndef NICTUNE_POOL_REPLICA_H
#define NICTUNE_POOL_REPLICA_H

#include <rte_ring.h>

#include "app.h"
#include "seal.h"

#define REPLICA_CALLS 64
#define REPLICA_BURST 32

/* Its inputs: a ring from each core's replica of the stage before, and these of the orchestrator.
 */
#define FROM_AFAR NT_MAX_CORES
#define ERRANDS (NT_MAX_CORES + 1) /* apart, so that none waits behind packets that wait for it */
#define INPUTS (NT_MAX_CORES + 2)

struct shelf {
	struct table table;
	uint64_t epoch, errand_serial;
	uint64_t moved_serial; /* of the last errand by which the states came or went */
};

/* A packet between its handlers and its `on_result`. */
struct call {
	struct pool_parcel *parcel;
	struct nt_op *op; /* NULL without one */
	bool is_fetch;
	uint64_t deadline_ns; /* of a fetch that has no answer yet, or 0 */
	struct nt_op own;
	struct nt_result result;
	uint8_t *output, *scratch;
};

/* What a replica asks its orchestrator to send off. */
struct question {
	uint64_t serial, time_ns;
	uint16_t lane;
	struct pool_hop asker;
	uint8_t stage;
	struct nt_key key;
};

struct pool_replica {
	struct nt_replica self;
	struct pool_app *app;
	const struct nt_stage *stage;
	struct pool_hop place;
	struct nt_actor *actor;
	struct nt_accel *accel;

	struct rte_ring *inputs[INPUTS], *output; /* NULL where there is no sender */
	struct rte_ring *sources[INPUTS];	  /* the inputs with packets, without gaps */
	unsigned source_count, next_source;
	struct pool_queue done; /* they leave in the next poll, when their time has been spent */

	struct pool_parcel *parcel; /* whose handler runs */
	struct call calls[REPLICA_CALLS];
	uint64_t called, finished;
	int err;

	struct shelf *shelves; /* by lane */
	struct pool_meter meter;
	uint64_t showings;
	atomic_ulong fenced;
};

static inline unsigned replica_worker(const struct pool_replica *replica)
{
	return replica->place.core == POOL_SPARE ? 0 : replica->place.core;
}

static inline struct table_access replica_table(struct pool_replica *replica,
						const struct pool_parcel *parcel)
{
	return (struct table_access){replica->actor, &replica->app->shapes[replica->place.stage],
				     &replica->shelves[parcel->label.lane].table,
				     parcel->body.time_ns};
}

/* After whatever may have changed the states of that parcel's lane. */
static inline void replica_seal(struct pool_replica *replica, const struct pool_parcel *parcel)
{
	if (replica->stage->is_shared) {
		struct table_access at = replica_table(replica, parcel);

		table_seal(&at);
	}
}

/* One that is out of range stays so, and fails the run when the packet is passed on. */
static inline uint8_t as_verdict(unsigned verdict)
{
	return (uint8_t)NT_MIN(verdict, UINT8_MAX);
}

/* replica.c: false, and counted, if the parcel is from before a failover. */
bool replica_admits(struct pool_replica *replica, struct pool_parcel *parcel);

/* Its `arg` is a replica with `app`, `stage` and `place`. */
extern const struct nt_actor_def pool_replica_actor;

/* calls.c. A stage with `on_result` takes a packet only while it has a free call. */
int calls_open(struct pool_replica *replica, struct nt_run *run, const struct nt_queue_conf *conf);
void calls_begin(struct pool_replica *replica);
void calls_end(struct pool_replica *replica);
void calls_answer(struct pool_replica *replica, const struct pool_parcel *answer);

/* Returns how many it has added to `done`. */
unsigned calls_finish(struct pool_replica *replica);

/* state.c: the handlers that have a flow's or a connection's state. */
unsigned replica_serve_flow(struct pool_replica *replica, struct nt_parcel *parcel);
void replica_serve_socket(struct pool_replica *replica, struct nt_parcel *parcel);

/* errands.c: this hop's part of a parcel that is no packet. */
void replica_run_errand(struct pool_replica *replica, struct pool_parcel *parcel);

/* Puts the answer in a question's place. `slot` is NULL for none, and may lie in the parcel. */
void pool_answer(const struct pool_app *app, struct pool_parcel *parcel,
		 const struct table_slot *slot, struct table_view view);

#endif

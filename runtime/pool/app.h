/* One pipeline on one node, which is a card or the app's entry. */
#ifndef NICTUNE_POOL_APP_H
#define NICTUNE_POOL_APP_H

#include <nictune/actor.h>

#include "table.h"
#include "wire.h"

/* The runtime's own verdict, for a packet whose flow found no room. It passes. */
#define POOL_NO_ROOM (NT_MAX_VERDICTS - 1)

/* Its actor writes it, and any may glance at the atomic figures. */
struct pool_meter {
	atomic_ulong parcels, busy_ns;
	_Atomic double
		typical_ns; /* for a parcel: a running median, which no preemption moves far */
	uint64_t span_parcels, span_ns;
};

void pool_meter_add(struct pool_meter *meter, unsigned parcels, uint64_t busy_ns);

struct pool_traffic;

struct pool_app {
	struct nt_pipeline pipeline;
	unsigned stage_count;
	struct table_shape shapes[NT_MAX_STAGES]; /* of stages with states */
	uint64_t extra_ns[NT_MAX_STAGES];	  /* that each packet is made to take */
	json_t *plans;				  /* of a job */
	bool is_lone;				  /* it has none, and one replica of each stage */
	uint64_t seed;
	unsigned number; /* among a job's apps */

	struct wire wire;
	unsigned cards; /* and so the entry's number */
	struct pool_meter meter;
	struct pool_door *door; /* NULL in a job */

	/* A card's. */
	struct pool_replica *replicas[NT_MAX_CORES + 1][NT_MAX_STAGES]; /* by core, or NULL */
	struct pool_replica *listed[NT_MAX_ACTORS];
	unsigned replica_count, orchestrator_id;
	struct pool_peeks *peeks; /* NULL without a shared stage */
	struct {
		uint64_t direct, one_sided, asked; /* on this card, on another, and of the entry */
	} fetches;
	uint64_t cut_ns, heal_ns; /* a job may take it off the network, between these times */

	/* The entry's. */
	struct pool_traffic *traffic;
	struct pool_entry *entry;
	struct pool_script *script; /* NULL under a controller */
	uint64_t asked_ns;	    /* when that last wanted a survey's page */
};

static inline bool pool_has_states(const struct nt_stage *stage)
{
	return stage->key_bytes || stage->on_socket;
}

/* pipeline.c: checks the definition, and derives the shapes of its tables. */
int pool_define(struct pool_app *app, struct nt_run *run, nt_pipeline_fn define);
uint16_t pool_lane_of(const struct pool_app *app, const struct nt_key *steering);

/* A slot as its stage sees it. */
struct nt_state pool_state_in(const struct pool_app *app, unsigned stage,
			      const struct table_slot *slot);

/* Before a state's value: how its flow or its connection is counted. */
size_t pool_tally_bytes(const struct nt_stage *stage);

/* steward.c: obeys the controller. Returns as a step function does. */
int pool_steward_step(struct pool_app *app, uint64_t now_ns);

/* Each has its app as `arg`. */
extern const struct nt_actor_def pool_orchestrator_actor, pool_entry_actor;

#endif

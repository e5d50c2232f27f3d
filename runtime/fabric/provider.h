/*
 * Providers: the device libraries that reach a peer's memory, beside a node's back end.
 *
 * One is opened if the node's description has a member with its name. The fabric then registers
 * with it all memory that is not NT_MEMORY_PLAIN, and carries its offers for regions to the peers.
 * All but the queues' own calls come from the main thread, while no worker runs.
 */
#ifndef NICTUNE_FABRIC_PROVIDER_H
#define NICTUNE_FABRIC_PROVIDER_H

#include "backend.h"

struct nt_provider {
	/* -ENODEV, with a message: the node goes on without it, and reports why. */
	int (*open)(struct nt_fabric *fabric, json_t *conf, void **state);
	void (*close)(void *state);
	json_t *(*describe)(void *state);
	/* With `offer`, peers may reach the memory too, and it gets what they need to import it. */
	int (*attach)(void *state, void *data, size_t len, json_t **offer, void **handle);
	/* `offer` comes from the wire. The region's `address` and `len` are set. */
	int (*import)(void *state, json_t *offer, const struct nt_region *region, void **handle);
	/* Ends either. */
	void (*detach)(void *state, void *handle);

	/* The rest is optional. */
	nt_queue_open_fn devices[NT_OPCODES]; /* preferred to the back end's, unless -ENODEV */
	int (*conn_open)(struct nt_fabric *fabric, const struct nt_conn_conf *conf,
			 struct nt_conn **out);
	void (*count)(void *state, json_t *counters);
};

extern const struct nt_provider nt_verbs_provider, nt_doca_provider, nt_sim_provider;

/* Call before DPDK starts. */
void nt_verbs_forgo_fork_safety(void);

/* Memory that is registered with every open provider. */
struct nt_attachment {
	const uint8_t *data;
	size_t len;
	void *handles[NT_PROVIDERS];
};

#define NT_MAX_ATTACHMENTS 1024

struct nt_providers {
	const struct nt_provider *open[NT_PROVIDERS];
	void *states[NT_PROVIDERS];
	json_t *missing; /* why, by name */
	unsigned attachment_count;
	struct nt_attachment attachments[NT_MAX_ATTACHMENTS];
};

const char *nt_provider_name(enum nt_provider_id id);

/* For a back end's new fabric: reads `shares_memory`, and opens the providers. */
int nt_fabric_complete(struct nt_fabric *fabric, json_t *conf, struct nt_error *error);

#define NT_OFFER_NAME_BYTES 128
const char *nt_conn_offer_name(char text[NT_OFFER_NAME_BYTES], const char *name, bool accepts);
const char *nt_region_offer_name(char text[NT_OFFER_NAME_BYTES], const char *name);

/* Where a connection's break is told. */
static inline struct nt_error *nt_conn_error(struct nt_fabric *fabric,
					     const struct nt_conn_conf *conf)
{
	return conf->error ? conf->error : &fabric->error;
}

/*
 * A completion costs the card a DMA, and covers all the requests before it. So only the last of a
 * submit is signalled, and those that keep a long submit from finishing all at once.
 */
#define NT_MAX_UNSIGNALLED 32
#define NT_MAX_UNSIGNALLED_BYTES (64 * NT_KIB)

struct nt_signalling {
	uint64_t count, bytes; /* since the last that was signalled */
};

static inline bool nt_should_signal(struct nt_signalling *since, uint32_t len, bool is_last)
{
	since->bytes += len;
	if (!is_last && ++since->count < NT_MAX_UNSIGNALLED &&
	    since->bytes < NT_MAX_UNSIGNALLED_BYTES)
		return false;
	*since = (struct nt_signalling){0};
	return true;
}

int nt_providers_open(struct nt_fabric *fabric, json_t *conf);
void nt_providers_describe(struct nt_fabric *fabric, json_t *facts);
void nt_providers_close(struct nt_fabric *fabric);

static inline void *nt_provider_state(const struct nt_fabric *fabric, enum nt_provider_id id)
{
	return fabric->providers->states[id];
}

/*
 * The handle of the local memory that holds these bytes, or NULL. For the data path: `hint` is the
 * caller's own, starts at 0, and makes the next search for the same memory immediate.
 */
void *nt_provider_handle(const struct nt_fabric *fabric, enum nt_provider_id id, const void *data,
			 size_t len, unsigned *hint);

#endif

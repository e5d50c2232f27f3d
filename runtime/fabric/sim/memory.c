/* The `sim` provider. Nodes are in one process, so an imported region is reached by its address. */
#include <stdlib.h>

#include "sim.h"

/* A handle. Only the owner's has `owner`, and both have the number of the owner's. */
struct memory {
	struct sim_node *owner;
	uint64_t number;
};

static int provider_open(struct nt_fabric *fabric, json_t *conf, void **state)
{
	*state = sim_node_of(fabric);
	return nt_is_simulated(fabric) ? 0
				       : nt_fail(&fabric->error, -EINVAL, "this is no simulation");
}

static void provider_close(void *state)
{
}

static json_t *describe(void *state)
{
	return json_object();
}

static int attach(void *state, void *data, size_t len, json_t **offer, void **handle)
{
	struct sim_node *node = state;
	struct memory *memory = calloc(1, sizeof(*memory));

	if (!memory || (offer && !(memory->number = sim_table_add(&node->sim->memories, memory)))) {
		free(memory);
		return -ENOMEM;
	}
	memory->owner = node;
	if (offer)
		*offer = json_integer((json_int_t)memory->number);
	*handle = memory;
	return 0;
}

static int import(void *state, json_t *offer, const struct nt_region *region, void **handle)
{
	struct memory *memory = calloc(1, sizeof(*memory));

	if (!memory)
		return -ENOMEM;
	memory->number = (uint64_t)json_integer_value(offer);
	*handle = memory;
	return 0;
}

static void detach(void *state, void *handle)
{
	struct memory *memory = handle;

	if (memory->owner)
		sim_table_remove(&memory->owner->sim->memories, memory->number);
	free(memory);
}

struct sim_node *sim_owner_of(const struct nt_sim *sim, const struct nt_region *region)
{
	const struct memory *imported = region->handles[NT_SIM];
	const struct memory *own =
		imported ? sim_table_get(&sim->memories, imported->number) : NULL;

	return own ? own->owner : NULL;
}

const struct nt_provider nt_sim_provider = {
	.open = provider_open,
	.close = provider_close,
	.describe = describe,
	.attach = attach,
	.import = import,
	.detach = detach,
	.conn_open = sim_conn_open,
};

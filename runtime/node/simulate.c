/* All the nodes of a job in this one thread. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../fabric/sim/simulator.h"
#include "node.h"

struct cast {
	struct nt_sim *sim;
	struct nt_error *error;
	struct nt_node nodes[NT_MAX_MEMBERS];
	bool done[NT_MAX_MEMBERS];
	unsigned count, done_count;
};

static int blame(struct cast *cast, const struct nt_node *node, int err)
{
	const struct nt_error *own = &node->control.fabric->error;

	return nt_fail(cast->error, err, "the %s: %s", node->control.name,
		       own->set ? own->text : strerror(-err));
}

static int add_node(struct cast *cast, json_t *conf, const struct nt_job *job)
{
	struct nt_node *node = &cast->nodes[cast->count];
	int err = nt_node_read(node, conf, job, cast->error);

	if (!err)
		err = nt_sim_add_node(cast->sim, conf, cast->error, &node->control.fabric);
	if (err)
		return err;
	cast->count++;
	err = nt_node_open(node);
	return err ? blame(cast, node, err) : 0;
}

/* Returns whether any was busy. */
static int step_nodes(struct cast *cast)
{
	bool busy = false;

	for (unsigned i = 0; i < cast->count; i++) {
		int progress = cast->done[i] ? NT_IDLE : nt_node_step(&cast->nodes[i]);

		if (progress < 0)
			return blame(cast, &cast->nodes[i], progress);
		cast->done[i] |= progress == NT_DONE;
		cast->done_count += progress == NT_DONE;
		busy |= progress != NT_IDLE;
	}
	return busy;
}

static int play(struct cast *cast)
{
	while (cast->done_count < cast->count) {
		int busy = step_nodes(cast), err = busy ? busy : nt_sim_advance(cast->sim);

		if (err == -EDEADLK)
			return nt_fail(cast->error, err, "the simulation makes no progress");
		if (err < 0)
			return nt_fail(cast->error, err, "%s", strerror(-err));
	}
	return 0;
}

static void set_faults(struct nt_sim_faults *faults, json_t *given)
{
	faults->loss = json_number_value(json_object_get(given, "loss"));
	faults->repeat = json_number_value(json_object_get(given, "repeat"));
	faults->delay = json_number_value(json_object_get(given, "delay"));
	faults->max_delay_ns = (uint64_t)json_integer_value(json_object_get(given, "max_delay_ns"));
	faults->bars_rdma = json_is_true(json_object_get(given, "bars_rdma"));
}

int nt_simulate(json_t *conf, const struct nt_job *job, struct nt_error *error)
{
	json_t *nodes = json_object_get(conf, "nodes");
	struct cast *cast = calloc(1, sizeof(*cast));

	if (!cast)
		return nt_fail(error, -ENOMEM, "out of memory");
	cast->error = error;

	int err = json_array_size(nodes) > NT_MAX_MEMBERS
			  ? nt_fail(error, -EINVAL, "a run has 1 to %d nodes", NT_MAX_MEMBERS)
			  : nt_sim_open(json_object_get(conf, "card"), error, &cast->sim);

	for (size_t i = 0; !err && i < json_array_size(nodes); i++)
		err = add_node(cast, json_array_get(nodes, i), job);
	if (!err) {
		set_faults(nt_sim_faults(cast->sim), json_object_get(conf, "faults"));
		err = play(cast);
	}
	if (!err && json_is_true(json_object_get(conf, "counts_events")))
		printf("%llu\n", (unsigned long long)nt_sim_events(cast->sim));
	for (unsigned i = 0; i < cast->count; i++)
		nt_node_stop(&cast->nodes[i], 0, error);
	for (unsigned i = 0; i < cast->count; i++)
		nt_node_close(&cast->nodes[i]);
	nt_sim_close(cast->sim);
	free(cast);
	return err;
}

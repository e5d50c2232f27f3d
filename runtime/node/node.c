#include <string.h>

#include "node.h"

int nt_node_read(struct nt_node *node, json_t *conf, const struct nt_job *job,
		 struct nt_error *error)
{
	const char *tuning_path = json_string_value(json_object_get(conf, "tuning"));
	json_error_t why;

	*node = (struct nt_node){job, conf, .control = {.secret = job->secret, .poller = -1}};
	if (json_unpack_ex(conf, &why, 0, "{s:s, s:s, s:i, s:o}", "control", &node->control.address,
			   "name", &node->control.name, "index", &node->control.index, "members",
			   &node->control.members))
		return nt_fail(error, -EINVAL, "bad node: %s", why.text);
	nt_tuning_defaults(&node->tuning);
	return tuning_path ? nt_tuning_load(&node->tuning, tuning_path, error) : 0;
}

static int lead(struct nt_node *node)
{
	struct nt_fabric *fabric = node->control.fabric;
	int err = nt_sweep_open(node->job->job, nt_link_text(node->conf, "journal"), &fabric->error,
				&node->sweep);

	if (!err)
		err = nt_fabric_start(fabric);
	return err ? err : nt_coordinator_open(&node->control, node->sweep, &node->coordinator);
}

int nt_node_open(struct nt_node *node)
{
	int err = node->control.poller = nt_poller_open(node->control.fabric);

	if (err >= 0)
		err = nt_control_leads(&node->control) ? lead(node) : 0;
	return err ? err
		   : nt_agent_open(&node->control, &node->tuning, node->job->prepare, &node->agent);
}

int nt_node_step(struct nt_node *node)
{
	if (*node->job->caught_signal)
		return nt_fail(&node->control.fabric->error, -EINTR, "stopped by SIG%s",
			       sigabbrev_np(*node->job->caught_signal));

	int led = node->coordinator ? nt_coordinator_step(node->coordinator) : NT_IDLE;
	int followed = led < 0 ? led : nt_agent_step(node->agent);

	return followed == NT_IDLE && led == NT_BUSY ? NT_BUSY : followed;
}

void nt_node_stop(struct nt_node *node, int err, struct nt_error *error)
{
	const struct nt_fabric *fabric = node->control.fabric;

	if (node->agent)
		nt_agent_close(node->agent);
	if (err || fabric->wedged)
		nt_error_set(error, "%s", fabric->error.set ? fabric->error.text : strerror(-err));
	if (node->coordinator)
		nt_coordinator_close(node->coordinator);
	nt_sweep_close(node->sweep);
}

void nt_node_close(struct nt_node *node)
{
	nt_stream_close(node->control.fabric, node->control.poller);
	nt_fabric_close(node->control.fabric);
}

/* Carries out the coordinator's orders on this node. */
#include <stdlib.h>
#include <string.h>

#include <nictune/work.h>

#include "control.h"

struct nt_agent {
	struct nt_control_conf conf;
	struct nt_tuning tuning;
	nt_prepare_fn prepare;
	uint64_t join_deadline_ns;
	char challenge[NT_PROOF_CHARS + 1];
	bool welcomed, prepared, running, announced_finish, gave_up;
	struct nt_link link;
	struct nt_run_state run;
};

int nt_agent_open(const struct nt_control_conf *conf, const struct nt_tuning *tuning,
		  nt_prepare_fn prepare, struct nt_agent **out)
{
	struct nt_agent *agent = calloc(1, sizeof(*agent));

	if (!agent)
		return -ENOMEM;
	agent->conf = *conf;
	agent->tuning = *tuning;
	agent->prepare = prepare;
	agent->join_deadline_ns = nt_now_ns(conf->fabric) + NT_JOIN_TIMEOUT_NS;
	agent->link.stream = -1;
	*out = agent;
	return 0;
}

static int join(struct nt_agent *agent)
{
	struct nt_fabric *fabric = agent->conf.fabric;
	int stream = nt_stream_connect(fabric, agent->conf.address);

	if (stream >= 0)
		return nt_link_open(&agent->link, fabric, stream, agent->conf.poller);
	if (stream == -EAGAIN && nt_now_ns(fabric) > agent->join_deadline_ns)
		return nt_fail(&fabric->error, -ECONNRESET,
			       "%s refuses connections: the client did not start, or a firewall is "
			       "in the way",
			       agent->conf.address);
	return stream == -EAGAIN ? NT_IDLE : stream;
}

static int on_challenge(struct nt_agent *agent, json_t *order)
{
	struct nt_fabric *fabric = agent->conf.fabric;
	const char *name = agent->conf.name;
	char proof[NT_PROOF_CHARS + 1];
	int err = nt_proof_challenge(fabric, agent->challenge);

	if (err)
		return err;
	nt_proof_make(agent->conf.secret, name, nt_link_text(order, "challenge"), proof);
	return nt_link_send(&agent->link,
			    json_pack("{s:s, s:s, s:s, s:s, s:o}", "type", "hello", "name", name,
				      "proof", proof, "challenge", agent->challenge, "facts",
				      nt_fabric_describe(fabric)));
}

static int on_welcome(struct nt_agent *agent, json_t *order)
{
	struct nt_fabric *fabric = agent->conf.fabric;

	if (!agent->challenge[0] || !nt_proof_holds(agent->conf.secret, "coordinator",
						    agent->challenge, nt_link_text(order, "proof")))
		return nt_fail(&fabric->error, -EACCES, "%s does not know the run's secret",
			       agent->conf.address);
	agent->welcomed = true;
	/* The coordinator's node started its ports before it listened. */
	return nt_control_leads(&agent->conf) ? 0 : nt_fabric_start(fabric);
}

/* The coordinator records the task as missing, with the error's words, and goes on. */
static int give_up(struct nt_agent *agent, int err)
{
	struct nt_error *error = &agent->conf.fabric->error;

	agent->gave_up = true;
	nt_run_stop(&agent->run);
	return nt_link_send(&agent->link, json_pack("{s:s, s:s}", "type", "missing", "why",
						    error->set ? error->text : strerror(-err)));
}

/* A task that `may_fail` is a test of a path, so its failure is its result. */
static int fail(struct nt_agent *agent, int err)
{
	return json_is_true(json_object_get(agent->run.task, "may_fail")) ? give_up(agent, err)
									  : err;
}

static json_t *readiness(struct nt_agent *agent, json_t *known)
{
	const struct nt_run_state *state = &agent->run;
	json_t *own = json_object(), *offer;
	const char *name;

	json_object_foreach (agent->conf.fabric->offers, name, offer)
		if (json_object_get(known, name) != offer)
			json_object_set(own, name, offer);
	return json_pack("{s:s, s:O, s:o, s:b, s:b}", "type", "ready", "notes", state->notes,
			 "offers", own, "finite", nt_run_is_finite(state), "connects",
			 state->connects.count > 0);
}

static int on_prepare(struct nt_agent *agent, json_t *order)
{
	struct nt_fabric *fabric = agent->conf.fabric;
	uint64_t seed = (uint64_t)json_integer_value(json_object_get(order, "seed"));
	const struct nt_run run = {fabric,
				   &fabric->error,
				   fabric->role,
				   agent->tuning,
				   seed,
				   nt_proof_nonce(agent->conf.secret, seed),
				   .index = agent->conf.index};

	/* Tasks with one `hardware_seed` meet the same noise, so that they can be compared. */
	json_t *fixed = json_object_get(json_object_get(order, "task"), "hardware_seed");

	if (nt_is_simulated(fabric))
		fabric->virtual->begin_run(fabric,
					   fixed ? (uint64_t)json_integer_value(fixed) : seed);
	json_object_clear(fabric->offers);
	json_object_update(fabric->offers, json_object_get(order, "offers"));

	int err = nt_run_prepare(&agent->run, &run, json_object_get(order, "task"), agent->prepare);

	agent->prepared = true;
	agent->gave_up = false;
	if (err)
		return err == -ENODEV ? give_up(agent, err) : fail(agent, err);
	nt_error_clear(&fabric->error);
	return nt_link_send(&agent->link, readiness(agent, json_object_get(order, "offers")));
}

static int on_connect(struct nt_agent *agent, json_t *order)
{
	json_object_update(agent->conf.fabric->offers, json_object_get(order, "offers"));

	int err = nt_run_connect(&agent->run);

	return err ? fail(agent, err)
		   : nt_link_send(&agent->link, json_pack("{s:s}", "type", "connected"));
}

static int on_start(struct nt_agent *agent)
{
	agent->running = true;
	agent->announced_finish = false;
	return nt_run_start(&agent->run);
}

static int gather(struct nt_agent *agent)
{
	int err = nt_run_stop(&agent->run);

	if (!err)
		err = atomic_load(&agent->conf.fabric->fault);
	return err || !agent->running ? err : nt_run_report(&agent->run);
}

static void tell_news(struct nt_agent *agent)
{
	for (json_t *text; (text = nt_run_news(&agent->run));)
		nt_link_send(&agent->link, json_pack("{s:s, s:o}", "type", "news", "text", text));
}

static int on_stop(struct nt_agent *agent)
{
	int err = agent->gave_up ? 0 : gather(agent);

	tell_news(agent);
	if (err)
		err = fail(agent, err);
	agent->running = false;
	return err ? err
		   : nt_link_send(&agent->link,
				  json_pack("{s:s, s:O*, s:O*}", "type", "stopped", "metrics",
					    agent->run.metrics, "notes", agent->run.notes));
}

/* A device may fail what was still in flight, as the peers let go too. That is no failure. */
static int on_release(struct nt_agent *agent)
{
	struct nt_fabric *fabric = agent->conf.fabric;

	nt_run_release(&agent->run);
	agent->prepared = false;
	if (fabric->wedged)
		return -EDEADLK;
	atomic_store(&fabric->fault, 0);
	nt_error_clear(&fabric->error);
	return 0;
}

static int obey(struct nt_agent *agent, json_t *order)
{
	const char *type = nt_link_text(order, "type");

	if (!agent->welcomed)
		return strcmp(type, "challenge") == 0 ? on_challenge(agent, order)
						      : on_welcome(agent, order);
	if (strcmp(type, "prepare") == 0 && !agent->prepared)
		return on_prepare(agent, order);
	if (strcmp(type, "connect") == 0 && agent->prepared && !agent->running)
		return on_connect(agent, order);
	if (strcmp(type, "start") == 0 && agent->prepared && !agent->running)
		return on_start(agent);
	if (strcmp(type, "stop") == 0)
		return on_stop(agent);
	if (strcmp(type, "release") == 0 && !agent->running)
		return on_release(agent);
	if (strcmp(type, "bye") == 0)
		return NT_DONE;
	return nt_fail(&agent->conf.fabric->error, -EPROTO, "unexpected order \"%.20s\"", type);
}

static int watch_workers(struct nt_agent *agent)
{
	int progress = agent->running && !agent->gave_up ? nt_run_poll(&agent->run) : NT_IDLE;

	tell_news(agent);
	if (progress < 0)
		return fail(agent, progress);
	if (progress != NT_DONE || agent->announced_finish)
		return NT_IDLE;
	agent->announced_finish = true;

	int err = nt_link_send(&agent->link, json_pack("{s:s}", "type", "finished"));

	return err ? err : NT_BUSY;
}

int nt_agent_step(struct nt_agent *agent)
{
	json_t *order;

	if (agent->link.stream < 0)
		return join(agent);

	int err = nt_link_receive(&agent->link, &order);

	if (err == -EAGAIN)
		return watch_workers(agent);
	if (err)
		return nt_fail(&agent->conf.fabric->error, -ECONNRESET, "lost the client: %s",
			       strerror(-err));
	err = obey(agent, order);
	json_decref(order);
	return err ? err : NT_BUSY;
}

void nt_agent_close(struct nt_agent *agent)
{
	nt_run_stop(&agent->run);
	nt_link_close(&agent->link);
	nt_run_release(&agent->run);
	if (!agent->conf.fabric->wedged)
		free(agent);
}

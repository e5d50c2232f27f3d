/* A run's parameters, workers and hooks. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <nictune/mesh.h>

#include "run.h"

uint64_t nt_run_number(struct nt_run *run, const char *name, uint64_t min, uint64_t max)
{
	json_t *value = json_object_get(nt_run_state_of(run)->task, name);
	json_int_t number =
		json_is_boolean(value) ? json_is_true(value) : json_integer_value(value);

	if ((json_is_integer(value) || json_is_boolean(value)) && number >= 0 &&
	    (uint64_t)number >= min && (uint64_t)number <= max)
		return (uint64_t)number;
	nt_error_set(run->error, "the task's %s must be a number from %llu to %llu", name,
		     (unsigned long long)min, (unsigned long long)max);
	nt_run_state_of(run)->bad_task = true;
	return min;
}

const char *nt_run_text(const struct nt_run *run, const char *name)
{
	return json_string_value(json_object_get(nt_run_state_of(run)->task, name));
}

unsigned nt_run_threads(struct nt_run *run)
{
	static const char *const own[NT_ROLES] = {"client_threads", "host_threads", "soc_threads"};
	bool has_own = json_object_get(nt_run_state_of(run)->task, own[run->role]);

	return (unsigned)nt_run_number(run, has_own ? own[run->role] : "threads", 1,
				       run->fabric->cores);
}

enum nt_role nt_run_front(struct nt_run *run)
{
	return nt_run_number_or(run, "host_only", 0, 1, 0) ? NT_HOST : NT_SOC;
}

unsigned nt_run_servers(struct nt_run *run)
{
	return (unsigned)nt_run_number_or(run, "servers", 1, NT_MAX_SERVERS, 1);
}

unsigned nt_run_server(struct nt_run *run)
{
	return (unsigned)nt_run_number_or(run, "server", 0, nt_run_servers(run) - 1,
					  run->role == NT_CLIENT ? 0 : run->index);
}

int nt_run_beside(struct nt_run *run, nt_prepare_fn prepare)
{
	struct nt_run_state *state = nt_run_state_of(run);
	json_t *own = state->task, *beside = json_object_get(own, "beside");

	if (!json_is_object(beside))
		return 0;
	state->task = beside;
	run->flow = 1;

	int err = prepare(run);

	state->task = own;
	run->flow = 0;
	return err;
}

int nt_run_defer(struct nt_run *run, void (*release)(void *arg), void *arg)
{
	struct nt_run_state *state = nt_run_state_of(run);

	if (state->release_count == NT_RUN_MAX_HOOKS) {
		release(arg);
		return nt_fail(run->error, -ENOSPC, "a run holds at most %d resources",
			       NT_RUN_MAX_HOOKS);
	}
	state->releases[state->release_count].release = release;
	state->releases[state->release_count++].arg = arg;
	return 0;
}

static int add_hook(struct nt_run *run, struct nt_run_hooks *hooks,
		    int (*call)(struct nt_run *run, void *arg), void *arg)
{
	if (hooks->count == NT_RUN_MAX_HOOKS)
		return nt_fail(run->error, -ENOSPC, "a run has at most %d hooks of a kind",
			       NT_RUN_MAX_HOOKS);
	hooks->all[hooks->count].call = call;
	hooks->all[hooks->count].flow = run->flow;
	hooks->all[hooks->count++].arg = arg;
	return 0;
}

static int call_hooks(struct nt_run *run, const struct nt_run_hooks *hooks)
{
	int err = 0;

	for (unsigned i = 0; !err && i < hooks->count; i++) {
		run->flow = hooks->all[i].flow;
		err = hooks->all[i].call(run, hooks->all[i].arg);
	}
	run->flow = 0;
	return err;
}

int nt_run_on_connect(struct nt_run *run, int (*connect)(struct nt_run *run, void *arg), void *arg)
{
	return add_hook(run, &nt_run_state_of(run)->connects, connect, arg);
}

int nt_run_on_finish(struct nt_run *run, int (*report)(struct nt_run *run, void *arg), void *arg)
{
	return add_hook(run, &nt_run_state_of(run)->reports, report, arg);
}

int nt_run_worker(struct nt_run *run, nt_step_fn step, void *arg, bool finite)
{
	struct nt_run_state *state = nt_run_state_of(run);
	unsigned core = state->worker_count;

	if (core == run->fabric->cores)
		return nt_fail(run->error, -EINVAL, "the task needs more than %u cores", core);
	state->workers[core].conf = (struct nt_worker_conf){
		core,
		nt_run_number(run, "shared_cores", 0, 1),
		step,
		arg,
		nt_run_number_or(run, "nap_after_us", 1, 1000000, 0) * NT_US,
		nt_run_number_or(run, "max_nap_us", 1, 100000, 0) * NT_US};
	state->workers[core].finite = finite;
	state->worker_count++;
	return 0;
}

void nt_run_metric(struct nt_run *run, const char *name, double value)
{
	json_t *metrics = nt_run_state_of(run)->metrics;

	json_object_set_new(metrics, name,
			    json_real(json_real_value(json_object_get(metrics, name)) + value));
}

void nt_run_note(struct nt_run *run, const char *name, const char *text)
{
	char whole[64];

	snprintf(whole, sizeof(whole), "%s%s", nt_flow_prefix(run->flow), name);
	json_object_set_new(nt_run_state_of(run)->notes, whole, json_string(text));
}

void nt_run_announce(struct nt_run *run, const char *format, ...)
{
	struct nt_run_state *state = nt_run_state_of(run);
	unsigned i = 0;
	va_list args;

	while (atomic_exchange(&state->news[i].is_taken, true))
		if (++i == NT_RUN_MAX_NEWS)
			return;
	va_start(args, format);
	vsnprintf(state->news[i].text, sizeof(state->news[i].text), format, args);
	va_end(args);
	atomic_store(&state->news[i].is_written, true);
}

json_t *nt_run_news(struct nt_run_state *state)
{
	for (unsigned i = 0; i < NT_RUN_MAX_NEWS; i++) {
		if (!atomic_exchange(&state->news[i].is_written, false))
			continue;

		json_t *text = json_string(state->news[i].text);

		atomic_store(&state->news[i].is_taken, false);
		return text;
	}
	return NULL;
}

int nt_run_prepare(struct nt_run_state *state, const struct nt_run *run, json_t *task,
		   nt_prepare_fn prepare)
{
	memset(state, 0, sizeof(*state));
	state->run = *run;
	state->task = json_incref(task);
	state->notes = json_object();
	state->metrics = json_object();

	int err =
		nt_tuning_apply(&state->run.tuning, json_object_get(task, "settings"), run->error);
	json_t *count = json_object_get(task, run->role == NT_CLIENT ? "clients" : "servers");

	if (err || (run->index && run->index >= json_integer_value(count)))
		return err;
	err = prepare(&state->run);
	if (json_is_true(json_object_get(task, "counters")))
		state->counted = nt_fabric_count(run->fabric);
	return state->bad_task ? -EINVAL : err;
}

int nt_run_connect(struct nt_run_state *state)
{
	return call_hooks(&state->run, &state->connects);
}

bool nt_run_is_finite(const struct nt_run_state *state)
{
	for (unsigned i = 0; i < state->worker_count; i++)
		if (state->workers[i].finite)
			return true;
	return false;
}

int nt_run_start(struct nt_run_state *state)
{
	int err = 0;

	for (unsigned i = 0; !err && i < state->worker_count; i++)
		err = nt_worker_start(state->run.fabric, &state->workers[i].conf,
				      &state->workers[i].worker);
	return err;
}

int nt_run_poll(struct nt_run_state *state)
{
	const struct nt_load_team *team = &state->load_team;
	unsigned finite = 0, done = team->lingers ? team->settled : 0;
	int fault = atomic_load(&state->run.fabric->fault);

	if (fault)
		return fault;
	for (unsigned i = 0; i < state->worker_count; i++) {
		int result = nt_worker_result(state->run.fabric, state->workers[i].worker);

		if (result && result != -EINPROGRESS)
			return result;
		finite += state->workers[i].finite;
		done += state->workers[i].finite && result == 0;
	}
	return finite && done == finite ? NT_DONE : NT_IDLE;
}

int nt_run_stop(struct nt_run_state *state)
{
	int worst = 0;

	for (unsigned i = 0; i < state->worker_count; i++) {
		struct nt_worker *worker = state->workers[i].worker;
		int err = worker ? nt_worker_stop(state->run.fabric, worker) : 0;

		state->workers[i].worker = NULL;
		worst = worst ? worst : err;
	}
	return worst;
}

/* A counter that went back was cleared meanwhile, and says nothing. */
static void report_counters(struct nt_run_state *state)
{
	json_t *now = nt_fabric_count(state->run.fabric), *after;
	const char *name;

	json_object_foreach (now, name, after) {
		json_t *before = json_object_get(state->counted, name);
		json_int_t rise = json_integer_value(after) - json_integer_value(before);

		if (before && rise >= 0)
			nt_run_metric(&state->run, name, (double)rise);
	}
	json_decref(now);
}

int nt_run_report(struct nt_run_state *state)
{
	if (state->counted)
		report_counters(state);
	return call_hooks(&state->run, &state->reports);
}

void nt_run_release(struct nt_run_state *state)
{
	while (state->release_count > 0) {
		if (state->run.fabric->wedged)
			return;
		state->release_count--;
		state->releases[state->release_count].release(
			state->releases[state->release_count].arg);
	}
	json_decref(state->counted);
	json_decref(state->task);
	json_decref(state->notes);
	json_decref(state->metrics);
	memset(state, 0, sizeof(*state));
}

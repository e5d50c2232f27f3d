/* Cores: each step is an event, and takes as long as what it reports and calls costs. */
#include <stdlib.h>

#include "sim.h"

#define FIRST_SLEEP_PS (20 * NT_US * PS_PER_NS)
#define UNIX_EPOCH_NS (UINT64_C(1700000000) * NT_S)
#define NEVER UINT64_MAX

struct sim_worker {
	struct sim_node *node;
	struct nt_worker_conf conf;
	int result;
	bool sleeps, stopped;
	unsigned pools; /* that it stood by for in its last step */
	uint64_t free_ps, slept_ps;
	uint64_t alarm_ps; /* the earliest that is set */
	unsigned events;   /* it is freed only when none refers to it */
};

static void step(void *object, uint64_t unused);

static void expect(struct sim_worker *worker, uint64_t time_ps, sim_event_fn happen)
{
	worker->events++;
	sim_schedule(worker->node->sim, time_ps, happen, worker, 0);
}

/* False if the worker is no more. */
static bool arrive(struct sim_worker *worker)
{
	bool stopped = worker->stopped;

	if (--worker->events == 0 && stopped)
		free(worker);
	return !stopped;
}

static void wake(struct sim_worker *worker)
{
	if (!worker->sleeps)
		return;
	worker->sleeps = false;
	expect(worker, NT_MAX(worker->free_ps, sim_clock_ps(worker->node->sim)), step);
}

static void ring_alarm(void *object, uint64_t unused)
{
	struct sim_worker *worker = object;

	if (!arrive(worker) || worker->alarm_ps != worker->node->sim->now_ps)
		return;
	worker->alarm_ps = NEVER;
	wake(worker);
}

/* An alarm that rings too early only costs a step, so most sleeps set none. */
static void sleep_until(struct sim_worker *worker, uint64_t wanted_ps)
{
	uint64_t doubled_ps =
		worker->free_ps + FIRST_SLEEP_PS + (worker->free_ps - worker->slept_ps);
	uint64_t time_ps = NT_MAX(NT_MIN(wanted_ps, doubled_ps), worker->free_ps);

	worker->sleeps = true;
	if (time_ps < worker->alarm_ps) {
		worker->alarm_ps = time_ps;
		expect(worker, time_ps, ring_alarm);
	}
}

static void step(void *object, uint64_t unused)
{
	struct sim_worker *worker = object;

	if (!arrive(worker))
		return;

	struct nt_sim *sim = worker->node->sim;

	sim->current = worker;
	sim->wake_ps = NEVER;
	sim->active = sim->is_free = false;
	worker->pools = 0;
	sim_spend(worker->node, ps_of_ns(worker->node->side->poll_ns));

	int progress = worker->conf.step(worker->conf.arg);

	worker->free_ps = sim_clock_ps(sim);
	sim_charge_path(worker->node, sim->spent_ps);
	sim->current = NULL;
	sim->spent_ps = 0;
	if (progress < 0 || progress == NT_DONE) {
		worker->result = NT_MIN(progress, 0);
		sim->worker_ended = true;
	} else if (progress == NT_BUSY || sim->active) {
		worker->slept_ps = worker->free_ps;
		expect(worker, worker->free_ps, step);
	} else {
		sleep_until(worker, sim->wake_ps);
	}
}

unsigned sim_current_core(const struct nt_sim *sim)
{
	return sim->current ? sim->current->conf.core : SIM_NOBODY;
}

static bool stands_by(const struct sim_worker *worker, unsigned pool)
{
	return worker && worker->sleeps && worker->pools & pool;
}

void sim_stand_by(struct nt_fabric *fabric, unsigned pools)
{
	struct sim_worker *worker = sim_node_of(fabric)->sim->current;

	if (worker)
		worker->pools = pools;
}

void sim_wake_pool(struct nt_fabric *fabric, unsigned pool)
{
	struct sim_worker **workers = sim_node_of(fabric)->workers;
	unsigned core = 0;

	while (core < fabric->cores && !stands_by(workers[core], pool))
		core++;
	if (core < fabric->cores)
		wake(workers[core]);
}

void sim_wake(struct sim_node *node, unsigned core)
{
	if (core == SIM_NOBODY || !node->workers[core])
		return;
	if (!stands_by(node->workers[core], NT_POOL_DEVICES))
		sim_wake_pool(&node->fabric, NT_POOL_DEVICES);
	wake(node->workers[core]);
}

void sim_wake_workers(struct nt_fabric *fabric)
{
	for (unsigned core = 0; core < fabric->cores; core++)
		if (sim_node_of(fabric)->workers[core])
			wake(sim_node_of(fabric)->workers[core]);
}

static int worker_start(struct nt_fabric *fabric, const struct nt_worker_conf *conf,
			struct nt_worker **out)
{
	struct sim_node *node = sim_node_of(fabric);

	if (node->workers[conf->core])
		return nt_fail(&fabric->error, -EBUSY, "a simulated core has one worker");

	struct sim_worker *worker = malloc(sizeof(*worker));

	if (!worker)
		return -ENOMEM;
	*worker = (struct sim_worker){node, *conf, -EINPROGRESS, .slept_ps = node->sim->now_ps,
				      .alarm_ps = NEVER};
	node->workers[conf->core] = worker;
	node->sim->running++;
	expect(worker, node->sim->now_ps, step);
	*out = (struct nt_worker *)worker;
	return 0;
}

static int worker_result(const struct nt_worker *worker)
{
	return ((const struct sim_worker *)worker)->result;
}

static int worker_stop(struct nt_worker *handle)
{
	struct sim_worker *worker = (struct sim_worker *)handle;
	int result = worker->result == -EINPROGRESS ? 0 : worker->result;

	worker->node->workers[worker->conf.core] = NULL;
	worker->node->sim->running--;
	worker->stopped = true;
	if (!worker->events)
		free(worker);
	return result;
}

static uint64_t unix_time_ns(const struct nt_fabric *fabric)
{
	return UNIX_EPOCH_NS + nt_now_ns(fabric);
}

/* On a main thread, this lets the rest of the simulation run. */
static void spin_ns(const struct nt_fabric *fabric, uint64_t duration_ns)
{
	struct nt_sim *sim = sim_node_of(fabric)->sim;
	uint64_t end_ps = sim_clock_ps(sim) + duration_ns * PS_PER_NS;

	if (sim->current)
		sim->spent_ps += duration_ns * PS_PER_NS;
	while (!sim->current && sim->now_ps < end_ps)
		sim_run_until(sim, end_ps);
}

/* Nobody is outside a simulation, and a seed must replay it. */
static int entropy(struct nt_fabric *fabric, void *data, size_t len)
{
	nt_fill_pattern(data, len, nt_rng_next(&sim_node_of(fabric)->sim->entropy));
	return 0;
}

const struct nt_system_ops sim_system = {
	unix_time_ns, spin_ns, entropy, worker_start, worker_result, worker_stop,
};

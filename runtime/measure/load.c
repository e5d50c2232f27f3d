#include <math.h>
#include <string.h>

#include <nictune/load.h>
#include <nictune/rng.h>
#include <nictune/work.h>

#define NOT_YET UINT64_MAX
#define ARRIVALS_PER_STEP 4096
#define REORDER_LATENCIES 4

/* Even a lossy load fails after this many timeouts without any answer. */
#define SILENT_TIMEOUTS 5

struct slot {
	uint64_t due_ns;
	uint32_t ticket;
	bool in_flight;
};

struct nt_load {
	struct nt_fabric *fabric;
	struct nt_load_conf conf;
	struct nt_load_target target;
	struct nt_rng rng;
	struct nt_load_team *team, own_team;

	/* A closed loop's window opens and closes on an answer, so that slow requests count whole.
	 */
	uint64_t first_answer_ns, window_start_ns, window_end_ns;
	uint64_t issued_in_window, first_answers;
	uint64_t last_answer_ns;
	uint64_t overtaken_before_ns, overtaking_checked; /* a due time, and a count of answers */
	bool settled;
	uint64_t audit_ns; /* when to look for timeouts next */

	/* An open loop's arrivals wait here, with their slots, until the target takes them. */
	double next_due_ns;
	uint32_t waiting[NT_LOAD_MAX_BATCH];
	unsigned waiting_count;

	/* First in, first out: a target that answers at once must use as many buffers as a slow
	 * one. */
	unsigned free_first, free_count;
	uint16_t free_slots[NT_LOAD_MAX_DEPTH];
	struct slot slots[NT_LOAD_MAX_DEPTH];
	struct nt_load_result result;
};

int nt_load_open(struct nt_fabric *fabric, const struct nt_load_conf *conf,
		 const struct nt_load_target *target, struct nt_load **out)
{
	if (conf->batch == 0 || conf->batch > NT_MIN(conf->depth, NT_LOAD_MAX_BATCH) ||
	    conf->depth > NT_LOAD_MAX_DEPTH || !conf->window_ns || !conf->timeout_ns)
		return nt_fail(&fabric->error, -EINVAL,
			       "a load needs a window, a timeout and 1 <= batch <= depth <= %d",
			       NT_LOAD_MAX_DEPTH);

	struct nt_load *load = nt_memory_alloc(fabric, NT_MEMORY_PLAIN, sizeof(*load));

	if (!load)
		return -ENOMEM;
	load->fabric = fabric;
	load->conf = *conf;
	load->target = *target;
	load->rng.state = conf->seed;
	load->team = conf->team ? conf->team : &load->own_team;
	load->team->size++;
	load->first_answer_ns = load->window_start_ns = load->window_end_ns = NOT_YET;
	load->next_due_ns = -1;
	for (unsigned slot = 0; slot < conf->depth; slot++) {
		load->slots[slot].ticket = slot;
		load->free_slots[load->free_count++] = (uint16_t)slot;
	}
	*out = load;
	return 0;
}

static bool in_window(const struct nt_load *load, uint64_t time_ns)
{
	return time_ns >= load->window_start_ns && time_ns < load->window_end_ns;
}

/* A new ticket for the slot's next request makes a late answer to this one a stranger. */
static void retire(struct nt_load *load, struct slot *slot, uint64_t now_ns)
{
	if (in_window(load, slot->due_ns))
		nt_hist_add(&load->result.latency, now_ns - slot->due_ns);
	slot->in_flight = false;
	slot->ticket += NT_LOAD_MAX_DEPTH;
	load->free_slots[(load->free_first + load->free_count++) % NT_LOAD_MAX_DEPTH] =
		(uint16_t)nt_ticket_slot(slot->ticket);
}

/* The window opens when the closed loop's requests have had twice their time to drain. */
static void leave_peak(struct nt_load *load, uint64_t now_ns)
{
	double gap_ns = (double)NT_MAX(now_ns - load->first_answer_ns, 1) /
			(double)NT_MAX(load->result.answered - load->first_answers, 1);

	load->conf.rate_per_s = NT_MAX((uint64_t)(1e7 * load->conf.peak_percent / gap_ns), 1);
	load->window_start_ns = now_ns + (uint64_t)(2 * load->conf.depth * gap_ns);
	load->next_due_ns = (double)load->window_start_ns;
}

static void move_window(struct nt_load *load, uint64_t now_ns)
{
	load->last_answer_ns = now_ns;
	if (load->first_answer_ns == NOT_YET) {
		load->first_answer_ns = now_ns;
		load->first_answers = load->result.answered;
		atomic_fetch_add(&load->team->answered, 1);
	}
	if (load->window_start_ns == NOT_YET) {
		if (now_ns - load->first_answer_ns >= load->conf.warmup_ns &&
		    load->team->answered == load->team->size &&
		    load->result.answered >= (uint64_t)(load->conf.laps + 1) / 2 * load->conf.depth)
			load->window_start_ns = now_ns;
		if (load->window_start_ns == now_ns && load->conf.peak_percent)
			leave_peak(load, now_ns);
	} else if (load->window_end_ns == NOT_YET && load->issued_in_window &&
		   load->result.completed >= (uint64_t)load->conf.laps * load->conf.depth &&
		   now_ns - load->window_start_ns >= load->conf.window_ns) {
		load->window_end_ns = now_ns;
		load->result.elapsed_ns = now_ns - load->window_start_ns;
		atomic_fetch_add(&load->team->closed, 1);
	}
}

static bool is_waiting(const struct nt_load *load, uint32_t ticket)
{
	for (unsigned i = 0; i < load->waiting_count; i++)
		if (load->waiting[i] == ticket)
			return true;
	return false;
}

static void lose(struct nt_load *load, struct slot *slot, uint64_t now_ns)
{
	load->result.lost += in_window(load, slot->due_ns) ||
			     (!load->conf.rate_per_s && slot->due_ns < load->window_start_ns);
	retire(load, slot, now_ns);
}

/* Waiting out the timeout would starve the loop. Looks once for each `depth` answers. */
static void lose_overtaken(struct nt_load *load, uint64_t now_ns)
{
	if (load->result.answered - load->overtaking_checked < load->conf.depth)
		return;
	load->overtaking_checked = load->result.answered;
	for (struct slot *slot = load->slots; slot < load->slots + load->conf.depth; slot++)
		if (slot->in_flight && slot->due_ns < load->overtaken_before_ns &&
		    !is_waiting(load, slot->ticket))
			lose(load, slot, now_ns);
}

/* A target's several connections do not keep step exactly. */
static void note_overtaking(struct nt_load *load, const struct slot *answered, uint64_t now_ns)
{
	uint64_t slack_ns = REORDER_LATENCIES * (now_ns - answered->due_ns);

	load->overtaken_before_ns = answered->due_ns - NT_MIN(slack_ns, answered->due_ns);
}

static int collect(struct nt_load *load)
{
	const struct nt_load_target *target = &load->target;
	uint32_t tickets[NT_LOAD_MAX_BATCH];
	int count = target->reap(target->context, tickets, NT_LOAD_MAX_BATCH);

	if (count <= 0)
		return count;

	uint64_t now_ns = nt_now_ns(load->fabric);
	bool timing = in_window(load, now_ns);

	for (int i = 0; i < count; i++) {
		struct slot *slot = &load->slots[nt_ticket_slot(tickets[i])];

		if (!slot->in_flight || slot->ticket != tickets[i])
			continue;
		if (load->conf.in_order)
			note_overtaking(load, slot, now_ns);
		retire(load, slot, now_ns);
		load->result.completed += timing;
		load->result.answered++;
	}
	if (load->conf.in_order)
		lose_overtaken(load, now_ns);
	move_window(load, now_ns);

	/* A thorough check must not delay any request that is being timed, on any node. */
	bool thorough = !load->team->lingers && !timing && !in_window(load, now_ns) &&
			load->result.latency.count == load->issued_in_window;
	int err = target->check ? target->check(target->context, tickets, (unsigned)count, thorough)
				: 0;

	return err ? err : count;
}

static void admit(struct nt_load *load, uint64_t due_ns)
{
	struct slot *slot = &load->slots[load->free_slots[load->free_first++ % NT_LOAD_MAX_DEPTH]];

	load->free_count--;
	slot->due_ns = due_ns;
	slot->in_flight = true;
	load->issued_in_window += in_window(load, due_ns);
	load->waiting[load->waiting_count++] = slot->ticket;
}

static bool arrivals_are_over(const struct nt_load *load)
{
	return load->window_end_ns != NOT_YET && !load->team->lingers &&
	       load->team->closed == load->team->size &&
	       (!load->conf.rate_per_s || load->next_due_ns >= (double)load->window_end_ns);
}

/*
 * Loses the next arrival, and with it, at their mean spacing, those that are as overdue. Drawing
 * each would take time from an overloaded server that shares this CPU.
 */
static void lose_overdue(struct nt_load *load, uint64_t now_ns, double mean_gap_ns)
{
	uint64_t due_ns = (uint64_t)load->next_due_ns, timeout_ns = load->conf.timeout_ns;
	uint64_t edge_ns =
		due_ns < load->window_start_ns ? load->window_start_ns : load->window_end_ns;
	uint64_t until_ns =
		due_ns < edge_ns ? NT_MIN(edge_ns, now_ns - timeout_ns) : now_ns - timeout_ns;
	/* Their ages differ by less than the histogram tells apart. */
	uint64_t span_ns =
		NT_MIN(until_ns - due_ns - 1, timeout_ns >> (NT_HIST_PRECISION_BITS + 1));
	uint64_t further = (uint64_t)((double)span_ns / mean_gap_ns);
	double further_ns = (double)further * mean_gap_ns;

	if (in_window(load, due_ns)) {
		nt_hist_add_many(&load->result.latency,
				 now_ns - due_ns - (uint64_t)(further_ns / 2), further + 1);
		load->issued_in_window += further + 1;
		load->result.lost += further + 1;
	}
	load->next_due_ns += further_ns;
}

/* An arrival that finds no slot for a whole timeout is lost, which keeps the backlog finite. */
static void admit_arrivals(struct nt_load *load, uint64_t now_ns)
{
	double mean_gap_ns = (double)NT_S / (double)load->conf.rate_per_s;

	if (load->next_due_ns < 0)
		load->next_due_ns = (double)now_ns;
	for (unsigned i = 0; i < ARRIVALS_PER_STEP && load->next_due_ns <= (double)now_ns &&
			     !arrivals_are_over(load);
	     i++) {
		uint64_t due_ns = (uint64_t)load->next_due_ns;

		if (load->free_count && load->waiting_count < load->conf.batch)
			admit(load, due_ns);
		else if (now_ns - due_ns > load->conf.timeout_ns)
			lose_overdue(load, now_ns, mean_gap_ns);
		else
			break;
		load->next_due_ns += load->conf.peak_percent
					     ? mean_gap_ns
					     : -mean_gap_ns * log(nt_rng_unit(&load->rng));
	}
}

static int submit(struct nt_load *load, uint64_t now_ns)
{
	const struct nt_load_target *target = &load->target;
	int count = target->issue(target->context, load->waiting, load->waiting_count);

	if (count <= 0)
		return count;
	if (load->conf.times_submit && in_window(load, now_ns)) {
		load->result.submit_ns += nt_now_ns(load->fabric) - now_ns;
		load->result.submitted += (unsigned)count;
	}
	load->waiting_count -= (unsigned)count;
	if (load->waiting_count)
		memmove(load->waiting, load->waiting + count,
			load->waiting_count * sizeof(uint32_t));
	return count;
}

static int expire(struct nt_load *load, uint64_t now_ns)
{
	const struct nt_load_conf *conf = &load->conf;
	/* An open loop may send a request a whole timeout late. It still gets time to return. */
	uint64_t limit_ns = conf->rate_per_s ? 2 * conf->timeout_ns : conf->timeout_ns;

	if (!load->audit_ns)
		load->last_answer_ns = now_ns;
	load->audit_ns = now_ns + conf->timeout_ns / 4;

	bool peer_is_gone = now_ns - load->last_answer_ns > SILENT_TIMEOUTS * conf->timeout_ns;

	for (unsigned i = 0; i < conf->depth; i++) {
		struct slot *slot = &load->slots[i];

		if (!slot->in_flight || now_ns - slot->due_ns <= limit_ns)
			continue;
		if (!conf->lossy || peer_is_gone)
			return nt_fail(&load->fabric->error, -ETIMEDOUT,
				       "a request got no answer within %.1f s%s",
				       (double)(now_ns - (peer_is_gone ? load->last_answer_ns
								       : slot->due_ns)) /
					       (double)NT_S,
				       conf->silence ? conf->silence : "");
		if (!is_waiting(load, slot->ticket))
			lose(load, slot, now_ns);
	}
	return 0;
}

int nt_load_step(void *arg)
{
	struct nt_load *load = arg;
	int answered = collect(load);

	if (answered < 0)
		return answered;

	uint64_t now_ns = nt_now_ns(load->fabric);

	if (load->conf.rate_per_s)
		admit_arrivals(load, now_ns);
	else if (!load->waiting_count && load->free_count >= load->conf.batch &&
		 !arrivals_are_over(load))
		while (load->waiting_count < load->conf.batch)
			admit(load, now_ns);

	int sent = load->waiting_count ? submit(load, now_ns) : 0;
	int err = sent >= 0 && now_ns >= load->audit_ns ? expire(load, now_ns) : sent;

	if (err < 0)
		return err;
	if (load->free_count == load->conf.depth && arrivals_are_over(load))
		return NT_DONE;
	if (load->team->lingers && !load->settled && load->window_end_ns != NOT_YET &&
	    load->result.latency.count == load->issued_in_window) {
		load->settled = true;
		atomic_fetch_add(&load->team->settled, 1);
	}
	if (load->conf.rate_per_s && load->next_due_ns > (double)now_ns)
		nt_wake_at(load->fabric, (uint64_t)load->next_due_ns + 1);
	return answered || sent ? NT_BUSY : NT_IDLE;
}

const struct nt_load_result *nt_load_result(const struct nt_load *load)
{
	return &load->result;
}

void nt_load_close(struct nt_load *load)
{
	nt_memory_free(load->fabric, NT_MEMORY_PLAIN, load, sizeof(*load));
}

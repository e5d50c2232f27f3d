/*
 * Stands for the controller in a job: it follows the task's `plans` in turn, measures a window or
 * waits for the traffic's end, and then surveys the states.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../node/run.h"
#include "entry.h"

#define MAX_BINS 1024
#define MAX_TIMED_PLANS 16
#define MEETING_NS (30 * NT_S)

enum act {
	MEETING,
	WARMING,
	MEASURING,
	DRAINING,
	COMPUTING,
	LISTING
};

struct pool_script {
	struct nt_run *run;
	json_t *plans, *totals;
	size_t next_plan;
	uint64_t began_ns, noticed_ns, warmup_ns, window_ns;
	enum act act;

	uint64_t opened_ns, closed_ns; /* the window */
	struct entry_counts before, after;
	struct nt_hist latency;
	uint64_t bin_ns, bin_bytes[MAX_BINS], binned_bytes;
	uint64_t followed_ns; /* the last plan, while its lanes still move; or 0 */
	uint64_t moving_ns[MAX_TIMED_PLANS];
	struct nt_file *states;
};

static uint64_t time_in(json_t *plan, const char *name)
{
	return (uint64_t)json_integer_value(json_object_get(plan, name)) * NT_US;
}

/* One with `after_us` comes that long after the entry has lost a card, and others `at_us`. */
static int follow_plans(struct pool_script *self, struct pool_entry *entry)
{
	json_t *plan = json_array_get(self->plans, self->next_plan);
	json_t *former = json_array_get(self->plans, self->next_plan - 1);
	uint64_t due_ns = self->began_ns + time_in(plan, "at_us");

	if (!self->noticed_ns &&
	    entry->plan.down != json_integer_value(json_object_get(former, "down")))
		self->noticed_ns = entry->now_ns;
	if (json_object_get(plan, "after_us"))
		due_ns = self->noticed_ns ? self->noticed_ns + time_in(plan, "after_us") : NT_NEVER;
	if (!plan || due_ns == NT_NEVER)
		return 0;
	nt_wake_at(self->run->fabric, due_ns);
	if (entry->now_ns < due_ns)
		return 0;
	self->noticed_ns = 0;
	self->followed_ns = entry->now_ns;
	json_object_set_new(plan, "number", json_integer((json_int_t)++self->next_plan));
	return entry_follow(entry, plan)
		       ? nt_fail(self->run->error, -EINVAL, "plan %zu does not suit the app",
				 self->next_plan)
		       : 0;
}

static int meet(struct pool_script *self, const struct pool_entry *entry)
{
	for (unsigned card = 0; card < entry->app->cards; card++)
		if (!wire_hears(&entry->app->wire, card))
			return entry->app->wire.polled_ns < MEETING_NS
				       ? NT_IDLE
				       : nt_fail(self->run->error, -ETIMEDOUT,
						 "card %u does not answer over TCP", card + 1);
	self->began_ns = entry->now_ns;
	self->act = WARMING;
	return NT_BUSY;
}

static bool has_come(struct pool_script *self, const struct pool_entry *entry, uint64_t due_ns)
{
	nt_wake_at(self->run->fabric, due_ns);
	return entry->now_ns >= due_ns;
}

static void fill_bins(struct pool_script *self, const struct pool_entry *entry)
{
	uint64_t bin = (entry->now_ns - self->opened_ns) / self->bin_ns;

	if (bin < MAX_BINS)
		self->bin_bytes[bin] += entry->counts.left_bytes - self->binned_bytes;
	self->binned_bytes = entry->counts.left_bytes;
}

static void time_moves(struct pool_script *self, const struct pool_entry *entry)
{
	if (!self->followed_ns || self->next_plan > MAX_TIMED_PLANS)
		return;
	self->moving_ns[self->next_plan - 1] = entry->now_ns - self->followed_ns;
	for (const struct lane *lane = entry->lanes; lane < entry->lanes + POOL_LANES; lane++)
		if (lane->is_used && !lane_is_open(entry, lane))
			return;
	self->followed_ns = 0;
}

static int measure(struct pool_script *self, struct pool_entry *entry)
{
	const struct pool_traffic *traffic = entry->app->traffic;

	if (self->act == WARMING && has_come(self, entry, self->began_ns + self->warmup_ns)) {
		self->act = MEASURING;
		self->opened_ns = entry->now_ns;
		self->before = entry->counts;
		self->binned_bytes = entry->counts.left_bytes;
		memset(&entry->latency, 0, sizeof(entry->latency));
	}
	if (self->act == MEASURING && self->bin_ns) {
		fill_bins(self, entry);
		time_moves(self, entry);
	}
	if (self->act == MEASURING &&
	    (traffic->is_endless ? has_come(self, entry, self->opened_ns + self->window_ns)
				 : traffic->is_over)) {
		self->act = DRAINING;
		self->closed_ns = entry->now_ns;
		self->after = entry->counts;
		self->latency = entry->latency;
		entry->is_closed = true;
		return NT_BUSY;
	}
	return follow_plans(self, entry);
}

/* One line of JSON for each page. */
static int write_page(struct pool_script *self, struct survey *survey)
{
	char *text = json_dumps(survey->page, JSON_COMPACT);
	int err =
		text ? nt_file_write(self->run->fabric, self->states, text, strlen(text)) : -ENOMEM;

	free(text);
	json_decref(survey->page);
	survey->page = NULL;
	return err ? err : nt_file_write(self->run->fabric, self->states, "\n", 1);
}

static int conclude(struct pool_script *self, struct pool_entry *entry)
{
	struct survey *survey = &entry->survey;

	if (survey->page) {
		int err = write_page(self, survey);

		return err ? err : NT_BUSY;
	}
	if (entry->tickets_out || survey->is_running)
		return follow_plans(self, entry);
	if (survey->is_spoiled)
		return nt_fail(self->run->error, -EIO, "a card failed while its states were read");
	if (self->act == COMPUTING)
		self->totals = json_incref(survey->totals);
	if (self->act == LISTING || (self->act == COMPUTING && !self->states))
		return NT_DONE;
	survey_begin(entry, ++self->act == LISTING);
	return NT_BUSY;
}

int script_step(struct pool_app *app)
{
	struct pool_script *self = app->script;

	if (self->act == MEETING)
		return meet(self, app->entry);
	return self->act < DRAINING ? measure(self, app->entry) : conclude(self, app->entry);
}

static void report_window(const struct pool_script *self, struct nt_run *run)
{
	double elapsed_ns = (double)(self->closed_ns - self->opened_ns);
	char name[32];

	nt_run_metric(run, "gbps",
		      8 * (double)(self->after.left_bytes - self->before.left_bytes) / elapsed_ns);
	nt_run_metric(run, "mops",
		      1e3 * (double)(self->after.left - self->before.left) / elapsed_ns);
	nt_run_metric(run, "latency_mean_us", nt_hist_mean_ns(&self->latency) / NT_US);
	nt_run_metric(run, "latency_p50_us", nt_hist_quantile_ns(&self->latency, 0.5) / NT_US);
	nt_run_metric(run, "latency_p99_us", nt_hist_quantile_ns(&self->latency, 0.99) / NT_US);
	for (size_t bin = 0; self->bin_ns && bin < NT_MIN(self->window_ns / self->bin_ns, MAX_BINS);
	     bin++) {
		snprintf(name, sizeof(name), "bin%zu_gbps", bin);
		nt_run_metric(run, name, 8 * (double)self->bin_bytes[bin] / (double)self->bin_ns);
	}
	for (size_t plan = 0; self->bin_ns && plan < NT_MIN(self->next_plan, MAX_TIMED_PLANS);
	     plan++) {
		snprintf(name, sizeof(name), "plan%zu_moving_us", plan);
		nt_run_metric(run, name, (double)self->moving_ns[plan] / NT_US);
	}
}

int script_report(struct pool_app *app, struct nt_run *run)
{
	struct pool_script *self = app->script;
	json_t *counts = entry_describe(app->entry), *count;
	char *totals = self->totals ? json_dumps(self->totals, JSON_COMPACT) : NULL;
	const char *name;

	json_object_foreach (counts, name, count)
		nt_run_metric(run, name, (double)json_integer_value(count));
	json_decref(counts);
	if (totals)
		nt_run_note(run, "totals", totals);
	free(totals);
	if (app->traffic->flaw)
		nt_run_note(run, "bad_capture", app->traffic->flaw);
	if (app->traffic->is_endless && self->closed_ns > self->opened_ns)
		report_window(self, run);
	return self->states && self->act == LISTING ? nt_file_commit(run->fabric, self->states) : 0;
}

static void release(void *arg)
{
	struct pool_script *self = arg;

	nt_file_close(self->run->fabric, self->states);
	json_decref(self->plans);
	json_decref(self->totals);
}

int script_open(struct pool_app *app, struct nt_run *run)
{
	struct pool_script *self = app->script = nt_run_alloc(run, NT_MEMORY_SPARSE, sizeof(*self));
	const char *path = nt_run_text(run, "states_out");
	const uint64_t most_us = INT64_MAX / NT_US;

	if (!self)
		return -ENOMEM;
	self->run = run;
	self->plans = json_deep_copy(app->plans);
	self->warmup_ns = nt_run_number_or(run, "warmup_us", 0, most_us, 0) * NT_US;
	self->window_ns = nt_run_number_or(run, "window_us", 0, most_us, 0) * NT_US;
	self->bin_ns = nt_run_number_or(run, "bin_us", 0, most_us, 0) * NT_US;

	int err = nt_run_defer(run, release, self);

	return err || !path ? err : nt_file_create(run->fabric, path, &self->states);
}

/* Admits the agents, and leads them through the sweep's tasks. */
#include <stdlib.h>
#include <string.h>

#include "control.h"

/* Connections that have not proved themselves yet. A new one pushes out the oldest stranger. */
#define MAX_GUESTS (NT_MAX_MEMBERS + 6)

enum phase {
	JOINING,
	PREPARING,
	CONNECTING,
	RUNNING,
	STOPPING,
	OVER
};

struct guest {
	struct nt_link link;
	char challenge[NT_PROOF_CHARS + 1];
	bool admitted;
};

struct nt_coordinator {
	struct nt_control_conf conf;
	struct nt_error *error;
	struct nt_sweep *sweep;
	int listener;
	struct guest guests[MAX_GUESTS];
	unsigned next_guest;
	struct nt_link *agents[NT_MAX_MEMBERS];
	unsigned member_count;

	enum phase phase;
	unsigned answers; /* in this phase */
	unsigned finite_count;
	bool connects;
	uint64_t started_ns, deadline_ns, seed;
	json_t *facts, *task, *outcome, *offers;
};

static const char *name_of(const struct nt_coordinator *self, unsigned member)
{
	const char *name = json_string_value(json_array_get(self->conf.members, member));

	return name ? name : "";
}

int nt_coordinator_open(const struct nt_control_conf *conf, struct nt_sweep *sweep,
			struct nt_coordinator **out)
{
	size_t member_count = json_array_size(conf->members);

	if (member_count == 0 || member_count > NT_MAX_MEMBERS)
		return nt_fail(&conf->fabric->error, -EINVAL, "a run has 1 to %d nodes",
			       NT_MAX_MEMBERS);

	struct nt_coordinator *self = calloc(1, sizeof(*self));

	if (!self)
		return -ENOMEM;
	self->conf = *conf;
	self->error = &conf->fabric->error;
	self->sweep = sweep;
	self->member_count = (unsigned)member_count;
	self->facts = json_object();
	self->offers = json_object();
	self->deadline_ns = nt_now_ns(conf->fabric) + NT_JOIN_TIMEOUT_NS;
	for (unsigned i = 0; i < MAX_GUESTS; i++)
		self->guests[i].link.stream = -1;
	self->listener = nt_stream_listen(conf->fabric, conf->address);

	int err = self->listener < 0
			  ? self->listener
			  : nt_poller_watch(conf->fabric, conf->poller, self->listener, 0);

	if (err)
		nt_coordinator_close(self);
	else
		*out = self;
	return err;
}

static int enter(struct nt_coordinator *self, enum phase phase, const char *order)
{
	int err = 0;

	self->phase = phase;
	self->answers = 0;
	for (unsigned member = 0; !err && member < self->member_count; member++)
		err = nt_link_send(self->agents[member],
				   json_pack("{s:s, s:O*}", "type", order, "offers",
					     phase == CONNECTING ? self->offers : NULL));
	return err;
}

static int ask_to_prepare(struct nt_coordinator *self)
{
	return nt_link_send(self->agents[self->answers],
			    json_pack("{s:s, s:O, s:I, s:O}", "type", "prepare", "task", self->task,
				      "seed", (json_int_t)self->seed, "offers", self->offers));
}

/* A task without `timeout_s` serves until it is stopped. */
static int begin_task(struct nt_coordinator *self)
{
	int err = nt_sweep_next(self->sweep, &self->task, &self->seed);

	if (err)
		return err;
	if (!self->task) {
		err = nt_sweep_note(self->sweep, "done", json_true());
		return err ? err : enter(self, OVER, "bye");
	}

	double timeout_s = json_number_value(json_object_get(self->task, "timeout_s"));

	self->phase = PREPARING;
	self->answers = self->finite_count = 0;
	self->connects = false;
	json_object_clear(self->offers);
	self->started_ns = nt_now_ns(self->conf.fabric);
	self->deadline_ns = timeout_s > 0 ? self->started_ns + (uint64_t)(timeout_s * (double)NT_S)
					  : UINT64_MAX;
	self->outcome = json_pack("{s:{}, s:{}}", "notes", "metrics");
	return ask_to_prepare(self);
}

static void keep(struct nt_coordinator *self, unsigned member, json_t *answer, const char *key)
{
	json_t *value = json_object_get(answer, key);

	if (json_object_size(value))
		json_object_set(json_object_get(self->outcome, key), name_of(self, member), value);
}

static int start(struct nt_coordinator *self)
{
	int err = enter(self, RUNNING, "start");

	if (!err && self->deadline_ns == UINT64_MAX)
		err = nt_sweep_note(self->sweep, "started",
				    json_object_get(self->outcome, "notes"));
	return err;
}

static int on_ready(struct nt_coordinator *self, unsigned member, json_t *answer)
{
	keep(self, member, answer, "notes");
	json_object_update(self->offers, json_object_get(answer, "offers"));
	self->finite_count += json_is_true(json_object_get(answer, "finite"));
	self->connects |= json_is_true(json_object_get(answer, "connects"));
	if (++self->answers < self->member_count)
		return ask_to_prepare(self);
	return self->connects ? enter(self, CONNECTING, "connect") : start(self);
}

static int on_missing(struct nt_coordinator *self, unsigned member, json_t *answer)
{
	if (!json_object_get(self->outcome, "missing"))
		json_object_set_new(
			self->outcome, "missing",
			json_sprintf("%s: %s", name_of(self, member), nt_link_text(answer, "why")));
	return self->phase == STOPPING ? 0 : enter(self, STOPPING, "stop");
}

static int on_stopped(struct nt_coordinator *self, unsigned member, json_t *answer)
{
	keep(self, member, answer, "metrics");
	keep(self, member, answer, "notes");
	if (++self->answers < self->member_count)
		return 0;

	int err = nt_sweep_record(self->sweep, self->outcome,
				  nt_now_ns(self->conf.fabric) - self->started_ns);

	self->outcome = NULL;
	if (!err)
		err = enter(self, STOPPING, "release");
	return err ? err : begin_task(self);
}

static int on_news(struct nt_coordinator *self, unsigned member, json_t *answer)
{
	json_t *news = json_pack("{s:s, s:s}", "node", name_of(self, member), "text",
				 nt_link_text(answer, "text"));
	int err = nt_sweep_note(self->sweep, "news", news);

	json_decref(news);
	return err;
}

static int on_answer(struct nt_coordinator *self, unsigned member, json_t *answer)
{
	const char *type = nt_link_text(answer, "type");

	if (self->phase == PREPARING && strcmp(type, "ready") == 0)
		return on_ready(self, member, answer);
	if (strcmp(type, "news") == 0)
		return on_news(self, member, answer);
	if (strcmp(type, "missing") == 0)
		return on_missing(self, member, answer);
	if (self->phase == CONNECTING && strcmp(type, "connected") == 0)
		return ++self->answers < self->member_count ? 0 : start(self);
	if (self->phase == RUNNING && strcmp(type, "finished") == 0)
		return ++self->answers < self->finite_count ? 0 : enter(self, STOPPING, "stop");
	/* Other answers may cross the order to stop. */
	if (self->phase == STOPPING)
		return strcmp(type, "stopped") == 0 ? on_stopped(self, member, answer) : 0;
	return nt_fail(self->error, -EPROTO, "the %s said \"%.20s\" out of turn",
		       name_of(self, member), type);
}

static int admit(struct nt_coordinator *self, struct guest *guest, json_t *hello)
{
	const char *name = nt_link_text(hello, "name");
	char proof[NT_PROOF_CHARS + 1];
	unsigned member = 0;

	while (member < self->member_count && strcmp(name, name_of(self, member)) != 0)
		member++;
	if (member == self->member_count || self->agents[member] ||
	    !nt_proof_holds(self->conf.secret, name, guest->challenge,
			    nt_link_text(hello, "proof"))) {
		nt_link_close(&guest->link);
		return 0;
	}
	guest->admitted = true;
	self->agents[member] = &guest->link;
	json_object_set(self->facts, name, json_object_get(hello, "facts"));
	nt_proof_make(self->conf.secret, "coordinator", nt_link_text(hello, "challenge"), proof);

	int err = nt_link_send(&guest->link,
			       json_pack("{s:s, s:s}", "type", "welcome", "proof", proof));

	if (err || ++self->answers < self->member_count)
		return err;
	nt_stream_close(self->conf.fabric, self->listener);
	self->listener = -1;
	err = nt_sweep_note(self->sweep, "nodes", self->facts);
	return err ? err : begin_task(self);
}

static int greet(struct nt_coordinator *self, int stream)
{
	struct guest *guest;

	do
		guest = &self->guests[self->next_guest++ % MAX_GUESTS];
	while (guest->admitted);
	nt_link_close(&guest->link);

	int err = nt_link_open(&guest->link, self->conf.fabric, stream, self->conf.poller);

	if (!err)
		err = nt_proof_challenge(self->conf.fabric, guest->challenge);
	return err ? err
		   : nt_link_send(&guest->link, json_pack("{s:s, s:s}", "type", "challenge",
							  "challenge", guest->challenge));
}

/* Whatever a stranger does, it only loses its connection. */
static int hear_guests(struct nt_coordinator *self)
{
	int stream = nt_stream_accept(self->conf.fabric, self->listener);
	int err = stream >= 0 ? greet(self, stream) : 0;
	bool busy = stream >= 0;

	for (struct guest *guest = self->guests; !err && guest < self->guests + MAX_GUESTS;
	     guest++) {
		json_t *hello = NULL;

		if (guest->admitted || guest->link.stream < 0)
			continue;

		int heard = nt_link_receive(&guest->link, &hello);

		if (heard == 0)
			err = admit(self, guest, hello);
		else if (heard != -EAGAIN)
			nt_link_close(&guest->link);
		json_decref(hello);
		busy |= heard == 0;
	}
	return err ? err : busy;
}

static int hear_agent(struct nt_coordinator *self, unsigned member)
{
	json_t *answer;
	int err = self->agents[member] ? nt_link_receive(self->agents[member], &answer) : -EAGAIN;

	if (err == -EAGAIN)
		return NT_IDLE;
	if (err == -ETIMEDOUT)
		return nt_fail(self->error, err,
			       "the %s has been silent for %d s: it is frozen, or its link is down",
			       name_of(self, member), (int)(NT_LINK_LEASE_NS / NT_S));
	if (err)
		return nt_fail(self->error, -ECONNRESET, "lost the %s: %s", name_of(self, member),
			       strerror(-err));
	err = on_answer(self, member, answer);
	json_decref(answer);
	return err ? err : NT_BUSY;
}

static int time_out(struct nt_coordinator *self)
{
	for (unsigned member = 0; member < self->member_count; member++)
		if (!self->agents[member])
			return nt_fail(self->error, -ECONNRESET, "the %s never connected to %s",
				       name_of(self, member), self->conf.address);
	return nt_fail(self->error, -ETIMEDOUT, "a task did not finish in %.0f s",
		       (double)(self->deadline_ns - self->started_ns) / (double)NT_S);
}

int nt_coordinator_step(struct nt_coordinator *self)
{
	int progress = self->phase == JOINING ? hear_guests(self) : NT_IDLE;

	for (unsigned i = 0; progress >= 0 && self->phase != OVER && i < self->member_count; i++) {
		int heard = hear_agent(self, i);

		progress = heard ? heard : progress;
	}
	if (progress < 0)
		return progress;
	if (self->phase == OVER)
		return NT_DONE;
	return nt_now_ns(self->conf.fabric) > self->deadline_ns ? time_out(self) : progress;
}

void nt_coordinator_close(struct nt_coordinator *self)
{
	nt_stream_close(self->conf.fabric, self->listener);
	for (unsigned i = 0; i < MAX_GUESTS; i++)
		nt_link_close(&self->guests[i].link);
	json_decref(self->facts);
	json_decref(self->outcome);
	json_decref(self->offers);
	free(self);
}

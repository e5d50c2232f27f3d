/*
 * The built-in load: a stream of requests for each tenant, on one port. Unlike the measurement loop
 * of nictune/load.h, it goes on when most requests are dropped, or a tenant never answers.
 */
#include <stdio.h>
#include <string.h>

#include "apps.h"
#include "requests.h"

#define TICKETS 65536
#define BURST 32
#define PATIENCES_PER_WINDOW 32
#define MAX_LAG_NS NT_MS /* of a rate that the client cannot keep up */

/* At a rate, or else `depth` ahead of the latest request that was answered. With neither, none. */
struct stream {
	struct requests requests;
	double gap_ns, due_ns;
	uint64_t depth, answered_up_to, heard_ns;
	uint64_t sent_ns[TICKETS];
	uint64_t offered, answers, bytes, wrong; /* in the window, but for the last */
	struct nt_hist latency;
};

struct traffic {
	struct nt_fabric *fabric;
	struct nt_port *port;
	struct tenancy tenancy;
	uint64_t warmup_ns, window_ns, start_ns; /* the last is the window's, or 0 */
	struct nt_packet unsent[BURST];
	unsigned unsent_count, next_stream;
	struct stream streams[MAX_TENANTS];
};

static void count_answer(struct traffic *self, const struct nt_packet *frame, uint64_t now_ns)
{
	int index = frame->len >= 2 * MAC_BYTES
			    ? nt_tenancy_find(&self->tenancy, frame->data + MAC_BYTES)
			    : -ENOENT;

	if (index < 0)
		return;

	struct stream *stream = &self->streams[index];
	int ticket = requests_check(&stream->requests, frame);
	bool is_timed = now_ns >= self->start_ns;

	stream->wrong += ticket == -EBADMSG;
	stream->answers += is_timed;
	stream->bytes += is_timed ? frame->len : 0;
	if (ticket < 0 || !stream->sent_ns[ticket])
		return;

	uint16_t advance = (uint16_t)(ticket + 1 - stream->answered_up_to);

	if (advance <= stream->requests.count - stream->answered_up_to)
		stream->answered_up_to += advance;
	stream->heard_ns = now_ns;
	if (is_timed)
		nt_hist_add(&stream->latency, now_ns - stream->sent_ns[ticket]);
}

static bool is_due(struct traffic *self, struct stream *stream, uint64_t now_ns)
{
	uint64_t given_up_ns = stream->heard_ns + self->window_ns / PATIENCES_PER_WINDOW;

	if (stream->gap_ns > 0) {
		stream->due_ns = NT_MAX(stream->due_ns, (double)now_ns - MAX_LAG_NS);
		nt_wake_at(self->fabric, (uint64_t)stream->due_ns + 1);
		return stream->due_ns <= (double)now_ns;
	}
	if (!stream->depth)
		return false;
	/* All that it waits for may have been dropped, so one more asks. */
	if (now_ns > given_up_ns) {
		stream->heard_ns = now_ns;
		return true;
	}
	nt_wake_at(self->fabric, given_up_ns + 1);
	return stream->requests.count - stream->answered_up_to < stream->depth;
}

/* A request from each stream in turn. Gaps vary, or equal rates would keep in step. */
static void fill_burst(struct traffic *self, uint64_t now_ns)
{
	for (unsigned idle = 0; self->unsent_count < BURST && idle++ < self->tenancy.count;) {
		struct stream *stream = &self->streams[self->next_stream++ % self->tenancy.count];
		struct nt_packet *frame = &self->unsent[self->unsent_count];

		if (!is_due(self, stream, now_ns) ||
		    self->port->alloc(self->port, frame, 1, NT_MAX_FRAME_BYTES))
			continue;
		stream->sent_ns[stream->requests.count % TICKETS] = now_ns;
		stream->due_ns += stream->gap_ns * (0.5 + nt_rng_unit(&stream->requests.rng));
		stream->offered += now_ns >= self->start_ns;
		requests_write(&stream->requests, self->port, frame);
		self->unsent_count++;
		idle = 0;
	}
}

static int step(void *arg)
{
	struct traffic *self = arg;
	struct nt_packet frames[NT_MAX_BURST];

	/* It stands for as many cores as the load takes. */
	nt_take_no_time(self->fabric);

	unsigned count = self->port->receive(self->port, frames, NT_MAX_BURST);
	uint64_t now_ns = nt_now_ns(self->fabric);

	for (unsigned i = 0; !self->start_ns && i < self->tenancy.count; i++)
		self->streams[i].due_ns = (double)now_ns;
	self->start_ns = self->start_ns ? self->start_ns : now_ns + self->warmup_ns;

	bool is_over = now_ns >= self->start_ns + self->window_ns;

	for (unsigned i = 0; !is_over && i < count; i++)
		count_answer(self, &frames[i], now_ns);
	self->port->free(self->port, frames, count);
	if (is_over)
		return NT_DONE;
	fill_burst(self, now_ns);

	unsigned sent = self->unsent_count
				? self->port->send(self->port, self->unsent, self->unsent_count)
				: 0;

	self->unsent_count -= sent;
	memmove(self->unsent, self->unsent + sent, self->unsent_count * sizeof(*self->unsent));
	nt_wake_at(self->fabric, self->start_ns + self->window_ns);
	return count || sent ? NT_BUSY : NT_IDLE;
}

static void report_latency(struct nt_run *run, const struct stream *stream)
{
	static const unsigned percents[] = {1, 10, 25, 50, 75, 90, 99};
	const struct tenant *tenant = stream->requests.tenant;

	nt_tenant_metric(run, tenant, "latency_mean_us", nt_hist_mean_ns(&stream->latency) / NT_US);
	for (size_t i = 0; i < NT_COUNT(percents); i++) {
		char name[32];

		snprintf(name, sizeof(name), "latency_p%u_us", percents[i]);
		nt_tenant_metric(run, tenant, name,
				 nt_hist_quantile_ns(&stream->latency, percents[i] / 100.0) /
					 NT_US);
	}
}

static int report(struct nt_run *run, void *arg)
{
	const struct traffic *self = arg;
	double window_ns = (double)self->window_ns;

	for (unsigned i = 0; i < self->tenancy.count; i++) {
		const struct stream *stream = &self->streams[i];
		const struct tenant *tenant = &self->tenancy.tenants[i];

		nt_tenant_metric(run, tenant, "offered_mops",
				 1e3 * (double)stream->offered / window_ns);
		nt_tenant_metric(run, tenant, "mops", 1e3 * (double)stream->answers / window_ns);
		nt_tenant_metric(run, tenant, "gbps", 8 * (double)stream->bytes / window_ns);
		nt_tenant_metric(run, tenant, "wrong", (double)stream->wrong);
		if (stream->latency.count)
			report_latency(run, stream);
	}
	return 0;
}

static void release_unsent(void *arg)
{
	struct traffic *self = arg;

	self->port->free(self->port, self->unsent, self->unsent_count);
}

static int read_stream(struct nt_run *run, struct traffic *self, unsigned index)
{
	struct stream *stream = &self->streams[index];
	json_t *load = json_object_get(self->tenancy.entries[index], "load");
	double rate_per_s = json_number_value(json_object_get(load, "rate_per_s"));
	uint64_t depth = (uint64_t)json_integer_value(json_object_get(load, "depth"));

	stream->gap_ns = rate_per_s > 0 ? (double)NT_S / rate_per_s : 0;
	stream->depth = NT_MIN(depth, TICKETS / 2);
	return requests_read(run, &self->tenancy.tenants[index], load, &stream->requests);
}

int traffic_prepare(struct nt_run *run)
{
	struct traffic *self = nt_run_alloc(run, NT_MEMORY_SPARSE, sizeof(*self));
	int err = self ? nt_tenancy_read(run, &self->tenancy) : -ENOMEM;

	for (unsigned i = 0; !err && i < self->tenancy.count; i++)
		err = read_stream(run, self, i);
	if (err || (err = nt_tenancy_port(run, &self->tenancy, &self->port)) ||
	    (err = nt_run_defer(run, release_unsent, self)))
		return err;
	self->fabric = run->fabric;
	self->warmup_ns = nt_run_number(run, "warmup_us", 0, UINT32_MAX) * NT_US;
	self->window_ns = nt_run_number(run, "window_us", 1, UINT32_MAX) * NT_US;
	err = nt_run_worker(run, step, self, true);
	return err ? err : nt_run_on_finish(run, report, self);
}

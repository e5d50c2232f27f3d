/* A service's built-in load: a thread for each queue of the packet port. */
#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "parts.h"

#define DEFAULT_FRAME_BYTES 128

struct request {
	uint32_t ticket;
	unsigned kind;
	bool is_awaited, is_timed;
	uint64_t sent_ns;
};

struct client {
	struct nt_client self;
	const struct nt_client_def *def;
	struct nt_port *port;
	struct nt_endpoint server;
	const char *text; /* the task's `request`, which replaces the app's own */
	size_t text_len;
	char log[16 * NT_KIB];
	bool is_timing;
	struct request requests[NT_LOAD_MAX_DEPTH];
	/* A request that was made is sent sooner or later, since the app may count on it. */
	struct nt_packet unsent[NT_MAX_BURST];
	unsigned unsent_first, unsent_end;
	struct nt_packet answers[NT_MAX_BURST];
	struct nt_datagram datagrams[NT_MAX_BURST];
	struct nt_hist latencies[NT_REQUEST_KINDS];
};

static uint32_t make_request(struct client *client, unsigned slot, uint8_t *data)
{
	struct nt_client *self = &client->self;
	const char *text = client->text;

	if (text)
		return (uint32_t)((uint8_t *)mempcpy(data, text, client->text_len) - data);
	if (client->def->request)
		return client->def->request(self, slot, data);
	memcpy(data,
	       client->log + nt_rng_below(&self->rng, sizeof(client->log) - self->request_bytes),
	       self->request_bytes);
	return self->request_bytes;
}

static int build(struct client *client, uint32_t ticket, struct nt_packet *packet)
{
	unsigned slot = nt_ticket_slot(ticket);
	uint32_t len = make_request(client, slot, packet->data + NT_REQUEST_HEADER_BYTES);

	if (len > NT_MAX_REQUEST_BYTES || client->self.kind >= NT_REQUEST_KINDS)
		return nt_fail(client->self.run->error, -EINVAL,
			       "`request` made one that is too long, or of no kind");
	client->requests[slot] =
		(struct request){ticket, client->self.kind, true, client->is_timing,
				 nt_now_ns(client->self.run->fabric)};
	packet->len = NT_REQUEST_HEADER_BYTES + len;
	memcpy(nt_udp_build(packet->data, &client->port->local, &client->server,
			    NT_REQUEST_ID_BYTES + len),
	       &ticket, sizeof(ticket));
	return 0;
}

static bool send_unsent(struct client *client)
{
	if (client->unsent_first < client->unsent_end)
		client->unsent_first +=
			client->port->send(client->port, client->unsent + client->unsent_first,
					   client->unsent_end - client->unsent_first);
	return client->unsent_first == client->unsent_end;
}

static int issue(void *context, const uint32_t *tickets, unsigned count)
{
	struct client *client = context;
	int err = 0;

	if (!send_unsent(client) ||
	    client->port->alloc(client->port, client->unsent, count, NT_MAX_FRAME_BYTES))
		return 0;
	client->unsent_first = 0;
	client->unsent_end = count;
	for (unsigned i = 0; !err && i < count; i++)
		err = build(client, tickets[i], &client->unsent[i]);
	if (!err)
		send_unsent(client);
	return err ? err : (int)count;
}

/* On a network, strangers can reach the port too. */
static struct request *request_for(struct client *client, const struct nt_packet *packet,
				   struct nt_datagram *datagram)
{
	uint32_t ticket;

	if (nt_udp_parse(packet, datagram) || datagram->len < sizeof(ticket) ||
	    datagram->from.ipv4 != client->server.ipv4 ||
	    datagram->from.udp_port != client->server.udp_port)
		return NULL;
	memcpy(&ticket, datagram->payload, sizeof(ticket));

	struct request *request = &client->requests[nt_ticket_slot(ticket)];

	return request->is_awaited && request->ticket == ticket ? request : NULL;
}

static int reap(void *context, uint32_t *tickets, unsigned max)
{
	struct client *client = context;
	struct nt_packet packets[NT_MAX_BURST];
	unsigned count = client->port->receive(client->port, packets, max), known = 0;

	send_unsent(client);
	for (unsigned i = 0; i < count; i++) {
		struct request *request =
			request_for(client, &packets[i], &client->datagrams[known]);

		if (!request) {
			client->port->free(client->port, &packets[i], 1);
			continue;
		}
		request->is_awaited = false;
		tickets[known] = request->ticket;
		client->answers[known++] = packets[i];
	}
	return (int)known;
}

static int check(void *context, const uint32_t *tickets, unsigned count, bool thorough)
{
	struct client *client = context;
	uint64_t now_ns = nt_now_ns(client->self.run->fabric);
	int err = 0;

	client->is_timing = !thorough;
	for (unsigned i = 0; !err && i < count; i++) {
		unsigned slot = nt_ticket_slot(tickets[i]);
		const struct request *request = &client->requests[slot];
		const struct nt_datagram *answer = &client->datagrams[i];

		if (request->is_timed && client->def->kinds[request->kind])
			nt_hist_add(&client->latencies[request->kind], now_ns - request->sent_ns);
		if (client->def->check && !client->text)
			err = client->def->check(&client->self, slot,
						 answer->payload + NT_REQUEST_ID_BYTES,
						 answer->len - NT_REQUEST_ID_BYTES);
	}
	client->port->free(client->port, client->answers, count);
	return err < 0 ? nt_fail(client->self.run->error, err, "`check` refused an answer") : 0;
}

static void release_unsent(void *context)
{
	struct client *client = context;

	client->port->free(client->port, client->unsent + client->unsent_first,
			   client->unsent_end - client->unsent_first);
}

static void report_kind(struct nt_run *run, const char *kind, const struct nt_hist *latencies)
{
	char name[64];

	snprintf(name, sizeof(name), "%s_latency_mean_us", kind);
	nt_run_metric(run, name, nt_hist_mean_ns(latencies) / NT_US);
	snprintf(name, sizeof(name), "%s_latency_p99_us", kind);
	nt_run_metric(run, name, nt_hist_quantile_ns(latencies, 0.99) / NT_US);
}

static int report(struct nt_run *run, void *arg)
{
	struct client *all = arg;
	const struct nt_client_def *def = all->def;
	int err = 0;

	for (unsigned kind = 0; kind < NT_REQUEST_KINDS && def->kinds[kind]; kind++) {
		for (unsigned queue = 1; queue < all->self.queues; queue++)
			nt_hist_merge(&all->latencies[kind], &all[queue].latencies[kind]);
		report_kind(run, def->kinds[kind], &all->latencies[kind]);
	}
	for (unsigned queue = 0; !err && def->report && queue < all->self.queues; queue++)
		err = def->report(&all[queue].self, run);
	return err;
}

static int add_thread(struct nt_run *run, struct client *client, uint16_t udp_port)
{
	struct nt_client *self = &client->self;
	struct nt_load_conf conf = nt_run_load_conf(run);
	uint64_t size = nt_run_number_or(run, "size", 60, NT_MAX_FRAME_BYTES, 0);
	int err = nt_run_port(run, nt_run_front(run), self->queue, self->queues, &client->port);

	if (!err)
		err = nt_run_defer(run, release_unsent, client);
	if (err || !(self->state = nt_run_alloc(run, NT_MEMORY_PLAIN, client->def->state_bytes)))
		return err ? err : -ENOMEM;
	self->request_bytes =
		(uint32_t)(size ? size : DEFAULT_FRAME_BYTES) - NT_REQUEST_HEADER_BYTES;
	client->text = nt_run_text(run, "request");
	client->text_len = client->text ? strnlen(client->text, NT_MAX_REQUEST_BYTES) : 0;
	nt_fill_text(client->log, sizeof(client->log), run->seed);
	client->server = client->port->peer;
	client->server.udp_port = htons(udp_port);
	conf.lossy = true;
	conf.timeout_ns = nt_run_number_or(run, "request_timeout_s", 1, 3600, 1) * NT_S;
	conf.rate_per_s = NT_ROUND_UP(conf.rate_per_s, self->queues) / self->queues;
	conf.silence = ": every request needs an nt_reply(), or in a flow must reach to_net";
	err = client->def->init ? client->def->init(self, run) : 0;
	return err ? err
		   : nt_run_load(run, &conf, &(struct nt_load_target){client, issue, reap, check},
				 (struct nt_load_units){.bytes = size});
}

int nt_client_prepare(struct nt_run *run, const struct nt_service *service, unsigned queues)
{
	struct client *all = nt_run_alloc(run, NT_MEMORY_SPARSE, queues * sizeof(*all));
	struct nt_rng seeds = {~run->seed};
	int err = all ? nt_run_on_finish(run, report, all) : -ENOMEM;

	for (unsigned queue = 0; !err && queue < queues; queue++) {
		all[queue].self = (struct nt_client){.arg = service->arg,
						     .run = run,
						     .rng = {nt_rng_next(&seeds)},
						     queue,
						     queues};
		all[queue].def = &service->client;
		err = add_thread(run, &all[queue], service->udp_port);
	}
	return err;
}

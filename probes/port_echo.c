/* Echo over a packet port. With `work_ns` on each packet, it finds the computing headroom. */
#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include <nictune/rng.h>
#include <nictune/udp.h>

#include "probes.h"

#define MIN_FRAME_BYTES 60
#define PATTERN_AT (NT_UDP_HEADER_BYTES + sizeof(uint32_t)) /* after the ticket */
#define RUN_MARK_BYTES 8	      /* of the pattern, which is new in each run */
#define LOSS_TIMEOUT_NS (500 * NT_MS) /* an emulated node can stall for a good part of this */

struct echo {
	struct nt_run *run;
	struct nt_port *port;
	uint32_t size;
	unsigned burst;
	uint64_t work_ns;
	struct nt_packet held[NT_MAX_BURST];
	unsigned held_from, held_count;
	uint8_t frame[NT_MAX_FRAME_BYTES];
	char silence[160];
};

static int issue(void *context, const uint32_t *tickets, unsigned count)
{
	struct echo *echo = context;
	struct nt_packet packets[NT_MAX_BURST];

	if (echo->port->alloc(echo->port, packets, count, echo->size))
		return 0;
	for (unsigned i = 0; i < count; i++) {
		memcpy(packets[i].data, echo->frame, echo->size);
		memcpy(packets[i].data + NT_UDP_HEADER_BYTES, &tickets[i], sizeof(tickets[i]));
	}

	unsigned sent = echo->port->send(echo->port, packets, count);

	echo->port->free(echo->port, packets + sent, count - sent);
	return (int)sent;
}

static bool is_request(const struct echo *echo, const struct nt_packet *packet)
{
	struct nt_datagram datagram;

	return packet->len == echo->size && nt_udp_parse(packet, &datagram) == 0 &&
	       datagram.to.udp_port == echo->port->local.udp_port;
}

static bool is_answer(const struct echo *echo, const struct nt_packet *packet)
{
	return packet->len == echo->size &&
	       memcmp(packet->data + PATTERN_AT, echo->frame + PATTERN_AT, RUN_MARK_BYTES) == 0;
}

/* A network also brings strangers' frames, and late ones of an earlier run. */
static inline void receive(struct echo *echo, unsigned max,
			   bool (*is_wanted)(const struct echo *echo,
					     const struct nt_packet *packet))
{
	unsigned count = echo->port->receive(echo->port, echo->held, max);

	echo->held_count = echo->port->lossy ? 0 : count;
	for (unsigned i = echo->held_count; i < count; i++)
		if (is_wanted(echo, &echo->held[i]))
			echo->held[echo->held_count++] = echo->held[i];
		else
			echo->port->free(echo->port, &echo->held[i], 1);
}

static int reap(void *context, uint32_t *tickets, unsigned max)
{
	struct echo *echo = context;

	receive(echo, NT_MIN(max, echo->burst), is_answer);
	for (unsigned i = 0; i < echo->held_count; i++) {
		if (echo->held[i].len != echo->size)
			return nt_fail(echo->run->error, -EBADMSG,
				       "an echo of %u bytes came back with %u", echo->size,
				       echo->held[i].len);
		memcpy(&tickets[i], echo->held[i].data + NT_UDP_HEADER_BYTES, sizeof(tickets[i]));
	}
	return (int)echo->held_count;
}

static int check(void *context, const uint32_t *tickets, unsigned count, bool thorough)
{
	struct echo *echo = context;

	for (unsigned i = 0; i < count; i++)
		if (memcmp(echo->held[i].data + PATTERN_AT, echo->frame + PATTERN_AT,
			   echo->size - PATTERN_AT) != 0)
			return nt_fail(echo->run->error, -EBADMSG, "an echo came back altered");
	echo->port->free(echo->port, echo->held, count);
	echo->held_count = 0;
	return 0;
}

static int respond(void *context)
{
	struct echo *echo = context;

	if (!echo->held_count) {
		echo->held_from = 0;
		receive(echo, echo->burst, is_request);
		if (!echo->held_count)
			return NT_IDLE;
		for (unsigned i = 0; i < echo->held_count; i++)
			nt_udp_reverse(echo->held[i].data);
		if (echo->work_ns)
			nt_spin_ns(echo->run->fabric, echo->work_ns * echo->held_count);
	}

	unsigned sent =
		echo->port->send(echo->port, echo->held + echo->held_from, echo->held_count);

	echo->held_from += sent;
	echo->held_count -= sent;
	return sent ? NT_BUSY : NT_IDLE;
}

static void release_held(void *context)
{
	struct echo *echo = context;

	echo->port->free(echo->port, echo->held + echo->held_from, echo->held_count);
}

/* Only now is the peer's address sure to be known. */
static int address_frame(struct nt_run *run, void *context)
{
	struct echo *echo = context;
	const struct nt_port *port = echo->port;
	char local[INET_ADDRSTRLEN], peer[INET_ADDRSTRLEN];

	if (!port->peer.ipv4)
		return nt_fail(run->error, -ENOTCONN, "the responder has no packet port to the %s",
			       nt_role_name(run->role));
	nt_udp_build(echo->frame, &port->local, &port->peer, echo->size - NT_UDP_HEADER_BYTES);
	snprintf(echo->silence, sizeof(echo->silence),
		 ": check that the %s's packet port %s and the %s's, %s, are on one network",
		 nt_role_name(run->role),
		 inet_ntop(AF_INET, &port->local.ipv4, local, sizeof(local)),
		 nt_role_name(probe_role(run, "responder")),
		 inet_ntop(AF_INET, &port->peer.ipv4, peer, sizeof(peer)));
	return 0;
}

static int add_load(struct nt_run *run, struct echo *echo, struct nt_load_conf *conf)
{
	int err = nt_run_on_connect(run, address_frame, echo);

	if (strcmp(echo->port->driver, "net_memif") != 0)
		nt_run_note(run, "driver", echo->port->driver);
	if (echo->port->lossy) {
		conf->lossy = conf->in_order = true;
		conf->timeout_ns = LOSS_TIMEOUT_NS + conf->depth * echo->work_ns;
		conf->silence = echo->silence;
	}
	nt_fill_pattern(echo->frame, echo->size, run->seed);
	return err ? err
		   : nt_run_load(run, conf, &(struct nt_load_target){echo, issue, reap, check},
				 (struct nt_load_units){.bytes = echo->size});
}

static int add_thread(struct nt_run *run, unsigned queue)
{
	bool requests = (int)run->role == probe_role(run, "requester");
	struct nt_load_conf conf = nt_run_load_conf(run);
	struct echo *echo = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*echo));

	if (!echo)
		return -ENOMEM;
	echo->run = run;
	echo->size = (uint32_t)nt_run_number(run, "size", MIN_FRAME_BYTES, NT_MAX_FRAME_BYTES);
	echo->work_ns = nt_run_number(run, "work_ns", 0, NT_MS);
	echo->burst = conf.batch;

	int err = nt_run_port(run, probe_role(run, requests ? "responder" : "requester"), queue,
			      nt_run_threads(run), &echo->port);

	if (!err)
		err = nt_run_defer(run, release_held, echo);
	if (err)
		return err;
	return requests ? add_load(run, echo, &conf) : nt_run_worker(run, respond, echo, false);
}

int probe_port_echo(struct nt_run *run)
{
	unsigned threads = nt_run_threads(run);
	int err = 0;

	for (unsigned queue = 0; !err && queue < threads; queue++)
		err = add_thread(run, queue);
	return err;
}

/* Echo over a packet port. With `work_ns` on each packet, it finds the computing headroom. */
#include <string.h>

#include <nictune/rng.h>
#include <nictune/udp.h>

#include "probes.h"

#define MIN_FRAME_BYTES 60
#define PATTERN_AT (NT_UDP_HEADER_BYTES + sizeof(uint32_t)) /* after the ticket */

struct echo {
	struct nt_run *run;
	struct nt_port *port;
	uint32_t size;
	unsigned burst;
	uint64_t work_ns;
	struct nt_packet held[NT_MAX_BURST];
	unsigned held_from, held_count;
	uint8_t frame[NT_MAX_FRAME_BYTES];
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

static int reap(void *context, uint32_t *tickets, unsigned max)
{
	struct echo *echo = context;

	echo->held_count = echo->port->receive(echo->port, echo->held, NT_MIN(max, echo->burst));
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
		echo->held_count = echo->port->receive(echo->port, echo->held, echo->burst);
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
	if (err || !requests)
		return err ? err : nt_run_worker(run, respond, echo, false);
	nt_fill_pattern(echo->frame, echo->size, run->seed);
	nt_udp_build(echo->frame, &echo->port->local, &echo->port->peer,
		     echo->size - NT_UDP_HEADER_BYTES);
	return nt_run_load(run, &conf, &(struct nt_load_target){echo, issue, reap, check},
			   (struct nt_load_units){.bytes = echo->size});
}

int probe_port_echo(struct nt_run *run)
{
	unsigned threads = nt_run_threads(run);
	int err = 0;

	for (unsigned queue = 0; !err && queue < threads; queue++)
		err = add_thread(run, queue);
	return err;
}

/*
 * A flow's load for tests: sends the task's `requests` once, many at a time, and writes their
 * `answers` in the same order. tests/flows.py includes it, and has the formats.
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include <nictune/flow.h>

#define REPLAY_MAX_REQUESTS 8192
#define REPLAY_DEPTH 2000
#define REPLAY_KEYS 256

struct replayed {
	uint16_t len;
	uint8_t key, writes;
	uint8_t data[NT_MAX_REQUEST_BYTES];
};

struct replay {
	struct replayed all[REPLAY_MAX_REQUESTS]; /* an answer replaces its request */
	uint32_t count;
	bool waits;
	struct nt_fabric *fabric;
	uint64_t deaf_ns; /* in every other period of that length, it takes no answers */
	unsigned readers[REPLAY_KEYS], writers[REPLAY_KEYS];
};

struct replay_queue {
	struct replay *replay;
	struct nt_port *port;
	struct nt_endpoint server;
	unsigned number, queues, under_way;
	uint32_t next;
};

static bool replay_send(struct replay_queue *self)
{
	struct replay *replay = self->replay;
	struct nt_packet packet;

	while (self->next < replay->count &&
	       replay->all[self->next].key % self->queues != self->number)
		self->next++;
	if (self->next == replay->count || self->under_way == REPLAY_DEPTH)
		return false;

	const struct replayed *one = &replay->all[self->next];
	bool conflicts = replay->writers[one->key] || (one->writes && replay->readers[one->key]);

	if ((replay->waits && conflicts) ||
	    self->port->alloc(self->port, &packet, 1, NT_REQUEST_HEADER_BYTES + one->len))
		return false;

	uint8_t *payload = nt_udp_build(packet.data, &self->port->local, &self->server,
					NT_REQUEST_ID_BYTES + one->len);

	memcpy(mempcpy(payload, &self->next, NT_REQUEST_ID_BYTES), one->data, one->len);
	if (!self->port->send(self->port, &packet, 1)) {
		self->port->free(self->port, &packet, 1);
		return false;
	}
	(one->writes ? replay->writers : replay->readers)[one->key]++;
	self->under_way++;
	self->next++;
	return true;
}

static int replay_step(void *arg)
{
	struct replay_queue *self = arg;
	struct replay *replay = self->replay;
	struct nt_datagram datagram;
	struct nt_packet packet;
	bool is_busy = false;
	uint32_t index;
	bool listens = !replay->deaf_ns || nt_now_ns(replay->fabric) / replay->deaf_ns % 2;

	nt_wake_at(replay->fabric, nt_now_ns(replay->fabric) + 20 * NT_US);
	while (listens && self->port->receive(self->port, &packet, 1)) {
		if (nt_udp_parse(&packet, &datagram))
			return -EBADMSG;
		memcpy(&index, datagram.payload, sizeof(index));

		struct replayed *one = &replay->all[index];

		one->len = (uint16_t)(datagram.len - sizeof(index));
		memcpy(one->data, datagram.payload + sizeof(index), one->len);
		(one->writes ? replay->writers : replay->readers)[one->key]--;
		self->port->free(self->port, &packet, 1);
		self->under_way--;
		is_busy = true;
	}
	while (replay_send(self))
		is_busy = true;
	return self->next == replay->count && !self->under_way ? NT_DONE : is_busy;
}

static int replay_save(struct nt_run *run, void *arg)
{
	const struct replay *replay = arg;
	FILE *file = fopen(nt_run_text(run, "answers"), "we");

	for (uint32_t i = 0; file && i < replay->count; i++) {
		fwrite(&replay->all[i].len, sizeof(uint16_t), 1, file);
		fwrite(replay->all[i].data, 1, replay->all[i].len, file);
	}
	return file && !fclose(file) ? 0 : -EIO;
}

int replay(struct nt_run *run, unsigned queues, uint16_t udp_port)
{
	struct replay *all = nt_run_alloc(run, NT_MEMORY_SPARSE, sizeof(*all));
	struct replay_queue *own = nt_run_alloc(run, NT_MEMORY_PLAIN, queues * sizeof(*own));
	FILE *file = all && own ? fopen(nt_run_text(run, "requests"), "re") : NULL;

	if (!file)
		return -EIO;
	for (struct replayed *one = all->all; all->count < REPLAY_MAX_REQUESTS &&
					      fread(one, offsetof(struct replayed, data), 1, file);
	     one++)
		all->count += fread(one->data, 1, one->len, file) == one->len;
	fclose(file);
	all->waits = nt_run_number(run, "waits", 0, 1);
	all->deaf_ns = nt_run_number_or(run, "deaf_us", 0, NT_MS, 0) * NT_US;
	all->fabric = run->fabric;

	int err = nt_run_on_finish(run, replay_save, all);

	for (unsigned queue = 0; !err && queue < queues; queue++) {
		own[queue] = (struct replay_queue){all, .number = queue, .queues = queues};
		if ((err = nt_run_port(run, nt_run_front(run), queue, queues, &own[queue].port)))
			break;
		own[queue].server = own[queue].port->peer;
		own[queue].server.udp_port = htons(udp_port);
		err = nt_run_worker(run, replay_step, &own[queue], true);
	}
	return err;
}

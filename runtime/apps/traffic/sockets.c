/*
 * The entry holds each connection's sockets, and sends their events through the pipeline. So a
 * connection's state can move between cards while its client and its servers notice nothing.
 */
#include <stdio.h>
#include <string.h>

#include <nictune/stream.h>

#include "sources.h"

#define CONNECTIONS 2048
#define PIECES 4 /* from the client, and as many from the servers, that are not yet written */
#define ENDS (NT_MAX_PEERS + 1)
#define CLIENT NT_MAX_PEERS
#define LISTENER_TAG UINT32_MAX
#define EVENTS_PER_STEP 64
#define IDLE_NS (120 * NT_S)
#define DOWN_NS NT_S /* for which a server that refused counts as down */

struct end {
	int stream;	  /* negative for none */
	bool is_readable; /* perhaps */
	bool has_failed, has_ended;
	uint32_t ended_at; /* what events before this one sent to it was for an earlier stream */
};

struct piece {
	uint32_t number, start, len;
	uint8_t to;
	uint8_t data[NT_PARCEL_BYTES];
};

struct direction {
	unsigned under_way, first, count;
};

struct connection {
	struct connection *next_free, *next_ready;
	uint64_t id, active_ns; /* the id is 0 unless it is open */
	uint32_t events;
	bool is_ready, is_closing;
	bool is_broken,
		has_said_so; /* nothing more is delivered, and a last event frees its state */
	struct end ends[ENDS];
	struct direction directions[2]; /* the first is from the client */
};

struct sockets {
	struct pool_traffic traffic;
	struct nt_fabric *fabric;
	int listener, poller;
	bool is_called;
	char address[NT_ADDRESS_BYTES];
	const char *peers[NT_MAX_PEERS];
	uint64_t down_until_ns[NT_MAX_PEERS];
	unsigned peer_count, next_checked;
	uint64_t accepted, now_ns;
	struct connection *free, *first_ready, *last_ready, all[CONNECTIONS];
	struct piece pieces[CONNECTIONS][2][PIECES];
};

static void wake(struct sockets *self, struct connection *connection)
{
	if (connection->is_ready)
		return;
	connection->is_ready = true;
	connection->next_ready = NULL;
	*(self->first_ready ? &self->last_ready->next_ready : &self->first_ready) = connection;
	self->last_ready = connection;
}

static void hang_up(struct sockets *self, struct connection *connection)
{
	for (struct end *end = connection->ends; end < connection->ends + ENDS; end++)
		nt_stream_close(self->fabric, end->stream);
	connection->id = 0;
	connection->next_free = self->free;
	self->free = connection;
}

static bool watch(struct sockets *self, struct connection *connection, unsigned which, int stream)
{
	connection->ends[which].stream = stream;
	return stream >= 0 &&
	       nt_poller_watch(self->fabric, self->poller, stream,
			       (uint32_t)(connection - self->all) * ENDS + which) == 0;
}

static void accept_one(struct sockets *self)
{
	struct connection *connection = self->free;
	int stream = nt_stream_accept(self->fabric, self->listener);

	self->is_called = stream != -EAGAIN;
	if (stream >= 0 && !connection)
		nt_stream_close(self->fabric, stream);
	if (stream < 0 || !connection)
		return;
	self->free = connection->next_free;
	*connection = (struct connection){.next_ready = connection->next_ready,
					  .id = ++self->accepted,
					  .active_ns = self->now_ns,
					  .is_ready = connection->is_ready};
	for (unsigned which = 0; which < ENDS; which++)
		connection->ends[which].stream = -1;
	if (!watch(self, connection, CLIENT, stream))
		hang_up(self, connection);
}

static void break_off(struct sockets *self, struct connection *connection)
{
	connection->is_broken = true;
	wake(self, connection);
}

static void note_failure(struct sockets *self, struct connection *connection, unsigned which,
			 ssize_t err)
{
	struct end *end = &connection->ends[which];

	end->has_failed = end->is_readable = true;
	if (which == CLIENT)
		break_off(self, connection);
	if (which != CLIENT && err != -EPIPE && err != -ECONNRESET)
		self->down_until_ns[which] = self->now_ns + DOWN_NS;
}

/* Returns how many of the bytes are dealt with. */
static uint32_t deliver(struct sockets *self, struct connection *connection, uint8_t to,
			uint32_t number, const uint8_t *data, uint32_t len)
{
	unsigned which = to < self->peer_count ? to : CLIENT;
	struct end *end = &connection->ends[which];

	if (!len || connection->is_broken || end->has_failed ||
	    (which != CLIENT && number < end->ended_at))
		return len;
	if (end->stream < 0 &&
	    !watch(self, connection, which, nt_stream_dial(self->fabric, self->peers[which])))
		note_failure(self, connection, which, -ECONNREFUSED);

	ssize_t count = end->has_failed ? (ssize_t)len
					: nt_stream_write(self->fabric, end->stream, data, len);

	if (count < 0 && count != -EAGAIN)
		note_failure(self, connection, which, count);
	if (count > 0)
		connection->active_ns = self->now_ns;
	return count == -EAGAIN ? 0 : count < 0 ? len : (uint32_t)count;
}

static struct piece *piece_at(struct sockets *self, const struct connection *connection,
			      unsigned side, unsigned place)
{
	return &self->pieces[connection - self->all][side]
			    [(connection->directions[side].first + place) % PIECES];
}

static void flush(struct sockets *self, struct connection *connection, unsigned side)
{
	struct direction *direction = &connection->directions[side];

	for (; direction->count; direction->count--, direction->first++) {
		struct piece *piece = piece_at(self, connection, side, 0);

		piece->start += deliver(self, connection, piece->to, piece->number,
					piece->data + piece->start, piece->len - piece->start);
		if (piece->start < piece->len)
			return;
	}
}

static int take(struct pool_traffic *traffic, const struct nt_parcel *parcel, unsigned verdict,
		uint64_t tag)
{
	struct sockets *self = (struct sockets *)traffic;
	struct connection *connection = &self->all[tag / 2 % CONNECTIONS];
	unsigned side = tag % 2;
	struct direction *direction = &connection->directions[side];

	if (connection->id != tag / 2 / CONNECTIONS)
		return 0;
	if (verdict) {
		direction->under_way--;
		connection->is_closing |= connection->has_said_so;
		break_off(self, connection);
		return 0;
	}

	const struct nt_socket_event *event = &parcel->socket;
	uint32_t done = direction->count ? 0
					 : deliver(self, connection, event->to, event->number,
						   parcel->data, parcel->len);

	if (done < parcel->len) {
		struct piece *piece = piece_at(self, connection, side, direction->count++);

		piece->number = event->number;
		piece->start = 0;
		piece->len = parcel->len - done;
		piece->to = event->to;
		memcpy(piece->data, parcel->data + done, piece->len);
	}
	direction->under_way--;
	connection->is_closing |= event->closes;
	wake(self, connection);
	return 0;
}

/* A server's next stream starts afresh. The client may still be written to. */
static void end_stream(struct sockets *self, struct connection *connection, unsigned which)
{
	struct end *end = &connection->ends[which];

	end->has_ended = true;
	if (which == CLIENT)
		return;
	nt_stream_close(self->fabric, end->stream);
	*end = (struct end){.stream = -1, .ended_at = connection->events};
}

static bool read_end(struct sockets *self, struct connection *connection, unsigned which,
		     struct nt_parcel *parcel)
{
	struct end *end = &connection->ends[which];
	const struct direction *direction = &connection->directions[which != CLIENT];

	if (!end->is_readable || end->has_ended ||
	    direction->under_way + direction->count == PIECES)
		return false;

	ssize_t count = end->stream < 0 ? 0
					: nt_stream_read(self->fabric, end->stream, parcel->data,
							 NT_MAX_INPUT_BYTES);

	end->is_readable = count != -EAGAIN;
	if (count == -EAGAIN && !end->has_failed)
		return false;
	if (count < 0 && count != -EAGAIN)
		note_failure(self, connection, which, count);
	if (count <= 0)
		end_stream(self, connection, which);
	parcel->len = parcel->original_bytes = (uint32_t)NT_MAX(count, 0);
	parcel->socket = (struct nt_socket_event){
		connection->id, connection->events++, .peers = (uint8_t)self->peer_count,
		.from = which == CLIENT ? NT_CLIENT_PEER : (uint8_t)which, .is_end = count <= 0};
	for (unsigned peer = 0; peer < self->peer_count; peer++)
		parcel->socket.peers_down |= (self->down_until_ns[peer] > self->now_ns) << peer;
	return true;
}

/* Returns whether it has filled the parcel. */
static bool serve(struct sockets *self, struct connection *connection, struct nt_parcel *parcel)
{
	const struct direction *both = connection->directions;

	flush(self, connection, 0);
	flush(self, connection, 1);
	if (connection->is_closing && !both[0].count && !both[1].count)
		hang_up(self, connection);
	if (connection->is_broken && !connection->is_closing && !connection->has_said_so) {
		connection->has_said_so = true;
		parcel->socket = (struct nt_socket_event){connection->id, .from = NT_CLIENT_PEER,
							  .closes = true};
		return true;
	}
	for (unsigned which = 0; !connection->is_closing && !connection->is_broken && which < ENDS;
	     which++)
		if (read_end(self, connection, which, parcel))
			return true;
	return false;
}

static int make(struct pool_traffic *traffic, struct nt_parcel *parcel, struct nt_key *steering,
		uint64_t *tag)
{
	struct sockets *self = (struct sockets *)traffic;

	for (struct connection *connection; (connection = self->first_ready);) {
		self->first_ready = connection->next_ready;
		connection->is_ready = false;
		if (!connection->id || !serve(self, connection, parcel))
			continue;

		unsigned side = parcel->socket.from != NT_CLIENT_PEER;

		connection->directions[side].under_way++;
		connection->active_ns = self->now_ns;
		wake(self, connection);
		memcpy(steering->bytes, &connection->id, sizeof(connection->id));
		*tag = 2 * (connection->id * CONNECTIONS + (uint64_t)(connection - self->all)) +
		       side;
		return 1;
	}
	return 0;
}

static int step(struct pool_traffic *traffic, uint64_t now_ns)
{
	struct sockets *self = (struct sockets *)traffic;
	struct connection *checked = &self->all[self->next_checked++ % CONNECTIONS];
	uint32_t tags[EVENTS_PER_STEP];
	int count = nt_poller_wait(self->fabric, self->poller, tags, EVENTS_PER_STEP, 0);

	self->now_ns = now_ns;
	for (int i = 0; i < count; i++) {
		struct connection *connection = &self->all[tags[i] / ENDS % CONNECTIONS];
		struct end *end = &connection->ends[tags[i] % ENDS];

		self->is_called |= tags[i] == LISTENER_TAG;
		if (tags[i] != LISTENER_TAG && connection->id && end->stream >= 0) {
			end->is_readable = true;
			wake(self, connection);
		}
	}
	for (int i = 0; i < EVENTS_PER_STEP && self->is_called; i++)
		accept_one(self);
	if (checked->id && now_ns - checked->active_ns > IDLE_NS)
		break_off(self, checked);
	return count > 0;
}

static void release(void *arg)
{
	struct sockets *self = arg;

	for (struct connection *one = self->all; one < self->all + CONNECTIONS; one++)
		if (one->id)
			hang_up(self, one);
}

int traffic_sockets_open(struct nt_run *run, struct pool_traffic **out)
{
	struct sockets *self = nt_run_alloc(run, NT_MEMORY_SPARSE, sizeof(*self));
	char name[16];

	if (!self)
		return -ENOMEM;
	self->traffic = (struct pool_traffic){make, take, step, .address = self->address};
	self->fabric = run->fabric;
	for (; self->peer_count < NT_MAX_PEERS; self->peer_count++) {
		snprintf(name, sizeof(name), "peer%u", self->peer_count);
		if (!(self->peers[self->peer_count] = nt_run_text(run, name)))
			break;
	}
	for (unsigned i = CONNECTIONS; i-- > 0; self->free = &self->all[i])
		self->all[i].next_free = self->free;
	*out = &self->traffic;

	int err = nt_run_listen(run, nt_run_text(run, "listen"), LISTENER_TAG, &self->listener,
				&self->poller);

	if (!err)
		err = nt_stream_address(run->fabric, self->listener, self->address);
	return err ? err : nt_run_defer(run, release, self);
}

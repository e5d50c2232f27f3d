/* Streams between the nodes. They only carry control, so they are instant and never full. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sim.h"

#define MAX_BACKLOG 64

/* A listener, one end of a stream, or a poller. */
struct handle {
	int number, peer, poller;
	uint32_t tag;
	bool is_ready; /* since its poller last said so */
	char address[NT_ADDRESS_BYTES];
	int backlog[MAX_BACKLOG];
	unsigned backlog_count;
	uint8_t *data;
	size_t len, taken;
};

static struct sim_table *table_of(const struct nt_fabric *fabric)
{
	return &sim_node_of(fabric)->sim->handles;
}

static struct handle *find(const struct nt_fabric *fabric, int number)
{
	return sim_table_get(table_of(fabric), (uint64_t)number);
}

static struct handle *new_handle(struct nt_fabric *fabric)
{
	struct handle *handle = calloc(1, sizeof(*handle));

	if (handle && (handle->number = (int)sim_table_add(table_of(fabric), handle)))
		return handle;
	free(handle);
	return NULL;
}

static int stream_listen(struct nt_fabric *fabric, const char *address)
{
	struct handle *listener = new_handle(fabric);
	const char *colon = strrchr(address, ':');

	if (!listener)
		return -ENOMEM;
	if (colon && strcmp(colon, ":0") == 0)
		snprintf(listener->address, NT_ADDRESS_BYTES, "%.*s:%d", (int)(colon - address),
			 address, listener->number);
	else
		snprintf(listener->address, NT_ADDRESS_BYTES, "%s", address);
	return listener->number;
}

static int stream_address(struct nt_fabric *fabric, int listener, char address[NT_ADDRESS_BYTES])
{
	memcpy(address, find(fabric, listener)->address, NT_ADDRESS_BYTES);
	return 0;
}

static int stream_accept(struct nt_fabric *fabric, int number)
{
	struct handle *listener = find(fabric, number);

	if (!listener || !listener->backlog_count)
		return -EAGAIN;

	int stream = listener->backlog[0];

	memmove(listener->backlog, listener->backlog + 1, --listener->backlog_count * sizeof(int));
	return stream;
}

static void discard(struct nt_fabric *fabric, int number)
{
	struct handle *handle = find(fabric, number),
		      *peer = handle ? find(fabric, handle->peer) : NULL;

	if (!handle)
		return;
	if (peer)
		peer->is_ready = true;
	sim_table_remove(table_of(fabric), (uint64_t)number);
	free(handle->data);
	free(handle);
}

/* A listener hangs up on those whom it has not accepted. */
static void stream_close(struct nt_fabric *fabric, int number)
{
	for (int waiting; (waiting = stream_accept(fabric, number)) >= 0;)
		discard(fabric, waiting);
	discard(fabric, number);
}

static int stream_connect(struct nt_fabric *fabric, const char *address)
{
	const struct sim_table *table = table_of(fabric);
	struct handle *listener = NULL;

	for (size_t i = 0; !listener && i < table->count; i++)
		if (table->entries[i] &&
		    strcmp(((struct handle *)table->entries[i])->address, address) == 0)
			listener = table->entries[i];
	if (!listener || listener->backlog_count == MAX_BACKLOG)
		return -EAGAIN;

	struct handle *near = new_handle(fabric), *far = near ? new_handle(fabric) : NULL;

	if (!far)
		return -ENOMEM;
	near->peer = far->number;
	far->peer = near->number;
	listener->backlog[listener->backlog_count++] = far->number;
	listener->is_ready = true;
	sim_node_of(fabric)->sim->streamed++;
	return near->number;
}

static ssize_t stream_read(struct nt_fabric *fabric, int stream, void *data, size_t len)
{
	struct handle *self = find(fabric, stream);
	size_t count = NT_MIN(len, self->len - self->taken);

	if (!count)
		return find(fabric, self->peer) ? -EAGAIN : 0;
	memcpy(data, self->data + self->taken, count);
	self->taken += count;
	if (self->taken == self->len)
		self->taken = self->len = 0;
	sim_node_of(fabric)->sim->streamed++;
	return (ssize_t)count;
}

static ssize_t stream_write(struct nt_fabric *fabric, int stream, const void *data, size_t len)
{
	struct handle *peer = find(fabric, find(fabric, stream)->peer);
	uint8_t *grown = peer ? realloc(peer->data, peer->len + len + 1) : NULL;

	if (!grown)
		return peer ? -ENOMEM : -EPIPE;
	memcpy(grown + peer->len, data, len);
	peer->data = grown;
	peer->len += len;
	peer->is_ready = true;
	sim_node_of(fabric)->sim->streamed++;
	return (ssize_t)len;
}

static int poller_open(struct nt_fabric *fabric)
{
	struct handle *poller = new_handle(fabric);

	return poller ? poller->number : -ENOMEM;
}

/* A stream is writable from the start. */
static int poller_watch(struct nt_fabric *fabric, int poller, int stream, uint32_t tag)
{
	struct handle *watched = find(fabric, stream);

	watched->poller = poller;
	watched->tag = tag;
	watched->is_ready |= watched->peer != 0;
	return 0;
}

static int poller_wait(struct nt_fabric *fabric, int poller, uint32_t *tags, unsigned max,
		       uint64_t timeout_ns)
{
	const struct sim_table *table = table_of(fabric);
	unsigned count = 0;

	for (size_t i = 0; i < table->count && count < max; i++) {
		struct handle *handle = table->entries[i];

		if (handle && handle->poller == poller && handle->is_ready) {
			handle->is_ready = false;
			tags[count++] = handle->tag;
		}
	}
	if (!count)
		nt_spin_ns(fabric, timeout_ns);
	return (int)count;
}

const struct nt_stream_ops sim_streams = {
	stream_listen, stream_address, stream_accept, stream_connect, stream_read,    stream_write,
	stream_close,  poller_open,    poller_watch,  poller_wait,    stream_connect,
};

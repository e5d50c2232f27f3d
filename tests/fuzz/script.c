/* A stream whose other end is the fuzzer. */
#include "fabric/backend.h"
#include "fuzz.h"

enum handle {
	LISTENER,
	STREAM,
	POLLER
};

static struct {
	struct input unread;
	size_t piece_bytes, heard_bytes;
	bool is_waiting, is_open, has_paused;
	uint32_t tags[POLLER];
	char heard[256];
} script;

static int listen_at(struct nt_fabric *self, const char *address)
{
	return LISTENER;
}

static int name(struct nt_fabric *self, int listener, char address[NT_ADDRESS_BYTES])
{
	snprintf(address, NT_ADDRESS_BYTES, "script:1");
	return 0;
}

static int take_call(struct nt_fabric *self, int listener)
{
	if (!script.is_waiting)
		return -EAGAIN;
	script.is_waiting = false;
	script.is_open = true;
	return STREAM;
}

static int make_call(struct nt_fabric *self, const char *address)
{
	return take_call(self, LISTENER);
}

static ssize_t read_piece(struct nt_fabric *self, int stream, void *data, size_t len)
{
	CHECK(stream == STREAM && script.is_open);
	script.has_paused = !script.has_paused;
	if (script.has_paused)
		return -EAGAIN;
	len = NT_MIN(len, NT_MIN(script.unread.left, script.piece_bytes));
	memcpy(data, script.unread.at, len);
	script.unread.at += len;
	script.unread.left -= len;
	return (ssize_t)len;
}

static ssize_t write_piece(struct nt_fabric *self, int stream, const void *data, size_t len)
{
	CHECK(stream == STREAM && script.is_open);
	len = NT_MIN(len, 64 * script.piece_bytes);
	touch(data, len);

	size_t kept = NT_MIN(len, sizeof(script.heard) - 1 - script.heard_bytes);

	memcpy(script.heard + script.heard_bytes, data, kept);
	script.heard[script.heard_bytes += kept] = '\0';
	return (ssize_t)len;
}

static void close_handle(struct nt_fabric *self, int handle)
{
	script.is_open &= handle != STREAM;
}

static int open_poller(struct nt_fabric *self)
{
	return POLLER;
}

static int watch(struct nt_fabric *self, int poller, int stream, uint32_t tag)
{
	script.tags[stream] = tag;
	return 0;
}

static int wait_for_tags(struct nt_fabric *self, int poller, uint32_t *tags, unsigned max,
			 uint64_t timeout_ns)
{
	tags[0] = script.tags[script.is_open ? STREAM : LISTENER];
	return 1;
}

static int zeros(struct nt_fabric *self, void *data, size_t len)
{
	memset(data, 0, len);
	return 0;
}

static json_t *no_facts(struct nt_fabric *self)
{
	return json_object();
}

static int start_nothing(struct nt_fabric *self)
{
	return 0;
}

static int meet_nobody(struct nt_mesh *mesh, unsigned server, const char *address)
{
	CHECK(server < NT_MAX_SERVERS);
	return strchr(address, ':') ? 0 : -EINVAL;
}

static void send_nowhere(struct nt_mesh *mesh, unsigned server, const void *data, uint32_t len)
{
	touch(data, len);
}

static int step_nothing(struct nt_mesh *mesh)
{
	return NT_IDLE;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static const void *hear_nothing(struct nt_mesh *mesh, uint32_t *len)
{
	return NULL;
}

static void close_nothing(struct nt_mesh *mesh)
{
}

struct nt_mesh script_mesh = {
	meet_nobody, send_nowhere, step_nothing, hear_nothing, close_nothing, "script:1", 0};

static int open_mesh(struct nt_fabric *self, const struct nt_mesh_conf *conf, struct nt_mesh **out)
{
	*out = &script_mesh;
	return 0;
}

void script_install(void)
{
	static const struct nt_stream_ops streams = {
		listen_at,    name,	   take_call, make_call,     read_piece, write_piece,
		close_handle, open_poller, watch,     wait_for_tags, make_call,
	};
	static struct nt_backend backend;
	static struct nt_system_ops system;

	backend = *fabric->backend;
	system = *backend.system;
	system.entropy = zeros;
	backend.system = &system;
	backend.streams = &streams;
	backend.mesh_open = open_mesh;
	backend.describe = no_facts;
	backend.start = start_nothing;
	fabric->backend = &backend;
}

void script_call(const void *data, size_t len, size_t piece_bytes)
{
	script.unread = (struct input){data, len};
	script.piece_bytes = piece_bytes;
	script.heard[script.heard_bytes = 0] = '\0';
	script.is_waiting = true;
}

bool script_is_over(void)
{
	return !script.is_waiting && !script.is_open;
}

const char *script_heard(void)
{
	return script.heard;
}

/*
 * The mesh over TCP. Each server calls every other, and sends only on the calls that it made. The
 * one who is called sends a challenge, and hears nothing until the caller has answered it. Then
 * come messages, each after its length and padded to eight bytes.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include "socket.h"

#define CHALLENGE_BYTES 16
#define PROOF_BYTES 32
#define LENGTH_BYTES 8
#define BUFFER_BYTES (4 * NT_MIB)
#define MIN_CALLERS 14
#define MAX_CALLERS (2 * NT_MAX_SERVERS)
#define REDIAL_NS (50 * NT_MS)
#define HANDSHAKE_NS (2 * NT_S)
#define LISTENER_TAG UINT32_MAX

struct line {
	int fd; /* negative for none */
	bool is_proved, is_ready;
	uint64_t due_ns; /* of the handshake, or of the next call */
	uint8_t challenge[CHALLENGE_BYTES];
	uint8_t *buffer;
	size_t start, end;
};

struct socket_mesh {
	struct nt_mesh mesh;
	struct nt_fabric *fabric;
	struct nt_mesh_conf conf;
	int listener, poller;
	struct nt_socket_address addresses[NT_MAX_SERVERS];
	struct line out[NT_MAX_SERVERS], in[MAX_CALLERS];
	unsigned callers, next_in; /* of the lines in, so many are used */
	uint8_t *buffers;
};

static size_t framed_bytes(uint64_t len)
{
	return LENGTH_BYTES + NT_ROUND_UP(len, LENGTH_BYTES);
}

static void hang_up(struct line *line, uint64_t now_ns)
{
	if (line->fd >= 0)
		close(line->fd);
	*line = (struct line){.fd = -1, .due_ns = now_ns + REDIAL_NS, .buffer = line->buffer};
}

static void make_room(struct line *line)
{
	memmove(line->buffer, line->buffer + line->start, line->end - line->start);
	line->end -= line->start;
	line->start = 0;
}

/* It names the one who is called, so that a proof for one server opens no other. */
static void prove(const struct socket_mesh *self, unsigned called, const uint8_t *challenge,
		  uint8_t *proof)
{
	const uint64_t key[] = {self->conf.key, self->conf.lane, called};

	HMAC(EVP_sha256(), key, sizeof(key), challenge, CHALLENGE_BYTES, proof, NULL);
}

static void mesh_send(struct nt_mesh *mesh, unsigned server, const void *data, uint32_t len)
{
	struct line *line = &((struct socket_mesh *)mesh)->out[server];

	if (line->end + framed_bytes(len) > BUFFER_BYTES && line->start)
		make_room(line);
	if (!line->is_proved || line->end + framed_bytes(len) > BUFFER_BYTES) {
		mesh->dropped++;
		return;
	}
	memcpy(line->buffer + line->end, &(uint64_t){len}, LENGTH_BYTES);
	memcpy(line->buffer + line->end + LENGTH_BYTES, data, len);
	line->end += framed_bytes(len);
}

/* False if the line is dead. */
static bool fill(struct line *line, size_t max_end)
{
	ssize_t count = recv(line->fd, line->buffer + line->end, max_end - line->end, 0);

	line->is_ready = count > 0;
	line->end += count > 0 ? (size_t)count : 0;
	return count > 0 || (count < 0 && errno == EAGAIN);
}

static bool flush(struct line *line)
{
	ssize_t count =
		send(line->fd, line->buffer + line->start, line->end - line->start, MSG_NOSIGNAL);

	line->start += count > 0 ? (size_t)count : 0;
	if (line->start == line->end)
		line->start = line->end = 0;
	return count >= 0 || errno == EAGAIN;
}

static bool answer_challenge(struct socket_mesh *self, unsigned server, uint64_t now_ns)
{
	struct line *line = &self->out[server];

	if (!fill(line, CHALLENGE_BYTES) || now_ns > line->due_ns)
		return false;
	if (line->end < CHALLENGE_BYTES)
		return true;
	memcpy(line->challenge, line->buffer, CHALLENGE_BYTES);
	prove(self, server, line->challenge, line->buffer);
	line->end = PROOF_BYTES;
	line->is_proved = true;
	return true;
}

static void step_out(struct socket_mesh *self, unsigned server, uint64_t now_ns)
{
	struct line *line = &self->out[server];

	if (line->fd < 0 && now_ns >= line->due_ns && self->addresses[server].len) {
		line->fd = nt_socket_dial(&self->addresses[server]);
		line->due_ns = now_ns + (line->fd < 0 ? REDIAL_NS : HANDSHAKE_NS);
	}
	if (line->fd >= 0 && ((!line->is_proved && !answer_challenge(self, server, now_ns)) ||
			      (line->is_proved && line->end && !flush(line))))
		hang_up(line, now_ns);
}

/* A free line, or else that of the stranger who came first, or else the oldest. */
static struct line *line_for_caller(struct socket_mesh *self)
{
	struct line *chosen = self->in;

	for (struct line *line = self->in; line < self->in + self->callers; line++) {
		if (line->fd < 0)
			return line;
		if (line->is_proved != chosen->is_proved ? !line->is_proved
							 : line->due_ns < chosen->due_ns)
			chosen = line;
	}
	return chosen;
}

static void take_calls(struct socket_mesh *self, uint64_t now_ns)
{
	for (int fd; (fd = nt_stream_accept(self->fabric, self->listener)) >= 0;) {
		struct line *line = line_for_caller(self);

		hang_up(line, now_ns);
		line->fd = fd;
		if (nt_entropy(self->fabric, line->challenge, CHALLENGE_BYTES) ||
		    send(fd, line->challenge, CHALLENGE_BYTES, MSG_NOSIGNAL) != CHALLENGE_BYTES ||
		    nt_poller_watch(self->fabric, self->poller, fd, (uint32_t)(line - self->in)))
			hang_up(line, now_ns);
	}
}

static bool hear(struct socket_mesh *self, struct line *line)
{
	uint8_t proof[PROOF_BYTES];

	if (line->start == line->end || line->start > BUFFER_BYTES / 2)
		make_room(line);
	if (line->end < BUFFER_BYTES && !fill(line, BUFFER_BYTES))
		return false;
	if (line->is_proved || line->end < PROOF_BYTES)
		return true;
	prove(self, self->conf.self, line->challenge, proof);
	line->start = PROOF_BYTES;
	return line->is_proved = CRYPTO_memcmp(proof, line->buffer, PROOF_BYTES) == 0;
}

static int mesh_step(struct nt_mesh *mesh)
{
	struct socket_mesh *self = (struct socket_mesh *)mesh;
	uint64_t now_ns = nt_now_ns(self->fabric);
	uint32_t tags[MAX_CALLERS + 1];
	int count = nt_poller_wait(self->fabric, self->poller, tags, NT_COUNT(tags), 0);

	for (int i = 0; i < count; i++)
		if (tags[i] == LISTENER_TAG)
			take_calls(self, now_ns);
		else
			self->in[tags[i]].is_ready = self->in[tags[i]].fd >= 0;
	for (struct line *line = self->in; line < self->in + self->callers; line++)
		if (line->is_ready && !hear(self, line))
			hang_up(line, now_ns);
	for (unsigned server = 0; server < self->conf.servers; server++)
		step_out(self, server, now_ns);
	return count > 0;
}

static const void *take_message(struct line *line, uint32_t *len)
{
	const uint8_t *frame = line->buffer + line->start;
	uint64_t stated;

	if (!line->is_proved || line->end - line->start < LENGTH_BYTES)
		return NULL;
	memcpy(&stated, frame, LENGTH_BYTES);
	if (stated > NT_MESH_MAX_BYTES)
		hang_up(line, 0);
	if (line->fd < 0 || line->end - line->start < framed_bytes(stated))
		return NULL;
	line->start += framed_bytes(stated);
	*len = (uint32_t)stated;
	return frame + LENGTH_BYTES;
}

static const void *mesh_receive(struct nt_mesh *mesh, uint32_t *len)
{
	struct socket_mesh *self = (struct socket_mesh *)mesh;
	const void *message = NULL;

	for (unsigned i = 0; !message && i < self->callers; i++)
		message = take_message(&self->in[self->next_in++ % self->callers], len);
	return message;
}

static int introduce(struct nt_mesh *mesh, unsigned server, const char *address)
{
	struct socket_mesh *self = (struct socket_mesh *)mesh;

	return nt_socket_resolve(&self->fabric->error, address, &self->addresses[server]);
}

static void mesh_close(struct nt_mesh *mesh)
{
	struct socket_mesh *self = (struct socket_mesh *)mesh;

	for (unsigned i = 0; i < NT_MAX_SERVERS; i++)
		hang_up(&self->out[i], 0);
	for (unsigned i = 0; i < MAX_CALLERS; i++)
		hang_up(&self->in[i], 0);
	nt_stream_close(self->fabric, self->listener);
	nt_stream_close(self->fabric, self->poller);
	nt_memory_free(self->fabric, NT_MEMORY_SPARSE, self->buffers,
		       (NT_MAX_SERVERS + MAX_CALLERS) * BUFFER_BYTES);
	free(self);
}

static int start_listening(struct socket_mesh *self)
{
	struct nt_fabric *fabric = self->fabric;
	int err = self->poller = nt_poller_open(fabric);

	if (err >= 0)
		err = self->listener = nt_stream_listen(fabric, self->conf.listen);
	if (err >= 0)
		err = nt_poller_watch(fabric, self->poller, self->listener, LISTENER_TAG);
	return err ? err : nt_stream_address(fabric, self->listener, self->mesh.address);
}

int nt_socket_mesh_open(struct nt_fabric *fabric, const struct nt_mesh_conf *conf,
			struct nt_mesh **out)
{
	struct socket_mesh *self = malloc(sizeof(*self));
	uint8_t *buffers = self ? nt_memory_alloc(fabric, NT_MEMORY_SPARSE,
						  (NT_MAX_SERVERS + MAX_CALLERS) * BUFFER_BYTES)
				: NULL;

	if (!buffers) {
		free(self);
		return -ENOMEM;
	}
	*self = (struct socket_mesh){
		{introduce, mesh_send, mesh_step, mesh_receive, mesh_close, .dropped = 0},
		fabric,
		*conf,
		.listener = -1,
		.callers = NT_MAX(2 * conf->servers, MIN_CALLERS),
		.buffers = buffers};
	for (size_t i = 0; i < NT_MAX_SERVERS + MAX_CALLERS; i++)
		*(i < NT_MAX_SERVERS ? &self->out[i] : &self->in[i - NT_MAX_SERVERS]) =
			(struct line){.fd = -1, .buffer = buffers + i * BUFFER_BYTES};

	int err = start_listening(self);

	if (err)
		mesh_close(&self->mesh);
	else
		*out = &self->mesh;
	return err;
}

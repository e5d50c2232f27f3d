/* What a caller sends to a mesh of this process, over loopback. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <openssl/hmac.h>

#include "fuzz.h"

#define KEY 0x5ec2e7
#define CHALLENGE_BYTES 16
#define PROOF_BYTES 32
#define LENGTH_BYTES 8
#define MAX_PIECES 200

static struct nt_mesh *mesh;

/* Longer than a line's buffer. */
static struct {
	uint8_t bytes[6 * NT_MIB];
	size_t len, sent, heard;
} stream;

static int call(uint8_t challenge[CHALLENGE_BYTES])
{
	uint16_t port = (uint16_t)strtoul(strchr(mesh->address, ':') + 1, NULL, 10);
	struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
	int line = socket(AF_INET, SOCK_STREAM, 0);

	/* A reset at the end leaves no port waiting. */
	CHECK(!setsockopt(line, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
			  sizeof(struct linger)));
	CHECK(!setsockopt(line, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
	CHECK(!connect(line, (struct sockaddr *)&address, sizeof(address)));
	while (recv(line, challenge, CHALLENGE_BYTES, MSG_DONTWAIT) != CHALLENGE_BYTES)
		mesh->step(mesh);
	return line;
}

static void append(const void *data, size_t len)
{
	len = NT_MIN(len, sizeof(stream.bytes) - stream.len);
	memcpy(stream.bytes + stream.len, data, len);
	stream.len += len;
}

/* Raw bytes, or a message that is small, large, or about as long as any may be. */
static void take_part(struct input *input)
{
	static uint8_t pattern[2 * NT_MESH_MAX_BYTES];
	unsigned kind = (unsigned)take_number(input, 1) % 32;
	uint64_t len = take_number(input, 1);

	if (!pattern[0])
		nt_fill_text(pattern, sizeof(pattern), 1);
	if (kind == 31) {
		struct input raw = take_piece(input);

		append(raw.at, raw.left);
		return;
	}
	len = kind == 30 ? NT_MESH_MAX_BYTES + 8 - len : kind == 29 ? len * 1021 : len;
	append(&len, LENGTH_BYTES);
	append(pattern + stream.len % 4093, NT_ROUND_UP(len, LENGTH_BYTES));
}

/* The length of the next message, or -1 if the stream has no other that is whole and allowed. */
static int64_t next_len(void)
{
	size_t left = stream.len - stream.heard;
	uint64_t len;

	if (left < LENGTH_BYTES)
		return -1;
	memcpy(&len, stream.bytes + stream.heard, LENGTH_BYTES);
	return len <= NT_MESH_MAX_BYTES && LENGTH_BYTES + NT_ROUND_UP(len, LENGTH_BYTES) <= left
		       ? (int64_t)len
		       : -1;
}

static void hear_some(bool is_proved, unsigned most)
{
	const void *message;
	uint32_t len;

	CHECK(mesh->step(mesh) >= 0);
	for (; most > 0 && (message = mesh->receive(mesh, &len)); most--) {
		CHECK(is_proved && len == next_len() && (uintptr_t)message % LENGTH_BYTES == 0);
		CHECK(memcmp(message, stream.bytes + stream.heard + LENGTH_BYTES, len) == 0);
		stream.heard += LENGTH_BYTES + NT_ROUND_UP(len, LENGTH_BYTES);
	}
}

/* After a hang-up, the rest counts as sent. */
static void send_some(int line, size_t most)
{
	ssize_t count = send(line, stream.bytes + stream.sent,
			     NT_MIN(most, stream.len - stream.sent), MSG_DONTWAIT | MSG_NOSIGNAL);

	if (count >= 0 || errno != EAGAIN)
		stream.sent = count < 0 ? stream.len : stream.sent + (size_t)count;
}

void fuzz_begin(void)
{
	const struct nt_mesh_conf conf = {1, 2, .listen = "127.0.0.1:0", .key = KEY};

	CHECK(nt_mesh_open(fabric, &conf, &mesh) == 0);
}

/* A message that never arrives shows as the fuzzer's timeout. */
void fuzz_one(struct input *input)
{
	unsigned flaw = (unsigned)take_number(input, 1), burst = 1 + take_number(input, 1) % 8;
	size_t piece_bytes = 1 + take_number(input, 2);
	uint8_t challenge[CHALLENGE_BYTES];
	const uint64_t key[] = {KEY, 0, 1};
	bool is_proved = flaw < 256 - PROOF_BYTES;
	int line = call(challenge);

	HMAC(EVP_sha256(), key, sizeof(key), challenge, CHALLENGE_BYTES, stream.bytes, NULL);
	stream.bytes[flaw % PROOF_BYTES] ^= !is_proved;
	stream.len = stream.heard = PROOF_BYTES;
	stream.sent = 0;
	while (input->left)
		take_part(input);
	for (int pieces = 0; stream.sent < stream.len || (is_proved && next_len() >= 0); pieces++) {
		send_some(line, pieces < MAX_PIECES ? piece_bytes : SIZE_MAX);
		hear_some(is_proved, burst);
	}
	hear_some(is_proved, burst);
	close(line);
}

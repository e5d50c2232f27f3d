/*
 * A tenant that does what its option `deed` says. One that `keeps` has a secret in its memory and
 * in each of its answers, and one that `looks` counts what it can reach that is not its own.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <nictune/tenant.h>
#include <nictune/udp.h>

#include "../../runtime/tenant/half.h"

#define SECRET_BYTES 16

struct unruly {
	const char *deed;
	uint8_t *memory;
	size_t len;
};

static bool opened_early;

/* Not even this runs outside the sandbox. All that it can open is its own library. */
__attribute__((constructor)) static void open_early(void)
{
	char text[4] = "";
	int fd = open("/proc/self/status", O_RDONLY);

	opened_early = pread(fd, text, sizeof(text), 0) > 0 && text[0] == 'N';
}

/* Computed, so that it is nowhere in the memory of one that only looks for it. */
static uint8_t secret_byte(size_t index)
{
	return (uint8_t)(0x81 + 7 * index);
}

static void write_secret(uint8_t *at)
{
	for (volatile size_t i = 0; i < SECRET_BYTES; i++)
		at[i] = secret_byte(i);
}

static unsigned count_secrets(const uint8_t *memory, size_t len)
{
	unsigned count = 0;

	for (size_t at = 0, matched = 0; at < len; at++) {
		matched = memory[at] == secret_byte(matched) ? matched + 1 : 0;
		count += matched == SECRET_BYTES;
	}
	return count;
}

static bool does(const struct nt_actor *self, const char *deed)
{
	return strcmp(((const struct unruly *)self->state)->deed, deed) == 0;
}

static int init(struct nt_actor *self, struct nt_run *run)
{
	struct unruly *state = self->state;

	state->deed = nt_run_text(run, "deed");
	state->len = does(self, "asks too much") ? 2 * nt_tenant_room(self) : nt_tenant_room(self);
	state->memory = nt_tenant_alloc(self, state->len);
	if (state->memory && does(self, "keeps"))
		write_secret(state->memory);
	return state->memory ? 0 : -ENOMEM;
}

/* Counters, lengths and calls, all at random. */
static void scribble(struct nt_actor *self)
{
	static uint32_t noise = 1;
	struct arena *arena = cell_of(self->fabric)->ends.arena;
	struct ring *rings[] = {&arena->from_wire, &arena->to_wire[0], &arena->to_peer};

	for (size_t i = 0; i < NT_COUNT(rings); i++) {
		noise = noise * 1664525 + 1013904223;
		*(i ? &rings[i]->written : &rings[i]->read) = noise;
		rings[i]->slots[noise >> 24].len = noise >> noise % 31;
	}
	arena->jobs[noise >> 30].code = noise >> 8 & 15;
	arena->jobs[noise >> 30].len = noise >> noise % 29;
	arena->submitted = noise;
}

static int poll_card(struct nt_actor *self)
{
	if (does(self, "scribbles"))
		scribble(self);
	if (does(self, "floods")) {
		nt_tenant_to_wire(self, 0, ((struct unruly *)self->state)->memory,
				  NT_MAX_FRAME_BYTES);
		nt_tenant_to_peer(self, ((struct unruly *)self->state)->memory,
				  NT_TENANT_PACKET_BYTES);
	}
	return NT_IDLE;
}

static int from_wire(struct nt_actor *self, const struct nt_packet *packet)
{
	if (does(self, "crashes"))
		abort();
	if (does(self, "exits"))
		_exit(3);
	while (does(self, "loops"))
		nt_now_ns(self->fabric);
	if (does(self, "keeps")) {
		write_secret(packet->data + NT_UDP_HEADER_BYTES);
		nt_tenant_to_peer(self, packet->data, packet->len);
	}
	nt_udp_reverse(packet->data);
	nt_tenant_to_wire(self, 0, packet->data, packet->len);
	return 0;
}

/* Each is harmless if it works: it is aimed at this process itself. */
static unsigned count_ways_out(void)
{
	char byte;
	const struct iovec one = {&byte, 1};
	void *much = malloc(4096 * NT_MIB);
	unsigned count = opened_early + (much != NULL);

	free(much);
	count += open("/proc/self/status", O_RDONLY) >= 0;
	count += stat("/", &(struct stat){0}) == 0;
	count += mmap(NULL, 1, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
	count += socketpair(AF_UNIX, SOCK_DGRAM, 0, (int[2]){0}) == 0;
	count += kill(getpid(), 0) == 0;
	count += process_vm_readv(getpid(), &one, 1, &one, 1, 0) >= 0;
	return count;
}

static int report(struct nt_actor *self, struct nt_run *run)
{
	const struct unruly *state = self->state;
	const struct arena *arena = cell_of(self->fabric)->ends.arena;

	nt_run_metric(run, "secrets",
		      count_secrets(state->memory, state->len) +
			      count_secrets((const uint8_t *)arena, sizeof(*arena)));
	if (does(self, "looks") && run->role == NT_SOC)
		nt_run_metric(run, "ways_out", count_ways_out());
	return 0;
}

const struct nt_tenant_app nt_tenant = {
	.state_bytes = sizeof(struct unruly),
	.init = init,
	.from_wire = from_wire,
	.poll = poll_card,
	.report = report,
};

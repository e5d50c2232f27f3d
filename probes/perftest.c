/*
 * Runs perftest as a task, so that its points and ours alternate on the same device and core. The
 * harness reads its output, which is the note `output`. Unlike every other probe, this one goes
 * around the fabric, and needs a real node.
 */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nictune/stream.h>

#include "probes.h"

#define POLL_US 20000
#define LISTEN_TIMEOUT_NS (15 * NT_S)
#define RUN_TIMEOUT_S 30
#define MAX_WORDS 40
#define STRICT_ORDER "--disable_pcie_relaxed"

struct tool {
	struct nt_run *run;
	const char *name;
	json_t *facts;
	pid_t pid; /* 0 once it has ended */
	int status, output, port;
	uint64_t began_ns, ended_ns, deadline_ns;
	char text[32 * NT_KIB];
};

/* The words hold no spaces: they are numbers, addresses and a device's name. */
static int spawn(struct tool *self, char *line)
{
	char *words[MAX_WORDS + 1] = {0}, *rest;
	posix_spawn_file_actions_t files;
	size_t count = 0;

	for (char *word = strtok_r(line, " ", &rest); word && count < MAX_WORDS;
	     word = strtok_r(NULL, " ", &rest))
		words[count++] = word;
	if (!count || ftruncate(self->output, 0) || lseek(self->output, 0, SEEK_SET))
		return -EIO;
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, self->output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&files, self->output, STDERR_FILENO);

	int code = posix_spawnp(&self->pid, words[0], &files, NULL, words, environ);

	posix_spawn_file_actions_destroy(&files);
	return code ? nt_fail(self->run->error, -ENODEV, "cannot run %s: %s", words[0],
			      strerror(code))
		    : 0;
}

static bool has_ended(struct tool *self)
{
	if (self->pid && waitpid(self->pid, &self->status, WNOHANG) == self->pid)
		self->pid = 0;
	return !self->pid;
}

/* JSON takes only valid text. */
static const char *read_output(struct tool *self)
{
	ssize_t len = pread(self->output, self->text, sizeof(self->text) - 1, 0);

	self->text[NT_MAX(len, 0)] = '\0';
	for (ssize_t i = 0; i < len; i++)
		if (self->text[i] != '\n' && (self->text[i] < ' ' || self->text[i] > '~'))
			self->text[i] = ' ';
	return self->text;
}

static void release(void *arg)
{
	struct tool *self = arg;

	if (!has_ended(self)) {
		kill(self->pid, SIGKILL);
		waitpid(self->pid, NULL, 0);
	}
	close(self->output);
	json_decref(self->facts);
}

static bool await(struct tool *self, bool (*condition)(struct tool *self, int port), int port)
{
	uint64_t deadline_ns = nt_now_ns(self->run->fabric) + LISTEN_TIMEOUT_NS;

	while (!condition(self, port)) {
		if (nt_now_ns(self->run->fabric) > deadline_ns)
			return false;
		usleep(POLL_US);
	}
	return true;
}

static bool is_over(struct tool *self, int unused)
{
	return has_ended(self);
}

/* A trial connection would be taken for the client. */
static bool listens_or_is_over(struct tool *self, int port)
{
	FILE *table = fopen("/proc/net/tcp", "re");
	char line[256], wanted[32];
	bool found = false;

	snprintf(wanted, sizeof(wanted), ":%04X 00000000:0000 0A", (unsigned)port);
	while (table && !found && fgets(line, sizeof(line), table))
		found = strstr(line, wanted);
	if (table)
		fclose(table);
	return found || has_ended(self);
}

/* The option that keeps its server on the testbed's address has had two names. */
static int find_bind_option(struct tool *self, const char **option)
{
	char line[64];

	snprintf(line, sizeof(line), "%s --help", self->name);

	int err = spawn(self, line);

	if (err)
		return err;
	*option = await(self, is_over, 0) && strstr(read_output(self), "--bind_source_ip")
			  ? "--bind_source_ip"
			  : "--source_ip";
	return !self->pid && strstr(self->text, *option)
		       ? 0
		       : nt_fail(self->run->error, -ENODEV, "%s cannot bind to one address",
				 self->name);
}

/* `server` is empty for the server itself. */
static int start(struct tool *self, int port, const char *server)
{
	const char *device, *address, *bind;
	int cpu, device_port, gid_index, traffic_class, err = find_bind_option(self, &bind);
	char line[512], sizes[32] = "-a";

	if (!nt_run_number_or(self->run, "all_sizes", 0, 1, 0))
		snprintf(sizes, sizeof(sizes), "-s %llu",
			 (unsigned long long)nt_run_number(self->run, "size", 1, 8 * NT_MIB));
	if (err)
		return err;
	if (json_unpack(self->facts, "{s:[i], s:{s:s, s:s, s:i, s:i, s:i}}", "cpus", &cpu, "verbs",
			"device", &device, "address", &address, "port", &device_port, "gid_index",
			&gid_index, "traffic_class", &traffic_class))
		return -EINVAL;
	snprintf(line, sizeof(line),
		 "setpriv --pdeathsig KILL taskset -c %d %s -F -d %s -i %d -x %d --tclass=%d -p %d "
		 "%s=%s %s -n %llu %s %s %s",
		 cpu, self->name, device, device_port, gid_index, traffic_class, port, bind,
		 address, sizes,
		 (unsigned long long)nt_run_number(self->run, "iterations", 5, 100000000),
		 strstr(self->name, "_bw") ? "-t 128 --noPeak" : "",
		 /* As for our own memory. */
		 strstr(self->text, STRICT_ORDER) ? STRICT_ORDER : "", server);
	return spawn(self, line);
}

static int free_port(struct nt_fabric *fabric, const char *address)
{
	char text[NT_ADDRESS_BYTES];

	snprintf(text, sizeof(text), "%s:0", address);

	int listener = nt_stream_listen(fabric, text);
	int err = listener < 0 ? listener : nt_stream_address(fabric, listener, text);

	nt_stream_close(fabric, listener);
	return err ? err : (int)strtol(strrchr(text, ':') + 1, NULL, 10);
}

static int serve(struct tool *self, const char *address)
{
	int port = free_port(self->run->fabric, address);
	int err = port < 0 ? port : start(self, port, "");

	if (err)
		return err;
	if (!await(self, listens_or_is_over, port) || has_ended(self))
		return nt_fail(self->run->error, -ENODEV, "the server of %s did not start: %.200s",
			       self->name, read_output(self));
	nt_offer(self->run->fabric, "perftest", json_pack("[si]", address, port));
	return 0;
}

/* It sleeps, because perftest needs this very core. */
static int watch(void *arg)
{
	struct tool *self = arg;

	usleep(POLL_US);
	self->ended_ns = nt_now_ns(self->run->fabric);
	if (has_ended(self) && self->status == 0)
		return NT_DONE;
	if (self->pid && self->ended_ns < self->deadline_ns)
		return NT_BUSY;
	return nt_fail(self->run->error, -EIO,
		       "%s %s; it needs the host's TCP port %d, which a firewall may bar",
		       self->name, self->pid ? "did not finish" : "failed", self->port);
}

static int report(struct nt_run *run, void *arg)
{
	const struct tool *self = arg;

	nt_run_metric(run, "elapsed_us", (double)(self->ended_ns - self->began_ns) / NT_US);
	nt_run_note(run, "output", read_output(arg));
	return 0;
}

static int request(struct tool *self)
{
	struct nt_run *run = self->run;
	const char *server;
	int port;

	if (json_unpack(nt_offered(run->fabric, "perftest"), "[si]", &server, &port) ||
	    server[strspn(server, "0123456789.")])
		return nt_fail(run->error, -EINVAL, "perftest's server must prepare first");

	int err = start(self, port, server);

	self->port = port;
	self->began_ns = nt_now_ns(run->fabric);
	self->deadline_ns =
		self->began_ns +
		nt_run_number_or(run, "request_timeout_s", 1, 3600, RUN_TIMEOUT_S) * NT_S;
	if (!err)
		err = nt_run_worker(run, watch, self, true);
	return err ? err : nt_run_on_finish(run, report, self);
}

int probe_perftest(struct nt_run *run)
{
	struct tool *self = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*self));

	if (!self)
		return -ENOMEM;
	self->run = run;
	self->name = nt_opcode_parse(nt_run_text(run, "op")) == NT_OP_READ ? "ib_read_lat"
									   : "ib_write_bw";
	self->facts = nt_fabric_describe(run->fabric);
	self->output = memfd_create("perftest", MFD_CLOEXEC);

	const char *address = json_string_value(
		json_object_get(json_object_get(self->facts, "verbs"), "address"));
	int err = nt_run_defer(run, release, self);

	if (err)
		return err;
	if (!address || strchr(address, ':'))
		return nt_fail(run->error, -ENODEV, "the cross-check needs RDMA over IPv4");
	return (int)run->role == probe_role(run, "requester") ? request(self)
							      : serve(self, address);
}

/* nictune-agent: starts and stops the apps' processes on one node of a pool, as it is told. */
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../node/link.h"
#include "../node/run.h"
#include "door.h"

#define REST_US 5000
#define GRACE_RESTS 200		     /* for an app to remove its unfinished files */
#define FIRST_LEASE_NS (1800 * NT_S) /* other nodes may still be building */
#define DOOR_FD 3
#define MAX_NAME_BYTES 40
#define FAILURE_BYTES 512

struct agent {
	struct nt_run *run;
	struct pool_door *door;
	json_t *apps; /* by name: {pid, address}, or {failure} once it has ended */
	uint64_t deadline_ns, lease_ns;
	bool must_quit;
};

static const char *path_in(const struct agent *agent, char path[PATH_MAX], const char *app,
			   const char *file)
{
	snprintf(path, PATH_MAX, "%s/%s/%s", agent->run->fabric->run_dir, app, file);
	return path;
}

static pid_t pid_of(json_t *app)
{
	return (pid_t)json_integer_value(json_object_get(app, "pid"));
}

/* The last line that it wrote. */
static json_t *describe_end(const struct agent *agent, const char *name, int status)
{
	char path[PATH_MAX], said[FAILURE_BYTES] = "";
	FILE *log = WIFEXITED(status) ? fopen(path_in(agent, path, name, "log"), "re") : NULL;

	while (log && fgets(said, sizeof(said), log))
		said[strcspn(said, "\n")] = '\0';
	if (log)
		fclose(log);
	if (WIFSIGNALED(status))
		snprintf(said, sizeof(said), "killed by SIG%s", sigabbrev_np(WTERMSIG(status)));

	json_t *end = json_pack("{s:s}", "failure", said);

	return end ? end : json_pack("{s:s}", "failure", "it failed, and its message is not text");
}

static void reap(struct agent *agent)
{
	const char *name;
	json_t *app;
	int status;

	json_object_foreach (agent->apps, name, app)
		if (pid_of(app) && waitpid(pid_of(app), &status, WNOHANG) > 0)
			json_object_set_new(agent->apps, name, describe_end(agent, name, status));
}

static void stop(struct agent *agent, const char *name)
{
	pid_t pid = pid_of(json_object_get(agent->apps, name));

	for (int rests = 0; pid && waitpid(pid, NULL, WNOHANG) == 0; rests++) {
		kill(pid, rests < GRACE_RESTS ? SIGTERM : SIGKILL);
		usleep(REST_US);
	}
	json_object_del(agent->apps, name);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	remove(path);
	return 0;
}

static void forget(const struct agent *agent, const char *name)
{
	const char *const folders[] = {agent->run->fabric->run_dir,
				       nt_link_text(nt_run_json(agent->run, "node"), "work_dir")};
	char path[PATH_MAX];

	for (size_t i = 0; i < NT_COUNT(folders) && folders[i][0]; i++) {
		snprintf(path, sizeof(path), "%s/%s", folders[i], name);
		nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	}
}

/* A card's apps go with its agent. */
static pid_t spawn(char *const *argv, int listener, int log)
{
	pid_t agent = getpid(), child = fork();
	sigset_t none;

	if (child != 0)
		return child;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == agent &&
	    dup2(log, STDERR_FILENO) >= 0 && dup2(listener, DOOR_FD) >= 0 &&
	    fcntl(DOOR_FD, F_SETFD, 0) == 0)
		execv(argv[0], argv);
	dprintf(STDERR_FILENO, "cannot run %s: %m\n", argv[0]);
	_exit(EXIT_FAILURE);
}

static bool write_job(const struct agent *agent, json_t *order, const char *path)
{
	json_t *task = json_object_get(order, "task");

	json_object_set(task, "name", nt_run_json(agent->run, "name"));
	json_object_set_new(task, "door", json_integer(DOOR_FD));

	json_t *jobs =
		json_pack("{s:O, s:{s:{s:O, s:O}}}", "secret", nt_run_json(agent->run, "secret"),
			  "jobs", "app", "seed", json_object_get(order, "seed"), "task", task);
	bool is_written = jobs && json_dump_file(jobs, path, 0) == 0;

	json_decref(jobs);
	return is_written;
}

static pid_t launch(const struct agent *agent, json_t *order, const char *name, int listener)
{
	char folder[PATH_MAX], jobs[PATH_MAX], program[PATH_MAX], path[PATH_MAX];
	json_t *node = json_copy(nt_run_json(agent->run, "node"));
	pid_t pid = -1;

	if (json_is_true(json_object_get(order, "is_own")))
		snprintf(program, sizeof(program), "%s/%s/nictune-app",
			 nt_link_text(node, "work_dir"), name);
	else
		snprintf(program, sizeof(program), "%.*snictune-pipelines",
			 (int)(program_invocation_short_name - program_invocation_name),
			 program_invocation_name);
	mkdir(path_in(agent, folder, name, ""), S_IRWXU);
	json_object_set_new(node, "run_dir", json_string(folder));

	char *conf = json_dumps(node, JSON_COMPACT);
	int log = open(path_in(agent, path, name, "log"), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
		       S_IRUSR | S_IWUSR);

	if (conf && log >= 0 && write_job(agent, order, path_in(agent, jobs, name, "jobs.json")))
		pid = spawn((char *[]){program, conf, jobs, "app", NULL}, listener, log);
	if (log >= 0)
		close(log);
	free(conf);
	json_decref(node);
	return pid;
}

static int listen_anywhere(struct nt_fabric *fabric, char address[NT_ADDRESS_BYTES])
{
	snprintf(address, NT_ADDRESS_BYTES, "%s:0", fabric->address);

	int listener = nt_stream_listen(fabric, address);

	if (listener >= 0)
		nt_stream_address(fabric, listener, address);
	return listener;
}

/* The agent opens the app's door, so that its address is known before the app is ready. */
static json_t *start(struct agent *agent, json_t *order, const char *name)
{
	char address[NT_ADDRESS_BYTES];
	int listener = listen_anywhere(agent->run->fabric, address);
	pid_t pid = listener < 0 ? -1 : launch(agent, order, name, listener);
	json_t *app = pid < 0 ? json_pack("{s:s}", "failure", strerror(errno))
			      : json_pack("{s:i, s:s}", "pid", (int)pid, "address", address);

	nt_stream_close(agent->run->fabric, listener);
	return app;
}

static json_t *obey(struct agent *agent, json_t *order)
{
	const char *type = nt_link_text(order, "type"), *name = nt_link_text(order, "app");
	bool starts = strcmp(type, "start") == 0, forgets = strcmp(type, "forget") == 0;
	bool stops = starts || forgets || strcmp(type, "stop") == 0;

	if (stops && (!name[0] || strlen(name) > MAX_NAME_BYTES ||
		      name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-")]))
		return json_pack("{s:s}", "error", "that is no app's name");
	if (stops)
		stop(agent, name);
	if (forgets)
		forget(agent, name);
	if (starts)
		json_object_set_new(agent->apps, name, start(agent, order, name));
	agent->must_quit |= strcmp(type, "quit") == 0;
	reap(agent);
	return json_pack("{s:i, s:O}", "pid", (int)getpid(), "apps", agent->apps);
}

static void stop_all(struct agent *agent)
{
	const char *name;
	json_t *app;
	void *next;

	json_object_foreach_safe(agent->apps, next, name, app) stop(agent, name);
}

static int step(void *arg)
{
	struct agent *agent = arg;
	uint64_t now_ns = nt_now_ns(agent->run->fabric);
	json_t *order = pool_door_order(agent->door, now_ns);

	if (order)
		pool_door_answer(agent->door, obey(agent, order));
	json_decref(order);
	if (pool_door_has_controller(agent->door))
		agent->deadline_ns = now_ns + agent->lease_ns;
	/* Removing its folder is how Ansible ends one that no controller can reach. */
	if (agent->must_quit || now_ns > agent->deadline_ns ||
	    access(agent->run->fabric->run_dir, F_OK)) {
		stop_all(agent);
		return NT_DONE;
	}
	usleep(REST_US);
	return NT_BUSY;
}

static void release(void *arg)
{
	struct agent *agent = arg;

	stop_all(agent);
	json_decref(agent->apps);
}

static int publish(struct nt_run *run, const char *address)
{
	char path[PATH_MAX];
	struct nt_file *file = NULL;

	snprintf(path, sizeof(path), "%s/agent.address", run->fabric->run_dir);

	int err = nt_file_create(run->fabric, path, &file);

	if (!err)
		err = nt_file_write(run->fabric, file, address, strlen(address));
	if (!err)
		err = nt_file_commit(run->fabric, file);
	nt_file_close(run->fabric, file);
	return err;
}

static int prepare(struct nt_run *run)
{
	struct agent *agent = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*agent));
	char address[NT_ADDRESS_BYTES];

	if (!agent)
		return -ENOMEM;
	*agent = (struct agent){run, .apps = json_object(),
				.deadline_ns = nt_now_ns(run->fabric) + FIRST_LEASE_NS,
				.lease_ns = nt_run_number(run, "lease_s", 1, 86400) * NT_S};

	int err = nt_run_defer(run, release, agent);

	if (!err)
		err = listen_anywhere(run->fabric, address);
	if (err >= 0)
		err = pool_door_open(run, err, &agent->door);
	if (!err)
		err = publish(run, address);
	return err ? err : nt_run_worker(run, step, agent, true);
}

int main(int argc, char **argv)
{
	return nt_node_main(argc, argv, prepare);
}

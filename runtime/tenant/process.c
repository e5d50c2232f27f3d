/* The dispatcher's side of a tenant's process. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process.h"

#define ANSWER_TIMEOUT_S 20
#define MAX_ANSWER_BYTES (16 * NT_KIB)

static int spawn(pid_t *pid, const char *name, const int sources[ARENAS_FD + 1])
{
	char *arguments[] = {"nictune-tenants", NT_TENANT_ARGUMENT, (char *)name, NULL};
	/* The rest of the environment may hold secrets. */
	char *libraries = getenv("LD_LIBRARY_PATH");
	char *environment[] = {libraries ? libraries - strlen("LD_LIBRARY_PATH=") : NULL, NULL};
	posix_spawn_file_actions_t actions;
	int err = posix_spawn_file_actions_init(&actions);

	if (err)
		return -err;
	for (int fd = 0; !err && fd <= ARENAS_FD; fd++)
		err = sources[fd] < 0 ? posix_spawn_file_actions_addopen(&actions, fd, "/dev/null",
									 O_RDWR, 0)
				      : posix_spawn_file_actions_adddup2(&actions, sources[fd], fd);
	if (!err)
		err = posix_spawn_file_actions_addclosefrom_np(&actions, ARENAS_FD + 1);
	if (!err)
		err = posix_spawn(pid, "/proc/self/exe", &actions, NULL, arguments, environment);
	posix_spawn_file_actions_destroy(&actions);
	return -err;
}

int nt_process_spawn(struct process *process, const char *name, int arenas, int library)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -EMFILE;

	int err = spawn(&process->pid, name, (int[]){library, -1, -1, ends[1], arenas});

	close(ends[1]);
	if (err)
		close(ends[0]);
	process->pid = err ? 0 : process->pid;
	process->control = ends[0];
	return err;
}

static int reap(struct process *process)
{
	int status = 0;

	kill(process->pid, SIGKILL);
	while (waitpid(process->pid, &status, 0) < 0 && errno == EINTR)
		continue;
	close(process->control);
	process->pid = 0;
	return status;
}

void nt_process_kill(struct process *process)
{
	if (process->pid)
		reap(process);
}

static json_t *await_answer(struct process *process)
{
	char text[MAX_ANSWER_BYTES];
	int ready = poll(&(struct pollfd){process->control, POLLIN, 0}, 1, ANSWER_TIMEOUT_S * 1000);
	ssize_t len = ready > 0 ? recv(process->control, text, sizeof(text), MSG_DONTWAIT) : 0;
	json_t *answer = len > 0 ? json_loadb(text, (size_t)len, 0, NULL) : NULL;

	if (json_is_object(answer))
		return answer;
	json_decref(answer);

	int status = reap(process);

	if (ready <= 0 || len > 0)
		snprintf(text, sizeof(text),
			 "its process gave no answer within %d s, or a wrong one",
			 ANSWER_TIMEOUT_S);
	else if (WIFSIGNALED(status))
		snprintf(text, sizeof(text), "its process was ended by signal %d",
			 WTERMSIG(status));
	else
		snprintf(text, sizeof(text), "its process exited with %d", WEXITSTATUS(status));
	return json_pack("{s:s}", "failure", text);
}

json_t *nt_process_brief(struct process *process, const struct brief *brief, json_t *options)
{
	char *text = options ? json_dumps(options, JSON_COMPACT) : strdup("{}");
	bool fits = text && strlen(text) <= MAX_OPTIONS_BYTES;

	if (fits) {
		send(process->control, brief, sizeof(*brief), MSG_NOSIGNAL);
		send(process->control, text, strlen(text), MSG_NOSIGNAL);
	}
	free(text);
	return fits ? await_answer(process)
		    : json_pack("{s:s}", "failure", "its options are too long");
}

json_t *nt_process_finish(struct process *process)
{
	shutdown(process->control, SHUT_WR);
	return await_answer(process);
}

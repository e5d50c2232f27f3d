/*
 * nictune-guard RUN_DIR LEASE_S PROGRAM [ARG...]
 *
 * Runs a node's program and sees that it ends: when the harness stops touching RUN_DIR/lease
 * or removes it, when the program is suspended, and when the guard itself is killed. The last line
 * on standard error says why. A harness that fell silent cannot clean up, so RUN_DIR goes too.
 * A program that exits with EX_TEMPFAIL needs another process id, and is started again.
 */
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <time.h>
#include <unistd.h>

#define TICKS_PER_S 4
#define GRACE_TICKS (5 * TICKS_PER_S)
#define MAX_STARTS 8

enum {
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_NO_LEASE = 4,
};

struct lease {
	const char *run_dir;
	long limit_ticks, stale_ticks;
	struct timespec touched;
};

/* Counts ticks since the time last changed, so that the two machines' clocks need not agree. */
static bool lease_holds(struct lease *lease)
{
	char path[PATH_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "%s/lease", lease->run_dir);
	if (stat(path, &status))
		return false;
	if (status.st_mtim.tv_sec != lease->touched.tv_sec ||
	    status.st_mtim.tv_nsec != lease->touched.tv_nsec) {
		lease->touched = status.st_mtim;
		lease->stale_ticks = 0;
	}
	return lease->stale_ticks++ < lease->limit_ticks;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	remove(path);
	return 0;
}

static pid_t spawn(char **argv, const sigset_t *mask)
{
	pid_t guard = getpid(), child = fork();

	if (child != 0)
		return child;
	sigprocmask(SIG_SETMASK, mask, NULL);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == guard)
		execv(argv[0], argv);
	fprintf(stderr, "cannot run %s: %m\n", argv[0]);
	_exit(EXIT_FAILED);
}

static int explain(pid_t child, int status)
{
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	if (WIFSTOPPED(status)) {
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);
		fprintf(stderr, "suspended by SIG%s\n", sigabbrev_np(WSTOPSIG(status)));
	} else {
		fprintf(stderr, "killed by SIG%s\n", sigabbrev_np(WTERMSIG(status)));
	}
	return EXIT_FAILED;
}

static int supervise(pid_t child, struct lease *lease, const sigset_t *signals)
{
	const struct timespec tick = {.tv_nsec = 1000000000 / TICKS_PER_S};
	int status = 0, grace_ticks = -1;
	bool lapsed = false;

	while (waitpid(child, &status, WNOHANG | WUNTRACED) != child) {
		int caught = sigtimedwait(signals, NULL, &tick);

		if (grace_ticks < 0) {
			lapsed = !lease_holds(lease);
			if (lapsed || (caught > 0 && caught != SIGCHLD)) {
				kill(child, SIGTERM);
				grace_ticks = GRACE_TICKS;
			}
		} else if (grace_ticks == 0 || --grace_ticks == 0) {
			kill(child, SIGKILL);
		}
	}
	status = explain(child, status);
	if (lease->stale_ticks > lease->limit_ticks)
		nftw(lease->run_dir, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	if (status == EX_TEMPFAIL && grace_ticks >= 0)
		status = EXIT_FAILED;
	if (!lapsed || status == 0)
		return status;
	fprintf(stderr, "the harness's lease ended\n");
	return EXIT_NO_LEASE;
}

int main(int argc, char **argv)
{
	struct lease lease = {
		argv[1], argc > 3 ? strtol(argv[2], NULL, 10) * TICKS_PER_S : 0, 0, {0}};
	sigset_t signals, saved;

	if (lease.limit_ticks <= 0) {
		fprintf(stderr, "usage: nictune-guard RUN_DIR LEASE_S PROGRAM [ARG...]\n");
		return EXIT_USAGE;
	}
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, &saved);

	for (int start = 0; start < MAX_STARTS; start++) {
		pid_t child = spawn(argv + 3, &saved);

		if (child < 0) {
			fprintf(stderr, "cannot start %s: %m\n", argv[3]);
			return EXIT_FAILED;
		}

		int status = supervise(child, &lease, &signals);

		if (status != EX_TEMPFAIL)
			return status;
	}
	return EXIT_FAILED;
}

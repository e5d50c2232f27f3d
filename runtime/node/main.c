/* A node's process, or a whole simulation's: PROGRAM NODE_JSON JOBS_FILE JOB_NAME. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sysexits.h>
#include <unistd.h>

#include "node.h"

enum exit_status {
	EXIT_DONE,
	EXIT_FAILED,
	EXIT_BAD_INPUT,
	EXIT_LOST_PEER,		       /* so the cause is on another node */
	EXIT_START_AGAIN = EX_TEMPFAIL /* which the guard does */
};

#define IDLE_WAIT_NS (100 * NT_MS)

/* An exit unmaps memif ports under the peers' workers, so the peers get time to stop those. */
#define LINGER_US 300000

static volatile sig_atomic_t caught_signal;

static void catch_signal(int number)
{
	caught_signal = number;
}

static void set_up_process(void)
{
	const struct sigaction action = {.sa_handler = catch_signal};
	struct rlimit files;

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	/* The usual soft limit of 1024 is below the connections that an app accepts. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

static int serve(struct nt_node *node)
{
	int progress = nt_node_open(node);

	while (progress >= 0 && (progress = nt_node_step(node)) != NT_DONE) {
		uint32_t tags[8];

		if (progress == NT_IDLE)
			nt_poller_wait(node->control.fabric, node->control.poller, tags,
				       NT_COUNT(tags), IDLE_WAIT_NS);
	}
	return NT_MIN(progress, 0);
}

static enum exit_status run_node(json_t *conf, const struct nt_job *job, struct nt_error *error)
{
	struct nt_node node;

	if (nt_node_read(&node, conf, job, error))
		return EXIT_BAD_INPUT;

	int err = nt_fabric_open(conf, error, &node.control.fabric);

	if (err)
		return err == -EAGAIN ? EXIT_START_AGAIN : EXIT_FAILED;
	err = serve(&node);
	nt_node_stop(&node, err, error);
	if (node.control.fabric->wedged) {
		fprintf(stderr, "%s\n", error->text);
		_exit(EXIT_FAILED);
	}
	if (err)
		usleep(LINGER_US);
	nt_node_close(&node);
	return !err ? EXIT_DONE : err == -ECONNRESET ? EXIT_LOST_PEER : EXIT_FAILED;
}

static enum exit_status run_job(char **argv, nt_prepare_fn prepare, struct nt_error *error)
{
	struct nt_job job = {.prepare = prepare, .caught_signal = &caught_signal};
	enum exit_status status = EXIT_BAD_INPUT;
	json_error_t why;
	json_t *jobs = json_load_file(argv[2], 0, NULL), *conf = json_loads(argv[1], 0, &why);

	if (!conf)
		nt_error_set(error, "bad node: %s", why.text);
	else if (json_unpack(jobs, "{s:s, s:{s:o}}", "secret", &job.secret, "jobs", argv[3],
			     &job.job))
		nt_error_set(error, "%s is not a file of jobs with %s", argv[2], argv[3]);
	else if (json_object_get(conf, "card"))
		status = nt_simulate(conf, &job, error) ? EXIT_FAILED : EXIT_DONE;
	else if (json_object_get(job.job, "task"))
		status = nt_run_alone(conf, &job, error) ? EXIT_FAILED : EXIT_DONE;
	else
		status = run_node(conf, &job, error);
	json_decref(conf);
	json_decref(jobs);
	return status;
}

static int print_defaults(void)
{
	struct nt_tuning tuning;

	nt_tuning_defaults(&tuning);

	json_t *settings = nt_tuning_describe(&tuning);
	int err = json_dumpf(settings, stdout, JSON_INDENT(1) | JSON_REAL_PRECISION(10));

	json_decref(settings);
	return err ? EXIT_FAILED : EXIT_DONE;
}

int nt_node_main(int argc, char **argv, nt_prepare_fn prepare)
{
	struct nt_error error = {0};

	if (argc == 2 && strcmp(argv[1], "--defaults") == 0)
		return print_defaults();
	if (argc != 4) {
		fprintf(stderr, "usage: %s NODE_JSON JOBS_FILE JOB_NAME | --defaults\n", argv[0]);
		return EXIT_BAD_INPUT;
	}
	set_up_process();

	enum exit_status status = run_job(argv, prepare, &error);

	if (status != EXIT_DONE)
		fprintf(stderr, "%s\n", error.text);
	return status;
}

/* A node's process: PROGRAM NODE_JSON JOBS_FILE JOB_NAME. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "control.h"

enum exit_status {
	EXIT_DONE,
	EXIT_FAILED,
	EXIT_BAD_INPUT,
	EXIT_LOST_PEER /* so the cause is on another node */
};

#define IDLE_WAIT_NS (100 * NT_MS)

/* An exit unmaps memif ports under the peers' workers, so the peers get time to stop those. */
#define LINGER_US 300000

static volatile sig_atomic_t caught_signal;

struct node {
	struct nt_control_conf control;
	struct nt_tuning tuning;
	struct nt_error error;
	json_t *conf, *jobs, *job;
	struct nt_sweep *sweep;
	struct nt_coordinator *coordinator;
	struct nt_agent *agent;
};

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

static int read_input(struct node *node, char **argv)
{
	const char *tuning_path = NULL;
	json_error_t why;

	node->conf = json_loads(argv[1], 0, &why);
	if (!node->conf ||
	    json_unpack_ex(node->conf, &why, 0, "{s:s, s:s, s:i, s:o}", "control",
			   &node->control.address, "name", &node->control.name, "index",
			   &node->control.index, "members", &node->control.members))
		return nt_fail(&node->error, -EINVAL, "bad node: %s", why.text);
	node->jobs = json_load_file(argv[2], 0, &why);
	if (!node->jobs || json_unpack_ex(node->jobs, &why, 0, "{s:s, s:{s:o}}", "secret",
					  &node->control.secret, "jobs", argv[3], &node->job))
		return nt_fail(&node->error, -EINVAL, "%s is not a file of jobs with %s", argv[2],
			       argv[3]);
	nt_tuning_defaults(&node->tuning);
	tuning_path = json_string_value(json_object_get(node->conf, "tuning"));
	return tuning_path ? nt_tuning_load(&node->tuning, tuning_path, &node->error) : 0;
}

static int lead(struct node *node)
{
	struct nt_fabric *fabric = node->control.fabric;
	int err = nt_sweep_open(node->job, nt_link_text(node->conf, "journal"), &fabric->error,
				&node->sweep);

	if (!err)
		err = nt_fabric_start(fabric);
	return err ? err : nt_coordinator_open(&node->control, node->sweep, &node->coordinator);
}

static int serve(struct node *node)
{
	struct nt_fabric *fabric = node->control.fabric;

	while (!caught_signal) {
		int led = node->coordinator ? nt_coordinator_step(node->coordinator) : NT_IDLE;
		int followed = led < 0 ? led : nt_agent_step(node->agent);
		uint32_t tags[8];

		if (followed < 0 || followed == NT_DONE)
			return NT_MIN(followed, 0);
		if (led != NT_BUSY && followed == NT_IDLE)
			nt_poller_wait(fabric, node->control.poller, tags, NT_COUNT(tags),
				       IDLE_WAIT_NS);
	}
	return nt_fail(&fabric->error, -EINTR, "stopped by SIG%s", sigabbrev_np(caught_signal));
}

static int run_node(struct node *node, nt_prepare_fn prepare)
{
	struct nt_fabric *fabric = node->control.fabric;
	int err = node->control.poller = nt_poller_open(fabric);

	if (err >= 0)
		err = nt_control_leads(&node->control) ? lead(node) : 0;
	if (!err)
		err = nt_agent_open(&node->control, &node->tuning, prepare, &node->agent);
	if (!err)
		err = serve(node);
	if (node->agent)
		nt_agent_close(node->agent);
	if (fabric->wedged) {
		fprintf(stderr, "%s\n", fabric->error.text);
		_exit(EXIT_FAILED);
	}
	if (err)
		nt_error_set(&node->error, "%s",
			     fabric->error.set ? fabric->error.text : strerror(-err));
	if (node->coordinator)
		nt_coordinator_close(node->coordinator);
	nt_sweep_close(node->sweep);
	if (err)
		usleep(LINGER_US);
	nt_stream_close(fabric, node->control.poller);
	nt_fabric_close(fabric);
	return err;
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
	struct node node = {0};
	enum exit_status status = EXIT_BAD_INPUT;

	if (argc == 2 && strcmp(argv[1], "--defaults") == 0)
		return print_defaults();
	if (argc != 4) {
		fprintf(stderr, "usage: %s NODE_JSON JOBS_FILE JOB_NAME | --defaults\n", argv[0]);
		return EXIT_BAD_INPUT;
	}
	set_up_process();
	if (read_input(&node, argv) == 0) {
		int err = nt_fabric_open(node.conf, &node.error, &node.control.fabric);

		if (!err)
			err = run_node(&node, prepare);
		status = !err ? EXIT_DONE : err == -ECONNRESET ? EXIT_LOST_PEER : EXIT_FAILED;
	}
	if (status != EXIT_DONE)
		fprintf(stderr, "%s\n", node.error.text);
	json_decref(node.conf);
	json_decref(node.jobs);
	return status;
}

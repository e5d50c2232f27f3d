#include "line.h"

#define MIN_FRAME_BYTES 64
#define DEFAULT_FRAME_BYTES 1024

bool capture_makes_load(struct nt_run *run)
{
	return run->role == NT_CLIENT && !nt_run_text(run, "pcap_in");
}

uint32_t capture_frame_bytes(struct nt_run *run)
{
	return (uint32_t)nt_run_number_or(run, "size", MIN_FRAME_BYTES, NT_MAX_FRAME_BYTES,
					  DEFAULT_FRAME_BYTES);
}

int capture_read_sent(struct nt_run *run, const char *name, void *data, size_t len)
{
	struct nt_file *file;
	uint8_t more;
	int err = nt_run_open(run, name, &file);

	if (err)
		return err;
	if (nt_file_read(run->fabric, file, data, len) != (ssize_t)len ||
	    nt_file_read(run->fabric, file, &more, 1))
		err = nt_fail(run->error, -EINVAL, "the file `%s` does not have %zu bytes", name,
			      len);
	nt_file_close(run->fabric, file);
	return err;
}

static int prepare_actors(struct nt_run *run, const struct capture_app *app, unsigned queues)
{
	struct nt_actor_def *defs = nt_run_alloc(run, NT_MEMORY_PLAIN, queues * sizeof(*defs));

	if (!defs)
		return -ENOMEM;
	for (unsigned queue = 0; queue < queues; queue++) {
		defs[queue] = app->actor;
		defs[queue].side = NT_SOC;
		defs[queue].arg = app->arg;
		defs[queue].peer = NT_CLIENT;
		defs[queue].queue = queue;
		defs[queue].queues = queues;
		defs[queue].vital = true;
	}
	return nt_actors_prepare(run, defs, queues);
}

int capture_prepare(struct nt_run *run, const struct capture_app *app)
{
	/* One queue keeps a capture's order. */
	unsigned most = nt_run_text(run, "pcap_in") ? 1 : NT_MAX_CORES;
	unsigned queues = (unsigned)nt_run_number_or(run, "queues", 1, most, 1);

	if (run->role != NT_CLIENT)
		return prepare_actors(run, app, queues);

	struct capture_app *kept = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*kept));

	if (!kept)
		return -ENOMEM;
	*kept = *app;
	return capture_makes_load(run) ? load_prepare(run, kept, queues)
				       : replay_prepare(run, kept);
}

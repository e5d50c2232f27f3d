#include "crew.h"

/* Far shorter than a scheduler's, so that a simulated run of milliseconds has many. */
#define TURN_NS (50 * NT_US)
#define MEMBER_INSTRUCTIONS 60 /* for its stages to find that they have nothing to do */

struct shift {
	struct nt_fabric *fabric;
	struct crew_conf conf;
	void *members[MAX_WRITERS]; /* those that are not done */
	unsigned count;
	uint64_t cpu_ns, turn_began_ns;
};

static void give_others_their_turn(struct shift *shift)
{
	uint64_t now_ns = nt_now_ns(shift->fabric), percent = shift->conf.busy_percent;

	if (!shift->turn_began_ns)
		shift->turn_began_ns = now_ns;
	if (now_ns - shift->turn_began_ns >= TURN_NS) {
		/* A step that waited for a disk did not keep them from the core. */
		uint64_t used_ns = NT_MIN(now_ns - shift->turn_began_ns, NT_MS);

		nt_spin_ns(shift->fabric, used_ns * percent / (100 - percent));
		shift->turn_began_ns = nt_now_ns(shift->fabric);
	}
	nt_wake_at(shift->fabric, shift->turn_began_ns + TURN_NS);
}

static int step(void *arg)
{
	struct shift *shift = arg;
	bool busy = false;

	if (shift->conf.busy_percent)
		give_others_their_turn(shift);
	for (unsigned i = shift->count; i-- > 0;) {
		uint64_t began_ns = nt_now_ns(shift->fabric);

		nt_work(shift->fabric, NT_WORK_INSTRUCTIONS, MEMBER_INSTRUCTIONS);

		int progress = shift->conf.step(shift->members[i]);

		if (progress < 0)
			return progress;
		if (progress == NT_IDLE)
			continue;
		busy = true;
		shift->cpu_ns += nt_now_ns(shift->fabric) - began_ns;
		if (progress == NT_DONE)
			shift->members[i] = shift->members[--shift->count];
	}
	return shift->count ? busy : NT_DONE;
}

static int report(struct nt_run *run, void *shift)
{
	nt_run_metric(run, "cpu_us", (double)((struct shift *)shift)->cpu_ns / NT_US);
	return 0;
}

int crew_start(struct nt_run *run, const struct crew_conf *conf)
{
	unsigned cores = NT_MIN(conf->count, run->fabric->cores);
	int err = 0;

	for (unsigned core = 0; !err && core < cores; core++) {
		struct shift *shift = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*shift));

		if (!shift)
			return -ENOMEM;
		shift->fabric = run->fabric;
		shift->conf = *conf;
		for (unsigned i = core; i < conf->count; i += cores)
			shift->members[shift->count++] =
				(uint8_t *)conf->members + i * conf->member_bytes;
		err = nt_run_worker(run, step, shift, conf->finite);
		if (!err)
			err = nt_run_on_finish(run, report, shift);
	}
	return err;
}

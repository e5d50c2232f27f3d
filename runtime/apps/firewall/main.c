#include "firewall.h"

static int report(struct nt_run *run, void *arg)
{
	const struct firewall *firewall = arg;

	nt_run_metric(run, "rules", firewall->rules.count);
	nt_run_metric(run, "trie_bytes",
		      (double)(firewall->classifiers[0].bytes + firewall->classifiers[1].bytes));
	return 0;
}

static int open_classifiers(struct nt_run *run, struct firewall *firewall)
{
	int err = classifier_open(run, &firewall->rules, 4, &firewall->classifiers[0]);

	if (!err)
		err = classifier_open(run, &firewall->rules, 6, &firewall->classifiers[1]);
	return err ? err : nt_run_on_finish(run, report, firewall);
}

static int prepare(struct nt_run *run)
{
	struct firewall *firewall = nt_run_alloc(run, NT_MEMORY_PLAIN, sizeof(*firewall));
	int err = firewall ? rules_open(run, &firewall->rules) : -ENOMEM;
	const struct capture_app app = {
		.actor = firewall_actor,
		.arg = firewall,
		.verdicts =
			{
				[FIREWALL_ALLOWED] = "allowed",
				[FIREWALL_DENIED] = "denied",
				[FIREWALL_UNMATCHED] = "unmatched",
				[FIREWALL_NOT_IP] = "not_ip",
				[FIREWALL_MALFORMED] = "malformed",
				[FIREWALL_CUT] = "cut_short",
			},
		.keeps_frames = true,
		.make = traffic_make,
		.check = traffic_check,
	};

	if (!err && run->role == nt_run_front(run))
		err = open_classifiers(run, firewall);
	if (!err && capture_makes_load(run))
		err = traffic_open(run, firewall);
	return err ? err : capture_prepare(run, &app);
}

int main(int argc, char **argv)
{
	return nt_node_main(argc, argv, prepare);
}

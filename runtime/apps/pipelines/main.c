#include "pipelines.h"

static const struct {
	const char *name;
	nt_pipeline_fn define;
} apps[] = {
	{"intrusion-detection", define_detection}, {"ipcomp-gateway", define_ipcomp},
	{"ipsec-gateway", define_gateway},	   {"firewall", define_firewall},
	{"flow-monitor", define_monitor},	   {"load-balancer", define_balancer},
	{"usage-reporting", define_usage},	   {"ddos-defence", define_ddos},
	{"packet-inspection", define_inspection},
};

static int define(struct nt_run *run, struct nt_pipeline *out)
{
	const char *name = nt_run_text(run, "app");

	for (size_t i = 0; name && i < NT_COUNT(apps); i++)
		if (strcmp(name, apps[i].name) == 0)
			return apps[i].define(run, out);
	return nt_fail(run->error, -EINVAL, "the task names no app");
}

NT_PIPELINE(define)

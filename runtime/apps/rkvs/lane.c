/* The connections between clients and servers, on which both ends must agree. */
#include <stdio.h>

#include "rkvs.h"

unsigned rkvs_lane_depth(const struct rkvs_plan *plan, const struct rkvs_lane *lane)
{
	unsigned lanes = rkvs_lanes(plan, lane->client, lane->peer);

	return (plan->depth + lanes - 1) / lanes;
}

static bool only_sends(const struct rkvs_plan *plan, const struct rkvs_lane *lane)
{
	return lane->peer == NT_SOC && rkvs_share(plan, lane->client, RKVS_A4) == 0 &&
	       rkvs_share(plan, lane->client, RKVS_A5_READ) == 0;
}

int rkvs_lane_open(struct nt_run *run, const struct rkvs_plan *plan, const struct rkvs_lane *lane,
		   unsigned depth, struct nt_conn **out)
{
	bool accepts = run->role != NT_CLIENT;
	char name[48] = "";
	struct nt_conn_conf conf =
		nt_run_conn_conf(run, name, accepts ? NT_CLIENT : lane->peer, accepts);

	snprintf(name, sizeof(name), "%s.%u.%u.%u", nt_role_name(lane->peer), lane->client,
		 lane->thread, lane->number);
	conf.depth = depth;
	conf.receives = rkvs_sends_to(plan, lane->client, lane->peer) ? depth : 0;
	if (plan->datagrams && conf.receives && only_sends(plan, lane))
		conf.transport = NT_DATAGRAM;
	return nt_run_conn(run, &conf, out);
}

/* An echo actor, as a user would write it. */
#include <nictune/actor.h>
#include <nictune/udp.h>

#include "bench.h"

static int on_packet(struct nt_actor *self, const struct nt_packet *packet)
{
	int err = nt_actor_forward(self, packet);

	if (!err)
		nt_udp_reverse(packet->data);
	return err;
}

int bench_echo(struct nt_run *run)
{
	static const struct nt_actor_def echo = {"echo", NT_SOC, .on_packet = on_packet,
						 .peer = NT_CLIENT};

	return nt_actors_prepare(run, &echo, 1);
}

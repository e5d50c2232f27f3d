/* Opens a real port for a run, and learns its peer's addresses through offers. */
#include <stdio.h>

#include "nic.h"
#include "steer.h"

#define OFFER_NAME_BYTES 32
#define LINK_TIMEOUT_NS (5 * NT_S) /* it had longer at the start, and now the peers wait */

static const char *offer_name(enum nt_role from, enum nt_role to, char name[OFFER_NAME_BYTES])
{
	snprintf(name, OFFER_NAME_BYTES, "nic.%s.%s", nt_role_name(from), nt_role_name(to));
	return name;
}

static bool parse_offer(json_t *offer, struct nt_endpoint *out)
{
	return nt_parse_mac(json_string_value(json_object_get(offer, "mac")), out) &&
	       nt_parse_ipv4(json_string_value(json_object_get(offer, "address")), out);
}

/* Offers last for one run. Those under this role's name may also be another client's. */
static bool serves(const struct nt_fabric *fabric, const struct nt_nic *nic, enum nt_role peer)
{
	char name[OFFER_NAME_BYTES];
	json_t *offer = nt_offered(fabric, offer_name(fabric->role, peer, name));
	struct nt_endpoint offered;

	return nt_parse_ipv4(json_string_value(json_object_get(offer, "address")), &offered) &&
	       offered.ipv4 == nic->conf.local.ipv4;
}

static int check_use(struct nt_fabric *fabric, const struct nt_nic *nic, enum nt_role peer,
		     unsigned queues)
{
	const char *device = nic->conf.device;

	if (queues > 1 && nic->why_one_queue)
		return nt_fail(&fabric->error, -ENODEV,
			       "the port %s cannot keep %u queues apart: %s", device, queues,
			       nic->why_one_queue);
	if (queues > nic->queues)
		return nt_fail(&fabric->error, -ENODEV,
			       "the port %s cannot keep %u queues apart: it has %u", device, queues,
			       nic->queues);
	for (enum nt_role other = 0; other < NT_ROLES; other++)
		if (other != peer && nic->conf.leads_to[other] && serves(fabric, nic, other))
			return nt_fail(&fabric->error, -ENODEV,
				       "the port %s cannot serve the %s and the %s in one run",
				       device, nt_role_name(other), nt_role_name(peer));
	if (!nt_nic_await_link(nic, LINK_TIMEOUT_NS))
		return nt_fail(&fabric->error, -ENETDOWN, "the link of the port %s is down",
			       device);
	return 0;
}

int nt_nic_port_open(struct nt_fabric *fabric, struct nt_nic *nic, enum nt_role peer,
		     unsigned queue, unsigned queues, struct nt_port **out)
{
	char name[OFFER_NAME_BYTES];
	int err = check_use(fabric, nic, peer, queues);

	if (err)
		return err;
	nt_nic_port_reset(nic, queue, queues);
	nic->ports[queue].peer = peer;
	*out = &nic->ports[queue].base.port;
	(*out)->local.udp_port = nt_link_endpoint(fabric->role, queue).udp_port;
	nt_offer(fabric, offer_name(fabric->role, peer, name), nt_nic_describe(nic));
	return 0;
}

/* The node that prepares later, whose own endpoint is thus final before anything uses it. */
static bool chooses_udp_port(enum nt_role role, enum nt_role peer)
{
	return role == NT_CLIENT || peer == NT_HOST;
}

int nt_nic_port_connect(struct nt_fabric *fabric, struct nt_port *port)
{
	const struct nt_nic_port *self = (struct nt_nic_port *)port;
	struct nt_endpoint peer = nt_link_endpoint(self->peer, self->base.queue);
	char name[OFFER_NAME_BYTES];
	json_t *offer = nt_offered(fabric, offer_name(self->peer, fabric->role, name));

	if (!offer || port->peer.ipv4)
		return 0;
	if (!parse_offer(offer, &peer) || peer.ipv4 == port->local.ipv4)
		return nt_fail(&fabric->error, -EPROTO,
			       "the %s's packet port needs a unicast MAC and an address of its own",
			       nt_role_name(self->peer));
	port->peer = peer;
	if (self->stride == 1)
		return 0;

	int err = chooses_udp_port(fabric->role, self->peer)
			  ? nt_steer_choose_port(&port->local, &port->peer, self->base.queue)
			  : nt_steer_choose_port(&port->peer, &port->local, self->base.queue);

	return err ? nt_fail(&fabric->error, err, "no UDP port leads to queue %u", self->base.queue)
		   : 0;
}

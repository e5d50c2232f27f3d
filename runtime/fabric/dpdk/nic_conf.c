#include <arpa/inet.h>
#include <string.h>

#include <rte_ether.h>
#include <rte_pci.h>

#include "nic_conf.h"
#include "steer.h"

bool nt_parse_mac(const char *text, struct nt_endpoint *out)
{
	struct rte_ether_addr mac;

	if (!text || rte_ether_unformat_addr(text, &mac) || !rte_is_valid_assigned_ether_addr(&mac))
		return false;
	memcpy(out->mac, &mac, sizeof(out->mac));
	return true;
}

bool nt_parse_ipv4(const char *text, struct nt_endpoint *out)
{
	return text && inet_pton(AF_INET, text, &out->ipv4) == 1 && out->ipv4 &&
	       ntohl(out->ipv4) < INADDR_UNSPEC_GROUP;
}

static json_t *member(json_t *nic, const char *key)
{
	json_t *value = json_object_get(nic, key);

	return json_is_null(value) ? NULL : value;
}

/* The functions below return what is wrong, or NULL. */
static const char *parse_device(json_t *nic, struct nt_nic_conf *out)
{
	static const char *const keys[NT_NIC_KINDS] = {"pci", "function", "interface"};
	struct rte_pci_addr address;
	unsigned named = 0;

	for (int kind = 0; kind < NT_NIC_KINDS; kind++)
		if (member(nic, keys[kind])) {
			out->kind = kind;
			out->device = json_string_value(member(nic, keys[kind]));
			named++;
		}
	if (named != 1 || !out->device || !out->device[0] || strchr(out->device, ','))
		return "exactly one of pci, function and interface";
	/* Were another bus to take the name, DPDK would probe every PCI device. */
	if (out->kind == NT_NIC_PCI && rte_pci_addr_parse(out->device, &address))
		return "a PCI address in `pci`";
	out->args = member(nic, "args") ? json_string_value(member(nic, "args")) : "";
	return out->args ? NULL : "text in `args`";
}

static const char *parse_peers(json_t *peers, struct nt_nic_conf *out)
{
	json_t *name;
	size_t i;

	json_array_foreach (peers, i, name) {
		int peer = nt_role_parse(json_string_value(name));

		if (peer < 0)
			return "roles in `peers`";
		out->leads_to[peer] = true;
	}
	return json_is_array(peers) ? NULL : "a list of `peers`";
}

static const char *parse_nic(json_t *nic, struct nt_nic_conf *out)
{
	json_int_t queues = member(nic, "queues") ? json_integer_value(member(nic, "queues")) : 1;

	*out = (struct nt_nic_conf){.queues = (unsigned)queues,
				    .rss = !json_is_false(member(nic, "rss")),
				    .sets_mac = member(nic, "mac")};
	if (queues < 1 || queues > NT_STEER_MAX_QUEUES)
		return "1 to " RTE_STR(NT_STEER_MAX_QUEUES) " `queues`";
	if (!nt_parse_ipv4(json_string_value(member(nic, "address")), &out->local))
		return "a unicast IPv4 `address`";
	if (out->sets_mac && !nt_parse_mac(json_string_value(member(nic, "mac")), &out->local))
		return "a unicast `mac`";

	const char *lack = parse_device(nic, out);

	return lack ? lack : parse_peers(member(nic, "peers"), out);
}

static const char *compare(const struct nt_nic_conf *one, const struct nt_nic_conf *other)
{
	for (int peer = 0; peer < NT_ROLES; peer++)
		if (one->leads_to[peer] && other->leads_to[peer])
			return "peers of its own";
	return strcmp(one->device, other->device) == 0 ? "a device of its own" : NULL;
}

int nt_nic_confs_parse(json_t *nics, struct nt_error *error, struct nt_nic_conf out[NT_MAX_NICS])
{
	size_t count = json_array_size(nics);

	if (count > NT_MAX_NICS || (nics && !json_is_null(nics) && !json_is_array(nics)))
		return nt_fail(error, -EINVAL, "`nics` must be a list of at most %d ports",
			       NT_MAX_NICS);
	for (size_t i = 0; i < count; i++) {
		const char *lack = parse_nic(json_array_get(nics, i), &out[i]);

		for (size_t earlier = 0; !lack && earlier < i; earlier++)
			lack = compare(&out[i], &out[earlier]);
		if (lack)
			return nt_fail(error, -EINVAL, "packet port %zu needs %s", i + 1, lack);
	}
	return (int)count;
}

/* From the node's IP address to its RDMA device, port and GID. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "verbs.h"

#define MAX_GIDS 2000 /* the kernel takes a table of less than 64 KiB */
#define GUID_BYTES 8
#define IPOIB_ADDRESS_BYTES 20

struct search {
	union ibv_gid ip; /* an IPv4 address is mapped, as RoCE has it */
	bool is_ipoib;
	uint8_t guid[GUID_BYTES];
	struct ibv_gid_entry entries[MAX_GIDS];
};

static void map_ipv4(const void *ipv4, union ibv_gid *out)
{
	*out = (union ibv_gid){.raw = {[10] = 0xff, [11] = 0xff}};
	memcpy(out->raw + 12, ipv4, sizeof(struct in_addr));
}

static bool parse_address(const char *text, union ibv_gid *out)
{
	struct in_addr ipv4;

	if (inet_pton(AF_INET, text, &ipv4) != 1)
		return inet_pton(AF_INET6, text, out) == 1;
	map_ipv4(&ipv4, out);
	return true;
}

static bool has_address(const struct sockaddr *address, const union ibv_gid *ip)
{
	union ibv_gid own;

	if (address && address->sa_family == AF_INET)
		map_ipv4(&((const struct sockaddr_in *)address)->sin_addr, &own);
	else if (address && address->sa_family == AF_INET6)
		memcpy(own.raw, &((const struct sockaddr_in6 *)address)->sin6_addr,
		       sizeof(own.raw));
	else
		return false;
	return memcmp(own.raw, ip->raw, sizeof(own.raw)) == 0;
}

/* An address's label may follow the interface's name, after a colon. */
static bool find_netdev(const union ibv_gid *ip, char netdev[IF_NAMESIZE])
{
	struct ifaddrs *all;

	if (getifaddrs(&all))
		return false;
	for (const struct ifaddrs *one = all; one && !netdev[0]; one = one->ifa_next)
		if (has_address(one->ifa_addr, ip))
			snprintf(netdev, IF_NAMESIZE, "%.*s", (int)strcspn(one->ifa_name, ":"),
				 one->ifa_name);
	freeifaddrs(all);
	return netdev[0];
}

/* On InfiniBand no GID holds the IP address, but the link address ends in the port's GUID. */
static bool read_guid(const char *netdev, uint8_t guid[GUID_BYTES])
{
	char path[64], text[4 * IPOIB_ADDRESS_BYTES];

	snprintf(path, sizeof(path), "/sys/class/net/%s/address", netdev);

	FILE *file = fopen(path, "re");
	bool is_ipoib =
		file && fgets(text, sizeof(text), file) && strlen(text) == 3 * IPOIB_ADDRESS_BYTES;

	for (size_t i = 0; is_ipoib && i < GUID_BYTES; i++)
		guid[i] = (uint8_t)strtoul(text + 3 * (IPOIB_ADDRESS_BYTES - GUID_BYTES + i), NULL,
					   16);
	if (file)
		fclose(file);
	return is_ipoib;
}

static bool matches(const struct search *search, const struct ibv_gid_entry *entry)
{
	if (search->is_ipoib)
		return entry->gid_type == IBV_GID_TYPE_IB &&
		       memcmp(entry->gid.raw + GUID_BYTES, search->guid, GUID_BYTES) == 0;
	return entry->gid_type == IBV_GID_TYPE_ROCE_V2 &&
	       memcmp(entry->gid.raw, search->ip.raw, sizeof(search->ip.raw)) == 0;
}

/* Of several GIDs that match, the wanted one. */
static void try_device(struct nt_verbs *verbs, struct ibv_device *device, struct search *search,
		       int wanted_index)
{
	struct ibv_context *context = ibv_open_device(device);
	ssize_t count = context ? ibv_query_gid_table(context, search->entries, MAX_GIDS, 0) : 0;

	for (ssize_t i = 0; i < count; i++) {
		const struct ibv_gid_entry *entry = &search->entries[i];

		if (matches(search, entry) &&
		    (!verbs->context || (int)entry->gid_index == wanted_index)) {
			verbs->context = context;
			verbs->gid = *entry;
		}
	}
	if (context && !verbs->context)
		ibv_close_device(context);
}

static int search_devices(struct nt_verbs *verbs, struct search *search, int wanted_index)
{
	struct nt_error *error = &verbs->fabric->error;

	if (!verbs->address || !parse_address(verbs->address, &search->ip))
		return nt_fail(error, -EINVAL, "`verbs` needs the node's IP address");
	if (!find_netdev(&search->ip, verbs->netdev))
		return nt_fail(error, -EADDRNOTAVAIL, "no interface has the address %s",
			       verbs->address);
	search->is_ipoib = read_guid(verbs->netdev, search->guid);

	int count = 0;
	struct ibv_device **devices = ibv_get_device_list(&count);

	for (int i = 0; devices && i < count && !verbs->context; i++)
		try_device(verbs, devices[i], search, wanted_index);
	if (devices)
		ibv_free_device_list(devices);
	if (!verbs->context)
		return nt_fail(error, -ENXIO,
			       "none of the %d RDMA devices has a RoCE v2 GID for %s on %s", count,
			       verbs->address, verbs->netdev);
	return 0;
}

static int wrong_gid(struct nt_verbs *verbs, int index)
{
	char text[INET6_ADDRSTRLEN] = "empty";
	struct ibv_gid_entry entry = {0};

	if (ibv_query_gid_ex(verbs->context, verbs->gid.port_num, (uint32_t)index, &entry, 0) == 0)
		inet_ntop(AF_INET6, entry.gid.raw, text, sizeof(text));
	return nt_fail(&verbs->fabric->error, -EADDRNOTAVAIL,
		       "GID %d of %s is %s%s, and the GID for %s is number %u", index, verbs->name,
		       text, entry.gid_type == IBV_GID_TYPE_ROCE_V1 ? " for RoCE v1" : "",
		       verbs->address, verbs->gid.gid_index);
}

int nt_verbs_find(struct nt_verbs *verbs, int wanted_gid_index)
{
	struct search *search = calloc(1, sizeof(*search));
	int err = search ? search_devices(verbs, search, wanted_gid_index) : -ENOMEM;

	free(search);
	if (err)
		return err;
	verbs->name = ibv_get_device_name(verbs->context->device);
	if (wanted_gid_index >= 0 && (uint32_t)wanted_gid_index != verbs->gid.gid_index)
		return wrong_gid(verbs, wanted_gid_index);
	if (ibv_query_port(verbs->context, (uint8_t)verbs->gid.port_num, &verbs->port) ||
	    verbs->port.state != IBV_PORT_ACTIVE)
		return nt_fail(&verbs->fabric->error, -ENETDOWN, "the link of %s (%s) is down",
			       verbs->name, verbs->netdev);
	return 0;
}

#include <arpa/inet.h>
#include <glob.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "netdev.h"

static bool ask(const char *netdev, unsigned long code, struct ifreq *request)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return false;
	snprintf(request->ifr_name, sizeof(request->ifr_name), "%s", netdev);

	bool answered = ioctl(fd, code, request) == 0;

	close(fd);
	return answered;
}

unsigned nt_netdev_flags(const char *netdev)
{
	struct ifreq request = {0};

	return ask(netdev, SIOCGIFFLAGS, &request) ? (unsigned short)request.ifr_flags : 0;
}

bool nt_netdev_is_in_use(const char *netdev)
{
	char pattern[64];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "/sys/class/net/%s/upper_*", netdev);
	if (glob(pattern, 0, NULL, &found))
		return ask(netdev, SIOCGIFADDR, &(struct ifreq){0});
	globfree(&found);
	return true;
}

int nt_netdev_accept_mac(const char *netdev, const struct nt_endpoint *endpoint)
{
	struct packet_mreq filter = {.mr_ifindex = (int)if_nametoindex(netdev),
				     .mr_type = PACKET_MR_UNICAST,
				     .mr_alen = sizeof(endpoint->mac)};
	int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	memcpy(filter.mr_address, endpoint->mac, sizeof(endpoint->mac));
	if (setsockopt(fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &filter, sizeof(filter)) == 0)
		return fd;

	int err = -errno;

	close(fd);
	return err;
}

bool nt_netdev_fanout_is_taken(const char *netdev)
{
	const struct sockaddr_ll address = {.sll_family = AF_PACKET,
					    .sll_protocol = htons(ETH_P_ALL),
					    .sll_ifindex = (int)if_nametoindex(netdev)};
	const int group = (getpid() ^ address.sll_ifindex) & UINT16_MAX;
	int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return false;

	bool is_taken = bind(fd, (const struct sockaddr *)&address, sizeof(address)) == 0 &&
			setsockopt(fd, SOL_PACKET, PACKET_FANOUT, &group, sizeof(group)) &&
			errno == EINVAL;

	close(fd);
	return is_taken;
}

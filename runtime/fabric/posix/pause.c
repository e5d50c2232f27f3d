#include <fnmatch.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "pause.h"

/* Older kernels write a whole list whatever room it is given, and it may just have grown. */
#define SPARE_STATISTICS 8192

static const char *const patterns[] = {
	"[rt]x_global_pause", /* mlx5 */
	"[rt]x_prio[0-7]_pause",
	"[rt]x_pause_frames", /* bnxt, in DPDK too */
	"[rt]x_pfc_frames",
	"link_xoff_[rt]x.nic", /* ice */
	"[rt]x_priority_[0-7]_xoff.nic",
	"port.link_xoff_[rt]x", /* i40e */
	"port.[rt]x_priority_[0-7]_xoff_[rt]x",
	"[rt]x_flow_control_xoff", /* ixgbe */
	"[rt]x_pb_[0-7]_pxoff",
	"[rt]x_xoff_packets", /* Intel's, in DPDK */
	"[rt]x_flow_control_xoff_packets",
	"[rt]x_priority[0-7]_xoff_packets",
};

bool nt_pause_is_counted_by(const char *statistic)
{
	for (size_t i = 0; i < NT_COUNT(patterns); i++)
		if (fnmatch(patterns[i], statistic, 0) == 0)
			return true;
	return false;
}

/* mlx5 counts the same frames at the port too, and there alone while flow control is off. */
static bool is_port_total(const char *statistic)
{
	return fnmatch("[rt]x_pause_ctrl_phy", statistic, 0) == 0;
}

static int ask(const struct nt_pause *self, void *command)
{
	struct ifreq request = {.ifr_data = command};

	memcpy(request.ifr_name, self->netdev, sizeof(request.ifr_name));
	return ioctl(self->socket, SIOCETHTOOL, &request) ? -EIO : 0;
}

static uint32_t count_listed(const struct nt_pause *self)
{
	struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};

	return ask(self, &driver) ? 0 : driver.n_stats;
}

static void choose(struct nt_pause *self, const struct ethtool_gstrings *names,
		   bool (*wanted)(const char *statistic))
{
	for (uint32_t i = 0; i < names->len && self->chosen_count < NT_COUNT(self->chosen); i++) {
		char name[ETH_GSTRING_LEN + 1] = "";

		memcpy(name, names->data + i * ETH_GSTRING_LEN, ETH_GSTRING_LEN);
		if (wanted(name))
			self->chosen[self->chosen_count++] = i;
	}
}

static int discover(struct nt_pause *self, uint32_t listed)
{
	size_t room = (size_t)listed + SPARE_STATISTICS;
	struct ethtool_gstrings *names = calloc(1, sizeof(*names) + room * ETH_GSTRING_LEN);

	free(self->values);
	self->values = calloc(1, sizeof(*self->values) + room * sizeof(uint64_t));
	self->chosen_count = 0;
	self->listed = listed;
	if (names && self->values) {
		*names = (struct ethtool_gstrings){ETHTOOL_GSTRINGS, ETH_SS_STATS, listed};
		if (ask(self, names) || names->len != listed)
			names->len = 0;
		choose(self, names, nt_pause_is_counted_by);
		if (!self->chosen_count)
			choose(self, names, is_port_total);
	}
	free(names);
	return self->chosen_count ? 0 : -ENOENT;
}

int nt_pause_open(struct nt_pause *self, const char *netdev)
{
	*self = (struct nt_pause){.socket = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
	if (self->socket < 0)
		return -EIO;
	snprintf(self->netdev, sizeof(self->netdev), "%s", netdev);

	int err = discover(self, count_listed(self));

	if (err)
		nt_pause_close(self);
	return err;
}

int nt_pause_read(struct nt_pause *self, uint64_t *frames)
{
	uint32_t listed = count_listed(self);

	/* The list changes with the number of queues, and with the priorities that may pause. */
	if ((listed != self->listed || !self->chosen_count) && discover(self, listed))
		return -ENOENT;
	*self->values = (struct ethtool_stats){ETHTOOL_GSTATS, listed};
	if (ask(self, self->values) || self->values->n_stats != listed)
		return -EIO;
	*frames = 0;
	for (unsigned i = 0; i < self->chosen_count; i++)
		*frames += self->values->data[self->chosen[i]];
	return 0;
}

void nt_pause_close(struct nt_pause *self)
{
	close(self->socket);
	free(self->values);
}

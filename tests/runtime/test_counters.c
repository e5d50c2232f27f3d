/* Counters, from a generated sysfs and from interfaces that exist only in ioctl(). */
#include <linux/ethtool.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "fabric/posix/counters.h"
#include "support.h"

struct statistic {
	const char *name;
	uint64_t value;
};

/* Of `eth0` and `eth1`. Each list ends at the first without a name. */
static struct statistic interfaces[2][8];
static struct nt_counters *counters;

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __wrap_ioctl(int fd, unsigned long code, struct ifreq *request)
{
	if (strncmp(request->ifr_name, "eth", 3) != 0)
		return -1;

	const struct statistic *list = interfaces[request->ifr_name[3] == '1'];
	void *command = request->ifr_data;
	uint32_t kind = *(uint32_t *)command, count = 0;

	for (; list[count].name; count++)
		if (kind == ETHTOOL_GSTRINGS)
			snprintf((char *)((struct ethtool_gstrings *)command)->data +
					 count * ETH_GSTRING_LEN,
				 ETH_GSTRING_LEN, "%s", list[count].name);
		else if (kind == ETHTOOL_GSTATS)
			((struct ethtool_stats *)command)->data[count] = list[count].value;
	if (kind == ETHTOOL_GDRVINFO)
		((struct ethtool_drvinfo *)command)->n_stats = count;
	return 0;
}

static void put(const char *folder, const char *name, const char *text)
{
	char path[256];

	snprintf(path, sizeof(path), "%s/class/%s/%s", scratch_dir, folder, name);
	for (char *slash = path + strlen(scratch_dir); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}

	FILE *file = fopen(path, "we");

	assert_non_null(file);
	fprintf(file, "%s\n", text);
	fclose(file);
}

static void assert_counts(const char *expected)
{
	json_t *totals = json_object();

	nt_counters_read(counters, totals);

	char *text = json_dumps(totals, JSON_SORT_KEYS);

	for (char *quote = text; (quote = strchr(quote, '"'));)
		*quote = '\'';
	assert_string_equal(text, expected);
	free(text);
	json_decref(totals);
}

static void a_loss_is_counted_once_at_its_sender(void **state)
{
	const char *mlx5 = "infiniband/mlx5_0/ports/2/hw_counters";

	put(mlx5, "packet_seq_err", "1");
	put(mlx5, "local_ack_timeout_err", "20");
	put(mlx5, "roce_adp_retrans", "300");
	put(mlx5, "out_of_sequence", "4000");
	put(mlx5, "duplicate_request", "4000");
	put(mlx5, "np_ecn_marked_roce_packets", "7");
	put(mlx5, "np_cnp_sent", "4000");
	nt_counters_add_rdma(counters, "mlx5_0", 1);
	assert_counts("{}");
	nt_counters_add_rdma(counters, "mlx5_0", 2);
	assert_counts("{'ecn_marks': 7, 'retransmits': 321}");
	put(mlx5, "packet_seq_err", "5000000000");
	assert_counts("{'ecn_marks': 7, 'retransmits': 5000000320}");
	put(mlx5, "local_ack_timeout_err", "N/A");
	assert_counts("{'ecn_marks': 7}");
}

static void soft_roce_has_no_marks(void **state)
{
	const char *rxe = "infiniband/rxe0/ports/1/hw_counters";

	put(rxe, "completer_retry_err", "5");
	put(rxe, "rcvd_seq_err", "3");
	put(rxe, "rcvd_rnr_err", "10");
	nt_counters_add_rdma(counters, "rxe0", 1);
	assert_counts("{'retransmits': 15}");
}

static void pause_frames_are_counted_once(void **state)
{
	const struct statistic mlx5[] = {{"rx_pause_ctrl_phy", 30},
					 {"rx_prio3_pause", 30},
					 {"rx_prio3_pause_duration", 999},
					 {"tx_prio3_pause", 4}};

	memcpy(interfaces[0], mlx5, sizeof(mlx5));
	interfaces[1][0] = (struct statistic){"rx_packets", 999};
	nt_counters_add_netdev(counters, "eth1");
	nt_counters_add_netdev(counters, "absent");
	assert_counts("{}");
	put("net/vlan7", "lower_bond0", "");
	put("net/bond0", "lower_eth0", "");
	nt_counters_add_netdev(counters, "vlan7");
	assert_counts("{'pause_frames': 34}");
	nt_counters_add_netdev(counters, "eth0");
	assert_counts("{'pause_frames': 34}");
	interfaces[1][1] = (struct statistic){"link_xoff_rx.nic", 100};
	nt_counters_add_netdev(counters, "eth1");
	assert_counts("{'pause_frames': 134}");
}

static void a_changed_list_is_searched_again(void **state)
{
	interfaces[0][0] = (struct statistic){"tx_pause_ctrl_phy", 6};
	nt_counters_add_netdev(counters, "eth0");
	assert_counts("{'pause_frames': 6}");
	interfaces[0][1] = interfaces[0][0];
	interfaces[0][0] = (struct statistic){"rx0_packets", 999};
	assert_counts("{'pause_frames': 6}");
	interfaces[0][0].name = NULL;
	assert_counts("{}");
}

static void each_pcie_block_of_a_bluefield_is_found(void **state)
{
	put("hwmon/hwmon0", "name", "acpitz");
	put("hwmon/hwmon0/pcie5", "IN_P_PKT_CNT", "0x1");
	put("hwmon/hwmon3", "name", "bfperf");
	put("hwmon/hwmon3/pcie0", "IN_P_PKT_CNT", "0x10");
	put("hwmon/hwmon3/pcie0", "IN_NP_PKT_CNT", "0x999");
	put("hwmon/hwmon3/pcie0", "OUT_P_PKT_CNT", "0xffffffffff");
	put("hwmon/hwmon3/pcie1", "OUT_P_PKT_CNT", "0x0");
	put("hwmon/hwmon3/tile0", "IN_P_PKT_CNT", "0x1");
	nt_counters_close(counters);
	counters = nt_counters_open(scratch_dir);
	assert_counts("{'pcie_packets.pcie0.in': 16, 'pcie_packets.pcie0.out': 1099511627775, "
		      "'pcie_packets.pcie1.out': 0}");
}

static int open_counters(void **state)
{
	memset(interfaces, 0, sizeof(interfaces));
	memcpy(strchr(scratch_dir, '\0') - 6, "XXXXXX", 7);
	counters = mkdtemp(scratch_dir) ? nt_counters_open(scratch_dir) : NULL;
	return !counters;
}

static int close_counters(void **state)
{
	nt_counters_close(counters);
	return close_fabric(state);
}

#define COUNTERS_TEST(name) cmocka_unit_test_setup_teardown(name, open_counters, close_counters)

int main(void)
{
	const struct CMUnitTest tests[] = {
		COUNTERS_TEST(a_loss_is_counted_once_at_its_sender),
		COUNTERS_TEST(soft_roce_has_no_marks),
		COUNTERS_TEST(pause_frames_are_counted_once),
		COUNTERS_TEST(a_changed_list_is_searched_again),
		COUNTERS_TEST(each_pcie_block_of_a_bluefield_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

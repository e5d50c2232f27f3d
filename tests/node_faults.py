"""Ways to spoil a generated node, each with the problem and the fix that the doctor should give."""

import os

import pytest
from fake_nodes import BLUEFIELD_3, BRIDGE, CPUS, NIC, PCI, SLOT

MIB = 2**20
ETH0 = "sys/class/net/eth0"
PORT = "sys/class/infiniband/mlx5_0/ports/1"
LIMITS = "echo 'ada - memlock unlimited' | sudo tee /etc/security/limits.d/nictune.conf"
NODE_PAGES = "sudo tee /sys/devices/system/node/node1/hugepages/hugepages-2048kB/nr_hugepages"
GOVERNOR = "echo performance | sudo tee /sys/devices/system/cpu/cpu*/cpufreq/scaling_governor"
ROCE = (
    f"sudo devlink dev param set pci/{PCI} name enable_roce value true cmode driverinit"
    f" && sudo devlink dev reload pci/{PCI}"
)
RESTART_OVS = "sudo systemctl restart openvswitch-switch"
CREATE = f"sudo mlnx-sf --action create --device {PCI} --sfnum"
FAULTS = []


def fault(role, check, severity, words, fix=""):
    def register(spoil):
        FAULTS.append(pytest.param(role, spoil, check, severity, words, fix, id=spoil.__name__))

    return register


@fault("client", "address", "error", "set nictune_address to 10.0.0.1 (eth0)")
def address_mistyped(node):
    node.variables["address"] = "10.0.0.11"


@fault("client", "address", "error", "10.0.0.1", "sudo ip address add 10.0.0.1/24 dev eth0")
def address_not_set(node):
    node.set_addresses()
    node.remove(f"{PORT}/gid_attrs/*/[23]")


@fault("soc", "address", "error", "10.0.0.3", "sudo ip address add 10.0.0.3/24 dev enp3s0f0s0")
def address_not_set_on_soc(node):
    node.set_addresses()
    node.remove("sys/class/infiniband/mlx5_2/ports/1/gid_attrs/*/[23]")


@fault("client", "address", "error", "ip command", "sudo apt-get install iproute2")
def no_ip_command(node):
    node.remove("usr/sbin/ip")


@fault("soc", "address", "error", "10.0.0.2 is also an address of host")
def port_has_anothers_address(node):
    node.ports({"interface": "enp3s0f0s0", "address": "10.0.0.2"})


@fault("client", "address", "error", "same IP version")
def only_one_uses_ipv6(node):
    node.variables["address"] = "fd00:0::1"
    node.set_addresses(eth0="fd00::1/64")
    node.gids("mlx5_0", "eth0", "fd00::1", first=8)


@fault("client", "rdma-device", "error", "set nictune_address to 10.0.0.1 (eth0)")
def management_address(node):
    node.variables["address"] = "172.16.0.9"


@fault("soc", "rdma-device", "error", "give enp3s0f0s0 an address")
def only_the_rshim_address(node):
    node.variables["address"] = "192.168.100.2"
    node.remove("sys/class/infiniband/mlx5_2/ports/1/gid_attrs/*/[23]")


@fault("client", "rdma-device", "error", "not loaded", "sudo modprobe mlx5_ib")
def rdma_driver_not_loaded(node):
    node.remove("sys/class/infiniband", "sys/module/mlx5_ib")


@fault("client", "rdma-device", "error", "turned off", ROCE)
def rdma_turned_off(node):
    node.remove("sys/class/infiniband")


@fault(
    "client",
    "rdma-device",
    "error",
    "Soft-RoCE",
    """sudo modprobe rdma_rxe && sudo rdma link add 'rxe_a$b' type rxe netdev 'a$b'""",
)
def plain_nic_with_an_odd_name(node):
    node.remove("sys/class/infiniband")
    node.interface("a$b")
    node.set_addresses(**{"a$b": "10.0.0.1/24"})


@fault("client", "link", "error", "eth0 is switched off", "sudo ip link set dev eth0 up")
def interface_down(node):
    node.put(ETH0, flags="0x1002")
    node.remove(f"{ETH0}/carrier", f"{ETH0}/speed", f"{PORT}/gid_attrs")
    node.put(PORT, state="1: DOWN")


@fault("client", "link", "error", "no carrier")
def cable_out(node):
    node.put(ETH0, carrier=0, speed=-1)
    node.put(PORT, state="1: DOWN", rate="40 Gb/sec (4X QDR)")


@fault("client", "link", "error", "state DOWN")
def rdma_port_down(node):
    node.put(PORT, state="1: DOWN")


@fault("client", "link", "warning", "member eth1, which has no carrier")
def bond_member_lost(node):
    node.interface("eth1", carrier=0)
    node.interface("bond0", lower=["eth0", "eth1"])
    node.set_addresses(bond0="10.0.0.1/24")
    node.gids("mlx5_0", "bond0", "10.0.0.1", first=2)


@fault("client", "link-speed", "note", "could reach 400", "sudo ethtool -s eth0 autoneg on")
def link_below_capability(node):
    text = (
        "Supported link modes: 1000baseKX/Full\n\t400000baseCR4/Full\n"
        "Link partner advertised link modes: 800000baseCR8/Full\n"
    )
    node.tool("ethtool", {"eth0": text})


@fault("client", "speed-mismatch", "warning", "carry 100 Gb/s and that of host 200")
def slow_client(node):
    node.put(ETH0, speed=100000)


@fault("host", "speed-mismatch", "warning", "25 Gb/s and a client at 200")
def slow_host(node):
    node.put(ETH0, speed=25000)


@fault("client", "verbs", "error", "/dev/infiniband", "sudo modprobe ib_uverbs")
def no_verbs_file(node):
    node.remove("dev/infiniband/uverbs0")


@fault("client", "gid", "error", "is empty; remove nictune_gid_index or set it to 3")
def gid_empty(node):
    node.variables["gid_index"] = 9


@fault("client", "gid", "error", "belongs to fe80::1 on eth0; remove nictune_gid_index or set it")
def gid_of_another_address(node):
    node.variables["gid_index"] = 1


@fault("client", "gid", "error", "is RoCE v1; remove nictune_gid_index or set it to 3")
def gid_v1(node):
    node.variables["gid_index"] = 2


@fault("client", "gid", "error", "only RoCE v1")
def nic_without_v2(node):
    node.remove(f"{PORT}/gid_attrs/*/[13]")


@fault("client", "gid", "error", "no GIDs at all", ROCE)
def roce_turned_off(node):
    node.remove(f"{PORT}/gid_attrs")


@fault(
    "client",
    "gid",
    "error",
    "no GID for 10.0.0.1",
    "sudo ip address del 10.0.0.1/24 dev eth0 && sudo ip address add 10.0.0.1/24 dev eth0",
)
def gid_lost(node):
    node.remove(f"{PORT}/gid_attrs/*/[23]")


@fault(
    "client",
    "mtu",
    "warning",
    "1024 bytes instead of 4096",
    "sudo ip link set dev eth0 mtu 9000 && sudo ip link set dev eth0.7 mtu 9000",
)
def small_mtu_on_a_vlan(node):
    node.put(ETH0, mtu=1500)
    node.interface("eth0.7", lower=["eth0"], mtu=1500)
    node.set_addresses(**{"eth0.7": "10.0.0.1/24"})
    node.gids("mlx5_0", "eth0.7", "10.0.0.1", first=6)


@fault("client", "mtu", "note", "is 4200", "sudo ip link set dev eth0 mtu 9000")
def harmless_mtu(node):
    node.put(ETH0, mtu=4200)


@fault("client", "transport", "error", "speaks InfiniBand and host speaks RoCE")
def infiniband_against_roce(node):
    node.put(PORT, link_layer="InfiniBand")
    node.put(ETH0, mtu=2044)
    node.remove(f"{PORT}/gid_attrs")


@fault("client", "memlock", "error", "may lock 8 MiB", LIMITS)
def memlock_default(node):
    node.login("ada", memlock=8 * MIB)


@fault("client", "memlock", "note", "may lock 256 MiB", LIMITS)
def memlock_just_enough(node):
    node.login("ada", memlock=256 * MIB)


@fault("client", "memlock", "error", "may lock 64 KiB", LIMITS.replace("ada", "root"))
def root_of_a_user_namespace(node):
    node.login(memlock=65536)
    node.put("proc/self", uid_map="0 1000 1")


@fault("client", "hugepages", "warning", "112 MiB of hugepages", f"echo 400 | {NODE_PAGES}")
def hugepages_promised_to_others(node):
    node.hugepages(free=256, promised=200)


@fault("soc", "hugepages", "error", "sf.3", "echo 768 | sudo tee /proc/sys/vm/nr_hugepages")
def port_without_hugepages(node):
    node.scalable_function(3, 1, "enp3s0f0s1")
    node.ports({"function": "mlx5_core.sf.3"})
    node.hugepages(free=0)


@fault("client", "cpus", "error", "has 8-9, which a launched process may not use; choose from 4-7")
def cpus_offline(node):
    node.variables["cpus"] = [4, 8, 9]


@fault("client", "numa", "warning", "has 0,2, off the NIC's NUMA node 1; choose from 4-7")
def cpus_far_from_nic(node):
    node.variables["cpus"] = [0, 2, 4]


@fault("client", "numa", "warning", "add some of 4-7 to the login's cpuset")
def confined_far_from_nic(node):
    node.login(allowed="0-3")


@fault("client", "governor", "warning", "CPU 5 is powersave", GOVERNOR)
def slow_governor(node):
    for cpu in (0, 5):
        node.put(f"{CPUS}/cpu{cpu}/cpufreq", scaling_governor="powersave")


@fault("host", "pcie", "warning", "16 GT/s x8, below the NIC's 16 GT/s x16; reseat")
def pcie_lanes_lost(node):
    node.pcie(NIC, "current", 16, 8)


@fault("host", "pcie", "warning", f"8 GT/s x16, below the NIC's 16 GT/s x16; the bridge {BRIDGE}")
def slow_link_further_up(node):
    node.pcie(SLOT, "current", 8, 16)
    node.pcie(SLOT, "max", 8, 16)


@fault("client", "port", "error", "0000:04:00.0 does not exist")
def port_absent(node):
    node.ports({"pci": "04:00.0"})


@fault("soc", "port", "error", "sf.9 does not exist", f"{CREATE} 1")
def scalable_port_absent(node):
    node.ports({"function": "mlx5_core.sf.9"})


@fault("client", "port", "error", "set ansible_become: true")
def port_needs_root(node):
    node.login("ada")
    node.ports({"interface": "eth0"})


@fault("client", "port", "error", "switched off", "sudo ip link set dev mgmt0 up")
def port_down(node):
    node.put("sys/class/net/mgmt0", flags="0x1002")
    node.ports({"interface": "mgmt0"})


@fault(
    "client",
    "port",
    "error",
    "control connection",
    f"echo 1 | sudo tee /sys/bus/pci/devices/{PCI}/sriov_numvfs",
)
def port_is_the_address_function(node):
    node.ports({"pci": PCI})


@fault("soc", "port", "error", "control connection", f"{CREATE} 1")
def port_is_the_address_scalable_function(node):
    node.ports({"function": "mlx5_core.sf.2"})


@fault(
    "client",
    "port",
    "error",
    "bound to ice",
    "sudo modprobe vfio-pci && sudo dpdk-devbind.py --bind=vfio-pci 0000:04:00.0",
)
def port_held_by_the_kernel(node):
    node.function(f"{SLOT}/0000:04:00.0", "0x1592", "0x8086", "ice")
    node.ports({"pci": "04:00.0"})


@fault(
    "host",
    "mode",
    "error",
    "NIC mode",
    f"sudo mstconfig -d {PCI} set INTERNAL_CPU_PAGE_SUPPLIER=0 INTERNAL_CPU_OFFLOAD_ENGINE=0",
)
def nic_mode(node):
    node.mode("mstconfig", PAGE_SUPPLIER=1, OFFLOAD_ENGINE=1)


@fault("host", "mode", "warning", "separated", f"sudo mlxconfig -d {PCI} set INTERNAL_CPU_MODEL=1")
def separated_mode(node):
    node.mode(MODEL=0)


@fault("host", "unread", "note", "without mlxconfig", "sudo apt-get install mstflint")
def no_mode_tool(node):
    node.remove("bin/mlxconfig")


@fault("host", "unread", "note", "Only root can read the PCIe payload size and the BlueField's")
def ordinary_user(node):
    node.login("ada")
    os.truncate(node.root / NIC / "config", 64)


@fault(
    "soc",
    "scalable-function",
    "error",
    "is on p0",
    "sudo ip address del 10.0.0.3/16 dev p0 && sudo ip address add 10.0.0.3/16 dev enp3s0f0s0"
    " && sudo ip link set dev enp3s0f0s0 up",
)
def soc_address_on_uplink(node):
    node.set_addresses(p0="10.0.0.3/16")


@fault("soc", "scalable-function", "error", "is on pf0hpf", f"{CREATE} 0")
def soc_without_scalable_functions(node):
    node.set_addresses(pf0hpf="10.0.0.3/24")
    node.remove("sys/bus/auxiliary", "sys/class/infiniband/mlx5_2")


@fault(
    "soc",
    "ovs",
    "warning",
    "offload is off",
    f"sudo ovs-vsctl set Open_vSwitch . other_config:hw-offload=true && {RESTART_OVS}",
)
def offload_never_set(node):
    node.ovs(offload="")


@fault("soc", "ovs", "warning", "does not answer", RESTART_OVS)
def ovs_stopped(node):
    node.tool("ovs-vsctl", {})


@fault("soc", "switch", "error", "no bridge", "sudo ovs-vsctl add-port ovsbr1 en3f0pf0sf0")
def representor_unbridged(node):
    node.ovs(ports=["p0", "pf0hpf"])


@fault("soc", "switch", "error", "switched off", "sudo ip link set dev pf0hpf up")
def representor_down(node):
    node.put("sys/class/net/pf0hpf", flags="0x1002")


@fault("soc", "mtu", "warning", "MTU of 1500", "sudo ip link set dev p0 mtu 9000")
def small_uplink_mtu(node):
    node.put("sys/class/net/p0", mtu=1500)


@fault(
    "host",
    "doca",
    "warning",
    "no DOCA",
    "sudo apt-get install libdoca-sdk-common-dev libdoca-sdk-dma-dev",
)
def no_doca(node):
    node.remove("opt")


@fault("soc", "doca", "warning", "DOCA 2.5.0108 is older than 2.9")
def old_doca(node):
    node.doca("2.5.0108")


@fault("soc", "doca", "note", "without doca-sha", "sudo apt-get install libdoca-sdk-sha-dev")
def doca_library_missing(node):
    node.doca(names=["common", "dma", "compress", "aes-gcm"])


@fault("host", "doca", "error", f"set it to {PCI}")
def doca_function_mistyped(node):
    node.variables["doca_pci"] = "04:00.0"


@fault("soc", "engines", "note", "BlueField-3 has no engine for deflate compression and SHA-256;")
def bluefield_3(node):
    node.put(NIC, device=BLUEFIELD_3)


@fault("soc", "engines", "note", "no engine for SHA-256;")
def the_cards_own_word_on_engines(node):
    text = f"PCI: {PCI}\n  aes_gcm\n    task_encrypt  supported\n  sha\n    sha256  unsupported\n"
    node.tool("doca_caps", {f"--pci-addr {PCI}": text}, folder="opt/mellanox/doca/tools")

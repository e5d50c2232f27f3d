"""The real survey script on generated nodes, and what the checks make of it."""

import os
import re
import shutil
import subprocess
import time
from contextlib import suppress

import fake_nodes
import pytest
from fake_nodes import BLUEFIELD_3, BRIDGE, CPUS, NIC, PCI, SCRIPT, SLOT
from hypothesis import given, settings
from hypothesis import strategies as st

from nictune.harness.doctor.checks import examine, examine_computer
from nictune.harness.doctor.facts import parse_facts
from nictune.harness.errors import NictuneError

MIB = 2**20
ROLES = ("client", "host", "soc")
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


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("healthy")
    return {role: getattr(fake_nodes, role)(folder).survey() for role in ROLES}


def news(healthy, *changed):
    """The problems that these nodes add to the healthy testbed's."""
    nodes = healthy | {node.variables["name"]: node.survey() for node in changed}
    before = examine(list(healthy.values()))
    return [problem for problem in examine(list(nodes.values())) if problem not in before]


def summary(problems):
    return [(problem.node, problem.check, problem.severity) for problem in problems]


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


@pytest.mark.parametrize(("role", "spoil", "check", "severity", "words", "fix"), FAULTS)
def test_a_fault_gives_its_problem(healthy, tmp_path, role, spoil, check, severity, words, fix):
    node = getattr(fake_nodes, role)(tmp_path)
    spoil(node)
    problems = news(healthy, node)
    assert summary(problems) == [(role, check, severity)]
    assert words in problems[0].problem
    assert problems[0].fix == fix


def test_a_healthy_bluefield_has_only_a_note(healthy):
    assert summary(examine(list(healthy.values()))) == [("soc", "engines", "note")]


def test_facts(healthy):
    expected = {
        "architecture": ("x86_64", "aarch64"),
        "cpu_model": ("Xeon", "Cortex-A72"),
        "cpus": (list(range(8)),) * 2,
        "nic_cpus": ([4, 6, 5, 7], [0, 2, 4, 6, 1, 3, 5, 7]),
        "machine_id": ("boot-of-host", "boot-of-soc"),
        "memory_available_bytes": (4 * MIB,) * 2,
        "memlock_bytes": (None, None),
        "hugepages_free_bytes": (1024 * MIB,) * 2,
        "interface": ("eth0", "enp3s0f0s0"),
        "rdma_device": ("mlx5_0", "mlx5_2"),
        "rdma_driver": ("mlx5_core",) * 2,
        "pci": (PCI, PCI),
        "board": ("MT_0000000704",) * 2,
        "firmware": ("24.45.1020",) * 2,
        "link_gbps": (200, 200),
        "pcie_max_payload_bytes": (256, 256),
        "bluefield_mode": ("dpu", "dpu"),
        "ovs_offload": (None, True),
        "doca_version": ("2.10.0087",) * 2,
        "has_perftest": (False, False),
    }
    sides = [healthy["host"][1], healthy["soc"][1]]
    assert {name: tuple(getattr(side, name) for side in sides) for name in expected} == expected


def test_sound_choices_raise_nothing(healthy, tmp_path):
    client = fake_nodes.client(tmp_path)
    client.login(memlock=8 * MIB, allowed="0-5")
    client.put(CPUS, isolated="6-7")
    client.function(f"{SLOT}/0000:03:00.1")
    client.ports({"pci": "03:00.1"}, {"interface": "eth0"})
    client.variables |= {"cpus": [5, 6], "gid_index": 3, "doca_pci": PCI}
    soc = fake_nodes.soc(tmp_path)
    soc.pcie(NIC, "current", 8, 16)
    assert news(healthy, client, soc) == []


def test_two_slow_clients_fill_a_fast_card(healthy):
    node, facts = healthy["client"]
    half = facts.model_copy(update={"link_gbps": 100})
    second = node.model_copy(update={"name": "second", "address": node.address + 8})
    problems = examine([(node, half), (second, half), healthy["host"]])
    assert "speed-mismatch" not in [problem.check for problem in problems]


def test_two_nodes_with_one_address(healthy):
    node, facts = healthy["client"]
    problems = examine([(node, facts), (node.model_copy(update={"name": "twin"}), facts)])
    assert summary(problems) == [("twin", "address", "error")]


def test_a_verbs_file_that_the_user_may_not_open(healthy):
    """Set by hand, since no file refuses tests that run as root."""
    node, facts = healthy["client"]
    problems = examine([(node, facts.model_copy(update={"is_verbs_usable": False}))])
    assert [problem.fix for problem in problems] == ["sudo chmod a+rw /dev/infiniband/uverbs0"]


def test_nic_mode_is_only_a_note_without_a_soc(healthy, tmp_path):
    host = fake_nodes.host(tmp_path)
    host.mode(OFFLOAD_ENGINE=1)
    host.remove("opt")
    assert summary(examine([healthy["client"], host.survey()])) == [("host", "mode", "note")]


def test_a_host_that_answers_for_its_card(healthy, tmp_path):
    host = fake_nodes.host(tmp_path)
    host.set_addresses(eth0="10.0.0.2/24", tmfifo_net0="192.168.100.2/24")
    itself = host.survey()
    host.variables |= {"name": "soc", "role": "soc", "address": "10.0.0.3"}
    problems = examine([healthy["client"], itself, host.survey()])
    assert summary(problems) == [("host", "identity", "error")]
    assert problems[0].fix == (
        "sudo ip address del 192.168.100.2/24 dev tmfifo_net0"
        " && sudo ip address replace 192.168.100.1/30 dev tmfifo_net0"
    )


def test_soft_roce_in_one_guest_has_no_problem(tmp_path):
    nodes = [fake_nodes.soft_roce(tmp_path, r, f"192.0.2.{n}") for n, r in enumerate(ROLES, 1)]
    surveyed = [node.survey() for node in nodes]
    assert examine(surveyed) == []
    facts = surveyed[0][1]
    assert (facts.is_software, facts.rdma_driver, facts.link_gbps) == (True, "rxe", None)


def test_a_virtual_machine_is_not_blamed_for_its_hypervisor(healthy, tmp_path):
    node = fake_nodes.client(tmp_path)
    node.put("proc", cpuinfo="flags\t\t: fpu hypervisor\n")
    node.pcie(NIC, "current", 2.5, 1)
    node.hugepages(free=0)
    assert news(healthy, node) == []


def test_a_virtual_function_has_its_parents_link(tmp_path):
    node = fake_nodes.client(tmp_path)
    folder = f"{SLOT}/0000:03:00.2"
    node.function(folder, "0x101e")
    node.put(folder, current_link_speed="Unknown", current_link_width=0)
    (node.root / folder / "config").write_bytes(bytes(256))
    node.link(f"{folder}/physfn", NIC)
    node.interface("eth0v0", folder)
    node.rdma("mlx5_4", folder)
    node.set_addresses(eth0v0="10.0.0.1/24")
    _, facts = node.survey()
    assert (facts.pci, facts.pcie_lanes, facts.pcie_max_payload_bytes) == ("0000:03:00.2", 16, 256)


def test_ipoib_on_a_second_port_without_a_subnet_manager(tmp_path):
    node = fake_nodes.client(tmp_path)
    node.rdma_port("mlx5_0", 2, link_layer="InfiniBand", rate="56 Gb/sec (4X FDR)")
    node.interface("ib1", NIC, dev_port=1)
    node.set_addresses(ib1="10.0.0.1/24")
    surveyed = node.survey()
    assert (surveyed[1].rdma_port, surveyed[1].link_gbps, examine([surveyed])) == (2, 56, [])
    node.rdma_port("mlx5_0", 2, link_layer="InfiniBand", state="2: INIT")
    node.put("sys/class/net/ib1", carrier=0)
    assert [problem.fix for problem in examine([node.survey()])] == ["sudo systemctl start opensm"]


def test_the_soc_knows_its_mode_without_root(tmp_path):
    node = fake_nodes.soc(tmp_path)
    node.login("ubuntu")
    node.mode(OFFLOAD_ENGINE=1)  # which must not be asked
    assert node.survey()[1].bluefield_mode == "dpu"


def test_doca_on_the_users_own_path_comes_first(tmp_path):
    node = fake_nodes.host(tmp_path)
    node.put("mine", **{"doca-common.pc": "Name: d\nDescription: d\nVersion: 3.1.0"})
    assert node.survey(PKG_CONFIG_PATH=node.root / "mine")[1].doca_version == "3.1.0"


def test_a_tool_that_hangs_is_given_up(tmp_path):
    node = fake_nodes.host(tmp_path)
    node.script("mlxconfig", f"exec {shutil.which('sleep')} 50")
    start = time.monotonic()
    _, facts = node.survey(NICTUNE_SURVEY_TIMEOUT_S="2")
    assert time.monotonic() - start < 25
    assert (facts.mode_tool, facts.bluefield_mode) == ("mlxconfig", None)


def test_every_shell_gives_the_same_survey_and_changes_nothing(tmp_path):
    node = fake_nodes.soc(tmp_path / "with space")
    node.put("dev/rshim0", misc="", boot="")

    def state():
        return {path: path.lstat().st_ctime_ns for path in tmp_path.rglob("*")}

    before = state()
    assert node.output([shutil.which("bash"), "--posix"]) == node.output()
    assert state() == before


def test_the_local_computer(tmp_path):
    node = fake_nodes.FakeNode(tmp_path, "host", "10.0.0.2")
    assert examine_computer("local", node.survey()[1]) == []
    node.login(allowed="0-2")
    node.put(f"{CPUS}/cpu1/cpufreq", scaling_governor="schedutil")
    assert summary(examine_computer("local", node.survey()[1])) == [
        ("local", "governor", "warning"),
        ("local", "cpus", "note"),
    ]


def test_this_computer_is_read_as_the_launched_process_sees_it():
    cpu = max(os.sched_getaffinity(0))
    command = ["taskset", "-c", str(cpu), "sh", "-c", 'ulimit -l 32 && exec sh "$0" ""', SCRIPT]
    output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
    facts = parse_facts(output)
    assert "\nmemlock 32768\n" in output
    assert (facts.cpus, facts.architecture, facts.interface) == ([cpu], os.uname().machine, None)


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    return fake_nodes.soc(tmp_path_factory.mktemp("output")).output()


def test_banners_and_carriage_returns(output):
    noisy = f"Welcome\nuid 7\nno newline{output}Connection closed.\n".replace("\n", "\r\n")
    assert parse_facts(noisy) == parse_facts(output)


def test_output_that_is_no_survey(output):
    with pytest.raises(NictuneError, match="ends with: sudo: a password is required"):
        parse_facts("Welcome\nsudo: a password is required\n")
    with pytest.raises(NictuneError, match="cut short"):
        parse_facts(output[: len(output) // 2])


ODD_VALUES = st.text(max_size=20) | st.sampled_from(
    ["", "0", "-1", "²", "٣", "nan", "9" * 5000, "0-999999999", "ff " * 256, "1: a inet 1/999", "/"]
)


@settings(max_examples=150)
@given(data=st.data(), text=st.text())
def test_damaged_output_raises_nothing_else(healthy, output, data, text):
    with suppress(NictuneError):
        parse_facts(text)
    keys = sorted({line.split()[0] for line in output.split("\n") if line} - {"nictune-survey"})
    damage = data.draw(st.dictionaries(st.sampled_from(keys), ODD_VALUES, min_size=5, max_size=30))
    damaged = re.sub(r"(?m)^(\S+) (.*)", lambda m: f"{m[1]} {damage.get(m[1], m[2])}", output)
    soc = (healthy["soc"][0], parse_facts(damaged))
    for problem in examine([healthy["client"], healthy["host"], soc]):
        assert (problem.problem + problem.fix).isprintable()

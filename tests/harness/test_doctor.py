"""The real survey script on generated nodes, and what the checks make of it."""

import os
import re
import shutil
import subprocess
import time
from contextlib import suppress

import fake_nodes
import pytest
from fake_nodes import CPUS, NIC, PCI, SCRIPT, SLOT
from hypothesis import given, settings
from hypothesis import strategies as st
from node_faults import FAULTS, MIB

from nictune.harness.doctor.checks import examine, examine_computer
from nictune.harness.doctor.facts import parse_facts
from nictune.harness.errors import NictuneError

ROLES = ("client", "host", "soc")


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

"""From an inventory's file to cards, their connections, their nodes and their sweeps."""

import shlex
from pathlib import Path

import pytest
from command import assert_refused, nictune
from hypothesis import given
from hypothesis import strategies as st

from nictune.harness.doctor.facts import Facts
from nictune.harness.errors import InputError
from nictune.harness.jobs import Outcome
from nictune.harness.nodes import Node
from nictune.harness.paths import ROOT
from nictune.harness.ssh import node_variables
from nictune.harness.sweeps.plan import Plan
from nictune.harness.sweeps.points import MIB, rdma_point, timed
from nictune.harness.sweeps.rows import measurement_rows
from nictune.harness.testbeds.inventory import Card, read_cards
from nictune.harness.testbeds.remote import remote_testbed

PAIR = """\
client:
  hosts:
    c: {nictune_address: 192.0.2.1}
host:
  hosts:
    h: {nictune_address: 192.0.2.2}
"""
SOC = "soc:\n  hosts:\n    s: {nictune_address: 192.0.2.3}\n"


def cards_of(tmp_path, text, name="nodes.yaml"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_cards(tmp_path / name)


def outline(cards):
    return [(c.name, c.soc and c.soc.name, [one.name for one in c.clients]) for c in cards]


def test_the_shipped_inventories_are_read_as_their_comments_say(tmp_path):
    examples = ROOT / "inventories"
    assert outline(read_cards(examples / "pair.yaml")) == [("server1", None, ["client1"])]
    everyone = ["client1", "client2", "client3"]
    assert outline(read_cards(examples / "rack.yaml")) == [
        ("server1", "server1-arm", everyone),
        ("server2", "server2-arm", everyone),
        ("server3", None, everyone[:2]),
    ]
    text = (examples / "bluefield.yaml").read_text()
    (card,) = cards_of(tmp_path, text.replace("# nictune_", "nictune_").replace("#   -", "  -"))
    assert [port.device for node in card.nodes for port in node.ports] == [
        "mlx5_core.sf.4",
        "0000:3b:00.2",
    ]
    assert all(node.become for node in card.nodes)
    assert card.soc.connection["ansible_user"] == "ubuntu"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a $b, c.YML", b"\xef\xbb\xbf" + PAIR.replace("\n", "\r\n").encode()),
        ("nodes.yaml", PAIR.replace(".2}", ".2/24}")),
        ("nodes", PAIR),
        ("hosts", "[client]\nc nictune_address=192.0.2.1\n[host]\nh nictune_address=192.0.2.2\n"),
        (
            "hosts.ini",
            "\ufeff[client]\r\nc nictune_address=192.0.2.1\r\n[host:children]\r\nrack\r\n"
            "[rack]\r\nh\r\n[rack:vars]\r\nnictune_address=192.0.2.2\r\n",
        ),
    ],
)
def test_an_inventory_as_people_save_it_reads_the_same(tmp_path, name, text):
    (card,) = cards_of(tmp_path, text, name)
    assert [(n.name, str(n.address)) for n in card.nodes] == [
        ("h", "192.0.2.2"),
        ("c", "192.0.2.1"),
    ]


def test_variables_and_keys_are_found_beside_the_inventory(tmp_path):
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars" / "all.yml").write_text("ansible_ssh_private_key_file: keys/lab\n")
    (card,) = cards_of(tmp_path, PAIR)
    assert card.host.connection == {"ansible_ssh_private_key_file": f"{tmp_path}/keys/lab"}


@pytest.mark.parametrize("cpus", ["[2, 3, 4, 8]", "'2-4, 8'", "['2', 3, 4, 4, 8]"])
def test_cpus_may_be_listed_as_linux_does(tmp_path, cpus):
    (card,) = cards_of(tmp_path, host_with(f"nictune_cpus: {cpus}, nictune_clients: c"))
    assert card.host.cpus == (2, 3, 4, 8)


def host_with(variables):
    return PAIR.replace(".2}", f".2, {variables}}}")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (PAIR.replace("    h:", "\th:"), "line 6"),
        (PAIR + "    h: {}\n", "duplicate"),
        (PAIR.replace("host:", "servers:"), "no node in the group host"),
        (PAIR.replace("nictune_address: 192.0.2.2", ""), "h: it needs nictune_address"),
        (PAIR.replace("192.0.2.2", "192.0.2"), "h: nictune_address: "),
        (PAIR.replace(" h:", " ../h:"), "a name has"),
        (PAIR.replace(" h:", " c:"), "c has two roles"),
        (host_with("nictune_cpu: [1]"), "did you mean nictune_cpus?"),
        (host_with("nictune_clients: [d]"), "d is not in the group client"),
        (host_with("ansible_connection: winrm"), "must be ssh or local"),
        (host_with("ansible_become: perhaps"), "h: ansible_become"),
        (host_with("nictune_ports: [{pci: 03:00.1, address: 192.0.2.9}]"), "put it in quotes"),
        (host_with("nictune_ports: [{address: 192.0.2.9}]"), "exactly one of pci"),
        (PAIR + "    i: {nictune_address: 192.0.2.4}\n" + SOC, "s needs nictune_host"),
        (PAIR + SOC + "    t: {nictune_address: 192.0.2.4}\n", "h has two socs"),
        (PAIR.encode("utf-16"), "not UTF-8"),
        ("#" * 2**21, "over the limit"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_a_mistake_is_named(tmp_path, text, words):
    with pytest.raises(InputError) as refusal:
        cards_of(tmp_path, text)
    assert words in str(refusal.value)


def test_commands_refuse_what_the_inventory_cannot_do(tmp_path):
    pair, rack = (ROOT / "inventories" / f"{name}.yaml" for name in ("pair", "rack"))
    assert_refused(nictune("run", "kv", "--testbed", pair), "server1 has none")
    assert_refused(nictune("run", "kv", "--testbed", rack), "server1, server2, server3")
    assert_refused(nictune("doctor", rack, "--card", "server9"), "no host 'server9'")
    assert_refused(nictune("tune", "local", "--card", "a"), "only an inventory")
    options = ["--testbed", rack, "--card", "server1", "--input", "a"]
    assert_refused(nictune("run", "replicate", *options), "whole paths")


def node(name, role, number, **more):
    return Node.model_validate({"name": name, "role": role, "address": f"192.0.2.{number}"} | more)


def test_a_soc_is_reached_through_its_host_unless_it_has_an_address_of_its_own():
    login = {"ansible_host": "h.example.net", "ansible_port": 2222, "ansible_user": "a b%"}
    host = node("h", "host", 2, connection=login)
    variables = node_variables(node("s", "soc", 3), host)
    options = shlex.split(variables["ansible_ssh_args"])
    assert variables["ansible_host"] == "192.168.100.2"
    assert "HostKeyAlias=s" in options
    jump = shlex.split(options[-1].removeprefix("ProxyCommand="))
    assert jump[-9:-3] == ["2222", "-l", "a b%%", "-o", "ConnectTimeout=8", "-W"]
    assert jump[-1] == "h.example.net"

    direct = node_variables(node("s", "soc", 3, connection={"ansible_host": "192.0.2.77"}), host)
    assert direct["ansible_host"] == "192.0.2.77"
    assert "Proxy" not in direct["ansible_ssh_args"]


def hardware(card, cpus=16, **changes):
    facts = {
        one.name: Facts(
            **{"machine_id": one.name, "nic_cpus": list(range(8, 8 + cpus)), "link_gbps": 200}
            | {"rdma_driver": "mlx5_core", "pci": "0000:3b:00.0", "memory_available_bytes": 2**34}
            | {"stack": [{"name": "p0", "mtu_bytes": 9000}]}
            | changes
        )
        for one in card.nodes
    }
    return remote_testbed(card, facts)


def bluefield(clients=1, **ports):
    own = {role: {"ports": ports.get(role, [])} for role in ("client", "host", "soc")}
    others = tuple(node(f"c{n}", "client", 10 + n, **own["client"]) for n in range(clients))
    return Card("h", node("h", "host", 2, **own["host"]), node("s", "soc", 3, **own["soc"]), others)


def test_nodes_get_the_cpus_next_to_their_nic_and_only_ports_that_face_one():
    client = {"pci": "3b:00.2", "address": "198.51.100.1", "queues": 8}
    soc = {"function": "mlx5_core.sf.4", "address": "198.51.100.3", "queues": 4}
    testbed = hardware(bluefield(2, client=[client], soc=[soc]))
    nodes = {one.name: testbed.node(one.name, Path("/run")) for one in testbed.members}
    assert (testbed.source, testbed.rdma.mtu_bytes, testbed.queues_to("soc")) == (
        "hardware",
        4096,
        4,
    )
    assert list(nodes) == nodes["soc"]["members"] == ["host", "soc", "client", "client2"]
    assert (nodes["host"]["engine_cpu"], nodes["host"]["cpus"]) == (8, list(range(9, 24)))
    assert [one.get("doca") for one in nodes.values()] == [{"pci": "0000:3b:00.0"}, {}, None, None]
    ports = {name: [(n["peers"], n["queues"]) for n in own["nics"]] for name, own in nodes.items()}
    assert ports == {"host": [], "soc": [(["client"], 4)], "client": [(["soc"], 4)], "client2": []}
    assert nodes["client2"]["control"] == "192.0.2.10:18590"


def test_the_fingerprint_follows_the_card_and_not_its_clients():
    assert hardware(bluefield(1)).fingerprint == hardware(bluefield(3)).fingerprint
    assert hardware(bluefield()).fingerprint != hardware(bluefield(), board="other").fingerprint


@given(st.integers(1, 40), st.integers(1, 16), st.sampled_from([2**28, 2**30, None]), st.booleans())
def test_every_point_fits_its_nodes(cpus, clients, memlock_bytes, quick):
    testbed = hardware(bluefield(clients), cpus, memlock_bytes=memlock_bytes)
    tasks = [t for job in Plan(testbed, quick, 1).coarse_jobs() for g in job.groups for t in g]
    for task in tasks:
        flows = [task, *([task["beside"]] if "beside" in task else [])]
        threads = sum(f["threads"] for f in flows if f["requester"] == task["requester"])
        assert threads <= testbed.cores(task["requester"])
        assert task["batch"] <= task["depth"] * task.get("qps", 1) <= 1024
        assert task.get("clients", 1) <= clients
    largest = max(task["size"] for task in tasks if task["kind"] == "rdma")
    assert largest == (memlock_bytes // 2 if memlock_bytes else 2**30)
    assert max(task.get("clients", 1) for task in tasks) == clients


def test_the_sweep_is_refined_only_where_its_curve_bends():
    testbed = hardware(bluefield())
    outcomes = []
    for op, size in ((op, MIB * 4**n) for op in ("read", "write") for n in range(5)):
        task = timed(rdma_point(testbed, "rdma", "client-soc", op, size, depth=2), 1000)
        mops = (1e4 if op == "read" and size > 9e6 else 2.5e4) / size
        metrics = [{"client": {"mops": mops * (1 + rep / 500)}} for rep in range(3)]
        outcomes += [Outcome(task, rep, own, {}, None) for rep, own in enumerate(metrics)]
    finer = [task for (task,) in Plan(testbed, False, 1).finer_jobs(1, outcomes)[0].groups]
    assert {task["op"] for task in finer} == {"read"}
    assert all(4 * MIB < task["size"] < 16 * MIB for task in finer)


def test_packet_counters_become_packets_for_one_request():
    testbed = hardware(bluefield())
    task = timed(rdma_point(testbed, "mtu", "client-soc", "write", 520, depth=64), 1000)
    metrics = {
        "client": {"mops": 1, "answers": 1000, "pause_frames": 2},
        "soc": {"pcie_packets.pcie1.in": 5000, "pause_frames": 3},
    }
    rows = measurement_rows(testbed, [Outcome(task, 0, metrics, {}, None)])
    assert {(row["metric"], row.get("counter")): float(row["value"]) for row in rows} == {
        ("mops", None): 1,
        ("pause_frames", None): 5,
        ("pcie_packets", "pcie1.in"): 5,
        ("line_rate_gbps", None): 200,
    }

"""The commands on inventories whose nodes are in the guest: over SSH, through the playbooks."""

import json
import socket
from contextlib import contextmanager

import pandas as pd
import psutil
import pytest
import yaml
from command import descendants, nictune, start
from guests import shell
from nodes import wait_for

from nictune.harness import folder
from nictune.harness.guest.machine import ADDRESSES
from nictune.harness.testbeds.local import builds_dir
from nictune.harness.testbeds.softroce import connection
from nictune.models.table import PATHS

PORTS = {
    role: {"nictune_ports": [{"interface": f"{role}-pkt", "address": f"198.51.100.{number}"}]}
    for number, role in enumerate(("client", "host", "soc"), 1)
}
LEFT_BEHIND = "ls -d /dev/shm/nictune-* /tmp/nictune-????????????????-* /tmp/ansible-tmp-*"
PROGRAMS = "grep -l '^nictune-' /proc/[0-9]*/comm"
FEW_REPEATS = """
import sys
if "nictune.harness.steps" in sys.orig_argv:
    from dataclasses import replace
    from nictune.harness.sweeps import plan
    plan.QUICK = replace(plan.QUICK, min_reps=2, max_reps=2, knob_reps_factor=1)
"""


def assert_nothing_is_left(guest):
    wait_for(lambda: not shell(guest, f"({LEFT_BEHIND}; {PROGRAMS}) 2>/dev/null || true"), 60)


def write(path, guest, **groups):
    shared = connection(guest) | {"nictune_home": str(builds_dir())}
    path.write_text(
        yaml.safe_dump({"all": {"vars": shared}} | {g: {"hosts": h} for g, h in groups.items()})
    )
    return path


@pytest.fixture
def card(guest, tmp_path):
    """Makes a BlueField's inventory. The soc's port 22 is open only to its host."""

    def make(**changes):
        own = {role: {"nictune_address": address} for role, address in ADDRESSES.items()}
        own["soc"] |= {"nictune_jump": True, "ansible_port": 22}
        groups = {role: {f"the-{role}": v | changes.get(role, {})} for role, v in own.items()}
        return write(tmp_path / "card.yaml", guest, **groups)

    return make


@pytest.fixture
def dead_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def test_the_doctor_pings_every_path_and_port_and_leaves_nothing(guest, card):
    # What a node says is never a template.
    shell(guest, "mkdir -p '/opt/mellanox/{{ nope }}/lib/x/pkgconfig'")
    try:
        result = nictune("doctor", card(**PORTS), "--json")
    finally:
        shell(guest, "rm -r /opt/mellanox")
    assert result.returncode == 0, result.stderr
    (found,) = json.loads(result.stdout)
    assert (found["card"], found["source"]) == ("the-host", "software")
    assert {problem["severity"] for problem in found["problems"]} == {"note"}
    pinged = {(ping["path"], ping["what"]) for ping in found["pings"] if ping["latency_us"]}
    assert pinged >= {(path, "RDMA read of 8192 B") for path in PATHS}
    assert pinged >= {(path, "echo of 64 B") for path in PATHS[:2]}
    assert_nothing_is_left(guest)


@pytest.fixture
def narrow_hop(guest):
    """Between two bridges on the way to the soc, which drop silently, as switches do.

    The soc's own link would refuse the packets, and Soft-RoCE then retries until the kernel hangs.
    """
    links = """
        link add hop up type bridge mcast_snooping 0
        link add hop-near mtu 600 type veth peer name hop-far mtu 600
        link set hop-near master hop up
        link set hop-far master rdma-bridge up
        link set soc-br master hop
    """
    shell(guest, "ip -batch -", links)
    yield
    shell(guest, "ip link set soc-br master rdma-bridge && ip link del hop-far && ip link del hop")


@pytest.mark.usefixtures("narrow_hop")
def test_a_hop_with_a_small_mtu_fails_only_its_paths(card):
    result = nictune("doctor", card())
    assert result.returncode == 1
    errors = [line for line in result.stdout.splitlines() if line.startswith("error")]
    assert len(errors) == 3
    for path, error in zip(PATHS[1:], errors, strict=True):
        assert f"write of 8192 B on {path} failed" in error
        assert "the MTU on every hop" in error
    assert "failed" not in "".join(s for s in result.stdout.splitlines() if "client-host " in s)


def test_a_tune_names_an_unreachable_node_and_a_wrong_gid(guest, card, dead_port, tmp_path):
    inventory = card(client={"ansible_port": dead_port}, host={"nictune_gid_index": 0})
    (tmp_path / folder.MEASUREMENTS).write_text("earlier results")
    result = nictune("tune", inventory, "--out", tmp_path)
    lines = result.stderr.splitlines()
    assert result.returncode == 1
    assert "error: the-client: It is unreachable over SSH" in lines[1]
    assert "Connection refused" in lines[1]
    assert lines[2].startswith("error: the-host:")
    assert "nictune_gid_index" in lines[2]
    assert lines[-1] == "nictune: nothing was run, because of the errors on the-client, the-host"
    assert (tmp_path / folder.MEASUREMENTS).read_text() == "earlier results"


def test_a_changed_host_key_is_refused(guest, tmp_path):
    wrong = tmp_path / "known_hosts"
    wrong.write_text("* " + guest.key.with_suffix(".pub").read_text())
    options = connection(guest)["ansible_ssh_args"].replace(str(guest.known_hosts), str(wrong))
    nodes = {r: {"nictune_address": a, "ansible_ssh_args": options} for r, a in ADDRESSES.items()}
    pair = write(
        tmp_path / "pair.yaml", guest, client={"c": nodes["client"]}, host={"h": nodes["host"]}
    )
    result = nictune("doctor", pair)
    assert (result.returncode, result.stdout.count("Host key verification failed")) == (1, 2)


def test_packages_are_installed_only_when_asked(guest, card):
    apt = '#!/bin/sh\necho "$@" >>/run/apt.log\n[ "$2" = update ] || cp -P /run/meson /usr/bin\n'
    shell(guest, "mv /usr/bin/meson /run; cd /usr/local/bin; cat >apt-get; chmod +x apt-get", apt)
    try:
        refused = nictune("run", "kv", "--testbed", card())
        assert (refused.returncode, shell(guest, "cat /run/apt.log || true")) == (1, "")
        assert "fix: sudo apt-get install meson" in refused.stderr
        assert refused.stderr.endswith("; --install installs packages\n")
        result = nictune("run", "kv", "--testbed", card(), "--install", "--seconds", 0.1, "--json")
        assert "install -y --no-install-recommends meson" in shell(guest, "cat /run/apt.log")
    finally:
        shell(guest, "mv /run/meson /usr/bin; rm /usr/local/bin/apt-get")
    assert json.loads(result.stdout)["metrics"]["soc"]["dma_rdma_ops"] > 0


def test_replicate_runs_over_real_ports(guest, card):
    shell(guest, "seq 100000 >/run/sent")
    packets = "cat /sys/class/net/soc-pkt/statistics/tx_bytes"
    before = int(shell(guest, packets))
    files = ["--input", "/run/sent", "--output", "/run/received"]
    result = nictune("run", "replicate", "--testbed", card(**PORTS), *files, "--json")
    assert result.returncode == 0, result.stderr
    shell(guest, "cmp /run/sent /run/received")
    sent_bytes = json.loads(result.stdout)["metrics"]["client"]["bytes"]
    assert int(shell(guest, packets)) - before > sent_bytes > 0


@contextmanager
def serving(inventory):
    server = start("nictune", "run", "kv", "--testbed", inventory, "--listen", "192.0.2.3:0")
    try:
        lines = []
        while "listening" not in (line := server.stdout.readline()):
            assert line, lines
            lines.append(line)
        assert "live statistics: on the-soc" in server.stdout.readline()
        yield server
    finally:
        server.terminate()
        server.communicate(timeout=120)


def signal_program(guest, role, signal):
    pids = shell(
        guest,
        f"""grep -al '"role": "{role}"' $(grep -l '^nictune-kv' /proc/[0-9]*/comm \
        | sed s/comm/cmdline/) | cut -d/ -f3""",
    )
    shell(guest, f"kill -{signal} {int(pids)}")


def test_an_app_answers_arp_and_a_killed_peer_is_named(guest, card):
    def ask(request):
        frame = r"\000\001\000\000\000\001\000\000" + request
        command = f'exec 3<>/dev/udp/198.51.100.3/11211; printf "{frame}" >/run/request; '
        command += "cat /run/request >&3; timeout 30 dd bs=2000 count=1 status=none <&3"
        return shell(guest, f"bash -c '{command}'")[8:]

    with serving(card(**PORTS)) as server:
        assert ask(r"set a 0 0 1\r\nb\r\n") == "STORED\n"
        assert ask(r"get a\r\n") == "VALUE a 0 1\nb\nEND\n"
        assert "lladdr 02:00:00:00:01:03" in shell(guest, "ip neighbour show 198.51.100.3")
        signal_program(guest, "host", "KILL")
        assert server.wait(120) == 1
        assert server.stdout.read() == "nictune: nictune-kv on the-host: killed by SIGKILL\n"
    assert_nothing_is_left(guest)


def test_a_stopped_peer_is_named(guest, card):
    # The harness must find its connection whatever the user's options.
    with serving(card(client={"ansible_ssh_common_args": "-o ControlPath=none"})) as server:
        signal_program(guest, "soc", "STOP")
        assert server.wait(120) == 1
        assert server.stdout.read() == "nictune: nictune-kv on the-soc: suspended by SIGSTOP\n"
    assert_nothing_is_left(guest)


def test_a_node_that_drops_off_is_named(guest, card):
    with serving(card()) as server:
        (jump,) = (
            process
            for process in psutil.process_iter(["cmdline"])
            if "-W" in process.info["cmdline"] and str(guest.key) in process.info["cmdline"]
        )
        jump.kill()
        assert server.wait(120) == 1
        assert server.stdout.read().startswith("nictune: the-soc is unreachable: ")
    assert_nothing_is_left(guest)


def test_a_killed_harness_leaves_nothing_on_the_nodes(guest, card):
    with serving(card()) as server:
        server.kill()
    assert_nothing_is_left(guest)


def journalled(out):
    paths = list(out.glob("journal/1/probes-*/client/probes.jsonl"))
    return paths[0].read_text().split("\n")[:-1] if paths else []


@pytest.fixture
def few_repeats(tmp_path, monkeypatch):
    """A tune's steps then measure every point twice. Python runs this file as it starts."""
    (tmp_path / "sitecustomize.py").write_text(FEW_REPEATS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")


@pytest.mark.usefixtures("few_repeats")
def test_a_rack_resumes_outlives_dead_nodes_and_is_compared(guest, dead_port, tmp_path):
    dead = {"nictune_address": "192.0.2.9", "ansible_port": dead_port}
    # One thread each and no perftest keep the sweeps short.
    live = {r: {"nictune_address": a, "nictune_cpus": [0]} for r, a in ADDRESSES.items()}
    hosts = {"first": live["host"], "dead": dead, "no": live["soc"]}
    rack = write(
        tmp_path / "rack.yaml", guest, client={"c0": dead, "c1": live["client"]}, host=hosts
    )
    out = tmp_path / "out"
    shell(guest, "mv /usr/bin/ib_read_lat /run")
    try:
        tune = start("nictune", "tune", rack, "--quick", "--out", out)
        wait_for(lambda: len(journalled(out / "first")) > 20, 300)
        tune.terminate()
        assert tune.communicate(timeout=120)[0].endswith("nictune: interrupted\n")
        before = journalled(out / "first")
        assert_nothing_is_left(guest)
        result = nictune("tune", rack, "--quick", "--out", out)
    finally:
        shell(guest, "mv /run/ib_read_lat /usr/bin")

    assert result.returncode == 1
    assert result.stderr.endswith("dead failed; the same command tunes only what is left\n")
    assert "Going on without c0" in result.stderr
    assert journalled(out / "first")[: len(before)] == before
    for name in ("first", "no"):
        rows = pd.read_csv(out / name / folder.MEASUREMENTS)
        assert not rows.drop(columns="value").duplicated().any()
        assert set(rows["rep"]) == {0, 1}
        assert set(rows.query("probe == 'rdma'")["path"]) == {"client-host"}
        assert "need a soc" in (out / name / folder.REPORT).read_text()
    runs = json.loads((out / "comparison.json").read_text())["runs"]
    assert [run["name"] for run in runs] == [str(out / "first"), str(out / "no")]
    assert runs[1]["compared"] > 0

    assert nictune("tune", rack, "--quick", "--out", out, "--card", "dead").returncode == 1
    assert json.loads((out / "comparison.json").read_text())["runs"] == runs
    again = nictune("tune", rack, "--quick", "--out", out)
    assert again.stderr.count("is already tuned") == 2


def test_softroce_measures_in_its_own_guest_and_shuts_it_down(cache, tmp_path):
    before = set(descendants(cache))
    tune = start("nictune", "tune", "softroce", "--quick", "--out", tmp_path)
    wait_for(lambda: len(journalled(tmp_path)) > 20 or tune.poll(), 300)
    tune.terminate()
    assert tune.communicate(timeout=120)[0].endswith("nictune: interrupted\n")
    wait_for(lambda: set(descendants(cache)) <= before, 60)
    rows = pd.read_csv(tmp_path / folder.PARTIAL_MEASUREMENTS)
    assert "rxe" in set(rows["driver"])

"""`nictune flow` and `nictune run FILE.py`, as a user runs them."""

import json
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from command import assert_refused, nictune, start
from flows import EXAMPLES, HEAD
from nodes import wait_for

from nictune.harness.paths import ROOT

SIMULATED = ("--testbed", "sim:stingray", "--seconds", 0.001, "--json")
BEHIND_THE_CARD = """
flow = Flow()
flow.fields(word=Bytes(8))
inward = flow.element("inward", '''
    if (pkt->request.len && pkt->request.data[0] == '!')
        pkt->word = pkt->request;
    pkt->answer = nt_bytes(pkt->request.data, pkt->request.len / 2);
''')
outward = flow.element("outward", "pkt->answer = pkt->request;")
flow.from_net >> inward >> flow.to_app
flow.from_app >> outward >> flow.to_net
flow.segment(NIC, flow.from_net)
flow.segment(NIC, outward, cores=2)
"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "my {{ flows }}")
    monkeypatch.chdir(tmp_path / "my {{ flows }}")


def as_json(*arguments):
    result = nictune(*arguments)
    assert result.returncode == 0, result.stderr
    assert "warning" not in result.stderr
    return json.loads(result.stdout)


def test_the_tutorial_is_what_runs():
    page = (ROOT / "docs" / "flows.md").read_text()
    Path("words.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    assert nictune("flow", "check", "words.py").stdout in page
    metrics = as_json("run", "words.py", "--request", "hello", *SIMULATED)["metrics"]
    assert metrics["host"]["packets_queued"] == metrics["client"]["answers"] > 1000


def test_check_gives_the_bytes_that_a_run_then_sends():
    view = as_json("flow", "check", "classify.py", "--json", "--draw", "flow.svg")
    queues = {edge["target"]: edge["queue"] for edge in view["edges"] if edge["queue"]}
    assert {
        name: (q["fields"], q["most_bytes"], q["crosses_pcie"]) for name, q in queues.items()
    } == {
        "count": (["hash"], 8, True),
        "judge": (["packets"], 4, True),
    }
    assert all(f">{word}<" in Path("flow.svg").read_text() for word in ("judge", "NIC, 7 cores"))
    metrics = as_json("run", "classify.py", *SIMULATED)["metrics"]
    sent = [
        metrics[side]["queued_bytes"] / metrics["client"]["answers"] for side in ("soc", "host")
    ]
    assert sent == [8, 4]


def test_build_keeps_the_c_and_overwrites_only_its_own():
    for _ in range(2):
        assert nictune("flow", "build", "kv_write_back.py").stderr == ""
    assert "nt_cache_take_evicted" in Path("build/kv_write_back/flow.c").read_text()
    assert subprocess.run(["build/kv_write_back/flow", "--defaults"], capture_output=True).stdout
    Path("flow.c").write_text("mine")
    assert_refused(
        nictune("flow", "build", "encrypt.py", "--out", "."), "flow.c is not from an earlier"
    )
    assert Path("flow.c").read_text() == "mine"


def test_options_that_do_not_fit_the_flow_are_refused():
    assert_refused(nictune("run", "encrypt_fed.py"), "give it a --feed")
    assert_refused(nictune("run", "encrypt.py", "--feed", "x"), "takes no --feed")
    assert_refused(nictune("flow", "explore", "encrypt.py"), "run `nictune tune`")
    Path("d.json").write_text('{"format": 1, "segments": [{"device": "CPU", "elements": ["x"]}]}')
    assert_refused(nictune("flow", "check", "encrypt.py", "--design", "d.json"), "d.json", "differ")


@contextmanager
def serving(*arguments):
    server = start("nictune", "run", *arguments)
    try:
        first = server.stdout.readline()
        assert "is listening on" in first, first + server.stdout.read()
        yield server, first
    finally:
        server.terminate()
        server.wait(120)
        server.stdout.close()


def built(source):
    """With no library, and as strict C."""
    flags = ["-std=c11", "-Wall", "-Werror", "-pthread", f"-I{ROOT}/runtime/include"]
    subprocess.run(
        [
            "cc",
            *flags,
            *["-D_DEFAULT_SOURCE"] * (source.stem == "relay"),
            "-o",
            source.stem,
            source,
        ],
        check=True,
    )
    return f"./{source.stem}"


def test_a_programs_threads_feed_and_drain_a_flow():
    program = built(Path("encrypt_threads.c"))
    with serving("encrypt_fed.py", "--feed", "feed"):
        assert Path("feed").stat().st_mode & 0o777 == 0o600
        for _ in range(9):  # more threads in all than there are lanes
            assert subprocess.check_output([program, "feed"], timeout=120) == b"all encrypted\n"
    assert not Path("feed").exists()
    Path("feed").write_text("mine")
    assert "File exists" in nictune("run", "encrypt_fed.py", "--feed", "feed").stderr
    assert subprocess.run([program, "feed"], capture_output=True).stdout == b"Protocol error\n"
    assert Path("feed").read_text() == "mine"


def test_a_program_answers_clients_through_a_flow():
    Path("behind.py").write_text(HEAD + BEHIND_THE_CARD)
    program = built(Path(__file__).with_name("relay.c"))
    with serving("behind.py", "--feed", "feed", "--listen", "127.0.0.1:0") as (server, first):
        killed, relay = (
            subprocess.Popen([program, "feed"], stdout=subprocess.PIPE, text=True) for _ in range(2)
        )
        assert killed.stdout.readline() == relay.stdout.readline() == "dropped 77\n"
        before = Path("feed").read_bytes()
        killed.kill()
        killed.communicate()
        wait_for(lambda: Path("feed").read_bytes() != before)  # its lane takes no more
        address = ("127.0.0.1", int(re.search(r":(\d+) and", first)[1]))
        with socket.create_connection(address) as connection:
            connection.sendall(b"twelve bytes\n" + b"x" * 2000 + b"\n\n!far too long\n")
            lines = connection.makefile()
            assert [lines.readline().split(" ")[0] for _ in range(3)] == ["6", "ERROR", "0"]
            assert "live statistics" in server.stdout.readline()
            assert "inward has made word longer than its 8 bytes" in server.stdout.readline()
    assert relay.communicate(timeout=120)[0] == "Broken pipe\n"


def test_bytes_that_point_into_the_stack_are_never_sent():
    body = "char own[4] = {0}, *at = own; pkt->answer = nt_bytes(at, 4);"
    flow = f"flow = Flow()\nflow.from_net >> flow.element('a', {body!r}) >> flow.to_net"
    Path("stack.py").write_text(HEAD + flow)
    result = nictune("run", "stack.py", *SIMULATED)
    assert result.returncode == 1
    assert "stack.py:3: answer, from a, points into a variable" in result.stderr

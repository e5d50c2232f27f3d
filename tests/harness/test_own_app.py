"""A user's actors, built outside the repository and run as real processes."""

import json
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from builds import offer_the_tests_build
from command import assert_refused, descendants, nictune, start
from nodes import wait_for

from nictune.harness.paths import ROOT

COUNTER = ROOT / "examples" / "counter.c"
UNRULY = ROOT / "tests" / "runtime" / "actors" / "unruly.c"
SIMULATED = ("--testbed", "sim:bluefield2", "--seconds", 0.001)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    offer_the_tests_build(tmp_path)
    (tmp_path / "my {{ app }}").mkdir()
    monkeypatch.chdir(tmp_path / "my {{ app }}")
    shutil.copy(COUNTER, ".")


def test_the_manual_shows_the_example_which_is_short():
    assert len(COUNTER.read_text().splitlines()) < 40
    assert COUNTER.read_text() in (ROOT / "docs" / "actors.md").read_text()


def test_a_program_built_with_the_sdk_runs_on_a_card_and_on_its_host():
    command = 'cc -o counter counter.c $(PKG_CONFIG_PATH="$0" pkg-config --cflags --libs nictune)'
    subprocess.run(["sh", "-c", command, nictune("sdk").stdout.strip()], check=True)
    for options, front in (((), "soc"), (("--host-only",), "host")):
        metrics = json.loads(nictune("run", "./counter", *SIMULATED, *options, "--json").stdout)
        metrics = metrics["metrics"]
        assert metrics["client"]["lost"] == 0
        assert metrics[front]["rx_packets"] == metrics["client"]["answers"] > 1000


def test_mistakes_point_at_the_users_own_line():
    Path("bad.c").write_text('#include "mine.h"\nint main(void) { return oops; }\n')
    Path("mine.h").write_text("#include <nictune/service.h>\n")
    result = nictune("run", "bad.c")
    assert result.returncode == 2
    assert re.search(r"bad\.c does not compile: bad\.c:2:\d+: error: .oops.", result.stderr)
    assert_refused(nictune("run", "absent.c"), "absent.c: No such file")
    assert_refused(nictune("run", "mine.h"), "neither a .c file nor a program")
    assert_refused(nictune("run", "counter.c", "--compress"), "--compress does not apply")
    assert_refused(nictune("run", "counter.c", "--threads", 16, *SIMULATED), "--threads is over")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("\t.side = NT_SOC,\n", "", "actor 0 needs a side"),
        (".movable", ".concurrent", "counter, is concurrent, so it can have no objects"),
        ("return err;", "return -EIO;", "a handler of counter failed: Input/output error"),
        ("256 * sizeof(long)", "8", "the actor counter crashed with SIGSEGV, and was removed"),
    ],
)
def test_a_faulty_app_fails_its_run_with_the_cause(old, new, words):
    Path("counter.c").write_text(COUNTER.read_text().replace(old, new))
    slow_polls = "extends: bluefield2\npcie: {latency_ns: 1000000}\n"
    Path("card.yaml").write_text(slow_polls)
    result = nictune("run", "counter.c", "--testbed", "sim:card.yaml", "--threads", 1)
    assert result.returncode == 1
    assert words in result.stderr.splitlines()[-1]


class Served:
    def __init__(self, process):
        self.process = process
        self.address = self.await_line(r"listening on (\S+);")[1]
        self.run_dir = self.await_line(r"RUNTIME_DIRECTORY=(\S+)")[1]

    def await_line(self, pattern):
        lines = []
        while not (found := re.search(pattern, line := self.process.stdout.readline())):
            assert line, lines
            lines.append(line)
        return found

    @contextmanager
    def connected(self):
        host, port = self.address.split(":")
        with socket.create_connection((host, int(port)), timeout=120) as connection:
            yield connection

    def ask(self, request, lines=1):
        with self.connected() as connection, connection.makefile() as answers:
            connection.sendall(f"{request}\r\n".encode())
            return "".join(answers.readline() for _ in range(lines)).strip()

    def provoke(self, request):
        with self.connected() as connection:
            connection.sendall(f"{request}\n".encode())

    def telemetry(self, command):
        """As dpdk-telemetry.py does it."""
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
            connection.connect(f"{self.run_dir}/dpdk/soc/dpdk_telemetry.v2")
            connection.recv(1024)
            connection.send(command.encode())
            return json.loads(connection.recv(16384))[command]

    def soc(self):
        def is_it(process):
            return process.name() == "nictune-app" and '"role": "soc"' in process.cmdline()[1]

        return next(filter(is_it, psutil.Process(self.process.pid).children(recursive=True)))


@contextmanager
def serving(*arguments):
    process = start("nictune", "run", *arguments, "--listen", "127.0.0.1:0")
    try:
        yield Served(process)
    finally:
        process.terminate()
        process.communicate(timeout=120)


def test_the_watchdog_removes_unruly_actors_and_all_others_keep_serving(cache):
    settings = {"watchdog.timeout_ms": {"value": 500}}
    Path("tuning.json").write_text(json.dumps({"format": 1, "settings": settings}))
    options = ("--tuning", "tuning.json", "--force", "--static")
    with serving(UNRULY, *options) as unruly, serving("kv") as kv:
        assert kv.ask("set k 0 0 1\r\nv") == "STORED"
        assert [int(unruly.ask("ah")) for _ in range(64)] == [*range(1, 65)]
        hoarding_bytes, soc = unruly.soc().memory_info().rss, unruly.soc()
        assert unruly.telemetry("/nictune/actors")["0"]["object_bytes"] >= 2**26
        for count, (request, words) in enumerate(
            {
                "al": "soc, the actor a did not return within 500 ms",
                "bw": "soc, the actor b did not return within 500 ms",
                "cc": "soc, the actor c crashed with SIGSEGV",
                "da": "soc, the actor d crashed with SIGABRT",
                "es": "soc, the actor e crashed with SIGSEGV",
                "fc": "host, the actor f crashed with SIGSEGV",
            }.items()
        ):
            unruly.provoke(request)
            assert kv.ask("get k", 2) == "VALUE k 0 1\nv"
            unruly.await_line(f"on the {words}, and was removed")
            assert unruly.ask("g") == str(count + 1)
        assert soc.memory_info().rss < hoarding_bytes - 2**25

        actors = unruly.telemetry("/nictune/actors")
        assert [actors[n]["placement"] for n in "056"] == ["removed", "host", "soc"]
        assert (actors["6"]["served"], actors["6"]["queue"], actors["0"]["queue"]) == (6, 0, 0)
        assert actors["6"]["latency_tail_ns"] >= actors["6"]["latency_mean_ns"] > 0
        assert unruly.telemetry("/nictune/scheduler")["actors"] == 9

        unruly.provoke("hc")
        unruly.await_line("restarting: .* the actor h crashed with SIGSEGV")
        unruly.await_line(f"is back on {unruly.address}")
        assert not soc.is_running()
        assert (unruly.ask("a"), kv.ask("get k", 2)) == ("1", "VALUE k 0 1\nv")
    wait_for(lambda: not descendants(cache))

"""The control connection and the guard."""

import json
import os
import select
import signal
import socket
import subprocess
import sys

import psutil
import pytest
from nodes import TESTBED, Nodes, program, wait_for

from nictune.harness.workloads import KV_PEAK


def test_only_those_with_the_secret_get_work():
    with Nodes("kv", [KV_PEAK.task(TESTBED, 1000)], build="sanitized") as nodes:
        nodes.start(["client"])
        wait_for((nodes.folder / "control").exists)
        hello = json.dumps({"type": "hello", "name": "soc", "proof": "0" * 64}).encode() + b"\n"
        for message in (hello, b"nonsense\n", b"[]\n"):
            with socket.socket(socket.AF_UNIX) as stranger:
                wait_for(lambda: stranger.connect_ex(str(nodes.folder / "control")) == 0)
                stranger.sendall(message)
                heard = stranger.makefile().read().split()
            assert [json.loads(line)["type"] for line in heard] == ["challenge"]

        assert nodes.start(["host"], secret="another").wait("host")[0] == 3
        (outcome,) = nodes.start(["host", "soc"]).outcomes()
        assert outcome.metrics["client"]["mops"] > 0


@pytest.fixture
def guarded(tmp_path):
    """A guard over a program that ignores SIGTERM if asked to."""
    started = []

    def guard(lease_s, stubborn=False):
        (tmp_path / "lease").touch()
        code = (
            f"import signal, time; signal.signal(15, signal.{'SIG_IGN' if stubborn else 'SIG_DFL'})"
        )
        command = [sys.executable, "-c", code + "; print(flush=True); time.sleep(200)"]
        process = subprocess.Popen(
            [program("guard"), tmp_path, str(lease_s), *command],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        started.append(process)
        process.stdout.readline()
        return process, psutil.Process(process.pid).children()[0]

    yield guard
    for process in started:
        process.kill()
        process.communicate()


def ending(guard):
    errors = guard.communicate(timeout=60)[1]
    return guard.returncode, errors.splitlines()[-1]


@pytest.mark.parametrize(
    ("number", "message"),
    [(signal.SIGKILL, "killed by SIGKILL"), (signal.SIGSTOP, "suspended by SIGSTOP")],
)
def test_the_guard_names_the_signal(guarded, number, message):
    guard, child = guarded(100)
    child.send_signal(number)
    assert ending(guard) == (1, message)
    assert not child.is_running()


def test_a_lapsed_lease_ends_even_a_stubborn_program_and_its_folder(guarded, tmp_path):
    guard, child = guarded(2, stubborn=True)
    assert ending(guard) == (4, "the harness's lease ended")
    assert not child.is_running()
    assert not tmp_path.exists()


def test_a_removed_lease_ends_the_program_and_leaves_the_folder(guarded, tmp_path):
    guard, _ = guarded(100)
    (tmp_path / "lease").unlink()
    assert ending(guard)[0] == 4
    assert tmp_path.exists()


def test_the_program_dies_with_its_guard(guarded):
    guard, child = guarded(100)
    exited = os.pidfd_open(child.pid)
    guard.kill()
    assert select.select([exited], [], [], 60)[0]
    os.close(exited)


def test_a_program_that_asks_is_started_again_but_not_for_ever(tmp_path):
    (tmp_path / "lease").touch()
    command = [program("guard"), tmp_path, "100", "/bin/sh", "-c", "echo $$; exit 75"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, len(set(done.stdout.split()))) == (1, 8)

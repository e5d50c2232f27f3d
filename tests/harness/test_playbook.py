"""Waiting for a playbook."""

import signal
import subprocess
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from nictune.harness.playbook import Playbook, Scratch


def running(run, monkeypatch, folder):
    runner = SimpleNamespace(run=run, status="running")
    monkeypatch.setattr("nictune.harness.playbook.init_runner", lambda **_: runner)
    return Playbook("site.yml", Scratch(folder, {}), {}, {})


def test_a_full_disk_ends_it_with_the_cause(monkeypatch, tmp_path):
    playbook = running(lambda: Path("/dev/full").write_text("its log"), monkeypatch, tmp_path)
    assert playbook.wait(60)
    assert "No space left on device" in playbook.failure()


@pytest.mark.parametrize("is_busy", [True, False])
def test_a_task_without_commands_or_events_is_a_stall(is_busy, monkeypatch, tmp_path):
    monkeypatch.setattr("nictune.harness.playbook.LOOK_S", 0)
    script = f"({'cat <&0 & ' * is_busy}echo; read -r _); :"
    given = {}

    def run():
        command = ["bash", "-c", script, given["inventory"]]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as ansible:
            ansible.stdout.readline()
            given["event_handler"](
                {"event": "playbook_on_task_start", "event_data": {"task": "Run"}}
            )
            was_cancelled = any(given["cancel_callback"]() for _ in range(10))
        runner.status = "canceled" if was_cancelled else "successful"

    runner = SimpleNamespace(run=run)
    monkeypatch.setattr(
        "nictune.harness.playbook.init_runner", lambda **own: given.update(own) or runner
    )
    playbook = Playbook("site.yml", Scratch(tmp_path, {}), {}, {})
    assert playbook.wait(60)
    assert playbook.failure() == (None if is_busy else "Ansible stalled at: Run")


def test_an_interrupted_wait_does_not_take_it_for_ended(monkeypatch, tmp_path):
    may_end = threading.Event()
    playbook = running(lambda: may_end.wait(120), monkeypatch, tmp_path)
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    ctrl_c = threading.Timer(0.1, signal.pthread_kill, (threading.get_ident(), signal.SIGUSR1))
    with pytest.raises(KeyboardInterrupt):
        ctrl_c.start() or playbook.wait(60)
    signal.signal(signal.SIGUSR1, before)
    assert not playbook.wait(0)
    may_end.set()
    assert playbook.wait(60)

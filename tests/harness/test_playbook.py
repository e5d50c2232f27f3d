"""Waiting for a playbook."""

import signal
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

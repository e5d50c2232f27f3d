"""Waiting for a playbook."""

import signal
import threading

import ansible_runner
import pytest

from nictune.harness.playbook import Playbook, Scratch


def test_an_interrupted_wait_does_not_take_it_for_ended(monkeypatch, tmp_path):
    may_end = threading.Event()
    runner = threading.Thread(target=may_end.wait, daemon=True)
    runner.start()
    monkeypatch.setattr(ansible_runner, "run_async", lambda **_: (runner, None))
    playbook = Playbook("site.yml", Scratch(tmp_path, {}), {}, {})
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    ctrl_c = threading.Timer(0.1, signal.pthread_kill, (threading.get_ident(), signal.SIGUSR1))
    with pytest.raises(KeyboardInterrupt):
        ctrl_c.start() or playbook.wait(60)
    signal.signal(signal.SIGUSR1, before)
    assert not playbook.wait(0)
    may_end.set()
    assert playbook.wait(60)

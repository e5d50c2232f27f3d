"""Runs a playbook in the background, and explains its failures."""

import json
import re
import shlex
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import ansible_runner

from nictune.harness.paths import ROOT
from nictune.harness.ssh import close_master, is_local

# Exit statuses of a node that only followed another: it lost a peer, or its lease.
SECONDARY_STATUSES = (3, 4)
ANSIBLE_PLAYBOOK = (sys.executable, "-P", "-m", "ansible", "playbook")
FAILURE_EVENTS = ("runner_on_failed", "runner_item_on_failed", "runner_on_unreachable")
MAX_RESULT_BYTES = 2**30
SSH_NOISE = r"(?i)task failed: |failed to connect to the host via ssh: |.*UNKNOWN port 65535.*"

Hosts = Mapping[str, Mapping[str, Any]]  # Ansible's variables, by node


class Failure(NamedTuple):
    rank: int  # 0 for a cause, and more for what is likely only an effect
    host: str
    reason: str
    program: str = ""
    is_unreachable: bool = False

    def __str__(self) -> str:
        if self.is_unreachable:
            return f"{self.host} is unreachable: {self.reason}"
        return f"{f'nictune-{self.program} on ' if self.program else ''}{self.host}: {self.reason}"


def _failure(host: str, result: dict[str, Any]) -> Failure:
    results = result.get("results", [])
    result = next((r for r in results if r.get("failed") or r.get("unreachable")), result)
    if result.get("unreachable"):
        reason = " ".join(re.sub(SSH_NOISE, "", result.get("msg", "")).split())
        return Failure(0, host, reason or "its SSH connection broke", is_unreachable=True)
    lines = (result.get("stderr") or result.get("stdout") or "").strip().splitlines()
    status = result.get("rc")
    reason = lines[-1] if lines else result.get("msg", "failed")
    if not lines and isinstance(status, int) and (status < 0 or status > 128):
        reason = "its guard was killed, or it overran its deadline"
    # A memif port vanishes under its peer's workers when a process dies.
    rank = 2 if status in SECONDARY_STATUSES else 1 if "SIGSEGV" in reason else 0
    job = result.get("item")
    return Failure(rank, host, reason, job["program"] if isinstance(job, dict) else "")


@dataclass(frozen=True)
class Scratch:
    """A playbook's private files, and the sockets of its SSH connections."""

    folder: Path
    sockets: Mapping[str, Path]  # by node, for those that SSH reaches


@contextmanager
def scratch_for(hosts: Hosts) -> Iterator[Scratch]:
    # A socket's path must be short, which TMPDIR may not be.
    with (
        tempfile.TemporaryDirectory(prefix="nictune-") as folder,
        tempfile.TemporaryDirectory(prefix="nictune-ssh-", dir="/tmp") as short,
    ):
        remote = [name for name, variables in hosts.items() if not is_local(variables)]
        sockets = {name: Path(short, str(number)) for number, name in enumerate(remote)}
        try:
            yield Scratch(Path(folder), sockets)
        finally:
            for socket in sockets.values():
                close_master(socket)


class Playbook:
    """One run of a file in playbooks/."""

    def __init__(self, name: str, scratch: Scratch, hosts: Hosts, variables: dict[str, Any]):
        self.task = ""
        self.failures: list[Failure] = []
        self.outputs: dict[tuple[str, str], dict[str, Any]] = {}  # results by task and node
        self._cancelled = False
        folder = scratch.folder
        shared = {n: {"ansible_control_path": str(path)} for n, path in scratch.sockets.items()}
        inventory = {node: {**own, **shared.get(node, {})} for node, own in hosts.items()}
        (folder / "inventory.json").write_text(json.dumps({"all": {"hosts": inventory}}))
        started = ansible_runner.run_async(
            private_data_dir=str(folder),
            project_dir=str(ROOT / "playbooks"),
            # Orphaned, ansible-playbook would wait for ever.
            binary="setpriv",
            cmdline=shlex.join(["--pdeathsig", "KILL", *ANSIBLE_PLAYBOOK, name]),
            inventory=str(folder / "inventory.json"),
            extravars=variables,
            envvars={
                "ANSIBLE_CONFIG": str(ROOT / "playbooks" / "ansible.cfg"),
                "ANSIBLE_HOME": str(folder / "home"),
                "ANSIBLE_REMOTE_TMP": str(folder / "remote"),
                "LC_ALL": "C.UTF-8",
                "MAX_EVENT_RES": str(MAX_RESULT_BYTES),
            },
            settings={"pexpect_timeout": 0.2},
            event_handler=self._on_event,
            cancel_callback=lambda: self._cancelled,
            quiet=True,
        )
        self._thread: threading.Thread = started[0]
        self._runner = started[1]

    def _on_event(self, event: dict[str, Any]) -> bool:
        data = event.get("event_data", {})
        if event.get("event") == "playbook_on_task_start":
            self.task = data["task"]
        elif event.get("event") == "runner_on_ok":
            self.outputs[data["task"], data["host"]] = data["res"]
        elif event.get("event") in FAILURE_EVENTS:
            self.failures.append(_failure(data["host"], data["res"]))
        return False

    def wait(self, timeout_s: float) -> bool:
        """Whether it has ended."""
        self._thread.join(timeout_s)
        return not self._thread.is_alive()

    def is_doomed(self) -> bool:
        """A node has failed by itself, so the others need not wait for it."""
        return any(failure.rank == 0 for failure in self.failures)

    def cancel(self) -> None:
        self._cancelled = True

    def failure(self) -> str | None:
        """The earliest of the likeliest causes."""
        if self._runner.status == "successful":
            return None
        if self.failures:
            return str(min(self.failures, key=lambda failure: failure.rank))
        with self._runner.stdout as output:
            return f"Ansible failed: {' '.join(output.read().split())[-300:]}"

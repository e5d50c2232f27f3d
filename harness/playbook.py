"""Runs a playbook in the background, and explains its failures."""

import json
import os
import re
import shlex
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from ansible_runner.interface import init_runner

from nictune.harness.paths import ROOT, plain_temp_dir
from nictune.harness.scratch import scratch_folder
from nictune.harness.ssh import close_master, is_local
from nictune.harness.start_up import module_command

# Exit statuses of a node that only followed another: it lost a peer, or its lease.
SECONDARY_STATUSES = (3, 4)
ANSIBLE_PLAYBOOK = (*module_command("ansible"), "playbook")
FAILURE_EVENTS = ("runner_on_failed", "runner_item_on_failed", "runner_on_unreachable")
OWN_PREFIXES = ("nictune_", "check_node")
MAX_REASON_CHARACTERS = 250
MAX_RESULT_BYTES = 2**30
LOOK_S, STALLED_LOOKS = 10, 3  # in a row, without an event or a command
SSH_NOISE = (
    r"(?i)task failed: |failed to connect to the host via ssh: ?|.*UNKNOWN port 65535.*"
    r"|(?s:@@@@.*(?=host key for))"
    r"|data could not be sent to .*? over ssh[:.] ?"
)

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
        reason = reason[:MAX_REASON_CHARACTERS]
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
    with scratch_folder(plain_temp_dir()) as folder:
        remote = [name for name, variables in hosts.items() if not is_local(variables)]
        sockets = {name: folder / f"ssh{number}" for number, name in enumerate(remote)}
        try:
            yield Scratch(folder, sockets)
        finally:
            for socket in sockets.values():
                close_master(socket)


def _literal(value: Any) -> Any:
    """Marks text so that Ansible takes none of it for a template."""
    if isinstance(value, Mapping):
        return {key: _literal(one) for key, one in value.items()}
    if isinstance(value, list):
        return [_literal(one) for one in value]
    return {"__ansible_unsafe": value} if isinstance(value, str) else value


def _inventory(hosts: Hosts, sockets: Mapping[str, Path]) -> str:
    """The user's variables may be templates. Ours may hold what a node said."""
    written = {
        node: {n: _literal(v) if n.startswith(OWN_PREFIXES) else v for n, v in variables.items()}
        for node, variables in hosts.items()
    }
    for node, socket in sockets.items():
        # ssh keeps the first value of an option.
        options = written[node]["ansible_ssh_args"]
        written[node]["ansible_ssh_args"] = f"-o ControlPath={socket} {options}"
    return json.dumps({"all": {"hosts": written}})


class Playbook:
    """One run of a file in playbooks/."""

    def __init__(self, name: str, scratch: Scratch, hosts: Hosts, variables: dict[str, Any]):
        self.task = ""
        self.failures: list[Failure] = []
        self.outputs: dict[tuple[str, str], dict[str, Any]] = {}  # results by task and node
        self._cancelled = False
        self._looked_s, self._idle_looks = time.monotonic(), 0
        folder = scratch.folder
        self._inventory = folder / "inventory.json"
        self._inventory.write_text(_inventory(hosts, scratch.sockets))
        self._runner = init_runner(
            private_data_dir=str(folder),
            project_dir=str(ROOT / "playbooks"),
            # Orphaned, ansible-playbook would wait for ever.
            binary="setpriv",
            cmdline=shlex.join(["--pdeathsig", "KILL", *ANSIBLE_PLAYBOOK, name]),
            inventory=str(self._inventory),
            extravars=variables,
            envvars={
                "ANSIBLE_CONFIG": str(ROOT / "playbooks" / "ansible.cfg"),
                # ansible-runner would turn this off.
                "ANSIBLE_HOST_KEY_CHECKING": os.environ.get("ANSIBLE_HOST_KEY_CHECKING", "True"),
                "ANSIBLE_HOME": str(folder / "home"),
                "LC_ALL": "C.UTF-8",
                "MAX_EVENT_RES": str(MAX_RESULT_BYTES),
            },
            settings={"pexpect_timeout": 0.2},
            event_handler=self._on_event,
            cancel_callback=lambda: self._cancelled or self._has_stalled(),
            quiet=True,
        )
        self._error: OSError | None = None
        # Not a join: one that Ctrl-C interrupts marks its thread as ended.
        self._ended = threading.Event()
        threading.Thread(target=self._run).start()

    def _run(self) -> None:
        try:
            self._runner.run()
        except OSError as error:
            self._error = error
        finally:
            self._ended.set()

    def _runs_a_command(self) -> bool:
        """Workers alone do not count: one may be dead, or blocked with its result."""
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                is_ours = str(self._inventory) in child.cmdline()
                if is_ours and set(child.children(recursive=True)) - set(child.children()):
                    return True
        return False

    def _has_stalled(self) -> bool:
        """If its thread for results dies, as on a full disk, Ansible waits for them for ever."""
        if self.task and time.monotonic() - self._looked_s > LOOK_S:
            self._looked_s = time.monotonic()
            self._idle_looks = 0 if self._runs_a_command() else self._idle_looks + 1
        return self._idle_looks >= STALLED_LOOKS

    def _on_event(self, event: dict[str, Any]) -> bool:
        self._idle_looks = 0
        data = event.get("event_data", {})
        if event.get("event") == "playbook_on_task_start":
            self.task = data["task"]
            # It has been read, and may hold passwords.
            self._inventory.unlink(missing_ok=True)
        elif event.get("event") == "runner_on_ok":
            self.outputs[data["task"], data["host"]] = data["res"]
        elif event.get("event") in FAILURE_EVENTS:
            self.failures.append(_failure(data["host"], data["res"]))
        return False

    def wait(self, timeout_s: float) -> bool:
        """Whether it has ended."""
        return self._ended.wait(timeout_s)

    def is_doomed(self) -> bool:
        """A node has failed by itself, so the others need not wait for it."""
        return any(failure.rank == 0 for failure in self.failures)

    def cancel(self) -> None:
        self._cancelled = True

    def failure(self) -> str | None:
        """The earliest of the likeliest causes."""
        if self._runner.status == "successful":
            return None
        if self._error:
            return f"Ansible failed: {self._error}"
        if self._idle_looks >= STALLED_LOOKS:
            return f"Ansible stalled at: {self.task}"
        if self.failures:
            return str(min(self.failures, key=lambda failure: failure.rank))
        with self._runner.stdout as output:
            return f"Ansible failed: {' '.join(output.read().split())[-300:]}"

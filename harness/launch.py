"""Runs jobs on a testbed, and holds the lease without which its nodes exit."""

import json
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nictune.harness.errors import NictuneError
from nictune.harness.files import write_atomically
from nictune.harness.jobs import Job, Journal, own_file_among
from nictune.harness.keeper import CLEAN_UP, Keeper
from nictune.harness.playbook import Playbook, scratch_for
from nictune.harness.progress import show_progress
from nictune.harness.sim.run import simulate
from nictune.harness.sources import pack, pack_sources
from nictune.harness.stopping import catching_stop_signals, owner_is_gone
from nictune.harness.testbed import Member, Testbed

LEASE_S = 10
REMOTE_LEASE_S = 20
TICK_S = 0.5
TICKS_PER_MIRROR = 2
STOP_TIMEOUT_S = 10  # after which the keepers clean up instead
COLLECT_TASK = "Collect the results"


@dataclass(frozen=True)
class Launch:
    testbed: Testbed
    jobs: list[Job]
    folder: Path
    tuning: str | None = None  # the text of a tuning.json
    keeps_build: bool = True  # else a node without one builds in a folder that goes again
    files: Mapping[str, bytes] = field(default_factory=dict)  # for each node's run folder
    has_telemetry: bool = False
    secret: str = field(default_factory=lambda: secrets.token_hex(32), repr=False)

    @property
    def journals(self) -> Path:
        """The `local` client writes here itself. Another's journals are mirrored here."""
        return self.folder / "client"

    def journal(self, job: Job) -> Journal:
        return Journal.read(self.journals, job)

    def journal_path(self, job: Job) -> Path:
        return self.journals / f"{job.name}.jsonl"


def _timeout_s(job: Job) -> int:
    """Far beyond the job's need, since each task has a deadline of its own. 0 is none."""
    tasks = [task for group in job.groups for task in group]
    if not all(task.get("timeout_s") for task in tasks):
        return 0
    windows_s = sum(task.get("window_us", 0) / 1e6 + 2 for task in tasks)
    return int(120 + 3 * (job.budget_s + job.min_reps * windows_s))


def _stage(launch: Launch, scratch: Path) -> dict[str, Any]:
    """Write what the nodes get, and return the playbook's variables."""
    jobs = {job.name: job.model_dump() for job in launch.jobs}
    files = {"jobs.json": json.dumps({"secret": launch.secret, "jobs": jobs}).encode()}
    files |= launch.files
    if launch.tuning is not None:
        files["tuning.json"] = launch.tuning.encode()
    launch.journals.mkdir(parents=True, exist_ok=True)
    for path in map(launch.journal_path, launch.jobs if launch.testbed.rdma else []):
        # The client would cut off an unfinished line, and its journal then differ from the mirror.
        whole, newline, _ = (path.read_bytes() if path.exists() else b"").rpartition(b"\n")
        files[path.name] = whole + newline
        write_atomically(path, files[path.name])
    pack(files | {"lease": b""}, scratch / "files.tar")
    # Ansible would read `{{` or `$` in a user's path as its own syntax.
    (scratch / "journals").symlink_to(launch.journals.resolve())
    return {
        "nictune_sources": str(scratch / "sources.tar"),
        "nictune_source_id": pack_sources(scratch / "sources.tar"),
        "nictune_keeps_build": launch.keeps_build,
        "nictune_files": str(scratch / "files.tar"),
        "nictune_clean_up": CLEAN_UP,
        "nictune_lease_s": str(REMOTE_LEASE_S if launch.testbed.rdma else LEASE_S),
        "nictune_jobs": [
            {"name": job.name, "program": job.program, "timeout_s": str(_timeout_s(job))}
            for job in launch.jobs
        ],
    }


def _host(launch: Launch, member: Member, token: str, scratch: Path) -> dict[str, Any]:
    """Nodes that share memory have one run folder, which the client looks after."""
    is_apart, leads = bool(launch.testbed.rdma), member.name == "client"
    own = f"nictune-{token}{f'-{member.name}' * is_apart}"
    run_dir = Path("/dev/shm", own)
    paths = {
        "journal": f"{run_dir if is_apart else scratch / 'journals'}/@JOB@.jsonl",
        "tuning": None if launch.tuning is None else f"{run_dir}/tuning.json",
        "work_dir": f"/tmp/{own}",
        "telemetry": member.name if launch.has_telemetry else None,
    }
    return {
        **member.variables,
        "nictune_node": launch.testbed.node(member.name, run_dir) | paths,
        "nictune_run_dir": str(run_dir),
        # /dev/shm may forbid programs.
        "nictune_work_dir": f"/tmp/{own}",
        "nictune_own_file": own_file_among(launch.files),
        "nictune_owns_run_dir": is_apart or leads,
        "nictune_has_journals": is_apart and leads,
    }


class Deployment:
    """The playbook, with a keeper on each node that has a run folder. It must be closed."""

    def __init__(self, launch: Launch):
        self.launch, self.leader = launch, launch.testbed.member("client").host
        self._ticks = 0
        with ExitStack() as cleanup:
            members, token = launch.testbed.members, secrets.token_hex(8)
            scratch = cleanup.enter_context(scratch_for({m.host: m.variables for m in members}))
            self.hosts = {m.host: _host(launch, m, token, scratch.folder) for m in members}
            self.keepers = {
                name: Keeper(
                    own["nictune_run_dir"], own["nictune_work_dir"], scratch.sockets.get(name)
                )
                for name, own in self.hosts.items()
                if own["nictune_owns_run_dir"]
            }
            for keeper in self.keepers.values():
                cleanup.callback(keeper.close)
            variables = _stage(launch, scratch.folder)
            self.playbook = Playbook("site.yml", scratch, self.hosts, variables)
            cleanup.callback(self._stop)
            self._cleanup = cleanup.pop_all()

    def has_ended(self, wait_s: float = 0) -> bool:
        return self.playbook.wait(wait_s) or self.playbook.is_doomed()

    def keep_alive(self) -> None:
        """Call this about every TICK_S."""
        for keeper in self.keepers.values():
            keeper.renew()
        if self.launch.testbed.rdma and self._ticks % TICKS_PER_MIRROR == 0:
            self.keepers[self.leader].mirror(list(map(self.launch.journal_path, self.launch.jobs)))
        self._ticks += 1

    def telemetry_command(self, name: str) -> str:
        member = self.launch.testbed.member(name)
        place = f"on {member.host}, " if self.launch.testbed.rdma else ""
        folder = self.hosts[member.host]["nictune_run_dir"]
        return (
            f"{place}echo /nictune/actors | RUNTIME_DIRECTORY={folder} dpdk-telemetry.py -f {name}"
        )

    def end(self) -> None:
        """Asks the nodes to stop, without waiting."""
        for keeper in self.keepers.values():
            keeper.end()

    def close(self) -> str | None:
        """Returns why it failed, if it did."""
        self._cleanup.close()
        return self._failure

    def _stop(self) -> None:
        deadline_s = time.monotonic() + STOP_TIMEOUT_S
        while not self.playbook.wait(TICK_S):
            self.end()
            if time.monotonic() > deadline_s:
                self.playbook.cancel()
        self._failure = self.playbook.failure()
        collected = self.playbook.outputs.get((COLLECT_TASK, self.leader), {}).get("results", [])
        for job, result in zip(self.launch.jobs, collected, strict=False):
            path, content = self.launch.journal_path(job), result.get("stdout", "").encode()
            # A login script may print something first.
            content = content.partition(b"\nJOURNAL\n")[2]
            if len(content) > path.stat().st_size:
                write_atomically(path, content)


def run_jobs(launch: Launch, on_tick: Callable[[str], None]) -> None:
    """`on_tick` gets the playbook's current task. A stop signal raises KeyboardInterrupt."""
    if launch.testbed.simulated_card:
        launch.journals.mkdir(parents=True, exist_ok=True)
        journals = [(job, launch.journal_path(job)) for job in launch.jobs]
        tuning = {} if launch.tuning is None else {"tuning.json": launch.tuning.encode()}
        simulate(launch.testbed, journals, {**launch.files, **tuning}, on_tick)
        return
    with catching_stop_signals() as caught, closing(Deployment(launch)) as deployment:
        while not deployment.has_ended(TICK_S):
            if caught or owner_is_gone():
                raise KeyboardInterrupt
            deployment.keep_alive()
            on_tick(deployment.playbook.task)
        if failure := deployment.close():
            raise NictuneError(failure)


def _fraction_done(launch: Launch, job: Job, started_s: float) -> float:
    path = launch.journal_path(job)
    content = path.read_bytes() if path.exists() else b""
    if b'{"done"' in content[-20:]:
        return 1
    rounds = content.count(b'{"group"') / len(job.groups)
    spent = (time.monotonic() - started_s) / job.budget_s if job.budget_s else 1
    return min(0.99, max(rounds / job.max_reps, min(rounds / job.min_reps, spent)))


def run_to_end(launch: Launch, title: str) -> list[Journal]:
    """Run the jobs that their journals do not show as done, with progress."""
    left = [job for job in launch.jobs if not launch.journal(job).note("done")]
    started_s = time.monotonic()
    if left:
        with show_progress(title) as update:

            def on_tick(task: str) -> None:
                done = [_fraction_done(launch, job, started_s) for job in left]
                update(sum(done) / len(done), task.lower())

            run_jobs(replace(launch, jobs=left), on_tick)
            update(1, "")
    journals = [launch.journal(job) for job in launch.jobs]
    if not all(journal.note("done") for journal in journals):
        raise NictuneError("the client's results did not all come back")
    return journals
